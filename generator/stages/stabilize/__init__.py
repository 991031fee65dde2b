from ...model import Derivation, Form, Stabilized


def stabilize(d: Derivation) -> Stabilized:
    return Stabilized(
        d.activation, d.pieces, {w: tuple(map(Form, f)) for w, f in d.formulas.items()}, True
    )
