"""Turn a SymPy activation formula into derivatives, proofs and fast, accurate kernels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .algebra.functions import clamp as clamp
    from .algebra.functions import sigmoid as sigmoid
    from .algebra.functions import softplus as softplus
    from .definition import Param as Param
    from .definition import activation as activation
    from .errors import SymactError as SymactError
    from .fitting import fit as fit
    from .notebook import build as build
    from .plotting import plot as plot
    from .plotting import plot_learned as plot_learned
    from .presets import load_presets as load_presets

# Exports load on first use, so that importing `symact.generated` never imports SymPy.
_HOMES = {
    "Param": ".definition",
    "SymactError": ".errors",
    "activation": ".definition",
    "build": ".notebook",
    "clamp": ".algebra.functions",
    "fit": ".fitting",
    "load_presets": ".presets",
    "plot": ".plotting",
    "plot_learned": ".plotting",
    "sigmoid": ".algebra.functions",
    "softplus": ".algebra.functions",
}
# A star import leaves out what needs an extra or a framework.
__all__ = sorted({*_HOMES, "claims"} - {"fit", "plot", "plot_learned"})


def __getattr__(name: str) -> Any:
    if name == "claims":
        return import_module(".claims", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*_HOMES, *__all__})
