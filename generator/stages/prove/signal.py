"""What the activation does to the mean and variance of a Gaussian signal, layer after layer.

The sums use only IEEE operations and `fsum`, so that they are the same on every machine.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray
from sympy import Expr, Symbol, oo

from ...algebra.fixed_point import self_normalizing
from ...algebra.precise import Points
from ...algebra.quadrature import panels
from ...algebra.recognise import recognise
from ...model import Activation
from .line import AT_DEFAULTS
from .report import NOTHING, Finding, Phrase, Status, Topic, joined, say

DEPTH = 32
# The second moments that are examined: four to an octave, from 1/1024 to 1024.
_MOMENTS = [math.ldexp(1 + j / 4, k) for k in range(-10, 10) for j in range(4)] + [1024.0]
_WIDEST = 16
Floats = NDArray[np.float64]
Matrix = tuple[tuple[float, float], tuple[float, float]]


@dataclass(frozen=True)
class _Samples:
    """A function of one input at the nodes of a rule that serves every variance."""

    nodes: Floats
    weights: Floats
    values: Floats
    is_resolved: bool

    def expect(self, power: int, variance: float, weight: Floats | float = 1.0) -> float:
        """E f(X)**power * weight, for X normal with mean zero."""
        density = _exp(self.nodes * self.nodes / (-2 * variance)) / math.sqrt(math.tau * variance)
        with np.errstate(all="ignore"):
            terms = self.weights * density * weight * self.values
            terms = np.where(density > 0, terms * self.values if power == 2 else terms, 0)
            return math.fsum(terms.tolist()) if np.abs(terms).sum() < 1e300 else math.inf


def _exp(u: Floats) -> Floats:
    """For u <= 0. The platform's own exp may differ in the last bit."""
    twos = np.rint(np.maximum(u, -800) / 0.6931471805599453)
    rest, total = np.maximum(u, -800) - twos * 0.6931471805599453, np.ones_like(u)
    for k in range(13, 0, -1):
        total = 1 + total * rest / k
    return np.ldexp(total, twos.astype(int))


def _sampled(formula: Expr, x: Symbol, values: Mapping[Symbol, float]) -> _Samples:
    found = panels(formula, x, values, -4, _WIDEST)
    rows = [
        (*map(float, pair), float(v))
        for p in found
        for pair, v in zip(p.rule, p.values, strict=True)
    ]
    nodes, weights, samples = np.array(rows).T
    near = [p for p in found if max(-p.low, p.high) <= 8 and p.high - p.low > 1e-3]
    return _Samples(nodes, weights, samples, all(p.roughness < 1e-4 for p in near))


