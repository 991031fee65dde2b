"""Pieces -> Pieces: solve for the self-normalising preset, where the definition asks for one."""

from dataclasses import replace

from ..algebra.fixed_point import self_normalizing
from ..algebra.trees import decision_tree
from ..errors import SymactError
from ..model import Pieces, Preset

PRESET = "self_normalizing"


def normalize(pieces: Pieces) -> Pieces:
    activation = pieces.activation
    unknowns = activation.self_normalizing
    if not unknowns:
        return pieces
    formula = decision_tree([(piece.path, piece.formula) for piece in pieces.pieces])
    solution = self_normalizing(formula, activation.inputs[0], activation.values(), unknowns)
    positive = [s for a in activation.arguments if a.positive for s in a.symbols if s in unknowns]
    if solution is None or any(solution[symbol] <= 0 for symbol in positive):
        raise SymactError(
            f"no {unknowns[0]} and {unknowns[1]} found make {activation.name} self-normalising",
            "start them nearer to a solution, or remove self_normalizing",
            activation.location,
        )
    preset = Preset(PRESET, tuple((symbol.name, (value,)) for symbol, value in solution.items()))
    return replace(pieces, activation=replace(activation, presets=(*activation.presets, preset)))
