"""The properties in order, with parity, monotonicity, range, limits and the Lipschitz constant."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from sympy import Expr, Rational, S, nan

from ...algebra.precise import as_float, value_at
from ...algebra.trees import decision_tree
from ...model import Pieces
from .bounds import Extreme, Extremes, extremes, is_nonnegative
from .exact.identities import is_zero
from .joints import Joint, joint_findings, joints
from .limits import asymptote, exact_limit, limit
from .line import AT_DEFAULTS, assumptions, brief, held_input, lines_of, signed_symbols
from .poles import poles
from .report import NOTHING, Finding, Phrase, Status, joined, say, shown
from .tidy import tidy

PROVED, REFUTED, NUMERICAL, UNKNOWN = Status
_WITNESSES = [Rational(n, 10) for n in (10, 20, 5, 30, 1, 70, 0, 13, 400, 10**4)]
BY_TURNS = say("from every turning point and one-sided limit")
PERIODIC = say("breakpoints that come from a sine or a cosine are not examined")
BY_SCAN = say("from a scan, refined at its peaks")


def equal(a: Expr, b: Expr) -> Status:
    """For two constants."""
    if a == b or (a.is_finite and b.is_finite and is_zero(a - b)):
        return PROVED
    is_close = a.is_finite and b.is_finite and abs(as_float(a - b)) < 1e-40
    return NUMERICAL if is_close else REFUTED


class Properties:
    def __init__(self, pieces: Pieces, is_exact: bool) -> None:
        self.activation = pieces.activation
        self.tree = decision_tree([(piece.path, piece.formula) for piece in pieces.pieces])
        self.lines = lines_of(pieces, is_exact)
        self.line, self.x = self.lines[-1], self.activation.inputs[0]

    def findings(self) -> Iterator[Finding]:
        yield from poles(self.activation, self.tree, self.line)
        yield from self.breakpoints()
        yield self.parity()
        yield self.monotonicity()
        yield from self.ends()
        yield self._bounded("f", self.values)
        yield self._bounded("f′", self.slopes)
        yield self.lipschitz()

    @cached_property
    def values(self) -> Extremes:
        return extremes(self.line)

    @cached_property
    def slopes(self) -> Extremes:
        return extremes(self.line.slopes())

    @cached_property
    def value_joints(self) -> list[Joint]:
        return joints(self.lines)

    @cached_property
    def slope_joints(self) -> list[Joint]:
        return joints([line.slopes() for line in self.lines])

    def breakpoints(self) -> Iterator[Finding]:
        if self.line.hidden_switches:
            yield Finding(UNKNOWN, say("$f$ and $f′$ are continuous"), PERIODIC)
        elif not self.value_joints:
            reason = (
                say("it is one smooth formula") if self.line.is_exact else say("none was found")
            )
            statement = say("$f$ has no breakpoint")
            yield Finding(shown(self.line.is_exact), statement, reason, self.lines[0].assuming)
        yield from joint_findings(self.value_joints, self.slope_joints)

    def symmetry(self, sign: int) -> Finding:
        x, line = self.x, self.line
        statement = say("$f$ is even" if sign > 0 else "$f$ is odd")
        low, high = self.activation.domain
        if low != -high:
            return Finding(REFUTED, statement, say("its domain is not symmetric"))
        fixed = self.tree.xreplace(line.symbols)
        # The identity below leaves out single points, so each breakpoint is tried here.
        cuts = [abs(span.low) for span in line.spans[1:]]
        points = [
            p for p in (*_WITNESSES, *cuts, high / 2 if high.is_finite else S.One) if p < high
        ]
        for point in points:
            a, b = (float(value_at(fixed, {x: value_at(side * point, {})})) for side in (1, -1))
            if abs(b - sign * a) > 1e-14 * abs(a) + 1e-50:
                values = "$f({}) = {}$ and $f({}) = {}$", brief(point), a, brief(-point), b
                return Finding(REFUTED, statement, say(*values), line.assuming)
        others = held_input(self.activation)
        general = self.tree.xreplace(others | signed_symbols(self.activation))
        reason = say(f"$f(−{{}}) {'−' if sign > 0 else '+'} f({{}})$ cancels to zero", x, x)
        for formula, assuming in ((general, assumptions(self.activation)), (fixed, line.assuming)):
            if is_zero(formula.xreplace({x: -x}) - sign * formula):
                return Finding(PROVED, statement, reason, assuming)
        return Finding(NUMERICAL, statement, say(f"at {len(points)} points"), line.assuming)

    def parity(self) -> Finding:
        odd, even = self.symmetry(-1), self.symmetry(1)
        if odd.status is REFUTED and even.status is REFUTED:
            both = (
                odd.reason if odd.reason == even.reason else say("{}; {}", odd.reason, even.reason)
            )
            return replace(odd, statement=say("$f$ is odd or even"), reason=both)
        return even if odd.status is REFUTED else odd

    def monotonic(self, sign: int) -> Finding:
        statement = say("$f$ never decreases" if sign > 0 else "$f$ never increases")
        for joint in self.value_joints:
            if joint.status is REFUTED:
                at = joint.line.number(joint.at)
                own = next(s.at_low for s in self.line.spans if as_float(s.low) == as_float(at))
                ends = [
                    joint.line.number(v)
                    for v in (joint.left, self.line.value(own, at), joint.right)
                ]
                ends = [end for end in ends if end is not nan]
                if any(sign * as_float(b - a) < 0 for a, b in pairwise(ends)):
                    reason = say("it jumps the other way at ${} = {}$", self.x, brief(joint.at))
                    return Finding(REFUTED, statement, reason, self.line.assuming)
        joined = all(joint.status in (PROVED, REFUTED) for joint in self.value_joints)
        holds_always = all(
            j.status is PROVED and j.assuming != AT_DEFAULTS for j in self.value_joints
        )
        reason = say(f"$f′ {'≥' if sign > 0 else '≤'} 0$ on every piece")
        for line in self.lines[:-1] if holds_always and not self.line.may_hide_jumps else ():
            spans = line.slopes().spans
            if all(is_nonnegative(sign * span.formula, self.x, span) for span in spans):
                return Finding(shown(line.is_exact), statement, reason, line.assuming)
        worst = self.slopes.low if sign > 0 else self.slopes.high
        if sign * as_float(worst.value) < 0:
            return Finding(REFUTED, statement, self.reaches("f′", worst), self.line.assuming)
        if self.line.may_hide_jumps:
            return Finding(UNKNOWN, statement, PERIODIC)
        is_exact = self.slopes.is_exact or all(
            is_nonnegative(sign * span.formula, self.x, span) for span in self.line.slopes().spans
        )
        status = shown(is_exact and joined and self.line.is_exact)
        return Finding(status, statement, reason, self.line.assuming)

    def monotonicity(self) -> Finding:
        rising = self.monotonic(1)
        if rising.status is not REFUTED:
            return rising
        if (falling := self.monotonic(-1)).status is not REFUTED:
            return falling
        reason = say("{}, and {}", rising.reason, falling.reason)
        return replace(rising, statement=say("$f$ is monotonic"), reason=reason)

    def reaches(self, name: str, extreme: Extreme) -> Phrase:
        if extreme.is_swing:
            way = "up" if extreme.value > 0 else "down"
            return say(f"${name}$ swings {way} without bound {{}}", extreme.where(self.x))
        relation = "=" if extreme.is_attained else "→"
        return say(f"${name} {relation} {{}}$ {{}}", brief(extreme.value), extreme.where(self.x))

    def ends(self) -> Iterator[Finding]:
        for index, side in ((0, 1), (-1, -1)):
            yield self.end(index, side)

    def end(self, index: int, side: int) -> Finding:
        x, at = self.x, self.activation.domain[index]
        for line in self.lines:
            formula = line.spans[index].formula
            value = exact_limit(formula, x, at, side)
            slant = asymptote(formula, x, at) if at.is_infinite else None
            if slant is not None:
                shown_line = slant if line.defaults else _rounded(slant, x)
                statement = say("$f$ has the asymptote $y = {}$ as ${} → {}$", shown_line, x, at)
                return Finding(shown(line.is_exact), statement, NOTHING, line.assuming)
            if value is not None:
                statement = say("$f → {}$ as ${} → {}$", brief(tidy(value)), x, brief(at))
                return Finding(shown(line.is_exact), statement, NOTHING, line.assuming)
        value = limit(self.line.spans[index].formula, x, at, side).value
        if value is None:
            statement = say("$f$ has a limit as ${} → {}$", x, brief(at))
            return Finding(UNKNOWN, statement, say("its values do not settle"), self.line.assuming)
        statement = say("$f → {}$ as ${} → {}$", brief(value), x, brief(at))
        return Finding(NUMERICAL, statement, NOTHING, self.line.assuming)

    def _bounded(self, name: str, found: Extremes) -> Finding:
        low, high = found.low, found.high
        edges = [(word, e) for word, e in (("least", low), ("greatest", high)) if e.value.is_finite]
        places = joined(say(f"{word} {{}}", edge.where(self.x)) for word, edge in edges)
        reason = joined([places, BY_TURNS if found.is_exact else BY_SCAN], "; ")
        template = f"${name}$ ranges from ${{}}$ to ${{}}$"
        statement = say(template, brief(low.value), brief(high.value))
        return Finding(shown(found.is_exact), statement, reason, self.line.assuming)

    @cached_property
    def steepest(self) -> Extreme:
        return max(self.slopes.high, self.slopes.low, key=lambda e: abs(as_float(e.value)))

    def lipschitz(self) -> Finding:
        assuming, refuted = self.line.assuming, say("$f$ is Lipschitz")
        for joint in self.value_joints:
            if joint.status is REFUTED:
                reason = say("it jumps at ${} = {}$", self.x, brief(joint.at))
                return Finding(REFUTED, refuted, reason, assuming)
        if self.steepest.value.is_infinite:
            reason = self.reaches("f′", self.steepest)
            if self.slopes.is_exact:
                return Finding(REFUTED, refuted, reason, assuming)
            return Finding(NUMERICAL, say("$f$ is not Lipschitz"), reason, assuming)
        if self.line.may_hide_jumps:
            return Finding(UNKNOWN, refuted, PERIODIC)
        is_exact = self.slopes.is_exact and all(j.status is PROVED for j in self.value_joints)
        statement = say("the Lipschitz constant is ${}$", brief(abs(self.steepest.value)))
        reason = say("$f$ is continuous, and this is the supremum of $|f′|$")
        return Finding(shown(is_exact), statement, reason, assuming)


def _rounded(line: Expr, x: Expr) -> Expr:
    slope, offset = (S(brief(part)) for part in (line.coeff(x), line.xreplace({x: S.Zero})))
    return slope * x + offset
