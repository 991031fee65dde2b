"""The Function around an engine. Its every line counts towards the cost of a call."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, is_grad_enabled
from torch.autograd import Function
from torch.compiler import is_dynamo_compiling

from . import library
from .call import Call, Tensors
from .derivatives import differentiable_backward
from .formula import Engine
from .operations import pull_back
from .private import direct_apply, is_eager, is_plain, is_transformed


class Activation(Function):
    @staticmethod
    def forward(ctx: Any, plan: tuple[Call, Engine], *tensors: Any) -> Tensor:
        ctx.plan = call, engine = plan
        ctx.save_for_backward(*tensors)
        return call.forward(engine, tensors)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        call, engine = ctx.plan
        tensors, needed = ctx.saved_tensors, ctx.needs_input_grad[1:]
        if is_eager() and not is_grad_enabled() and is_plain(grad):
            return None, *call.backward(engine, grad, tensors, needed)
        return None, *observed_backward(call, grad, tensors, needed)


class ObservedActivation(Activation):
    """Under a dispatch mode, which must see an operator: selective checkpointing is one."""

    @staticmethod
    def forward(ctx: Any, plan: tuple[Call, Engine], *tensors: Any) -> Tensor:
        ctx.plan = plan
        ctx.save_for_backward(*tensors)
        return library.forward(plan[0], tensors)


def observed_backward(
    call: Call, grad: Tensor, tensors: Tensors, needed: Sequence[bool]
) -> Sequence[Tensor | None]:
    """A backward that something traces, batches or will differentiate."""
    if is_dynamo_compiling():
        return pull_back(call, grad, tensors, needed, call.formula.slopes)
    if is_grad_enabled() or is_transformed() or not is_plain(grad):
        return differentiable_backward(call, grad, tensors, needed)
    return library.backward(call, grad, tensors, needed)


run_with_autograd = direct_apply(Activation)
