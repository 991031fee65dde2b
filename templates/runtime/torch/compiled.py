"""A call under `torch.compile`, whose tracer accepts no Function with a `jvp`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from . import library
from .call import Call, Tensors
from .engines import engine_name
from .operations import evaluate, pull_back


def run_compiled(call: Call, tensors: Tensors) -> Tensor:
    """As operations, which fuse with their neighbours, unless a parameter needs its gradient.

    Inductor's reductions take several times as long as our kernels' one pass.
    """
    needed = [torch.is_grad_enabled() and t is not None and t.requires_grad for t in tensors]
    if not any(needed):
        return evaluate(call, tensors, call.formula.value)
    opaque = any(needed[call.count :]) and engine_name(tensors[0].device) != "torch"
    # Dynamo refuses a Function that is given one tensor twice.
    distinct = [
        t.view_as(t) if t is not None and any(t is other for other in tensors[:i]) else t
        for i, t in enumerate(tensors)
    ]
    return _Compiled.apply(call, tuple(needed), opaque, *distinct)


class _Compiled(Function):
    @staticmethod
    def forward(ctx: Any, call: Call, needed: Any, opaque: bool, *tensors: Any) -> Tensor:
        ctx.call, ctx.needed, ctx.opaque = call, needed, opaque
        ctx.save_for_backward(*tensors)
        if opaque:
            return library.forward(call, tensors)
        return evaluate(call, tensors, call.formula.value)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        call, tensors = ctx.call, ctx.saved_tensors
        if ctx.opaque:
            return None, None, None, *library.backward(call, grad, tensors, ctx.needed)
        slopes = partial(_unshared, call.formula.slopes)
        return None, None, None, *pull_back(call, grad, tensors, ctx.needed, slopes)


def _unshared(slopes: Callable[..., Sequence[Tensor]], *values: Tensor) -> Sequence[Tensor]:
    """The compiler would merge these comparisons with the forward's, and then keep their masks."""
    return slopes(*[value * 1.0 for value in values])
