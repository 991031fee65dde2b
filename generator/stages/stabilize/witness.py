"""A point at which a form fails, which tells the rules where to act and in which direction."""

from functools import cache
from typing import Any

import mpmath
import numpy as np
from sympy import Add, Expr, Symbol

from ...algebra.calculus import symbols_in
from ...algebra.describe import conditions_of
from ...algebra.functions import Series, Where
from ...algebra.precise import Points, as_float, to_float
from ...algebra.trees import children
from ...ir.program import Precision
from .judge import Target, Trial, finite_stand_in


def known_sign(trial: Trial, x: Symbol) -> int:
    """1 or -1 if the piece lies on one side of zero, and otherwise 0."""
    for fact in conditions_of(trial.path):
        if fact.left == x and not symbols_in(fact.right):
            for side in (1, -1):
                if -side not in fact.signs and side * as_float(fact.right) >= 0:
                    return side
    return 0


class Witness:
    def __init__(self, target: Target, index: int, precision: Precision) -> None:
        self.target, trial = target, target.trial
        self.trial, self.inputs, self.row = trial, trial.inputs, trial.rows[index]
        self._index, self._precision = index, precision
        self._point = Points([finite_stand_in(self.row)])
        self.value = cache(self._value)

    def _value(self, expr: Expr) -> Any:
        return mpmath.mp.make_mpf(self._point.values(expr)[0])

    def is_wrong(self, expr: Expr) -> bool:
        """Whether the emulated value is off by more than a few units of rounding."""
        exact = to_float(self._point.values(expr)[0])
        found = float(self.trial.emulated(expr, self._precision)[self._index])
        limits = np.finfo(self._precision.value)
        return not abs(found - exact) <= 2 * float(limits.eps) * abs(exact) or abs(exact) > float(
            limits.max
        )

    def live(self, form: Expr) -> list[Expr]:
        """The subexpressions that are computed for this point, operands first."""
        seen: dict[Expr, None] = {}

        def visit(node: Expr) -> None:
            if node in seen or not node.args or not symbols_in(node) or isinstance(node, Series):
                return
            if isinstance(node, Where):
                visit(node.args[1] if self.value(node.args[0]) else node.args[2])
            else:
                for child in children(node):
                    visit(child)
                seen[node] = None

        visit(form)
        return list(seen)

    def cancelling(self, form: Expr) -> list[Expr]:
        """The sums that lose the most here, worst first."""
        losses = {}
        for node in self.live(form):
            if isinstance(node, Add):
                total, size = abs(self.value(node)), max(abs(self.value(t)) for t in node.args)
                if size > 1.5 * total:
                    losses[node] = size / total if total else mpmath.inf
        return sorted(losses, key=lambda node: -losses[node])[:3]
