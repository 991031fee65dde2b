"""What a definition can be fitted to: a name, another definition, or any callable."""

import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import special

from ..definition import Definition
from ..errors import SymactError
from ..stages.define import define
from .numpy_form import Array, in_numpy

TARGETS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x: np.maximum(x, 0.01 * x),
    "gelu": lambda x: x * special.ndtr(x),
    "silu": lambda x: x * special.expit(x),
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "softplus": lambda x: np.logaddexp(x, 0),
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
}
Target = str | Definition | Callable[..., Any]


def sampled(target: Target, inputs: list[Array]) -> Array:
    """The target's values. With two inputs, a target of one argument is the gate's function."""
    function, arity = _resolved(target)
    if arity > len(inputs):
        raise SymactError(f"the target takes {arity} inputs, and the definition {len(inputs)}")
    values = _called(function, inputs[:arity])
    return values * inputs[1] if arity < len(inputs) else values


def _resolved(target: Target) -> tuple[Callable[..., Any], int]:
    if isinstance(target, Definition):
        activation = define(target)
        defaults = activation.values()
        function = in_numpy(activation.formula, [*activation.inputs, *defaults])
        return lambda *inputs: function(*inputs, *defaults.values()), len(activation.inputs)
    if isinstance(target, str) and target in TARGETS:
        return TARGETS[target], 1
    if not callable(target):
        fix = f"give a function, or one of {', '.join(TARGETS)}"
        raise SymactError(f"{target!r} is not a target", fix)
    try:
        parameters = inspect.signature(getattr(target, "forward", target)).parameters.values()
    except ValueError:  # a built-in
        return target, 1
    required = [p for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    return target, max(len(required), 1)


def _called(function: Callable[..., Any], inputs: list[Array]) -> Array:
    """A callable does not say whether it takes arrays, tensors or numbers, so each is offered."""
    refusals = []
    for attempt in _conventions(function, inputs):
        try:
            with np.errstate(all="ignore"):
                values = np.array(attempt().tolist(), dtype=np.float64)
            return values.reshape(inputs[0].shape)
        except Exception as refusal:
            refusals.append(refusal)
    raise SymactError(
        f"the target fails on arrays, tensors and numbers alike: {refusals[0]!r}",
        "give an elementwise function that is defined on the whole interval",
    ) from refusals[0]


def _conventions(function: Callable[..., Any], inputs: list[Array]) -> Iterator[Callable[[], Any]]:
    def on_numbers(*numbers: float) -> float:
        try:
            return float(function(*numbers))
        except (ArithmeticError, ValueError):
            return np.nan

    yield lambda: function(*(x.copy() for x in inputs))
    if torch := sys.modules.get("torch"):
        weight = next(function.parameters(), None) if hasattr(function, "parameters") else None
        like = torch.zeros((), dtype=torch.float64) if weight is None else weight
        yield lambda: function(*(like.new_tensor(x) for x in inputs))
    if mlx := sys.modules.get("mlx.core"):
        yield lambda: function(*map(mlx.array, inputs))
    yield lambda: np.array(list(map(on_numbers, *(x.tolist() for x in inputs))))
