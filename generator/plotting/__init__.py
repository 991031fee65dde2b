"""Pictures: `symact.plot` of a definition, and `symact.plot_learned` of a model."""

from ..extras import needs_extra

with needs_extra("plot"):
    from .formula import plot as plot
    from .learned import plot_learned as plot_learned
