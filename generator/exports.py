"""The public names of a generated package."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .errors import SymactError
from .model import Activation

# What every package exports, with the module of its PyTorch runtime that holds it.
GENERAL = {
    "GatedMLP": "blocks",
    "MLP": "blocks",
    "engine_name": "engines",
    "init_network": "initialise",
    "lecun_normal_": "initialise",
    "patch": "hugging_face",
    "register_with_transformers": "hugging_face",
    "swap": "replace",
    "use_engine": "engines",
}
# Names that the package's own modules use.
_RESERVED = {
    *("torch", "triton", "mlx", "keras", "proofs", "HAS_MLX", "HAS_TRITON", "mx", "nn", "ops"),
    *(
        "value",
        "slopes",
        "half_slopes",
        "portable",
        "curvatures",
        "traceable",
        "portable",
        "float",
        "super",
        "Tensor",
    ),
    *("Coefficients", "Layout", "primitives"),
}


@dataclass(frozen=True)
class Export:
    name: str
    # The activation's name, or for a general export its runtime module.
    home: str
    attribute: str
    # `everywhere` is a name that every framework's module has. The others are the root's alone.
    kind: Literal["everywhere", "torch", "mlx", "general"]


def exports_of(activations: Sequence[Activation]) -> list[Export]:
    """Every export, sorted by name. Raises if two would share a name."""
    exports = {name: Export(name, home, name, "general") for name, home in GENERAL.items()}
    owners: dict[str, Activation] = {}
    for activation in activations:
        own = [activation.name, activation.class_name]
        own += [f"{activation.name}_packed"] * (len(activation.inputs) == 2)
        new = [Export(name, activation.name, name, "everywhere") for name in own]
        new += [_alias(activation, own, *alias) for alias in activation.aliases]
        # Some file systems would hold two modules that differ only by case as one.
        twin = next((a for a in owners.values() if a.name.lower() == activation.name.lower()), None)
        for export in new:
            if other := owners.get(export.name, twin):
                cause = f"duplicate name: {export.name} is also defined at {other.location}"
                raise SymactError(cause, "rename one of them", activation.location)
            if export.name in exports or export.name in _RESERVED:
                cause = f"every generated package uses the name {export.name}"
                raise SymactError(cause, "choose another", activation.location)
            exports[export.name], owners[export.name] = export, activation
    return sorted(exports.values(), key=lambda export: export.name)


def _alias(activation: Activation, own: Sequence[str], name: str, target: str) -> Export:
    if target in GENERAL:
        return Export(name, GENERAL[target], target, "general")
    framework, _, attribute = str(target).rpartition(".")
    if attribute not in own or framework not in ("", "mlx"):
        fix = f"use one of {', '.join([*own, *GENERAL])}, or mlx.{activation.name}"
        raise SymactError(
            f"the alias {name} stands for nothing: {target!r}", fix, activation.location
        )
    return Export(name, activation.name, attribute, "mlx" if framework else "torch")
