"""Pieces -> Derivation: the first and second derivatives of every piece."""

from itertools import combinations_with_replacement

from sympy import Expr

from ..algebra.calculus import derivative
from ..algebra.recognise import recognise
from ..model import Derivation, Pieces, Wrt


def derive(pieces: Pieces) -> Derivation:
    variables = pieces.activation.variables
    formulas: dict[Wrt, tuple[Expr, ...]] = {
        (): tuple(recognise(piece.formula) for piece in pieces.pieces)
    }
    for order in (1, 2):
        for wrt in combinations_with_replacement(variables, order):
            formulas[wrt] = tuple(recognise(derivative(f, wrt[-1])) for f in formulas[wrt[:-1]])
    return Derivation(pieces.activation, pieces.pieces, formulas)
