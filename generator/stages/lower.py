"""Stabilized -> Lowered: join the pieces into one program for each order and precision."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sympy import Expr

from ..algebra.calculus import symbols_in
from ..algebra.describe import describe_path
from ..algebra.roots import SCAN
from ..algebra.trees import decision_tree
from ..ir.arrange import Arranger
from ..ir.emulate import Emulator
from ..ir.expansions import expanded
from ..ir.guard import TRACEABLE_OPERATIONS, guarded
from ..ir.listing import local_name
from ..ir.program import Label, Node, Precision, Program, Routine, apply, argument, typed, where
from ..model import Activation, Lowered, Stabilized, Wrt


def lower(stable: Stabilized) -> Lowered:
    variables = stable.activation.variables
    pairs = [
        wrt
        for wrt, forms in stable.forms.items()
        if len(wrt) == 2 and any(form.formula != 0 for form in forms)
    ]
    value = _routine(stable, "value", _value_doc(stable.activation), [()])
    slopes = [(variable,) for variable in variables]
    return Lowered(
        stable.activation,
        value,
        _routine(stable, "slopes", "The first derivatives.", slopes),
        _routine(stable, "curvatures", "The second derivatives that are not zero.", pairs),
        tuple((variables.index(a), variables.index(b)) for a, b in pairs),
        _traceable(value) if stable.traceable else _portable(value),
        _half_slopes(stable, slopes) if stable.half_forms else None,
    )


def _value_doc(activation: Activation) -> str:
    typed_in = str(activation.formula)
    return f"y = {typed_in}" if len(typed_in) <= 180 else "The activation."


def _half_slopes(stable: Stabilized, outputs: Sequence[Wrt]) -> Routine:
    cheaper = replace(stable, forms={**stable.forms, **stable.half_forms})
    program = _program(cheaper, outputs, Precision.SINGLE)
    doc = "The first derivatives for 16-bit inputs, whose rounding hides a cheaper form's error."
    return Routine("half_slopes", doc, program, program)


def _traceable(value: Routine) -> Routine:
    safe = guarded(value)
    doc = "The activation, written so that a framework can differentiate or export it."
    return Routine("traceable", doc, safe.single, safe.double)


def _portable(value: Routine) -> Routine:
    plain = expanded(value, TRACEABLE_OPERATIONS)
    doc = "The activation in operations that every exporter keeps. It is not for differentiating."
    return Routine("portable", doc, plain.single, plain.double)


def _routine(stable: Stabilized, name: str, doc: str, outputs: Sequence[Wrt]) -> Routine:
    return Routine(name, doc, *(_program(stable, outputs, precision) for precision in Precision))


def _program(stable: Stabilized, outputs: Sequence[Wrt], precision: Precision) -> Program:
    activation, pieces = stable.activation, stable.pieces
    arranger = Arranger(activation.inputs, precision)
    first = argument(activation.inputs[0].name)
    labels = []
    for i, (piece, suffix) in enumerate(zip(pieces, _suffixes(len(pieces)), strict=True)):
        # An output that is the same on every piece is written with the first.
        own = [w for w in outputs if i == 0 or len({f.formula for f in stable.forms[w]}) > 1]
        rules = dict.fromkeys(rule for wrt in own for rule in stable.forms[wrt][i].rules)
        parts = [describe_path(piece.path), f"Rewritten by: {', '.join(rules)}." * bool(rules)]
        comment = ". ".join(filter(None, parts))
        for wrt in own:
            node = arranger.node(stable.forms[wrt][i].formula)
            whole = len({form.formula for form in stable.forms[wrt]}) == 1
            if node.args:
                name = _name(wrt) + ("" if whole else suffix)
                labels.append(Label(node, name, parts[1] if whole and len(own) == 1 else comment))
                comment = ""
    results = []
    for wrt in outputs:
        leaves = zip(pieces, stable.forms[wrt], strict=True)
        tree = decision_tree([(piece.path, form.formula) for piece, form in leaves])
        node = typed(arranger.node(tree), first)
        if len(wrt) < 2 and set(wrt) <= set(activation.inputs):
            node = _passing_nan(node, tree, wrt, activation)
        results.append(node)
        labels.append(Label(node, _name(wrt)))
    arguments = tuple(symbol.name for symbol in activation.variables + activation.settings)
    return Program(arguments, tuple(results), tuple(labels), len(activation.inputs))


def _name(wrt: Wrt) -> str:
    names = [local_name(symbol.name) for symbol in wrt]
    if len(names) == 2:
        return f"d2y_d{names[0]}2" if names[0] == names[1] else f"d2y_d{names[0]}_d{names[1]}"
    return f"dy_d{names[0]}" if names else "y"


def _suffixes(count: int) -> list[str]:
    named = {1: [""], 2: ["_left", "_right"], 3: ["_left", "_middle", "_right"]}
    return named.get(count) or [f"_piece{i}" for i in range(1, count + 1)]


def _passing_nan(node: Node, formula: Expr, wrt: Wrt, activation: Activation) -> Node:
    """`node`, made to give NaN for a NaN input where a constant piece would swallow it."""
    for x in activation.inputs:
        if wrt and x not in symbols_in(formula):
            continue
        arguments = {symbol.name: value for symbol, value in activation.values().items()}
        lines = {s.name: np.full(len(SCAN), np.nan) if s == x else SCAN for s in activation.inputs}
        if not np.isnan(Emulator(Precision.SINGLE, arguments | lines)(node)).all():
            given = argument(x.name)
            node = where(apply("ne", given, given), given, node)
    return node
