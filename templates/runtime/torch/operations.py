"""A formula run as PyTorch operations, on any device and under any tracer or transform."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..arguments import channel_shape
from .call import Call, Tensors
from .formula import Formula, Parameter
from .packing import join


class Operands:
    """One call's arguments as the generated functions take them, and the way back.

    `values` has the inputs, each coefficient and then the settings, in float32 or float64 and
    shaped to broadcast. Every step is an ordinary operation, which autograd can differentiate.
    """

    def __init__(
        self,
        formula: Formula,
        inputs: Sequence[Tensor],
        parameters: Sequence[Parameter],
        settings: Sequence[float],
        dim: int,
    ) -> None:
        self.inputs, self.parameters, self.dim = inputs, parameters, dim
        self.sizes = [argument.size for argument in formula.spec.parameters]
        self.dtype = torch.promote_types(inputs[0].dtype, inputs[-1].dtype)
        self.precision = torch.promote_types(self.dtype, torch.float32)
        self.values = [x.to(self.precision) for x in inputs]
        for parameter, size in zip(parameters, self.sizes, strict=True):
            self.values += self.spread(parameter, size)
        self.values += self.spread(tuple(settings), len(settings))

    @classmethod
    def of(cls, call: Call, tensors: Tensors) -> "Operands":
        inputs, parameters = call.operands(tensors)
        return cls(call.formula, inputs, parameters, call.settings, call.dim)

    def spread(self, parameter: Parameter, size: int) -> list[Tensor]:
        """Each of a parameter's coefficients: 0-dim, or with one value for each channel."""
        x = self.inputs[0]
        if not isinstance(parameter, Tensor):
            return [torch.full((), v, dtype=self.precision, device=x.device) for v in parameter]
        parameter = parameter.to(self.precision)
        groups = parameter.numel() // size
        if groups == 1:
            return list(parameter.reshape(size).unbind())
        width = x.shape[self.dim] // groups
        table = parameter.reshape(groups, 1, size).expand(groups, width, size)
        return [column.reshape(channel_shape(x.shape, self.dim)) for column in table.unbind(2)]

    def result(self, y: Tensor) -> Tensor:
        """`y` in the output's dtype and shape, and never an input itself."""
        x = self.inputs[0]
        if y.shape != x.shape or any(y is value for value in self.values):
            y = y.expand_as(x).clone()
        # Compiled by PyTorch 2.11, a Function that ends in a needless cast gets zero gradients.
        return y if y.dtype == self.dtype else y.to(self.dtype)

    def gradients(
        self, grad: Tensor, slopes: Sequence[Tensor], needed: Sequence[bool]
    ) -> list[Tensor | None]:
        """The gradient of each input and parameter, from the slope of each of `values`."""
        grad = grad.to(self.precision)
        grads = [
            (grad * slopes[i]).to(x.dtype) if needed[i] else None for i, x in enumerate(self.inputs)
        ]
        start = len(grads)
        for parameter, size in zip(self.parameters, self.sizes, strict=True):
            if needed[len(grads)] and isinstance(parameter, Tensor):
                groups = parameter.numel() // size
                sums = [self._sum(grad * slope, groups) for slope in slopes[start : start + size]]
                grads.append(torch.stack(sums, -1).reshape(parameter.shape).to(parameter.dtype))
            else:
                grads.append(None)
            start += size
        return grads

    def _sum(self, terms: Tensor, groups: int) -> Tensor:
        if groups == 1:
            return terms.sum()
        others = [axis for axis in range(terms.ndim) if axis != self.dim]
        by_channel = terms.sum(others) if others else terms
        return by_channel.reshape(groups, terms.shape[self.dim] // groups).sum(1)


def evaluate(call: Call, tensors: Tensors, value: Callable[..., Tensor]) -> Tensor:
    operands = Operands.of(call, tensors)
    return operands.result(value(*operands.values))


def pull_back(
    call: Call,
    grad: Tensor,
    tensors: Tensors,
    needed: Sequence[bool],
    slopes: Callable[..., Sequence[Tensor]],
) -> Sequence[Tensor | None]:
    """`Call.backward` with no write in place, so that it can be traced and transformed."""
    operands = Operands.of(call, tensors)
    if not call.layout:
        return operands.gradients(grad, slopes(*operands.values), needed)
    gate, val, *others = operands.gradients(grad, slopes(*operands.values), (needed[0], *needed))
    packed = None if gate is None or val is None else join(gate, val, call.layout, call.dim)
    return (packed, *others)
