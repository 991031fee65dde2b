"""The fixed points at which forms are judged."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np
from sympy import Symbol

from ...algebra.functions import Condition
from ...algebra.precise import as_float
from ...algebra.roots import zeros
from ...algebra.trees import subexpressions
from ...model import Activation, Piece

Row = dict[Symbol, float]

FLOAT32_MAX = float(np.finfo(np.float32).max)


def single(value: float) -> float:
    """The nearest float32, so that both precisions see the same number."""
    return float(np.float32(value)) if abs(value) <= FLOAT32_MAX else value


def scatter(index: int) -> float:
    """A fixed, evenly spread sequence in [0, 1)."""
    return (index * 0.6180339887498949 + 0.137) % 1


def _octaves(exponents: range, each: int) -> list[float]:
    return [
        math.ldexp(1 + (j + scatter(k * each + j)) / each, k)
        for k in exponents
        for j in range(each)
    ]


_SINGLE_SIZES = [
    *(1e-45, 3e-39),
    *_octaves(range(-120, -24, 16), 1),
    *_octaves(range(-24, -6, 2), 1),
    *_octaves(range(-6, 7), 4),
    *_octaves(range(7, 20, 2), 1),
    1e6,
    *_octaves(range(22, 126, 7), 1),
    *(1.0, 2.0, 100.0, 1.3e38, 2.5e38, FLOAT32_MAX),
]
_DOUBLE_SIZES = [1e-310, 1e-170, 1e-80, 1e45, 1e65, 1e85, 1e110, 1e160, 1e300, 1.7e308]
_LINE = [0.0, *(sign * single(size) for size in sorted(_SINGLE_SIZES) for sign in (1, -1))]
_WIDE_LINE = [sign * size for size in _DOUBLE_SIZES for sign in (1, -1)]
_OTHER_INPUT = [0.73, -1.9, 3e4, -0.011, 11.3, -2e30, 1e-20]


def samples(activation: Activation) -> list[Row]:
    """The defaults first, then the presets, then values near them."""
    presets = [activation.values(preset) for preset in activation.presets]
    centres = [activation.values(), *(p for p in presets if p != activation.values())]
    if not centres[0]:
        return centres
    spread = 0.1 if activation.has_coefficients else 0.3
    near = []
    for i, centre in enumerate([centres[0], *centres]):
        # The first two move each value in opposite directions.
        moves = [(-1) ** (i + j) * (0.4 + 0.6 * scatter(7 * i + j)) for j in range(len(centre))]
        near.append(
            {
                symbol: value + spread * move * (value or spread / 10)
                for (symbol, value), move in zip(centre.items(), moves, strict=True)
            }
        )
    return [{s: single(value) for s, value in sample.items()} for sample in centres + near]


def far_samples(activation: Activation) -> list[Row]:
    """Scalars an order of magnitude away, as training or a caller may leave them."""
    if activation.has_coefficients or not activation.values():
        return []
    defaults = list(activation.values().items())
    factors = [(0.043, 11.3), (11.3, 0.043)]
    found = [{s: (v or 0.1) * k[j % 2] for j, (s, v) in enumerate(defaults)} for k in factors]
    # A setting keeps its sign, and a parameter may not.
    if activation.parameters:
        found.append({s: v - 1.9 * (v or 0.1) * (s in activation.parameters) for s, v in defaults})
    return [{symbol: single(value) for symbol, value in sample.items()} for sample in found]


def rows(activation: Activation, pieces: Sequence[Piece]) -> list[Row]:
    """Every point, with infinite inputs at the default parameters."""
    inputs = activation.inputs
    low, high = map(as_float, activation.domain)
    found: list[Row] = []
    all_samples = samples(activation)
    stride = 3 if len(all_samples) < 6 else 7
    for i, sample in enumerate(all_samples):
        line = _LINE + _WIDE_LINE if i == 0 else [0.0, *_LINE[i % stride :: stride], *_LINE[-2:]]
        line = [*line, *(single(x) for x in _interval(low, high))]
        for x in inputs:
            others = [s for s in inputs if s != x]
            marks = list(_around_breakpoints(pieces, x, sample | dict.fromkeys(others, 0.73), i))
            found += [sample | {x: at} | dict.fromkeys(others, single(0.73)) for at in marks]
            for at, other in zip(line, cycle(map(single, _OTHER_INPUT))):
                found.append(sample | {x: at} | dict.fromkeys(others, other))
        if len(inputs) == 2:
            for at, ratio in zip(line[::3], cycle((1, -1, 0.75))):
                found.append(sample | {inputs[0]: at, inputs[1]: single(at * ratio)})
    for sample in far_samples(activation):
        line = [at for at in _LINE[::3] if abs(at) < 1e6]
        for x in inputs:
            found += [sample | dict.fromkeys(inputs, single(0.73)) | {x: at} for at in line]
    if len(inputs) == 1:
        found += [all_samples[0] | {inputs[0]: end} for end in (-math.inf, math.inf)]
    return [row for row in found if all(low <= row[x] <= high for x in inputs)]


def _interval(low: float, high: float) -> list[float]:
    if math.isinf(high - low):
        return [end for end in (low, high) if math.isfinite(end)]
    return [low + (high - low) * k / 16 for k in range(17)]


def _around_breakpoints(
    pieces: Sequence[Piece], x: Symbol, values: Row, index: int
) -> Iterator[float]:
    """Each breakpoint, points that close in on it, and points between it and the next."""
    tests = {condition: None for piece in pieces for condition, _ in piece.path}
    for piece in pieces:
        tests |= {n: None for n in subexpressions(piece.formula) if isinstance(n, Condition)}
    # Solving for a breakpoint afresh at each sample is only cheap where it is linear.
    solved = [test for test in tests if index == 0 or test.left == x]
    points = sorted(
        {as_float(z) for test in solved for z in zeros(test.left - test.right, x, values)}
    )
    exact = all(
        test.left.is_Symbol and not test.right.free_symbols & set(values) or test.right.is_Symbol
        for test in solved
    )
    steps = [2.0**-k for k in ((2, 4, 7, 12, 17) if index == 0 else (3, 9))]
    for point in points:
        yield from (single(point * (1 + side * step)) for step in steps for side in (-1, 1))
        if exact:
            yield from (single(point * (1 + side * 2.0**-23)) for side in (-1, 0, 1))
    for left, right in zip(points, points[1:], strict=False):
        yield from (single(left + (right - left) * (k + scatter(k)) / 6) for k in range(6))
