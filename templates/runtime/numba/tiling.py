"""Cutting operands of any strides into tiles and tasks. The thread count has no say in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .records import BUFFERED, LANES

_TILE, _MOST_TASKS = 8192, 256
# A shorter run of elements fills no vector, or does not repay loading its coefficients.
_SHORT_ROW, _SHORT_GROUP = 8, 96


class Axis(NamedTuple):
    length: int
    # Each operand's stride.
    strides: tuple[int, ...]

    def times(self, factor: int) -> tuple[int, ...]:
        return tuple(factor * stride for stride in self.strides)


@dataclass(frozen=True)
class Tiling:
    columns: Axis
    rows: Axis
    others: Sequence[Axis]
    slots: Axis
    # Whether the columns are channels, each with coefficients of its own.
    by_column: bool
    tile_rows: int
    tile_columns: int

    @property
    def column_tiles(self) -> int:
        return 1 if self.by_column else -(-self.columns.length // self.tile_columns)

    @property
    def row_tiles(self) -> int:
        return -(-self.rows.length // self.tile_rows)

    @property
    def tiles(self) -> int:
        """How many each slot has."""
        return self.column_tiles * self.row_tiles * math.prod(axis.length for axis in self.others)

    def tasks(self, elements: int, sums_bytes: int) -> tuple[int, int]:
        """How many runs the tiles and the slots are cut into. Each run of tiles needs its sums."""
        wanted = min(max(elements // _TILE, 1), _MOST_TASKS)
        affordable = max(elements // 32, 1 << 16) // max(sums_bytes, 1)
        splits = max(min(wanted, self.tiles, affordable), 1)
        return splits, min(-(-wanted // splits), self.slots.length)


def tiling(shape: Sequence[int], strides: Sequence[Sequence[int]], dim: int, groups: int) -> Tiling:
    """For operands of one shape, in the order in which the last of them lies in memory."""
    axes = [Axis(n, tuple(each[i] for each in strides)) for i, n in enumerate(shape)]
    slots = unit = Axis(1, (0,) * len(strides))
    if groups > 1:
        channels = axes.pop(dim)
        within = Axis(channels.length // groups, channels.strides)
        slots, rest = Axis(groups, within.times(within.length)), _merged(axes)
        axes = _merged([*axes, within])
        is_innermost = not rest or 0 < channels.strides[-1] < rest[0].strides[-1]
        run = within.length if is_innermost else axes[0].length
        if run < (_SHORT_GROUP if is_innermost else _SHORT_ROW) and channels.length >= _SHORT_ROW:
            slots = Axis(-(-channels.length // LANES), channels.times(LANES))
            return _tiled([channels, *rest, unit], slots, by_column=True)
    axes = [*_merged(axes), unit, unit]
    if axes[0].length < min(_SHORT_ROW, axes[1].length):
        axes[:2] = axes[1], axes[0]
    return _tiled(axes, slots, by_column=False)


def _merged(axes: Sequence[Axis]) -> list[Axis]:
    """Innermost first, with neighbours joined where every operand allows."""
    merged: list[Axis] = []
    for axis in sorted(axes, key=lambda axis: axis.strides[-1] or math.inf):
        if merged and merged[-1].times(merged[-1].length) == axis.strides:
            merged[-1] = Axis(merged[-1].length * axis.length, merged[-1].strides)
        elif axis.length > 1:
            merged.append(axis)
    return merged


def _tiled(axes: Sequence[Axis], slots: Axis, by_column: bool) -> Tiling:
    columns, rows, *others = axes
    size = _TILE if set(columns.strides) == {1} else BUFFERED
    width = min(columns.length, LANES if by_column else size)
    # A transposed operand is read in squares, so that all of each cache line is used.
    strided = [i for i, stride in enumerate(columns.strides) if stride > _SHORT_ROW]
    across = next((a for a in (rows, *others) for i in strided if a.strides[i] == 1), None)
    if across and not by_column:
        rows, others = across, [axis for axis in (rows, *others) if axis is not across]
        width = min(width, size // min(rows.length, math.isqrt(size)))
    others = [axis for axis in others if axis.length > 1]
    return Tiling(columns, rows, others, slots, by_column, size // width, width)
