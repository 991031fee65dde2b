"""The sign of a value in normal form, within a region.

Signs hold almost everywhere: a factor may still vanish at single points.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from math import inf, lcm

import sympy as sp

from ....algebra.roots import sign_at
from .elementary import Elementary
from .products import ONE, ZERO, Kind, Table, Value

Bound = Fraction | float
MAX_DEGREE = 36
_FUNCTIONS = {
    Kind.EXP: sp.exp,
    Kind.SIZE: sp.Abs,
    Kind.LOG: lambda u: sp.log(sp.Abs(u)),
    Kind.ERF: sp.erf,
    Kind.ATAN: sp.atan,
}


@dataclass(frozen=True)
class Region:
    """The signs that are taken as given, by factor, and an open interval for some symbols."""

    signs: Mapping[Value, int] = field(default_factory=dict)
    bounds: Mapping[sp.Expr, tuple[Bound, Bound]] = field(default_factory=dict)

    def interval(self, symbol: sp.Expr) -> tuple[Bound, Bound]:
        widest = (0 if symbol.is_positive else -inf, 0 if symbol.is_negative else inf)
        return self.bounds.get(symbol, widest)


class Signs(Elementary):
    def __init__(self, table: Table, region: Region) -> None:
        super().__init__(table)
        self.region = region
        self._known: dict[Value, Value] = {}

    def sign(self, value: Value) -> Value:
        """0, 1 or -1, times an atom for each factor whose sign the region leaves open."""
        odd = [self._of_factor(f) for f, exponent in self.factors(value) if exponent % 2 == 1]
        return self.mul(Value((value.coefficient > 0) - (value.coefficient < 0)), *odd)

    def settled(self, value: Value) -> int | None:
        sign = self.sign(value)
        return None if sign.powers else int(sign.coefficient)

    def narrowed(self, open_sign: int, side: int) -> Region:
        """The part of the region in which an open sign has this value."""
        factor = self.atoms[open_sign].of
        bounds = dict(self.region.bounds)
        symbol, coefficients = self._univariate(factor) or (None, {})
        if coefficients and max(coefficients) == 1:
            root = -Fraction(coefficients.get(0, 0)) / coefficients[1]
            low, high = self.region.interval(symbol)
            bounds[symbol] = (root, high) if side * coefficients[1] > 0 else (low, root)
        return Region({**self.region.signs, factor: side}, bounds)

    def _of_factor(self, factor: Value) -> Value:
        if factor not in self._known:
            # Open until shown otherwise, which also ends any circle of rules.
            self._known[factor] = self.table.atom(Kind.SIGN, factor)
            self._known[factor] = self._deduced(factor) or self._known[factor]
        return self._known[factor]

    def _deduced(self, factor: Value) -> Value | None:
        kind = self.kind_of(factor)
        if factor in self.region.signs:
            return Value(self.region.signs[factor])
        if kind in (Kind.EXP, Kind.SIZE) or factor == self.pi:
            return ONE
        if kind is Kind.SIGN:
            return factor
        if kind in (Kind.ERF, Kind.ATAN):
            return self.sign(self.inside(factor))
        if kind is Kind.LOG:
            return self.sign(self.add(self.Abs(self.inside(factor)), -ONE))
        if kind is None:
            return None
        rules = (self._by_terms, self._by_roots, self._by_size, self._by_logs, self._by_squares)
        for rule in (*rules, self._by_tangents) if kind is Kind.SUM else [self._by_roots]:
            if (found := rule(factor)) not in (None, ZERO):
                return found
        return None

    def _terms(self, factor: Value) -> tuple[Value, ...]:
        return self.atoms[factor.powers[0][0]].of

    def _by_terms(self, factor: Value) -> Value | None:
        first, *others = map(self.sign, self._terms(factor))
        return first if all(other == first for other in others) else None

    def _univariate(self, factor: Value) -> tuple[sp.Expr, dict[int, Fraction]] | None:
        terms = self._terms(factor) if self.kind_of(factor) is Kind.SUM else (factor,)
        atom, *others = {self.atoms[i] for term in terms for i, _ in term.powers}
        if others or atom.kind is not Kind.SYMBOL or atom.of is sp.pi:
            return None
        degrees = [int(term.powers[0][1]) if term.powers else 0 for term in terms]
        return atom.of, {n: Fraction(t.coefficient) for n, t in zip(degrees, terms, strict=True)}

    def polynomial(self, factor: Value) -> sp.Poly | None:
        """The factor, if it is a polynomial in one symbol."""
        found = self._univariate(factor)
        return found and _polynomial(*found)

    def _by_roots(self, factor: Value) -> Value | None:
        """A polynomial in one symbol keeps its sign if it has no root of odd order inside."""
        symbol, coefficients = self._univariate(factor) or (None, {})
        if not 0 < max(coefficients, default=0) <= MAX_DEGREE:
            return None
        low, high = self.region.interval(symbol)
        if max(coefficients) == 1:
            root = -coefficients.get(0, Fraction(0)) / coefficients[1]
            side = (root <= low) - (root >= high)
            return Value(side if coefficients[1] > 0 else -side)
        self.table.spend(10 * max(coefficients) ** 2)
        polynomial = _polynomial(symbol, coefficients)
        ends = [None if abs(end) == inf else sp.Rational(end) for end in (low, high)]
        scale, parts = polynomial.sqf_list()
        sign = sp.sign(scale)
        inner = max(low, min(high, 0) - 1) / Fraction(2) + min(high, max(low, 0) + 1) / Fraction(2)
        for part in (part for part, order in parts if order % 2):
            if part.count_roots(*ends) > sum(e is not None and part.eval(e) == 0 for e in ends):
                return None
            sign *= sp.sign(part.eval(sp.Rational(inner)))
        return Value(int(sign))

    def _by_size(self, factor: Value) -> Value | None:
        """A constant is evaluated."""
        atoms = [self.atoms[i] for i in self.atoms[factor.powers[0][0]].within]
        if any(a.kind not in (*_FUNCTIONS, Kind.SUM) and a.of is not sp.pi for a in atoms):
            return None
        return Value(sign_at(self._constant(factor)) or 0)

    def _constant(self, value: Value) -> sp.Expr:
        product = sp.Rational(value.coefficient)
        for index, exponent in value.powers:
            atom = self.atoms[index]
            if atom.kind is Kind.SUM:
                base = sp.Add(*map(self._constant, atom.of))
            else:
                base = _FUNCTIONS[atom.kind](self._constant(atom.of)) if atom.of != sp.pi else sp.pi
            product *= base ** sp.Rational(exponent)
        return product

    def _by_logs(self, factor: Value) -> Value | None:
        """exp(u) - exp(v) has the sign of u - v."""
        terms = self._terms(factor)
        if len(terms) != 2 or any(
            self.atoms[i].kind is not Kind.EXP for t in terms for i, _ in t[1]
        ):
            return None
        negative, positive = sorted(terms)
        return self.sign(self.add(self.log(positive), -self.log(negative)))

    def _by_squares(self, factor: Value) -> Value | None:
        """a + b sqrt(c) has the sign of the term whose square is larger."""
        if not (halves := self.around_root(factor)):
            return None
        a, b = halves
        larger = self.settled(self.add(self.power(a, 2), -self.power(b, 2)))
        return self.sign(a if larger > 0 else b) if larger else None

    def _by_tangents(self, factor: Value) -> Value | None:
        """For u > 0, exp(u) is 1 + u plus something positive."""
        terms = self._terms(factor)
        used = sorted({i for t in terms for i, _ in t.powers if self.atoms[i].kind is Kind.EXP})
        for index in used[-1:]:
            exponents = [Fraction(dict(term.powers).get(index, 0)) for term in terms]
            step = Fraction(self.settled(self.atoms[index].of) or 0)
            step /= lcm(*(exponent.denominator for exponent in exponents))
            if not step or max(exponents) > 8 * abs(step) or len(terms) > 40:
                return None
            excess = self.table.atom(Kind.SYMBOL, sp.Symbol(f"_excess{index}", positive=True))
            stand_in = self.add(ONE, self.mul(Value(step), self.atoms[index].of), excess)
            parts = [
                self.mul(term, Value(1, ((index, -e),)), self.power(stand_in, int(e / step)))
                for term, e in zip(terms, exponents, strict=True)
            ]
            return Value(self.settled(self.add(*parts)) or 0)
        return None


def _polynomial(symbol: sp.Expr, coefficients: Mapping[int, Fraction]) -> sp.Poly:
    return sp.Poly({(n,): sp.Rational(c) for n, c in coefficients.items()}, symbol)
