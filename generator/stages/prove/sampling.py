"""Comparing a formula with the difference quotient of a piece, at high precision on chosen points.

A mismatch here is a counterexample. Agreement is evidence, and never called a proof.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import inf, prod
from typing import Any

import mpmath
from sympy import Expr, Symbol

from ...algebra.calculus import symbols_in
from ...algebra.precise import Points, as_float
from ...algebra.quadrature import switches
from ...algebra.roots import zeros
from ...algebra.trees import Path
from ...model import Activation, Piece, Wrt

BITS = 512
MAX_SWITCHES = 16
_SIZES = (
    3e-18,
    7e-7,
    0.013,
    0.11,
    0.37,
    0.83,
    1.3,
    1.9,
    2.7,
    4.3,
    7.1,
    13.3,
    47.1,
    1.1e3,
    3e9,
    7e19,
)

mp = mpmath.mp.clone()
mp.prec = BITS
Row = dict[Symbol, Any]


@dataclass(frozen=True)
class Mismatch:
    row: Row
    found: float
    expected: float


def parameter_samples(activation: Activation) -> list[dict[Symbol, float]]:
    """The defaults, values near them, and values with every other parameter's sign turned."""
    defaults = activation.values()
    near = {s: v * (1.07 + i / 23) or 0.21 + i / 37 for i, (s, v) in enumerate(defaults.items())}
    turned = near | {s: -near[s] for s in activation.parameters[::2]}
    return [defaults, near, turned][: 1 + bool(defaults) + bool(activation.parameters)]


def rows_around(activation: Activation, formulas: list[Expr]) -> list[Row]:
    """Inputs of every size, and some on each side of every switch in the formulas."""
    rows = []
    low, high = map(float, activation.domain)
    start = low if low > -inf else min(high, 0) - 9
    inside = [start + min(high - start, 9) * share for share in (0.37, 0.81, 0.13, 0.59)]
    tests = list(dict.fromkeys(test for formula in formulas for test in switches(formula)))
    for turn, values in enumerate(parameter_samples(activation)):
        for x in activation.inputs:
            other = (0.73, -1.37, 9.1)[turn]
            other = other if low < other < high else inside[turn]
            fixed = values | dict.fromkeys(activation.inputs, other)
            own = [test for test in tests if x in symbols_in(test)]
            # Solving for a switch that is not a polynomial takes a scan.
            hard = [test for test in own if not test.is_polynomial(x)][MAX_SWITCHES:]
            cuts = {as_float(z) for t in own if t not in hard for z in zeros(t, x, fixed)}
            beside = [cut * (1 + shift) for cut in sorted(cuts) for shift in (-0.0013, 0.0017)]
            line = (
                [side * size for size in _SIZES[turn :: 1 + turn] for side in (-1, 1)]
                + beside
                + inside
            )
            rows += [fixed | {x: point} for point in line if 1e-60 < abs(point) < 1e60]
    return rows


def on_path(activation: Activation, rows: list[Row], path: Path) -> list[Row]:
    low, high = map(float, activation.domain)
    rows = [row for row in rows if all(low < row[x] < high for x in activation.inputs)]
    for condition, taken in path:
        holds = Points(rows).floats(condition)
        rows = [row for row, held in zip(rows, holds, strict=True) if bool(held) is taken]
    return rows


class Quotients:
    """A piece's value and difference quotients, on those of the rows where it is live."""

    def __init__(self, activation: Activation, piece: Piece, rows: list[Row]) -> None:
        self.formula = piece.formula
        self.rows = on_path(activation, rows, piece.path)
        self._shifted: dict[tuple[tuple[Symbol, int], ...], list[Any]] = {}

    @cached_property
    def _points(self) -> Points:
        return Points(self.rows, BITS // 2)

    def mismatch(self, candidate: Expr, wrt: Wrt) -> Mismatch | None:
        found = map(mp.make_mpf, self._points.values(candidate))
        for row, mine, expected in zip(self.rows, found, self._quotients(wrt), strict=True):
            # Where the definition has no value, or none that a float holds, nothing is promised.
            if abs(expected) < 1e300 and not agree(mine, expected):
                return Mismatch(row, float(mine), float(expected))
        return None

    def _quotients(self, wrt: Wrt) -> Iterator[Any]:
        """Central differences. NaN where one would straddle a switch inside the piece."""
        corners = list(product((1, -1), repeat=len(wrt)))
        shifts = [tuple(zip(wrt, corner, strict=True)) for corner in corners]
        columns = [self._values(shift) for shift in shifts]
        moving = [test for test in switches(self.formula) if symbols_in(test) & set(wrt)]
        gaps = [self._points.values(test) for test in moving]
        for i, row in enumerate(self.rows):
            total = mp.fdot(
                (prod(c), column[i]) for c, column in zip(corners, columns, strict=True)
            )
            straddles = any(not gap[i][1] for gap in gaps) or abs(columns[0][i]) > 1e300
            yield mp.nan if straddles else total / prod(2 * _step(row, symbol) for symbol in wrt)

    def _values(self, shift: tuple[tuple[Symbol, int], ...]) -> list[Any]:
        if shift not in self._shifted:
            rows = [dict(row) for row in self.rows]
            for (symbol, side), (row, moved) in product(shift, zip(self.rows, rows, strict=True)):
                moved[symbol] = mp.fadd(moved[symbol], side * _step(row, symbol), exact=True)
            points = Points(rows, BITS)
            self._shifted[shift] = list(map(mp.make_mpf, points.values(self.formula)))
        return self._shifted[shift]


def _step(row: Row, symbol: Symbol) -> Any:
    """Small beside the variable, and beside the reciprocal of anything that multiplies it."""
    largest = max(1, *map(abs, row.values()))
    return mp.ldexp(1, mp.mag(min(1, abs(row[symbol]) or 1)) - mp.mag(largest) - 100)


def agree(a: Any, b: Any) -> bool:
    return bool(abs(a - b) <= 1e-20 * abs(b) + 1e-45)
