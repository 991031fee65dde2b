"""Chebyshev series as operations, with as many terms as each precision needs."""

from functools import lru_cache

import numpy as np
from sympy import Expr, Rational, Symbol

from ..algebra.chebyshev import Polynomial, approximate
from .program import Node, Precision, Program, Routine, argument, constant, typed

T = Symbol("t", real=True)
# One unit of rounding or less, so that truncation is never the larger error.
TOLERANCE = {Precision.SINGLE: 6e-8, Precision.DOUBLE: 6e-17}


def fit(function: Expr, low: Expr, high: Expr, precision: Precision) -> Polynomial | None:
    """The series of a function of `T`, or None if it does not converge in time."""
    return approximate(function, T, low, high, TOLERANCE[precision])


def series(t: Node, function: Expr, low: Expr, high: Expr, precision: Precision) -> Node:
    """`function` at `t`, by Horner's rule."""
    polynomial = fit(function, Rational(low), Rational(high), precision)
    assert polynomial is not None, f"no series for {function} on [{low}, {high}]"
    *lower, total = (_rounded(c, precision) for c in polynomial.coefficients)
    for coefficient in reversed(lower):
        total = coefficient + t * total
    return typed(total, t)


def _rounded(value: float, precision: Precision) -> Node:
    """With no more digits than the precision holds."""
    return constant(Rational(str(np.dtype(precision.value).type(value))))


@lru_cache(maxsize=1024)
def series_routine(function: Expr, low: Expr, high: Expr) -> Routine:
    single, double = (
        Program(("t",), (series(argument("t"), function, low, high, precision),))
        for precision in Precision
    )
    errors = [fit(function, low, high, precision) for precision in Precision]
    stated = " and ".join(
        f"{polynomial.error:.0e} in {precision.value}"
        for polynomial, precision in zip(errors, Precision, strict=True)
        if polynomial
    )
    doc = (
        f"The Chebyshev series of {function} on [{low}, {high}].\n\nIts relative error is {stated}."
    )
    return Routine("series", doc, single, double, stands_for=function)
