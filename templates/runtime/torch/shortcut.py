"""The cheapest way through an eager call on dense tensors, when one like it has been checked.

On a small tensor the checks and the engine's own look-up would cost as much as the launch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, is_grad_enabled
from torch.autograd import Function

from .call import Call
from .checks import checked
from .eager import observed_backward
from .engines import engine_for
from .formula import Formula
from .private import direct_apply, is_eager, is_plain

_MOST_ROUTES = 4096
_NUMBERS = frozenset({float, int})


@dataclass(slots=True)
class _Route:
    """A checked call, with the plans that an engine's `plan_forward` and `plan_backward` made."""

    call: Call
    engine: Any
    forward: Callable[..., Tensor]
    backwards: dict[Any, Callable[..., Any]] = field(default_factory=dict)


# None where the checks had to convert something, or the engine makes no plans.
_routes: dict[Any, _Route | None] = {}


def _key(key: tuple[Any, ...], tensors: Sequence[Any]) -> Any:
    """`key` with all that is left to know about dense, aligned tensors. None for any others."""
    for t in tensors:
        if not is_plain(t) or t.data_ptr() & 15 or not t.is_contiguous():
            return None
        key += (t.shape, t.dtype, t.device)
    return key


def run(
    formula: Formula,
    inputs: Sequence[Any],
    parameters: Sequence[Any],
    settings: Sequence[Any],
    dim: int,
) -> Tensor | None:
    """The result, or None if the call must go the long way."""
    tensors = (*inputs, *parameters)
    key = _key((dim, *settings), tensors)
    if key is None or (settings and not _NUMBERS.issuperset(map(type, settings))):
        return None
    key += (engine_for(formula, key[-1]),)
    route = _routes.get(key)
    if route is None:
        if key in _routes:
            return None
        if len(_routes) >= _MOST_ROUTES:
            _routes.clear()
        route = _route(tensors, *checked(formula, inputs, parameters, settings, dim, None))
        _routes[key] = route
        if route is None:
            return None
    if is_grad_enabled():
        for t in tensors:
            if t.requires_grad:
                return _with_autograd(route, *tensors)
    return route.forward(inputs, parameters, route.call.settings)


def _route(given: Sequence[Tensor], call: Call, tensors: Sequence[Any]) -> _Route | None:
    engine: Any = engine_for(call.formula, tensors[0].device)
    if not hasattr(engine, "plan_forward") or list(map(id, given)) != list(map(id, tensors)):
        return None
    plan = engine.plan_forward(*call.operands(tensors), call.settings, call.dim, call.groups)
    return _Route(call, engine, plan)


class Activation(Function):
    @staticmethod
    def forward(ctx: Any, route: _Route, *tensors: Tensor) -> Tensor:
        ctx.route = route
        ctx.save_for_backward(*tensors)
        call = route.call
        return route.forward(tensors[: call.count], tensors[call.count :], call.settings)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        route, tensors, needed = ctx.route, ctx.saved_tensors, ctx.needs_input_grad[1:]
        call = route.call
        if is_grad_enabled() or not is_eager():
            return None, *observed_backward(call, grad, tensors, needed)
        # Hooks on saved tensors may have handed back another layout.
        key = _key(needed, (grad, *tensors))
        if key is None:
            if is_plain(grad):
                return None, *call.backward(route.engine, grad, tensors, needed)
            return None, *observed_backward(call, grad, tensors, needed)
        inputs, parameters = tensors[: call.count], tensors[call.count :]
        plan = route.backwards.get(key)
        if plan is None:
            plan = route.backwards[key] = route.engine.plan_backward(
                grad, inputs, parameters, call.settings, call.dim, call.groups, needed
            )
        return None, *plan(grad, inputs, parameters, call.settings)


_with_autograd = direct_apply(Activation)
