"""Scoring a form: its emulated error at each point of a piece, as a share of what is allowed."""

import math
from collections.abc import Mapping, Sequence
from functools import cache

import mpmath
import numpy as np
from numpy.typing import NDArray
from sympy import Add, Expr, S, Symbol, cos, sin

from ...algebra.calculus import derivative, symbols_in
from ...algebra.functions import Condition, sgn
from ...algebra.precise import Points
from ...algebra.trees import Path, depends, subexpressions
from ...ir.arrange import Arranger
from ...ir.emulate import Emulator
from ...ir.program import Precision, cost
from ...model import Activation, Form
from .grid import Row, far_samples

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

RELATIVE = {Precision.SINGLE: 1e-6, Precision.DOUBLE: 2e-15}
SECOND_ORDER_RELATIVE = 1e-4
SECOND_ORDER_REACH = 100
ABSOLUTE = 1e-30
COEFFICIENT_REACH = 2.0**20
PERIODIC_REACH = 1e3
# Three sizes that stand in for infinity, to see where a formula is heading.
_FAR = [mpmath.ldexp(m, e) for m, e in ((1.1, 1100), (1.7, 1400), (1.3, 1800))]


@cache
def arranger(inputs: tuple[Symbol, ...], precision: Precision) -> Arranger:
    return Arranger(inputs, precision)


def finite_stand_in(row: Row) -> dict[Symbol, object]:
    return {s: math.copysign(1, v) * _FAR[0] if math.isinf(v) else v for s, v in row.items()}


def on_path(points: Points, path: Path, count: int) -> Flags:
    live = np.ones(count, dtype=bool)
    for condition, taken in path:
        live &= (points.floats(condition) == 1) == taken
    return live


class Trial:
    """The points of one piece, on which any expression can be evaluated exactly or emulated."""

    def __init__(self, activation: Activation, path: Path, rows: Sequence[Row]) -> None:
        self.activation, self.path, self.inputs = activation, path, activation.inputs
        self.rows: list[Row] = []
        self._points = Points([])
        self.add(rows)

    def add(self, rows: Sequence[Row]) -> None:
        self.rows += rows
        self._points.extend([finite_stand_in(row) for row in rows])
        symbols = self.activation.variables + self.activation.settings
        self.columns = {s: np.array([row[s] for row in self.rows], dtype=float) for s in symbols}
        named = {symbol.name: column for symbol, column in self.columns.items()}
        self.emulators = {precision: Emulator(precision, named) for precision in Precision}
        self.size = np.max([np.abs(self.columns[x]) for x in self.inputs], axis=0)
        self.at_infinity = np.isinf(self.size)
        far = far_samples(self.activation)
        self.far_from_defaults = np.array(
            [any(sample.items() <= row.items() for sample in far) for row in self.rows], dtype=bool
        )
        self._on_cpu = Emulator(Precision.SINGLE, named, flushes=False)
        with np.errstate(over="ignore"):
            fits = [self.columns[x].astype(np.float32) == self.columns[x] for x in self.inputs]
        self.held_by = {
            Precision.SINGLE: np.all(fits, axis=0),
            Precision.DOUBLE: np.ones(len(self.rows), dtype=bool),
        }
        self.exact = cache(self._points.floats)
        # Function calls that were stabilized on their own, for these points.
        self.repairs: dict[Expr, Form] = {}

    def emulated(self, expr: Expr, precision: Precision, on_cpu: bool = False) -> Floats:
        emulator = self._on_cpu if on_cpu else self.emulators[precision]
        result = emulator(arranger(self.inputs, precision).node(expr))
        return np.broadcast_to(result, len(self.rows)).astype(np.float64)

    def cost(self, *exprs: Expr) -> float:
        nodes = map(arranger(self.inputs, Precision.SINGLE).node, exprs)
        return cost(nodes, [x.name for x in self.inputs])

    def rounds_to_zero(self, total: Expr) -> Flags:
        """Where a sum is so small beside its terms that rounding decides its sign."""
        terms = np.abs([self.exact(term) for term in Add.make_args(total)])
        size = np.abs(self.exact(total))
        return (terms.max(axis=0) > 0) & (size <= 2e-6 * terms.max(axis=0)) & np.isfinite(size)

    def truth(self, expr: Expr) -> Floats:
        """The exact values, with limits at 0/0 and at infinity, and NaN where there is none."""
        values = self.exact(expr).copy()
        for i in np.flatnonzero(self.at_infinity):
            x = self.inputs[0]
            sign = math.copysign(1, self.rows[i][x])
            values[i] = _limit_at_infinity(expr, self._far(i, x, sign))
        # A row of undefined points is outside the formula's domain at those parameters.
        for i in np.flatnonzero(np.isnan(values) & (self.size < 1e3))[:24]:
            values[i] = _limit_at_point(expr, self._near(i))
        return values

    @cache  # noqa: B019
    def _far(self, index: int, x: Symbol, sign: float) -> Points:
        return Points([self.rows[index] | {x: sign * size} for size in _FAR])

    @cache  # noqa: B019
    def _near(self, index: int) -> Points:
        row, x = self.rows[index], self.inputs[0]
        steps = [mpmath.ldexp(side, -bits) for side in (1, -1) for bits in (140, 280)]
        return Points([row | {x: mpmath.fadd(row[x], s, exact=True)} for s in steps], bits=1800)


