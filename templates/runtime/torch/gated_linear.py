"""Linears whose outputs feed a two-input formula."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from .checks import checked
from .compiled_layers import fuse_compiled
from .dispatch import apply
from .formula import Formula
from .fusion import fuse
from .recompute import attach


def gated_linear(
    formula: Formula,
    x: Tensor,
    proj: nn.Module,
    parameters: Sequence[Any],
    settings: Sequence[float],
) -> Tensor:
    """The formula on the halves of `proj(x)`, gate first, with groups along the last axis."""
    return _gate(formula, x, (proj,), parameters, settings, -1, "gate_first")


def gated_pair(
    formula: Formula,
    x: Tensor,
    branches: Sequence[nn.Module],
    parameters: Sequence[Any],
    settings: Sequence[float],
    dim: int,
) -> Tensor:
    """The formula on what two modules of any kind make of x."""
    return _gate(formula, x, branches, parameters, settings, dim, None)


def _gate(
    formula: Formula,
    x: Tensor,
    modules: Sequence[nn.Module],
    parameters: Sequence[Any],
    settings: Sequence[float],
    dim: int,
    layout: str | None,
) -> Tensor:
    fused = fuse(formula, x, modules, 2, parameters, settings, dim)
    if fused is None:
        y = fuse_compiled(formula, x, modules, 2, parameters, settings, dim)
        if y is not None:
            return y
        return apply(formula, [module(x) for module in modules], parameters, settings, dim, layout)
    if not fused.projections:
        return fused.hidden
    call, tensors = checked(formula, fused.projections, parameters, settings, dim, layout)
    return attach(fused.hidden, call, tensors)
