"""Every use of PyTorch's private interface. Written for 2.11 to 2.13."""

import sys
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn
from torch._C import (
    _are_functorch_transforms_active,
    _has_storage,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import Function, forward_ad
from torch.compiler import is_dynamo_compiling

_PLAIN_TYPES = (Tensor, nn.Parameter)


def is_eager() -> bool:
    """Whether operations simply run, with nothing recording or transforming them."""
    return not (
        is_dynamo_compiling()
        or _are_functorch_transforms_active()
        or _len_torch_dispatch_stack()
        or _is_tracing()
        or forward_ad._current_level >= 0
    )


def is_plain(tensor: Any) -> bool:
    """Whether this is a tensor whose memory holds its values, for a kernel to read."""
    return (
        type(tensor) in _PLAIN_TYPES
        and _has_storage(tensor)
        and not (tensor.is_nested or tensor.is_neg() or tensor._is_zerotensor())
    )


def is_jit_tracing() -> bool:
    return not is_dynamo_compiling() and _is_tracing()


def shape_checks_allowed() -> AbstractContextManager[None]:
    """`torch.jit.trace` takes each check on a shape for a branch that it may be missing."""
    return warnings.catch_warnings(action="ignore", category=torch.jit._trace.TracerWarning)


def is_transformed() -> bool:
    """Whether `torch.func` or forward mode is at work."""
    return _are_functorch_transforms_active() or forward_ad._current_level >= 0


def drops_custom_derivatives() -> bool:
    """Whether the forward's operations are being recorded, to be differentiated as they are."""
    if torch.compiler._is_exporting_flag:
        return True
    if is_dynamo_compiling():
        return is_transformed()
    transforms = torch._C._functorch.get_interpreter_stack() or ()
    return (
        torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None
        or torch._ops._len_torch_dispatch_stack_pre_dispatch() > 0
        or any(t.key() == torch._C._functorch.TransformType.Functionalize for t in transforms)
    )


def is_exporting_for_inference() -> bool:
    """Whether the graph is bound for ONNX, or is being exported with gradients turned off."""
    if torch.compiler._is_exporting_flag and not (torch.is_grad_enabled() or is_transformed()):
        return True
    # Asking must not import the exporter.
    return (
        not is_dynamo_compiling() and "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export()
    )


def direct_apply(function: type[Function]) -> Callable[..., Tensor]:
    """`function.apply`, without the Python that PyTorch runs before each forward and backward."""
    function._backward_cls.apply = function.backward  # type: ignore[attr-defined]
    return super(Function, function).apply  # type: ignore[misc]


def forward_mode_enabled() -> AbstractContextManager[None]:
    """PyTorch turns forward mode off inside `jvp`, which makes nested `jacfwd` silently zero."""
    return forward_ad._set_fwd_grad_enabled(True)


def stored(module: nn.Module, name: str) -> Tensor:
    """`getattr(module, name)`, without its microsecond where the name is a plain parameter."""
    parameter = module._parameters.get(name)
    return getattr(module, name) if parameter is None else parameter


def has_hooks(module: nn.Module) -> bool:
    """Whether calling the module runs any hook, its own or one for all modules."""
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or nn.modules.module._has_any_global_hook()
    )


def constant_to_compiler(function: Callable[..., bool]) -> Callable[..., bool]:
    """`torch.compiler.assume_constant_result`, which would import the compiler and SymPy."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function
