"""What the generated maths is written with. Each operation is a few vector instructions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

# Division must not raise and multiply-adds may fuse. Nothing else may change the arithmetic.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}


def routine(function: Any) -> Any:
    """Let compiled loops inline `function`. `@function.in_float64` gives it a second body."""
    bodies = function.bodies = {types.float32: function, types.float64: function}
    function.in_float64 = lambda body: bodies.update({types.float64: body})

    @overload(function, strict=False, jit_options={**OPTIONS, "forceinline": True})
    def choose(*arguments: Any) -> Any:
        return bodies[arguments[0]]

    return function


@intrinsic
def where(typing: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """A selection and not a branch."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.select(*operands)

    return then(types.boolean, then, then), emit


def _unary(build: Callable[[Any, Any, Any], Any]) -> Any:
    """An operation from a float to the same type. `build` also gets that type's limits."""

    @intrinsic
    def operation(typing: Any, x: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            return build(builder, operands[0], np.finfo(x.name))

        return x(x), emit

    return operation


@_unary
def sqrt(builder: Any, x: Any, limits: Any) -> Any:
    return builder.call(builder.module.declare_intrinsic("llvm.sqrt", [x.type]), [x])


@_unary
def rint(builder: Any, x: Any, limits: Any) -> Any:
    return builder.call(builder.module.declare_intrinsic("llvm.rint", [x.type]), [x])


@_unary
def exponent(builder: Any, x: Any, limits: Any) -> Any:
    """floor(log2(x)), for a normal positive x."""
    word, narrow = ir.IntType(limits.bits), ir.IntType(32)
    field = builder.trunc(builder.lshr(builder.bitcast(x, word), word(limits.nmant)), narrow)
    return builder.sitofp(builder.sub(field, narrow(limits.maxexp - 1)), x.type)


@_unary
def exp2i(builder: Any, n: Any, limits: Any) -> Any:
    """2**n, for a whole n in the normal range. The sum leaves the biased n in the lowest bits."""
    word = ir.IntType(limits.bits)
    biased = builder.fadd(n, n.type(2.0**limits.nmant + limits.maxexp - 1))
    return builder.bitcast(builder.shl(builder.bitcast(biased, word), word(limits.nmant)), n.type)
