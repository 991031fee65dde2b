"""How programs walk over tensors of one shape and any strides, in tiles of rows and columns.

A row is normally one 16-byte vector, and rows are numbered through all the axes, so no width
leaves lanes idle and a program stays inside one group. Where neighbouring elements belong to
different groups, or the tensors run in different directions, tiles are instead cut from a matrix
whose columns are the innermost axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd, prod
from typing import NamedTuple

import torch
from torch import Tensor

VECTOR_BYTES = 16
# A group whose elements lie in shorter runs than this would waste most of each memory access.
_SHORTEST_RUN_BYTES = 64


class Axis(NamedTuple):
    size: int
    # One for each tensor.
    strides: tuple[int, ...]
    is_group: bool = False

    def continues(self, inner: "Axis") -> bool:
        return self.strides == tuple(stride * inner.size for stride in inner.strides)


@dataclass(frozen=True)
class Layout:
    """The axes by their role. `rows` has the innermost first."""

    columns: Axis
    rows: tuple[Axis, ...]
    # The groups, where each program has one. Its size is 1 otherwise.
    groups: Axis
    # How many neighbouring columns share a group, where the columns span the groups. Else 0.
    run: int
    # Whether tiles are cut from a matrix, and rows are not single vectors.
    is_matrix: bool
    # How each tensor steps along the columns: "dense", "constant", "paired" or "strided".
    kinds: tuple[str, ...]
    # How many neighbouring columns can be moved by one instruction.
    vector: int
    # The largest offset into any tensor.
    reach: int

    @property
    def row_count(self) -> int:
        return prod(axis.size for axis in self.rows)


def are_paired(tensors: Sequence[Tensor]) -> bool:
    """Whether the second of two tensors has each element right after the first one's."""
    if len(tensors) != 2:
        return False
    first, second = tensors
    return (
        second.data_ptr() - first.data_ptr() == first.element_size()
        and first.dtype == second.dtype
        and first.stride() == second.stride()
    )


def layout_of(sets: Sequence[Sequence[Tensor]], dim: int, groups: int, lanes: int) -> Layout:
    """The layout of the tensors in all `sets`, of which one set is loaded or stored together.

    A vector that spans groups has at most `lanes` elements.
    """
    tensors = [tensor for members in sets for tensor in members]
    axes = _axes(tensors, dim, groups)
    unit = Axis(1, (1,) * len(tensors))
    columns, *rows = axes or [unit]
    run = int(columns.is_group)
    if _should_span_groups(columns, rows, tensors[0].element_size()):
        run, columns = columns.size, Axis(columns.size * rows.pop(0).size, columns.strides)
    group_axis = next((axis for axis in rows if axis.is_group), Axis(1, (0,) * len(tensors)))
    rows = [axis for axis in rows if not axis.is_group]

    kinds: list[str] = []
    for members in sets:
        steps = columns.strides[len(kinds) : len(kinds) + len(members)]
        if are_paired(members) and steps[0] == 2:
            kinds += ["paired"] * 2
        else:
            kinds += [{0: "constant", 1: "dense"}.get(step, "strided") for step in steps]

    # A tensor that runs the other way is read whole from cache if its own axis comes first.
    strided = [i for i, kind in enumerate(kinds) if kind == "strided"]
    crossing = next((axis for axis in rows for i in strided if axis.strides[i] == 1), None)
    rows.sort(key=lambda axis: axis is not crossing)
    is_matrix = bool(run) or crossing is not None

    vector = gcd(lanes if run else VECTOR_BYTES // 2, columns.size)
    for i, (tensor, kind) in enumerate(zip(tensors, kinds, strict=True)):
        if kind == "dense" or (kind == "paired" and kinds[:i].count("paired") % 2 == 0):
            size = tensor.element_size()
            offsets = (axis.strides[i] for axis in (group_axis, *rows))
            together = gcd(VECTOR_BYTES // size, tensor.data_ptr() // size, *offsets)
            vector = min(vector, max(together // columns.strides[i], 1))
    if not is_matrix and columns.size > vector:
        rows.insert(0, Axis(columns.size // vector, tuple(s * vector for s in columns.strides)))
        columns = Axis(vector, columns.strides)
    reach = max(sum((a.size - 1) * a.strides[i] for a in axes) for i in range(len(tensors)))
    rows = rows or [Axis(1, (0,) * len(tensors))]
    return Layout(columns, tuple(rows), group_axis, run, is_matrix, tuple(kinds), vector, reach)


def _should_span_groups(columns: Axis, rows: Sequence[Axis], item_bytes: int) -> bool:
    """Whether the groups follow each other in runs too short, or too odd, to take one by one."""
    if not (rows and rows[0].is_group and rows[0].continues(columns)):
        return False
    # Spanning costs a partial sum for each column, which only many rows make up for.
    is_tall = prod(axis.size for axis in rows[1:]) >= max(256, columns.size // 4)
    return columns.size * item_bytes < _SHORTEST_RUN_BYTES or (columns.size % 2 == 1 and is_tall)


def _axes(tensors: Sequence[Tensor], dim: int, groups: int) -> list[Axis]:
    """The fewest axes that cover the tensors, innermost first in the first tensor's order."""
    shape = tensors[0].shape
    order = torch.empty_like(tensors[0], device="meta").stride()
    axes: list[Axis] = []
    for d in sorted(range(len(shape)), key=order.__getitem__):
        strides = tuple(tensor.stride(d) for tensor in tensors)
        parts = [Axis(shape[d], strides)]
        if d == dim and groups > 1:
            width = shape[d] // groups
            parts = [Axis(width, strides), Axis(groups, tuple(s * width for s in strides), True)]
        for axis in parts:
            if axis.size == 1:
                continue
            if axes and not (axis.is_group or axes[-1].is_group) and axis.continues(axes[-1]):
                axes[-1] = Axis(axes[-1].size * axis.size, axes[-1].strides)
            else:
                axes.append(axis)
    return axes
