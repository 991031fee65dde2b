"""Every way to compute one case, as functions of the inputs and then the parameters."""

import linecache
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .case import COMPILED, EAGER, LIGER, OURS, Case

Contender = Callable[..., Tensor]
_numbers = count()
_OPERATORS = (
    *("relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu", "mish", "softplus", "softsign"),
    *("hardswish", "hardsigmoid", "hardtanh", "logsigmoid", "sigmoid", "tanh", "tanhshrink"),
)


def spec_of(case: Case) -> Any:
    if case.folder and case.folder not in sys.path:
        sys.path.append(case.folder)
    return import_module(f"{case.package}._specs").SPECS[case.name]


def operands(case: Case) -> tuple[list[Tensor], Tensor]:
    """Random inputs with the default parameters, and an incoming gradient."""
    spec, dtype = spec_of(case), getattr(torch, case.dtype)
    random = partial(torch.randn, case.shape, dtype=dtype, device=case.device)
    tensors = [random(requires_grad=True) for _ in spec.inputs]
    for parameter in spec.parameters:
        stored = torch.promote_types(dtype, torch.float32)
        values = torch.tensor(parameter.default, dtype=stored, device=case.device)
        values = values.repeat(1 if parameter.shared else case.groups, 1)
        tensors.append(
            (values if parameter.vector else values.flatten()).requires_grad_(parameter.learnable)
        )
    return tensors, random()


def contenders(case: Case) -> dict[str, Contender]:
    found = {OURS: _generated(case)}
    sources = dict(_plain_sources(case))
    found[EAGER] = _function(next(iter(sources.values())))
    if case.on_host:  # the spelling does not change the cost of a call
        sources = dict([next(iter(sources.items()))])
    for spelling, source in sources.items():
        for mode in case.modes:
            # Each has its own code object, so that Dynamo keeps them apart.
            compiled = torch.compile(_function(source), mode=mode, dynamic=False, fullgraph=True)
            found[f"{COMPILED} {spelling}, {mode.removesuffix('-no-cudagraphs')}"] = compiled
    return found | dict(_peers(case, found[EAGER]))


def _generated(case: Case) -> Contender:
    spec = spec_of(case)
    function = getattr(import_module(case.package), case.name)
    names = [argument.name for argument in spec.inputs + spec.parameters]
    if not spec.parameters:
        return function
    if names == [argument.name for argument in spec.arguments[: len(names)]]:
        return partial(function, dim=case.dim)
    return lambda *tensors: function(**dict(zip(names, tensors, strict=True)), dim=case.dim)


def _plain_sources(case: Case) -> Iterator[tuple[str, str]]:
    """Each spelling, with the groups as an axis of the input and as repeated parameters."""
    channels = case.shape[case.dim] if case.groups > 1 else 1
    for spelling, formula in case.spellings.items():
        yield spelling, _plain_source(case, formula, splits_axis=False)
        if 1 < case.groups < channels:
            yield f"{spelling}, groups as an axis", _plain_source(case, formula, splits_axis=True)


def _plain_source(case: Case, formula: str, splits_axis: bool) -> str:
    spec, dim = spec_of(case), case.dim % len(case.shape)
    inputs = [f"v{i}" for i in range(len(spec.inputs))]
    parameters = [f"p{i}" for i in range(len(spec.parameters))]
    lines = [f"{x} = {x}.unflatten({dim}, ({case.groups}, -1))" for x in inputs if splits_axis]
    width = case.shape[dim] // case.groups
    values = []
    for name, parameter in zip(parameters, spec.parameters, strict=True):
        is_grouped = case.groups > 1 and not parameter.shared
        if is_grouped and width > 1 and not splits_axis:
            lines.append(f"{name} = {name}.repeat_interleave({width}, 0)")
        trailing = ", 1" * (len(case.shape) - dim - 1 + splits_axis) * is_grouped
        columns = [f"{name}[:, {k}]" for k in range(parameter.size)] if parameter.vector else [name]
        values += [f"{column}.view(-1{trailing})" for column in columns]
    values += [repr(setting.default[0]) for setting in spec.settings]
    lines += [f"v{i} = {value}" for i, value in enumerate(values, len(inputs))]
    lines.append(f"return {formula}.to(v0.dtype)" + f".flatten({dim}, {dim + 1})" * splits_axis)
    return f"def plain({', '.join(inputs + parameters)}):\n    " + "\n    ".join(lines)


def _function(source: str) -> Contender:
    # Dynamo compiles functions without a source file through one shared wrapper, whose guards
    # would slow the rival, and whose limit on recompiling would stop the ninth.
    filename = f"plain_formula_{next(_numbers)}.py"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    namespace: dict[str, Any] = {"torch": torch}
    exec(compile(source, filename, "exec"), namespace)
    return namespace["plain"]


def _peers(case: Case, plain: Contender) -> Iterator[tuple[str, Contender]]:
    """Hand-written operators that compute the same function, whatever the definition calls it."""
    spec = spec_of(case)
    if case.on_host and len(spec.inputs) == 1:
        yield "F.gelu", lambda x, *_: functional.gelu(x)
    if spec.parameters:
        return
    line = torch.linspace(-9, 9, 101, dtype=torch.float64)
    points = [line, line.flip(0)][: len(spec.inputs)]

    def matches(values: Tensor) -> bool:
        return torch.allclose(plain(*points), values, rtol=1e-7, atol=1e-9)

    has_liger = case.device != "cpu" and find_spec("liger_kernel")
    if len(points) == 1:
        for name in _OPERATORS:
            if matches(getattr(functional, name)(line)):
                yield f"F.{name}", getattr(functional, name)
    elif has_liger and matches(functional.silu(line) * points[1]):
        yield LIGER, import_module("liger_kernel.ops.swiglu").LigerSiLUMulFunction.apply