class Signal:
    """For independent normal inputs. Two inputs are handled where the formula is a product."""

    def __init__(self, activation: Activation, tree: Expr, values: Mapping[Symbol, float]) -> None:
        self.activation, self.tree, self.values = activation, recognise(tree), dict(values)

    @cached_property
    def _factors(self) -> tuple[float, list[_Samples]] | None:
        """The formula as a constant times a function of each input."""
        inputs = self.activation.inputs
        if self.activation.domain != (-oo, oo):
            return None
        if len(inputs) == 1:
            return 1.0, [_sampled(self.tree, inputs[0], self.values)]
        line = (0.9, -0.6, 2.3, -3.1, 9.7, -11.3)
        rows = [self.values | dict(zip(inputs, p, strict=True)) for p in product(line, line)]
        grid = Points(rows).floats(self.tree).reshape(len(line), -1)
        pivot = np.unravel_index(np.argmin(np.abs(np.abs(grid) - 1) + 9 * (grid == 0)), grid.shape)
        crossed = np.outer(grid[:, pivot[1]], grid[pivot[0]])
        if not grid[pivot] or not np.allclose(crossed, grid * grid[pivot], rtol=1e-12, atol=0):
            return None
        fixed = self.values | {x: line[i] for x, i in zip(inputs, pivot, strict=True)}
        return 1 / float(grid[pivot]), [_sampled(self.tree, x, fixed) for x in inputs]

    @property
    def obstacle(self) -> Phrase:
        """Why there are no figures, if there are none."""
        if self._factors is None:
            if self.activation.domain != (-oo, oo):
                return say("a normal input leaves the domain")
            return say("the formula is not a function of one input times a function of the other")
        is_sound = all(factor.is_resolved for factor in self._factors[1])
        if is_sound and 0 < self.moment(2) < 1e100:
            return NOTHING
        return say("the integrals are zero, infinite or too rough to evaluate")

    def moment(self, power: int, variance: float = 1.0) -> float:
        assert self._factors
        scale, factors = self._factors
        return math.prod([scale] * power + [factor.expect(power, variance) for factor in factors])

    def _response(self, power: int, to_variance: bool) -> float:
        """How a moment changes with the inputs' mean or variance: the density is differentiated."""
        assert self._factors
        scale, factors = self._factors
        total = 0.0
        for moved in factors:
            score = (moved.nodes * moved.nodes - 1) / 2 if to_variance else moved.nodes
            parts = [f.expect(power, 1.0, score if f is moved else 1.0) for f in factors]
            total += math.prod([scale] * power + parts)
        return total

    @cached_property
    def jacobian(self) -> Matrix:
        """Of (mean, variance) in to (mean, variance) out, at (0, 1)."""
        a, b, c, d = (self._response(power, v) for power in (1, 2) for v in (False, True))
        mean = self.moment(1)
        return (a, b), (c - 2 * mean * a, d - 2 * mean * b)

    @property
    def radius(self) -> float:
        """Weights of mean zero remove the mean, and with it the Jacobian's first column."""
        return abs(self.jacobian[1][1])

    @property
    def is_normalized(self) -> bool:
        return abs(self.moment(1)) < 1e-3 and abs(self.moment(2) - 1) < 1e-3

    def after_layers(self) -> float:
        """The variance of the last layer's output. Infinite if it leaves the rule's reach."""
        variance = second = 1.0
        for _ in range(DEPTH):
            if not 1e-7 < second < 4.0**_WIDEST / 100:
                return 0.0 if second < 1 else math.inf
            mean, second = self.moment(1, second), self.moment(2, second)
            variance = second - mean * mean
        return variance

    def describe_depth(self) -> Phrase:
        variance = self.after_layers()
        if variance in (0, math.inf):
            return say(
                f"the variance {'explodes' if variance else 'vanishes'} within {DEPTH} layers"
            )
        size = f"{variance:.2g}" if 0.01 < variance < 99 else f"{variance:.0e}"
        return say(f"the variance is about ${{}}$ after {DEPTH} layers", size)

    def basins(self) -> Phrase:
        """Where repeating q -> E f(sqrt(q) Z)**2 leads, by starting point."""

        def drift(q: float) -> int:
            ratio = self.moment(2, q) / q
            return (ratio > 1 + 1e-9) - (ratio < 1 - 1e-9)

        def crossing(low: float, high: float) -> float:
            for _ in range(20):
                middle = (low + high) / 2
                low, high = (middle, high) if drift(middle) == drift(low) else (low, middle)
            return float(f"{low:.3g}")

        moving = [(q, way) for q in _MOMENTS if (way := drift(q))]
        if not moving:
            return say("every second moment is kept as it is")
        turns = [(crossing(p, q), way) for (p, old), (q, way) in pairwise(moving) if old != way]
        edges = [0.0, *(q for q, way in turns if way > 0), math.inf]
        parts = []
        for low, high in pairwise(edges):
            sinks = [say("settles at ${}$", q) for q, way in turns if way < 0 and low <= q <= high]
            falls = low == 0 and moving[0][1] < 0
            fate = sinks[0] if sinks else say("decays" if falls else "diverges")
            above = say("above ${}$", low) if low else NOTHING
            below = say("below ${}$", high) if high < math.inf else NOTHING
            parts.append(joined([joined([above, below], " and "), fate], " "))
        return say("any second moment {}", joined(parts, "; one "))

    def describe_moments(self) -> Phrase:
        mean, second = (_fixed(self.moment(power), 6) for power in (1, 2))
        z = "Z" if len(self.activation.inputs) == 1 else "Z, Z′"
        return say(f"$E f({z}) = {{}}$ and $E f({z})² = {{}}$", mean, second)

    def findings(self, assuming: Phrase) -> Iterator[Finding]:
        def numerical(statement: Phrase, reason: Phrase = NOTHING) -> Finding:
            return Finding(Status.NUMERICAL, statement, reason, assuming)

        yield numerical(self.describe_moments())
        gain = _fixed(1 / math.sqrt(self.moment(2)), 6)
        reason = say(
            "weights with that standard deviation over the root of the fan-in keep unit variance"
        )
        yield numerical(say("the gain for initialisation is ${}$", gain), reason)
        entries = [_fixed(entry, 3) for row in self.jacobian for entry in row]
        statement = say("the mean-variance map has spectral radius ${}$", _fixed(self.radius, 3))
        reason = say(
            "its Jacobian at $(0, 1)$ has rows $({}, {})$ and $({}, {})$, "
            "and weights of mean zero remove the first column",
            *entries,
        )
        yield numerical(statement, reason)
        yield numerical(self.basins(), say("from variance 1, {}", self.describe_depth()))


