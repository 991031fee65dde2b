"""The printed derivatives and the emitted programs, against the definition by a second route."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import combinations_with_replacement

import numpy as np
from sympy import Expr, Rational, S, log, nan

from ...algebra.calculus import derivative
from ...algebra.functions import AtLeast, Where
from ...algebra.precise import NAN, Points, as_float
from ...algebra.quadrature import switches
from ...algebra.roots import zeros
from ...algebra.trees import Path, decision_tree
from ...errors import SymactError
from ...ir.program import Node, Precision, Routine
from ...ir.symbolic import to_sympy
from ...model import Activation, Lowered, Piece, Pieces, Wrt
from .exact.identities import vanishing, within
from .exact.normal_form import NormalForm
from .exact.products import ZERO, Undefined, Value
from .sampling import Mismatch, Quotients, Row, agree, mp, on_path, rows_around
from .wheres import with_wheres

WORK = 1_000_000
DEFINITION, PRINTED, EMITTED = "the definition", "the derivation", "the generated code"


@dataclass(frozen=True)
class Candidate:
    """A formula that should equal a derivative of the piece, or with no `wrt` the piece itself."""

    source: str
    wrt: Wrt
    formula: Expr


@dataclass(frozen=True)
class Checked:
    """What was only sampled, by source and derivative, with the number of points."""

    sampled: Mapping[tuple[str, Wrt], int]
    breakpoints: int


def check(pieces: Pieces, printed: Sequence[Mapping[Wrt, Expr]], lowered: Lowered) -> Checked:
    """Raises at the first mismatch."""
    activation = pieces.activation
    typed = Candidate(DEFINITION, (), with_wheres(activation.formula))
    shared = [typed, *dict.fromkeys(_emitted(lowered))]
    region = within(activation.inputs, *activation.domain)
    sampled: dict[tuple[str, Wrt], int] = {}
    work = WORK
    for i, (piece, own) in enumerate(zip(pieces.pieces, printed, strict=True)):
        if piece.formula is nan:
            continue
        candidates = [*(Candidate(PRINTED, wrt, f) for wrt, f in own.items()), *shared]
        candidates.sort(key=lambda candidate: len(candidate.wrt))
        goals = {c: partial(_difference, piece, c) for c in candidates}
        share = work // min(len(pieces.pieces) - i, 2)
        proved, left = vanishing(goals, piece.path + _defined(piece.formula), region, share)
        work -= share - left
        if rest := [c for c in candidates if c not in proved]:
            formulas = [*(c.formula for c in rest), typed.formula]
            quotients = Quotients(activation, piece, rows_around(activation, formulas))
            for c in rest:
                if mismatch := quotients.mismatch(c.formula, c.wrt):
                    raise _failure(activation, c, mismatch)
                key = c.source, c.wrt
                sampled[key] = sampled.get(key, 0) + len(quotients.rows)
    return Checked(sampled, _check_breakpoints(pieces, shared))


@lru_cache(maxsize=4096)
def _defined(formula: Expr) -> Path:
    """What its roots and logarithms ask of their arguments."""
    if isinstance(formula, Where) or not formula.args:
        return ()
    is_root = formula.is_Pow and formula.exp.is_Rational and not formula.exp.is_Integer
    own = [(AtLeast(formula.args[0], 0), True)] * (is_root or isinstance(formula, log))
    return tuple(dict.fromkeys([*(test for arg in formula.args for test in _defined(arg)), *own]))


def _difference(piece: Piece, candidate: Candidate, form: NormalForm) -> Value:
    try:
        expected = form.of(piece.formula)
    except Undefined:
        return ZERO
    for symbol in candidate.wrt:
        expected = form.increment(expected, symbol)
    return form.add(form.of(candidate.formula), -expected)


def _emitted(lowered: Lowered) -> Iterator[Candidate]:
    activation = lowered.activation
    variables = activation.variables
    symbols = {symbol.name: symbol for symbol in variables + activation.settings}
    pairs = [(variables[i], variables[j]) for i, j in lowered.pairs]
    routines: tuple[tuple[Routine, Sequence[Wrt]], ...] = (
        (lowered.value, [()]),
        *(
            (routine, [(variable,) for variable in variables])
            for routine in (lowered.slopes, lowered.half_slopes)
            if routine
        ),
        (lowered.curvatures, pairs),
    )
    for routine, orders in routines:
        programs = {routine[p].outputs: routine[p] for p in Precision}
        for program in programs.values():
            outputs = to_sympy(program.mapped(_for_real_numbers), symbols)
            yield from map(partial(Candidate, EMITTED), orders, outputs)
    for wrt in combinations_with_replacement(variables, 2):
        if wrt not in pairs:
            yield Candidate(EMITTED, wrt, S.Zero)


def _for_real_numbers(node: Node) -> Node:
    """Without the branches that only NaN, an infinity or an overflow takes."""
    if node.op != "where":
        return node
    test, then, otherwise = node.args
    left, right = test.args
    then = then.args[1] if then.op == "full" else then
    size = abs(as_float(right.data)) if right.is_constant and right.data.is_finite else 0
    is_nan = test.op == "ne" and left is right
    is_infinite = test.op == "eq" and right.is_constant and right.data.is_infinite
    is_clamp = size > 3e38 and then is right and otherwise is left
    return otherwise if is_nan or is_infinite or is_clamp else node


def _check_breakpoints(pieces: Pieces, candidates: Sequence[Candidate]) -> int:
    """An identity leaves out single points, so those that a float can hit are evaluated."""
    activation = pieces.activation
    first = [c for c in candidates if len(c.wrt) < 2]
    tree = decision_tree([(piece.path, piece.formula) for piece in pieces.pieces])
    fixed = activation.values() | dict.fromkeys(activation.inputs, 0.75)
    rows: list[Row] = []
    for x in activation.inputs:
        tests = [t for f in (tree, *(c.formula for c in first)) for t in switches(f)]
        cuts = {z for t in dict.fromkeys(tests) if t.is_polynomial(x) for z in zeros(t, x, fixed)}
        exact = sorted(z for z in {*cuts, S.Zero} if z.is_Rational and abs(z) < 1e38)
        rows += [fixed | {x: float(z)} for z in exact if z == Rational(float(np.float32(z)))]
    rows = on_path(activation, rows, ())
    points = Points(rows)
    for c in first:
        truth = derivative(tree, *c.wrt) if c.wrt else tree
        for row, *values in zip(rows, points.values(c.formula), points.values(truth), strict=True):
            found, expected = map(mp.make_mpf, values)
            # NaN is 0/0 in the formula, or in the function that a series stands for.
            if NAN not in values and abs(expected) < 1e300 and not agree(found, expected):
                raise _failure(activation, c, Mismatch(row, float(found), float(expected)))
    return len(rows)


def _failure(activation: Activation, candidate: Candidate, mismatch: Mismatch) -> SymactError:
    names = " and ".join(symbol.name for symbol in candidate.wrt)
    what = f"the derivative with respect to {names}" if names else "the value"
    order = (*activation.variables, *activation.settings)
    point = ", ".join(f"{symbol} = {float(mismatch.row[symbol]):.9g}" for symbol in order)
    rival = "its difference quotient" if names else "the definition"
    rival = "its pieces" if candidate.source == DEFINITION else rival
    return SymactError(
        f"the proof of {activation.name} failed: at {point}, {candidate.source} gives "
        f"{mismatch.found!r} for {what}, against {mismatch.expected!r} from {rival}",
        "this is a fault in symact; please report it with the definition",
        activation.location,
    )
