"""Finding a form of one target that meets the contract, by counted steps."""

from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np
from sympy import Expr, log, nan, zoo

from ...algebra.functions import Series, Where, log1p
from ...algebra.trees import depends, subexpressions
from ...model import Form
from . import cancellation, finishes, increments, local_series, overflow
from .judge import Flags, Target
from .polynomials import MAX_TERMS, TooManyTerms
from .regimes import Candidate, join
from .witness import Witness

Rule = Callable[[Expr, Witness], Iterator[Expr]]

IDENTITIES: dict[str, Rule] = {
    "derivative in 1/x": overflow.derivative_in_inverse,
    "polynomial division": cancellation.polynomial_division,
    "common denominator": cancellation.common_denominator,
    "signed sizes": cancellation.signed_sizes,
    "conjugate": cancellation.conjugate,
    "reflection": cancellation.reflection,
    "exponentials": cancellation.exponentials,
    "offset": cancellation.offsets,
    "multiple angles": cancellation.multiple_angles,
    "increment": increments.from_origin,
    "log1p": cancellation.logarithms,
    "dominant term": overflow.dominant_term,
    "split logarithm": overflow.split_logarithm,
    "distribution": overflow.distribution,
    "balanced product": overflow.balanced_products,
    "true division": overflow.true_division,
    "halved exponent": overflow.halved_exponent,
}
APPROXIMATIONS: dict[str, Rule] = {
    "series": local_series.series,
    "tail series": local_series.tail_series,
    "series in an exponential": local_series.exponential_series,
    "Gaussian tail": local_series.gaussian_tail,
}
# Applied to every form that fails, since they hide structure that the other rules need.
ROOT_FINISHES = {"saturated root": finishes.saturated_roots, "scaling": finishes.scaled_roots}

GLOBAL_STEPS = 4
ROUNDS = 8
STEPS_A_ROUND = 8
# Counted in subexpressions of the forms looked at.
MAX_WORK = 12000
MAX_GROWTH = 4
# An identity is preferred to a series that costs about as much.
SERIES_PENALTY = 8


