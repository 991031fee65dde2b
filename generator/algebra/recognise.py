"""Finding sigmoid, softplus, tanh, expm1, log1p and erfc in a formula, however it spells them.

Each rewrite is an identity. It matters most before differentiating: the slope of a sigmoid is
tame, and that of 1 / (1 + exp(-x)) is inf / inf.
"""

from collections.abc import Callable
from functools import lru_cache

import sympy
from sympy import Add, Expr, Mul, Rational, S, cos, cosh, erf, exp, log, sin, sinh, tanh

from .calculus import symbols_in
from .functions import bell, erfc, expm1, log1p, sigmoid, softplus
from .precise import as_float
from .trees import children, rebuilt

# By (f, power, k): what 1 + k * f(u)**power equals.
_ONE_PLUS: dict[tuple[type, int, Expr], Callable[[Expr], Expr]] = {
    (exp, 1, -1): lambda u: -expm1(u),
    (expm1, 1, 1): exp,
    (erf, 1, 1): lambda u: erfc(-u),
    (erf, 1, -1): erfc,
    (erfc, 1, -1): erf,
    (erfc, 1, Rational(-1, 2)): lambda u: erfc(-u) / 2,
    (tanh, 1, 1): lambda u: 2 * sigmoid(2 * u),
    (tanh, 1, -1): lambda u: 2 * sigmoid(-2 * u),
    (tanh, 2, -1): lambda u: 4 * bell(2 * u),
    (sigmoid, 1, -1): lambda u: sigmoid(-u),
    (sigmoid, 1, -2): lambda u: -tanh(u / 2),
    (cos, 1, -1): lambda u: 2 * sin(u / 2) ** 2,
    (cos, 1, 1): lambda u: 2 * cos(u / 2) ** 2,
    (cos, 2, -1): lambda u: sin(u) ** 2,
    (sin, 2, -1): lambda u: cos(u) ** 2,
    (cosh, 1, -1): lambda u: -2 * sinh(u / 2) ** 2,
}


@lru_cache(maxsize=1 << 16)
def recognise(expr: Expr) -> Expr:
    if not symbols_in(expr) or not expr.args:
        return expr
    expr = rebuilt(expr, [recognise(child) for child in children(expr)])
    if expr.is_Add:
        return _in_sum(expr)
    if expr.is_Mul:
        return _in_product(expr)
    if expr.is_Pow:
        return _in_power(expr)
    if isinstance(expr, log):
        return _in_log(expr.args[0])
    if isinstance(expr, sympy.erfc):
        return erfc(*expr.args)
    return expr


def _split_exp(term: Expr) -> tuple[Expr, Expr]:
    """`term` as (c, u), with term = c * exp(u)."""
    factors = Mul.make_args(term)
    exponentials = [f for f in factors if isinstance(f, exp)]
    rest = Mul(*(f for f in factors if not isinstance(f, exp)))
    return rest, Add(*(f.args[0] for f in exponentials))


def _as_logistic(expr: Expr) -> tuple[Expr, Expr, Expr] | None:
    """`expr` as (c, p, u), with expr = c * exp(p) * (1 + exp(u))."""
    if not expr.is_Add or len(expr.args) != 2:
        return None
    (a, p), (b, q) = sorted(map(_split_exp, expr.args), key=lambda term: term[1] != 0)
    ratio = b / a
    if not symbols_in(q - p) or symbols_in(ratio) or not ratio.is_positive:
        return None
    # A large log(ratio) would round away the digits of a small exponent.
    return (a, p, q - p + log(ratio)) if 1 / 4 <= as_float(ratio) <= 4 else None


