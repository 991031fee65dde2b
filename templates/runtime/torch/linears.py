"""Standing in for an `nn.Linear`: when we may, and what it would have done."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from .private import has_hooks, is_plain, stored


def is_ordinary(tensor: Any) -> bool:
    """`is_plain`, or under `torch.compile` as much of it as can be known."""
    return type(tensor) in (Tensor, nn.Parameter) if is_dynamo_compiling() else is_plain(tensor)


def is_bare(module: nn.Module) -> bool:
    """Whether calling the module only runs its class's `forward`."""
    return not has_hooks(module) and "forward" not in module.__dict__


def product_dtype(tensor: Tensor) -> torch.dtype:
    """The dtype in which a Linear would take this tensor, which autocast may choose."""
    dtype = tensor.dtype
    if dtype.is_floating_point and dtype != torch.float64:
        device = "cuda" if tensor.is_cuda else tensor.device.type
        if device != "meta" and torch.is_autocast_enabled(device):
            return torch.get_autocast_dtype(device)
    return dtype


def operands(linear: Any, like: Tensor) -> list[Tensor] | None:
    """The weight and any bias, cast as for a product with `like`, if we may stand in.

    We may not with hooks, adapters, parametrizations, or quantised or sharded weights. Whatever
    the Linear would refuse is left to it too, for its own error.
    """
    if type(linear) is not nn.Linear or not is_bare(linear):
        return None
    weight, bias, dtype = stored(linear, "weight"), stored(linear, "bias"), product_dtype(like)
    tensors = [weight] if bias is None else [weight, bias]
    shapes = (linear.out_features, linear.in_features), (linear.out_features,)
    for tensor, shape in zip(tensors, shapes, strict=False):
        if not (is_ordinary(tensor) and tensor.shape == shape and tensor.device == like.device):
            return None
        if tensor.dtype != dtype and product_dtype(tensor) != dtype:
            return None
    return [tensor if tensor.dtype == dtype else tensor.to(dtype) for tensor in tensors]


def side_by_side(linears: Sequence[Any], x: Tensor) -> tuple[list[Tensor], list[Tensor]] | None:
    """The weights and the biases of Linears of one size that all have a bias or all have none."""
    weights, biases = [], []
    for linear in linears:
        tensors = operands(linear, x)
        if tensors is None:
            return None
        weights.append(tensors[0])
        biases.extend(tensors[1:])
    are_alike = weights[0].shape == weights[-1].shape and len(biases) in (0, len(weights))
    return (weights, biases) if are_alike else None


def linear_gradients(
    grad: Tensor, x: Tensor | None, needs_weight: bool, needs_bias: bool = False
) -> tuple[Tensor | None, Tensor | None]:
    """The gradients of a Linear's weight and bias."""
    grad = grad.reshape(-1, grad.shape[-1])
    weight = grad.T @ x.reshape(-1, x.shape[-1]) if needs_weight and x is not None else None
    return weight, grad.sum(0) if needs_bias else None
