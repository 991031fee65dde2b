"""A Linear whose two halves feed a two-input formula."""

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
    fused = fuse(formula, x, (proj,), 2, parameters, settings, -1)
    if fused is None:
        y = fuse_compiled(formula, x, (proj,), 2, parameters, settings, -1)
        return (
            apply(formula, (proj(x),), parameters, settings, -1, "gate_first") if y is None else y
        )
    if not fused.projections:
        return fused.hidden
    call, tensors = checked(formula, fused.projections, parameters, settings, -1, "gate_first")
    return attach(fused.hidden, call, tensors)
