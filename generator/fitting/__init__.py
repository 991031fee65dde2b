"""`symact.fit`: the parameter values that bring a definition closest to a target."""

import math
from collections.abc import Mapping
from decimal import ROUND_CEILING, Context
from typing import Any

import numpy as np
from sympy import Symbol

from ..definition import Definition
from ..errors import SymactError
from ..extras import needs_extra
from ..model import Activation
from ..presets import Fit
from ..stages.define import define

with needs_extra("fit"):
    from .numpy_form import Array, in_numpy
    from .search import Problem, nearest, search
    from .targets import Target, sampled

TAILS = 0.05
BINS = 2000


def fit(
    definition: Definition,
    target: Target,
    *,
    interval: tuple[float, float] = (-3.0, 3.0),
    tails: float = TAILS,
    hold: Mapping[str, float] | None = None,
    samples: Any = None,
) -> Fit:
    """Minimise the largest error on `interval`, over the learnable parameters.

    Args:
        target: a name such as "gelu", a definition, or a function of arrays, tensors or numbers.
        tails: the weight of errors just outside the interval, which fades with distance.
        hold: values to keep fixed, by name: `alpha`, or `denominator_0` for one coefficient.
        samples: inputs that a trained layer sees. The mean squared error on them is minimised
            instead, and the interval is their range.
    """
    if not isinstance(definition, Definition):
        raise SymactError("fit takes a definition", "mark the formula with @activation")
    activation = define(definition)
    seen = None if samples is None else _binned(samples)
    low, high = map(float, interval if seen is None else seen[0][[0, -1]])
    if not (-math.inf < low < high < math.inf and 0 <= tails < math.inf):
        raise SymactError("fit needs a finite interval (low, high), and tails of 0 or more")
    values, unknowns = _unknowns(activation, hold or {})
    function = in_numpy(activation.formula, [*activation.inputs, *values])

    def errors(moving: Array, inputs: list[Array], wanted: Array) -> Array:
        chosen = values | dict(zip(unknowns, moving, strict=True))
        return function(*inputs, *map(np.float64, chosen.values())) - wanted

    first, last = map(float, activation.domain)
    if low < first or high > last:
        raise SymactError(f"{activation.name} is only defined on ({first:g}, {last:g})")
    line, weights = _grid(low, high, tails) if seen is None else seen
    inputs = _crossed(activation, line, low, high)
    wanted, weights = sampled(target, inputs), np.resize(weights, len(inputs[0]))
    inside = (inputs[0] >= low) & (inputs[0] <= high)
    if not np.isfinite(wanted[inside]).all():
        raise SymactError(f"the target is not finite on all of [{low:g}, {high:g}]")
    used = inside | (np.isfinite(wanted) & (inputs[0] > first) & (inputs[0] < last))
    # A target that explodes outside the interval must not outweigh the inside.
    ceiling = 100 * np.abs(wanted[inside]).max() + 1e-30
    weights = weights[used] / np.maximum(1, np.abs(wanted[used]) / ceiling)
    kept = [x[used] for x in inputs], wanted[used]
    owners = {s: argument for argument in activation.arguments for s in argument.symbols}
    problem = Problem(
        lambda moving: np.nan_to_num(weights * errors(moving, *kept), nan=1e30).clip(-1e30, 1e30),
        start=np.array([values[s] for s in unknowns]),
        lowest=np.array([1e-30 if owners[s].positive else -np.inf for s in unknowns]),
        vectors=np.array([owners[s].name * owners[s].vector for s in unknowns]),
    )
    found = search(problem) if seen is None else nearest(problem)
    # Modules store float32, so the error is measured with no more digits than that.
    best = np.array([float(f"{value:.7g}") + 0.0 for value in found])
    dense = _crossed(activation, _line(low, high, 20001), low, high)
    error = float(np.abs(errors(best, dense, sampled(target, dense))).max())
    if not math.isfinite(error):
        raise SymactError(f"found no fit of {activation.name} that is finite on the interval")
    values |= dict(zip(unknowns, best.tolist(), strict=True))
    parameters = {
        a.name: [values[s] for s in a.symbols] if a.vector else values[a.symbols[0]]
        for a in activation.arguments
        if a.kind == "parameter" and (a.learnable or a.name in (hold or {}))
    }
    rounded_up = Context(prec=2, rounding=ROUND_CEILING).create_decimal(error)
    return Fit(float(rounded_up), (low, high), parameters)


def _unknowns(
    activation: Activation, hold: Mapping[str, float]
) -> tuple[dict[Symbol, float], list[Symbol]]:
    """Every value, and the symbols of those that may move."""
    by_name = {symbol.name: symbol for symbol in activation.parameters}
    for name in sorted(set(hold) - set(by_name)):
        raise SymactError(f"there is no {name} to hold", f"choose from {', '.join(by_name)}")
    learnable = [s for a in activation.arguments if a.learnable for s in a.symbols]
    unknowns = [s for s in learnable if s.name not in hold and activation.formula.has(s)]
    if not unknowns:
        fix = "give an argument a default such as Param(1.0)"
        raise SymactError(f"{activation.name} has no learnable parameter to fit", fix)
    return activation.values() | {by_name[name]: float(v) for name, v in hold.items()}, unknowns


def _line(low: float, high: float, count: int) -> Array:
    """Even steps, a hair off the round numbers at which a formula may be 0/0."""
    return np.linspace(low + (high - low) * 1e-8, high - (high - low) * 2e-8, count)


def _grid(low: float, high: float, tails: float) -> tuple[Array, Array]:
    """The inputs to fit on, and the weight of each. The tails reach 30 half-widths out."""
    middle, half = (low + high) / 2, (high - low) / 2
    reach = np.geomspace(1.02, 30, 48)
    line = np.concatenate([_line(low, high, 301), middle - half * reach, middle + half * reach])
    return line, np.concatenate([np.ones(301), tails / reach**2, tails / reach**2])


def _binned(samples: Any) -> tuple[Array, Array]:
    """The mean of the samples in each of many bins, and weights that square to their shares."""
    is_tensor = hasattr(samples, "detach")
    values = np.asarray(samples.detach().cpu().double() if is_tensor else samples, float).ravel()
    if not len(values) or not np.isfinite(values).all() or values.min() == values.max():
        raise SymactError("the samples must be finite, and not all the same")
    counts, edges = np.histogram(values, BINS)
    totals, used = np.histogram(values, edges, weights=values)[0], counts > 0
    return totals[used] / counts[used], np.sqrt(counts[used] / len(values))


def _crossed(activation: Activation, line: Array, low: float, high: float) -> list[Array]:
    """`line` for the first input, against a few values of the second."""
    axes = [line, _line(low, high, 8)][: len(activation.inputs)]
    return [axis.ravel() for axis in np.meshgrid(*axes)]
