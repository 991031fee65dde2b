"""The tile's size and each program's share, chosen by rule so that sums have a fixed order.

The rules come from timings on an H200, and use nothing that differs between GPUs.
"""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from .layout import VECTOR_BYTES, Layout

THREADS = 128
# Registers that a thread may fill with running sums.
_SUM_REGISTERS = 40
# Longer float32 sums could drift by 1e-6 when their terms are all alike.
_MOST_STEPS = 32
# The partial sums' share of the input's bytes.
_SCRATCH = 0.018


@dataclass(frozen=True)
class Tile:
    """What a kernel is compiled for. The fields that `Layout` also has mean the same."""

    rows: int
    columns: int
    threads: int
    vector: int
    kinds: tuple[str, ...]
    is_matrix: bool
    # Whether the group changes from program to program, or from column to column.
    has_groups: bool
    spans_groups: bool
    loops: bool
    is_wide: bool
    # How many tiles are on their way at once, where few programs fit on a multiprocessor.
    stages: int


class Divisor(NamedTuple):
    """For n below 2**31, n // size is (n + (n * factor >> 32)) >> shift."""

    size: int
    factor: int
    shift: int

    @staticmethod
    def of(size: int) -> "Divisor":
        shift = (size - 1).bit_length()
        factor = 2**32 * (2**shift - size) // size + 1
        # The factor is unsigned, and travels as the signed number with the same bits.
        return Divisor(size, factor - 2**32 * (factor >= 2**31), shift)


class Walk(NamedTuple):
    """What a kernel is told at run time."""

    rows: int
    steps: int
    # The size of each row axis but the outermost.
    sizes: tuple[Divisor, ...]
    # For each tensor: along the columns, the groups, then each row axis. See `_strides`.
    strides: tuple[tuple[int, ...], ...]
    # The matrix's width in vectors, and in tiles.
    vectors: int
    blocks: Divisor
    groups: Divisor
    run: Divisor
    # How many programs share the rows.
    chunks: int

    @property
    def programs(self) -> int:
        return self.chunks * self.groups.size * self.blocks.size


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def most_lanes(coefficients: int) -> int:
    """Where each lane has its own coefficients, few lanes keep them all in registers."""
    return 8 if coefficients <= 2 else 4 if coefficients <= 4 else 2


def tiling(
    layout: Layout, threads: int, item_bytes: int, coefficients: int, sums: int, grouped_sums: int
) -> tuple[Tile, Walk]:
    """`sums` counts the coefficients whose gradient is wanted; some of them vary by group."""
    loops, spans_groups = coefficients > 0, layout.run > 0
    per_thread = _elements_a_thread(layout, item_bytes, loops, sums)
    columns = _block_width(layout, item_bytes) if layout.is_matrix else layout.vector

    # Each partial sum must stand for this many elements, or the scratch would not be small.
    span = max(item_bytes, 4) / item_bytes / _SCRATCH
    fewest_rows = span * grouped_sums if spans_groups else 0
    while threads * per_thread // columns * _MOST_STEPS < fewest_rows and threads < 512:
        if columns * item_bytes > 32:
            columns //= 2
        else:
            threads *= 2
    rows = threads * per_thread // columns
    blocks = ceil_div(layout.columns.size, columns)

    tiles, steps = ceil_div(layout.row_count, rows), 1
    if loops:
        steps = _steps(tiles * blocks * layout.groups.size, sums, spans_groups)
        fewest = ceil(max(span * sums / columns, fewest_rows) / rows)
        steps = min(max(steps, fewest, 1), _MOST_STEPS)
    chunks = ceil_div(tiles, steps)
    steps = ceil_div(tiles, chunks)

    stages = 3 if sums or spans_groups else 1
    # Rows past the end are numbered too, as far as the last program runs and loads ahead.
    last_row = (tiles + steps + stages) * rows
    tile = Tile(
        rows=rows,
        columns=columns,
        threads=threads,
        vector=layout.vector,
        kinds=layout.kinds,
        is_matrix=layout.is_matrix,
        has_groups=layout.groups.size > 1,
        spans_groups=spans_groups,
        loops=loops,
        is_wide=max(layout.reach, last_row, (blocks + 1) * columns) >= 2**31,
        stages=stages,
    )
    walk = Walk(
        rows=layout.row_count,
        steps=steps,
        sizes=tuple(Divisor.of(axis.size) for axis in layout.rows[:-1]),
        strides=tuple(_strides(layout, i) for i in range(len(layout.kinds))),
        vectors=layout.columns.size // layout.vector,
        blocks=Divisor.of(blocks),
        groups=Divisor.of(layout.groups.size),
        run=Divisor.of(layout.run or 1),
        chunks=chunks,
    )
    return tile, walk


def _elements_a_thread(layout: Layout, item_bytes: int, loops: bool, sums: int) -> int:
    """One vector is fastest, unless a program's fixed work is large beside it."""
    moves_little = len(layout.kinds) == 2 and item_bytes == 2
    elements = VECTOR_BYTES // item_bytes * (2 if (loops or moves_little) and not layout.run else 1)
    # A row that is one vector is added up before it joins a running sum.
    together = 1 if layout.is_matrix else layout.vector
    while elements > 2 * together and elements // together * sums > _SUM_REGISTERS:
        elements //= 2
    return elements


def _steps(tiles: int, sums: int, spans_groups: bool) -> int:
    """Long loops spread a program's first and last work, and short ones keep memory busier."""
    if sums:
        return min(4 * sums, tiles // 1536)
    return min(8, tiles // 4096) if spans_groups else min(2, tiles // 8192)


def _block_width(layout: Layout, item_bytes: int) -> int:
    """Narrower where that leaves fewer lanes idle at the edge. A transposing tile is tall."""
    size, width = layout.columns.size, (256 if layout.run else 64) // item_bytes
    while width >= 2 * size or (width * item_bytes > 32 and -size % width > size / 8):
        width //= 2
    return width


def _strides(layout: Layout, i: int) -> tuple[int, ...]:
    """Tensors that move as vectors count in vectors, which shows the compiler their alignment."""
    step, kind = layout.columns.strides[i], layout.kinds[i]
    unit = layout.vector * step if kind in ("dense", "paired") and layout.vector > 1 else 1
    return (step, *(axis.strides[i] // unit for axis in (layout.groups, *layout.rows)))
