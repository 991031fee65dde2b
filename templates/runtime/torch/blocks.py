"""Feed-forward blocks that recompute their activation in backward, and so do not keep it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .checks import checked
from .compiled_layers import fuse_compiled
from .fusion import fuse
from .linears import is_bare, operands, product_dtype
from .modules import Device, Elementwise, FormulaModule, formula_of, is_unmodified
from .private import is_eager, is_plain
from .recompute import activate_and_project, attach


class MLP(nn.Module):
    """`down_proj(act_fn(up_proj(x)))`, which keeps one hidden-size tensor for backward.

    Args:
        activation: a one-input activation of this package: its name, function or class, or one
            of its modules, which is then used as it is.
        out_features: by default `in_features`.
        dtype: that of the Linears. The activation's parameters are float32.
        options: for the activation: `num_groups`, `init`, `learnable`, and its own arguments.
    """

    def __init__(
        self,
        in_features: int,
        hidden_features: int,
        activation: Any,
        *,
        out_features: int | None = None,
        bias: bool = False,
        device: Device = None,
        dtype: torch.dtype | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        act_fn = _activation_module(activation, hidden_features, device, options)
        if _is_two_input(act_fn):
            raise TypeError(f"{act_fn._formula.spec.name} takes two inputs; use GatedMLP")
        out_features = in_features if out_features is None else out_features
        self.up_proj = nn.Linear(in_features, hidden_features, bias, device, dtype)
        self.down_proj = nn.Linear(hidden_features, out_features, bias, device, dtype)
        self.act_fn = act_fn

    def forward(self, x: Tensor) -> Tensor:
        return _feed_forward(x, (self.up_proj,), self.act_fn, self.down_proj)


class GatedMLP(nn.Module):
    """`down_proj(act_fn(gate_proj(x), up_proj(x)))`, which keeps two hidden-size tensors.

    A one-input activation gates as in Llama: `act_fn(gate_proj(x)) * up_proj(x)`. The arguments
    are those of `MLP`.
    """

    def __init__(
        self,
        in_features: int,
        hidden_features: int,
        activation: Any,
        *,
        out_features: int | None = None,
        bias: bool = False,
        device: Device = None,
        dtype: torch.dtype | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        act_fn = _activation_module(activation, hidden_features, device, options)
        out_features = in_features if out_features is None else out_features
        self.gate_proj = nn.Linear(in_features, hidden_features, bias, device, dtype)
        self.up_proj = nn.Linear(in_features, hidden_features, bias, device, dtype)
        self.down_proj = nn.Linear(hidden_features, out_features, bias, device, dtype)
        self.act_fn = act_fn

    def forward(self, x: Tensor) -> Tensor:
        return _feed_forward(x, (self.gate_proj, self.up_proj), self.act_fn, self.down_proj)


def _activation_module(
    activation: Any, width: int, device: Device, options: dict[str, Any]
) -> Elementwise:
    formula = formula_of(activation)
    if isinstance(activation, Elementwise):
        if options:
            raise TypeError(f"pass {min(options)} to the activation module itself")
        return activation
    if isinstance(activation, FormulaModule):
        raise TypeError(
            f"a {formula.spec.class_name} module is a whole layer; pass its class or its name"
        )
    keywords = {
        key: options.pop(key) for key in options.keys() & {"num_groups", "init", "learnable"}
    }
    if isinstance(activation, type) and issubclass(activation, Elementwise):
        module = activation(dim=-1, device=device, **keywords, **options)
    else:
        module = Elementwise(formula, options, dim=-1, device=device, **keywords)
    formula.spec.common_groups([module.num_groups], [width], -1)
    return module


def _is_two_input(act_fn: nn.Module) -> bool:
    return isinstance(act_fn, Elementwise) and len(act_fn._formula.spec.inputs) == 2


def _activate(act_fn: nn.Module, projections: Sequence[Tensor]) -> Tensor:
    if len(projections) == 1 or _is_two_input(act_fn):
        return act_fn(*projections)
    return act_fn(projections[0]) * projections[1]


def _feed_forward(x: Tensor, ups: Sequence[nn.Module], act_fn: Any, down: nn.Module) -> Tensor:
    """Each module that is not bare is simply called, and the others still do what they can."""
    is_ours = is_unmodified(act_fn) and is_bare(act_fn)
    if is_ours and len(act_fn._formula.spec.inputs) <= len(ups):
        arguments = act_fn._parameter_values(), act_fn._setting_values(), act_fn.dim
        if is_eager():
            return _eagerly(x, ups, act_fn, down, *arguments)
        y = fuse_compiled(act_fn._formula, x, ups, len(ups), *arguments, down)
        if y is not None:
            return y
    return down(_activate(act_fn, [up(x) for up in ups]))


def _eagerly(
    x: Tensor,
    ups: Sequence[nn.Module],
    act_fn: Elementwise,
    down: nn.Module,
    parameters: Sequence[Tensor],
    settings: Sequence[float],
    dim: int,
) -> Tensor:
    formula, count = act_fn._formula, len(act_fn._formula.spec.inputs)
    fused = fuse(formula, x, ups, len(ups), parameters, settings, dim)
    hidden, projections = fused or (None, [up(x) for up in ups])
    if not projections:
        return down(hidden)

    factor = projections[1] if count < len(ups) else None
    last = operands(down, projections[0]) if _may_recompute(projections, parameters, down) else None
    if last is None and (hidden is None or factor is not None):
        return down(_activate(act_fn, projections))
    call, tensors = checked(formula, projections[:count], parameters, settings, dim, None)
    if last is not None:
        return activate_and_project(call, tensors, factor, hidden, *last)
    assert hidden is not None
    return down(attach(hidden, call, tensors))


def _may_recompute(
    projections: Sequence[Tensor], parameters: Sequence[Tensor], down: nn.Module
) -> bool:
    """Whether `down` and the activation would both keep inputs, which a kernel can take."""
    tensors, first = (*projections, *parameters), projections[0]
    return (
        torch.is_grad_enabled()
        and type(down) is nn.Linear
        and down.weight.requires_grad
        and all(map(is_plain, tensors))
        and any(tensor.requires_grad for tensor in tensors)
        and first.numel() > 0
        and first.shape == projections[-1].shape
        and first.dtype == projections[-1].dtype == product_dtype(first)
    )