def _fixed(value: float, decimals: int) -> str:
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def signal_topic(signal: Signal) -> Topic:
    activation = signal.activation
    drawn = "$Z$ is" if len(activation.inputs) == 1 else "$Z$ and $Z′$ are independent and"
    note = say(
        f"{drawn} standard normal, and a layer has weights of mean zero and variance 1/fan-in. "
        "The figures are by Gauss-Legendre quadrature, for second moments from 1/1024 to 1024."
    )
    if signal.obstacle:
        unknown = Finding(Status.UNKNOWN, say("the mean and variance"), signal.obstacle)
        return Topic("Signal propagation", note, (unknown,))
    findings = list(signal.findings(AT_DEFAULTS if signal.values else NOTHING))
    if unknowns := _two_scalars(activation):
        findings += _solution(signal, unknowns)
    return Topic("Signal propagation", note, tuple(findings))


def _two_scalars(activation: Activation) -> tuple[Symbol, ...]:
    learnable = [a for a in activation.arguments if a.learnable]
    scalars = tuple(a.symbols[0] for a in learnable if not a.vector)
    is_pair = len(scalars) == len(learnable) == 2 and len(activation.inputs) == 1
    return activation.self_normalizing or (scalars if is_pair else ())


def _solution(signal: Signal, unknowns: tuple[Symbol, ...]) -> Iterator[Finding]:
    activation = signal.activation
    if activation.self_normalizing:
        solved: Mapping[Symbol, float] | None = activation.values(activation.presets[-1])
    else:
        solved = self_normalizing(signal.tree, activation.inputs[0], signal.values, unknowns, 36)
    if solved is None:
        statement = say("some ${}$ and ${}$ make $f$ self-normalising", *unknowns)
        yield Finding(
            Status.UNKNOWN, statement, say("Newton's method from the defaults found none")
        )
        return
    values = [say("${} = {}$", symbol, _sixteen_digits(solved[symbol])) for symbol in unknowns]
    statement = say("{} give mean 0 and variance 1", joined(values, " and "))
    reason = say('by Newton\'s method; this is init="self_normalizing"')
    yield Finding(
        Status.NUMERICAL,
        statement,
        reason if activation.self_normalizing else say("by Newton's method"),
    )
    tuned = Signal(activation, signal.tree, signal.values | dict(solved))
    if not tuned.obstacle:
        yield from list(tuned.findings(say("at that solution")))[2:]


def _sixteen_digits(value: float) -> str:
    return f"{value:.15f}" if abs(value) < 10 else f"{value:.16g}"
