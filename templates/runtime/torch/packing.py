"""Two inputs held in one tensor."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

Layout = Literal["gate_first", "gate_last", "interleaved"]


def split(packed: Tensor, layout: str, dim: int) -> Sequence[Tensor]:
    """Views of the gate and the value. `dim` is not negative."""
    if layout == "interleaved":
        return packed.unflatten(dim, (packed.shape[dim] // 2, 2)).unbind(dim + 1)
    first, second = packed.chunk(2, dim)
    return (first, second) if layout == "gate_first" else (second, first)


def join(gate: Tensor, val: Tensor, layout: str, dim: int) -> Tensor:
    """The inverse of `split`."""
    if layout == "interleaved":
        shape = (*gate.shape[:dim], 2 * gate.shape[dim], *gate.shape[dim + 1 :])
        return torch.stack((gate, val), dim + 1).reshape(shape)
    return torch.cat((gate, val) if layout == "gate_first" else (val, gate), dim)
