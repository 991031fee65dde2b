"""Polynomials that match a function on an interval to within rounding, computed in mpmath."""

from dataclasses import dataclass
from functools import lru_cache

import mpmath
from sympy import Expr, Symbol

from .precise import NAN, Points, value_at

NODES = 36


@dataclass(frozen=True)
class Polynomial:
    # Rising powers, each rounded to a float64.
    coefficients: tuple[float, ...]
    # The size of the terms left out, relative to the function.
    error: float


@lru_cache(maxsize=4096)
def _chebyshev_terms(
    function: Expr, symbol: Symbol, low: Expr, high: Expr
) -> tuple[list[mpmath.mpf], mpmath.mpf] | None:
    """The Chebyshev coefficients, and the size against which their error counts."""
    a, b = value_at(low, {}), value_at(high, {})
    cosines = _cosines()
    nodes = [(a + b) / 2 + (b - a) / 2 * cosines[2 * j + 1] for j in range(NODES)]
    raws = Points([{symbol: node} for node in nodes]).values(function)
    if NAN in raws or any(abs(value[2] + value[3]) > 1000 for value in raws):
        return None
    values = [mpmath.mpf(value) for value in raws]
    terms = [
        mpmath.fdot(values, (cosines[k * (2 * j + 1) % (4 * NODES)] for j in range(NODES)))
        * (2 if k else 1)
        / NODES
        for k in range(NODES)
    ]
    # Near a zero of g, rounding t already costs as much as t * g'(t).
    sizes = [
        max(abs(g), abs(t * (h - g) / (s - t)))
        for t, g, s, h in zip(nodes, values, nodes[1:], values[1:], strict=False)
    ]
    return terms, min(sizes)


@lru_cache(maxsize=1)
def _cosines() -> list[mpmath.mpf]:
    return [mpmath.cos(mpmath.pi * k / (2 * NODES)) for k in range(4 * NODES)]


@lru_cache(maxsize=4096)
def approximate(
    function: Expr, symbol: Symbol, low: Expr, high: Expr, tolerance: float
) -> Polynomial | None:
    """The shortest Chebyshev series within `tolerance`, or None if it converges slowly."""
    with mpmath.workprec(200):
        series = _chebyshev_terms(function, symbol, low, high)
        if series is None or not series[1]:
            return None
        terms, size = series
        errors = [mpmath.fsum(terms[n:], absolute=True) / size for n in range(1, NODES - 3)]
        count = next((n for n, error in enumerate(errors, 1) if error <= tolerance), None)
        if count is None:
            return None
        powers = _to_powers(terms[:count], value_at(low, {}), value_at(high, {}))
        if max(map(abs, powers)) > 1e30:
            return None
        return Polynomial(tuple(map(float, powers)), float(errors[count - 1]))


def _to_powers(terms: list[mpmath.mpf], low: mpmath.mpf, high: mpmath.mpf) -> list[mpmath.mpf]:
    scale, shift = 2 / (high - low), -(high + low) / (high - low)
    total = [mpmath.mpf(0)] * len(terms)
    # T(-1) = T(1), which starts the recurrence T(k + 1) = 2 z T(k) - T(k - 1).
    previous, current = [shift, scale], [mpmath.mpf(1)]
    for term in terms:
        for power, coefficient in enumerate(current):
            total[power] += term * coefficient
        following = [
            2 * (shift * a + scale * b) for a, b in zip([*current, 0], [0, *current], strict=True)
        ]
        for power, coefficient in enumerate(previous):
            following[power] -= coefficient
        previous, current = current, following
    return total
