"""Derivatives of every order and in both modes, from the generated slopes and curvatures.

`value`, `slopes` and `curvatures` are each arranged for their own accuracy, and differentiating
one of them can cancel, or leak NaN from a branch that is not taken. So each is a Function whose
derivative is the next. Only third and higher orders differentiate generated code.
"""

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.autograd.forward_ad import unpack_dual

from .call import Call, Tensors
from .formula import Formula
from .operations import Operands, evaluate, pull_back
from .packing import split
from .private import forward_mode_enabled


class Value(Function):
    """A call under `torch.func` or forward mode, or on a tensor subclass."""

    generate_vmap_rule = True

    @staticmethod
    def forward(call: Call, *tensors: Any) -> Tensor:
        return evaluate(call, tensors, call.formula.value)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.call = inputs[0]
        _save(ctx, inputs[1:])

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> Any:
        needed = ctx.needs_input_grad[1:]
        if grad is None:
            return None, *(None for _ in needed)
        return None, *differentiable_backward(ctx.call, grad, ctx.saved_tensors, needed)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> Tensor:
        call = ctx.call
        with forward_mode_enabled():
            operands = Operands.of(call, _primals(ctx.saved_tensors))
            slopes = Slopes.apply(call.formula, *operands.values)
            pairs = zip(_spread_tangents(call, operands, tangents), slopes, strict=True)
            terms = [tangent * slope for tangent, slope in pairs if tangent is not None]
            return operands.result(_total(terms))


class Slopes(Function):
    """`formula.slopes`, each in the shape of the first input."""

    generate_vmap_rule = True

    @staticmethod
    def forward(formula: Formula, *values: Tensor) -> tuple[Tensor, ...]:
        # Autograd needs each output to be a tensor of its own.
        seen, shape = list(values), values[0].shape
        for slope in formula.slopes(*values):
            is_own = slope.shape == shape and not any(slope is other for other in seen)
            seen.append(slope if is_own else slope.expand_as(values[0]).clone())
        return tuple(seen[len(values) :])

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.formula, ctx.count = inputs[0], len(output)
        _save(ctx, inputs[1:])

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> Any:
        values = ctx.saved_tensors
        rows = _hessian_terms(ctx.formula, values, grads)
        return None, *(
            _total(row).sum_to_size(value.shape) if row and needed else None
            for row, value, needed in zip(rows, values, ctx.needs_input_grad[1:], strict=True)
        )

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> Any:
        with forward_mode_enabled():
            values = _primals(ctx.saved_tensors)
            rows = _hessian_terms(ctx.formula, values, tangents)[: ctx.count]
            return tuple(_total([torch.zeros_like(values[0]), *row]) for row in rows)


def differentiable_backward(
    call: Call, grad: Tensor, tensors: Tensors, needed: Sequence[bool]
) -> Sequence[Tensor | None]:
    return pull_back(call, grad, tensors, needed, partial(Slopes.apply, call.formula))


def _save(ctx: Any, tensors: Tensors) -> None:
    # A zero standing in for a missing gradient would turn an infinite slope into NaN.
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*tensors)
    ctx.save_for_forward(*tensors)


def _primals(tensors: Tensors) -> Tensors:
    """Without this level's tangents, but still with those of the transforms around it."""
    return [None if tensor is None else unpack_dual(tensor).primal for tensor in tensors]


def _total(terms: Iterable[Tensor]) -> Tensor:
    return reduce(torch.add, terms)


def _spread_tangents(call: Call, operands: Operands, tangents: Tensors) -> list[Tensor | None]:
    """One tangent, or None, for each slope."""
    inputs = tangents[: call.count]
    if call.layout:
        inputs = (None, None) if inputs[0] is None else split(inputs[0], call.layout, call.dim)
    spread = [None if tangent is None else tangent.to(operands.precision) for tangent in inputs]
    for tangent, size in zip(tangents[call.count :], operands.sizes, strict=True):
        spread += [None] * size if tangent is None else operands.spread(tangent, size)
    return spread


def _hessian_terms(
    formula: Formula, values: Sequence[Tensor], vector: Sequence[Tensor | None]
) -> list[list[Tensor]]:
    """For each of `values`, the terms of its entry in the Hessian times `vector`."""
    rows: list[list[Tensor]] = [[] for _ in values]
    for (i, j), curvature in zip(formula.pairs, formula.curvatures(*values), strict=True):
        for row, column in [(i, j)] if i == j else [(i, j), (j, i)]:
            if (factor := vector[column]) is not None:
                rows[row].append(factor * curvature)
    return rows
