"""Parameters and their summed gradients in the real kernels."""

import pytest
import torch
from torch_cases import assert_matches, assert_near, doubled, kat, rani

from symact import generated
from symact.generated._runtime.torch.engines import use_engine

pytest.importorskip("triton")


@pytest.fixture(autouse=True)
def on_triton():
    torch.manual_seed(0)
    with use_engine("triton"):
        yield


def by_channel(parameter, shape, dim):
    repeated = parameter.repeat_interleave(shape[dim] // len(parameter))
    return repeated.view(-1, *[1] * (len(shape) - dim - 1))


def leaves(device, *tensors):
    return [t.to(device).requires_grad_() for t in tensors]


# The shape, its axes from the outermost in memory, the grouped axis, and the groups.
GROUPINGS = {
    "width 96": ((7, 192), (0, 1), 1, 2),
    "width 1376": ((2, 2752), (0, 1), 1, 2),
    "width 1": ((70, 96), (0, 1), 1, 96),
    "width 3": ((40, 15), (0, 1), 1, 5),
    "three channels": ((300, 3), (0, 1), 1, 3),
    "many channels": ((2, 320), (0, 1), 1, 320),
    "no other axis": ((12,), (0,), 0, 12),
    "first axis": ((4, 3, 40), (0, 1, 2), 0, 2),
    "channels first": ((3, 4, 7, 7), (0, 1, 2, 3), 1, 4),
    "channels first, tiny planes": ((5, 6, 2, 2), (0, 1, 2, 3), 1, 3),
    "channels first, odd planes": ((256, 2, 5, 5), (0, 1, 2, 3), 1, 2),
    "channels last": ((3, 8, 5, 5), (0, 2, 3, 1), 1, 8),
    "channels last, wide groups": ((2, 64, 3, 3), (0, 2, 3, 1), 1, 2),
}


@pytest.mark.parametrize("grouping", GROUPINGS)
def test_a_grouped_and_a_shared_parameter(grouping, device):
    shape, order, dim, groups = GROUPINGS[grouping]
    x = torch.empty_permuted(shape, order).normal_()
    assert_matches(
        lambda *tensors: generated.rani(*tensors, dim=dim),
        lambda x, alpha, lam: rani(x, by_channel(alpha, shape, dim), lam),
        leaves(device, x, 1 + torch.rand(groups), 1 + torch.rand(1)),
        2e-6,
    )


@pytest.mark.parametrize("groups", [1, 2, 16, 64])
def test_coefficient_vectors(groups, device):
    tensors = leaves(device, torch.randn(37, 64), torch.randn(1, 6), torch.randn(groups, 4))
    assert_matches(generated.kat, kat, tensors)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_a_parameter_keeps_its_own_dtype(dtype, device):
    x, alpha = leaves(device, torch.randn(6, 40), torch.tensor([1.5], dtype=dtype))
    assert_matches(generated.rani, rani, [x, alpha], 8e-3)


@pytest.mark.parametrize("frozen", [0, 1, 2])
def test_frozen_operands(frozen, device):
    tensors = leaves(device, torch.randn(9, 64), torch.randn(1, 6), torch.randn(2, 4))
    held = tensors.pop(frozen).detach()
    assert_matches(
        lambda *free: generated.kat(*free[:frozen], held, *free[frozen:]),
        lambda *free: kat(*free[:frozen], held.double(), *free[frozen:]),
        tensors,
    )


def test_numbers_and_settings_keep_float64(device):
    x = torch.randn(50, dtype=torch.float64, device=device, requires_grad=True)
    for third in (1 / 3, 2 / 3):
        assert_matches(
            lambda x, a=third: generated.rani(x, a, 0.1),
            lambda x, a=third: rani(x, a, 0.1),
            [x],
            4e-15,
        )
        assert_near(generated.squareplus(x, third), (x + (x**2 + third).sqrt()) / 2, 4e-15)


@pytest.mark.parametrize("groups", [1, 5])
def test_masked_lanes_stay_out_of_the_sums(groups, device):
    """The bias has slope 1 on every lane, and NaN lies all around the view."""
    around = torch.full((2, 40, 8), torch.nan, device=device)
    x, grad = around[0, :37, :5].fill_(2), around[1, :37, :5].fill_(1)
    scale, bias = leaves(device, torch.ones(1), torch.zeros(groups))
    found = torch.autograd.grad(generated.star_relu(x, scale, bias), (scale, bias), grad)
    assert [t.tolist() for t in found] == [[4 * 185], [185 / groups] * groups]


@pytest.mark.parametrize("groups", [1, 4, 256])
@pytest.mark.parametrize("alike", [False, True], ids=["random", "alike"])
def test_sums_are_accurate_and_repeat(groups, alike, device):
    """Terms that are all alike are the worst case: their rounding errors add up."""
    shape = (2**17 if device.type == "cuda" else 24, 256)
    x, grad = torch.randn(2, *shape, device=device)
    if alike:
        x, grad = x.fill_(0.7), grad.fill_(0.1)
    parameters = leaves(device, 1 + torch.rand(groups), 1 + torch.rand(groups))
    first, second = (
        torch.autograd.grad(generated.rani(x, *parameters), parameters, grad) for _ in range(2)
    )
    assert all(map(torch.equal, first, second))

    each = doubled([by_channel(p, shape, 1).expand(shape) for p in parameters])
    by_element = torch.autograd.grad(rani(x.double(), *each), each, grad.double())
    for found, terms in zip(first, by_element, strict=True):
        terms = terms.view(shape[0], groups, -1)
        assert ((found - terms.sum((0, 2))).abs() <= 1e-6 * terms.abs().sum((0, 2))).all()
