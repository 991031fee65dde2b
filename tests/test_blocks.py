"""`MLP` and `GatedMLP`, on whichever engine the device has."""

import copy
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from blocks_reference import assert_near, assert_trains_like, kept_of_width, reference, vary
from torch import nn
from torch.utils.checkpoint import checkpoint

from symact.generated import MLP, RANI, GatedMLP, RaGLU, raglu, ralu, use_engine

CASES = {
    "plain": (MLP, "ralu", {}, 1),
    "grouped": (MLP, "kat", {"num_groups": 4, "bias": True}, 1),
    "gated": (GatedMLP, "raglu", {"bias": True}, 2),
    "one_input_gate": (GatedMLP, "rani", {"num_groups": 2}, 2),
}
WIDTH = 28


@pytest.fixture(autouse=True)
def seeded_and_without_compiling_for_the_cpu(device):
    torch.manual_seed(0)
    with use_engine("triton" if device.type == "cuda" else "torch"):
        yield


@pytest.fixture(params=CASES)
def case(request, device):
    cls, name, options, kept = CASES[request.param]
    block = vary(cls(6, WIDTH, name, device=device, **options))
    return block, name, torch.randn(3, 5, 6, device=device, requires_grad=True), kept


def test_trains_and_keeps_only_the_projections(case):
    block, name, x, kept = case
    assert_trains_like(block, x, block(x), reference(block, name, x), torch.float32)
    assert kept_of_width(block, x, WIDTH) == kept
    with torch.no_grad():
        assert_near(block(x), reference(block, name, x), torch.float32)


def test_triton_recomputes_within_its_backward(case):
    pytest.importorskip("triton")
    block, name, x, _ = case
    with use_engine("triton"):
        assert_trains_like(block, x, block(x), reference(block, name, x), torch.float32)


@pytest.mark.parametrize("shape", [(6,), (0, 6), (2, 1, 3, 6)])
def test_any_rank(case, shape):
    block, name, x, _ = case
    x = x.new_empty(shape).normal_().requires_grad_()
    assert_trains_like(block, x, block(x), reference(block, name, x), torch.float32)


@pytest.mark.parametrize("frozen", ["down", "up gate", "gate act", "up gate act"])
def test_frozen_parts(case, frozen):
    block, name, x, kept = case
    for key, parameter in block.named_parameters():
        parameter.requires_grad_(not key.startswith(tuple(frozen.split())))
    x = x.detach()
    assert_trains_like(block, x, block(x), reference(block, name, x), torch.float32)


def test_autocast(case):
    block, name, x, kept = case
    with torch.autocast(x.device.type, torch.bfloat16):
        y = block(x)
        assert kept_of_width(block, x, WIDTH) == kept
    assert y.dtype == torch.bfloat16
    assert_trains_like(block, x, y, reference(block, name, x), torch.bfloat16)


def test_output_may_change_in_place_and_backward_may_repeat(case):
    block, name, x, _ = case
    y = block(x)
    y += x
    y.sum().backward(retain_graph=True)
    assert_trains_like(block, x, y, reference(block, name, x) + x, torch.float32)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(case, reentrant):
    block, name, x, _ = case
    leaves = [x, *block.parameters()]
    checkpoint(block, x, use_reentrant=reentrant).square().sum().backward()
    expected = torch.autograd.grad(reference(block, name, x).square().sum(), leaves)
    for leaf, right in zip(leaves, expected, strict=True):
        assert_near(leaf.grad, right, torch.float32)


def test_double_backward(case):
    block, name, x, _ = case
    block, x = block.double(), x.detach().double().requires_grad_()

    def slope(y):
        return torch.autograd.grad(y.square().sum(), x, create_graph=True)[0]

    assert_trains_like(block, x, slope(block(x)), slope(reference(block, name, x)), torch.float64)


def test_transforms(case):
    block, name, x, _ = case
    x = x[0].detach()
    expected = torch.func.vmap(torch.func.jacrev(lambda x: reference(block, name, x)))(x)
    for jacobian in (torch.func.jacrev, torch.func.jacfwd):
        assert_near(torch.func.vmap(jacobian(block))(x), expected, torch.float32)
    batched = torch.autograd.functional.jacobian(block, x[0], vectorize=True)
    assert_near(batched, expected[0], torch.float32)


