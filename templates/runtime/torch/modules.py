"""The bases of the generated classes.

A definition's arguments become attributes, so our own names start with an underscore, which
theirs never do.
"""

import sys
from collections.abc import Mapping
from inspect import isfunction
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from ..arguments import initial_values
from .checks import FLOATS, as_settings
from .dispatch import apply
from .formula import PACKAGE, Formula, formula_named
from .gated_linear import gated_linear, gated_pair
from .private import is_plain, stored

Device = torch.device | str | int | None


class FormulaModule(nn.Module):
    """Holds one formula's parameters and settings. `values` gives any of them by name."""

    def __init__(
        self,
        formula: Formula,
        values: Mapping[str, Any],
        num_groups: int | None = None,
        dim: int | None = None,
        init: str | None = None,
        learnable: bool = True,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        spec = formula.spec
        self._formula = formula
        self.num_groups = spec.num_groups if num_groups is None else num_groups
        self.dim = spec.dim if dim is None else dim
        if dtype is not None and dtype not in FLOATS:
            raise TypeError(f"dtype must be float16, bfloat16, float32 or float64, not {dtype}")
        if unknown := values.keys() - {a.name for a in spec.parameters + spec.settings}:
            raise TypeError(f"{spec.class_name} has no argument {min(unknown)!r}")

        settings = as_settings(spec, [values.get(a.name, a.default[0]) for a in spec.settings])
        for argument, setting in zip(spec.settings, settings, strict=True):
            setattr(self, argument.name, setting)

        # Python numbers, which outlive a meta device and are not rounded by a change of dtype.
        self._initial = initial_values(spec, values, init, self.num_groups)
        for argument in spec.parameters:
            shape = argument.stored_shape(self.num_groups)
            tensor = torch.empty(shape, dtype=dtype or torch.float32, device=device)
            if learnable and argument.learnable:
                self.register_parameter(argument.name, nn.Parameter(tensor))
            else:
                self.register_buffer(argument.name, tensor)
        FormulaModule.reset_parameters(self)

    def _parameter_values(self) -> list[Tensor]:
        """The current parameters, in the order that `apply` takes."""
        return [stored(self, argument.name) for argument in self._formula.spec.parameters]

    def _setting_values(self) -> list[float]:
        return [getattr(self, argument.name) for argument in self._formula.spec.settings]

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Restore the initial values."""
        for name, initial in self._initial.items():
            tensor = stored(self, name)
            values = torch.tensor(initial, dtype=tensor.dtype, device=tensor.device)
            tensor.copy_(_laid_out_as(tensor, values.reshape(tensor.shape)))

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any, **kw: Any) -> None:
        """Also accept shapes that differ only by axes of size 1, as other libraries store them."""
        for name in self._initial:
            saved, shape = state_dict.get(prefix + name), stored(self, name).shape
            is_other = isinstance(saved, Tensor) and saved.shape != shape
            if is_other and [n for n in saved.shape if n != 1] == [n for n in shape if n != 1]:
                state_dict[prefix + name] = saved.reshape(shape)
        super()._load_from_state_dict(state_dict, prefix, *args, **kw)

    def __prepare_scriptable__(self) -> NoReturn:
        raise TypeError(
            f"{self._get_name()} cannot be scripted; use torch.jit.trace or torch.export"
        )

    def extra_repr(self) -> str:
        shown = [
            f"{name}={tensor.item():.5g}"
            for name, tensor in zip(self._initial, self._parameter_values(), strict=True)
            if is_plain(tensor) and tensor.numel() == 1 and not tensor.is_meta
        ]
        shown += [f"{a.name}={getattr(self, a.name)}" for a in self._formula.spec.settings]
        if self.num_groups > 1:
            shown += [f"num_groups={self.num_groups}", f"dim={self.dim}"]
        return ", ".join(shown)


class Elementwise(FormulaModule):
    """The formula itself as a module, called with its one or two inputs."""

    def _get_name(self) -> str:
        return self._formula.spec.name if type(self) is Elementwise else super()._get_name()

    def forward(self, x: Tensor, val: Tensor | None = None) -> Tensor:
        spec, inputs = self._formula.spec, (x,) if val is None else (x, val)
        if len(inputs) != len(spec.inputs):
            raise TypeError(f"{spec.name} takes {'two inputs' if val is None else 'one input'}")
        parameters = self._parameter_values() if spec.parameters else ()
        settings = self._setting_values() if spec.settings else ()
        return apply(self._formula, inputs, parameters, settings, self.dim)


class GatedLayer(FormulaModule):
    """A two-input formula on the halves of one Linear, or on the outputs of two modules."""

    def _connect(
        self,
        in_features: int | None,
        out_features: int | None,
        bias: bool,
        gate: nn.Module | None,
        val: nn.Module | None,
        device: Device,
        dtype: torch.dtype | None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        if in_features is not None and out_features is not None and gate is None and val is None:
            self.proj = nn.Linear(in_features, 2 * out_features, bias, device, dtype)
        elif in_features is None and out_features is None and gate is not None and val is not None:
            self._branches = [self._formula.spec.free_name(name) for name in ("gate", "val")]
            for name, module in zip(self._branches, (gate, val), strict=True):
                setattr(self, name, module)
        else:
            raise TypeError(
                f"{type(self).__name__} takes either in_features and out_features, "
                "or the modules gate= and val="
            )

    def _project_and_gate(self, x: Tensor) -> Tensor:
        parameters, settings = self._parameter_values(), self._setting_values()
        if self.in_features is None:
            branches = [getattr(self, name) for name in self._branches]
            return gated_pair(self._formula, x, branches, parameters, settings, self.dim)
        if self.num_groups == 1 or self.dim == -1:
            return gated_linear(self._formula, x, self.proj, parameters, settings)
        return apply(self._formula, self.proj(x).chunk(2, -1), parameters, settings, self.dim)


def is_unmodified(module: nn.Module) -> bool:
    """Whether this is an `Elementwise` whose forward no subclass has replaced."""
    home = getattr(type(module).forward, "__module__", "")
    return isinstance(module, Elementwise) and home.startswith(f"{PACKAGE}._")


def formula_of(activation: Any) -> Formula:
    """The formula behind a generated function, class or module, or behind its name."""
    if isinstance(activation, str):
        return formula_named(activation)
    home = sys.modules.get(activation.__module__) if isfunction(activation) else None
    formula = getattr(home, "_FORMULA", None) or getattr(activation, "_formula", None)
    if not isinstance(formula, Formula):
        raise TypeError(f"{activation!r} is not an activation of {PACKAGE}")
    return formula


def _laid_out_as(tensor: Tensor, values: Tensor) -> Tensor:
    """`values`, sharded as `tensor` is: FSDP initialises a meta model after sharding it."""
    if not hasattr(tensor, "device_mesh"):
        return values
    from .sharded import sharded_as

    return sharded_as(tensor, values)
