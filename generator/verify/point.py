"""The truth at one point, in mpmath: with enough bits, the rules for ties, and limits at 0/0."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
from mpmath import libmp as mp
from sympy import Symbol

from ..model import Wrt
from . import balls
from .balls import EXACT, Ball, Imprecise, Raw, Undefined, magnitude
from .graph import Graph, Term
from .screen import Wide

_MOST_BITS = 20_000
# A switch that is still in doubt at this many bits is taken to be zero.
_TIE_BITS = 2_500
# A one-sided limit is the value at 2**-_STEP from the point, if twice the exponent confirms it.
_STEP = 240
# Zero because the live branch is. Such a factor cancels even an undefined one.
_VOID: Ball = (mp.fzero, EXACT)


class Reading(NamedTuple):
    """A true value or derivative, and the scale that its error is measured against."""

    truth: np.longdouble
    scale: np.longdouble


class Goal(NamedTuple):
    """A derivative, its scale, and how closely they are wanted: to 2**-bits, or 2**floor."""

    wrt: Wrt
    term: Term
    scale: Term
    bits: int
    floor: int


class _Evaluation:
    """Terms at one point and one precision. Only live branches are evaluated."""

    def __init__(self, values: Mapping[Symbol, Raw], bits: int, signs: Mapping[Term, int]) -> None:
        self.values, self.bits, self.signs = values, bits, dict(signs)
        self._known: dict[Term, Ball | type[ArithmeticError]] = {}

    def __call__(self, term: Term) -> Ball:
        known = self._known.get(term)
        if known is None:
            try:
                known = self._evaluate(term)
            except (Undefined, Imprecise) as error:
                known = type(error)
            self._known[term] = known
        if isinstance(known, tuple):
            return known
        raise known

    def _evaluate(self, term: Term) -> Ball:
        op, args = term.op, term.args
        if op == "mul":
            try:
                a = self(args[0])
            except (Undefined, Imprecise):
                if self(args[1]) is _VOID:
                    return _VOID
                raise
            if a is _VOID or (b := self(args[1])) is _VOID:
                return _VOID
            return balls.mul(a, b, self.bits)
        if op == "add":
            a, b = self(args[0]), self(args[1])
            return b if a is _VOID else a if b is _VOID else balls.add(a, b, self.bits)
        if op == "select":
            return self(args[2 + self._sign(args[0])])
        if op == "variable":
            return self.values[term.data], EXACT
        if op == "constant":
            return balls.constant(term.data, self.bits) if term.data else _VOID
        u = self(args[0])
        stays_void = u is _VOID and op in ("neg", "size", "sqrt")
        return u if stays_void else balls.FUNCTIONS[op](u, self.bits)

    def _sign(self, switch: Term) -> int:
        if switch not in self.signs:
            ball = self(switch)
            try:
                self.signs[switch] = balls.sign(ball)
            except Imprecise:
                if ball[1] > -_TIE_BITS:
                    raise
                self.signs[switch] = 0
        return self.signs[switch]


class Point:
    """One set of inputs, parameters and settings. `signs` overrules some switches."""

    def __init__(
        self, graph: Graph, values: Mapping[Symbol, Raw], signs: Mapping[Term, int] | None = None
    ) -> None:
        self._graph, self._values, self._forced = graph, values, signs or {}
        # A difference can cancel by a power of a very large or very small operand.
        spread = max(abs(magnitude(v)) if v[1] else 0 for v in values.values())
        self._evaluation = _Evaluation(values, 192 + min(spread, 256) // 64 * 128, self._forced)
        self._neighbours: dict[tuple[tuple[Symbol, ...], int, int], Point] = {}

    def readings(self, goal: Goal, scale: np.longdouble | None = None) -> list[Reading]:
        """What the contract allows here, best first. Empty where nothing finite is defined.

        `scale` saves computing it again. Raises `Imprecise` if no precision is enough.
        """
        try:
            own = self._read(goal, scale)
        except Undefined:
            sides = self._sides(goal, self._graph.symbols)
            # The scale can be infinite where the truth is not: sqrt(Abs(x)) at 0.
            with suppress(Undefined):
                return [self._read(goal, Wide(0)), *sides]
            return sides
        if len(goal.wrt) != 1 or not self._is_tied():
            return [own]
        sides = self._sides(goal, goal.wrt)
        if len(sides) == 2 and _agree(*sides):
            return [Reading(own.truth if _agree(own, sides[0]) else sides[0].truth, sides[0].scale)]
        # Two ties at one point can have owners on opposite sides, and then no piece owns it.
        return [own] if any(_agree(own, side) for side in sides) else [own, *sides]

    def across_kinks(self, goal: Goal, rounding: float, underflow: float) -> Iterator[Reading]:
        """Every reading, and more with each switch within rounding of zero going any way."""
        yield from self.readings(goal)
        if len(goal.wrt) == 2 and self._is_tied():  # the contract has no rule for these ties
            yield from (side for s in {*goal.wrt} for side in self._sides(goal, (s,)))
        near = [s for s in list(self._evaluation.signs) if self._is_near(s, rounding, underflow)]
        for signs in product((-1, 0, 1), repeat=len(near[:4])) if near else ():
            with suppress(Undefined):
                forced = dict(zip(near, signs, strict=False))
                yield Point(self._graph, self._values, forced)._read(goal)

    def enclose(self, term: Term) -> Ball:
        """The term to 64 bits, or as nearly as it can be had."""
        while True:
            with suppress(Imprecise):
                ball = self._evaluation(term)
                if ball[1] < max(magnitude(ball[0]) - 64, -256):
                    return ball
            try:
                self._add_bits()
            except Imprecise:
                return self._evaluation(term)

    def _is_tied(self) -> bool:
        return 0 in self._evaluation.signs.values()

    def _is_near(self, switch: Term, rounding: float, underflow: float) -> bool:
        scale = self._graph.rounding_scale(switch)
        try:
            ball, reach = self._evaluation(switch), widened(self._evaluation(scale)[0])
        except Undefined:
            return False
        is_exact_tie = not ball[0][1] and balls.is_exact(ball)
        if scale is self._graph.zero or is_exact_tie:
            return False
        return bool(abs(widened(ball[0])) <= rounding * reach + underflow)

    def _read(self, goal: Goal, scale: np.longdouble | None = None) -> Reading:
        while True:
            with suppress(Imprecise):
                truth, error = self._evaluation(goal.term)
                if scale is None:
                    size, doubt = self._evaluation(goal.scale)
                    if doubt < max(magnitude(size) - 5, goal.floor + goal.bits):
                        scale = widened(size)
                if scale is not None:
                    known = max(magnitude(truth), int(np.frexp(scale)[1]) if scale else EXACT)
                    if error < max(known - goal.bits, goal.floor):
                        return Reading(widened(truth), scale)
            self._add_bits()

    def _add_bits(self) -> None:
        bits = 3 * self._evaluation.bits
        if bits > _MOST_BITS:
            raise Imprecise
        self._evaluation = _Evaluation(self._values, bits, self._forced)

    def _sides(self, goal: Goal, symbols: tuple[Symbol, ...]) -> list[Reading]:
        """The finite limits from the right and from the left, along these symbols."""
        limits = []
        for side in (1, -1):
            with suppress(Undefined):
                near, nearer = (
                    self._beside(symbols, side, step)._read(goal) for step in (_STEP, 2 * _STEP)
                )
                limits += [nearer] * _agree(near, nearer)
        return limits

    def _beside(self, symbols: tuple[Symbol, ...], side: int, step: int) -> "Point":
        if (symbols, side, step) not in self._neighbours:
            values = dict(self._values)
            # Unequal steps, so that two symbols that are equal do not stay so.
            for i, symbol in enumerate(symbols):
                size = magnitude(values[symbol]) if values[symbol][1] else 0
                shift = mp.from_man_exp(side * (67 + 2 * i), size - step)
                values[symbol] = mp.mpf_add(values[symbol], shift)
            self._neighbours[symbols, side, step] = Point(self._graph, values, self._forced)
        return self._neighbours[symbols, side, step]


def _agree(a: Reading, b: Reading) -> bool:
    return bool(abs(a.truth - b.truth) <= 1e-15 * min(a.scale, b.scale) + 1e-31)


def widened(value: Raw) -> np.longdouble:
    sign, mantissa, exponent, bits = value
    dropped = max(bits - 63, 0)
    leading = Wide(np.int64(-(mantissa >> dropped) if sign else mantissa >> dropped))
    return np.ldexp(leading, max(-20_000, min(exponent + dropped, 20_000)))
