"""A function, its derivatives, and the error of its code beside that of the formula as typed."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..definition import Definition
from ..errors import SymactError
from ..model import Activation, Wrt
from ..notebook import build
from ..stages.define import define
from ..verify.as_typed import as_typed
from ..verify.contract import FLOOR, FORMATS, Format, error_ratio
from ..verify.graph import Graph
from ..verify.reference import Reference
from .figures import File, checked, grid, saved

Array = NDArray[Any]
MAX_PARAMETERS = 4
_OURS, _TYPED = "#1f6fb4", "#d9482b"


def plot(
    definition: Definition,
    file: File = None,
    *,
    interval: tuple[float, float] = (-6.0, 6.0),
    dtype: str = "float32",
    package: ModuleType | None = None,
) -> Figure:
    """Draw a definition at its defaults, with any second input at 1, and return the figure.

    Args:
        file: where to save it, as .png, .svg or .pdf.
        interval: for the function and its derivatives. The errors cover the whole type.
        package: the generated package. By default it is built from the definition.
    """
    if not isinstance(definition, Definition) or dtype not in FORMATS:
        raise SymactError(f"plot takes a definition, and a dtype among {', '.join(FORMATS)}")
    activation, form = define(definition), FORMATS[dtype]
    ours = getattr(package or build(definition, backends=["torch"]), activation.name)
    x, name = activation.inputs[0], activation.class_name
    figure, (value, derivatives, *errors) = grid(2, 2, (5.0, 3.1))
    figure.suptitle(", with ".join([name, *(f"{other} = 1" for other in activation.inputs[1:])]))

    line = _inside(activation, np.linspace(*checked(interval), 1200))
    shown = activation.parameters if len(activation.parameters) <= MAX_PARAMETERS else ()
    curves = {(x,): "f′", (x, x): "f″"} | {(s,): f"∂f/∂{s}" for s in shown}
    truths = _reference(activation, line, [(), *curves], FORMATS["float64"]).truths
    value.plot(*_broken_at_jumps(line, truths[()].value), color=_OURS)
    for wrt, label in curves.items():
        style = "-" if x in wrt else "--"
        derivatives.plot(*_broken_at_jumps(line, truths[wrt].value), style, label=label)
    value.set(title="Value", xlabel=x.name)
    derivatives.set(title="Derivatives", xlabel=x.name)
    derivatives.legend()

    sizes = np.exp2(np.linspace(form.lowest, 1.999 - form.lowest, 1500).clip(-40))
    sizes = np.unique(np.concatenate([sizes, np.geomspace(1e-4, 1e3, 500)]))
    sweep = _inside(activation, np.unique(form.rounded(np.concatenate([-sizes, sizes]))))
    reference = _reference(activation, sweep, [(), (x,)], form)
    # Matplotlib's logarithmic axis overflows near the largest float64.
    ends = np.abs(sweep).min(), min(np.abs(sweep).max(), 1e270)
    for panel, subject in zip(errors, ("value", "slope"), strict=True):
        panel.set(xscale="log", yscale="log", xlim=ends, ylim=(1e-3, 1e8), xlabel=f"|{x}|")
        panel.set(
            title=f"Error of the {subject} in {dtype}", ylabel="error / what the contract allows"
        )
        panel.axhline(1, color="0.3", linewidth=0.8, linestyle=":")
    rivals = (("as typed", _TYPED, as_typed(activation)), ("symact", _OURS, ours))
    for label, colour, function in rivals:
        results = _run(activation, function, sweep, dtype)
        for panel, got, truth in zip(errors, results, reference.truths.values(), strict=True):
            with np.errstate(all="ignore"):
                allowed = form.relative * truth.scale + FLOOR + truth.slack
                ratios = error_ratio(got, truth.value, allowed, form)
            _draw_errors(panel, np.abs(sweep), ratios, label, colour)
    for panel in errors:
        panel.legend(loc="upper left", markerscale=4)
    return saved(figure, file)


def _inside(activation: Activation, line: Array) -> Array:
    low, high = map(float, activation.domain)
    if not len(line := line[(line > low) & (line < high)]):
        raise SymactError(f"{activation.name} is only defined on ({low:g}, {high:g})")
    return line


def _reference(activation: Activation, line: Array, wanted: list[Wrt], form: Format) -> Reference:
    fixed = dict.fromkeys(activation.inputs, 1.0) | activation.values()
    points = {s: np.full(len(line), form.computed_in.rounded(v)) for s, v in fixed.items()}
    with np.errstate(all="ignore"):
        points[activation.inputs[0]] = line
        return Reference(Graph(activation), points, wanted, form, form.relative)


def _run(
    activation: Activation, function: Callable[..., Any], line: Array, dtype: str
) -> list[Array]:
    """The value and the slope, as PyTorch computes them."""
    x = torch.tensor(line, dtype=getattr(torch, dtype), requires_grad=True)
    inputs = zip(activation.inputs, (x, torch.ones_like(x)), strict=False)
    y = function(**{symbol.name: tensor for symbol, tensor in inputs})
    pull = partial(torch.autograd.grad, y, x, torch.ones_like(y), materialize_grads=True)
    slope = pull()[0] if y.requires_grad else torch.zeros_like(x)
    return [result.detach().double().numpy() for result in (y, slope)]


def _broken_at_jumps(line: Array, values: Array) -> tuple[Array, Array]:
    """With a gap wherever one step dwarfs both its neighbours."""
    values = np.where(np.abs(values) < 1e150, values, np.nan).astype(np.float64)
    steps = np.abs(np.diff(values))
    around = np.maximum(np.roll(steps, 1), np.roll(steps, -1))
    jumps = np.flatnonzero(steps > 20 * around + 1e-9) + 1
    return np.insert(line, jumps, np.nan), np.insert(values, jumps, np.nan)


def _draw_errors(panel: Any, sizes: Array, ratios: Array, label: str, colour: str) -> None:
    is_lost = ~np.isfinite(ratios)
    dots = {"color": colour, "linestyle": "none", "marker": ".", "markersize": 2}
    panel.plot(sizes[~is_lost], ratios[~is_lost].clip(2e-3, 1e7), label=label, **dots)
    if is_lost.any():
        order = np.argsort(sizes, kind="stable")
        # Either sign may be the one that fails.
        lost = np.isin(sizes[order], sizes[is_lost])
        band = {"color": colour, "alpha": 0.15, "linewidth": 0}
        panel.fill_between(sizes[order], 1e-3, 1e8, lost, label=f"{label}: inf or NaN", **band)
