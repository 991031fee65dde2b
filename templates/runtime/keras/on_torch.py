"""PyTorch's operations, and PyTorch as a `chain_rule.Framework`, for Keras on that backend."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import torch

from ..chain_rule import Array, Function, Partials, pulled

float32, float64 = torch.float32, torch.float64
abs, sqrt, exp, log, expm1 = torch.abs, torch.sqrt, torch.exp, torch.log, torch.expm1
sinh, cosh, sin, cos, atan = torch.sinh, torch.cosh, torch.sin, torch.cos, torch.atan
sigmoid, erfc, power, where = torch.sigmoid, torch.erfc, torch.pow, torch.where
reshape, repeat = torch.reshape, torch.repeat_interleave


def constant(numbers: Any, dtype: torch.dtype) -> Array:
    # Keras moves it to the device that it has chosen.
    return keras.ops.convert_to_tensor(torch.tensor(numbers, dtype=dtype), dtype)


def cast(x: Array, dtype: torch.dtype) -> Array:
    return x.to(dtype)


def widened(arrays: Sequence[Array]) -> list[Array]:
    return [x if x.dtype == float64 else x.float() for x in arrays]


def shaped_as(result: Array, inputs: Sequence[Array]) -> Array:
    return torch.broadcast_tensors(result.to(inputs[0].dtype), *inputs)[0]


def with_partials(function: Function, partials: Callable[..., Partials]) -> Function:
    class Custom(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *arguments: Array) -> tuple[Array, ...]:
            ctx.save_for_backward(*arguments)
            ctx.set_materialize_grads(False)
            return tuple(function(*arguments))

        @staticmethod
        def backward(ctx: Any, *gradients: Array | None) -> tuple[Array | None, ...]:
            arguments = ctx.saved_tensors
            needed = [p for p in partials(*arguments) if ctx.needs_input_grad[p[1]]]
            found = pulled(needed, gradients)
            # Autograd sums each to its argument's shape, and then casts it.
            return tuple(map(found.get, range(len(arguments))))

    return Custom.apply
