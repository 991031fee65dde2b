"""Replacing the activations of a model that is already built."""

from collections.abc import Callable
from itertools import chain

import torch
from torch import nn


def swap(
    model: nn.Module,
    old: type[nn.Module] | tuple[type[nn.Module], ...],
    new: Callable[[], nn.Module],
) -> int:
    """Replace each submodule of class `old` by `new()`, and return how many were replaced.

    Each place gets a module of its own, even where one was used in several, on the device of the
    weights around it. Build the optimiser afterwards, so that it sees the new parameters.
    """
    if isinstance(new, nn.Module) or not callable(new):
        raise TypeError(
            "new must make a module each time: pass a class, or a function such as a lambda"
        )
    if isinstance(model, old):
        raise ValueError(
            f"the model is itself a {type(model).__name__}, so it cannot be swapped in place"
        )
    return _swap_children(model, old, new, None, set())


def _swap_children(
    parent: nn.Module,
    old: type[nn.Module] | tuple[type[nn.Module], ...],
    new: Callable[[], nn.Module],
    device: torch.device | None,
    seen: set[nn.Module],
) -> int:
    seen.add(parent)
    count = 0
    device = _device_of(parent) or device
    # `named_children` would skip the second use of a module.
    for name, child in list(parent._modules.items()):
        if child is None:
            continue
        # An activation runs where the layer before it does.
        device = _device_of(child) or device
        if isinstance(child, old):
            replacement = new().train(child.training)
            setattr(parent, name, replacement if device is None else replacement.to(device))
            count += 1
        elif child not in seen:
            count += _swap_children(child, old, new, device, seen)
    if count:
        _leave_fused_path(parent)
    return count


def _device_of(module: nn.Module) -> torch.device | None:
    return next((tensor.device for tensor in chain(module.parameters(), module.buffers())), None)


def _leave_fused_path(module: nn.Module) -> None:
    """PyTorch's encoder notes a ReLU or GELU when built, and in inference runs that by itself."""
    if isinstance(module, nn.TransformerEncoderLayer):
        module.activation_relu_or_gelu = 0
    elif isinstance(module, nn.TransformerEncoder):
        module.use_nested_tensor = False
