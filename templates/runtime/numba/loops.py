"""The loops over one tile. They are written once, and compiled with a formula inlined."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numba import types

from .formats import FLOAT64
from .memory import (
    accumulate,
    add_to,
    loader,
    record_of,
    rows_of,
    scaler,
    stack_table,
    store,
    table_of,
)
from .records import LANES, TILE

# A float32 sum takes a run of this many terms, and is then added to a float64 total. Along a
# row there is a sum for each lane of two vectors.
_RUN, _VECTOR = 16, 16

_tile, _load_wide = record_of(TILE), loader(FLOAT64)
_lanes_for, _cells_for = stack_table(LANES), stack_table(1)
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
    name, write = ("slopes", _backward) if variant.is_backward else ("value", _forward)
    return write(variant, getattr(maths, name), getattr(maths, f"prepare_{name}", None))


# Numba drops a branch on a constant before it types it, so each variant compiles only its own.
def _forward(variant: Variant, value: Any, prepare: Any) -> Callable[[int], None]:
    load, by_column, prepares = loader(variant.real), variant.by_column, prepare is not None
    reads, writes = rows_of(variant.reads), rows_of(variant.writes)
    first_write = _OPERANDS + 16 * len(variant.reads)
    table = table_of(variant.real, variant.coefficients, LANES if by_column else 1)

    def loop(address: int) -> None:
        tile = _tile(address, 0)
        columns, given = tile.columns, table(tile.table_at)
        shared = prepare(*load(given, 0)) if prepares else load(given, 0)
        if by_column:
            coefficients = _lanes_for(shared) if prepares else given
            if prepares:
                for i in range(columns):
                    store(coefficients, i, prepare(*load(given, i)))
        for row in range(tile.rows):
            inputs, outputs = reads(address + _OPERANDS, row), writes(address + first_write, row)
            for i in range(columns):
                own = load(coefficients, i) if by_column else shared
                store(outputs, i, (value(*(load(inputs, i) + own)),))

    return loop


def _backward(variant: Variant, slopes: Any, prepare: Any) -> Callable[[int], None]:
    load, by_column, prepares = loader(variant.real), variant.by_column, prepare is not None
    incoming, reads, writes = map(rows_of, (variant.reads[:1], variant.reads[1:], variant.writes))
    first_input, first_write = _OPERANDS + 16, _OPERANDS + 16 * len(variant.reads)
    lanes = LANES if by_column else 1
    table = table_of(variant.real, variant.coefficients, lanes)
    totals_of = table_of(FLOAT64, len(variant.summed), lanes)
    gradients, terms = scaler(variant.written), scaler(variant.summed)
    zeros = (np.float32(0) if variant.real == types.float32 else 0.0,) * len(variant.summed)
    wide_zeros = (0.0,) * len(variant.summed)
    span = _RUN * _VECTOR if variant.summed else 1 << 40

    def shared_loop(address: int) -> None:
        tile = _tile(address, 0)
        columns, given, totals = tile.columns, table(tile.table_at), totals_of(tile.sums_at)
        own = prepare(*load(given, 0)) if prepares else load(given, 0)
        # The job's totals share cache lines with other threads', so they are touched once a tile.
        subtotals = _cells_for(wide_zeros)
        store(subtotals, 0, wide_zeros)
        for row in range(tile.rows):
            grad, inputs = incoming(address + _OPERANDS, row), reads(address + first_input, row)
            outputs = writes(address + first_write, row)
            start = 0
            while start < columns:
                end = start + span if start + span < columns else columns
                sums = zeros
                for i in range(start, end):
                    found, weight = slopes(*(load(inputs, i) + own)), load(grad, i)[0]
                    store(outputs, i, gradients(found, weight))
                    sums = accumulate(sums, terms(found, weight))
                add_to(subtotals, 0, sums)
                start = end
        add_to(totals, 0, _load_wide(subtotals, 0))

    def column_loop(address: int) -> None:
        tile = _tile(address, 0)
        columns, given, totals = tile.columns, table(tile.table_at), totals_of(tile.sums_at)
        coefficients = _lanes_for(prepare(*load(given, 0))) if prepares else given
        sums = _lanes_for(zeros)
        for i in range(columns):
            store(sums, i, zeros)
            if prepares:
                store(coefficients, i, prepare(*load(given, i)))
        for row in range(tile.rows):
            grad, inputs = incoming(address + _OPERANDS, row), reads(address + first_input, row)
            outputs = writes(address + first_write, row)
            for i in range(columns):
                found, weight = slopes(*(load(inputs, i) + load(coefficients, i))), load(grad, i)[0]
                store(outputs, i, gradients(found, weight))
                store(sums, i, accumulate(load(sums, i), terms(found, weight)))
            if (row + 1) % _RUN == 0 or row + 1 == tile.rows:
                for i in range(columns):
                    add_to(totals, i, load(sums, i))
                    store(sums, i, zeros)

    return column_loop if by_column else shared_loop
