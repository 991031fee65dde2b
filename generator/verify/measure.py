"""Calling an activation as a user would, and reading off its value and every derivative."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from sympy import Symbol

from ..model import Activation, Argument, Wrt
from .contract import Format
from .frameworks import Framework
from .screen import Array

Results = dict[Wrt, Array]


class Subject:
    """One activation's public function, on one backend, for inputs of one type."""

    def __init__(
        self,
        activation: Activation,
        framework: Framework,
        form: Format,
        transform: Callable[[Any], Any] = lambda function: function,
    ) -> None:
        self._activation, self._framework, self._form = activation, framework, form
        self._function = transform(getattr(framework.module, activation.name))
        self._arguments = [a for a in activation.arguments if a.kind != "setting"]

    def at_defaults(self, inputs: Array) -> Results:
        """The value and the inputs' slopes, with every other argument left out."""
        arguments = [a for a in self._arguments if a.kind == "input"]
        points = dict(zip(self._activation.inputs, inputs, strict=True))
        return self._first_order(arguments, points, {})

    def first_order(self, points: Mapping[Symbol, Array]) -> Results:
        """The value and every slope. Each element has a group of parameters to itself."""
        return self._by_settings(points, self._first_order)

    def second_order(self, points: Mapping[Symbol, Array]) -> Results:
        return self._by_settings(points, self._second_order)

    def _by_settings(self, points: Mapping[Symbol, Array], run: Callable[..., Results]) -> Results:
        """A call takes one value of each setting."""
        names = [symbol.name for symbol in self._activation.settings]
        size = len(points[self._activation.inputs[0]])
        table = np.array([points[s] for s in self._activation.settings]).reshape(-1, size)
        parts, start = [], 0
        for values, rows in groupby(table.T.tolist()):
            end = start + len(list(rows))
            part = {symbol: column[start:end] for symbol, column in points.items()}
            parts.append(run(self._arguments, part, dict(zip(names, values, strict=True))))
            start = end
        return {wrt: np.concatenate([part[wrt] for part in parts]) for wrt in parts[0]}

    def _first_order(
        self, arguments: list[Argument], points: Mapping[Symbol, Array], settings: dict[str, float]
    ) -> Results:
        framework, call = self._framework, self._caller(arguments, settings)

        def both(ones: Any, *arrays: Any) -> list[Any]:
            return [*call(*arrays), *framework.pull(call, arrays, [ones])]

        ones = framework.array(np.ones(len(points[self._activation.inputs[0]])), self._form.name)
        value, *slopes = framework.run(both, [ones, *self._arrays(arguments, points)])
        columns = self._columns(arguments, slopes)
        return {(): framework.floats(value)} | {(s,): slope for s, slope in columns.items()}

    def _second_order(
        self, arguments: list[Argument], points: Mapping[Symbol, Array], settings: dict[str, float]
    ) -> Results:
        """One copy of the points for each variable, weighted to pick out that variable's slope."""
        framework, call = self._framework, self._caller(arguments, settings)
        variables = self._activation.variables
        size, count = len(points[variables[0]]), len(arguments)

        def twice(ones: Any, *given: Any) -> Sequence[Any]:
            def slopes(*arrays: Any) -> Sequence[Any]:
                return framework.pull(call, arrays, [ones], again=True)

            return framework.pull(slopes, given[:count], given[count:])

        copies = {symbol: np.tile(points[symbol], len(variables)) for symbol in variables}
        picks = dict(zip(variables, np.repeat(np.eye(len(variables)), size, 1), strict=True))
        ones = framework.array(np.ones(size * len(variables)), self._form.name)
        given = [ones, *self._arrays(arguments, copies), *self._arrays(arguments, picks)]
        columns = self._columns(arguments, framework.run(twice, given))
        found = {
            (a, b): columns[b][i * size : (i + 1) * size]
            for i, a in enumerate(variables)
            for b in variables
        }
        # Our own zero weight on an infinite (b, b) spoils (a, b), and (b, a) is the same number.
        return {(a, b): np.where(np.isinf(found[b, b]), found[b, a], found[a, b]) for a, b in found}

    def _caller(
        self, arguments: list[Argument], settings: dict[str, float]
    ) -> Callable[..., list[Any]]:
        names = [argument.name for argument in arguments]
        options = settings | {self._framework.axis_keyword: 0}
        return lambda *arrays: [self._function(**dict(zip(names, arrays, strict=True)), **options)]

    def _arrays(self, arguments: list[Argument], points: Mapping[Symbol, Array]) -> list[Any]:
        arrays = []
        for a in arguments:
            table = np.stack([points[symbol] for symbol in a.symbols], -1)
            form = self._form if a.kind == "input" else self._form.computed_in
            arrays.append(self._framework.array(table if a.vector else table[:, 0], form.name))
        return arrays

    def _columns(self, arguments: list[Argument], arrays: Sequence[Any]) -> dict[Symbol, Array]:
        return {
            symbol: column
            for a, array in zip(arguments, arrays, strict=True)
            for symbol, column in zip(
                a.symbols, self._framework.floats(array).reshape(-1, len(a.symbols)).T, strict=True
            )
        }
