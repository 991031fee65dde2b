"""A Linear whose two halves feed a two-input formula."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from .dispatch import apply
from .formula import Formula


def gated_linear(
    formula: Formula,
    x: Tensor,
    proj: nn.Module,
    parameters: Sequence[Any],
    settings: Sequence[float],
) -> Tensor:
    """The formula on the halves of `proj(x)`, gate first, with groups along the last axis."""
    return apply(formula, (proj(x),), parameters, settings, -1, "gate_first")
