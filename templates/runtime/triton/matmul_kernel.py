"""A persistent matrix product that applies an activation to each tile before it is stored.

One accumulator spans two blocks of the weight's rows. They are the gate's and the value's for a
two-input activation, and simply neighbours for a one-input one.
"""

import triton
import triton.language as tl


@triton.jit
def _place(tile: tl.tensor, row_tiles: tl.tensor, column_tiles: tl.tensor) -> tl.tuple:
    """Tiles go down a band of rows before they go across, so that neighbours share the cache."""
    BAND: tl.constexpr = 16
    top = tile // (BAND * column_tiles) * BAND
    height = tl.minimum(row_tiles - top, BAND)
    within = tile % (BAND * column_tiles)
    return top + within % height, within // height


@triton.jit
def _biased(
    total: tl.tensor, bias: tl.tensor, start: tl.tensor, column: tl.tensor, width: tl.tensor
) -> tl.tensor:
    if bias is not None:
        columns = column + tl.arange(0, total.shape[1])
        total += tl.load(bias + start + columns, columns < width, 0.0).to(tl.float32)[None, :]
    return total


@triton.jit
def _constants(
    parameters: tl.tuple, settings: tl.tuple, column: tl.tensor, width: tl.tensor,
    group_width: tl.tensor, SIZES: tl.constexpr, GROUPED: tl.constexpr, RUN: tl.constexpr,
) -> tl.tuple:  # fmt: skip
    """The coefficients for `RUN` columns, or for one if they all share a group; then settings."""
    columns = column if RUN == 1 else column + tl.arange(0, RUN)[None, :]
    group = tl.minimum(columns, width - 1) // group_width
    coefficients = ()  # type: tuple[tl.tensor, ...]
    for p in tl.static_range(len(SIZES)):
        start = parameters[p] + group * SIZES[p] if GROUPED[p] else parameters[p]
        for k in tl.static_range(tl.constexpr(SIZES[p])):
            coefficients += (tl.load(start + k).to(tl.float32),)
    for i in tl.static_range(len(settings)):
        coefficients += (tl.full((), settings[i], tl.float32),)
    return coefficients


@triton.jit
def linear_activation(
    x: tl.tensor_descriptor, weight: tl.tensor_descriptor, bias: tl.tensor,
    out: tl.tensor_descriptor, left_saved: tl.tensor_descriptor, right_saved: tl.tensor_descriptor,
    parameters: tl.tuple, settings: tl.tuple, group_width: tl.tensor,
    value: tl.constexpr, TIMES: tl.constexpr, SIZES: tl.constexpr, GROUPED: tl.constexpr,
    RUN: tl.constexpr,
) -> None:  # fmt: skip
    """`weight` is [inputs, width, depth]. The Linear's own output goes to `*_saved`, if given.

    With `TIMES`, `value` takes the gate alone, and the second input multiplies its result.
    """
    GATED: tl.constexpr = weight.block_shape[0] == 2
    ROWS: tl.constexpr = out.block_shape[0]
    COLUMNS: tl.constexpr = out.block_shape[1]
    SPAN: tl.constexpr = weight.block_shape[1]
    STEP: tl.constexpr = weight.block_shape[2]
    # The width is a multiple of 8. Saying so lets the biases load in pairs.
    width = out.shape[1] // 8 * 8
    row_tiles = tl.cdiv(out.shape[0], ROWS)
    column_tiles = tl.cdiv(width, SPAN)
    steps = tl.cdiv(x.shape[1], STEP)
    tl.assume(steps > 0)

    # The loads run ahead of the epilogue, which therefore counts tiles for itself.
    program, programs = tl.program_id(0), tl.num_programs(0)
    finished = program - programs
    for tile in tl.range(program, row_tiles * column_tiles, programs, flatten=True):
        i, j = _place(tile, row_tiles, column_tiles)
        total = tl.zeros((ROWS, 2 * COLUMNS), tl.float32)
        for step in range(steps):
            weights = weight.load([0, j * SPAN, step * STEP]).reshape(2 * COLUMNS, STEP)
            total = tl.dot(x.load([i * ROWS, step * STEP]), weights.T, total)

        finished += programs
        i, j = _place(finished, row_tiles, column_tiles)
        row, left_column = i * ROWS, j * SPAN
        right_column = left_column + SPAN - COLUMNS
        left, right = total.reshape(ROWS, 2, COLUMNS).permute(0, 2, 1).split()
        left = _biased(left, bias, 0, left_column, width)
        right = _biased(right, bias, width if GATED else 0, right_column, width)

        # Stores share one staging buffer, so arithmetic goes between them where it can.
        if left_saved is not None:
            left_saved.store([row, left_column], left.to(out.dtype))
        rest = _constants(
            parameters, settings, left_column, width, group_width, SIZES, GROUPED, RUN
        )
        y = value(left, right, *rest) if GATED and not TIMES else value(left, *rest)
        out.store([row, left_column], (y * right if TIMES else y).to(out.dtype))
        if right_saved is not None:
            right_saved.store([row, right_column], right.to(out.dtype))
        if not GATED:
            rest = _constants(
                parameters, settings, right_column, width, group_width, SIZES, GROUPED, RUN
            )
            out.store([row, right_column], value(right, *rest).to(out.dtype))
