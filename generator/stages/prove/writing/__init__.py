"""Proof -> terminal text, Markdown or LaTeX."""

from collections.abc import Callable, Sequence

from ..report import Proof
from .formats import latex, markdown, text

FORMATS: dict[str, Callable[[Sequence[Proof]], str]] = {
    "text": text,
    "markdown": markdown,
    "latex": latex,
}
