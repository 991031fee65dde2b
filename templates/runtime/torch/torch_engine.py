"""The engine for devices that have no kernels."""

from collections.abc import Iterator, Sequence
from itertools import product

import torch
from torch import Tensor

from .formula import Formula, Parameter
from .operations import Operands

# A formula has dozens of temporaries, so a large tensor is taken this many elements at a time:
# on a CPU few enough to stay in cache, and elsewhere enough to be worth a launch.
_CPU_BLOCK = 2**17
_ACCELERATOR_BLOCK = 2**23


class TorchEngine:
    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    def forward(
        self,
        inputs: Sequence[Tensor],
        parameters: Sequence[Parameter],
        settings: Sequence[float],
        dim: int,
        groups: int,
    ) -> Tensor:
        y = torch.empty_like(
            inputs[0], dtype=torch.promote_types(inputs[0].dtype, inputs[-1].dtype)
        )
        for block in _blocks(y, dim, groups):
            operands = Operands(self.formula, [x[block] for x in inputs], parameters, settings, dim)
            y[block] = self.formula.value(*operands.values)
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
        count, precision = len(inputs), torch.promote_types(grad.dtype, torch.float32)
        results: list[Tensor | None] = [None] * len(needed)
        targets = {
            i: into[i] if into else torch.empty_like(x) for i, x in enumerate(inputs) if needed[i]
        }
        # Widened first, so that each block's sums are not rounded to a 16-bit parameter's dtype.
        wide = [p.to(precision) if isinstance(p, Tensor) else p for p in parameters]
        sums: list[list[Tensor]] = [[] for _ in parameters]
        for block in _blocks(inputs[0], dim, groups):
            operands = Operands(self.formula, [x[block] for x in inputs], wide, settings, dim)
            grads = operands.gradients(grad[block], self.formula.slopes(*operands.values), needed)
            for i, found in enumerate(grads):
                if found is not None and i < count:
                    targets[i][block] = found
                    results[i] = targets[i]
                elif found is not None:
                    sums[i - count].append(found)
        for i, (parameter, parts) in enumerate(zip(parameters, sums, strict=True), count):
            if parts and isinstance(parameter, Tensor):
                results[i] = torch.stack(parts).sum(0).to(parameter.dtype)
        return results


def _blocks(x: Tensor, dim: int, groups: int) -> Iterator[tuple[slice, ...]]:
    """Indices that cover `x` once, cutting its outermost axes but never a grouped one."""
    size = 0 if x.is_meta else x.numel()
    most = _CPU_BLOCK if x.is_cpu else _ACCELERATOR_BLOCK
    cuts = [[slice(None)] for _ in x.shape]
    for axis in sorted(range(x.ndim), key=x.stride, reverse=True):
        if size > most and (groups == 1 or axis != dim):
            inner = size // x.shape[axis]
            step = max(most // inner, 1)
            cuts[axis] = [slice(start, start + step) for start in range(0, x.shape[axis], step)]
            size = inner * step
    return product(*cuts)
