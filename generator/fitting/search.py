"""Minimising the largest error, with a preference for small and for zero coefficients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from .numpy_form import Array

STARTS = 12
# A coefficient of size 1 / RIDGE is as unwelcome as the error itself.
RIDGE = 0.1
# What a simpler answer may add to the score.
SLACK = 1.1
EXACT = 1e-10


@dataclass(frozen=True)
class Problem:
    errors: Callable[[Array], Array]
    start: Array
    lowest: Array
    # The name of the vector that each value is in, or "" for a scalar.
    vectors: Array

    @property
    def is_coefficient(self) -> Array:
        """These are drawn to zero, and scalars to their start."""
        return self.vectors != ""

    def distance(self, values: Array) -> Array:
        return np.where(self.is_coefficient, values, values - self.start)

    def worst(self, values: Array) -> float:
        return float(np.abs(self.errors(values)).max())

    def score(self, values: Array) -> float:
        return self.worst(values) * float(
            np.hypot(1, RIDGE * np.linalg.norm(self.distance(values)))
        )


def search(problem: Problem) -> Array:
    can_vanish = problem.is_coefficient & (problem.lowest < 0)
    # Where one coefficient is an exact fit, so is that times any (1 + x**2) / (1 + x**2).
    for alone in np.eye(len(can_vanish), dtype=bool)[can_vanish]:
        start = np.where(can_vanish, alone, problem.start)
        if problem.worst(found := _descend(problem, start, alone | ~can_vanish, (2, 2))) < EXACT:
            return found
    free = np.ones(len(can_vanish), dtype=bool)
    rough = [_descend(problem, start, free, (2, 4)) for start in _starts(problem)]
    fine = [_descend(problem, start, free) for start in sorted(rough, key=problem.score)[:3]]
    return _with_fewer_signs(problem, _pruned(problem, min(fine, key=problem.score), can_vanish))


def nearest(problem: Problem) -> Array:
    """Plain least squares, from the start."""
    bounds = problem.lowest, np.inf
    return least_squares(problem.errors, problem.start, bounds=bounds, x_scale="jac").x


def _starts(problem: Problem) -> Iterator[Array]:
    yield problem.start
    random = np.random.default_rng(0)
    # A high power's coefficient has to be small.
    nudged = problem.start + 1e-6 * np.eye(len(problem.start))
    rates = [np.median(np.abs(problem.errors(v) - problem.errors(problem.start))) for v in nudged]
    scales = 1 / np.maximum(1, 1e7 * np.array(rates))
    for i in range(1, STARTS):
        noise = random.normal(size=len(scales)) * (0.1, 0.5, 1.5)[i % 3] * scales ** (i % 2)
        moved = np.where(problem.is_coefficient, 0, problem.start) + noise
        yield np.where(moved > problem.lowest, moved, problem.start * np.exp(noise))


def _pruned(problem: Problem, best: Array, can_vanish: Array) -> Array:
    """With a zero wherever that costs little, so that the fit has the target's symmetry."""
    bar = problem.score(best) * SLACK + EXACT
    free = np.ones(len(best), dtype=bool)
    for i in np.argsort(np.abs(best), kind="stable"):
        others = free & (np.arange(len(best)) != i)
        if can_vanish[i] and others.any():
            trial = _descend(problem, np.where(others | ~free, best, 0), others)
            if problem.score(trial) <= bar:
                best, free = trial, others
    return best


def _with_fewer_signs(problem: Problem, best: Array) -> Array:
    """Inside an Abs a sign is arbitrary."""
    for chosen in (
        *(problem.vectors == name for name in problem.vectors),
        *np.eye(len(best), dtype=bool),
    ):
        flipped = np.where(chosen, np.abs(best), best)
        if np.array_equal(problem.errors(flipped), problem.errors(best)):
            best = flipped
    return best


def _descend(
    problem: Problem, values: Array, free: Array, powers: tuple[int, ...] = (2, 4, 12, 32)
) -> Array:
    """Least squares on rising powers of the error, which tend to its maximum."""

    def placed(moving: Array) -> Array:
        whole = values.copy()
        whole[free] = moving
        return whole

    def residuals(moving: Array, power: int, unit: float) -> Array:
        whole = placed(moving)
        errors = np.clip(problem.errors(whole) / unit, -1e3, 1e3)
        raised = errors * np.abs(errors) ** (power / 2 - 1) / np.sqrt(len(errors))
        ridge = RIDGE * np.sqrt(power / 2 * level) * problem.distance(whole)
        return np.concatenate([raised, ridge])

    candidates = [values]
    for power in powers:
        errors = np.abs(problem.errors(values))
        unit = float(errors.max())
        if unit < EXACT / 1000:
            break
        # The ridge is in proportion to the error, so it never keeps a fit from being exact.
        level = float(np.mean((errors / unit) ** power)) * (1e-6 if power == 2 else 1)
        found = least_squares(
            residuals,
            values[free],
            bounds=(problem.lowest[free], np.inf),
            args=(power, unit),
            x_scale="jac",
            max_nfev=100,
            ftol=1e-4,
            gtol=None,
        )
        values = placed(found.x)
        candidates.append(values)
    return min(candidates, key=problem.score)
