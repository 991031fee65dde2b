"""Raw memory and tuples for the compiled loops, so that one loop serves any number of operands.

Addresses are plain integers. Numba's arrays would cost reference counts and time to compile.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .formats import narrow, widen

_INDEX = ir.IntType(64)
_items = cgutils.unpack_tuple


def _emitting(signature: Any, build: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    """An intrinsic's definition. `build` takes the builder and the operands."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        result = build(builder, *operands)
        if isinstance(result, list):
            return context.make_tuple(builder, signature.return_type, result)
        return context.get_dummy_value() if result is None else result

    return signature, emit


def _llvm(kind: Any) -> Any:
    if isinstance(kind, types.Float):
        return ir.FloatType() if kind.bitwidth == 32 else ir.DoubleType()
    return ir.IntType(kind.bitwidth)


def pointer_to(kind: Any) -> Any:
    """`f(address)`: a pointer to numbers of this type."""

    def build(builder: Any, address: Any) -> Any:
        return builder.inttoptr(address, _llvm(kind).as_pointer())

    return intrinsic(lambda _, address: _emitting(types.CPointer(kind)(types.int64), build))


def record_of(dtype: np.dtype[Any]) -> Any:
    """`f(address, i)`: the i-th of the records that start there."""
    record = numba.from_dtype(dtype)

    def build(builder: Any, address: Any, i: Any) -> Any:
        address = builder.add(address, builder.mul(i, _INDEX(dtype.itemsize)))
        return builder.inttoptr(address, ir.ArrayType(ir.IntType(8), dtype.itemsize).as_pointer())

    return intrinsic(lambda _, address, i: _emitting(record(types.int64, types.int64), build))


def stack_space(size: int) -> Any:
    """`f()`: the address of this many bytes, which last until the caller returns."""

    def build(builder: Any) -> Any:
        space = cgutils.alloca_once(builder, ir.IntType(8), size)
        space.align = 64
        return builder.ptrtoint(space, _INDEX)

    return intrinsic(lambda _: _emitting(types.int64(), build))


def rows_of(kinds: Sequence[Any]) -> Any:
    """`f(address, row)`: a pointer for each (start, bytes a row) pair at the address."""

    def build(builder: Any, address: Any, row: Any) -> Any:
        pairs = builder.inttoptr(address, _INDEX.as_pointer())
        words = [builder.load(builder.gep(pairs, [_INDEX(i)])) for i in range(2 * len(kinds))]
        return [
            builder.inttoptr(builder.add(start, builder.mul(row, step)), _llvm(kind).as_pointer())
            for kind, start, step in zip(kinds, words[::2], words[1::2], strict=True)
        ]

    signature = types.Tuple([types.CPointer(kind) for kind in kinds])(types.int64, types.int64)
    return intrinsic(lambda _, address, row: _emitting(signature, build))


def table_of(kind: Any, rows: int, width: int) -> Any:
    """`f(address)`: a pointer to each row of a table."""

    def build(builder: Any, address: Any) -> Any:
        first = builder.inttoptr(address, _llvm(kind).as_pointer())
        return [builder.gep(first, [_INDEX(row * width)]) for row in range(rows)]

    signature = types.Tuple([types.CPointer(kind)] * rows)(types.int64)
    return intrinsic(lambda _, address: _emitting(signature, build))


def stack_table(width: int) -> Any:
    """`f(values)`: a pointer to a row for each value, of its type, until the caller returns."""

    @intrinsic
    def table(typing: Any, values: Any) -> Any:
        def build(builder: Any, _: Any) -> Any:
            return [cgutils.alloca_once(builder, _llvm(kind), width) for kind in values]

        return _emitting(types.Tuple([types.CPointer(kind) for kind in values])(values), build)

    return table


def loader(real: Any) -> Any:
    """`f(pointers, i)`: the i-th number behind each pointer, as a `real`."""

    @intrinsic
    def load(typing: Any, pointers: Any, i: Any) -> Any:
        def build(builder: Any, given: Any, i: Any) -> Any:
            return [
                widen(builder, builder.load(builder.gep(p, [i])), kind.dtype, _llvm(real))
                for p, kind in zip(_items(builder, given), pointers, strict=True)
            ]

        return _emitting(types.Tuple([real] * len(pointers))(pointers, types.int64), build)

    return load


@intrinsic
def store(typing: Any, pointers: Any, i: Any, values: Any) -> Any:
    """Round each value to its pointer's format, and write it as the i-th number there."""

    def build(builder: Any, given: Any, i: Any, numbers: Any) -> None:
        for p, kind, v in zip(
            _items(builder, given), pointers, _items(builder, numbers), strict=True
        ):
            builder.store(narrow(builder, v, kind.dtype), builder.gep(p, [i]))

    return _emitting(types.void(pointers, types.int64, values), build)


@intrinsic
def add_to(typing: Any, pointers: Any, i: Any, values: Any) -> Any:
    """Add each value to the i-th float64 behind its pointer."""

    def build(builder: Any, given: Any, i: Any, numbers: Any) -> None:
        for p, v in zip(_items(builder, given), _items(builder, numbers), strict=True):
            place = builder.gep(p, [i])
            builder.store(
                builder.fadd(builder.load(place), builder.fpext(v, ir.DoubleType())), place
            )

    return _emitting(types.void(pointers, types.int64, values), build)


@intrinsic
def accumulate(typing: Any, sums: Any, terms: Any) -> Any:
    """Each sum plus its term. Only these additions may be regrouped, into a sum for each lane."""

    def build(builder: Any, a: Any, b: Any) -> Any:
        pairs = zip(_items(builder, a), _items(builder, b), strict=True)
        return [builder.fadd(u, v, flags=("reassoc", "contract")) for u, v in pairs]

    return _emitting(sums(sums, terms), build)


def scaler(indices: Sequence[int]) -> Any:
    """`f(values, factor)`: the values at these indices, each times the factor."""

    def build(builder: Any, values: Any, factor: Any) -> Any:
        return [builder.fmul(builder.extract_value(values, i), factor) for i in indices]

    @intrinsic
    def scale(typing: Any, values: Any, factor: Any) -> Any:
        return _emitting(types.Tuple([factor] * len(indices))(values, factor), build)

    return scale


@intrinsic
def next_ticket(typing: Any, address: Any) -> Any:
    """The counter at the address, which this also raises by one, atomically."""

    def build(builder: Any, address: Any) -> Any:
        counter = builder.inttoptr(address, _INDEX.as_pointer())
        return builder.atomic_rmw("add", counter, _INDEX(1), "monotonic")

    return _emitting(types.int64(types.int64), build)


@intrinsic
def call(typing: Any, function: Any, address: Any) -> Any:
    """Call another compiled loop, by its address."""

    def build(builder: Any, function: Any, address: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_INDEX])
        builder.call(builder.inttoptr(function, kind.as_pointer()), [address])

    return _emitting(types.void(types.int64, types.int64), build)
