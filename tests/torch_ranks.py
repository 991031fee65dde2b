"""One of two ranks. It runs every scenario over every case, and writes down how each went."""

import copy
import json
import sys
import traceback
from datetime import timedelta
from functools import partial
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch_cases import CASES, assert_near, doubled, raglu, rani, value_and_gradients

from symact import generated


def whole(tensor):
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def data_parallel(wrap, case, mesh):
    model, x = case.model("cpu"), torch.randn(6, 8)
    exact = doubled(model.parameters())
    expected = torch.autograd.grad(case.typed_model(x.double(), *exact).square().mean(), exact)
    wrapped = wrap(model, mesh)
    wrapped(x.chunk(2)[mesh.get_rank()]).square().mean().backward()
    assert_near([whole(parameter.grad) for parameter in model.parameters()], expected)


def sharded(model, mesh):
    if list(model[1].parameters()):
        fully_shard(model[1], mesh=mesh)
    return fully_shard(model, mesh=mesh)


def fsdp_from_meta(case, mesh):
    with torch.device("meta"):
        model = nn.Sequential(nn.Linear(8, 16), case.module())
    sharded(model, mesh).to_empty(device="cpu")[1].reset_parameters()
    for name, expected in case.module().named_parameters(recurse=False):
        assert torch.equal(whole(getattr(model[1], name)), expected)


def dtensor(placement, replicated, case, mesh, wrap=lambda f: f):
    """Three rows, so that the ranks' shards of axis 0 differ in size."""
    arguments = case.arguments("cpu")
    exact = doubled(arguments)
    expected, grads = value_and_gradients(case.typed(*exact), exact)
    for i, argument in enumerate(arguments):
        if i < case.inputs and placement.is_partial():
            arguments[i] = DTensor.from_local(argument.detach() / 2, mesh, [placement])
        elif i < case.inputs or replicated:
            where = placement if i < case.inputs else Replicate()
            arguments[i] = distribute_tensor(argument.detach(), mesh, [where])
    y = wrap(case.ours)(*[argument.requires_grad_() for argument in arguments])
    if placement.is_shard() and case is not CASES["packed"]:
        assert y.placements == (placement,)
    found, found_grads = value_and_gradients(y.full_tensor(), arguments)
    assert_near([found, *map(whole, found_grads)], [expected, *grads])
    for parameter, grad in list(zip(arguments, found_grads, strict=True))[case.inputs :]:
        assert getattr(grad, "placements", None) == getattr(parameter, "placements", None)


def tensor_parallel(case, mesh):
    if case.inputs == 2 or case is CASES["packed"]:
        return interleaved(mesh)
    model, x = case.model("cpu").append(nn.Linear(16, 4)), torch.randn(3, 8)
    single = copy.deepcopy(model)
    plan = {"0": ColwiseParallel(use_local_output=False), "2": RowwiseParallel()}
    parallelize_module(model, mesh, plan)(x).square().sum().backward()
    *exact, weight, bias = doubled(single.parameters())
    loss = (case.typed_model(x.double(), *exact) @ weight.T + bias).square().sum()
    expected = torch.autograd.grad(loss, [*exact, weight, bias])
    return assert_near([whole(parameter.grad) for parameter in model.parameters()], expected)


def interleaved(mesh):
    x = torch.randn(3, 8)
    y = generated.raglu_packed(distribute_tensor(x, mesh, [Shard(1)]), "interleaved")
    assert y.placements == (Shard(1),)
    assert_near(y.full_tensor(), raglu(x[:, ::2], x[:, 1::2]))


def groups_across_ranks(_, mesh):
    x, alpha = torch.randn(2, 6), torch.rand(3, requires_grad=True)
    y = generated.rani(distribute_tensor(x, mesh, [Shard(1)]), alpha).full_tensor()
    expected = rani(x, alpha.repeat_interleave(2))
    assert_near(value_and_gradients(y, alpha), value_and_gradients(expected, alpha))


COMPILED = partial(torch.compile, backend="aot_eager", fullgraph=True)
SCENARIOS = {
    "ddp": partial(data_parallel, lambda model, _: nn.parallel.DistributedDataParallel(model)),
    "fsdp": partial(data_parallel, sharded),
    "fsdp from meta": fsdp_from_meta,
    "sharded rows": partial(dtensor, Shard(0), False),
    "sharded channels": partial(dtensor, Shard(1), False),
    "replicated parameters": partial(dtensor, Shard(1), True),
    "partial sums": partial(dtensor, Partial(), True),
    "compiled": partial(dtensor, Shard(1), True, wrap=COMPILED),
    "tensor parallel": tensor_parallel,
    "groups across ranks": groups_across_ranks,
}
RUNS = [
    (scenario, case)
    for scenario in SCENARIOS
    for case in CASES
    if case == "learnable" or scenario not in ("compiled", "groups across ranks")
]


def main(rank, folder):
    store, timeout = (folder / "store").as_uri(), timedelta(seconds=120)
    dist.init_process_group("gloo", store, timeout, world_size=2, rank=rank)
    mesh, outcomes = init_device_mesh("cpu", (2,)), {}
    for scenario, case in RUNS:
        torch.manual_seed(0)
        try:
            SCENARIOS[scenario](CASES[case], mesh)
            outcomes[f"{scenario}, {case}"] = "passed"
        except Exception:
            outcomes[f"{scenario}, {case}"] = traceback.format_exc()
    (folder / f"{rank}.json").write_text(json.dumps(outcomes))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
