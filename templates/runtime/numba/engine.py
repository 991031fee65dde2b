"""One formula on CPU tensors. A call allocates its results, finds its plan, and runs it."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, empty_like

from ..spec import Spec
from ..torch.formula import Parameter
from .compiler import compiled, fingerprint
from .loops import Variant, loop_of
from .plan import Plan

_MOST_PLANS = 1024


class NumbaEngine:
    def __init__(self, spec: Spec, maths: ModuleType) -> None:
        self._sizes = [argument.size for argument in spec.parameters + spec.settings]
        self._maths, self._fingerprint = maths, fingerprint(maths)
        self._plans: dict[tuple[Any, ...], Plan] = {}

    def forward(
        self,
        inputs: Sequence[Tensor],
        parameters: Sequence[Parameter],
        settings: Sequence[float],
        dim: int,
        groups: int,
    ) -> Tensor:
        first, last = inputs[0], inputs[-1]
        if first is last or first.dtype is last.dtype:
            y = empty_like(first)
        else:
            y = empty_like(first, dtype=torch.promote_types(first.dtype, last.dtype))
        if plan := self._plan(inputs, (y,), parameters, dim, groups, ()):
            plan.run(inputs, (y,), parameters, settings)
        return y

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
        results: list[Any] = []
        writes, sums = [], []
        for i, x in enumerate(inputs):
            results.append(None)
            if needed[i]:
                results[i] = into[i] if into else empty_like(x)
                writes.append(results[i])
        for i, parameter in enumerate(parameters, len(inputs)):
            results.append(None)
            if needed[i]:
                results[i] = empty_like(parameter)  # type: ignore[arg-type]
                sums.append(results[i])
        reads = grad, *inputs
        if plan := self._plan(reads, writes, parameters, dim, groups, needed, bool(into)):
            plan.run(reads, writes, parameters, settings, sums)
        else:
            for total in sums:
                total.zero_()
        return results

    def _plan(
        self,
        reads: Sequence[Tensor],
        writes: Sequence[Tensor],
        parameters: Sequence[Parameter],
        dim: int,
        groups: int,
        needed: Sequence[bool],
        are_given: bool = False,
    ) -> Plan | None:
        """None if there are no elements. Results that we allocated follow from the inputs."""
        key: tuple[Any, ...] = reads[0].shape, dim, groups, *needed
        for t in (*reads, *writes) if are_given else reads:
            key += t.dtype, t.stride()
        for p in parameters:
            key += (None,) if type(p) is tuple else (p.dtype, p.numel())  # type: ignore[union-attr]
        plan = self._plans.get(key)
        if plan is None and reads[0].numel():
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            values = [*parameters, *[()] * (len(self._sizes) - len(parameters))]
            arguments = list(zip(values, self._sizes, strict=True))
            plan = Plan(self._loop, reads, writes, arguments, dim, groups, needed)
            self._plans[key] = plan
        return plan

    def _loop(self, variant: Variant) -> int:
        return compiled((self._fingerprint, variant), lambda: loop_of(variant, self._maths))