def _in_sum(expr: Expr) -> Expr:
    terms = {}
    for term in expr.args:
        number, rest = term.as_coeff_Mul()
        terms[frozenset(Mul.make_args(rest)) - {S.One}] = number, term
    exponentials: dict[tuple[frozenset[Expr], Expr], tuple[Expr, Expr]] = {}
    for factors, (number, term) in terms.items():
        for factor in (f for f in Mul.make_args(term) if symbols_in(f)):
            cofactors = factors - {factor}
            base, power = factor.args if factor.is_Pow else (factor, 1)
            if cofactors in terms:
                weight, partner = terms[cofactors]
                if rule := _ONE_PLUS.get((type(base), power, number / weight)):
                    return recognise(expr - term - partner + partner * rule(base.args[0]))
            if isinstance(factor, exp):
                if (cofactors, -number) in exponentials:
                    partner, p = exponentials[cofactors, -number]
                    q = factor.args[0]
                    pair = 2 * term / factor * sinh(q) if p + q == 0 else -partner * expm1(q - p)
                    return recognise(expr - term - partner + pair)
                exponentials[cofactors, number] = term, factor.args[0]
            if isinstance(factor, softplus):
                # softplus(u) - u = softplus(-u), where all of u is there to subtract.
                weight, u = term / factor, factor.args[0]
                linear = [-weight * part for part in Add.make_args(u)]
                if all(part in expr.args for part in linear):
                    return recognise(expr - term - Add(*linear) + weight * softplus(-u))
    return expr


def _in_power(expr: Expr) -> Expr:
    base, power = expr.args
    if isinstance(base, cosh) and power.is_Integer and power < 0 and power % 2 == 0:
        return (4 * bell(2 * base.args[0])) ** (-power / 2)
    if not power.is_Rational and not symbols_in(base) and base.is_positive:
        return exp(power * log(base))
    logistic = _as_logistic(base)
    if not power.is_Integer:
        if isinstance(base, sigmoid | exp) or (logistic and logistic[0].is_positive):
            return exp(power * _in_log(base))
        return expr
    if logistic is None or power > 0:
        return expr
    scale, p, u = logistic
    return _in_product(scale**power * exp(p * power) * sigmoid(-u) ** -power)


def _in_product(expr: Expr) -> Expr:
    rest, exponent = _split_exp(expr)
    powers = dict(factor.as_base_exp() for factor in Mul.make_args(rest))

    def has(factor: Expr, sign: int = 1) -> bool:
        return powers.get(factor, S.Zero).is_Integer and powers.get(factor, 0) * sign > 0

    for base in powers:
        if isinstance(base, sinh) and has(base) and has(cosh(base.args[0]), -1):
            return _in_product(expr / base * cosh(base.args[0]) * tanh(base.args[0]))
        if not (isinstance(base, sigmoid) and has(base)):
            continue
        u = base.args[0]
        partners = {
            sigmoid(-u): bell(u),
            expm1(-u): -tanh(u / 2),
            expm1(u): tanh(u / 2) * exp(u),
        }
        for partner, product in partners.items():
            if has(partner):
                return _in_product(expr / base / partner * product)
        half = sinh(u / 2).as_coeff_Mul()
        if has(half[1]):
            return _in_product(expr / base / half[1] * half[0] * tanh(u / 2) * exp(u / 2) / 2)
        # exp(-u) * sigmoid(u) = sigmoid(-u), where that leaves less of the exponential.
        times = (exponent / -u).cancel() if symbols_in(exponent) == symbols_in(u) else S.Zero
        if times.is_Rational and times >= 1:
            return _in_product(rest / base * sigmoid(-u) * exp(exponent + u))
    return rest * exp(exponent)


def _in_log(u: Expr) -> Expr:
    if (logistic := _as_logistic(u)) and logistic[0].is_positive:
        scale, p, inner = logistic
        return log(scale) + p + softplus(inner)
    if u.is_Add and S.One in u.args:
        return log1p(u - 1)
    if isinstance(u, sigmoid):
        return -softplus(-u.args[0])
    if isinstance(u, exp):
        return u.args[0]
    if u.is_Pow and u.base.is_positive:
        return u.exp * _in_log(u.base)
    if u.is_Mul and all(f.is_positive for f in u.args) and u.has(exp, sigmoid):
        return Add(*map(_in_log, u.args))
    return log(u)
