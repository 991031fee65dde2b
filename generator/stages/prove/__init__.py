"""Pieces, Stabilized and Lowered -> Proof. A check that fails raises, and so stops `generate`."""

from collections.abc import Iterator
from dataclasses import replace

from sympy import nan

from ...model import Activation, Lowered, Pieces, Stabilized
from .checks import DEFINITION, check
from .costs import costs_topic
from .evidence import checks_topic, presets_topic
from .line import held_input
from .properties import Properties
from .report import Phrase, Proof, Topic, joined, say
from .signal import Signal, signal_topic
from .steps import work_out
from .verdicts import Judge


def prove(pieces: Pieces, stable: Stabilized, lowered: Lowered) -> Proof:
    activation = pieces.activation
    worked = {p: work_out(activation, p) for p in pieces.pieces if p.formula is not nan}
    checked = check(pieces, [worked[p][1] if p in worked else {} for p in pieces.pieces], lowered)
    is_exact = (DEFINITION, ()) not in checked.sampled
    properties = Properties(pieces, is_exact)
    signal = Signal(activation, properties.tree, activation.values())
    verdicts = tuple(map(Judge(pieces, properties, signal), activation.claims))
    topics = (
        checks_topic(checked, stable),
        Topic("Properties", _scope(activation), tuple(properties.findings())),
        *_along_second_input(pieces, is_exact),
        costs_topic(stable),
        signal_topic(signal),
        presets_topic(activation),
        Topic("Claims", _along(activation), verdicts),
    )
    return Proof(
        activation,
        workings=tuple(working for working, _ in worked.values()),
        topics=tuple(topic for topic in topics if topic.findings),
    )


def _along(activation: Activation) -> Phrase:
    template = "Here $f$ is a function of ${}$, with ${} = {}$."
    return joined(
        say(template, activation.inputs[0], *held) for held in held_input(activation).items()
    )


def _scope(activation: Activation) -> Phrase:
    defined = "Parameters range only over values at which the formula is defined. "
    note = say(defined * bool(activation.values()) + "Decimals are rounded to six digits.")
    return joined([_along(activation), note], " ")


def _along_second_input(pieces: Pieces, is_exact: bool) -> Iterator[Topic]:
    if len(pieces.activation.inputs) == 2:
        turned = replace(pieces.activation, arguments=pieces.activation.arguments[::-1])
        properties = Properties(replace(pieces, activation=turned), is_exact)
        if properties.value_joints:
            findings = tuple(properties.breakpoints())
            yield Topic("Breakpoints of the second input", _along(turned), findings)
