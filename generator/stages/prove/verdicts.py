"""Judging the claims that a definition states."""

from collections import Counter
from dataclasses import replace

from sympy import Expr, oo

from ...algebra.calculus import derivative
from ...algebra.precise import as_float
from ...claims import Claim
from ...model import Pieces
from . import costs
from .bounds import is_nonnegative
from .exact.identities import is_zero, within
from .limits import exact_limit, limit
from .line import AT_DEFAULTS, Line, brief, held_input
from .properties import NUMERICAL, PERIODIC, PROVED, REFUTED, UNKNOWN, Properties, equal
from .report import NOTHING, Finding, Phrase, Status, joined, say, shown
from .sampling import Quotients, on_path, rows_around
from .signal import Signal
from .steps import where
from .wheres import with_wheres


class Judge:
    """Has a method for each kind of claim."""

    def __init__(self, pieces: Pieces, properties: Properties, signal: Signal) -> None:
        self.pieces, self.activation = pieces.pieces, pieces.activation
        self.known, self.signal, self.x = properties, signal, properties.x

    def __call__(self, claim: Claim) -> Finding:
        return getattr(self, claim.kind)(*claim.values)

    def odd(self) -> Finding:
        return self.known.symmetry(-1)

    def even(self) -> Finding:
        return self.known.symmetry(1)

    def increasing(self) -> Finding:
        return self.known.monotonic(1)

    def continuous(self) -> Finding:
        return self._at_joints(say("$f$ is continuous"), 1)

    def differentiable(self) -> Finding:
        return self._at_joints(say("$f$ and $f′$ are continuous"), 2)

    def _at_joints(self, statement: Phrase, orders: int) -> Finding:
        known = self.known
        groups = (("f", "jump", known.value_joints), ("f′", "kink", known.slope_joints))[:orders]
        for name, fault, joints in groups:
            for joint in (joint for joint in joints if joint.status is REFUTED):
                sides = joint.describe("value" if name == "f" else "slope")
                reason = say(f"a {fault} at ${{}} = {{}}$: {{}}", self.x, brief(joint.at), sides)
                return Finding(REFUTED, statement, reason, joint.assuming)
        if known.line.may_hide_jumps or (orders > 1 and known.line.hidden_switches):
            return Finding(UNKNOWN, statement, PERIODIC)
        every = [joint for *_, joints in groups for joint in joints]
        status = _weakest([shown(known.line.is_exact), *(joint.status for joint in every)])
        is_fixed = any(joint.assuming == AT_DEFAULTS for joint in every)
        reason = say("each piece is smooth, and they agree at every breakpoint")
        assuming = AT_DEFAULTS if is_fixed else known.lines[0].assuming
        return Finding(status, statement, NOTHING if status is UNKNOWN else reason, assuming)

    def between(self, low: Expr, high: Expr) -> Finding:
        return self._bounded(say("${} ≤ f ≤ {}$", low, high), 0, low, high)

    def slope_between(self, low: Expr, high: Expr) -> Finding:
        return self._bounded(say("${} ≤ f′ ≤ {}$", low, high), 1, low, high)

    def lipschitz(self, constant: Expr) -> Finding:
        statement = say("$f$ is Lipschitz with constant ${}$", constant)
        whole, slopes = self.continuous(), self._bounded(statement, 1, -constant, constant)
        if whole.status is REFUTED or slopes.status is REFUTED:
            return replace(whole if whole.status is REFUTED else slopes, statement=statement)
        assuming = AT_DEFAULTS if whole.assuming == AT_DEFAULTS else slopes.assuming
        reason = say("$f$ is continuous, and {}", slopes.reason)
        reason = whole.reason if whole.status is UNKNOWN else reason
        return Finding(_weakest([whole.status, slopes.status]), statement, reason, assuming)

    def _bounded(self, statement: Phrase, order: int, low: Expr, high: Expr) -> Finding:
        known, name = self.known, "f′" if order else "f"
        found = known.slopes if order else known.values
        slack = 0 if found.is_exact else 1e-9
        for side, bound, edge in ((-1, low, found.low), (1, high, found.high)):
            bound = bound.xreplace(known.line.symbols)
            gap = 0 if edge.value == bound else side * as_float(edge.value - bound)
            if gap > slack:
                return Finding(REFUTED, statement, known.reaches(name, edge), known.line.assuming)
        # A value that a single point owns is seen by the extremes alone.
        is_whole = order or all(joint.status is PROVED for joint in known.value_joints)
        for line in known.lines if is_whole else ():
            if line.defaults and self._is_certified(line.slopes() if order else line, low, high):
                reason = say(f"on each piece, each gap between ${name}$ and a bound is a sum of "
                             "terms of one sign")  # fmt: skip
                return Finding(shown(line.is_exact), statement, reason, line.assuming)
        line = known.line.slopes() if order else known.line
        is_exact = found.is_exact or bool(
            is_whole and line.is_exact and self._is_certified(line, low, high)
        )
        reason = joined((known.reaches(name, edge) for edge in (found.low, found.high)), " and ")
        return Finding(
            shown(is_exact), statement, say("its extremes are {}", reason), line.assuming
        )

    def _is_certified(self, line: Line, low: Expr, high: Expr) -> bool:
        return all(
            is_nonnegative(side * (bound.xreplace(line.symbols) - span.formula), self.x, span)
            for span in line.spans
            for side, bound in ((-1, low), (1, high))
            if not bound.is_infinite
        )

    def limit(self, at: Expr, value: Expr) -> Finding:
        statement = say("$f → {}$ as ${} → {}$", value, self.x, at)
        index, side = (-1, -1) if at is oo else (0, 1)
        if self.activation.domain[index] != at:
            return Finding(REFUTED, statement, say("its domain ends before that"))
        for line in self.known.lines[:-1]:
            found = exact_limit(line.spans[index].formula, self.x, at, side)
            claimed = value.xreplace(line.symbols)
            if found is not None and (found == claimed or is_zero(with_wheres(found - claimed))):
                return Finding(shown(line.is_exact), statement, NOTHING, line.assuming)
        line = self.known.line
        seen, claimed = (
            limit(line.spans[index].formula, self.x, at, side),
            value.xreplace(line.symbols),
        )
        if seen.value is None:
            return Finding(UNKNOWN, statement, say("its values do not settle"), line.assuming)
        status = equal(seen.value, claimed)
        if not (seen.is_exact and line.is_exact):
            is_close = status is not REFUTED or abs(as_float(seen.value - claimed)) < 1e-6
            status = NUMERICAL if is_close else REFUTED
        return Finding(
            status, statement, say("the limit is ${}$", brief(seen.value)), line.assuming
        )

    def derivative(self, formula: Expr) -> Finding:
        activation, x = self.activation, self.x
        statement, claimed = say("$f′({}) = {}$", x, with_wheres(formula)), with_wheres(formula)
        if is_zero(derivative(self.known.tree, x) - claimed, within((x,), *activation.domain)):
            return Finding(PROVED, statement, say("the difference cancels to zero"))
        rows = rows_around(activation, [self.known.tree, claimed])
        rows.sort(key=lambda row: abs(abs(row[x]) - 1) + (abs(row[x]) < 0.1))
        for piece in self.pieces:
            if wrong := Quotients(activation, piece, rows).mismatch(claimed, (x,)):
                point = joined(say("${} = {}$", s, v) for s, v in wrong.row.items() if v == v)
                reason = say("at {} it is ${}$, not ${}$", point, wrong.expected, wrong.found)
                return Finding(REFUTED, statement, reason)
        return Finding(NUMERICAL, statement, say(f"at {len(rows)} points"))

    def operations(self, at: Expr, *numbers: Expr) -> Finding:
        activation = self.activation
        claimed = Counter(
            dict(zip(("multiplication", "addition", "division"), map(int, numbers), strict=True))
        )
        held = {other: as_float(value) for other, value in held_input(activation).items()}
        row = activation.values() | held | {self.x: as_float(at)}
        statement = say("the formula takes {}", costs.describe(+claimed))
        for piece in (piece for piece in self.pieces if on_path(activation, [row], piece.path)):
            counts = costs.as_typed(piece.formula)
            statement = joined([where(piece.path), statement])
            if all(counts[noun] == count for noun, count in claimed.items()):
                return Finding(PROVED, statement, say("counted as typed"))
            return Finding(REFUTED, statement, say("it takes {}", costs.describe(counts)))
        return Finding(REFUTED, statement, say("${}$ is outside the domain", at))

    def normalizes(self) -> Finding:
        statement, assuming = say("$E f(Z) = 0$ and $E f(Z)² = 1$"), self.known.line.assuming
        if self.signal.obstacle:
            return Finding(UNKNOWN, statement, self.signal.obstacle)
        if self.signal.is_normalized:
            return Finding(NUMERICAL, statement, self.signal.describe_moments(), assuming)
        return Finding(
            REFUTED, statement, say("false: {}", self.signal.describe_moments()), assuming
        )

    def attracts(self) -> Finding:
        signal, assuming = self.signal, self.known.line.assuming
        statement = say("mean 0 and variance 1 attract a deep network's activations")
        if signal.obstacle:
            return Finding(UNKNOWN, statement, signal.obstacle)
        radius = say("the spectral radius is ${}$", f"{signal.radius:.3f}")
        if signal.is_normalized and signal.radius < 1:
            return Finding(NUMERICAL, statement, joined([radius, signal.basins()], "; "), assuming)
        moved = NOTHING if signal.is_normalized else say("$(0, 1)$ is not a fixed point")
        reason = say("false: {}, and {}", joined([moved, radius]), signal.describe_depth())
        return Finding(REFUTED, statement, reason, assuming)


def _weakest(statuses: list[Status]) -> Status:
    return max(statuses, key=[PROVED, NUMERICAL, UNKNOWN, REFUTED].index)
