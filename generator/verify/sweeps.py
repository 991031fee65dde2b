"""The inputs, parameters and settings that an activation is judged at. They never change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sympy import Symbol

from ..model import Activation
from .contract import COEFFICIENT_REACH, FLOOR, LOOSE_REACH, Format
from .graph import Graph
from .screen import Array, Screen

# A sweep of this size holds every 16-bit number.
FULL = 1 << 16
_SAMPLES = 3
# Where one input is held while the other is swept.
_HELD = (0.703125, -1.3125, 2.5, -0.296875, 7.75, -9.5)
_LANDMARKS = (0, 1e-8, 0.5, 1, 2, 3, 6, 16, 41, 88.5, 100, 256, 1e3, 1e4, 6e4, 1e6)


@dataclass(frozen=True)
class Case:
    """Values for the parameters and settings, and what to call them."""

    label: str
    values: Mapping[Symbol, float]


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
        reach = COEFFICIENT_REACH if graph.activation.has_coefficients else np.inf
        low, high = map(float, graph.activation.domain)
        self.low, self.high = max(low, -reach), min(high, reach)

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
            inside = ((self.low < inputs) & (inputs < self.high) & (abs(inputs) <= reach)).all(0)
            # Each point once. Comparing bits keeps both zeros.
            inside[np.delete(np.arange(len(floor)), _firsts(inputs.view(np.int64)))] = False
            values = form.computed_in.rounded(list(case.values.values())).tolist()
            rounded = Case(case.label, dict(zip(case.values, values, strict=True)))
            sweeps += [Sweep(rounded, inputs[:, inside], floor[inside])] * bool(inside.any())
        return sweeps

    def _line(self, form: Format, count: int, seed: int, reach: float) -> Array:
        if form.is_half and count >= FULL:
            words = np.arange(FULL, dtype=np.uint32)
            is_ieee = form.name == "float16"
            every = words.astype(np.uint16).view("f2") if is_ieee else (words << 16).view("f4")
            return every[np.isfinite(every)].astype(np.float64)
        top = min(reach, form.largest, max(-self.low, self.high))
        bottom = form.ulp(0.0).item()
        # A quarter each: evenly where activations bend, then ever wider ranges of magnitudes.
        low, high = np.clip([-12, 12], self.low, self.high)
        if high - low < 12:
            low, high = max(self.low, high - 24), min(self.high, low + 24)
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
            roots, held = self._breakpoints[number][axis]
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

    @cached_property
    def _held(self) -> list[float]:
        inside = [value for value in _HELD if self.low < value < self.high]
        middle = (self.low + self.high) / 2
        return inside or [
            np.clip(middle, self.low + 1, self.high - 1) if np.isinf(middle) else middle
        ]

    @cached_property
    def _breakpoints(self) -> list[list[tuple[Array, Array]]]:
        """For each case and input: the zeros of switches and hazards, and the other input there."""
        inputs = self._activation.inputs
        held = self._held[: 2 * len(inputs) - 1]
        lines = [(number, value) for number in range(len(self._cases)) for value in held]
        numbers, others = np.array(lines).T
        fixed = {
            s: np.array([self._cases[n].values[s] for n, _ in lines]) for s in self._cases[0].values
        }
        ends = [end for end in map(float, self._activation.domain) if np.isfinite(end)]
        found: list[list[tuple[Array, Array]]] = [[] for _ in self._cases]
        for x in inputs:
            line, roots = _zeros(self._graph, x, {**fixed, **dict.fromkeys(inputs, others)})
            for number, own in enumerate(found):
                mine = numbers[line] == number
                pairs = [*zip(roots[mine], others[line[mine]], strict=True)]
                nearest = sorted(
                    {*pairs, *((end, held[0]) for end in ends)}, key=lambda p: abs(p[0])
                )
                positions, beside = np.array(nearest[:64]).reshape(-1, 2).T
                own.append((positions, beside))
        return found


def _zeros(graph: Graph, x: Symbol, lines: Mapping[Symbol, Array]) -> tuple[Array, Array]:
    """Each change of sign of a switch or hazard along each line: the line's index, and x."""
    terms = list(dict.fromkeys(graph.switches + graph.hazards))

    def signs(line: Array, grid: Array) -> Array:
        points = {s: np.repeat(v[line], grid.shape[1]) for s, v in lines.items()}
        screen = Screen(graph, points | {x: grid.ravel()}, rough=True)
        rows = [np.broadcast_to(np.sign(screen(term).mid), grid.size) for term in terms]
        return np.array(rows, np.float32).reshape(len(terms), *grid.shape)

    sizes = np.concatenate([np.geomspace(1e-9, 0.05, 16), np.geomspace(0.06, 40, 128), [1e3, 1e6]])
    grid = np.tile(np.concatenate([-sizes[::-1], sizes]), (len(lines[x]), 1))
    coarse = signs(np.arange(len(grid)), grid)
    term, line, cell = np.nonzero(abs(np.diff(coarse)) > 0)
    low, high, rows = grid[line, cell], grid[line, cell + 1], np.arange(len(line))
    straddles_zero = low * high < 0
    for _ in range(14 * bool(len(line))):
        grid = np.linspace(low, high, 17, axis=1)
        fine = signs(line, grid)[term, rows]
        cell = np.maximum(np.argmax(fine != fine[:, :1], axis=1), 1)
        low, high = grid[rows, cell - 1], grid[rows, cell]
    return line, np.where(straddles_zero & (abs(high) < 1e-24), 0, high)


def _firsts(points: Array) -> Array:
    return np.unique(points, return_index=True, axis=1)[1]


def _spread(count: int, seed: int, base: int = 5) -> Array:
    """Fractions that cover 0 to 1 evenly, and are the same on every machine."""
    return (np.arange(1, count + 1) * np.sqrt(base) / 2 + seed * np.sqrt(7)) % 1


def columns(activation: Activation, sweeps: Sequence[Sweep]) -> dict[Symbol, Array]:
    """Every symbol's value at each point of the sweeps, one after another."""
    inputs = np.concatenate([sweep.inputs for sweep in sweeps], 1)
    lengths = [len(sweep.floor) for sweep in sweeps]
    fixed = {s: np.repeat([w.case.values[s] for w in sweeps], lengths) for s in activation.values()}
    return dict(zip(activation.inputs, inputs, strict=True)) | fixed
