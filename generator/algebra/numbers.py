"""Python floats as exact numbers."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

from sympy import Basic, Expr, Float, Rational
from sympy.core.sympify import converter


def simplest(value: float) -> Expr:
    """The simplest rational that rounds to `value`: 1/3 for `1 / 3`, 1/10 for `0.1`."""
    if not math.isfinite(value):
        return Float(value)
    written = Fraction(repr(float(value)))
    # A short decimal is what the user wrote, even where a smaller denominator also rounds to it.
    if float(f"{value:.12g}") == value:
        return Rational(written)
    for digits in range(1, 10):
        guess = Fraction(value).limit_denominator(10**digits)
        if float(guess) == value:
            return Rational(guess)
    return Rational(written)


def exact(value: Any) -> Any:
    """`value` with every float in it made rational. What is not a number passes through."""
    if isinstance(value, Basic):
        return value.xreplace({f: simplest(float(f)) for f in value.atoms(Float)})
    if isinstance(value, float):
        return simplest(value)
    if isinstance(value, int | Fraction) and not isinstance(value, bool):
        return Rational(value)
    return value


@contextmanager
def exact_floats() -> Iterator[None]:
    """Make floats rational as they enter SymPy, before it can round `0.1 * (x + 0.3)`."""
    outermost = float not in converter
    if outermost:
        converter[float] = simplest
    try:
        yield
    finally:
        if outermost:
            del converter[float]
