"""Running one formula's kernels. A call like an earlier one costs a look-up and a launch."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, empty_like

from ..spec import Spec
from ..torch.formula import Parameter
from .launch import allocator, current_device, index_of
from .layout import are_paired
from .plans import Problem, promoted

# Plans are small and quick to make again, but a stream of new shapes must not pile them up.
_MOST_PLANS = 4096

Forward = Callable[..., Tensor]
Backward = Callable[..., list[Tensor | None]]


class TritonEngine:
    """An `Engine` for GPU tensors, and for any tensor under TRITON_INTERPRET=1."""

    def __init__(self, spec: Spec, module: ModuleType) -> None:
        self._spec, self._module = spec, module
        self._plans: dict[Any, Any] = {}

    def forward(
        self,
        inputs: Sequence[Tensor],
        parameters: Sequence[Parameter],
        settings: Sequence[float],
        dim: int,
        groups: int,
    ) -> Tensor:
        x = inputs[0]
        key = x.shape, x.device, _likeness(inputs), dim, groups, *map(_kind, parameters)
        run = self._plans.get(key) or self._kept(
            key, self.plan_forward(inputs, parameters, settings, dim, groups)
        )
        return run(inputs, parameters, settings)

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
        into = [tensor for tensor, need in zip(into, needed, strict=False) if need] if into else ()
        output = () if value_into is None else (value_into,)
        key = (
            grad.shape, grad.device, _likeness((grad,)), _likeness(inputs), dim, groups,
            _likeness(into), _likeness(output), *needed, *map(_kind, parameters),
        )  # fmt: skip
        run = self._plans.get(key) or self._kept(
            key,
            self.plan_backward(
                grad, inputs, parameters, settings, dim, groups, needed, into, output
            ),
        )
        return run(grad, inputs, parameters, settings, into, output)

    def plan_forward(
        self,
        inputs: Sequence[Tensor],
        parameters: Sequence[Parameter],
        settings: Sequence[float],
        dim: int,
        groups: int,
    ) -> Forward:
        """A function of inputs, parameters and settings that are laid out as these are."""
        example = empty_like(inputs[0], dtype=promoted(inputs))
        new_output, index = allocator(example), index_of(example.device)
        launch: Callable[..., None] = _skip
        if example.numel():
            problem = Problem(self._spec, self._module, inputs, parameters, settings, dim, groups)
            launch = problem.forward(example).bind(example.device)

        def run(inputs: Any, parameters: Any, settings: Any) -> Tensor:
            if current_device() != index:
                with torch.cuda.device(index):
                    return run(inputs, parameters, settings)
            output = new_output()
            launch(inputs, output, parameters, settings)
            return output

        return run

    def plan_backward(
        self,
        grad: Tensor,
        inputs: Sequence[Tensor],
        parameters: Sequence[Any],
        settings: Sequence[float],
        dim: int,
        groups: int,
        needed: Sequence[bool],
        into: Sequence[Tensor] = (),
        output: Sequence[Tensor] = (),
    ) -> Backward:
        """Likewise, with the incoming gradient first."""
        needed, count, device = tuple(needed), len(inputs), grad.device
        outputs = into or [empty_like(x) for i, x in enumerate(inputs) if needed[i]]
        new_outputs = [allocator(tensor) for tensor in outputs]
        new_gradients = [allocator(p) for i, p in enumerate(parameters, count) if needed[i]]
        if not grad.numel():
            return _of_nothing(new_outputs, new_gradients, needed, index_of(device))

        problem = Problem(self._spec, self._module, inputs, parameters, settings, dim, groups)
        main, sums, scratch = problem.backward(grad, outputs, output, needed)
        launch, finish = main.bind(device), sums.bind(device) if sums else _skip
        new_scratch = None if scratch is None else allocator(scratch)
        index, needs_all = index_of(device), all(needed)

        def run(
            grad: Any, inputs: Any, parameters: Any, settings: Any, into: Any = (), output: Any = ()
        ) -> list[Tensor | None]:
            if current_device() != index:
                with torch.cuda.device(index):
                    return run(grad, inputs, parameters, settings, into, output)
            results: list[Any] = into or [new() for new in new_outputs]
            if new_scratch is None:
                launch(inputs, grad, results, output, (), parameters, settings)
            else:
                partials, gradients = new_scratch(), [new() for new in new_gradients]
                launch(inputs, grad, results, output, (partials,), parameters, settings)
                finish(partials, gradients)
                results += gradients
            return results if needs_all else _spread(results, needed)

        return run

    def _kept(self, key: Any, plan: Any) -> Any:
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        self._plans[key] = plan
        return plan


def _likeness(tensors: Sequence[Tensor]) -> Any:
    """All that a plan takes from up to two tensors, apart from their shape and device."""
    if not tensors:
        return None
    a = tensors[0]
    if len(tensors) == 1:
        return a.dtype, a.stride(), a.data_ptr() & 15
    b = tensors[1]
    first, second = a.data_ptr(), b.data_ptr()
    paired = 0 < second - first <= 8 and are_paired(tensors)
    return a.dtype, a.stride(), first & 15, b.dtype, b.stride(), second & 15, paired


def _kind(parameter: Parameter) -> Any:
    return None if isinstance(parameter, tuple) else (parameter.dtype, parameter.shape)


def _spread(results: Sequence[Tensor], needed: Sequence[bool]) -> list[Tensor | None]:
    remaining = iter(results)
    return [next(remaining) if need else None for need in needed]


def _skip(*_: Any) -> None:
    """An empty tensor needs no kernel."""


def _of_nothing(
    new_outputs: Sequence[Callable[[], Tensor]],
    new_gradients: Sequence[Callable[[], Tensor]],
    needed: Sequence[bool],
    index: int,
) -> Backward:
    """The backward of an empty tensor: every sum is zero."""

    def run(*_: Any) -> list[Tensor | None]:
        with torch.cuda.device(index):
            return _spread([new().zero_() for new in (*new_outputs, *new_gradients)], needed)

    return run
