"""Whether the derivatives that a framework would take of the forward code are accurate."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...algebra.trees import decision_tree
from ...ir.backprop import gradients, inlined
from ...ir.guard import TooLarge, guarded
from ...ir.program import Precision, Program, Routine, argument
from ...model import Form, Piece, Wrt
from .judge import SECOND_ORDER_REACH, SECOND_ORDER_RELATIVE, Target, arranger


def is_traceable(
    pieces: Sequence[Piece], forms: Sequence[Form], targets: Sequence[Mapping[Wrt, Target]]
) -> bool:
    judged = [(wrt, target) for each in targets for wrt, target in each.items()]
    if not judged:
        return False
    activation = judged[0][1].trial.activation
    tree = decision_tree([(p.path, form.formula) for p, form in zip(pieces, forms, strict=True)])
    program = Program((), (arranger(activation.inputs, Precision.SINGLE).node(tree),))
    try:
        value = inlined(guarded(Routine("value", "", program, program)).single.outputs[0])
    except TooLarge:
        return False
    variables = [argument(symbol.name) for symbol in activation.variables]
    nodes = {
        (s,): node
        for s, node in zip(activation.variables, gradients(value, variables), strict=True)
    }
    for x in activation.variables:
        second = gradients(nodes[x,], variables)
        nodes |= {(x, s): node for s, node in zip(activation.variables, second, strict=True)}
    for wrt, target in judged:
        if wrt in nodes:
            trial = target.trial
            target.refresh()
            found = np.broadcast_to(trial.emulators[Precision.SINGLE](nodes[wrt]), len(trial.rows))
            for symbols in ((), activation.inputs, activation.parameters):
                target.excuse(symbols)
                errors = target.compare(
                    found.astype(float), Precision.SINGLE, SECOND_ORDER_RELATIVE
                )
                if errors[trial.size <= SECOND_ORDER_REACH].max(initial=0) <= 0.5:
                    break
            else:
                return False
    return True
