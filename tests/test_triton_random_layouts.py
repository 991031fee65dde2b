"""Seeded random views and groupings of a formula that has two inputs and every kind of argument."""

import random
from importlib import import_module

import pytest
import torch
from torch_cases import assert_near

import symact
from symact import Param, activation

pytest.importorskip("triton")


@activation
def blend(gate, val, weight=Param([0.5, 2.0]), bias=Param(0.25, shared=True), gain=3):
    return weight[0] * gate * val + weight[1] * gate**2 + gain * bias


@pytest.fixture(scope="module")
def package():
    return symact.build(blend, backends=["triton"])


def random_view(shape, choose, device):
    order = choose.sample(range(len(shape)), len(shape))
    if choose.random() < 0.5:
        order.sort()
    steps = [choose.choice([1, 1, 1, 1, 2, 0]) for _ in shape]
    starts = [choose.choice([0, 0, 0, 1, 8]) for _ in shape]
    whole = [
        start + max(size * step, 1) for size, step, start in zip(shape, steps, starts, strict=True)
    ]
    base = torch.empty_permuted(whole, order, device=device).normal_()
    index = tuple(slice(start, None, step or 1) for start, step in zip(starts, steps, strict=True))
    return base[index].expand(shape)


@pytest.mark.parametrize("seed", range(16))
def test_value_and_gradients(seed, package, device):
    choose = random.Random(seed)
    torch.manual_seed(seed)
    shape = [choose.choice([1, 2, 3, 6, 8, 16]) for _ in range(choose.randint(1, 3))]
    dim = choose.randrange(len(shape))
    groups = choose.choice([g for g in range(1, shape[dim] + 1) if shape[dim] % g == 0])
    is_packed = choose.random() < 0.4
    doubled = [2 * size if d == dim else size for d, size in enumerate(shape)]
    inputs = [random_view(s, choose, device) for s in ([doubled] if is_packed else [shape, shape])]
    tensors = [*inputs, torch.randn(groups, 2, device=device), torch.randn(1, device=device)]
    tensors = [t.requires_grad_() for t in tensors]
    grad = random_view(shape, choose, device)

    with import_module(f"{package.__name__}._runtime.torch.engines").use_engine("triton"):
        if is_packed:
            y = package.blend_packed(*tensors, layout="interleaved", dim=dim)
        else:
            y = package.blend(*tensors, dim=dim)
        found = y, torch.autograd.grad(y, tensors, grad)

    *inputs, weight, bias = exact = [t.detach().double().requires_grad_() for t in tensors]
    gate, val = inputs[0].unflatten(dim, (-1, 2)).unbind(dim + 1) if is_packed else inputs
    trailing = [1] * (len(shape) - dim - 1)
    a, b = weight.repeat_interleave(shape[dim] // groups, 0).t().reshape(2, -1, *trailing)
    y = a * gate * val + b * gate**2 + 3 * bias
    assert_near(found, (y, torch.autograd.grad(y, exact, grad.double())), 1e-4)
