"""What the pictures share. They use no pyplot, and so need no display."""

import math
from os import PathLike
from typing import Any

from matplotlib.figure import Figure

from ..errors import SymactError

File = str | PathLike[str] | None


def grid(rows: int, columns: int, size: tuple[float, float]) -> tuple[Figure, list[Any]]:
    """A figure whose panels each have this size in inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), dpi=110, layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in panels:
        panel.grid(color="0.92")
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def checked(interval: tuple[float, float]) -> tuple[float, float]:
    low, high = map(float, interval)
    if not -math.inf < low < high < math.inf:
        raise SymactError(f"({low:g}, {high:g}) is not a finite interval")
    return low, high


def saved(figure: Figure, file: File) -> Figure:
    if file is not None:
        kinds = figure.canvas.get_supported_filetypes()
        if str(file).rpartition(".")[2].lower() not in kinds:
            raise SymactError(f"{file} is not a picture's name", "end it in .png, .svg or .pdf")
        figure.savefig(file)
    return figure
