"""The true value and derivatives on a sweep, each with the error that the contract allows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from mpmath import libmp as mp
from sympy import Symbol

from ..model import Wrt
from .balls import Imprecise, Undefined, magnitude, sign
from .contract import FLOOR, Format
from .graph import PERIODIC_REACH, Graph
from .point import Goal, Point, Reading, widened
from .screen import Array, Screen, Wide

_CHUNK = 4096
# The reference is this many times closer to the truth than the contract asks of a kernel.
_MARGIN = 64


@dataclass
class Truth:
    """One derivative on a sweep. `value` is NaN where the contract says nothing."""

    value: Array
    scale: Array
    # More room, where sin or cos is past its reach and only known to lie between -1 and 1.
    slack: Array


class Reference:
    """The derivatives in `wanted` at finite points, well enough to judge errors of `relative`."""

    def __init__(
        self,
        graph: Graph,
        points: Mapping[Symbol, Array],
        wanted: Sequence[Wrt],
        form: Format,
        relative: float,
    ) -> None:
        self._graph, self._points, self._form, self._relative = graph, points, form, relative
        bits, floor = (int(np.ceil(np.log2(_MARGIN / error))) for error in (relative, FLOOR))
        terms = {wrt: graph.derivative(wrt) for wrt in wanted}
        self._goals = {w: Goal(w, t, graph.scale(t), bits, -floor) for w, t in terms.items()}
        self.size = len(points[graph.symbols[0]])
        self.truths = {wrt: Truth(*np.zeros((3, self.size), Wide)) for wrt in wanted}
        # Points that no precision settles, such as a tower of exponentials far from zero.
        self.undecided = 0
        for start in range(0, self.size, _CHUNK):
            self._fill(slice(start, min(start + _CHUNK, self.size)))

    def alternatives(self, wrt: Wrt, index: int) -> list[Reading]:
        """Whatever else the contract allows at a point, on a kink or within rounding of one."""
        if not self._graph.switches:
            return []
        point, goal, form = self._point(index), self._goals[wrt], self._form
        try:
            return list(point.across_kinks(goal, form.relative, form.underflow))
        except Imprecise:
            return []

    @cached_property
    def _columns(self) -> dict[Symbol, list[float]]:
        return {symbol: values.tolist() for symbol, values in self._points.items()}

    def _point(self, index: int) -> Point:
        return Point(self._graph, {s: mp.from_float(v[index]) for s, v in self._columns.items()})

    def _fill(self, chunk: slice) -> None:
        columns = {symbol: values[chunk] for symbol, values in self._points.items()}
        screen = Screen(
            self._graph, {s: v[:1] if (v == v[0]).all() else v for s, v in columns.items()}
        )
        angle = np.zeros(chunk.stop - chunk.start, Wide)
        for term in self._graph.angles:
            angle = np.fmax(angle, screen(term).size)
        is_wild = angle > PERIODIC_REACH
        doubts: dict[int, list[Goal]] = {}
        for wrt, goal in self._goals.items():
            truth, ball, scale = self.truths[wrt], screen(goal.term), screen(goal.scale)
            room = scale.mid + FLOOR / self._relative
            has_scale = (scale.radius <= room / 16) & np.isfinite(room)
            is_settled = has_scale & (ball.radius <= self._relative * room / _MARGIN)
            # A derivative may double the angle, and the contract ends where that overflows.
            truth.value[chunk] = np.where(
                is_wild & (4 * angle > self._form.widest), np.nan, ball.mid
            )
            truth.scale[chunk] = np.where(has_scale | is_wild, scale.mid, np.nan)
            truth.slack[chunk] = np.where(
                is_wild, 2 * ball.radius + self._relative * scale.radius, 0
            )
            for index in np.flatnonzero(~(is_settled | is_wild)).tolist():
                doubts.setdefault(chunk.start + index, []).append(goal)
        for index, goals in doubts.items():
            self._settle(index, goals)

    def _settle(self, index: int, goals: Sequence[Goal]) -> None:
        point, is_undecided = self._point(index), False
        for goal in goals:
            truth = self.truths[goal.wrt]
            scale = truth.scale[index]
            try:
                readings = point.readings(goal, scale if scale == scale else None)
            except Imprecise:
                readings, is_undecided = [], True
            truth.value[index], truth.scale[index] = readings[0] if readings else (np.nan, np.nan)
        self.undecided += is_undecided


def limit(graph: Graph, values: Mapping[Symbol, float], side: int) -> Reading | None:
    """What a one-input formula tends to as its input goes to `side` times infinity, if anything."""
    (x,) = graph.activation.inputs
    fixed = {symbol: mp.from_float(value) for symbol, value in values.items()}
    points = [Point(graph, fixed | {x: mp.from_man_exp(side * 3, n)}) for n in (256, 512, 1024)]
    with suppress(Undefined, Imprecise):
        balls = [point.enclose(graph.value) for point in points]
        near, far, farthest = (widened(mid) for mid, _ in balls)
        last, error = balls[-1]
        if error < -100 and abs(farthest - far) <= 1e-18 * abs(far) + FLOOR:
            return Reading(farthest, widened(points[-1].enclose(graph.scale(graph.value))[0]))
        # Even log(log(x)) climbs as far in the second step as in the first.
        climbs = abs(farthest) - abs(far) > 0.9 * (abs(far) - abs(near)) > 0
        if len({sign(ball) for ball in balls}) == 1 and (climbs or magnitude(last) > 1100):
            return Reading(Wide(sign(balls[-1]) * np.inf), Wide(0))
    return None
