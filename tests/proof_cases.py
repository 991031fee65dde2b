"""Proofs without the stabilizer's search, so that many can be tested quickly."""

from functools import cache

from symact.model import Form, Stabilized
from symact.stages.define import define
from symact.stages.derive import derive
from symact.stages.lower import lower
from symact.stages.normalize import normalize
from symact.stages.pieces import split
from symact.stages.prove import prove
from symact.stages.prove.writing import FORMATS


def unstabilized(definition):
    pieces = normalize(split(define(definition)))
    forms = {wrt: tuple(map(Form, fs)) for wrt, fs in derive(pieces).formulas.items()}
    return pieces, Stabilized(pieces.activation, pieces.pieces, forms, False)


@cache
def proof_of(definition):
    pieces, stable = unstabilized(definition)
    return prove(pieces, stable, lower(stable))


def words(proof):
    """The terminal text on one line."""
    return " ".join(FORMATS["text"]([proof]).split())


def statuses(proof, title):
    return [finding.status.value for finding in proof.topic(title).findings]
