"""Device functions that find a program's tiles, and load and store them."""

import triton
import triton.language as tl

from .primitives import has_ptx


@triton.jit
def locate(walk: tl.tuple, TILE: tl.constexpr) -> tl.tuple:
    """This program's chunk of the rows, its group and its block of the columns.

    Programs that run at the same time lie side by side in memory.
    """
    chunk = tl.program_id(0).to(tl.int64 if TILE.is_wide else tl.int32)
    group = tl.zeros_like(chunk)
    block = tl.zeros_like(chunk)
    if TILE.is_matrix:
        chunk, block = divide(chunk, walk.blocks)
    if TILE.has_groups:
        chunk, group = divide(chunk, walk.groups)
    return chunk, group, block


@triton.jit
def divide(a: tl.tensor, divisor: tl.tuple) -> tl.tuple:
    """The quotient and the remainder, by a multiplication unless `a` has 64 bits."""
    if a.dtype == tl.int64:
        quotient = a // divisor.size
    else:
        unsigned = a.to(tl.uint32, bitcast=True)
        high = tl.umulhi(unsigned, divisor.factor.to(tl.uint32, bitcast=True))
        quotient = ((high + unsigned) >> divisor.shift.to(tl.uint32)).to(tl.int32, bitcast=True)
    return quotient, a - quotient * divisor.size


@triton.jit
def rows_from(first: tl.tensor, end: tl.tensor, walk: tl.tuple, TILE: tl.constexpr) -> tl.tuple:
    """Which of a tile's rows exist, and their index along each row axis."""
    row = first + tl.arange(0, TILE.rows)[:, None]
    exists = row < end
    indices: tl.tuple = ()
    for axis in tl.static_range(len(walk.sizes)):
        row, index = divide(row, walk.sizes[axis])
        indices = indices + (index,)
    return exists, indices + (row,)


@triton.jit
def _addressed(
    base: tl.tensor,
    which: tl.constexpr,
    place: tl.tuple,
    rows: tl.tuple,
    walk: tl.tuple,
    TILE: tl.constexpr,
) -> tl.tuple:
    """The pointers and mask of a tile in tensor number `which`. A pair is twice as wide."""
    _, group, block = place
    mask, indices = rows
    strides = walk.strides[which]
    offset = group * strides[1]
    for axis in tl.static_range(len(indices)):
        offset = offset + indices[axis] * strides[2 + axis]

    kind: tl.constexpr = TILE.kinds[which]
    spread: tl.constexpr = 2 if kind == "paired" else 1
    column = block * (spread * TILE.columns) + tl.arange(0, spread * TILE.columns)[None, :]
    if TILE.is_matrix:
        mask = mask & (column < walk.vectors * (spread * TILE.vector))
    if kind == "strided":
        column = column * strides[0]
    elif kind == "constant":
        column = column * 0
    elif TILE.vector > 1:
        offset = offset * (spread * TILE.vector)
    return base + (offset + column), mask


@triton.jit
def load(
    tensors: tl.tuple,
    first: tl.constexpr,
    place: tl.tuple,
    rows: tl.tuple,
    walk: tl.tuple,
    TILE: tl.constexpr,
) -> tl.tuple:
    """A tile of each tensor. They are numbered from `first`. Masked lanes hold anything."""
    tiles: tl.tuple = ()
    if TILE.kinds[first] == "paired":
        pointers, mask = _addressed(tensors[0], first, place, rows, walk, TILE)
        left, right = tl.split(tl.load(pointers, mask).reshape(TILE.rows, TILE.columns, 2))
        tiles = (left, right)
    else:
        for i in tl.static_range(len(tensors)):
            pointers, mask = _addressed(tensors[i], first + i, place, rows, walk, TILE)
            tiles = tiles + (tl.load(pointers, mask),)
    return tiles


@triton.jit
def store(
    tensors: tl.tuple, first: tl.constexpr, tiles: tl.tuple, place: tl.tuple, rows: tl.tuple,
    walk: tl.tuple, TILE: tl.constexpr,
) -> None:  # fmt: skip
    if TILE.kinds[first] == "paired":
        pointers, mask = _addressed(tensors[0], first, place, rows, walk, TILE)
        pair = tl.join(tiles[0], tiles[1]).reshape(TILE.rows, 2 * TILE.columns)
        tl.store(pointers, converted(pair, pointers.dtype.element_ty), mask)
    else:
        for i in tl.static_range(len(tensors)):
            pointers, mask = _addressed(tensors[i], first + i, place, rows, walk, TILE)
            tl.store(pointers, converted(tiles[i], pointers.dtype.element_ty), mask)


@triton.jit
def widened(tile: tl.tensor, dtype: tl.constexpr, TILE: tl.constexpr) -> tl.tensor:
    """A loaded tile in the dtype that the maths runs in."""
    # The compiler would take three instructions for each pair.
    if tile.dtype == tl.bfloat16 and TILE.vector > 1 and has_ptx(dtype):
        pair: tl.constexpr = "shl.b32 $0, $2, 16; and.b32 $1, $2, 0xffff0000;"
        return tl.inline_asm_elementwise(pair, "=&r,=r,r", [tile], tl.float32, is_pure=True, pack=2)
    else:
        return converted(tile, dtype)


@triton.jit
def converted(x: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    """Not every target converts between bfloat16 and float64 directly."""
    if x.dtype == tl.bfloat16 or dtype == tl.bfloat16:
        x = x.to(tl.float32)
    return x.to(dtype)
