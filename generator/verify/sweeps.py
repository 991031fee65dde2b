"""The inputs, parameters and settings that an activation is judged at. They never change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from sympy import Symbol

from ..model import Activation
from .breakpoints import sign_changes
from .contract import COEFFICIENT_REACH, FLOOR, LOOSE_REACH, Format
from .graph import Graph
from .screen import Array

# A sweep of this size holds every 16-bit number.
FULL = 1 << 16
_SAMPLES, _MOST_BREAKPOINTS = 3, 64
# Where one input is held while the other is swept.
_HELD = (0.703125, -1.3125, 2.5, -0.296875, 7.75, -9.5)
_LANDMARKS = (0, 1e-8, 0.5, 1, 2, 3, 6, 16, 41, 88.5, 100, 256, 1e3, 1e4, 6e4, 1e6)


@dataclass(frozen=True)
class Case:
    """Values for the parameters and settings, and what to call them."""

    label: str
    values: Mapping[Symbol, float]

    def rounded(self, form: Format) -> "Case":
        values = form.computed_in.rounded(list(self.values.values())).tolist()
        return Case(self.label, dict(zip(self.values, values, strict=True)))


@dataclass(frozen=True)
class Sweep:
    """One case's inputs, a row for each input, with the absolute error allowed at each point."""

    case: Case
    inputs: Array
    floor: Array


