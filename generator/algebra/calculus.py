"""Differentiation by the textbook rules, remembering each subexpression's result."""

from collections.abc import Callable
from functools import lru_cache

import sympy
from sympy import (
    Abs,
    Add,
    Expr,
    Mul,
    S,
    Symbol,
    atan,
    cos,
    cosh,
    erf,
    exp,
    log,
    pi,
    sin,
    sinh,
    sqrt,
    tanh,
)

from .functions import Series, Where, bell, erfc, expm1, log1p, sgn, sigmoid, softplus

OUTER_DERIVATIVES: dict[type, Callable[[Expr], Expr]] = {
    Abs: sgn,
    sgn: lambda u: S.Zero,
    exp: exp,
    expm1: exp,
    log: lambda u: 1 / u,
    log1p: lambda u: 1 / (1 + u),
    sigmoid: bell,
    softplus: sigmoid,
    bell: lambda u: -bell(u) * tanh(u / 2),
    tanh: lambda u: 4 * bell(2 * u),
    sinh: cosh,
    cosh: sinh,
    erf: lambda u: 2 / sqrt(pi) * exp(-(u**2)),
    erfc: lambda u: -2 / sqrt(pi) * exp(-(u**2)),
    sympy.erfc: lambda u: -2 / sqrt(pi) * exp(-(u**2)),
    sin: cos,
    cos: lambda u: -sin(u),
    atan: lambda u: 1 / (1 + u**2),
}


@lru_cache(maxsize=1 << 16)
def symbols_in(expr: Expr) -> frozenset[Symbol]:
    """`expr.free_symbols`, without walking a shared subexpression twice."""
    if expr.is_Symbol:
        return frozenset({expr})
    if isinstance(expr, Series):
        return symbols_in(expr.args[0])
    return frozenset().union(*map(symbols_in, expr.args))


@lru_cache(maxsize=1 << 16)
def derivative(expr: Expr, symbol: Symbol) -> Expr:
    """The derivative within a piece. A `Where` left in place has that of its live branch."""
    if symbol not in symbols_in(expr):
        return expr if expr is S.NaN else S.Zero
    if expr == symbol:
        return S.One
    if expr.is_Add:
        return Add(*(derivative(term, symbol) for term in expr.args))
    if expr.is_Mul:
        factors = expr.args
        return Add(
            *(
                Mul(*factors[:i], derivative(factor, symbol), *factors[i + 1 :])
                for i, factor in enumerate(factors)
                if symbol in symbols_in(factor)
            )
        )
    if expr.is_Pow:
        base, power = expr.args
        through_base = power * base ** (power - 1) * derivative(base, symbol)
        if symbol not in symbols_in(power):
            return through_base
        return through_base + expr * log(base) * derivative(power, symbol)
    if isinstance(expr, Where):
        condition, then, otherwise = expr.args
        return Where(condition, derivative(then, symbol), derivative(otherwise, symbol))
    (inner,) = expr.args
    return OUTER_DERIVATIVES[type(expr)](inner) * derivative(inner, symbol)
