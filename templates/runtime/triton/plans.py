"""From one call's operands to the kernel calls that serve every call like it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from types import ModuleType
from typing import Any

import torch
import triton.language as tl
from torch import Tensor

from ..spec import Spec
from ..torch.formula import Parameter
from .kernels import Operands, activation_backward, activation_forward, sum_partials
from .launch import INTERPRETED, WARP, Call
from .layout import layout_of
from .tiling import THREADS, Tile, Walk, ceil_div, most_lanes, tiling

# The gradients, and the terms of each, that a program of `sum_partials` loads at a time.
_FEW_GRADIENTS, _MANY_GRADIENTS = (1, 8192), (16, 128)


def promoted(inputs: Sequence[Tensor]) -> torch.dtype:
    return reduce(torch.promote_types, (x.dtype for x in inputs))


@dataclass(frozen=True)
class Problem:
    """What a forward and a backward call have in common."""

    spec: Spec
    maths: ModuleType
    inputs: Sequence[Tensor]
    parameters: Sequence[Parameter]
    settings: Sequence[float]
    dim: int
    groups: int

    def forward(self, output: Tensor) -> Call:
        operands = self._operands()
        tile, walk = self._tiling([self.inputs, [output]], operands)
        varying = (self.inputs, output, self.parameters, self.settings)
        return _call(
            activation_forward, varying, (tile, operands, self.maths.value), tile, walk, operands
        )

    def backward(
        self,
        grad: Tensor,
        outputs: Sequence[Tensor],
        output: Sequence[Tensor],
        needed: Sequence[bool],
    ) -> tuple[Call, Call | None, Tensor | None]:
        """The main call, the call that finishes the sums if there are any, and their scratch."""
        count, operands = len(self.inputs), self._operands()
        sizes, is_grouped = operands.sizes, operands.is_grouped
        wanted = [i for i in range(len(sizes)) if needed[count + i]]
        operands = replace(
            operands,
            stored=tuple(i for i in range(count) if needed[i]),
            summed=tuple(count + sum(sizes[:i]) + k for i in wanted for k in range(sizes[i])),
            is_summed_by_group=tuple(is_grouped[i] for i in wanted for _ in range(sizes[i])),
        )
        tile, walk = self._tiling([self.inputs, [grad], outputs, output], operands)

        shapes, starts, length = [], [], 0
        for i in wanted:
            groups = self.groups if is_grouped[i] else 1
            terms = walk.programs // groups
            if is_grouped[i] and tile.spans_groups:
                terms = walk.run.size * walk.chunks
            shapes.append((length, sizes[i], groups, terms))
            starts += [length + k * groups * terms for k in range(sizes[i])]
            length += sizes[i] * groups * terms
        tile = replace(tile, is_wide=tile.is_wide or length >= 2**31)
        dtype = torch.float64 if operands.is_double else torch.float32
        scratch = [grad.new_empty(length, dtype=dtype)] if wanted else []

        varying = (self.inputs, grad, outputs, output, scratch, self.parameters, self.settings)
        slopes = self.maths.slopes
        if all(x.dtype.itemsize == 2 for x in self.inputs):
            slopes = getattr(self.maths, "half_slopes", slopes)
        fixed = (tuple(starts), tile, operands, self.maths.value, slopes)
        main = _call(activation_backward, varying, fixed, tile, walk, operands)
        if not wanted:
            return main, None, None
        gradients = [self.parameters[i] for i in wanted]
        return main, _finish(scratch[0], gradients, shapes, main.integers), scratch[0]

    def _operands(self) -> Operands:
        pairs = list(zip(self.spec.parameters, self.parameters, strict=True))
        return Operands(
            is_double=promoted(self.inputs) == torch.float64,
            sizes=tuple(argument.size for argument, _ in pairs),
            is_tensor=tuple(isinstance(p, Tensor) for _, p in pairs),
            is_grouped=tuple(isinstance(p, Tensor) and p.numel() > a.size for a, p in pairs),
        )

    def _tiling(self, sets: Sequence[Sequence[Tensor]], operands: Operands) -> tuple[Tile, Walk]:
        groups = self.groups if any(operands.is_grouped) else 1
        coefficients = sum(operands.sizes)
        layout = layout_of(sets, self.dim, groups, most_lanes(coefficients))
        sums = len(operands.summed), sum(operands.is_summed_by_group)
        x = self.inputs[0]
        # The interpreter's time goes by the number of tiles, whatever their size.
        threads = 8192 if INTERPRETED and x.is_cpu and x.numel() > 2**14 else THREADS
        tile, walk = tiling(layout, threads, promoted(self.inputs).itemsize, coefficients, *sums)
        if INTERPRETED:  # it cannot loop up to a run-time number
            walk = walk._replace(steps=tl.constexpr(walk.steps))
        return tile, walk


def _call(
    kernel: Any,
    varying: Sequence[Any],
    fixed: Sequence[Any],
    tile: Tile,
    walk: Walk,
    operands: Operands,
) -> Call:
    # Each number adds to the cost of a launch, so those that the kernel ignores are left out.
    unused = (
        () if tile.loops or tile.is_matrix else ("vectors", "blocks", "groups", "run", "chunks")
    )
    emptied: dict[str, Any] = dict.fromkeys(unused, ())
    return Call(
        kernel,
        (walk.programs, 1, 1),
        varying,
        (walk._replace(**emptied), *fixed),
        _options(tile.threads),
        aligned=("inputs", "grad", "output", "outputs"),
        integers="i64" if tile.is_wide else "i32",
        floats="fp64" if operands.is_double else "fp32",
    )


def _options(threads: int) -> dict[str, Any]:
    # From Triton 3.10 on, multiply-adds are fused only on request.
    return {"num_warps": threads // WARP, "num_stages": 1, "enable_fp_fusion": True}


def _finish(
    scratch: Tensor,
    gradients: Sequence[Parameter],
    shapes: Sequence[tuple[int, int, int, int]],
    integers: str,
) -> Call:
    """A few gradients get a program each; those of many groups share one."""
    blocks, programs = [], 1
    for _, size, groups, _ in shapes:
        blocks.append(_MANY_GRADIENTS if groups > 64 else _FEW_GRADIENTS)
        programs = max(programs, ceil_div(size * groups, blocks[-1][0]))
    grid, fixed = (programs, len(shapes), 1), (tuple(shapes), tuple(blocks))
    return Call(
        sum_partials,
        grid,
        (scratch, gradients),
        fixed,
        _options(512),
        integers=integers,
    )
