"""The stages, in order."""

from collections.abc import Sequence
from dataclasses import dataclass

from .backends.table import Backend
from .cache import remembered
from .definition import Definition
from .exports import exports_of
from .model import Activation, Lowered, Pieces, Stabilized
from .stages.define import define
from .stages.derive import derive
from .stages.lower import lower
from .stages.normalize import normalize
from .stages.pieces import split
from .stages.prove import prove
from .stages.prove.report import Proof
from .stages.prove.writing.formats import markdown
from .stages.render import render
from .stages.screen import screen
from .stages.stabilize import stabilize

# The code whose change makes a remembered result stale. `[dnps]` is the stages before `lower`.
_SEARCH = ("model.py", "algebra/*.py", "ir/*.py", "stages/[dnps]*.py", "stages/stabilize/*.py")
_PROOF = (*_SEARCH, "stages/lower.py", "stages/prove/*.py", "stages/prove/exact/*.py")


@dataclass(frozen=True)
class Compiled:
    """One activation, through every stage that comes before a backend."""

    pieces: Pieces
    stable: Stabilized
    lowered: Lowered
    notes: tuple[str, ...]


def compile_activation(activation: Activation, use_cache: bool = True) -> Compiled:
    def search() -> tuple[Pieces, tuple[str, ...], Stabilized]:
        pieces = split(activation)
        notes = screen(pieces)
        pieces = normalize(pieces)
        return pieces, notes, stabilize(derive(pieces))

    pieces, notes, stable = remembered(activation, _SEARCH, search) if use_cache else search()
    return Compiled(pieces, stable, lower(stable), notes)


def proof_of(compiled: Compiled, use_cache: bool = True) -> Proof:
    def search() -> Proof:
        return prove(compiled.pieces, compiled.stable, compiled.lowered)

    return remembered(compiled.pieces.activation, _PROOF, search) if use_cache else search()


def generate(
    definitions: Sequence[Definition], backends: Sequence[Backend], use_cache: bool = True
) -> tuple[dict[str, str], list[str]]:
    """The text of every file in the package, and notes for the user."""
    activations = sorted(map(define, definitions), key=lambda activation: activation.name)
    exports_of(activations)  # a clash of names should not wait for the search
    compiled = [compile_activation(activation, use_cache) for activation in activations]
    documents = {
        f"proofs/{c.pieces.activation.name}.md": markdown([proof_of(c, use_cache)])
        for c in compiled
    }
    package = render([c.lowered for c in compiled], backends, documents)
    return package, [note for c in compiled for note in c.notes]
