"""Last touches to a form: scaled roots, guards against 0 * inf, and limits at infinity."""

import math
from collections.abc import Iterator

import numpy as np
from sympy import Abs, Add, Expr, Mul, Poly, S, Symbol, cos, cosh, exp, log, oo, sin, sqrt

from ...algebra import functions as f
from ...algebra.calculus import symbols_in
from ...algebra.numbers import exact
from ...algebra.trees import bottom_up, depends, subexpressions
from ...ir.program import Precision
from .judge import Target, Trial
from .overflow import dominant_term
from .polynomials import split_off
from .witness import Witness, known_sign


def saturated_roots(form: Expr, trial: Trial) -> Expr:
    """sqrt(a x**2 + c) as sqrt(a) |x| once the square overflows, when c is far below rounding."""
    x = trial.inputs[0]
    side = known_sign(trial, x)

    def leading(power: Expr) -> Expr | None:
        """The coefficient of x**2, if this is a root of a quadratic in x."""
        if not (power.is_Pow and power.exp.is_Rational and power.exp.q == 2 and power.base.is_Add):
            return None
        if depends(power, trial.inputs[1:]) or not power.base.is_polynomial(x):
            return None
        quadratic = Poly(power.base, x)
        return quadratic.LC() if quadratic.degree() == 2 else None

    def saturate(node: Expr) -> Expr:
        if (a := leading(node)) is not None and node.exp is S.Half:
            return f.Where(f.Equal(node.base, oo), sqrt(a) * Abs(x), node)
        for part in node.args if node.is_Mul and x in node.args else ():
            if (a := leading(part)) is not None and part.exp == -S.Half:
                ratio = f.Where(f.Equal(part.base, oo), (side or f.sgn(x)) / sqrt(a), x * part)
                return node / x / part * ratio
        return node

    return bottom_up(form, saturate)


def scaled_roots(form: Expr, trial: Trial) -> Expr:
    """sqrt(x**2 + c) as sqrt((s x)**2 + c s**2) / s, with s small where x is large."""

    roots: dict[Expr, tuple[Expr, Expr, Symbol]] = {}

    def scale(node: Expr) -> Expr:
        for part in Mul.make_args(node) if node.is_Mul else ():
            # In x / sqrt(x**2 + c) the scale cancels, and the root's reciprocal stays normal.
            if part.is_Pow and part.base in roots and part.exp.is_negative:
                root, s, x = roots[part.base]
                if node.as_powers_dict().get(x, S.Zero).is_positive:
                    node = node / x * part.base * f.Product(s, x) / root
        if not (node.is_Pow and node.exp.is_Rational and node.exp.q == 2 and node.base.is_Add):
            return node
        inputs = [x for x in trial.inputs if depends(node, [x])]
        if (
            not inputs
            or not node.base.is_polynomial(*inputs)
            or Poly(node.base, *inputs).total_degree() != 2
        ):
            return node
        s = f.Scale(inputs[0] if len(inputs) == 1 else Add(*(Abs(x) / 2 for x in inputs)))
        terms = Add(*(_homogeneous(term, 2, s, inputs) for term in node.base.args))
        scaled = f.Product(sqrt(terms), 1 / s)
        roots[scaled] = sqrt(terms), s, inputs[0]
        return scaled**node.exp.p

    return bottom_up(form, scale)


def _homogeneous(term: Expr, degree: int, s: Expr, inputs: list[Symbol]) -> Expr:
    """`term` times s**degree, with one s paired with each linear factor."""
    coefficient, moving = split_off(term, inputs)
    for base, power in moving.as_powers_dict().items() if moving != 1 else ():
        own = Poly(base, *inputs).total_degree()
        if own == 1:
            coefficient *= f.Product(s, base) ** power
        else:
            coefficient *= Add(*(_homogeneous(t, own, s, inputs) for t in base.args)) ** power
        degree -= own * power
    return coefficient * s**degree


def guarded_products(form: Expr, trial: Trial) -> Expr:
    """Each product that meets 0 * inf, made 0 when its vanishing factor is.

    The factor that reaches zero decays exponentially or is a positive power, so it wins.
    """

    def guard(node: Expr) -> Expr:
        if not (node.is_Mul or isinstance(node, f.Product)) or not depends(node, trial.inputs):
            return node
        for precision in Precision:
            lost = np.isnan(trial.emulated(node, precision)) & trial.held_by[precision]
            for part in node.args if lost.any() else ():
                base = part.base if part.is_Pow and part.exp.is_Integer and part.exp > 0 else part
                # An input of exactly zero beats a logarithm, a root, and the other input.
                has_root = any(p.is_Pow and not p.exp.is_Integer for p in node.args)
                wins = base in trial.inputs and (
                    node.has(log) or has_root or len(trial.inputs) == 2
                )
                if (_may_vanish(base) or wins) and (
                    trial.emulated(base, precision)[lost] == 0
                ).any():
                    own = [x for x in trial.inputs if depends(base, [x])]
                    outside, inside = (
                        split_off(node, own) if node.is_Mul and not wins else (1, node)
                    )
                    return outside * f.Where(f.Equal(base, 0), 0, inside)
        return node

    return bottom_up(form, guard)


def _may_vanish(expr: Expr) -> bool:
    if expr.is_Pow and not expr.exp.is_Integer and not expr.exp.is_negative:
        return True
    kinds = exp | f.erfc | f.sigmoid | f.bell | f.softplus | cosh
    return any(isinstance(node, kinds) for node in subexpressions(expr))


def with_limits(form: Expr, target: Target, wrong: list[int]) -> Iterator[Expr]:
    """Ways to give the limit at the infinite points in `wrong`, the most general first."""
    trial = target.trial
    x = trial.inputs[0]
    limits = {trial.rows[i][x]: float(target.truth[i]) for i in wrong}
    is_far = f.Equal(Abs(x), oo)
    if symbols_in(form) != {x}:
        waves = [node for node in subexpressions(form) if isinstance(node, sin | cos)]
        yield form.xreplace({wave: wave.func(f.Finite(wave.args[0])) for wave in waves})
        witness = Witness(target, wrong[0], Precision.SINGLE)
        asymptote = _without_inverse_powers(next(dominant_term(target.formula, witness)), x)
        yield f.Where(is_far, asymptote, form)
        yield f.Where(f.Equal(x, exact(trial.rows[wrong[0]][x])), asymptote, form)
        inner = form.xreplace({x: f.Finite(x)})
        yield inner
        yield f.Where(is_far, f.Product(inner, oo), inner)
    if len(limits) == 2:
        at_top = exact(limits[math.inf])
        yield f.Where(is_far, at_top, form)
        yield f.Where(is_far, x if at_top is oo else at_top * f.sgn(x), form)
    for end, limit in limits.items():
        form = f.Where(f.Equal(x, exact(end)), exact(limit), form)
    yield form


def _without_inverse_powers(expr: Expr, x: Symbol) -> Expr:
    def vanishes(term: Expr) -> bool:
        moving = Mul.make_args(split_off(term, [x])[1])
        powers = [part.as_base_exp() for part in moving if part != f.sgn(x)]
        return bool(powers) and all(base in (x, Abs(x)) and n.is_negative for base, n in powers)

    def prune(node: Expr) -> Expr:
        return Add(*(term for term in node.args if not vanishes(term))) if node.is_Add else node

    return bottom_up(expr, prune)
