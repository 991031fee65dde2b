"""DTensor calls, which run on the local shards. Imported only once a DTensor has been seen."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import (
    DTensor,
    Partial,
    Placement,
    Replicate,
    Shard,
    distribute_tensor,
)

from .call import Call, Tensors


def run_sharded(call: Call, tensors: Tensors, run: Callable[[Call, Tensors], Tensor]) -> Tensor:
    """`run` on each rank's part. A plain tensor among the parameters counts as replicated."""
    spec, inputs = call.formula.spec, tensors[: call.count]
    if not all(isinstance(x, DTensor) for x in inputs):
        raise TypeError(
            f"{spec.name}: with a DTensor among its arguments, each input must be a DTensor. "
            "In a tensor-parallel plan, give the layer before it use_local_output=False"
        )
    x = inputs[0]
    mesh = x.device_mesh
    placements, pieces = _placements(call, x)
    local = [each.redistribute(mesh, placements).to_local() for each in inputs]
    for argument, parameter in zip(spec.parameters, tensors[call.count :], strict=True):
        if parameter is not None:
            parameter = _local_parameter(parameter, argument.size, call.dim, mesh, placements)
        local.append(parameter)
    y = run(replace(call, groups=max(call.groups // pieces, 1)), local).contiguous()
    shape = list(x.shape)
    if call.layout:
        shape[call.dim] //= 2
    strides = tuple([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
    return DTensor.from_local(y, mesh, placements, shape=torch.Size(shape), stride=strides)


def sharded_as(tensor: Any, values: Tensor) -> DTensor:
    """This rank's part of `values`, which every rank holds whole."""
    return distribute_tensor(values, tensor.device_mesh, tensor.placements, src_data_rank=None)


def _placements(call: Call, x: DTensor) -> tuple[list[Placement], int]:
    """Where the work is done, and into how many pieces that cuts the grouped or packed axis.

    Shards stay where they are, unless they would cut a group or part a gate from its value.
    """
    placements = [Replicate() if p.is_partial() else p for p in x.placements]
    if call.groups == 1 and not call.layout:
        return placements, 1
    cuts = [i for i, p in enumerate(placements) if getattr(p, "dim", None) == call.dim]
    pieces = math.prod([x.device_mesh.size(i) for i in cuts])
    units = call.groups if call.groups > 1 else x.shape[call.dim] // 2
    in_order = all(type(placements[i]) is Shard for i in cuts)
    if in_order and call.layout in (None, "interleaved") and units % pieces == 0:
        return placements, pieces
    return [Replicate() if i in cuts else p for i, p in enumerate(placements)], 1


def _local_parameter(
    parameter: Any, size: int, dim: int, mesh: DeviceMesh, placements: Sequence[Placement]
) -> Tensor:
    """The groups that this rank's channels use. Ranks that share a group add up its gradient."""
    whole = [Replicate() for _ in placements]
    if not isinstance(parameter, DTensor):
        parameter = DTensor.from_local(parameter, mesh, whole)
    table = parameter.redistribute(mesh, whole).reshape(-1, size)
    held: list[Placement] = []
    summed: list[Placement] = []
    for placement in placements:
        is_cut = table.shape[0] > 1 and placement.is_shard(dim)
        held.append(Shard(0) if is_cut else Replicate())
        summed.append(held[-1] if is_cut or placement.is_replicate() else Partial())
    return table.redistribute(mesh, held).to_local(grad_placements=summed).contiguous()
