"""g(x) as g(0) plus an increment that is computed without subtracting the two."""

from collections.abc import Callable, Iterator
from functools import cache

from sympy import Add, Expr, Mul, S, Symbol, atan, cos, cosh, exp, log, nan, sin, sinh, tanh, zoo

from ...algebra.functions import bell, expm1, log1p, sigmoid, softplus
from ...algebra.precise import value_at
from ...algebra.trees import depends
from .witness import Witness


def _sigmoid_step(a: Expr, d: Expr) -> Expr:
    return sigmoid(a) * sigmoid(-a - d) * expm1(d)


# f(a + d) - f(a), with d as a factor.
_STEPS: dict[type, Callable[[Expr, Expr], Expr]] = {
    exp: lambda a, d: exp(a) * expm1(d),
    expm1: lambda a, d: exp(a) * expm1(d),
    log: lambda a, d: log1p(d / a),
    log1p: lambda a, d: log1p(d / (1 + a)),
    sigmoid: _sigmoid_step,
    softplus: lambda a, d: log1p(sigmoid(a) * expm1(d)),
    bell: lambda a, d: _sigmoid_step(a, d) * (sigmoid(-a - d) - sigmoid(a)),
    tanh: lambda a, d: 2 * _sigmoid_step(2 * a, 2 * d),
    sin: lambda a, d: 2 * cos(a + d / 2) * sin(d / 2),
    cos: lambda a, d: -2 * sin(a + d / 2) * sin(d / 2),
    sinh: lambda a, d: 2 * cosh(a + d / 2) * sinh(d / 2),
    cosh: lambda a, d: 2 * sinh(a + d / 2) * sinh(d / 2),
    atan: lambda a, d: 2 * atan(d / (_hypot(a) * _hypot(a + d) + 1 + a * (a + d))),
}


def _hypot(u: Expr) -> Expr:
    return (1 + u**2) ** S.Half


class _NoIncrement(Exception):
    pass


def from_origin(form: Expr, witness: Witness) -> Iterator[Expr]:
    for x in (x for x in witness.inputs if abs(witness.row[x]) < 1):
        for node in witness.cancelling(form)[:2]:
            start = node.xreplace({x: S.Zero})
            if start.has(nan, zoo) or not depends(node, [x]):
                continue
            # At two unrelated points and 256 bits, only an identity gives zero.
            points = [
                {s: (abs(v) + 0.1) * k for s, v in witness.row.items()} for k in (0.937, 1.171)
            ]
            if all(value_at(start, point) == 0 for point in points):
                start = S.Zero
            try:
                yield form.xreplace({node: start + _increment(node, x)})
            except _NoIncrement:
                continue


@cache
def _increment(expr: Expr, x: Symbol) -> Expr:
    """expr(x) - expr(0)."""
    if not depends(expr, [x]):
        return S.Zero
    if expr.is_Add:
        return Add(*(_increment(term, x) for term in expr.args))
    start = expr.xreplace({x: S.Zero})
    if start == 0:
        return expr
    if expr.is_Mul:
        first, rest = expr.args[0], Mul(*expr.args[1:])
        return _increment(first, x) * rest + first.xreplace({x: S.Zero}) * _increment(rest, x)
    inner = expr.args[0]
    a = inner.xreplace({x: S.Zero})
    if expr.is_Pow and not depends(expr.exp, [x]):
        d, n = _increment(inner, x), expr.exp
        if not n.is_Integer:
            return start * expm1(n * log1p(d / a))
        powers = Add(*(inner**k * a ** (abs(n) - 1 - k) for k in range(abs(n))))
        return d * powers if n > 0 else -d * powers * expr * start
    if type(expr) not in _STEPS:
        raise _NoIncrement
    return _STEPS[type(expr)](a, _increment(inner, x))