def _limit_at_infinity(expr: Expr, far: Points) -> float:
    a, b, c = map(mpmath.mp.make_mpf, far.values(expr))
    if abs(a - c) <= 1e-20 * abs(c) + 1e-40 and abs(b - c) <= 1e-20 * abs(c) + 1e-40:
        return float(far.floats(expr)[2])
    waves = [node for node in subexpressions(expr) if isinstance(node, sin | cos)]
    # A wave may keep its sign at three points by luck, so each is also tried at its extremes.
    extremes = [expr.xreplace(dict.fromkeys(waves, level)) for level in map(S, (-1, 0, 1)) if waves]
    signs = {np.sign(far.floats(other)[2]) for other in extremes} | {float(mpmath.sign(c))}
    growing = abs(c) > 1.2 * abs(b) > 1.44 * abs(a) and a * b > 0 and b * c > 0
    return math.copysign(math.inf, signs.pop()) if growing and len(signs) == 1 else math.nan


def _limit_at_point(expr: Expr, near: Points) -> float:
    values = near.floats(expr)
    defined = values[~np.isnan(values)]
    with np.errstate(all="ignore"):
        agree = len(defined) > 1 and np.ptp(defined) <= 1e-18 * abs(defined[-1]) + 1e-35
        # A small fractional power is far from its limit of 0 even this close.
        vanishes = len(defined) > 1 and (np.abs(defined[1::2]) < 1e-3 * np.abs(defined[::2])).all()
    return 0.0 if vanishes else float(defined[-1]) if agree else math.nan


