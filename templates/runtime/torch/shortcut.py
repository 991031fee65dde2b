"""The cheapest way through an eager call, when one like it has been checked before.

On a small tensor the checks and the engine's own look-up would cost as much as the launch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch.autograd import Function

from .call import Call
from .checks import checked
from .eager import observed_backward
from .engines import ROUTES, engine_for
from .formula import Formula
from .private import direct_apply, is_eager, is_plain

_MOST_SHAPES, _MOST_ROUTES = 4096, 16
_NUMBERS = frozenset({float, int})


@dataclass(slots=True)
class _Route:
    """A checked call, with the plans from an engine's `plan_forward` and `plan_backward`."""

    fits: Callable[..., bool]
    call: Call
    engine: Any
    needed: tuple[bool, ...]
    forward: Callable[..., Tensor]
    backwards: list[tuple[Callable[..., bool], Callable[..., Any]]] = field(default_factory=list)


def _guard(tensors: Sequence[Tensor]) -> Callable[..., bool]:
    """One call that compares type, dispatch keys, dtype, device, layout and requires_grad."""
    guards = torch._C._dynamo.guards.TensorGuards(
        *tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None
    )
    return guards.check


def _are_suitable(tensors: Sequence[Any]) -> bool:
    """Aligned tensors have no more to their layout than a guard sees. It refuses a repeated one."""
    is_distinct = len(set(map(id, tensors))) == len(tensors)
    return is_distinct and all(is_plain(t) and not t.data_ptr() & 15 for t in tensors)


def run(
    formula: Formula,
    inputs: Sequence[Any],
    parameters: Sequence[Any],
    settings: Sequence[Any],
    dim: int,
) -> Tensor | None:
    """The result, or None if the call must go the long way."""
    x = inputs[0]
    if type(x) is not Tensor or x.is_nested:
        return None
    if settings and not _NUMBERS.issuperset(map(type, settings)):
        return None
    tensors, key = (*inputs, *parameters), (formula, x.shape, dim, *settings)
    for route in ROUTES.get(key, ()):
        if route.fits(*tensors):
            break
    else:
        if not hasattr(engine_for(formula, x.device), "plan_forward") or not _are_suitable(tensors):
            return None
        call, converted = checked(formula, inputs, parameters, settings, dim, None)
        if list(map(id, converted)) != list(map(id, tensors)):
            return None
        route = _new_route(key, call, tensors)
    for t in tensors:
        if t.data_ptr() & 15:
            return None
    if True in route.needed and is_grad_enabled():
        return _with_autograd(route, *tensors)
    return route.forward(inputs, parameters, route.call.settings)


def _new_route(key: Any, call: Call, tensors: Sequence[Tensor]) -> _Route:
    device, needed = tensors[0].device, tuple(t.requires_grad for t in tensors)
    engine: Any = engine_for(call.formula, device)
    plan = engine.plan_forward(*call.operands(tensors), call.settings, call.dim, call.groups)
    route = _Route(_guard(tensors), call, engine, needed, plan)
    if len(ROUTES) >= _MOST_SHAPES:
        ROUTES.clear()
    ROUTES[key] = [route, *ROUTES.get(key, ())][:_MOST_ROUTES]
    return route


class Activation(Function):
    @staticmethod
    def forward(ctx: Any, route: _Route, *tensors: Tensor) -> Tensor:
        ctx.route = route
        ctx.save_for_backward(*tensors)
        call = route.call
        return route.forward(tensors[: call.count], tensors[call.count :], call.settings)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        route, tensors = ctx.route, ctx.saved_tensors
        call = route.call
        if is_grad_enabled() or not is_eager():
            return None, *observed_backward(call, grad, tensors, route.needed)
        # The saved tensors are checked again, since a hook may hand back others.
        for fits, plan in route.backwards:
            if fits(grad, *tensors):
                offsets = grad.data_ptr()
                for t in tensors:
                    offsets |= t.data_ptr()
                if not offsets & 15:
                    count = call.count
                    return None, *plan(grad, tensors[:count], tensors[count:], call.settings)
        return None, *_first_backward(route, grad, tensors)


def _first_backward(route: _Route, grad: Tensor, tensors: Sequence[Tensor]) -> Any:
    call, needed = route.call, route.needed
    if not is_plain(grad):
        return observed_backward(call, grad, tensors, needed)
    if not _are_suitable((grad, *tensors)):
        return call.backward(route.engine, grad, tensors, needed)
    operands = (grad, *call.operands(tensors), call.settings)
    plan = route.engine.plan_backward(*operands, call.dim, call.groups, needed)
    route.backwards = [(_guard((grad, *tensors)), plan), *route.backwards][:_MOST_ROUTES]
    return plan(*operands)


_with_autograd = direct_apply(Activation)
