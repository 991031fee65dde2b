"""Continuity and one-sided slopes at each breakpoint."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sympy import Expr, nan

from ...algebra.precise import as_float
from .exact.identities import is_zero
from .limits import exact_limit, limit
from .line import AT_DEFAULTS, Line, Span, brief
from .report import Finding, Phrase, Status, say, shown
from .tidy import tidy


@dataclass(frozen=True)
class Joint:
    """The one-sided limits at a breakpoint, and whether they agree."""

    at: Expr
    left: Expr | None
    right: Expr | None
    status: Status
    line: Line

    @property
    def assuming(self) -> Phrase:
        """Two formulas that differ may yet agree at some parameter values."""
        is_witness = self.status is Status.REFUTED and self.line.defaults
        return AT_DEFAULTS if is_witness else self.line.assuming

    def describe(self, noun: str) -> Phrase:
        if self.left is None or self.right is None:
            return say("a one-sided limit was not found")
        left, right = (brief(tidy(value)) for value in (self.left, self.right))
        if left != right and self.status is Status.REFUTED:
            return say(f"{noun} ${{}}$ on the left and ${{}}$ on the right", left, right)
        if self.status is Status.REFUTED and self.left.is_finite:
            return say("both sides tend to ${}$, which is not the value there", left)
        return say("both sides tend to ${}$", right)


def joints(lines: Sequence[Line]) -> list[Joint]:
    """From left to right, each for any parameters if that can be shown, else at the defaults."""
    found: dict[float, Joint] = {}
    for line in lines:
        for before, after in pairwise(line.spans):
            if (position := as_float(line.number(after.low))) not in found:
                joint = _joint(line, before, after)
                if joint.status in (Status.PROVED, Status.REFUTED) or not line.defaults:
                    found[position] = joint
    return [found[position] for position in sorted(found)]


def joint_findings(values: Sequence[Joint], slopes: Sequence[Joint]) -> Iterator[Finding]:
    for value, slope in zip(values, slopes, strict=True):
        jumps = value.status is Status.REFUTED
        nouns = "a jump: value", "slope" if jumps else "a kink: slope"
        for joint, name, noun in zip((value, slope), ("f", "f′"), nouns, strict=True):
            statement = say(
                f"${name}$ is continuous at ${{}} = {{}}$", joint.line.x, brief(joint.at)
            )
            if joint is slope and jumps and joint.status is not Status.REFUTED:
                statement = say("the one-sided slopes agree at ${} = {}$", *statement.parts)
            yield Finding(joint.status, statement, joint.describe(noun), joint.assuming)


def _joint(line: Line, before: Span, after: Span) -> Joint:
    at, sides = after.low, ((before.formula, -1), (after.formula, 1))
    if line.defaults:
        left, right = (exact_limit(formula, line.x, at, side) for formula, side in sides)
        is_exact = line.is_exact
    else:
        limits = [limit(formula, line.x, at, side) for formula, side in sides]
        left, right = (found.value for found in limits)
        is_exact = line.is_exact and all(found.is_exact for found in limits)
    if left is None or right is None:
        return Joint(at, left, right, Status.UNKNOWN, line)
    own = line.value(after.at_low, at)
    values = [left, right] + [own] * (own is not nan)
    return Joint(at, left, right, _agreement(line, values, is_exact), line)


def _agreement(line: Line, values: list[Expr], is_exact: bool) -> Status:
    first, *others = numbers = list(map(line.number, values))
    if any(value.is_infinite for value in values):
        return Status.REFUTED
    if not all(abs(as_float(number)) < 1e300 for number in numbers):
        return Status.UNKNOWN
    noise = 1e-40 if is_exact else 1e-7 * (1 + abs(as_float(first)))
    if any(abs(as_float(number - first)) > noise for number in others):
        return Status.REFUTED
    return shown(is_exact and all(v == values[0] or is_zero(v - values[0]) for v in values[1:]))
