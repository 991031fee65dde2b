"""One formula on CPU tensors. A call finds its plan, allocates its results, and runs it."""

from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, empty_like

from ..spec import Spec
from ..torch.formula import Parameter
from .compiler import compiled, fingerprint
from .loops import Variant, loop_of
from .plan import Plan

# Plans are small and quick to make again, but a stream of new shapes must not pile them up.
_MOST_PLANS = 1024


class NumbaEngine:
    def __init__(self, spec: Spec, maths: ModuleType) -> None:
        self._sizes = [argument.size for argument in spec.parameters + spec.settings]
        self._maths, self._fingerprint = maths, fingerprint(maths)
        self._plans: dict[tuple[Any, ...], Any] = {}

    def forward(
        self,
        inputs: Sequence[Tensor],
        parameters: Sequence[Parameter],
        settings: Sequence[float],
        dim: int,
        groups: int,
    ) -> Tensor:
        key = _likeness((dim, groups), inputs, parameters)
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
    ) -> list[Tensor | None]:
        key = _likeness((dim, groups, *needed), (grad, *inputs, *(into or ())), parameters)
        run = self._plans.get(key) or self._kept(
            key, self.plan_backward(grad, inputs, parameters, settings, dim, groups, needed, into)
        )
        return run(grad, inputs, parameters, settings, into)

    def plan_forward(
        self,
        inputs: Sequence[Tensor],
        parameters: Sequence[Parameter],
        settings: Sequence[float],
        dim: int,
        groups: int,
    ) -> Callable[..., Tensor]:
        """A function of inputs, parameters and settings that are laid out as these are."""
        dtype = torch.promote_types(inputs[0].dtype, inputs[-1].dtype)
        new = empty_like if dtype == inputs[0].dtype else partial(empty_like, dtype=dtype)
        if not inputs[0].numel():
            return lambda inputs, *_: new(inputs[0])
        launch = self._launcher(inputs, [new(inputs[0])], parameters, dim, groups, ())

        def run(inputs: Any, parameters: Any, settings: Any) -> Tensor:
            y = new(inputs[0])
            launch((*inputs, y), parameters, settings)
            return y

        return run

    def plan_backward(
        self,
        grad: Tensor,
        inputs: Sequence[Tensor],
        parameters: Sequence[Parameter],
        settings: Sequence[float],
        dim: int,
        groups: int,
        needed: Sequence[bool],
        into: Sequence[Tensor] | None = None,
    ) -> Callable[..., list[Tensor | None]]:
        """Likewise, with the incoming gradient first."""
        written = [i for i in range(len(inputs)) if needed[i]]
        summed = [i for i in range(len(parameters)) if needed[len(inputs) + i]]
        gaps = [i for i, is_needed in enumerate(needed) if not is_needed]
        launch: Callable[..., None] = _sum_nothing
        if grad.numel():
            outputs = into or [empty_like(inputs[i]) for i in written]
            launch = self._launcher((grad, *inputs), outputs, parameters, dim, groups, needed)

        def run(grad: Any, inputs: Any, parameters: Any, settings: Any, into: Any = None) -> Any:
            results: list[Any] = [*into] if into else [empty_like(inputs[i]) for i in written]
            sums = [empty_like(parameters[i]) for i in summed] if summed else []
            launch((grad, *inputs, *results), parameters, settings, sums)
            results += sums
            for i in gaps:
                results.insert(i, None)
            return results

        return run

    def _launcher(
        self,
        reads: Sequence[Tensor],
        writes: Sequence[Tensor],
        parameters: Sequence[Parameter],
        dim: int,
        groups: int,
        needed: Sequence[bool],
    ) -> Callable[..., None]:
        settings = [()] * (len(self._sizes) - len(parameters))
        arguments = list(zip([*parameters, *settings], self._sizes, strict=True))
        return Plan(self._loop, reads, writes, arguments, dim, groups, needed).run

    def _loop(self, variant: Variant) -> int:
        return compiled((self._fingerprint, variant), lambda: loop_of(variant, self._maths))

    def _kept(self, key: tuple[Any, ...], plan: Any) -> Any:
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        self._plans[key] = plan
        return plan


def _likeness(key: tuple[Any, ...], operands: Sequence[Tensor], parameters: Any) -> tuple[Any, ...]:
    """`key` with all that a plan takes from the tensors. Our own results follow from these."""
    key += (operands[0].shape,)
    for t in operands:
        key += t.dtype, t.stride()
    for p in parameters:
        key += (None,) if type(p) is tuple else (p.dtype, p.numel())
    return key


def _sum_nothing(operands: Any, parameters: Any, settings: Any, sums: Sequence[Tensor]) -> None:
    for total in sums:
        total.zero_()
