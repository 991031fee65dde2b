"""The elementwise kernels, for any formula. Its generated device function is a constexpr."""

from dataclasses import dataclass

import triton
import triton.language as tl

from .tiles import converted, divide, load, locate, rows_from, store, widened


@dataclass(frozen=True)
class Operands:
    """What a kernel is compiled for, besides its tile. The tuples have an item a parameter."""

    is_double: bool
    sizes: tuple[int, ...]
    is_tensor: tuple[bool, ...]
    is_grouped: tuple[bool, ...]
    # The inputs whose gradient is stored, by their index among the slopes.
    stored: tuple[int, ...] = ()
    # The coefficients whose gradient is summed, likewise, and whether each varies by group.
    summed: tuple[int, ...] = ()
    is_summed_by_group: tuple[bool, ...] = ()


@triton.jit
def _constants(
    parameters: tl.tuple, settings: tl.tuple, place: tl.tuple, walk: tl.tuple, TILE: tl.constexpr,
    OPERANDS: tl.constexpr,
) -> tl.tuple:  # fmt: skip
    """Every coefficient and setting: a scalar, or a row where the columns span the groups."""
    dtype: tl.constexpr = tl.float64 if OPERANDS.is_double else tl.float32
    group, block = place[1], place[2]
    if TILE.spans_groups:
        column = block * TILE.columns + tl.arange(0, TILE.columns)[None, :]
        group, _ = divide(tl.minimum(column, walk.vectors * TILE.vector - 1), walk.run)
    constants: tl.tuple = ()
    for i in tl.static_range(len(parameters)):
        for k in tl.static_range(tl.constexpr(OPERANDS.sizes[i])):
            if OPERANDS.is_grouped[i]:
                constant = converted(tl.load(parameters[i] + group * OPERANDS.sizes[i] + k), dtype)
            elif OPERANDS.is_tensor[i]:
                constant = converted(tl.load(parameters[i] + k), dtype)
            else:
                constant = tl.full((), parameters[i][k], dtype)
            constants = constants + (constant,)
    for i in tl.static_range(len(settings)):
        constants = constants + (tl.full((), settings[i], dtype),)
    return constants


@triton.jit
def _widened(tiles: tl.tuple, TILE: tl.constexpr, OPERANDS: tl.constexpr) -> tl.tuple:
    return [widened(tile, tl.float64 if OPERANDS.is_double else tl.float32, TILE) for tile in tiles]


@triton.jit
def activation_forward(
    inputs: tl.tuple, output: tl.tensor, parameters: tl.tuple, settings: tl.tuple, walk: tl.tuple,
    TILE: tl.constexpr, OPERANDS: tl.constexpr, value: tl.constexpr,
) -> None:  # fmt: skip
    place = locate(walk, TILE)
    first = place[0] * walk.steps * TILE.rows
    end = tl.minimum(first + walk.steps * TILE.rows, walk.rows)
    constants = _constants(parameters, settings, place, walk, TILE, OPERANDS)
    # The compiler lifts whatever depends on the constants alone out of this loop.
    for _ in tl.range(walk.steps if TILE.loops else 1, num_stages=TILE.stages):
        rows = rows_from(first, end, walk, TILE)
        xs = load(inputs, 0, place, rows, walk, TILE)
        y = value(*_widened(xs, TILE, OPERANDS), *constants)
        store((output,), len(inputs), (y,), place, rows, walk, TILE)
        first += TILE.rows


