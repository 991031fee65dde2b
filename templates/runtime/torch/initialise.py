"""Initialisation for self-normalising networks."""

import math

import torch
from torch import Tensor, nn

from ..arguments import initial_values
from .modules import FormulaModule
from .private import stored

_PRESET = "self_normalizing"
_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
_TRANSPOSED = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)


def lecun_normal_(tensor: Tensor) -> Tensor:
    """Fill a weight of shape [out, in, *kernel] from N(0, 1 / fan-in), and return it."""
    if tensor.ndim < 2:
        raise ValueError(f"a weight has at least 2 axes, and this has shape {list(tensor.shape)}")
    return _normal_(tensor, math.prod(tensor.shape[1:]))


def init_network(model: nn.Module) -> None:
    """Make a model self-normalising, in place.

    Linear and convolution layers get LeCun-normal weights and zero biases. Each activation that
    has a "self_normalizing" preset, and still holds its default values, gets that preset.
    """
    for module in model.modules():
        if isinstance(module, FormulaModule):
            _self_normalise(module)
        elif isinstance(module, (nn.Linear, *_CONVOLUTIONS, *_TRANSPOSED)):
            # A parametrised weight is recomputed on each read, and is set by assigning to it.
            weight = _normal_(module.weight, _fan_in(module))
            if nn.utils.parametrize.is_parametrized(module, "weight"):
                module.weight = weight.detach()
            if module.bias is not None:
                nn.init.zeros_(module.bias)


def _fan_in(layer: nn.Linear | nn.modules.conv._ConvNd) -> float:
    """How many inputs reach one output."""
    if not isinstance(layer, _TRANSPOSED):
        return math.prod(layer.weight.shape[1:])
    # The weight is [in, out, *kernel], and the stride shares the kernel among outputs.
    taps = math.prod(layer.kernel_size) / math.prod(layer.stride)
    return layer.in_channels // layer.groups * taps


def _normal_(weight: Tensor, fan_in: float) -> Tensor:
    return nn.init.normal_(weight, std=1 / math.sqrt(fan_in)) if fan_in else weight


def _self_normalise(module: FormulaModule) -> None:
    spec = module._formula.spec
    if _PRESET not in spec.presets:
        return
    # The preset was solved at the default settings.
    untouched = module._setting_values() == [argument.default[0] for argument in spec.settings]
    if untouched and all(_holds(module, p.name, p.default) for p in spec.parameters):
        module._initial = initial_values(spec, {}, _PRESET, module.num_groups)
        FormulaModule.reset_parameters(module)


def _holds(module: FormulaModule, name: str, default: tuple[float, ...]) -> bool:
    """Whether every group is at the default, as any cast since construction has rounded it."""
    tensor = stored(module, name).detach()
    if tensor.is_meta:
        tensor = torch.tensor(module._initial[name], dtype=torch.float64, device="cpu")
    elif hasattr(tensor, "full_tensor"):
        tensor = tensor.full_tensor()
    found = tensor.cpu().double().reshape(-1, len(default))
    exact = torch.tensor(default, dtype=torch.float64, device="cpu")
    roundings = (exact, exact.float(), exact.float().half(), exact.float().bfloat16())
    return any(bool((found == rounded).all()) for rounded in roundings)
