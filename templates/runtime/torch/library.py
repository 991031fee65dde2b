"""The engines as `torch.library` operators, for compilers and dispatch modes to see."""

import re
import zlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .call import Call, Tensors
from .engines import engine_for
from .formula import PACKAGE, formula_named


def _namespace() -> str:
    """One of this package's own, even where a package of the same name was imported before."""
    name = f"{re.sub('[^0-9A-Za-z]', '_', PACKAGE)}_{zlib.crc32(PACKAGE.encode()):08x}"
    while hasattr(getattr(torch.ops, f"symact_{name}"), "activation"):
        name += "_again"
    return f"symact_{name}"


def _flattened(call: Call, tensors: Tensors) -> tuple[Any, ...]:
    numbers = [number for _, values in call.numbers for number in values]
    name, settings = call.formula.spec.name, list(call.settings)
    return list(tensors), name, numbers, settings, call.dim, call.groups, call.layout


def _rebuilt(
    tensors: Tensors,
    name: str,
    numbers: Sequence[float],
    settings: Sequence[float],
    dim: int,
    groups: int,
    layout: str | None,
) -> Call:
    formula = formula_named(name)
    count = len(tensors) - len(formula.spec.parameters)
    given = []
    for position, argument in enumerate(formula.spec.parameters):
        if tensors[count + position] is None:
            given.append((position, tuple(numbers[: argument.size])))
            numbers = numbers[argument.size :]
    return Call(formula, count, given, tuple(settings), dim, groups, layout)


def _laid_out(result: Tensor, like: Tensor) -> Tensor:
    """With the strides that the fake operators promise, which a compiled graph relies on."""
    if result.is_contiguous() and like.is_contiguous():
        return result
    promised = torch.empty_like(like, dtype=result.dtype)
    return result if result.stride() == promised.stride() else promised.copy_(result)


def _forward(tensors: Tensors, *description: Any) -> Tensor:
    call = _rebuilt(tensors, *description)
    inputs, parameters = call.operands(tensors)
    engine = engine_for(call.formula, tensors[0].device)
    y = engine.forward(inputs, parameters, call.settings, call.dim, call.groups)
    return _laid_out(y, inputs[0])


def _fake_forward(tensors: Tensors, *description: Any) -> Tensor:
    inputs, _ = _rebuilt(tensors, *description).operands(tensors)
    return torch.empty_like(inputs[0], dtype=torch.promote_types(inputs[0].dtype, inputs[-1].dtype))


def _backward(
    grad: Tensor, needed: Sequence[bool], tensors: Tensors, *description: Any
) -> list[Tensor]:
    call = _rebuilt(tensors, *description)
    grads = call.backward(engine_for(call.formula, grad.device), grad, tensors, tuple(needed))
    return [_laid_out(g, like) for g, like in zip(grads, tensors, strict=True) if g is not None]


def _fake_backward(grad: Tensor, needed: Sequence[bool], tensors: Tensors, *_: Any) -> list[Tensor]:
    return [torch.empty_like(t) for t, wanted in zip(tensors, needed, strict=True) if wanted]


_LIBRARY = torch.library.Library(_namespace(), "DEF")
_CALL = (
    "Tensor?[] tensors, str name, float[] numbers, float[] settings, int dim, SymInt groups, "
    "str? layout"
)


def define_operator(name: str, schema: str, real: Any, fake: Any) -> Any:
    _LIBRARY.define(
        name + schema, tags=[torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides]
    )
    _LIBRARY.impl(name, real, "CompositeExplicitAutograd")
    torch.library.register_fake(f"{_LIBRARY.ns}::{name}", fake, lib=_LIBRARY)
    return getattr(getattr(torch.ops, _LIBRARY.ns), name).default


_FORWARD = define_operator("activation", f"({_CALL}) -> Tensor", _forward, _fake_forward)
_BACKWARD = define_operator(
    "activation_backward",
    f"(Tensor grad, bool[] needed, {_CALL}) -> Tensor[]",
    _backward,
    _fake_backward,
)


def forward(call: Call, tensors: Tensors) -> Tensor:
    return _FORWARD(*_flattened(call, tensors))


def backward(
    call: Call, grad: Tensor, tensors: Tensors, needed: Sequence[bool]
) -> list[Tensor | None]:
    grads = iter(_BACKWARD(grad, list(needed), *_flattened(call, tensors)))
    return [next(grads) if wanted else None for wanted in needed]
