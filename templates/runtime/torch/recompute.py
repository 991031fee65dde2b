"""Autograd for an activation whose output is already known, or is not worth keeping."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from .call import Call, Tensors
from .dispatch import apply
from .eager import Activation, observed_backward
from .engines import engine_for, engine_name
from .linears import linear_gradients
from .private import direct_apply, is_eager, is_plain


def attach(hidden: Tensor, call: Call, tensors: Tensors) -> Tensor:
    """Give the call's result, computed elsewhere, the call's backward."""
    return _known((call, hidden), *tensors)


def activate_and_project(
    call: Call,
    tensors: Tensors,
    factor: Tensor | None,
    hidden: Tensor | None,
    weight: Tensor,
    bias: Tensor | None = None,
) -> Tensor:
    """`linear(call(tensors) * factor, weight, bias)`, which keeps only those for backward.

    `hidden` is the Linear's input, if that is known. The inputs and the factor are plain and
    have one shape and the weight's dtype.
    """
    # The result is filled in after the tensors are saved, which is where a checkpoint's second
    # pass stops, as it would before an ordinary Linear's product.
    y = _recomputed(call, weight, bias, factor, *tensors)
    with torch.no_grad():
        if hidden is None:
            hidden = call.forward(engine_for(call.formula, y.device), tensors)
            hidden = hidden if factor is None else hidden.mul_(factor)
        rows, out = hidden.reshape(-1, hidden.shape[-1]), y.detach().view(-1, y.shape[-1])
        if bias is None:
            torch.mm(rows, weight.T, out=out)
        else:
            torch.addmm(bias, rows, weight.T, out=out)
    return y


class _Known(Activation):
    @staticmethod
    def forward(ctx: Any, plan: Any, *tensors: Any) -> Tensor:
        call, hidden = plan
        ctx.plan = call, engine_for(call.formula, hidden.device)
        ctx.save_for_backward(*tensors)
        return hidden


class _Recomputed(Function):
    @staticmethod
    def forward(
        ctx: Any, call: Call, weight: Tensor, bias: Any, factor: Any, *tensors: Tensor
    ) -> Tensor:
        ctx.call = call
        ctx.save_for_backward(weight, factor, *tensors)
        return tensors[0].new_empty((*tensors[0].shape[:-1], len(weight)))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        weight, factor, *tensors = ctx.saved_tensors
        _, needs_weight, needs_bias, needs_factor, *needed = ctx.needs_input_grad
        is_direct = is_eager() and not torch.is_grad_enabled() and is_plain(grad)
        if is_direct:
            grad = grad.contiguous()
        pull_back = _in_place if is_direct else observed_value_and_gradients
        grad_hidden, grad_factor = (grad @ weight).to(weight.dtype), None
        if factor is None:
            hidden, grads = pull_back(ctx.call, grad_hidden, tensors, needed)
        else:
            gate, grads = pull_back(ctx.call, grad_hidden * factor, tensors, needed)
            multiply = Tensor.mul_ if is_direct else Tensor.mul
            grad_factor = multiply(grad_hidden, gate) if needs_factor else None
            hidden = multiply(gate, factor)
        return None, *linear_gradients(grad, hidden, needs_weight, needs_bias), grad_factor, *grads


_known, _recomputed = direct_apply(_Known), direct_apply(_Recomputed)


def value_and_gradients(
    call: Call, grad: Tensor, tensors: Tensors, needed: Sequence[bool], spare: Tensor
) -> tuple[Tensor, Sequence[Tensor | None]]:
    """Both in one pass where the engine can. The value may go to `spare`, which may be `grad`."""
    engine: Any = engine_for(call.formula, grad.device)
    if not any(needed):
        return call.forward(engine, tensors), [None] * len(tensors)
    if engine_name(grad.device) != "triton":
        return call.forward(engine, tensors), call.backward(engine, grad, tensors, needed)
    arguments = *call.operands(tensors), call.settings, call.dim, call.groups, needed
    return spare, engine.backward(grad, *arguments, value_into=spare)


def _in_place(
    call: Call, grad: Tensor, tensors: Tensors, needed: Sequence[bool]
) -> tuple[Tensor, Sequence[Tensor | None]]:
    return value_and_gradients(call, grad, tensors, needed, grad)


def observed_value_and_gradients(
    call: Call, grad: Tensor, tensors: Tensors, needed: Sequence[bool]
) -> tuple[Tensor, Sequence[Tensor | None]]:
    """For a backward that something traces, batches or will differentiate."""
    value = apply(call.formula, *call.operands(tensors), call.settings, call.dim)
    return value, observed_backward(call, grad, tensors, needed)
