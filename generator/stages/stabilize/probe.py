"""Looking between the grid's points for narrow faults: a double zero, or the edge of overflow.

A form is run densely in float32 and compared with itself in float64, which costs no mpmath. What
looks wrong joins the grid, to be judged properly.
"""

import numpy as np
from sympy import Expr, Symbol

from ...algebra.calculus import symbols_in
from ...algebra.precise import Points, as_float
from ...ir.emulate import Emulator
from ...ir.program import Precision
from .grid import Row, samples
from .judge import PERIODIC_REACH, Floats, Target, Trial, arranger, on_path

_STEP = 2.0**-20
_SUSPECTS = 6


def _line() -> Floats:
    index = np.arange(2400)
    jitter = (index * 0.6180339887498949) % 1
    sizes = [
        (index + jitter) * (8 / 2400),
        8 + (index[:1400] + jitter[:1400]) * 0.14,
        np.ldexp(1 + jitter[:700], index[:700] % 14 - 13),
        np.ldexp(1 + jitter[:1500], index[:1500] % 142 - 14),
        np.ldexp(1 + jitter[:540], index[:540] % 135 - 149),
    ]
    return (
        np.concatenate([sign * part for part in sizes for sign in (1, -1)])
        .astype(np.float32)
        .astype(float)
    )


class Probe:
    """Dense lines through one piece: at the defaults, at each preset, and cycling the rest."""

    def __init__(self, trial: Trial) -> None:
        self.trial, inputs = trial, trial.inputs
        low, high = map(as_float, trial.activation.domain)
        line = _line()
        line = line[(low <= line) & (line <= high)]
        default, *others = samples(trial.activation)
        presets = others[: len(trial.activation.presets)]
        others = others[len(presets) :]
        other_input = np.resize(
            np.array([0.73, -1.9, 0.011, 11.3], np.float32).clip(low, high), len(line)
        )
        blocks = [
            {s: np.resize([sample[s] for sample in chosen], len(line)) for s in default}
            | {y: line if y == x else other_input for y in inputs}
            for x in inputs
            for chosen in ([default], *([preset] for preset in presets), others)
            if chosen
        ]
        if len(inputs) == 2:  # every size of one input against every size of the other
            shuffled = line[
                np.argsort(np.arange(len(line)) * 0.7548776662466927 % 1, kind="stable")
            ]
            wide_line = np.resize(line[np.abs(np.frexp(line)[1]) > 4], len(line))
            for first, second in ((line, shuffled), (wide_line, np.roll(wide_line, 977)[::-1])):
                blocks.append(blocks[0] | dict(zip(inputs, (first, second), strict=True)))
        columns = {s: np.concatenate([block[s] for block in blocks]) for s in blocks[0]}
        wide = _emulator(Precision.DOUBLE, columns)
        live = np.ones(len(line) * len(blocks), dtype=bool)
        for condition, taken in trial.path:
            live &= wide(arranger(inputs, Precision.DOUBLE).node(condition)) == taken
        self._columns = {s: column[live].astype(np.float64) for s, column in columns.items()}
        self._emulators = {p: _emulator(p, self._columns) for p in Precision}

    def _run(self, expr: Expr, precision: Precision) -> Floats:
        return self._emulators[precision](arranger(self.trial.inputs, precision).node(expr))

    def suspects(self, form: Expr, target: Target, margin: float) -> list[Row]:
        """The points, far apart, where float32 strays furthest past the margin."""
        inputs = self.trial.inputs
        narrow, wide = (self._run(form, precision) for precision in Precision)
        size = np.max([np.abs(self._columns[x]) for x in inputs], axis=0)
        with np.errstate(all="ignore"):
            judged = ~(np.abs(wide) > 3.4e38) & (size <= target.reach)
            for phase in target.phases:
                judged &= np.abs(self._run(phase, Precision.DOUBLE)) <= PERIODIC_REACH
            at = np.flatnonzero(judged)
            floor = target.floor_at(self._columns)
            gap, wide = (np.broadcast_to(v, size.shape)[at] for v in (np.abs(narrow - wide), wide))
            scale, relative = np.abs(wide), target.relative(Precision.SINGLE)
            node = arranger(inputs, Precision.DOUBLE).node(form)
            # Each symbol's rounding excuses some of the points, so fewer are left for the next.
            excuses = target.trial.activation.variables + tuple(target.excuses)
            for symbol in (None, *dict.fromkeys(excuses)):
                if symbol in symbols_in(form) and len(at):
                    nudged = {
                        s: c[at] * (1 + _STEP * (s == symbol)) for s, c in self._columns.items()
                    }
                    scale = scale + np.abs(_emulator(Precision.DOUBLE, nudged)(node) - wide) / _STEP
                errors = np.nan_to_num(
                    gap / (relative * scale + target.slack * np.abs(wide) + floor[at]),
                    nan=1e300,
                    posinf=1e300,
                )
                bad = errors > margin
                at, errors = at[bad], errors[bad]
                gap, wide, scale = gap[bad], wide[bad], scale[bad]
        rows: list[Row] = []
        position = np.sum([self._columns[x][at] for x in inputs], axis=0)
        while len(rows) < _SUSPECTS and errors.max(initial=0) > margin:
            worst = int(errors.argmax())
            rows.append({s: float(column[at[worst]]) for s, column in self._columns.items()})
            errors[np.abs(position - position[worst]) <= 0.1 * abs(position[worst])] = 0
        live = on_path(Points(rows), self.trial.path, len(rows))
        return [
            row for row, ok in zip(rows, live, strict=True) if ok and row not in self.trial.rows
        ]


def _emulator(precision: Precision, columns: dict[Symbol, Floats]) -> Emulator:
    return Emulator(precision, {symbol.name: column for symbol, column in columns.items()})
