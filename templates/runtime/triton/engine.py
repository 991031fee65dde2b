"""Running one formula's kernels. A call like an earlier one costs a look-up and a launch."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor, empty_like

from ..spec import Spec
from ..torch.formula import Parameter
from .launch import Call, Launch
from .layout import are_paired
from .plans import Problem, promoted

# Plans are small and quick to make again, but a stream of new shapes must not pile them up.
_MOST_PLANS = 4096


class _Backward(NamedTuple):
    launch: Launch
    finish: Launch | None
    scratch_length: int
    scratch_dtype: torch.dtype


def _likeness(tensors: Sequence[Tensor]) -> Any:
    """All that a plan takes from one or two tensors, apart from their shape and device."""
    a = tensors[0]
    if len(tensors) == 1:
        return a.dtype, a.stride(), a.data_ptr() & 15
    b = tensors[1]
    first, second = a.data_ptr(), b.data_ptr()
    paired = 0 < second - first <= 8 and are_paired(tensors)
    return a.dtype, a.stride(), first & 15, b.dtype, b.stride(), second & 15, paired


def _parameter_likeness(parameters: Sequence[Parameter]) -> Any:
    return tuple([None if type(p) is tuple else (p.dtype, p.numel()) for p in parameters])  # type: ignore[union-attr]


class TritonEngine:
    """An `Engine` for GPU tensors, and for any tensor under TRITON_INTERPRET=1."""

    def __init__(self, spec: Spec, module: ModuleType) -> None:
        self._spec, self._module = spec, module
        self._forwards: dict[Any, Launch] = {}
        self._backwards: dict[Any, _Backward] = {}

    def forward(
        self,
        inputs: Sequence[Tensor],
        parameters: Sequence[Parameter],
        settings: Sequence[float],
        dim: int,
        groups: int,
    ) -> Tensor:
        x = inputs[0]
        if len(inputs) == 1 or x.dtype is inputs[1].dtype:
            output = empty_like(x)
        else:
            output = empty_like(x, dtype=promoted(inputs))
        key: Any = x.shape, x.get_device(), _likeness(inputs)
        if parameters:
            key = key, dim, groups, _parameter_likeness(parameters)
        launch = self._forwards.get(key)
        if launch is None:
            if not x.numel():
                return output
            problem = Problem(self._spec, self._module, inputs, parameters, settings, dim, groups)
            launch = problem.forward(output).prepare(x.device)
            _remember(self._forwards, key, launch)
        launch(inputs, output, parameters, settings)
        return output

    def backward(
        self,
        grad: Tensor,
        inputs: Sequence[Tensor],
        parameters: Sequence[Parameter],
        settings: Sequence[float],
        dim: int,
        groups: int,
        needed: Sequence[bool],
        into: Sequence[Tensor] | None = None,
        value_into: Tensor | None = None,
    ) -> list[Tensor | None]:
        """With `value_into`, which may be `grad` itself, the same pass stores the value there."""
        output = () if value_into is None else (value_into,)
        results: list[Tensor | None] = []
        outputs, gradients = [], []
        for i, x in enumerate(inputs):
            if needed[i]:
                outputs.append(into[i] if into else empty_like(x))
            results.append(outputs[-1] if needed[i] else None)
        key: Any = (
            grad.shape, grad.get_device(), grad.dtype, grad.stride(), grad.data_ptr() & 15,
            _likeness(inputs), _likeness(into) if into else None, output and _likeness(output), *needed,
        )  # fmt: skip
        if parameters:
            key = key, dim, groups, _parameter_likeness(parameters)
            for i, parameter in enumerate(parameters, len(inputs)):
                if needed[i]:
                    gradients.append(empty_like(parameter))  # type: ignore[arg-type]
                results.append(gradients[-1] if needed[i] else None)

        plan = self._backwards.get(key)
        if plan is None:
            if not grad.numel() or not (outputs or gradients or output):
                for gradient in gradients:
                    gradient.zero_()
                return results
            problem = Problem(self._spec, self._module, inputs, parameters, settings, dim, groups)
            plan = _prepared(*problem.backward(grad, outputs, output, needed), grad.device)
            _remember(self._backwards, key, plan)
        launch, finish, length, dtype = plan
        if finish is None:
            launch(inputs, grad, outputs, output, (), parameters, settings)
        else:
            scratch = grad.new_empty(length, dtype=dtype)
            launch(inputs, grad, outputs, output, (scratch,), parameters, settings)
            finish(scratch, gradients)
        return results


def _prepared(
    main: Call, finish: Call | None, scratch: Tensor | None, device: torch.device
) -> _Backward:
    if finish is None or scratch is None:
        return _Backward(main.prepare(device), None, 0, torch.float32)
    return _Backward(main.prepare(device), finish.prepare(device), len(scratch), scratch.dtype)


def _remember(plans: dict[Any, Any], key: Any, plan: Any) -> None:
    if len(plans) >= _MOST_PLANS:
        plans.clear()
    plans[key] = plan
