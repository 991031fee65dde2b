"""One form in |x| for the two halves of an odd or even function, at half the cost."""

from collections.abc import Sequence

from sympy import Abs

from ...algebra.functions import Product, sgn
from ...algebra.trees import depends
from ...model import Form
from .judge import Target
from .witness import known_sign


def mirrored(
    forms: Sequence[Form], targets: Sequence[Target | None], margin: float
) -> tuple[Form, ...]:
    """`forms`, with each pair of pieces that mirror one another sharing one."""
    shared = list(forms)
    for i in range(len(forms) // 2):
        left, right = targets[i], targets[-1 - i]
        if left and right and (form := _for_both(forms[-1 - i], left, right, margin)):
            shared[i] = shared[-1 - i] = form
    return tuple(shared)


def _for_both(form: Form, left: Target, right: Target, margin: float) -> Form | None:
    x = right.trial.inputs[0]
    reflected = right.formula.xreplace({x: -x})
    sides = known_sign(left.trial, x), known_sign(right.trial, x)
    if sides != (-1, 1) or left.formula not in (reflected, -reflected):
        return None
    if not depends(form.formula, [x]) or right.trial.cost(form.formula) < 4:
        return None
    # The Product keeps SymPy from simplifying the Abs away again.
    whole = form.formula.xreplace({x: Product(Abs(x))})
    if left.formula != reflected:
        whole = sgn(x) * whole
    for target in (left, right):
        target.refresh()
        if target.errors(whole).max() > margin:
            return None
    return Form(whole, (*form.rules, "symmetry"))
