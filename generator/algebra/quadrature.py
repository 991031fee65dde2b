"""Integrating a piecewise smooth function against a Gaussian, with the same bits on any machine."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import mpmath
from sympy import Abs, Expr, Symbol

from .functions import Condition
from .precise import Points, as_float
from .roots import zeros
from .trees import subexpressions

BITS = 96
ORDER = 20
MAX_PANELS = 96
# The rule's error is about the square of what its interpolating polynomial leaves out.
_RESOLVED = 1e-8

# A context of our own, so that nobody else's precision changes a result.
mp = mpmath.mp.clone()
mp.prec = BITS


@dataclass(frozen=True)
class Panel:
    """A function's values at the Gauss-Legendre nodes of one interval."""

    low: float
    high: float
    values: tuple[Any, ...]

    @property
    def rule(self) -> tuple[tuple[Any, Any], ...]:
        return _scaled_rule(self.low, self.high)

    @property
    def roughness(self) -> float:
        """The last two Legendre coefficients, relative to the values. NaN if one is not finite."""
        values = [float(value) for value in self.values]
        if not all(abs(value) < 1e150 for value in values):
            return math.nan
        tails = [math.fsum(map(float.__mul__, row, values)) for row in _last_coefficients()]
        return max(map(abs, tails)) / (1e-6 + max(map(abs, values)))


def panels(
    formula: Expr, x: Symbol, values: Mapping[Symbol, float], finest: int, widest: int
) -> list[Panel]:
    """`formula` out to ±2**widest, cut at each octave and breakpoint, and where it is rough."""
    octaves = [side * 2.0**k for k in range(finest, widest + 1) for side in (-1, 1)]
    cuts = [as_float(root) for test in switches(formula) for root in zeros(test, x, values)]
    edges = sorted({0.0, *octaves, *(cut for cut in cuts if abs(cut) < 2.0**widest)})

    def sampled(low: float, high: float) -> Panel:
        points = Points([{**values, x: node} for node, _ in _scaled_rule(low, high)], BITS)
        return Panel(low, high, tuple(map(mp.make_mpf, points.values(formula))))

    def urgency(panel: Panel) -> float:
        distance = 1 + min(abs(panel.low), abs(panel.high))
        share = min(1.0, 64 * (panel.high - panel.low)) / math.prod([distance] * 4)
        return panel.roughness * share if panel.roughness > _RESOLVED else 0.0

    found = {panel: urgency(panel) for panel in (sampled(*ends) for ends in pairwise(edges))}
    while len(found) < MAX_PANELS and max(found.values()) > _RESOLVED / 1000:
        worst = max(found, key=found.__getitem__)
        del found[worst]
        for ends in pairwise((worst.low, (worst.low + worst.high) / 2, worst.high)):
            half = sampled(*ends)
            found[half] = urgency(half)
    return sorted(found, key=lambda panel: panel.low)


def switches(formula: Expr) -> list[Expr]:
    """The expressions whose signs choose among the smooth parts of `formula`."""
    return [
        node.args[0] if isinstance(node, Abs) else node.left - node.right
        for node in subexpressions(formula)
        if isinstance(node, Abs | Condition)
    ]


def standard_moments(formula: Expr, x: Symbol, values: Mapping[Symbol, float]) -> tuple[Any, Any]:
    """E f(Z) and E f(Z)**2 for a standard normal Z, to about 20 digits."""
    terms = [
        (weight * value, value)
        for panel in panels(formula, x, values, 1, 4)
        for weight, value in zip(_normal_weights(panel.low, panel.high), panel.values, strict=True)
    ]
    return mp.fsum(weighted for weighted, _ in terms), mp.fdot(terms)


@lru_cache(maxsize=1024)
def _normal_weights(low: float, high: float) -> tuple[Any, ...]:
    return tuple(weight * mp.npdf(node) for node, weight in _scaled_rule(low, high))


@lru_cache(maxsize=1024)
def _scaled_rule(low: float, high: float) -> tuple[tuple[Any, Any], ...]:
    half = (mp.mpf(high) - low) / 2
    return tuple((low + half * (1 + node), half * weight) for node, weight in _rule())


@cache
def _rule() -> tuple[tuple[Any, Any], ...]:
    """The nodes and weights on [-1, 1], by Newton's method on the Legendre polynomial."""
    rule = []
    for k in range(ORDER // 2):
        node = mp.cos(mp.pi * (k + 0.75) / (ORDER + 0.5))
        for _ in range(6):
            *_, lower, top = _legendre(node)
            slope = ORDER * (node * top - lower) / (node * node - 1)
            node -= top / slope
        rule += [(side * node, 2 / ((1 - node * node) * slope * slope)) for side in (-1, 1)]
    return tuple(sorted(rule))


def _legendre(t: Any) -> list[Any]:
    """The polynomials of degree 0 to ORDER, at t."""
    values = [mp.one, t]
    for n in range(1, ORDER):
        values.append(((2 * n + 1) * t * values[n] - n * values[n - 1]) / (n + 1))
    return values


@cache
def _last_coefficients() -> tuple[tuple[float, ...], ...]:
    return tuple(
        tuple(float((n + 0.5) * weight * _legendre(node)[n]) for node, weight in _rule())
        for n in (ORDER - 2, ORDER - 1)
    )
