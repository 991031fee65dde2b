"""This package's activations in the models of Hugging Face's transformers."""

import copy
from functools import cache
from importlib import import_module
from inspect import isfunction, signature
from typing import Any

from torch import nn

from .blocks import MLP, GatedMLP
from .formula import PACKAGE
from .linears import is_bare
from .matching import SPECS, equivalent
from .modules import Elementwise

_REGISTERED = "_registered_"


def patch(model: nn.Module) -> int:
    """Turn the model's MLPs into `MLP` and `GatedMLP` blocks, and return how many changed.

    An MLP changes if it computes exactly what the block does, from children of the same names,
    and this package has its activation. It stays the same object, with the same parameters.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"patch takes a torch.nn.Module, not {type(model).__name__}")
    changed = 0
    for module in list(model.modules()):
        block = _block_like(module)
        if block is None:
            continue
        act_fn = module.get_submodule("act_fn")
        if not isinstance(act_fn, Elementwise):
            ours = equivalent(act_fn, block is GatedMLP) if is_bare(act_fn) else None
            if ours is None:
                continue
            module.act_fn = ours
        module.__class__ = block
        changed += 1
    return changed


def register_with_transformers() -> list[str]:
    """Make each one-input activation a `hidden_act`, and return the names that now mean ours.

    A name that transformers or another package already has keeps its meaning. The name in full,
    such as "my_package.relu2", always means ours.
    """
    tables = import_module("transformers.activations")
    names = []
    for spec in SPECS.values():
        if len(spec.inputs) == 1:
            entry = (_registered_class(spec.name), {"dim": -1})
            for name in (spec.name, f"{PACKAGE}.{spec.name}"):
                if name != spec.name or tables.ACT2CLS.get(name, entry) == entry:
                    tables.ACT2CLS[name] = tables.ACT2FN[name] = entry
                    names.append(name)
    return names


class _Term:
    """Stands for a tensor, and spells out the children and products that led to it."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __mul__(self, other: "_Term") -> "_Term":
        return _Term(" * ".join(sorted([self.text, other.text])))

    def __bool__(self) -> bool:
        raise TypeError("the forward depends on its data")


_BLOCKS: dict[str, type[nn.Module]] = {
    "down_proj(act_fn(up_proj(x)))": MLP,
    "down_proj(act_fn(gate_proj(x)) * up_proj(x))": GatedMLP,
}


def _block_like(module: nn.Module) -> type[nn.Module] | None:
    """The block that does all that this module's class does, if there is one."""
    children = dict(module.named_children())
    if not {"up_proj", "act_fn", "down_proj"} <= children.keys() or "forward" in vars(module):
        return None
    classes = [cls for cls in type(module).__mro__ if cls not in nn.Module.__mro__]
    methods = {name for cls in classes for name, item in vars(cls).items() if isfunction(item)}
    if methods - {"__init__", "forward"} or len(signature(module.forward).parameters) != 1:
        return None
    if isinstance(module, MLP | GatedMLP):
        return None

    stand_in = copy.copy(module)
    vars(stand_in).update(
        {name: lambda term, name=name: _Term(f"{name}({term.text})") for name in children}
    )
    texts = set()
    for stand_in.training in (False, True):
        try:
            texts.add(stand_in.forward(_Term("x")).text)
        except (AttributeError, TypeError):  # it does something else with a tensor
            return None
    return _BLOCKS.get(texts.pop()) if len(texts) == 1 else None


class _StartsWhenMissing(Elementwise):
    """transformers leaves what a checkpoint lacks uninitialised, unless it knows the class.

    It marks each tensor that it loads, and then each module as it goes to initialise the rest.
    """

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_is_hf_initialized" and value:
            tensors = self._parameter_values()
            loaded = [(t.detach(), t.detach().clone()) for t in tensors if getattr(t, name, False)]
            self.reset_parameters()
            for tensor, values in loaded:
                tensor.copy_(values)
        super().__setattr__(name, value)


@cache
def _registered_class(name: str) -> type:
    generated = getattr(import_module(PACKAGE), SPECS[name].class_name)
    names = {"__module__": __name__, "__qualname__": _REGISTERED + name}
    return type(generated.__name__, (generated, _StartsWhenMissing), names)


def __getattr__(name: str) -> type:
    """Where pickle finds the registered classes."""
    if name.startswith(_REGISTERED) and name.removeprefix(_REGISTERED) in SPECS:
        return _registered_class(name.removeprefix(_REGISTERED))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
