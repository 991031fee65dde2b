"""A call for an exporter or a tracer, which keeps the operations and drops our derivatives."""

from functools import partial

import torch
from torch import Tensor

from .call import Call, Tensors
from .formula import Formula
from .operations import evaluate
from .private import is_exporting_for_inference


def recorded(call: Call, tensors: Tensors) -> Tensor:
    """The value, in operations that are safe for whoever records them to differentiate."""
    formula = call.formula
    if formula.traceable is not None or is_exporting_for_inference():
        return evaluate(call, tensors, formula.portable)
    live = [True] * len(formula.spec.inputs)
    for position, argument in enumerate(formula.spec.parameters):
        live += [tensors[call.count + position] is not None] * argument.size
    return evaluate(call, tensors, partial(_taylor, formula, live))


def _taylor(formula: Formula, live: list[bool], *values: Tensor) -> Tensor:
    """The value plus its second-order expansion, in steps that are zero yet carry derivatives.

    No infinity may meet a step, since the product would be NaN.
    """
    frozen = [value.detach() for value in values]
    steps = {
        i: torch.where(frozen[i].isinf(), 0.0, values[i] - frozen[i])
        for i, is_live in enumerate(live)
        if is_live
    }
    y, slopes = formula.portable(*frozen), formula.slopes(*frozen)
    is_nan = y.isnan()
    factors = {i: torch.where(is_nan, y, slopes[i].nan_to_num()) for i in steps}
    for (i, j), curvature in zip(formula.pairs, formula.curvatures(*frozen), strict=True):
        if live[i] and live[j]:
            factors[i] = factors[i].add(
                steps[j] * curvature.nan_to_num(), alpha=0.5 if i == j else 1
            )
    for i, factor in factors.items():
        y = y + steps[i] * factor
    return y
