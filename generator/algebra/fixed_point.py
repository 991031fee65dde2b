"""The two parameter values that give a standard normal input zero mean and unit variance."""

from collections.abc import Mapping, Sequence
from typing import Any

from sympy import Expr, Symbol

from .quadrature import mp, standard_moments

MAX_INTEGRALS = 60
_STEP = 2.0**-26


class _OutOfWork(Exception):
    pass


def self_normalizing(
    formula: Expr,
    x: Symbol,
    values: Mapping[Symbol, float],
    unknowns: Sequence[Symbol],
    budget: int = MAX_INTEGRALS,
) -> dict[Symbol, float] | None:
    """Solve E f(Z) = 0 and E f(Z)**2 = 1 by Newton's method from `values`, or return None."""
    work = iter(range(budget))

    def miss(point: Sequence[float]) -> Any:
        if next(work, None) is None:
            raise _OutOfWork
        mean, square = standard_moments(
            formula, x, {**values, **dict(zip(unknowns, point, strict=True))}
        )
        # The root is linear in a scale factor, so Newton's steps are longer.
        return mp.matrix([mean, mp.sqrt(square) - 1])

    def newton_step(point: Sequence[float], error: Any) -> Any:
        columns = []
        for i, value in enumerate(point):
            moved = value + _STEP * max(abs(value), 1 / 16)
            columns.append((miss([*point[:i], moved, *point[i + 1 :]]) - error) / (moved - value))
        (a, c), (b, d) = columns
        if not abs(a * d - b * c) > 1e-14:
            raise _OutOfWork
        return mp.matrix([[d, -b], [-c, a]]) * error / (b * c - a * d)

    point = [float(values[symbol]) for symbol in unknowns]
    try:
        error = miss(point)
        while True:
            step = newton_step(point, error)
            while True:
                trial = [float(value + change) for value, change in zip(point, step, strict=True)]
                if mp.norm(error) < 1e-11:
                    return dict(zip(unknowns, trial, strict=True))
                if mp.norm(trial_error := miss(trial)) < mp.norm(error):
                    break
                step /= 3
            point, error = trial, trial_error
    except _OutOfWork:
        return None