class Search:
    def __init__(self, target: Target, seeds: Sequence[Form], margin: float) -> None:
        self.target, self.trial, self.margin = target, target.trial, margin
        self.seeds = seeds
        self.pool: dict[Expr, Candidate] = {}
        self._work, self._budget = 0, MAX_WORK // 3 if target.is_ambitious else MAX_WORK
        self._attempts: set[Hashable] = set()
        self._largest = MAX_GROWTH * len(subexpressions(target.formula)) + 40
        nodes = subexpressions(target.formula)
        self._budget *= max(1, len(nodes) // 60)
        self._own_conditions = {node.args[0] for node in nodes if isinstance(node, Where)}
        calls = [node for node in nodes if node.is_Function and depends(node, self.trial.inputs)]
        parts = (call if isinstance(call, log | log1p) else call.args[0] for call in calls)
        self._parts = [
            part
            for part in dict.fromkeys(parts)
            if part != target.formula and not part.is_polynomial(*self.trial.inputs)
        ]
        self._finite = ~self.trial.at_infinity
        # Rows in one zone tend to fail for one reason: the same signs, and sizes of one class.
        columns = [self.trial.columns[x] for x in self.trial.inputs]
        sizes = [np.digitize(np.abs(column), [0.5, 4, 1e9]) for column in columns]
        self._zones = np.transpose(
            [np.where(s, np.sign(c) * s, 0) for c, s in zip(columns, sizes, strict=True)]
        )

    def run(self) -> Form:
        """A form that passes, or else the one that fails least."""
        for seed in self.seeds:
            self._consider(seed)
        # This is done even if a seed passes, in case it finds something cheaper.
        for start in [self.pool[seed.formula] for seed in self.seeds if seed.formula in self.pool]:
            for row in self._representatives(start.failures)[:2]:
                self._apply(IDENTITIES, start, row)
        # One form for the whole piece is cheaper to run than several, where that matters.
        for _ in range(GLOBAL_STEPS if self.target.order < 2 else 0):
            if not self._passing() and self._work < MAX_WORK / 4:
                self._step(self._finite, None)
        if self._passing() and self.target.order < 2:
            self._join(among=lambda c: (c.failures & self._finite).any())
        for _ in range(ROUNDS):
            if self._passing() or (stuck := self._join()) is None:
                break
            zone = (self._zones == self._zones[stuck]).all(axis=1) & self._finite
            for step in range(STEPS_A_ROUND):
                # A long chain of small gains can hide a short cure, so every other step is shallow.
                self._step(zone, stuck, shallow=step % 2 == 0)
                if any(not (c.failures & zone).any() for c in self.pool.values()):
                    break
        else:
            self._join()
        ranked = sorted(self.pool.values(), key=lambda c: self._rank(c, self._finite))
        return self._with_limits(self._pruned(ranked[0]))

    def _join(self, among: Callable[[Candidate], object] = bool) -> int | None:
        """Add a form made of regimes, or else return a row that stands in the way."""
        candidates = list(filter(among, self.pool.values()))
        uncovered = np.all([c.failures for c in candidates], axis=0) & self._finite
        if uncovered.any():
            return self._representatives(uncovered)[0]
        joined = join(candidates, self.target)
        if not isinstance(joined, Form):
            return joined
        wrong = (self.target.errors(joined.formula) > self.margin) & self._finite
        if wrong.any():
            return self._representatives(wrong)[0]
        self._add(joined, joined)
        return None

    def _passing(self) -> bool:
        return any(not (c.failures & self._finite).any() for c in self.pool.values())

    def _rank(self, candidate: Candidate, scope: Flags) -> tuple[int, float]:
        patches = int((candidate.failures & ~self._finite).sum())
        return int((candidate.failures & scope).sum()), candidate.cost + 3 * patches

    def _representatives(self, rows: Flags) -> list[int]:
        """A typical one of `rows` from each zone, the zone with the most of them first."""
        zones: dict[tuple[int, ...], list[int]] = {}
        for index in sorted(np.flatnonzero(rows).tolist(), key=lambda i: self.trial.size[i]):
            zones.setdefault(tuple(self._zones[index]), []).append(int(index))
        return [rows[len(rows) // 2] for rows in sorted(zones.values(), key=len, reverse=True)]

    def _step(self, scope: Flags, stuck: int | None, shallow: bool = False) -> None:
        """Apply every rule to the most promising form that has not been tried on its failures."""
        ranked = sorted(self.pool.values(), key=lambda c: self._rank(c, scope))
        for candidate in sorted(ranked, key=lambda c: shallow * len(c.bare.rules)):
            rows = self._representatives(candidate.failures & scope)[:3]
            if stuck is not None and candidate.failures[stuck]:
                rows = [stuck]
            rows = [row for row in rows if self._is_new(APPROXIMATIONS, candidate, row)]
            for rules in (IDENTITIES, APPROXIMATIONS):
                for row in rows:
                    self._apply(rules, candidate, row)
                if self._passing():
                    return
            if rows:
                return

    def _attempt(self, rules: dict[str, Rule], parent: Candidate, row: int) -> Hashable:
        """The same for rows so alike that a second witness would show nothing new."""
        size = self.trial.size[row]
        octave = round(2 * float(np.log2(size))) if 0.2 < size < 200 else None
        return tuple(rules), parent.bare.formula, tuple(self._zones[row]), octave

    def _is_new(self, rules: dict[str, Rule], parent: Candidate, row: int) -> bool:
        return self._attempt(rules, parent, row) not in self._attempts

    def _apply(self, rules: dict[str, Rule], parent: Candidate, row: int) -> None:
        if not self._is_new(rules, parent, row) or self._work > self._budget:
            return
        self._attempts.add(self._attempt(rules, parent, row))
        errors = {
            p: self.target.errors_in(parent.form.formula, p)[row] for p in self.target.precisions
        }
        witness = Witness(self.target, row, max(errors, key=errors.__getitem__))
        for name, rule in rules.items():
            try:
                for formula in rule(parent.bare.formula, witness):
                    self._consider(_after(parent.bare, name, formula))
            except TooManyTerms:
                self._work += MAX_TERMS

    def _consider(self, bare: Form) -> None:
        nodes = subexpressions(bare.formula)
        self._work += len(nodes)
        if bare.formula in self.pool or (
            self.pool and (len(nodes) > self._largest or zoo in nodes or nan in nodes)
        ):
            return
        candidate = self._add(bare, bare)
        if (candidate.failures & self._finite).any():
            candidate = self._add(self._with_repaired_calls(bare), bare)
        if not candidate.failures.any():
            return
        finished = [
            self._add(
                _after(candidate.form, name, finish(candidate.form.formula, self.trial)), bare
            )
            for name, finish in ROOT_FINISHES.items()
        ]
        for version in {each.form.formula: each for each in finished}.values():
            if version.failures.any():
                guarded = finishes.guarded_products(version.form.formula, self.trial)
                self._add(_after(version.form, "guard for 0 * inf", guarded), bare)

    def _with_repaired_calls(self, form: Form) -> Form:
        """With each logarithm or function argument that fails on its own solved on its own.

        Otherwise every such call would multiply the number of regimes that the whole needs.
        """
        repairs = {part: self._repair(part) for part in self._parts if form.formula.has(part)}
        repairs = {part: fixed for part, fixed in repairs.items() if fixed.rules}
        formula = form.formula.xreplace({part: fixed.formula for part, fixed in repairs.items()})
        rules = [*form.rules, *(rule for fixed in repairs.values() for rule in fixed.rules)]
        return Form(formula, tuple(dict.fromkeys(rules)))

    def _repair(self, part: Expr) -> Form:
        if part not in self.trial.repairs:
            target = Target(self.trial, part, order=0, has_limits=False)
            target.excuse(self.trial.activation.variables)
            form = Form(part)
            if target.errors(part).max() > self.margin:
                found = Search(target, [form], self.margin).run()
                form = found if target.errors(found.formula).max() <= self.margin else form
            self.trial.repairs[part] = form
        return self.trial.repairs[part]

    def _pruned(self, candidate: Candidate) -> Candidate:
        """Without the switches that later rules made needless."""
        for node in subexpressions(candidate.form.formula):
            # A switch of the definition's own is not an identity, and must stay.
            if isinstance(node, Where) and node.args[0] not in self._own_conditions:
                formula = candidate.form.formula.xreplace({node: node.args[2]})
                simpler = Form(formula, candidate.form.rules)
                failures = self.target.errors(formula) > self.margin
                if formula != candidate.form.formula and not (failures & ~candidate.failures).any():
                    return self._pruned(self._add(simpler, simpler))
        return candidate

    def _add(self, form: Form, bare: Form) -> Candidate:
        if form.formula not in self.pool:
            failures = self.target.errors(form.formula) > self.margin
            self.pool[form.formula] = Candidate(
                form,
                bare,
                failures,
                self.target.cost(form.formula) + SERIES_PENALTY * form.formula.has(Series),
            )
        return self.pool[form.formula]

    def _with_limits(self, candidate: Candidate) -> Form:
        wrong = np.flatnonzero(candidate.failures & ~self._finite).tolist()
        if wrong and not (candidate.failures & self._finite).any():
            for formula in finishes.with_limits(candidate.form.formula, self.target, wrong):
                if self.target.errors(formula).max() <= self.margin:
                    return _after(candidate.form, "limit at infinity", formula)
        return candidate.form


def _after(form: Form, rule: str, formula: Expr) -> Form:
    return Form(formula, tuple(dict.fromkeys((*form.rules, rule))))
