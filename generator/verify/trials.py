"""A trial is one type's sweep with its reference. It judges any number of backends."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from torch.func import functionalize

from ..model import Wrt
from .contract import FLOOR, LOOSE, Format, error_ratio
from .frameworks import Framework
from .graph import Graph
from .measure import Results, Subject
from .reference import Reference, limit
from .report import Finding
from .screen import Array
from .sweeps import Sweep, columns


class Trial:
    """The value and gradients or, with `second`, the second derivatives."""

    def __init__(self, graph: Graph, form: Format, sweeps: Sequence[Sweep], second: bool) -> None:
        self._graph, self._form, self._sweeps, self._second = graph, form, sweeps, second
        self._activation = activation = graph.activation
        self._relative = LOOSE if second else form.relative
        self._points = columns(activation, sweeps)
        self._inputs = np.array([self._points[x] for x in activation.inputs])
        self._floor = np.concatenate([sweep.floor for sweep in sweeps])
        orders = (1, 2) if second else (0, 1)
        wanted = [w for n in orders for w in combinations_with_replacement(activation.variables, n)]
        self.reference = Reference(graph, self._points, wanted, form, self._relative)

    def judge(self, framework: Framework) -> list[Finding]:
        """The worst error of each kind."""
        subject = Subject(self._activation, framework, self._form)
        if self._second:
            found = list(self._findings(subject.second_order(self._points), framework))
        else:
            found = list(self._at_defaults(subject, framework))
            if self._activation.values():
                found += self._findings(subject.first_order(self._points), framework)
        if self._second and framework.name == "torch":
            # Under this transform, as in an export, autograd sees the forward's own operations.
            traced = Subject(self._activation, framework, self._form, functionalize)
            results = traced.first_order(self._points)
            results = {w: r for w, r in results.items() if w} | traced.second_order(self._points)
            found += [replace(f, kind="traced") for f in self._findings(results, framework)]
        kinds = dict.fromkeys(finding.kind for finding in found)
        return [max((f for f in found if f.kind == kind), key=lambda f: f.ratio) for kind in kinds]

    def _at_defaults(self, subject: Subject, framework: Framework) -> Iterator[Finding]:
        finite = self._sweeps[0].inputs
        edges, truths, scales = self._edges
        results = subject.at_defaults(np.concatenate([finite, edges], 1))
        size = finite.shape[1]
        yield from self._findings({wrt: got[:size] for wrt, got in results.items()}, framework)
        for inputs, got, truth, scale in zip(
            edges.T, results[()][size:], truths, scales, strict=True
        ):
            if np.isfinite(truth):
                ratio = float(error_ratio(got, truth, self._relative * scale + FLOOR, self._form))
            else:
                ratio = 0 if np.array_equal(got, truth, equal_nan=True) else np.inf
            yield self._finding(framework, (), ratio, inputs, self._sweeps[0], got, truth)

    @cached_property
    def _edges(self) -> tuple[Array, Array, Array]:
        """NaN in each input, and each infinity that has a limit: inputs, truths and scales."""
        activation, first = self._activation, self._sweeps[0]
        rows = []
        for axis, x in enumerate(activation.inputs):
            if x in activation.formula.free_symbols:
                inputs = first.inputs[:, :8].copy()
                inputs[axis] = np.nan
                rows += [(*point, np.nan, 0) for point in inputs.T]
        if len(activation.inputs) == 1 and not activation.has_coefficients:
            for side, end in zip((-1, 1), activation.domain, strict=True):
                if end.is_infinite and (reading := limit(self._graph, first.case.values, side)):
                    rows.append((side * np.inf, *reading))
        table = np.array(rows, np.longdouble).reshape(-1, len(activation.inputs) + 2).T
        return table[:-2].astype(np.float64), table[-2], table[-1]

    def _findings(self, results: Results, framework: Framework) -> Iterator[Finding]:
        """`results` cover the first so many points."""
        sizes = np.abs(self._inputs)
        is_flushed = ((sizes > 0) & (sizes < self._form.underflow)).any(0) & framework.flushes
        for wrt, got in results.items():
            key = wrt if wrt in self.reference.truths else wrt[::-1]
            is_parameter = any(symbol in self._activation.parameters for symbol in wrt)
            form = self._form.computed_in if is_parameter else self._form
            truth, part = self.reference.truths[key], slice(len(got))
            room = self._floor[part] + truth.slack[part]
            allowed = self._relative * truth.scale[part] + room
            ratios = error_ratio(got, truth.value[part], allowed, form)
            ratios[is_flushed[part]] = 0
            # A miss may be the other side of a kink. The worst goes first, until one stands.
            tried = set()
            while ratios[index := int(ratios.argmax())] > 1 and index not in tried:
                tried.add(index)
                for other, scale in self.reference.alternatives(key, index):
                    ratio = error_ratio(
                        got[index], other, self._relative * scale + room[index], form
                    )
                    if abs(other) <= form.largest:
                        ratios[index] = min(ratios[index], float(ratio))
            ends = np.cumsum([len(sweep.floor) for sweep in self._sweeps])
            sweep = self._sweeps[int(np.searchsorted(ends, index, "right"))]
            inputs, expected = self._inputs[:, index], truth.value[index]
            yield self._finding(framework, wrt, ratios[index], inputs, sweep, got[index], expected)

    def _finding(
        self,
        framework: Framework,
        wrt: Wrt,
        ratio: float,
        inputs: Array,
        sweep: Sweep,
        got: float,
        truth: float,
    ) -> Finding:
        named = {x.name: float(v) for x, v in zip(self._activation.inputs, inputs, strict=True)}
        what = framework.name, self._form.name, ("value", "gradient", "second")[len(wrt)], wrt
        return Finding(*what, float(ratio), named, sweep.case.label, float(got), float(truth))