@triton.jit
def activation_backward(
    inputs: tl.tuple, grad: tl.tensor, outputs: tl.tuple, output: tl.tuple, partials: tl.tuple,
    parameters: tl.tuple, settings: tl.tuple, walk: tl.tuple, starts: tl.tuple,
    TILE: tl.constexpr, OPERANDS: tl.constexpr, value: tl.constexpr, slopes: tl.constexpr,
) -> None:  # fmt: skip
    """Store the inputs' gradients, and this program's part of each coefficient's gradient.

    `output` and `partials` hold one tensor or none. `output` gets the value again.
    """
    dtype: tl.constexpr = tl.float64 if OPERANDS.is_double else tl.float32
    place = locate(walk, TILE)
    first = place[0] * walk.steps * TILE.rows
    end = tl.minimum(first + walk.steps * TILE.rows, walk.rows)
    constants = _constants(parameters, settings, place, walk, TILE, OPERANDS)
    height: tl.constexpr = TILE.rows
    width: tl.constexpr = TILE.columns if TILE.is_matrix else 1
    sums: tl.tuple = ()
    for _i in tl.static_range(len(OPERANDS.summed)):
        sums = sums + (tl.zeros((height, width), dtype),)

    for _ in tl.range(walk.steps if TILE.loops else 1, num_stages=TILE.stages):
        rows = rows_from(first, end, walk, TILE)
        xs = load(inputs, 0, place, rows, walk, TILE)
        dys = load((grad,), len(inputs), place, rows, walk, TILE)
        dy = widened(dys[0], dtype, TILE)
        found = slopes(*_widened(xs, TILE, OPERANDS), *constants)
        if len(outputs) > 0:
            gradients: tl.tuple = ()
            for i in tl.static_range(len(outputs)):
                gradients = gradients + (dy * found[OPERANDS.stored[i]],)
            store(outputs, len(inputs) + 1, gradients, place, rows, walk, TILE)
        if len(output) > 0:
            y = value(*_widened(xs, TILE, OPERANDS), *constants)
            store(output, len(inputs) + 1 + len(outputs), (y,), place, rows, walk, TILE)
        updated: tl.tuple = ()
        for i in tl.static_range(len(OPERANDS.summed)):
            terms = dy * found[OPERANDS.summed[i]]
            if not TILE.is_matrix:  # a row is within one thread, so its sum costs no traffic
                terms = tl.sum(terms, 1, keep_dims=True)
            updated = updated + (tl.where(rows[0], sums[i] + terms, sums[i]),)
        sums = updated
        first += TILE.rows

    for i in tl.static_range(len(OPERANDS.summed)):
        _store_partial(
            partials[0] + starts[i], sums[i], OPERANDS.is_summed_by_group[i], place, walk, TILE
        )


@triton.jit
def _store_partial(
    partials: tl.tensor, sums: tl.tensor, by_group: tl.constexpr, place: tl.tuple, walk: tl.tuple,
    TILE: tl.constexpr,
) -> None:  # fmt: skip
    """One coefficient's partial sums lie group by group."""
    chunk, group, block = place
    column = block * TILE.columns + tl.arange(0, TILE.columns)
    exists = column < walk.vectors * TILE.vector
    if by_group and TILE.spans_groups:
        tl.store(partials + column * walk.chunks + chunk, tl.sum(sums, 0), exists)
    else:
        if TILE.is_matrix:
            sums = tl.where(exists[None, :], sums, 0.0)
        tl.store(partials + (group * walk.chunks + chunk) * walk.blocks.size + block, tl.sum(sums))


@triton.jit
def sum_partials(
    partials: tl.tensor, gradients: tl.tuple, shapes: tl.tuple, BLOCKS: tl.constexpr
) -> None:
    """Add up each parameter's [coefficients, groups, terms] partial sums, in float64."""
    for i in tl.static_range(len(gradients)):
        start, size, groups, terms = shapes[i]
        first = tl.program_id(0) * BLOCKS[i][0]
        if (tl.program_id(1) == i) & (first < size * groups):
            row = first + tl.arange(0, BLOCKS[i][0])
            exists = row < size * groups
            total = tl.full((BLOCKS[i][0], BLOCKS[i][1]), 0.0, tl.float64)
            done = tl.zeros_like(terms)
            while done < terms:
                term = done + tl.arange(0, BLOCKS[i][1])[None, :]
                pointers = partials + start + row[:, None] * terms + term
                total += tl.load(pointers, exists[:, None] & (term < terms), 0.0).to(tl.float64)
                done += BLOCKS[i][1]
            result = converted(tl.sum(total, 1), gradients[i].dtype.element_ty)
            tl.store(gradients[i] + row % groups * size + row // groups, result, exists)