def cases(activation: Activation) -> list[Case]:
    """The defaults, the presets, and a sample within a fifth of them."""
    anchors = [Case("the defaults", activation.values())]
    anchors += [Case(f"init={p.name!r}", activation.values(p)) for p in activation.presets]
    samples = []
    for i in range(_SAMPLES * bool(anchors[0].values)):
        anchor = anchors[i * len(anchors) // _SAMPLES]
        shifts = 0.4 * _spread(len(anchor.values), 7 * i + 2) - 0.2
        values = {
            symbol: value + shift * (value or 0.5 * (symbol in activation.parameters))
            for (symbol, value), shift in zip(anchor.values.items(), shifts.tolist(), strict=True)
        }
        listed = ", ".join(f"{symbol}={value:.4g}" for symbol, value in values.items())
        samples.append(Case(f"sample {i + 1}" if len(listed) > 48 else listed, values))
    return anchors + samples


class Sweeps:
    """Makes the sweeps of one activation."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._activation = graph, graph.activation
        self._cases = cases(graph.activation)
        reach = (
            np.nextafter(COEFFICIENT_REACH, np.inf) if graph.activation.has_coefficients else np.inf
        )
        low, high = map(float, graph.activation.domain)
        self._low, self._high = low, high = max(low, -reach), min(high, reach)
        middle = (max(low, min(high, 0) - 2) + min(high, max(low, 0) + 2)) / 2
        self._held = [value for value in _HELD if low < value < high] or [middle]
        self._breakpoints = cache(self._find_breakpoints)

    def whole_range(self, form: Format, size: int) -> list[Sweep]:
        """`size` points at the defaults, and an eighth as many in each other case."""
        return self._sweeps(form, size, np.inf)

    def moderate(self, form: Format, size: int) -> list[Sweep]:
        return self._sweeps(form, size, LOOSE_REACH)

    def _sweeps(self, form: Format, size: int, reach: float) -> list[Sweep]:
        sweeps = []
        for number, case in enumerate(self._cases):
            count = max(size // 8, 8) if number else size
            line = self._line(form, count, number, reach)
            inputs, floor = self._points(line, form, number)
            inside = ((self._low < inputs) & (inputs < self._high) & (abs(inputs) <= reach)).all(0)
            # Each point once. Comparing bits keeps both zeros.
            firsts = np.unique(inputs.view(np.int64), return_index=True, axis=1)[1]
            kept = np.intersect1d(firsts, np.flatnonzero(inside))
            if len(kept):
                sweeps.append(Sweep(case.rounded(form), inputs[:, kept], floor[kept]))
        return sweeps

    def _line(self, form: Format, count: int, seed: int, reach: float) -> Array:
        if form.is_half and count >= FULL:
            words = np.arange(FULL, dtype=np.uint32)
            is_ieee = form.name == "float16"
            every = words.astype(np.uint16).view("f2") if is_ieee else (words << 16).view("f4")
            return every[np.isfinite(every)].astype(np.float64)
        top = min(reach, form.largest, max(-self._low, self._high))
        bottom = form.ulp(0.0).item()
        # A quarter each: evenly where activations bend, then ever wider ranges of magnitudes.
        low, high = np.clip([-12, 12], self._low, self._high)
        if high - low < 12:
            low, high = max(self._low, high - 24), min(self._high, low + 24)
        parts = [low + (high - low) * _spread(count // 4, seed)]
        for start, end, share in ((1e-4, 1e3, 4), (1e-12, 1e12, 4), (1e-46, 1e39, 6), (0, top, 12)):
            start, end = np.log(np.clip([start, end], bottom, top))
            sizes = np.exp(start + (end - start) * _spread(count // share, seed))
            parts.append(sizes * np.resize([1, -1], len(sizes)))
        marks = [0, *([*_LANDMARKS[1:], bottom, 2.0**form.lowest, top] if seed == 0 else [])]
        return form.rounded(np.concatenate([*parts, marks, np.negative(marks, dtype=float)]))

    def _points(self, line: Array, form: Format, number: int) -> tuple[Array, Array]:
        """Each input along the line and around its breakpoints, and then both far out at once."""
        count = len(self._activation.inputs)
        blocks = []
        for axis in range(count):
            roots, held = self._breakpoints(form.computed_in)[number][axis]
            roots = form.rounded(roots)
            steps = np.array([0, -1, -0.5, 1, 0.5, -3, 3, -40, 40, -3000, 3000])[:, None]
            around = form.rounded(roots + steps * form.ulp(roots)).ravel()
            other = np.concatenate([np.resize(self._held, len(line)), np.tile(held, len(steps))])
            block = np.array([np.concatenate([line, around]), form.rounded(other)])
            blocks.append(np.roll(block[:count], axis, 0))
        inputs = np.concatenate(blocks, 1)
        if count == 1:
            return inputs, np.full(inputs.shape[1], FLOOR)
        others = np.concatenate([blocks[0][1], blocks[1][0]])
        picks = [line[(_spread(len(line) // 4, 0, i) * len(line)).astype(int)] for i in (2, 3)]
        pairs = np.concatenate([picks, [picks[0][:16]] * 2, np.zeros((2, 1))], 1)
        sizes = np.concatenate([abs(others), abs(pairs).max(0)])
        return np.concatenate([inputs, pairs], 1), FLOOR * np.maximum(sizes, 1)

    def _find_breakpoints(self, form: Format) -> list[list[Array]]:
        """For each case and input: the breakpoints nearest to 0, and the other input there."""
        inputs, cases = self._activation.inputs, [case.rounded(form) for case in self._cases]
        held = self._held[: 2 * len(inputs) - 1]
        numbers = np.repeat(np.arange(len(cases)), len(held))
        others = np.tile(held, len(cases))
        lines = {s: np.array([cases[n].values[s] for n in numbers]) for s in cases[0].values}
        lines.update(dict.fromkeys(inputs, others))
        ends = {(float(end), held[0]) for end in self._activation.domain if end.is_finite}
        found: list[list[Array]] = [[] for _ in cases]
        for x in inputs:
            line, roots = sign_changes(self._graph, x, lines)
            for number, own in enumerate(found):
                mine = numbers[line] == number
                pairs = {*ends, *zip(roots[mine], others[line[mine]], strict=True)}
                nearest = sorted(pairs, key=lambda pair: (abs(pair[0]), pair))[:_MOST_BREAKPOINTS]
                own.append(np.array(nearest).reshape(-1, 2).T)
        return found


def _spread(count: int, seed: int, base: int = 5) -> Array:
    """Fractions that cover 0 to 1 evenly, and are the same on every machine."""
    return (np.arange(1, count + 1) * np.sqrt(base) / 2 + seed * np.sqrt(7)) % 1


def columns(activation: Activation, sweeps: Sequence[Sweep]) -> dict[Symbol, Array]:
    """Every symbol's value at each point of the sweeps, one after another."""
    inputs = np.concatenate([sweep.inputs for sweep in sweeps], 1)
    lengths = [len(sweep.floor) for sweep in sweeps]
    fixed = {s: np.repeat([w.case.values[s] for w in sweeps], lengths) for s in activation.values()}
    return dict(zip(activation.inputs, inputs, strict=True)) | fixed
