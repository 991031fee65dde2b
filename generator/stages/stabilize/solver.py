"""Solving one piece: each of its formulas in turn, searching and probing until a form holds."""

import numpy as np
from sympy import nan

from ...algebra.calculus import derivative
from ...algebra.recognise import recognise
from ...algebra.trees import is_plain_formula
from ...model import Derivation, Form, Wrt
from .judge import Target, Trial
from .probe import Probe
from .refusal import NoForm
from .search import Search

# The share of the allowed error that a form may use on the grid, and at the worst point that the
# probe finds. The rest is for the points in between, and for hardware that rounds otherwise.
MARGIN, PROBE_MARGIN = 0.7, 0.8
# For a formula that cannot be had with that much to spare.
LAST_MARGIN = 0.98
PROBES = 4
# Float16 is allowed a unit in its last place, of which rounding takes half and leaves 2**-12.
HALF_SLACK = 2e-4
# The saving, in multiplications, that pays for a second version of the slopes.
WORTH_A_HALF_FORM = 6


class PieceSolver:
    def __init__(self, derivation: Derivation, index: int, trial: Trial) -> None:
        self.formulas = {wrt: formulas[index] for wrt, formulas in derivation.formulas.items()}
        self.trial, self.activation = trial, derivation.activation
        self.targets: dict[Wrt, Target] = {}
        self.solved: dict[Wrt, Form] = {}
        self._probe: Probe | None = None

    def solve(self, wrt: Wrt) -> Form:
        formula = self.formulas[wrt]
        # A piece that no judged parameter value reaches has nothing to be judged on.
        if not self.trial.rows or formula is nan:
            return Form(formula)
        has_limits = wrt in ((), self.activation.inputs)
        target = self.targets[wrt] = Target(self.trial, formula, len(wrt), has_limits)
        target.companions = [
            f.formula for other, f in self.solved.items() if len(other) == len(wrt) < 2
        ]
        if wrt and (x := wrt[0]) in self.activation.inputs:
            target.origin = self.formulas[tuple(v for v in wrt if v != x)], x, wrt.count(x)
        if wrt and target.reach < np.inf:
            target.has_limits = False
        self.solved[wrt] = self._solve(wrt, target) if formula.args else Form(formula)
        return self.solved[wrt]

    def for_half_precision(self, wrt: Wrt) -> Form:
        """The formula as derived, if that is cheaper and a 16-bit result hides its error."""
        if wrt not in self.solved:
            return Form(self.formulas[wrt])
        target, form = self.targets[wrt], self.solved[wrt]
        if target.cost(target.formula) + WORTH_A_HALF_FORM > target.cost(form.formula):
            return form
        assert self._probe
        target.slack = HALF_SLACK
        self.trial.add(self._probe.suspects(target.formula, target, PROBE_MARGIN))
        target.refresh()
        passes = target.errors(target.formula).max() <= LAST_MARGIN
        target.slack = 0
        return Form(target.formula) if passes else form

    def _solve(self, wrt: Wrt, target: Target) -> Form:
        form, margin = Form(target.formula), MARGIN
        variables = self.activation.variables
        if len(wrt) < 2:
            orders = [tuple(sorted((*wrt, v), key=variables.index)) for v in variables]
            target.excuse(variables, [self.formulas[order] for order in orders])
        for probes in range(PROBES, -1, -1):
            form, margin = self._search(wrt, target, form, margin)
            self._probe = self._probe or Probe(self.trial)
            suspects = self._probe.suspects(form.formula, target, PROBE_MARGIN) if probes else []
            if not suspects:
                break
            self.trial.add(suspects)
            target.refresh()
            if target.errors(form.formula).max() <= max(margin, PROBE_MARGIN):
                break
        return form

    def _search(self, wrt: Wrt, target: Target, form: Form, margin: float) -> tuple[Form, float]:
        def passes() -> bool:
            return bool(target.errors(form.formula).max() <= margin)

        # Third derivatives are costly, so they are only taken when an error needs their excuse.
        for symbols in (self.activation.inputs, self.activation.parameters):
            if not passes():
                target.excuse(symbols)
        if passes():
            return form, margin
        seeds = [Form(target.formula), *self._from_lower_order(wrt), form]
        form = Search(target, seeds, margin).run()
        if not passes() and target.is_ambitious:
            target.relax()
            form = Search(target, seeds, margin).run()
        if not passes() and margin < LAST_MARGIN:
            margin = LAST_MARGIN
            form = form if passes() else Search(target, [*seeds, form], margin).run()
        if not passes():
            raise NoForm(target, wrt, form.formula)
        return form, margin

    def _from_lower_order(self, wrt: Wrt) -> list[Form]:
        """The derivative of a form that worked, which often works too, and shares its parts."""
        lower = self.solved.get(wrt[:-1]) if wrt else None
        if lower is None or not lower.rules or not is_plain_formula(lower.formula):
            return []
        return [Form(recognise(derivative(lower.formula, wrt[-1])), lower.rules)]
