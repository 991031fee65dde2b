"""One checked call of a formula."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .formula import Engine, Formula, Parameter
from .packing import split

# The inputs, or the one packed input, and then the parameters: None for one given as numbers.
Tensors = Sequence[Any]


@dataclass(slots=True)
class Call:
    """Everything about a call but its tensors, which autograd has to hold itself."""

    formula: Formula
    # How many of the tensors are inputs.
    count: int
    # The parameters that were given as numbers, with their positions among the parameters.
    numbers: Sequence[tuple[int, tuple[float, ...]]]
    settings: Sequence[float]
    dim: int
    groups: int
    layout: str | None

    def operands(self, tensors: Tensors) -> tuple[Sequence[Tensor], Sequence[Parameter]]:
        """The inputs and parameters as an engine takes them."""
        count = self.count
        inputs = split(tensors[0], self.layout, self.dim) if self.layout else tensors[:count]
        parameters = tensors[count:]
        if self.numbers:
            parameters = list(parameters)
            for position, values in self.numbers:
                parameters[position] = values
        return inputs, parameters

    def forward(self, engine: Engine, tensors: Tensors) -> Tensor:
        inputs, parameters = self.operands(tensors)
        return engine.forward(inputs, parameters, self.settings, self.dim, self.groups)

    def backward(
        self, engine: Engine, grad: Tensor, tensors: Tensors, needed: Sequence[bool]
    ) -> Sequence[Tensor | None]:
        """The gradient of each of `tensors`, or None where it is not needed."""
        inputs, parameters = self.operands(tensors)
        settings, dim, groups = self.settings, self.dim, self.groups
        if not self.layout:
            return engine.backward(grad, inputs, parameters, settings, dim, groups, needed)
        packed = torch.empty_like(tensors[0]) if needed[0] else None
        into = None if packed is None else split(packed, self.layout, dim)
        needed = (needed[0], *needed)
        grads = engine.backward(grad, inputs, parameters, settings, dim, groups, needed, into)
        return (packed, *grads[2:])
