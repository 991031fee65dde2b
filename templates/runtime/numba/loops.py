"""The loops over one tile. They are written once, and compiled with a formula inlined."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numba import types

from .formats import FLOAT64
from .memory import accumulate, add_to, loader, record_of, rows_of, scaler, store, table_of
from .records import LANES, TILE

# After this many elements, the float32 sums of the lanes are added to a float64 total.
_SPAN = 256

_tile = record_of(TILE)
_OPERANDS = TILE.itemsize


class Variant(NamedTuple):
    """What a loop is compiled for."""

    is_backward: bool
    real: Any
    # The formats of the operands. In backward the first that is read is the incoming gradient.
    reads: tuple[Any, ...]
    writes: tuple[Any, ...]
    coefficients: int
    # Whether each column has coefficients of its own.
    by_column: bool
    # The slopes that are written as gradients, and those that are summed.
    written: tuple[int, ...] = ()
    summed: tuple[int, ...] = ()


def loop_of(variant: Variant, maths: ModuleType) -> Callable[[int], None]:
    return (
        _backward(variant, maths.slopes) if variant.is_backward else _forward(variant, maths.value)
    )


def _forward(variant: Variant, value: Callable[..., Any]) -> Callable[[int], None]:
    load, by_column = loader(variant.real), variant.by_column
    reads, writes = rows_of(variant.reads), rows_of(variant.writes)
    first_write = _OPERANDS + 16 * len(variant.reads)
    table = table_of(variant.real, variant.coefficients, LANES if by_column else 1)

    def loop(address: int) -> None:
        tile = _tile(address, 0)
        columns, coefficients = tile.columns, table(tile.table_at)
        shared = load(coefficients, 0)
        for row in range(tile.rows):
            inputs, outputs = reads(address + _OPERANDS, row), writes(address + first_write, row)
            for i in range(columns):
                own = load(coefficients, i) if by_column else shared
                store(outputs, i, (value(*(load(inputs, i) + own)),))

    return loop


def _backward(variant: Variant, slopes: Callable[..., Any]) -> Callable[[int], None]:
    load, by_column = loader(variant.real), variant.by_column
    incoming, reads, writes = map(rows_of, (variant.reads[:1], variant.reads[1:], variant.writes))
    first_input, first_write = _OPERANDS + 16, _OPERANDS + 16 * len(variant.reads)
    lanes = LANES if by_column else 1
    table = table_of(variant.real, variant.coefficients, lanes)
    totals_of = table_of(FLOAT64, len(variant.summed), lanes)
    gradients, terms = scaler(variant.written), scaler(variant.summed)
    zeros = (np.float32(0) if variant.real == types.float32 else 0.0,) * len(variant.summed)
    span = _SPAN if variant.summed else 1 << 40

    def loop(address: int) -> None:
        tile = _tile(address, 0)
        columns, coefficients, totals = tile.columns, table(tile.table_at), totals_of(tile.sums_at)
        shared = load(coefficients, 0)
        for row in range(tile.rows):
            grad, inputs = incoming(address + _OPERANDS, row), reads(address + first_input, row)
            outputs = writes(address + first_write, row)
            start = 0
            while start < columns:
                end = start + span if start + span < columns else columns
                sums = zeros
                for i in range(start, end):
                    own = load(coefficients, i) if by_column else shared
                    found, weight = slopes(*(load(inputs, i) + own)), load(grad, i)[0]
                    store(outputs, i, gradients(found, weight))
                    if by_column:
                        add_to(totals, i, terms(found, weight))
                    else:
                        sums = accumulate(sums, terms(found, weight))
                if not by_column:
                    add_to(totals, 0, sums)
                start = end

    return loop
