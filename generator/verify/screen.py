"""A quick first pass: whole arrays in the machine's widest float, each with a bound on its error.

What overflows, cancels or sits on a breakpoint comes out as NaN or with a wide bound, and is left
to mpmath.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sympy import Expr, Symbol

from .graph import PERIODIC_REACH, Graph, Term

Array = NDArray[Any]
Wide = np.longdouble
_ROUNDING = np.finfo(Wide).eps / 2
_UNDERFLOW = np.finfo(Wide).tiny / _ROUNDING**4
# What the C library's functions may be off by. It has erf and erfc only in double.
_LIBRARY, _DOUBLE_LIBRARY = 8 * _ROUNDING, Wide(2.0**-49)


@dataclass
class Ball:
    """The true value is within `radius` of `mid`."""

    mid: Array
    radius: Array
    # Where it is zero because the live branch is. Such a factor cancels even an undefined one.
    void: Any = False

    @cached_property
    def size(self) -> Array:
        return np.abs(self.mid)

    @cached_property
    def is_zero(self) -> Array:
        return (self.mid == 0) & (self.radius == 0)


def _in_double(function: Callable[[float], float]) -> Callable[[Array], Array]:
    return lambda u: np.array(list(map(function, u.astype(float).tolist())), dtype=Wide)


_MONOTONIC: dict[str, Callable[[Array], Array]] = {
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sigmoid": lambda u: 1 / (1 + np.exp(-u)),
    "softplus": lambda u: np.logaddexp(0, u),
    "tanh": np.tanh,
    "sinh": np.sinh,
    "atan": np.arctan,
    "erf": _in_double(math.erf),
    "erfc": _in_double(math.erfc),
}


class Screen:
    """A batch of points, and every term evaluated on them so far.

    With `rough`, a branch is chosen even where the sign of its switch is in doubt.
    """

    def __init__(self, graph: Graph, points: Mapping[Symbol, ArrayLike], rough: bool = False):
        self._graph, self._points, self._rough = graph, points, rough
        self._known: dict[Term, Ball] = {}
        self._sides: dict[Term, list[Array]] = {}

    def __call__(self, term: Term) -> Ball:
        if term not in self._known:
            self._known[term] = self._evaluate(term)
        return self._known[term]

    def _evaluate(self, term: Term) -> Ball:
        op = term.op
        if op == "variable":
            return Ball(np.array(self._points[term.data], Wide, ndmin=1), np.zeros(1, Wide))
        if op == "constant":
            return _constant(term.data)
        if op == "select":
            return self._select(*term.args)
        a = self(term.args[0])
        if op == "add":
            b = self(term.args[1])
            total = a.mid + b.mid
            return Ball(total, a.radius + b.radius + _ROUNDING * np.abs(total), a.void & b.void)
        if op == "mul":
            return _product(a, self(term.args[1]))
        if op in ("neg", "size"):
            return Ball(-a.mid if op == "neg" else a.size, a.radius, a.void)
        if op == "reciprocal":
            least = np.where(a.size > a.radius, a.size - a.radius, np.nan)
            return Ball(1 / a.mid, (a.radius / least + _ROUNDING) / a.size + _UNDERFLOW)
        if op == "parity":
            is_whole = (a.radius == 0) & (a.mid % 1 == 0)
            return Ball(np.where(is_whole, 1 - 2 * (a.mid % 2), np.nan), np.zeros(1, Wide))
        return _periodic(op, a) if op in ("sin", "cos") else _monotonic(op, a)

    def _select(self, switch: Term, *branches: Term) -> Ball:
        if switch not in self._sides:
            ball = self(switch)
            doubt = 0 if self._rough else ball.radius
            tie = ball.mid == 0 if self._rough else ball.is_zero
            if tie.any() and not self._rough:
                tie = tie & self(self._graph.motion(switch)).is_zero
            self._sides[switch] = [ball.mid < -doubt, tie, ball.mid > doubt]
        mid, radius, void = np.full(1, np.nan, Wide), np.zeros(1, Wide), np.zeros(1, bool)
        for side, branch in zip(self._sides[switch], branches, strict=True):
            if side.any():
                ball = self(branch)
                mid, radius = np.where(side, ball.mid, mid), np.where(side, ball.radius, radius)
                void = void | (side & ball.void)
        return Ball(mid, radius, void if void.any() else False)


@cache
def _constant(number: Expr) -> Ball:
    if not number.is_finite:
        return Ball(np.array([float(number)], Wide), np.zeros(1, Wide))
    mid = np.array([str(number.evalf(40))], Wide)
    is_exact = number.is_Rational and mid[0].as_integer_ratio() == (number.p, number.q)
    return Ball(mid, np.abs(mid) * (0 if is_exact else _ROUNDING), number == 0)


def _product(a: Ball, b: Ball) -> Ball:
    mid = a.mid * b.mid
    radius = a.size * (b.radius + _ROUNDING * b.size) + a.radius * (b.size + b.radius)
    np.add(radius, _UNDERFLOW, out=radius, where=~(a.is_zero | b.is_zero))
    void = a.void | b.void
    if void is not False:
        mid, radius = np.where(void, 0, mid), np.where(void, 0, radius)
    return Ball(mid, radius, void)


def _periodic(op: str, u: Ball) -> Ball:
    """Past the contract's reach, all that is asked is some value from -1 to 1."""
    beyond = u.size > PERIODIC_REACH
    mid = np.where(beyond, 0, getattr(np, op)(np.where(beyond, 0, u.mid)))
    return Ball(mid, np.where(beyond, 1, u.radius + _LIBRARY * np.abs(mid)))


def _monotonic(op: str, u: Ball) -> Ball:
    function, in_double = _MONOTONIC[op], op in ("erf", "erfc")
    mid = function(u.mid)
    radius = (_DOUBLE_LIBRARY if in_double else _LIBRARY) * np.abs(mid)
    radius += np.where(u.is_zero, 0, Wide(1e-300) if in_double else _UNDERFLOW)
    if in_double or u.radius.any():
        reach = u.radius + 2 * (2.0**-53 if in_double else _ROUNDING) * u.size
        ends = (np.abs(function(u.mid + side * reach) - mid) for side in (-1, 1))
        radius = 2 * radius + np.maximum(*ends)
    return Ball(mid, radius, u.void if op == "sqrt" else False)
