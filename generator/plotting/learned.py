"""What the activations of a PyTorch model have learned, by group, against where they started."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import torch
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from torch import Tensor, nn

from ..errors import SymactError
from .figures import File, checked, grid, saved

COLUMNS = 4
MAX_CURVES = 64


def plot_learned(
    model: nn.Module,
    file: File = None,
    *,
    interval: tuple[float, float] = (-3.0, 3.0),
    start: Mapping[str, Tensor] | None = None,
) -> Figure:
    """Draw a panel for each generated module that has parameters, and return the figure.

    Args:
        file: where to save it, as .png, .svg or .pdf.
        start: an earlier `state_dict` to compare with, in place of each module's initial values.
    """
    if not isinstance(model, nn.Module):
        raise SymactError("plot_learned takes a PyTorch module")
    # Each generated package has its own base class, so there is no one class to test for.
    layers: dict[str, Any] = {
        name: module
        for name, module in model.named_modules()
        if hasattr(module, "_formula") and getattr(module, "_initial", None)
    }
    if not layers:
        raise SymactError("the model has no generated activation with parameters")
    x = torch.linspace(*checked(interval), 400, dtype=torch.float64)
    columns = min(len(layers), COLUMNS)
    figure, panels = grid(-(-len(layers) // columns), columns, (3.8, 3.0))
    for panel, (name, layer) in zip(panels, layers.items(), strict=False):
        first = layer._initial if start is None else _saved_values(layer, name, start)
        now = dict(zip(layer._initial, layer._parameter_values(), strict=True))
        _draw(figure, panel, x, _curves(layer, first, x), _curves(layer, now, x))
        panel.set_title(": ".join(filter(None, [name, layer._get_name()])), fontsize="medium")
    for panel in panels[len(layers) :]:
        panel.remove()
    return saved(figure, file)


def _saved_values(layer: Any, name: str, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    keys = {parameter: f"{name}.{parameter}".lstrip(".") for parameter in layer._initial}
    for key in (key for key in keys.values() if key not in state):
        raise SymactError(f"start has no {key}", "give a state_dict of this model")
    return {parameter: state[key] for parameter, key in keys.items()}


def _curves(layer: Any, values: Mapping[str, Any], x: Tensor) -> Tensor:
    """A column for each group, with any second input at 1."""
    spec = layer._formula.spec
    package = import_module(type(layer._formula).__module__.partition("._runtime")[0])
    columns = x[:, None].repeat(1, layer.num_groups)
    inputs = zip(spec.inputs, (columns, torch.ones_like(columns)), strict=False)
    arguments: dict[str, Any] = {argument.name: tensor for argument, tensor in inputs}
    for parameter in spec.parameters:
        value = values[parameter.name]
        whole = value.full_tensor() if hasattr(value, "full_tensor") else value
        rows = torch.as_tensor(whole).detach().cpu().double().reshape(-1, parameter.size)
        arguments[parameter.name] = rows if parameter.vector else rows[:, 0]
    arguments |= {setting.name: getattr(layer, setting.name) for setting in spec.settings}
    return getattr(package, spec.name)(**arguments, dim=-1)


def _draw(figure: Figure, panel: Any, x: Tensor, before: Tensor, after: Tensor) -> None:
    groups = after.shape[1]
    shown = torch.linspace(0, groups - 1, min(groups, MAX_CURVES)).round().long()
    colours = ScalarMappable(Normalize(0, max(groups - 1, 1)), colormaps["viridis"])
    for group in shown.tolist():
        label = "learned" if group == 0 else None
        panel.plot(x, after[:, group], color=colours.to_rgba(group), linewidth=1.2, label=label)
    starts = panel.plot(x, before[:, shown].unique(dim=1), "--", color="#d9482b", linewidth=1.2)
    starts[0].set_label("start")
    panel.legend(loc="upper left")
    if groups > 1:
        figure.colorbar(colours, ax=panel, label="group", ticks=[0, groups - 1], aspect=30)
