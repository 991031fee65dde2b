"""The way in for every call: check it, then choose how to run it."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, is_grad_enabled
from torch.compiler import is_dynamo_compiling
from torch.fx import Proxy

from . import shortcut
from .call import Call, Tensors
from .checks import checked
from .compiled import run_compiled
from .derivatives import Value
from .eager import ObservedActivation, run_with_autograd
from .engines import engine_for
from .formula import Formula, formula_named
from .private import (
    drops_custom_derivatives,
    is_eager,
    is_jit_tracing,
    is_plain,
    is_transformed,
    shape_checks_allowed,
)
from .recording import recorded


def apply(
    formula: Formula,
    inputs: Sequence[Any],
    parameters: Sequence[Any],
    settings: Sequence[float],
    dim: int,
    layout: str | None = None,
) -> Tensor:
    """The formula on its inputs or, with a layout, on the halves of one packed input.

    A parameter is a tensor, numbers, or None for its default.
    """
    if type(inputs[0]) is Proxy:
        arguments = (formula.spec.name, inputs, parameters, settings, dim, layout)
        node = inputs[0].tracer.create_proxy("call_function", apply_named, arguments, {})
        return cast(Tensor, node)
    if is_eager():
        y = None if layout else shortcut.run(formula, inputs, parameters, settings, dim)
        if y is not None:
            return y
        return _run_eagerly(*checked(formula, inputs, parameters, settings, dim, layout))
    if not is_jit_tracing():
        return _run_specially(*checked(formula, inputs, parameters, settings, dim, layout))
    with shape_checks_allowed():
        return recorded(*checked(formula, inputs, parameters, settings, dim, layout))


def apply_named(name: str, *arguments: Any) -> Tensor:
    """The node that stands for a call in a `torch.fx` graph."""
    return apply(formula_named(name), *arguments)


def _run_eagerly(call: Call, tensors: Tensors) -> Tensor:
    needs_grad = False
    for tensor in tensors:
        if tensor is not None:
            if not is_plain(tensor):
                return _run_specially(call, tensors)
            needs_grad = needs_grad or tensor.requires_grad
    engine = engine_for(call.formula, tensors[0].device)
    if needs_grad and is_grad_enabled():
        return run_with_autograd((call, engine), *tensors)
    return call.forward(engine, tensors)


def _run_specially(call: Call, tensors: Tensors) -> Tensor:
    for tensor in tensors:
        if tensor is not None and tensor.layout not in (torch.strided, torch.jagged):
            raise TypeError(f"{call.formula.spec.name} takes dense tensors, not {tensor.layout}")
    if any(hasattr(tensor, "device_mesh") for tensor in tensors):
        from .sharded import run_sharded

        return run_sharded(call, tensors, _run_eagerly if is_eager() else _run_specially)
    if drops_custom_derivatives():
        return recorded(call, tensors)
    if is_dynamo_compiling():
        return run_compiled(call, tensors)
    if is_transformed() or not all(tensor is None or is_plain(tensor) for tensor in tensors):
        return Value.apply(call, *tensors)
    engine = engine_for(call.formula, tensors[0].device)
    return ObservedActivation.apply((call, engine), *tensors)
