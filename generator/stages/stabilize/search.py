"""Finding a form of one target that meets the contract, by counted steps."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress

import numpy as np
from sympy import Expr, nan, zoo

from ...algebra.trees import subexpressions
from ...model import Form
from . import cancellation, increments, local_series, overflow
from .judge import Flags, Target
from .polynomials import TooManyTerms
from .regimes import Candidate, join
from .witness import Witness

Rule = Callable[[Expr, Witness], Iterator[Expr]]

IDENTITIES: dict[str, Rule] = {
    "polynomial division": cancellation.polynomial_division,
    "common denominator": cancellation.common_denominator,
    "conjugate": cancellation.conjugate,
    "reflection": cancellation.reflection,
    "exponentials": cancellation.exponentials,
    "offset": cancellation.offsets,
    "increment": increments.from_origin,
    "log1p": cancellation.logarithms,
    "dominant term": overflow.dominant_term,
    "derivative in 1/x": overflow.derivative_in_inverse,
    "distribution": overflow.distribution,
    "true division": overflow.true_division,
    "halved exponent": overflow.halved_exponent,
}
APPROXIMATIONS: dict[str, Rule] = {
    "series": local_series.series,
    "tail series": local_series.tail_series,
    "Gaussian tail": local_series.gaussian_tail,
}
# Applied to every form that fails, since they hide structure that the other rules need.
FINISHES = {"scaling": overflow.scaled_roots, "guard for 0 * inf": overflow.guarded_products}

GLOBAL_STEPS = 4
ROUNDS = 8
STEPS_A_ROUND = 6
# Counted in subexpressions of the forms looked at.
MAX_WORK = 12000
MAX_GROWTH = 4


class Search:
    def __init__(self, target: Target, seeds: Sequence[Form], margin: float) -> None:
        self.target, self.trial, self.margin = target, target.trial, margin
        self.seeds = seeds
        self.pool: dict[Expr, Candidate] = {}
        self._work = 0
        self._attempts: set[Hashable] = set()
        self._largest = MAX_GROWTH * len(subexpressions(target.formula)) + 40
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
        # The first step is taken even if a seed passes, in case it finds something cheaper.
        for seed in [self.pool[seed.formula] for seed in self.seeds if seed.formula in self.pool]:
            for row in self._representatives(np.flatnonzero(seed.failures))[:2]:
                self._apply(IDENTITIES, seed, row)
        for _ in range(GLOBAL_STEPS):
            if not self._passing():
                self._step(self._finite, None)
        for _ in range(ROUNDS):
            if self._passing():
                break
            uncovered = np.flatnonzero(
                np.all([c.failures for c in self.pool.values()], axis=0) & self._finite
            )
            joined = (
                self._middle(uncovered)
                if len(uncovered)
                else join(list(self.pool.values()), self.target)
            )
            if isinstance(joined, Form):
                wrong = np.flatnonzero(self._add(joined, joined).failures & self._finite)
                if not len(wrong):
                    break
                del self.pool[joined.formula]
                joined = self._middle(wrong)
            zone = (self._zones == self._zones[joined]).all(axis=1) & self._finite
            for _ in range(STEPS_A_ROUND):
                self._step(zone, joined)
                if any(not (c.failures & zone).any() for c in self.pool.values()):
                    break
        ranked = sorted(self.pool.values(), key=lambda c: self._rank(c, self._finite))
        return self._with_limits(ranked[0])

    def _passing(self) -> bool:
        return any(not (c.failures & self._finite).any() for c in self.pool.values())

    def _rank(self, candidate: Candidate, scope: Flags) -> tuple[int, int]:
        patches = int((candidate.failures & ~self._finite).sum())
        return int((candidate.failures & scope).sum()), candidate.cost + 3 * patches

    def _middle(self, indices: Sequence[int]) -> int:
        """A typical row of the zone that most of `indices` are in."""
        return self._representatives(indices)[0]

    def _representatives(self, indices: Sequence[int]) -> list[int]:
        zones: dict[tuple[int, ...], list[int]] = {}
        for index in sorted(indices, key=lambda i: self.trial.size[i]):
            zones.setdefault(tuple(self._zones[index]), []).append(int(index))
        return [rows[len(rows) // 2] for rows in sorted(zones.values(), key=len, reverse=True)]

    def _step(self, scope: Flags, stuck: int | None) -> None:
        """Apply every rule to the most promising form that has not been tried on its failures."""
        for candidate in sorted(self.pool.values(), key=lambda c: self._rank(c, scope)):
            rows = self._representatives(np.flatnonzero(candidate.failures & scope))[:3]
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
        if not self._is_new(rules, parent, row) or self._work > MAX_WORK:
            return
        self._attempts.add(self._attempt(rules, parent, row))
        errors = {
            p: self.target.errors_in(parent.form.formula, p)[row] for p in self.target.precisions
        }
        witness = Witness(self.target, row, max(errors, key=errors.__getitem__))
        for name, rule in rules.items():
            with suppress(TooManyTerms):
                for formula in rule(parent.bare.formula, witness):
                    self._consider(_after(parent.bare, name, formula))

    def _consider(self, bare: Form) -> None:
        nodes = subexpressions(bare.formula)
        self._work += len(nodes)
        if bare.formula in self.pool or (
            self.pool and (len(nodes) > self._largest or zoo in nodes or nan in nodes)
        ):
            return
        candidate = self._add(bare, bare)
        for name, finish in FINISHES.items():
            if candidate.failures.any():
                formula = finish(candidate.form.formula, self.trial)
                if formula != candidate.form.formula:
                    candidate = self._add(_after(candidate.form, name, formula), bare)

    def _add(self, form: Form, bare: Form) -> Candidate:
        if form.formula not in self.pool:
            failures = self.target.errors(form.formula) > self.margin
            self.pool[form.formula] = Candidate(
                form, bare, failures, self.target.cost(form.formula)
            )
        return self.pool[form.formula]

    def _with_limits(self, candidate: Candidate) -> Form:
        wrong = np.flatnonzero(candidate.failures & ~self._finite).tolist()
        if wrong and not (candidate.failures & self._finite).any():
            for formula in overflow.with_limits(candidate.form.formula, self.target, wrong):
                if self.target.errors(formula).max() <= self.margin:
                    return _after(candidate.form, "limit at infinity", formula)
        return candidate.form


def _after(form: Form, rule: str, formula: Expr) -> Form:
    return Form(formula, tuple(dict.fromkeys((*form.rules, rule))))