class Target:
    """The value or one derivative on one piece, with the error that the contract allows it."""

    def __init__(self, trial: Trial, formula: Expr, order: int, has_limits: bool) -> None:
        self.trial, self.formula, self.order = trial, formula, order
        self.has_limits = has_limits
        # The symbols whose rounding excuses an error. Fewer is stricter, and cheaper to compute.
        self.excuses: dict[Symbol, Expr] = {}
        # Asks for more than the contract does: far-off parameters, no excuse for settings,
        # and series only where a formula suggests one.
        self.is_ambitious = True
        # Forms computed in the same function, whose operations this one may share for free.
        self.companions: list[Expr] = []
        # Where the formula is a derivative in an input: of what, in which input, and how often.
        self.origin: tuple[Expr, Symbol, int] | None = None
        learnable = trial.activation.has_coefficients and any(
            node.is_Pow and node.exp.is_negative and depends(node, trial.inputs)
            for node in subexpressions(formula)
        )
        self.reach = (
            SECOND_ORDER_REACH if order == 2 else COEFFICIENT_REACH if learnable else math.inf
        )
        # Further error, relative to the result, that rounding it to 16 bits would hide.
        self.slack = 0.0
        self.phases = [n.args[0] for n in subexpressions(formula) if isinstance(n, sin | cos)]
        # Within rounding of a kink whose place is itself computed, either side's slope is right.
        nodes = subexpressions(formula)
        self._kinks = [n.args[0] for n in nodes if isinstance(n, sgn) and n.args[0].is_Add]
        tests = [n for n in nodes if isinstance(n, Condition)]
        self._kinks += [
            n.left - n.right for n in tests if not (n.left.is_Symbol and n.right.is_Atom)
        ]
        self.precisions = [Precision.SINGLE] if order == 2 else list(Precision)
        self.refresh()

    def excuse(self, symbols: Sequence[Symbol], slopes: Sequence[Expr] = ()) -> bool:
        """Count these symbols' rounding too, and say whether any was new."""
        known = dict(zip(symbols, slopes, strict=False))
        new = [s for s in symbols if s in symbols_in(self.formula) and s not in self.excuses]
        self.excuses |= {s: known[s] if known else derivative(self.formula, s) for s in new}
        if new:
            self.refresh()
        return bool(new)

    def relax(self) -> None:
        """Ask for the contract and no more."""
        self.is_ambitious = False
        self.excuse(self.trial.activation.settings)
        self.refresh()

    def cost(self, *forms: Expr) -> float:
        return self.trial.cost(*forms, *self.companions)

    def refresh(self) -> None:
        """Take in the trial's current points."""
        trial = self.trial
        self.truth = trial.truth(self.formula)
        with np.errstate(all="ignore"):
            parts = [trial.columns[s] * trial.exact(slope) for s, slope in self.excuses.items()]
            moved = np.nansum(np.abs([np.zeros_like(self.truth), *parts]), axis=0)
            self.scale = np.abs(self.truth) + np.where(trial.at_infinity, 0, moved)
        self.floor = self.floor_at(trial.columns)
        phase = np.abs([np.zeros_like(self.truth), *map(trial.exact, self.phases)]).max(axis=0)
        self._spinning = (phase > PERIODIC_REACH) & ~trial.at_infinity
        limits = trial.at_infinity & self.has_limits & ~np.isnan(self.truth)
        self._judged = {}
        on_a_kink = np.any([trial.rounds_to_zero(u) for u in self._kinks], axis=0)
        for u in self._kinks if self.order == 2 else ():  # or so small that its sign underflows
            on_a_kink |= (np.abs(trial.exact(u)) < 1e-60) & (trial.exact(u) != 0)
        for precision in self.precisions:
            largest = float(np.finfo(precision.value).max)
            headroom = 1e-3 if self.order == 2 else 1 - 1e-5
            fits = (np.abs(self.truth) <= largest * headroom) & (phase < largest / 2)
            finite = fits & (trial.size <= self.reach) & ~trial.at_infinity
            finite &= ~trial.far_from_defaults | self.is_ambitious
            finite &= ~on_a_kink
            self._judged[precision] = (finite | limits) & trial.held_by[precision]

    def floor_at(self, columns: Mapping[Symbol, Floats]) -> Floats:
        """The absolute error allowed. What underflows in one input is multiplied by the other."""
        first, *others = (np.abs(columns[x]) for x in self.trial.inputs)
        if not others or not symbols_in(self.formula) >= set(self.trial.inputs):
            return np.full_like(first, ABSOLUTE)
        # Nothing underflows at a second input of ordinary size, so then the first is no excuse.
        first = first * ((others[0] > 12) | (others[0] < 1e-3) | (not self.is_ambitious))
        return ABSOLUTE * np.maximum(np.maximum(first, others[0]), 1)

    def relative(self, precision: Precision) -> float:
        return SECOND_ORDER_RELATIVE if self.order == 2 else RELATIVE[precision]

    def errors(self, form: Expr) -> Floats:
        """The worse of the precisions' errors at each point, where 1 is all that is allowed."""
        return np.max([self.errors_in(form, precision) for precision in self.precisions], axis=0)

    def errors_in(self, form: Expr, precision: Precision) -> Floats:
        """In float32, the worse of a GPU, which flushes subnormal results to zero, and a CPU."""
        machines = (False, True) if precision is Precision.SINGLE else (False,)
        found = (self.trial.emulated(form, precision, on_cpu) for on_cpu in machines)
        return np.max([self.compare(f, precision, self.relative(precision)) for f in found], axis=0)

    def compare(self, found: Floats, precision: Precision, relative: float) -> Floats:
        with np.errstate(all="ignore"):
            errors = np.abs(found - self.truth) / (
                relative * self.scale + self.slack * np.abs(self.truth) + self.floor
            )
        errors[~np.isfinite(found) | np.isnan(errors)] = np.inf
        # Once the phase is lost to rounding, only a NaN or a needless overflow is a fault.
        excused = self._spinning & (
            np.isfinite(found) | (np.isinf(found) & (self.trial.size > 1e12))
        )
        errors[excused | (found == self.truth) | ~self._judged[precision]] = 0
        return errors
