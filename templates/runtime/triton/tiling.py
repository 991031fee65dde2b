"""The tile's size and each program's share, chosen by rule so that sums have a fixed order."""

from dataclasses import dataclass
from typing import NamedTuple

from .layout import VECTOR_BYTES, Layout

TUNE = dict(warps=4, vectors=1, programs=4096, most=32, prefetch=False, line=128, loops=None, lanes=24)
# Longer float32 sums could drift by 1e-6 when their terms are all alike.
_MOST_STEPS = 32
# The partial sums' share of the input's bytes.
_SCRATCH = 0.015


@dataclass(frozen=True)
class Tile:
    """What a kernel is compiled for. The fields that `Layout` also has mean the same."""

    rows: int
    columns: int
    warps: int
    vector: int
    kinds: tuple[str, ...]
    is_matrix: bool
    # Whether the group changes from program to program, or from column to column.
    has_groups: bool
    spans_groups: bool
    loops: bool
    is_wide: bool
    prefetch: bool


class Walk(NamedTuple):
    """What a kernel is told at run time."""

    rows: int
    rows_per_program: int
    # The size of each row axis but the outermost.
    sizes: tuple[int, ...]
    # For each tensor: along the columns, the groups, then each row axis. See `_strides`.
    strides: tuple[tuple[int, ...], ...]
    # The matrix's width in vectors, and in tiles.
    vectors: int
    blocks: int
    groups: int
    run: int
    # How many programs share the rows.
    chunks: int

    @property
    def programs(self) -> int:
        return self.chunks * self.groups * self.blocks


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def widest_vector(sums: int, spans_groups: bool) -> int:
    """Where each lane has its own coefficients and sums, fewer lanes keep them in registers."""
    widest = VECTOR_BYTES // 2
    while spans_groups and widest > 2 and widest * sums > TUNE["lanes"]:
        widest //= 2
    return widest


def tiling(
    layout: Layout, item_bytes: int, coefficients: int, sums: int, grouped_sums: int
) -> tuple[Tile, Walk]:
    """`sums` counts the coefficients whose gradient is wanted; some of them vary by group."""
    warps = TUNE["warps"]
    per_thread = min(VECTOR_BYTES // item_bytes, widest_vector(coefficients, layout.run > 0))
    if not layout.run:
        per_thread *= TUNE["vectors"]
    elements = 32 * warps * per_thread
    columns = layout.vector
    # The fewest elements that a program must cover for its partial sums to be small beside them.
    fewest = sums * max(item_bytes, 4) / item_bytes / _SCRATCH
    if layout.is_matrix:
        fewest_rows = fewest * grouped_sums / sums if layout.run and sums else 0
        columns = _block_width(layout, item_bytes)
        while elements // columns * _MOST_STEPS < fewest_rows and warps < 16:
            if columns * item_bytes > 32:
                columns //= 2
            else:
                warps, elements = 2 * warps, 2 * elements
        fewest = max(fewest, fewest_rows * columns)
    rows = elements // columns
    blocks = ceil_div(layout.columns.size, columns)

    # Looping spreads the work on parameters, and the final reduction, over more elements.
    loops = coefficients > 0 if TUNE["loops"] is None else TUNE["loops"]
    tiles, steps = ceil_div(layout.row_count, rows), 1
    if loops:
        steps = tiles * blocks * layout.groups.size // TUNE["programs"]
        steps = min(max(min(steps, TUNE["most"]), ceil_div(int(fewest), elements), 1), _MOST_STEPS)
    chunks = ceil_div(tiles, steps)
    steps = ceil_div(tiles, chunks)

    is_wide = max(layout.reach, (tiles + 2 * steps) * rows, (blocks + 1) * columns) >= 2**31
    tile = Tile(
        rows, columns, warps, layout.vector, layout.kinds, layout.is_matrix,
        layout.groups.size > 1, layout.run > 0, loops, is_wide, TUNE["prefetch"] and loops
    )  # fmt: skip
    walk = Walk(
        rows=layout.row_count,
        rows_per_program=steps * rows,
        sizes=tuple(axis.size for axis in layout.rows[:-1]),
        strides=tuple(_strides(layout, i) for i in range(len(layout.kinds))),
        vectors=layout.columns.size // layout.vector,
        blocks=blocks,
        groups=layout.groups.size,
        run=layout.run,
        chunks=chunks,
    )
    return tile, walk


def _block_width(layout: Layout, item_bytes: int) -> int:
    """A cache line, or less where that leaves fewer lanes idle at the matrix's edge."""
    size = layout.columns.size
    width = (TUNE["line"] if layout.run else 64) // item_bytes
    while width >= 2 * size or (width * item_bytes > 32 and -size % width > size / 8):
        width //= 2
    return width


def _strides(layout: Layout, i: int) -> tuple[int, ...]:
    """Tensors that move as vectors count in vectors, which shows the compiler their alignment."""
    step, kind = layout.columns.strides[i], layout.kinds[i]
    unit = layout.vector * step if kind in ("dense", "paired") and layout.vector > 1 else 1
    return (step, *(axis.strides[i] // unit for axis in (layout.groups, *layout.rows)))
