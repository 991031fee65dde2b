"""Joining forms that each work on part of a piece. All are identities, so any switch is safe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from sympy import Abs, Expr, Rational, S

from ...algebra.calculus import symbols_in
from ...algebra.functions import Above, Below, Condition, Where, sgn
from ...algebra.trees import depends, subexpressions
from ...model import Form
from .judge import Flags, Floats, Target

MAX_REGIMES = 6


@dataclass(frozen=True)
class Candidate:
    form: Form
    # The form before guards and scaling were added, which is what further rules work on.
    bare: Form
    failures: Flags
    cost: float


@dataclass(frozen=True)
class _Key:
    """Something to switch on."""

    expr: Expr
    values: Floats
    cost: int


def join(candidates: Sequence[Candidate], target: Target) -> Form | int:
    """A form that passes everywhere, or else the index of a point that stands in the way."""
    failures = np.array([candidate.failures for candidate in candidates])
    remaining = ~target.trial.at_infinity
    keys = _keys(target)
    steps: list[tuple[_Key, int, int, Flags]] = []
    while (failures & remaining).any(axis=1).all():
        step = _best_step(keys, candidates, failures, remaining, target)
        if step is None or len(steps) == MAX_REGIMES:
            best = np.argmin((failures & remaining).sum(axis=1))
            stuck = np.flatnonzero(failures[best] & remaining)
            return int(stuck[len(stuck) // 2])
        key, side, index = step
        steps.append((key, side, index, remaining))
        edge = np.min(side * key.values[failures[index] & remaining])
        remaining = remaining & (side * key.values >= edge)

    passing = np.flatnonzero(~(failures & remaining).any(axis=1))
    used = [candidates[index].form.formula for _, _, index, _ in steps]
    last = min(passing.tolist(), key=lambda i: _cost_beside(candidates[i], used, target))
    form, failing = candidates[last].form, failures[last]
    for key, side, index, scope in reversed(steps):
        values = side * key.values
        high = float(np.min(values[failures[index] & scope]))
        low = float(np.max(values[failing & scope], initial=-math.inf))
        threshold = _between(low, high)
        chosen = candidates[index].form
        formula = Where(_test(key.expr, side, threshold), chosen.formula, form.formula)
        form = Form(formula, tuple(dict.fromkeys(chosen.rules + form.rules)))
        failing = np.where(values < float(threshold), failures[index], failing)
    return form


def _cost_beside(candidate: Candidate, others: Sequence[Expr], target: Target) -> float:
    """What the candidate adds to forms that are computed anyway."""
    own = candidate.form.formula
    return candidate.cost - target.cost(own) + target.cost(own, *others) - target.cost(*others)


def _test(key: Expr, side: int, threshold: Expr) -> Condition:
    if side > 0:
        return Below(key, threshold)
    return Above(key, -threshold)


def _best_step(
    keys: Sequence[_Key],
    candidates: Sequence[Candidate],
    failures: Flags,
    remaining: Flags,
    target: Target,
) -> tuple[_Key, int, int] | None:
    """A key, a direction, and the candidate to use from that end up to its first failure.

    The cheapest step that leaves one more form to do the rest wins; else the one that covers most.
    """
    costs = np.array([candidate.cost for candidate in candidates])
    # A switch at zero stays in the right place whatever the parameters become.
    off_zero = 6 if symbols_in(target.formula) - set(target.trial.inputs) else 1

    @cache
    def together(i: int, j: int) -> float:
        return costs[i] + _cost_beside(candidates[j], [candidates[i].form.formula], target)

    steps = []
    for key, side in product(keys, (1, -1)):
        values = side * key.values
        if np.isnan(values[remaining]).any():
            continue
        first = np.where(failures & remaining, values, np.inf).min(axis=1)[:, None]
        last = np.where(failures & remaining, values, -np.inf).max(axis=1)[None, :]
        with np.errstate(all="ignore"):
            # Forms that only just meet are likely to leave a gap between the points.
            narrow = first - last < 0.4 * np.abs(first)
            extra = key.cost + 20 * narrow + off_zero * (first * np.sign(last) > 0)
        totals = np.where(last < first, costs[:, None] + costs[None, :] + extra, np.inf)
        for flat in np.argsort(totals, axis=None, kind="stable")[:48]:
            i, j = divmod(int(flat), len(costs))
            if np.isfinite(totals[i, j]):
                steps.append(((0, together(i, j) + extra[i, j]), key, side, i))
        covered = ((values < first) & remaining).sum(axis=1)
        widest = int(np.lexsort((costs, -covered))[0])
        if covered[widest]:
            steps.append(((1, key.cost - covered[widest]), key, side, widest))
    return min(steps, key=lambda step: step[0])[1:] if steps else None


def _keys(target: Target) -> list[_Key]:
    """The inputs, the arguments of functions and the denominators, and their sizes."""
    trial = target.trial
    nodes = [n for n in subexpressions(target.formula) if n.is_Function or n.is_Pow]
    inner = [
        n.args[0] for n in nodes if not isinstance(n, sgn) and depends(n.args[0], trial.inputs)
    ]
    inner = [u.as_coeff_Mul()[1] for u in inner]
    # A switch on beta * x stays in the right place when beta changes, and one on x does not.
    moving = any(symbols_in(u) - set(trial.inputs) for u in inner)
    keys = []
    for expr in list(dict.fromkeys([*trial.inputs, *inner]))[:8]:
        extra = 4 * (moving and expr in trial.inputs) + (expr not in trial.inputs)
        keys.append(_Key(expr, trial.exact(expr), extra))
        keys.append(_Key(Abs(expr, evaluate=False), np.abs(trial.exact(expr)), extra + 1))
    return keys


def _between(low: float, high: float) -> Expr:
    """A plain number above `low` and at most `high`, away from both where there is room."""
    if low < 0 <= high:
        return S.Zero
    if high <= 0:
        return -_between(-high, -low) if low > -math.inf else Rational(2 * high)
    low, high = max(low, 1e-37), min(high, 1e300)
    powers = [k for k in range(-126, 1000) if 1.9 * low <= 2.0**k <= high / 1.9]
    if powers:
        return S(2) ** min(powers, key=abs)
    middle = low / 2 + high / 2
    mantissa, exponent = math.frexp(middle)
    short = (math.ldexp(round(mantissa * 2**bits), exponent - bits) for bits in range(1, 25))
    return Rational(next((t for t in short if abs(t - middle) < (high - low) / 4), high))
