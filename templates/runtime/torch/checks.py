"""From what a caller passed to a `Call` and its tensors, or to a clear error.

This runs on every call, and under `torch.compile`, so it is short and keeps no state.
"""

from collections.abc import Sequence
from numbers import Real
from operator import index
from typing import Any

import torch
from torch import Tensor

from ..arguments import checked_settings, packed_slices
from ..spec import Argument, Spec
from .call import Call, Tensors
from .formula import Formula
from .private import is_jit_tracing

FLOATS = frozenset({torch.float16, torch.bfloat16, torch.float32, torch.float64})


def checked(
    formula: Formula,
    inputs: Sequence[Tensor],
    parameters: Sequence[Any],
    settings: Sequence[float],
    dim: int,
    layout: str | None,
) -> tuple[Call, Tensors]:
    spec = formula.spec
    for x in inputs:
        if not isinstance(x, Tensor) or x.dtype not in FLOATS:
            raise _not_floating(spec, "its input", x)
    x = inputs[0]
    if len(inputs) == 2:
        inputs = _matched(spec, x, inputs[1])
        x = inputs[0]
    elif len(spec.inputs) == 2:
        # `index` also makes torch.compile treat the axis as a constant.
        dim = index(dim)
        packed_slices(spec.name, x.shape, dim, str(layout))
        dim %= x.ndim
    if settings:
        settings = as_settings(spec, settings)
    if not parameters:
        return Call(formula, len(inputs), (), settings, dim if layout else 0, 1, layout), inputs

    tensors: list[Any] = list(inputs)
    numbers, counts = [], []
    device = x.device
    for position, argument in enumerate(spec.parameters):
        value = parameters[position]
        if not isinstance(value, Tensor):
            value = _from_numbers(spec, argument, value, x)
            if isinstance(value, tuple):
                numbers.append((position, value))
                tensors.append(None)
                continue
        if value.dtype not in FLOATS:
            raise _not_floating(spec, argument.name, value)
        if value.device != device:
            value = _moved(spec, argument.name, value, device)
        size = argument.size
        if value.numel() != size or (size > 1 and value.shape[-1] != size):
            counts.append(argument.groups_in(value.shape))
        tensors.append(value.contiguous())

    groups = 1
    if counts:
        shape = x.shape
        if layout:
            shape = torch.Size([*shape[:dim], shape[dim] // 2, *shape[dim + 1 :]])
        groups = spec.common_groups(counts, shape, dim)
    dim = dim % x.ndim if layout or groups > 1 else 0
    return Call(formula, len(inputs), numbers, settings, dim, groups, layout), tensors


def as_settings(spec: Spec, settings: Sequence[Any]) -> Sequence[float]:
    for position, value in enumerate(settings):
        # `float` would take a tensor too, and silently drop its gradient.
        if not isinstance(value, (float, int, Real)):
            raise TypeError(
                f"{spec.name}: {spec.settings[position].name} is a setting and must be a number, "
                f"not {type(value).__name__}; define it as a Param to pass a tensor"
            )
    return tuple(checked_settings(spec, settings))


def _not_floating(spec: Spec, what: str, value: Any) -> TypeError:
    found = value.dtype if isinstance(value, Tensor) else type(value).__name__
    return TypeError(
        f"{spec.name}: {what} must be a float16, bfloat16, float32 or float64 tensor, not {found}"
    )


def _is_cpu_scalar(tensor: Tensor) -> bool:
    return tensor.ndim == 0 and tensor.device.type == "cpu"


def _moved(spec: Spec, name: str, tensor: Tensor, device: torch.device) -> Tensor:
    """As in PyTorch's own operators, only a 0-dim CPU tensor may join those of another device."""
    if not _is_cpu_scalar(tensor):
        raise ValueError(
            f"{spec.name}: {name} is on {tensor.device} and the input is on {device}; "
            "move them to one device"
        )
    return tensor.to(device)


def _matched(spec: Spec, gate: Tensor, val: Tensor) -> Sequence[Tensor]:
    """The two inputs with one device and one shape, promoted as in `gate * val`."""
    if gate.device != val.device:
        if _is_cpu_scalar(gate):
            gate = gate.to(val.device)
        else:
            val = _moved(spec, spec.inputs[1].name, val, gate.device)
    # A trace would keep the answer for the shapes that it happened to see.
    if gate.shape == val.shape and not is_jit_tracing():
        return gate, val
    pairs = zip(reversed(gate.shape), reversed(val.shape), strict=False)
    if any(a != b and a != 1 and b != 1 for a, b in pairs):
        raise ValueError(
            f"{spec.name}: the shapes {list(gate.shape)} and {list(val.shape)} do not broadcast"
        )
    if gate.ndim == 0 and val.ndim > 0:
        gate = gate.to(val.dtype)
    elif val.ndim == 0 and gate.ndim > 0:
        val = val.to(gate.dtype)
    return torch.broadcast_tensors(gate, val)


def _from_numbers(
    spec: Spec, argument: Argument, value: Any, x: Tensor
) -> tuple[float, ...] | Tensor:
    """One group's numbers as a tuple, which costs no transfer, and anything else as a tensor."""
    if value is None:
        return argument.default
    if type(value) is float and argument.size == 1:
        return (value,)
    values = value if isinstance(value, (list, tuple)) else (value,)
    if len(values) == argument.size and all(isinstance(v, (float, int, Real)) for v in values):
        return tuple([float(v) for v in values])
    try:
        return torch.tensor(
            value, dtype=torch.promote_types(x.dtype, torch.float32), device=x.device
        )
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(
            f"{spec.name}: {argument.name} must be a tensor or numbers, not {value!r}"
        ) from error