def test_compile_and_export(case):
    block, name, x, _ = case
    torch.compiler.reset()
    compiled = torch.compile(block, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_trains_like(block, x, compiled(x), reference(block, name, x), torch.float32)
    exported = torch.export.export(block, (x.detach(),)).module()
    assert_near(exported(x), reference(block, name, x), torch.float32)


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and names Linux's loopback interface")
def test_fsdp_and_tensor_parallelism(tmp_path):
    command = [sys.executable, Path(__file__).with_name("blocks_ranks.py"), tmp_path / "store"]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(command, env=environment, check=True, timeout=300)


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


class Twice(nn.Module):
    def forward(self, weight):
        return 2 * weight


def double_output(linear, how):
    if how == "hook":
        linear.register_forward_hook(lambda module, inputs, y: 2 * y)
    elif how == "subclass":
        linear.__class__ = Doubled
    elif how == "own_forward":
        linear.forward = lambda x: 2 * nn.Linear.forward(linear, x)
    else:
        nn.utils.parametrize.register_parametrization(linear, "weight", Twice())


@pytest.mark.parametrize("how", ["hook", "subclass", "own_forward", "parametrization"])
@pytest.mark.parametrize("key", ["up_proj", "down_proj"])
def test_altered_linears_are_called(device, key, how):
    block = GatedMLP(6, WIDTH, "raglu", device=device)
    x = torch.randn(4, 6, device=device, requires_grad=True)
    expected = 2 * reference(block, "raglu", x)
    double_output(getattr(block, key), how)
    assert_near(block(x), expected, torch.float32)
    slopes = [torch.autograd.grad(y.sum(), x)[0] for y in (block(x), expected)]
    assert_near(*slopes, torch.float32)


def test_hooks_see_every_child(case):
    block, _, x, _ = case
    seen = []
    with nn.modules.module.register_module_forward_hook(lambda module, *_: seen.append(module)):
        block(x)
    assert set(seen) == set(block.modules())
    seen.clear()
    block.act_fn.register_forward_hook(lambda module, *_: seen.append(module))
    block(x)
    assert seen == [block.act_fn]


def test_any_module_may_replace_the_activation(device):
    block, x = GatedMLP(6, WIDTH, "swiglu", device=device), torch.randn(4, 6, device=device)
    block.act_fn = nn.SiLU()
    assert_near(block(x), reference(block, "swiglu", x), torch.float32)


def test_construction(device):
    keys = ["gate_proj.weight", "up_proj.weight", "down_proj.weight"]
    for activation in ("raglu", raglu, RaGLU, ralu):
        assert list(GatedMLP(4, 8, activation).state_dict()) == keys
    block = MLP(4, 8, RANI, out_features=3, dtype=torch.bfloat16, alpha=2.0, num_groups=2)
    assert isinstance(block.act_fn, RANI) and block.act_fn.alpha.tolist() == [2.0, 2.0]
    assert (block.act_fn.alpha.dtype, block.up_proj.weight.dtype) == (torch.float32, torch.bfloat16)
    block, x = block.to(device), torch.randn(5, 4, device=device, dtype=torch.bfloat16)
    for twin in (copy.deepcopy(block), pickle.loads(pickle.dumps(block))):
        assert twin(x).shape == (5, 3) and torch.equal(twin(x), block(x))
    assert MLP(4, 8, "snake", num_groups=8).act_fn.dim == -1
    assert MLP(4, 8, "kat", device="meta")(torch.empty(2, 4, device="meta")).shape == (2, 4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MLP(4, 8, "raglu"), "use GatedMLP"),
        (lambda: MLP(4, 8, nn.GELU()), "not an activation"),
        (lambda: MLP(4, 8, "no_such"), "no_such"),
        (lambda: MLP(4, 8, "rani", gamma=1.0), "gamma"),
        (lambda: MLP(4, 8, RANI(), num_groups=2), "module itself"),
        (lambda: MLP(4, 12, "kat"), "8 groups do not divide"),
        (lambda: GatedMLP(4, 8, RaGLU(4, 8)), "whole layer"),
    ],
)
def test_mistakes(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
