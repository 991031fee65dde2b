"""Choosing a short form of a formula to print. `simplify` can take minutes."""

from functools import lru_cache
from math import comb, prod

import sympy as sp
from sympy import Expr, Symbol

from ...algebra.calculus import symbols_in
from ...algebra.functions import bell, sigmoid
from ...algebra.trees import bottom_up, rebuilt, subexpressions

MAX_TERMS = 40


def spelled_bell(u: Expr) -> Expr:
    return sigmoid(u) * (1 - sigmoid(u))


@lru_cache(maxsize=1 << 14)
def leaves(expr: Expr) -> int:
    operands = [arg for arg in expr.args if not (expr.is_Mul and arg == -1)]
    return sum(map(leaves, operands)) + expr.is_Function if operands else 1


@lru_cache(maxsize=1 << 14)
def terms(expr: Expr) -> tuple[int, int]:
    """At most how many terms the numerator and the denominator have, once multiplied out."""
    if expr.is_Pow and expr.exp.is_Rational:
        n = -(-abs(expr.exp.p) // expr.exp.q)
        sizes = [min(comb(size + n - 1, n), 10**6) for size in terms(expr.base)]
        return (sizes[0], sizes[1]) if expr.exp > 0 else (sizes[1], sizes[0])
    if not (expr.is_Add or expr.is_Mul):
        return 1, 1
    tops, bottoms = zip(*map(terms, expr.args), strict=True)
    bottom = prod(bottoms)
    top = (
        prod(tops)
        if expr.is_Mul
        else sum(t * bottom // b for t, b in zip(tops, bottoms, strict=True))
    )
    return min(top, 10**6), min(bottom, 10**6)


@lru_cache(maxsize=4096)
def tidy(expr: Expr) -> Expr:
    """The shortest of a few equal forms. Calls and roots are opaque. A large formula stays."""
    if expr.has(bell):
        expr = bottom_up(expr, lambda e: spelled_bell(*e.args) if isinstance(e, bell) else e)
    if not expr.args or leaves(expr) > 80 or expr.has(sp.oo, -sp.oo):
        return expr
    hidden: dict[Expr, Symbol] = {}

    def hide(part: Expr) -> Expr:
        if part.is_Add or part.is_Mul or (part.is_Pow and part.exp.is_Integer):
            return rebuilt(part, list(map(hide, part.args)))
        return hidden.setdefault(part, Symbol(f"_{len(hidden):02}")) if part.args else part

    plain = hide(expr)
    forms = [sp.factor_terms(plain, clear=False)]
    degree = sum(abs(node.exp) for node in subexpressions(plain) if node.is_Pow)
    if max(terms(plain)) <= MAX_TERMS and len(symbols_in(plain)) <= 6 and degree <= 24:
        forms.append(sp.factor(plain))
    shown = (form.xreplace({symbol: part for part, symbol in hidden.items()}) for form in forms)
    return min(
        [expr, *shown],
        key=lambda form: leaves(form) + len(str(form)) / 8 + str(form).count("-") / 2,
    )
