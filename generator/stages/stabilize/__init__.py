"""Derivation -> Stabilized: for each formula of each piece, a form that meets the contract.

The formula as derived is tried first. Where its emulated error is too large, the failing points
steer the rules in `search`, and `regimes` joins forms that each hold on part of the piece.
"""

from dataclasses import replace

import numpy as np

from ...algebra.numbers import exact
from ...algebra.precise import Points
from ...errors import SymactError
from ...model import Derivation, Form, Stabilized, Wrt
from . import grid
from .branching import with_reliable_tests
from .judge import Trial, finite_stand_in, on_path
from .mirror import mirrored
from .refusal import NoForm
from .solver import MARGIN, PieceSolver
from .tracing import is_traceable

NARROWINGS = 3


def stabilize(derivation: Derivation) -> Stabilized:
    try:
        return _stabilize(derivation)
    except NoForm as failure:
        fix = "write the formula another way"
        if domain := _domain_that_holds(derivation, failure):
            ends = ", ".join(f"{end:g}".replace("inf", "oo") for end in domain)
            fix += f", or give domain=({ends}), on which it holds"
        raise SymactError(failure.cause, fix, derivation.activation.location) from None


def _domain_that_holds(derivation: Derivation, failure: NoForm) -> tuple[float, float] | None:
    """Narrow the domain until every formula passes, so that the advice has been tried."""
    for _ in range(NARROWINGS):
        if (domain := failure.domain) is None:
            break
        narrowed = replace(derivation.activation, domain=(exact(domain[0]), exact(domain[1])))
        try:
            _stabilize(replace(derivation, activation=narrowed))
        except NoForm as next_failure:
            failure = next_failure
        else:
            return domain
    return None


def _stabilize(derivation: Derivation) -> Stabilized:
    activation, pieces = derivation.activation, derivation.pieces
    rows = grid.rows(activation, pieces)
    points = Points([finite_stand_in(row) for row in rows])
    solvers = []
    for index, piece in enumerate(pieces):
        live = [rows[i] for i in np.flatnonzero(on_path(points, piece.path, len(rows)))]
        solvers.append(PieceSolver(derivation, index, Trial(activation, piece.path, live)))
    forms = {}
    for wrt in derivation.formulas:
        found = tuple(solver.solve(wrt) for solver in solvers)
        forms[wrt] = mirrored(found, [solver.targets.get(wrt) for solver in solvers], MARGIN)
    half_forms: dict[Wrt, tuple[Form, ...]] = {}
    for x in activation.inputs:
        found = tuple(solver.for_half_precision((x,)) for solver in solvers)
        if any(
            form != solver.solved.get((x,), form)
            for form, solver in zip(found, solvers, strict=True)
        ):
            half_forms[(x,)] = found
    pieces = with_reliable_tests(activation, pieces, rows, MARGIN)
    traceable = is_traceable(pieces, forms[()], [solver.targets for solver in solvers])
    return Stabilized(activation, pieces, forms, traceable, half_forms)
