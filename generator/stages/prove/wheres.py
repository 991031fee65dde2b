"""The definition with each choice spelled as a `Where`, and nothing else changed."""

from functools import cache, reduce

import sympy as sp
from sympy import Expr, S
from sympy.logic.boolalg import ITE, Boolean

from ...algebra.functions import CONDITIONS, Above, Below, Where
from ...algebra.trees import rebuilt

_BY_SYMBOL = {kind.symbol: kind for kind in CONDITIONS.values()}


def with_wheres(formula: Expr) -> Expr:
    @cache
    def spell(expr: Expr) -> Expr:
        if isinstance(expr, sp.Piecewise):
            return reduce(lambda rest, b: choose(b[1], spell(b[0]), rest), expr.args[::-1], sp.nan)
        operands = list(map(spell, expr.args))
        if isinstance(expr, sp.Max | sp.Min):
            leads = Above if isinstance(expr, sp.Max) else Below
            return reduce(lambda a, b: Where(leads(a, b), a, b), operands)
        if isinstance(expr, sp.sign | sp.Heaviside):
            below, at = (-1, 0) if isinstance(expr, sp.sign) else (0, operands[1])
            return Where(Above(operands[0], 0), 1, Where(Below(operands[0], 0), below, at))
        if isinstance(expr, sp.Abs):
            return sp.Abs(*operands, evaluate=False)
        return rebuilt(expr, operands)

    def choose(test: Boolean, then: Expr, otherwise: Expr) -> Expr:
        if test in (S.true, S.false):
            return then if test else otherwise
        if isinstance(test, sp.Rel):
            return Where(_BY_SYMBOL[test.rel_op](*map(spell, test.args)), then, otherwise)
        if isinstance(test, sp.Not):
            return choose(test.args[0], otherwise, then)
        if isinstance(test, ITE):
            return choose(test.args[0], *(choose(t, then, otherwise) for t in test.args[1:]))
        if isinstance(test, sp.And):
            return reduce(lambda inner, t: choose(t, inner, otherwise), test.args, then)
        return reduce(lambda inner, t: choose(t, then, inner), test.args, otherwise)

    return spell(formula)
