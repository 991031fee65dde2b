"""Making the tests between pieces reliable: one that overflows would choose the wrong piece."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...algebra.functions import Condition
from ...algebra.precise import Points
from ...algebra.trees import Path, depends
from ...errors import SymactError
from ...model import Activation, Form, Piece
from .grid import Row
from .judge import PERIODIC_REACH, Target, Trial, finite_stand_in, on_path
from .search import Search


def with_reliable_tests(
    activation: Activation, pieces: Sequence[Piece], rows: Sequence[Row], margin: float
) -> tuple[Piece, ...]:
    points = Points([finite_stand_in(row) for row in rows])
    tests: dict[tuple[Path, Condition], Condition] = {}
    for piece in pieces:
        for depth, (test, _) in enumerate(piece.path):
            before = piece.path[:depth]
            if (before, test) not in tests:
                tests[before, test] = test
                if not test.left.is_Symbol and depends(test, activation.inputs):
                    live = [
                        rows[i] for i in np.flatnonzero(on_path(points, before, len(rows))).tolist()
                    ]
                    if live:
                        tests[before, test] = _reliable(
                            test, Trial(activation, before, live), margin
                        )

    def repaired(path: Path) -> Path:
        return tuple((tests[path[:i], test], taken) for i, (test, taken) in enumerate(path))

    return tuple(replace(piece, path=repaired(piece.path)) for piece in pieces)


def _reliable(test: Condition, trial: Trial, margin: float) -> Condition:
    difference = test.left - test.right
    target = Target(trial, difference, order=0, has_limits=False)
    target.excuse(trial.activation.variables)
    target.relax()
    clear = np.abs(target.truth) > 2e-6 * target.scale + 1e-30
    clear &= ~trial.rounds_to_zero(difference)
    clear &= ~trial.far_from_defaults & (trial.size <= target.reach)

    for phase in target.phases:
        clear &= np.abs(trial.exact(phase)) <= PERIODIC_REACH

    def misleads(condition: Condition) -> bool:
        return any(
            ((trial.emulated(condition, p) != trial.exact(test)) & clear & trial.held_by[p]).any()
            for p in target.precisions
        )

    if not misleads(test):
        return test
    form = Search(target, [Form(difference)], margin).run()
    if misleads(stable := type(test)(form.formula, 0)):
        cause = (
            f"the test {test} in {trial.activation.name} cannot be made reliable for every input"
        )
        fix = "write it another way, or give a narrower domain=(low, high)"
        raise SymactError(cause, fix, trial.activation.location)
    return stable
