"""What a proof holds. It is data, which `writing` turns into text, Markdown or LaTeX."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any

from ...model import Activation

RELATIONS = {"<": "<", "<=": "≤", "==": "=", "!=": "≠", ">=": "≥", ">": ">"}


class Status(Enum):
    PROVED = "proved"
    REFUTED = "refuted"
    NUMERICAL = "numerical"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Phrase:
    """Words with mathematics between dollar signs, and a `{}` for each of `parts`.

    A part is a SymPy expression, a number, another phrase, or a string that is shown as it is.
    """

    template: str
    parts: tuple[Any, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.template)


def say(template: str, *parts: Any) -> Phrase:
    return Phrase(template, parts)


def joined(phrases: Iterable[Phrase], separator: str = ", ") -> Phrase:
    kept = tuple(filter(None, phrases))
    return Phrase(separator.join(["{}"] * len(kept)), kept)


NOTHING = say("")


@dataclass(frozen=True)
class Finding:
    status: Status
    statement: Phrase
    # The argument, or the witness.
    reason: Phrase = NOTHING
    # The parameter values for which it holds.
    assuming: Phrase = NOTHING


@dataclass(frozen=True)
class Step:
    equation: Phrase
    rule: str = ""


@dataclass(frozen=True)
class Working:
    """The derivation on one piece: the formula, then a run of steps for each variable."""

    where: Phrase
    runs: tuple[tuple[Step, ...], ...]


@dataclass(frozen=True)
class Topic:
    title: str
    note: Phrase
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Proof:
    activation: Activation
    workings: tuple[Working, ...]
    topics: tuple[Topic, ...]

    def topic(self, title: str) -> Topic:
        return next(topic for topic in self.topics if topic.title == title)


def shown(is_exact: bool) -> Status:
    return Status.PROVED if is_exact else Status.NUMERICAL
