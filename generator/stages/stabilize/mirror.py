"""One form in |x| for the two halves of an odd or even function, at half the cost."""

from collections.abc import Sequence

from sympy import Abs

from ...algebra.calculus import symbols_in
from ...algebra.functions import Product, sgn
from ...model import Form
from .judge import Target
from .witness import known_sign


def mirrored(
    forms: tuple[Form, ...], targets: Sequence[Target | None], margin: float
) -> tuple[Form, ...]:
    if len(targets) != 2 or targets[0] is None or targets[1] is None:
        return forms
    left, right = targets[0], targets[1]
    x, formula = right.trial.inputs[0], forms[1].formula
    if (known_sign(left.trial, x), known_sign(right.trial, x)) != (-1, 1) or x not in symbols_in(
        formula
    ):
        return forms
    reflected = right.formula.xreplace({x: -x})
    if left.formula not in (reflected, -reflected) or right.trial.cost(formula) < 4:
        return forms
    whole = formula.xreplace({x: Product(Abs(x))})
    if left.formula != reflected:
        whole = sgn(x) * whole
    for target in (left, right):
        target.refresh()
        if target.errors(whole).max() > margin:
            return forms
    return (Form(whole, (*forms[1].rules, "symmetry")),) * 2
