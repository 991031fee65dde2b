"""Pieces -> notes: refuse gaps, poles and domain errors, and report jumps.

The formula is examined along each input, at the default parameters.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from sympy import Expr, Rational, S, Symbol, log, nan

from ..algebra.functions import Condition, Where, log1p
from ..algebra.precise import NAN, Points, as_float, value_at
from ..algebra.recognise import recognise
from ..algebra.roots import SCAN, zeros
from ..algebra.trees import decision_tree, subexpressions
from ..errors import SymactError
from ..model import Activation, Pieces

_NEAR, _NEARER = Rational(1, 10**20), Rational(1, 10**40)


def screen(pieces: Pieces) -> tuple[str, ...]:
    """Raise at the first fault, and return a note for each jump."""
    activation = pieces.activation
    formula = decision_tree([(piece.path, recognise(piece.formula)) for piece in pieces.pieces])
    notes: dict[str, None] = {}
    low, high = map(as_float, activation.domain)
    held = [value for value in (0.7, -1.3) if low < value < high]
    held = held or [min(max(0, low + min(1, (high - low) / 3)), high - min(1, (high - low) / 3))]
    for x in activation.inputs:
        for other in held[: len(activation.inputs)]:
            values = dict.fromkeys(activation.inputs, other) | activation.values()
            line = _Line(activation, formula, x, values)
            line.refuse_undefined()
            line.refuse_poles()
            notes.update(dict.fromkeys(line.jumps()))
    return tuple(notes)


@dataclass(frozen=True)
class _Line:
    """The formula as a function of `x` alone."""

    activation: Activation
    formula: Expr
    x: Symbol
    values: dict[Symbol, float]

    def _at(self, position: Expr) -> Any:
        return value_at(self.formula, self.values | {self.x: value_at(position, {})})

    def _inside(self, position: Expr) -> bool:
        low, high = self.activation.domain
        return bool(value_at(low, {}) < value_at(position, {}) < value_at(high, {}))

    def _roots(self, exprs: list[Expr]) -> list[Expr]:
        found = {root for expr in exprs for root in zeros(expr, self.x, self.values)}
        return sorted(filter(self._inside, found), key=as_float)

    def _breakpoints(self) -> list[Expr]:
        nodes = subexpressions(self.formula)
        return self._roots([n.left - n.right for n in nodes if isinstance(n, Condition)])

    def _suspects(self) -> list[Expr]:
        """Where a denominator, or the argument of a root or a logarithm, is zero."""
        risky = []
        for node in subexpressions(self.formula):
            if node.is_Pow and not (node.exp.is_Integer and node.exp > 0):
                risky.append(node.base)
            elif isinstance(node, log | log1p):
                risky.append(node.args[0] + isinstance(node, log1p) * S.One)
        return self._roots([expr for expr in risky if not expr.is_positive])

    def refuse_undefined(self) -> None:
        marks = self._breakpoints() + self._suspects()
        around = [mark + side * _NEAR for mark in marks for side in (-1, 0, 1)]
        around += [end + side * _NEAR for end in self.activation.domain for side in (-1, 1)]
        candidates = {*around, *map(Rational, SCAN[::3])} - {*self.activation.domain}
        positions = sorted(filter(self._inside, candidates), key=lambda p: value_at(p, {}))
        points = Points([self.values | {self.x: value_at(p, {})} for p in positions])
        in_gap = points.floats(_gap_indicator(self.formula)) == 1
        undefined = [value == NAN for value in points.values(self.formula)]
        name, x = self.activation.name, self.x
        for first, last in _runs(list(in_gap)):
            cause = (
                f"the Piecewise in {name} has a gap: it leaves {self._span(positions, first, last)}"
            )
            fix = "cover it, or end the Piecewise with (value, True)"
            raise SymactError(cause + " uncovered", fix, self.activation.location)
        for first, last in _runs(undefined):
            # A lone point is 0/0 or a pole. Far out, it is a tower of exponentials in a sine.
            if last > first and min(abs(positions[first]), abs(positions[last])) < 1000:
                defined = [i for i, bad in enumerate(undefined) if not bad]
                fix = "guard it with Piecewise, Abs or Max"
                if defined:
                    low, high = max(
                        _runs([not bad for bad in undefined]), key=lambda r: r[1] - r[0]
                    )
                    fix += f", or give domain=({', '.join(self._ends(positions, low, high))})"
                cause = (
                    f"{name} is undefined for {self._span(positions, first, last)}: "
                    "a domain error, "
                    f"as in the root or logarithm of a negative number, at {x} = "
                    f"{float(positions[(first + last) // 2]):.6g}"
                )
                raise SymactError(cause, fix, self.activation.location)

    def _ends(self, positions: list[Expr], first: int, last: int) -> tuple[str, str]:
        low, high = self.activation.domain
        ends = (
            positions[first] if first else low,
            positions[last] if last + 1 < len(positions) else high,
        )
        return tuple(
            f"{round(float(end), 12) + 0:.6g}" if end.is_finite else str(end) for end in ends
        )  # type: ignore[return-value]

    def _span(self, positions: list[Expr], first: int, last: int) -> str:
        low, high = self._ends(positions, first, last)
        return f"{self.x} = {low}" if low == high else f"{self.x} from {low} to {high}"

    def refuse_poles(self) -> None:
        for root in self._suspects():
            for side in (-1, 1):
                near, nearer = (abs(self._at(root + side * step)) for step in (_NEAR, _NEARER))
                if nearer > 1.5 * near > 1e-10:
                    where = f"{as_float(root):.6g}"
                    raise SymactError(
                        f"{self.activation.name} has a pole at {self.x} = {where}",
                        "keep the denominator away from zero, as in 1 + Abs(...), "
                        f"or leave the pole out with domain=({where}, oo) or the like",
                        self.activation.location,
                    )

    def jumps(self) -> Iterator[str]:
        for point in self._breakpoints():
            left, right = (self._at(point + side * _NEARER) for side in (-1, 1))
            if abs(left - right) > 1e-12 * (1 + abs(left)):
                yield (
                    f"{self.activation.name} jumps at {self.x} = {as_float(point):.6g}; "
                    "its gradient does not see the jump"
                )


def _gap_indicator(formula: Expr) -> Expr:
    """1 where the live branch is missing, and 0 elsewhere."""
    indicator: dict[Expr, Expr] = {}
    for node in subexpressions(formula):
        if isinstance(node, Where):
            indicator[node] = Where(node.args[0], *(indicator[side] for side in node.args[1:]))
        else:
            inner = [indicator[arg] for arg in node.args if indicator[arg] != 0]
            indicator[node] = S.One if node is nan else inner[0] if inner else S.Zero
    return indicator[formula]


def _runs(flags: list[bool]) -> list[tuple[int, int]]:
    """The first and last index of each run of true flags."""
    groups = [list(run) for flag, run in groupby(range(len(flags)), flags.__getitem__) if flag]
    return [(run[0], run[-1]) for run in groups]
