"""The bases of the generated `mlx.nn` modules. They store what the PyTorch modules store."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import mlx.core as mx
from mlx.nn.layers.base import Module
from mlx.nn.layers.linear import Linear

from ..arguments import checked_settings, initial_values
from .function import Function


class _Stored(Module):
    """Holds an activation's parameters under their own names, and its settings."""

    _function: ClassVar[Function]

    def __init__(
        self,
        values: Mapping[str, Any],
        num_groups: int,
        axis: int,
        init: str | None,
        learnable: bool,
        dtype: mx.Dtype | None,
    ) -> None:
        super().__init__()
        spec = self._function.spec
        if dtype is not None and not mx.issubdtype(dtype, mx.floating):
            raise TypeError(f"{spec.class_name}: dtype must be a floating one, not {dtype}")
        self.num_groups, self.axis = num_groups, axis
        # Straight into `vars`, since a module takes any list or dict for a tree of parameters.
        vars(self).update(
            _initial=initial_values(spec, values, init, num_groups),
            _buffers=[p.name for p in spec.parameters if not p.learnable],
        )
        settings = checked_settings(spec, [values[s.name] for s in spec.settings])
        for setting, value in zip(spec.settings, settings, strict=True):
            setattr(self, self._attribute(setting.name), value)
        for p in spec.parameters:
            self[p.name] = mx.zeros(p.stored_shape(num_groups), dtype or mx.float32)
        self.reset_parameters()
        self._no_grad.update(self._buffers if learnable else self._initial)

    def _attribute(self, setting: str) -> str:
        """A setting that is called `update`, say, must not hide the method."""
        return f"{setting}_" if hasattr(type(self), setting) else setting

    def reset_parameters(self) -> None:
        """Restore the activation's initial values."""
        for name, values in self._initial.items():
            self[name] = mx.array(values, self[name].dtype).reshape(self[name].shape)

    def unfreeze(self, *args: Any, **kwargs: Any) -> Module:
        super().unfreeze(*args, **kwargs)
        self._no_grad.update(self._buffers)
        return self

    def _options(self) -> list[Any]:
        spec = self._function.spec
        # A parent's `unfreeze` does not call ours, and would let the buffers learn.
        parameters = [
            self[p.name] if p.learnable else mx.stop_gradient(self[p.name]) for p in spec.parameters
        ]
        return parameters + [getattr(self, self._attribute(s.name)) for s in spec.settings]

    def _extra_repr(self) -> str:
        return f"num_groups={self.num_groups}, axis={self.axis}" if self.num_groups > 1 else ""


class Activation(_Stored):
    """A one-input activation."""

    def __call__(self, x: mx.array) -> mx.array:
        return self._function((x,), self._options(), self.axis)


class GatedLayer(_Stored):
    """A two-input activation of one projection's halves, or of two ready modules."""

    def _connect(
        self,
        in_features: int | None,
        out_features: int | None,
        bias: bool,
        gate: Callable[[mx.array], mx.array] | None,
        val: Callable[[mx.array], mx.array] | None,
        dtype: mx.Dtype | None,
    ) -> None:
        if gate is None and val is None and in_features is not None and out_features is not None:
            self.proj = Linear(in_features, 2 * out_features, bias)
            self.proj.set_dtype(dtype or mx.float32)
        elif gate is not None and val is not None and in_features is None and out_features is None:
            key = self._function.spec.free_name
            self[key("gate")], self[key("val")] = gate, val
        else:
            raise TypeError(
                f"{type(self).__name__} takes in_features and out_features, or gate= and val="
            )

    def __call__(self, x: mx.array) -> mx.array:
        if "proj" not in self:
            key = self._function.spec.free_name
            halves = [self[key(name)](x) for name in ("gate", "val")]
            return self._function(halves, self._options(), self.axis)
        if self.axis in (-1, x.ndim - 1):
            return self._function((self.proj(x),), self._options(), -1, "gate_first")
        return self._function(list(mx.split(self.proj(x), 2, axis=-1)), self._options(), self.axis)
