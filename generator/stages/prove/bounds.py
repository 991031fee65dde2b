"""Inequalities along a line: certificates for any parameters, and extremes at the defaults."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy import Expr, Rational, S, Symbol, nan, oo

from ...algebra.calculus import derivative, symbols_in
from ...algebra.precise import Points, as_float, value_at
from ...algebra.recognise import recognise
from .exact.identities import settled_sign, sign_changes, within
from .limits import limit
from .line import Line, Span, brief
from .report import Phrase, say

_T = Symbol("_t", positive=True)
_NEAR = [(1 + j / 6) * 2.0**k for k in range(-6, 6) for j in range(6)]
_FAR = [1.1**j * 2.0**k for k in (7, 9, 14, 20) for j in range(4)]
_GRID = sorted(side * size for size in (2.0**-12, *_NEAR, *_FAR) for side in (-1, 1))


def is_nonnegative(expr: Expr, x: Symbol, span: Span) -> bool:
    """True only if that is shown on the whole span, for all the values its symbols may have."""
    low, high = span.low, span.high
    for choice in sorted(expr.atoms(sp.Max, sp.Min), key=sp.default_sort_key)[:1]:
        cases = list(_cases(choice))
        return bool(cases) and all(
            is_nonnegative(
                expr.xreplace({choice: winner}).xreplace(moved),
                x,
                Span(low.xreplace(moved), high.xreplace(moved), nan, nan),
            )
            for winner, moved in cases
        )
    if settled_sign(expr, within((x,), low, high)) in (0, 1):
        return True
    if low.is_extended_negative and high.is_extended_positive:
        halves = Span(low, S.Zero, nan, nan), Span(S.Zero, high, nan, nan)
        if all(is_nonnegative(expr, x, half) for half in halves):
            return True
    if low.is_infinite and high.is_infinite:
        return False
    # As t runs over the positive numbers, this runs over the span.
    swept = high - _T if low is -oo else low + _T if high is oo else (low + high * _T) / (1 + _T)
    return settled_sign(expr.xreplace({x: swept})) in (0, 1)


def _cases(choice: Expr) -> Iterator[tuple[Expr, dict[Symbol, Expr]]]:
    """Each side of a Max or Min of two, with a substitution under which it wins."""
    if len(choice.args) != 2:
        return
    first, second = choice.args
    lead = sp.factor_terms(first - second if isinstance(choice, sp.Max) else second - first)
    lead = sp.Mul(*(part for part in sp.Mul.make_args(lead) if not part.is_positive))
    symbol, *others = sorted(symbols_in(lead), key=str) or [_T]
    slope = derivative(lead, symbol)
    if others or not (slope.is_number and slope.is_nonzero):
        return
    root, room = -lead.xreplace({symbol: S.Zero}) / slope, Symbol(f"_{symbol}", positive=True)
    below = root / (1 + room) if symbol.is_positive and root.is_positive else root - room
    winners = (first, second) if slope > 0 else (second, first)
    yield from zip(winners, ({symbol: root + room}, {symbol: below}), strict=True)


@dataclass(frozen=True)
class Extreme:
    value: Expr
    at: Expr
    is_attained: bool
    # Approached only by the crests of a wave, so it is not a limit.
    is_swing: bool = False

    def where(self, x: Symbol) -> Phrase:
        return say("at ${} = {}$" if self.is_attained else "as ${} → {}$", x, brief(self.at))


@dataclass(frozen=True)
class Extremes:
    low: Extreme
    high: Extreme
    is_exact: bool


def extremes(line: Line) -> Extremes:
    """The infimum and supremum, for a line with no symbol but x."""
    found: list[Extreme] = []
    is_exact = line.is_exact
    for span in line.spans:
        own, is_shown = _candidates(span, line.x)
        found, is_exact = found + own, is_exact and is_shown

    def rank(extreme: Extreme, side: int) -> tuple[Any, ...]:
        # Values that differ only by rounding tie, so that the plainest witness is named.
        size = as_float(extreme.value)
        return -side * float(f"{size:.13g}"), not extreme.is_attained, abs(as_float(extreme.at))

    low, high = (min(found, key=lambda e: (*rank(e, side), -as_float(e.at))) for side in (-1, 1))
    return Extremes(low, high, is_exact)


@lru_cache(maxsize=1024)
def _candidates(span: Span, x: Symbol) -> tuple[list[Extreme], bool]:
    """Every place where an extreme can be, and whether that list is shown to be complete."""
    formula = span.formula
    ends = [(end, limit(formula, x, end, s)) for end, s in ((span.low, 1), (span.high, -1))]
    is_level = x not in symbols_in(formula)
    found = [Extreme(end.value, at, False) for at, end in ends if end.value is not None]
    if is_level:
        inner = [p for p in (S.Zero, span.low + 1, span.high - 1) if span.low < p < span.high]
        found.append(Extreme(formula, [*inner, (span.low + span.high) / 2][0], True))
    if span.at_low is not nan and (joint := _attained(span.at_low, x, span.low)):
        found.append(joint)
    turns = sign_changes(derivative(formula, x), x, span.low, span.high)
    if turns is not None and all(end.is_exact for _, end in ends):
        return found + list(filter(None, (_attained(formula, x, turn) for turn in turns))), True
    unsettled = [at for at, end in ends if end.value is None]
    return found + list(_scanned(recognise(formula), x, span, unsettled)), False


def _attained(formula: Expr, x: Symbol, at: Expr) -> Extreme | None:
    number = value_at(formula, {x: value_at(at, {})})
    if not abs(number) < 1e300:
        return None
    is_plain = len(str(at)) < 20
    return Extreme(formula.xreplace({x: at}) if is_plain else Rational(float(number)), at, True)


def _scanned(formula: Expr, x: Symbol, span: Span, unsettled: list[Expr]) -> Iterator[Extreme]:
    low, high = as_float(span.low), as_float(span.high)
    even = [low + (high - low) * k / 24 for k in range(1, 24)] if high - low < 1e30 else []
    anchor = next((end for end in (low, high) if 1 < abs(end) < 1e30 and not even), 0.0)
    edges = [as_float(end) + side / far for end in unsettled for far in _FAR for side in (-1, 1)]
    grid = sorted({p for p in (*(anchor + g for g in _GRID), *even, *edges) if low < p < high})

    def at(points: list[float]) -> list[tuple[float, float]]:
        values = Points([{x: point} for point in points], 128).floats(formula).tolist()
        return [(v, p) for v, p in zip(values, points, strict=True) if abs(v) < 1e300]

    samples = at(grid)
    for side in (-1, 1) if samples else ():
        heights = [side * value for value, _ in samples]
        last = len(samples) - 1
        peaks = [i for i in range(1, last) if heights[i - 1] < heights[i] >= heights[i + 1]]
        near = [i for i in peaks if abs(samples[i][1]) < 64] or peaks
        best = samples[heights.index(max(heights))]
        yield Extreme(Rational(best[0]), Rational(best[1]), True)
        tallest = sorted(near, key=lambda i: -heights[i])[:2]
        for i in dict.fromkeys([*tallest, *sorted(near, key=lambda i: abs(samples[i][1]))[:1]]):
            start, (value, middle), stop = samples[i - 1][1], samples[i], samples[i + 1][1]
            for _ in range(24):
                left, right = (start + middle) / 2, (middle + stop) / 2
                tried = [(value, middle), *at([left, right])]
                value, top = max(tried, key=lambda sample: side * sample[0])
                brackets = {left: (start, middle), right: (middle, stop), middle: (left, right)}
                (start, stop), middle = brackets[top], top
            yield Extreme(Rational(value), Rational(middle), True)
        # A wave that swells has no limit, and no bound either.
        calm = [
            abs(v) for v, p in samples if not any(_is_near(p, end, anchor) for end in unsettled)
        ]
        for end in (end for end in unsettled if _is_near(best[1], end, anchor)):
            if side * best[0] > 8 * (1 + max(calm, default=0)):
                yield Extreme(side * oo, end, False, is_swing=True)


def _is_near(point: float, end: Expr, anchor: float) -> bool:
    if end.is_infinite:
        return (point - anchor) * (1 if end is oo else -1) > 64
    return abs(point - as_float(end)) < 1 / 64
