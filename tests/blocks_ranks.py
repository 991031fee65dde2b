"""Two ranks shard a block in each way, and compare with one process. Takes a file to meet at."""

import copy
import sys

import torch
import torch.distributed as dist
from blocks_reference import assert_near, reference, vary
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, distribute_module
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

from symact.generated import MLP, GatedMLP, use_engine


def fsdp(block, mesh):
    fully_shard(block, mesh=mesh, reshard_after_forward=True)


def fsdp_of_each_child(block, mesh):
    for module in (block.up_proj, block.down_proj, block):
        fully_shard(module, mesh=mesh)


def tensor_parallel(block, mesh):
    distribute_module(block.act_fn, mesh)
    ups = [key for key in ("gate_proj", "up_proj") if hasattr(block, key)]
    plan = {key: ColwiseParallel(use_local_output=False) for key in ups}
    parallelize_module(block, mesh, {**plan, "down_proj": RowwiseParallel()})


def check(whole, name, shard, mesh):
    block, x = copy.deepcopy(whole), torch.randn(2, 5, 8)
    shard(block, mesh)
    loss = reference(whole, name, x).square().mean()
    expected = torch.autograd.grad(loss, list(whole.parameters()))
    block(x if shard is tensor_parallel else x[dist.get_rank()]).square().mean().backward()
    for parameter, right in zip(block.parameters(), expected, strict=True):
        assert isinstance(parameter.grad, DTensor)
        assert_near(parameter.grad.full_tensor(), right, torch.float32)


def run(rank, path):
    dist.init_process_group("gloo", init_method=f"file://{path}", rank=rank, world_size=2)
    mesh = init_device_mesh("cpu", (2,))
    torch.manual_seed(0)
    with use_engine("torch"):
        for shard in (fsdp, fsdp_of_each_child, tensor_parallel):
            check(GatedMLP(8, 16, "raglu", bias=True), "raglu", shard, mesh)
            check(vary(MLP(8, 16, "rani")), "rani", shard, mesh)
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.start_processes(run, (sys.argv[1],), nprocs=2, start_method="fork")
