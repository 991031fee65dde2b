"""What is known about signs inside one piece, and what follows from it."""

from dataclasses import dataclass, replace
from functools import lru_cache

from sympy import Abs, Expr, Mul, Rational, S, Symbol, atan, erf, factor_terms, sinh, tanh

from .calculus import derivative, symbols_in
from .functions import CONDITIONS, Condition, expm1, log1p
from .precise import value_at
from .recognise import recognise
from .roots import is_periodic, real_roots, sign_at

ANY_SIGN = frozenset({-1, 0, 1})
# Far below any gap between breakpoints, and far above the 60 digits that they are known to.
HAIR = Rational(1, 2**140)
_SIGN_PRESERVING = (expm1, log1p, tanh, sinh, erf, atan)


class Breakpoint(Exception):
    """The answer changes at a number inside the cell."""

    def __init__(self, at: Expr) -> None:
        self.at = at


class Undefined(Exception):
    """The question has no answer anywhere in the cell."""


@dataclass(frozen=True)
class Cell:
    """An open interval of `x`, or a point if `low == high`, narrowed by other known conditions."""

    x: Symbol
    low: Expr
    high: Expr
    facts: tuple[Condition, ...] = ()

    @property
    def is_point(self) -> bool:
        return self.low == self.high

    def given(self, fact: Condition) -> "Cell":
        return replace(self, facts=(*self.facts, fact))

    def beside(self, side: int) -> "Cell":
        """The sliver to the left (-1) or right (1) of a point."""
        low, high = sorted((self.low, self.low + side * HAIR), key=lambda end: value_at(end, {}))
        return replace(self, low=low, high=high)

    def ask(self, difference: Expr, signs: frozenset[int]) -> bool | Condition:
        """Whether the sign of `difference` is among `signs`, or else the simplest test of that."""
        known, rest = self._known_part(recognise(difference))
        if known == 0 or rest == 1:
            return known in signs
        left, right, flip = _sides(rest, self.x)
        wanted = frozenset(sign * known * flip for sign in signs)
        possible = self.possible_signs(left, right)
        if possible <= wanted or not possible & wanted:
            return possible <= wanted
        return CONDITIONS[wanted](left, right)

    def possible_signs(self, left: Expr, right: Expr) -> frozenset[int]:
        """The signs that `left - right` may have."""
        bounds = [(fact.right, fact.signs) for fact in self.facts if fact.left == left]
        if left == self.x:
            ends = [(self.low, 1), (self.high, -1)]
            bounds += [(e, frozenset({0 if self.is_point else s})) for e, s in ends if e.is_finite]
        possible = ANY_SIGN
        for bound, signs in bounds:
            gap = bound - right
            if gap.is_zero:
                possible &= signs
            elif gap.is_positive and -1 not in signs:
                possible &= {1}
            elif gap.is_negative and 1 not in signs:
                possible &= {-1}
        return possible

    def _known_part(self, expr: Expr) -> tuple[int, Expr]:
        """A sign and a simpler expression, whose product has the sign of `expr`."""
        if expr.is_positive or expr.is_negative:
            return (1 if expr.is_positive else -1), S.One
        if symbols_in(expr) <= {self.x} and (self.is_point or not is_periodic(expr, self.x)):
            return self._numeric_sign(expr), S.One
        if isinstance(expr, _SIGN_PRESERVING):
            return self._known_part(expr.args[0])
        if expr.is_Pow and expr.exp.is_odd:
            return self._known_part(expr.base)
        factored = factor_terms(expr) if expr.is_Add else expr
        if not factored.is_Mul:
            return 1, expr
        sign, rest = 1, S.One
        for factor in factored.args:
            part = (1, factor) if factor == expr else self._known_part(factor)
            sign, rest = sign * part[0], rest * part[1]
        return sign, rest

    def _numeric_sign(self, expr: Expr) -> int:
        if self.is_point or not symbols_in(expr):
            samples = [self.low if self.is_point else S.Zero]
        else:
            for root in _sign_changes(expr, self.x):
                if _precedes(self.low, root) and _precedes(root, self.high):
                    raise Breakpoint(root)
            samples = self._interior()
        for sample in samples:
            value = value_at(expr, {self.x: value_at(sample, {})})
            if self.is_point and not sample.is_zero and abs(value) < HAIR**1.2:
                return 0  # the point is this root, to the digits that it is known to
            if value == value:
                return int(value > 0) - int(value < 0)
        raise Undefined

    def _interior(self) -> list[Expr]:
        shares = [Rational(1, 2), Rational(1, 1000), Rational(999, 1000)]
        if self.low.is_finite and self.high.is_finite:
            return [self.low + share * (self.high - self.low) for share in shares]
        if self.low.is_finite or self.high.is_finite:
            end, side = (self.low, 1) if self.low.is_finite else (self.high, -1)
            return [end + side * share / (1 - share) for share in shares]
        return [S.Half, -S.Half, S(1000), S(-1000)]


@lru_cache(maxsize=4096)
def _sign_changes(expr: Expr, x: Symbol) -> tuple[Expr, ...]:
    """The zeros and the poles."""
    factors = [factor.as_base_exp()[0] for factor in Mul.make_args(expr) if not factor.is_positive]
    inner = [f.args[0] if isinstance(f, (*_SIGN_PRESERVING, Abs)) else f for f in factors]
    return tuple(root for factor in inner for root in real_roots(factor, x))


@lru_cache(maxsize=1 << 14)
def _precedes(a: Expr, b: Expr) -> bool:
    return sign_at(b - a - HAIR**2 * 2**100) == 1


def _sides(expr: Expr, x: Symbol) -> tuple[Expr, Expr, int]:
    """`expr` as a multiple of `left - right`, with the multiple's sign."""
    for symbol in sorted(symbols_in(expr), key=lambda s: (s != x, s.name)):
        slope = derivative(expr, symbol)
        if slope.is_number and not slope.is_zero:
            right = symbol - expr / slope
            if symbol not in symbols_in(right := right.expand(deep=False)):
                return symbol, right, 1 if slope > 0 else -1
        if symbol == x:
            break
    number, rest = expr.as_independent(*symbols_in(expr), as_Add=True)
    return (-rest, number, -1) if rest.could_extract_minus_sign() else (rest, -number, 1)
