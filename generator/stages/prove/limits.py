"""Limits and asymptotes, from a few terms of an expansion that carries a bound on the rest.

SymPy's `limit` may not return, and is silently wrong at a breakpoint.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from math import factorial

import mpmath
import sympy as sp
from sympy import Expr, Rational, S, Symbol, oo

from ...algebra import functions as f
from ...algebra.calculus import derivative, symbols_in
from ...algebra.precise import value_at
from ...algebra.recognise import recognise
from ...algebra.roots import sign_at

TERMS = 4
MAX_PRODUCTS = 4000
_S = Symbol("_s", real=True)


@dataclass(frozen=True)
class Expansion:
    """The sum of c * t**p over `terms`, plus O(t**error), as t grows."""

    terms: Mapping[Expr, Expr]
    error: Expr = -oo

    @property
    def order(self) -> Expr:
        return max(self.terms, default=self.error)


# 1 or -1: something of that sign that outgrows every power of t.
Huge = int
Asymptotic = Expansion | Huge
_TINY = Expansion({}, S(-1000))
# What each function tends to, faster than any power, on the left and on the right.
_SATURATION: dict[type, tuple[int | None, int | None]] = {
    **dict.fromkeys((sp.tanh, sp.erf), (-1, 1)),
    **dict.fromkeys((sp.erfc, f.erfc), (2, 0)),
    f.sigmoid: (0, 1),
    f.bell: (0, 0),
    sp.exp: (0, None),
    f.expm1: (-1, None),
    f.softplus: (0, None),
}


class _Unknown(Exception):
    pass


@dataclass(frozen=True)
class Limit:
    # None where the values seem not to settle.
    value: Expr | None
    is_exact: bool


@lru_cache(maxsize=4096)
def exact_limit(formula: Expr, x: Symbol, point: Expr, side: int) -> Expr | None:
    """As x nears `point` from the left (-1) or the right (1). None if it cannot be shown."""
    try:
        found = _expand(formula, x, point, side)
        if isinstance(found, Huge) or found.order > 0:
            return _sign(found) * oo
    except _Unknown:
        return None
    return found.terms.get(S.Zero, S.Zero) if found.error < 0 else None


def asymptote(formula: Expr, x: Symbol, end: Expr) -> Expr | None:
    """The line that the formula is shown to approach at `oo` or `-oo`, if it is not level."""
    try:
        found = _expand(formula, x, end, 0)
    except _Unknown:
        return None
    if isinstance(found, Huge) or found.error >= 0 or {p for p in found.terms if p > 0} != {1}:
        return None
    return found.terms[S.One] * sp.sign(end) * x + found.terms.get(S.Zero, S.Zero)


@lru_cache(maxsize=4096)
def limit(formula: Expr, x: Symbol, point: Expr, side: int) -> Limit:
    """For a formula in x alone: exact if possible, else judged from four ever nearer values."""
    if (value := exact_limit(formula, x, point, side)) is not None:
        return Limit(value, True)
    steps = [Rational(3) ** k for k in (10, 20, 40, 80)]
    nearer = [sp.sign(point) * t if point.is_infinite else point + side / t for t in steps]
    with mpmath.workprec(200):
        values = [value_at(recognise(formula), {x: value_at(at, {})}) for at in nearer]
        a, b, c = (after - before for before, after in zip(values, values[1:], strict=False))
        if abs(c) <= 1e-7 * (1 + abs(values[-1])) < mpmath.inf:
            return Limit(Rational(f"{float(values[-1]):.9f}"), False)
        steady = a * b > 0 and b * c > 0 and abs(c) >= abs(b) / 2
    return Limit(
        (oo if c > 0 else -oo) if steady and not formula.has(sp.sin, sp.cos) else None, False
    )


def _sign(value: Asymptotic) -> int:
    if isinstance(value, Huge):
        return value
    lead = value.terms.get(value.order, S.Zero)
    known = lead.is_positive or (-1 if lead.is_negative else 0)
    if sign := known if symbols_in(lead) else sign_at(lead):
        return int(sign)
    raise _Unknown


def _tidied(terms: Mapping[Expr, Expr], error: Expr) -> Expansion:
    powers = sorted((p for p, c in terms.items() if p > error and c != 0), reverse=True)
    return Expansion({p: terms[p] for p in powers[:TERMS]}, [*powers[TERMS:], error][0])


def _constant(value: Expr | int, error: Expr = -oo) -> Expansion:
    if S(value).has(sp.nan, sp.zoo, sp.I, oo, -oo):
        raise _Unknown
    return _tidied({S.Zero: S(value)}, error)


def _plus(a: Asymptotic, b: Asymptotic) -> Asymptotic:
    if isinstance(a, Huge) or isinstance(b, Huge):
        if isinstance(a, Huge) and isinstance(b, Huge) and a != b:
            raise _Unknown
        return a if isinstance(a, Huge) else b
    terms = {p: a.terms.get(p, 0) + b.terms.get(p, 0) for p in (*a.terms, *b.terms)}
    return _tidied(terms, max(a.error, b.error))


@lru_cache(maxsize=1024)
def _expand(formula: Expr, x: Symbol, point: Expr, side: int) -> Asymptotic:
    work = iter(range(MAX_PRODUCTS))

    def times(a: Asymptotic, b: Asymptotic) -> Asymptotic:
        if isinstance(a, Huge) or isinstance(b, Huge):
            return _sign(a) * _sign(b)
        terms: dict[Expr, Expr] = defaultdict(lambda: S.Zero)
        error = max(a.order + b.error, b.order + a.error)
        for p, c in a.terms.items():
            for q, d in b.terms.items():
                if next(work, None) is None:
                    raise _Unknown
                terms[p + q] += c * d if p + q > error else 0
        return _tidied(terms, error)

    def taylor(function: Expr, u: Expansion) -> Asymptotic:
        """`function` of `_S`, at a u that tends to a point where the function is smooth."""
        centre = u.terms.get(S.Zero, S.Zero)
        offset = Expansion({p: c for p, c in u.terms.items() if p}, u.error)
        if offset.order >= 0:
            raise _Unknown
        total: Asymptotic = Expansion({}, offset.order * TERMS)
        raised: Asymptotic = _constant(1)
        for k in range(TERMS):
            term = _constant(function.xreplace({_S: centre}) / factorial(k))
            total = _plus(total, times(term, raised))
            function, raised = derivative(function, _S), times(raised, offset)
        return total

    def power(u: Asymptotic, exponent: Expr) -> Asymptotic:
        if exponent.is_Integer and exponent > 0:
            return reduce(times, [u] * int(exponent))
        if _sign(u) < 0 and not exponent.is_Integer:
            raise _Unknown
        if isinstance(u, Huge):
            return _TINY if exponent < 0 else 1
        lead = u.terms[u.order]
        unit = times(u, Expansion({-u.order: 1 / lead}))
        assert isinstance(unit, Expansion)
        return times(Expansion({u.order * exponent: lead**exponent}), taylor(_S**exponent, unit))

    def call(function: Callable[[Expr], Expr], u: Asymptotic) -> Asymptotic:
        if function in (sp.Abs, f.sgn):
            return times(_constant(_sign(u)), u if function is sp.Abs else _constant(1))
        if function in (sp.sin, sp.cos) and (isinstance(u, Huge) or u.order > 0):
            return Expansion({}, S.Zero)
        if isinstance(u, Expansion) and u.order <= 0:
            return taylor(function(_S), u)
        side = _sign(u)
        if function is sp.atan:
            return _plus(
                _constant(side * sp.pi / 2), call(sp.atan, times(_constant(-1), power(u, S(-1))))
            )
        if function in (sp.sinh, sp.cosh):
            return side if function is sp.sinh else 1
        if function not in _SATURATION:
            raise _Unknown
        if (level := _SATURATION[function][side > 0]) is not None:
            return _constant(level, _TINY.error)
        return _plus(u, _TINY) if function is f.softplus else 1

    @cache
    def expand(expr: Expr) -> Asymptotic:
        if x not in symbols_in(expr):
            return _constant(expr)
        if expr == x and point.is_infinite:
            return Expansion({S.One: sp.sign(point)})
        if expr == x:
            return _tidied({S.Zero: point, -S.One: S(side)}, -oo)
        if expr.is_Add or expr.is_Mul:
            return reduce(_plus if expr.is_Add else times, map(expand, expr.args))
        if expr.is_Pow and expr.exp.is_Rational:
            return power(expand(expr.base), expr.exp)
        if expr.is_Pow:
            return expand(sp.exp(expr.exp * sp.log(expr.base), evaluate=False))
        if not expr.is_Function:
            raise _Unknown
        return call(type(expr), expand(expr.args[0]))

    return expand(recognise(formula) if point.is_infinite else formula)
