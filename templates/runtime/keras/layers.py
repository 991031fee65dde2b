"""The bases of the generated Keras layers. They store what the PyTorch modules store."""

from collections.abc import Mapping
from typing import Any, ClassVar

import keras
import numpy as np

from ..arguments import checked_settings, initial_values
from ..chain_rule import Array
from .function import Function

Shape = tuple[int | None, ...]


class _Stored(keras.layers.Layer):
    """Holds an activation's parameters under their own names, and its settings."""

    _function: ClassVar[Function]

    def __init__(
        self,
        values: Mapping[str, Any],
        num_groups: int,
        axis: int,
        init: str | None,
        learnable: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        spec = self._function.spec
        self.supports_masking = True
        self.num_groups, self.axis, self.learnable = num_groups, axis, learnable
        # An argument that is called `weights`, say, must not hide the layer's own attribute.
        self._attributes = {name: f"{name}_" if hasattr(self, name) else name for name in values}
        settings = checked_settings(spec, [values[s.name] for s in spec.settings])
        for setting, value in zip(spec.settings, settings, strict=True):
            setattr(self, self._attributes[setting.name], value)

        numbers = initial_values(spec, values, init, num_groups)
        self._initial = {
            p.name: np.reshape(numbers[p.name], p.stored_shape(num_groups)) for p in spec.parameters
        }
        for p in spec.parameters:
            weight = self.add_weight(
                name=p.name,
                shape=p.stored_shape(num_groups),
                initializer=lambda shape, dtype, initial=self._initial[p.name]: initial,
                trainable=learnable and p.learnable,
                # Under mixed precision the parameters stay in float32, as the arithmetic does.
                autocast=False,
            )
            setattr(self, self._attributes[p.name], weight)

    def reset_parameters(self) -> None:
        """Restore the activation's initial values."""
        for name, initial in self._initial.items():
            getattr(self, self._attributes[name]).assign(initial)

    def _options(self) -> list[Any]:
        spec = self._function.spec
        return [getattr(self, self._attributes[a.name]) for a in spec.parameters + spec.settings]

    def get_config(self) -> dict[str, Any]:
        settings = self._function.spec.settings
        return {
            "name": self.name,
            "trainable": self.trainable,
            "dtype": keras.dtype_policies.serialize(self.dtype_policy),
            **{name: initial.tolist() for name, initial in self._initial.items()},
            **{s.name: getattr(self, self._attributes[s.name]) for s in settings},
            "num_groups": self.num_groups,
            "axis": self.axis,
            "learnable": self.learnable,
        }


class Activation(_Stored):
    """A one-input activation."""

    def build(self, input_shape: Shape) -> None:
        """The parameters exist already, so this only checks that their groups fit."""
        self._function.check_groups([self.num_groups], input_shape, self.axis)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def call(self, inputs: Array) -> Array:
        return self._function([inputs], self._options(), self.axis)


class GatedLayer(_Stored):
    """A two-input activation of one projection's halves, or of two ready layers."""

    def _connect(
        self, in_features: int | None, out_features: int | None, bias: bool, gate: Any, val: Any
    ) -> None:
        self.in_features, self.out_features, self._has_bias = in_features, out_features, bias
        if gate is None and val is None and out_features is not None:
            self.proj = keras.layers.Dense(
                2 * out_features, use_bias=bias, dtype=self.dtype_policy, name="proj"
            )
            if in_features is not None:
                self.proj.build((None, in_features))
        elif gate is not None and val is not None and in_features is None and out_features is None:
            setattr(self, self._keyword("gate"), gate)
            setattr(self, self._keyword("val"), val)
        else:
            raise TypeError(f"{type(self).__name__} takes out_features, or gate= and val=")

    def _sublayers(self) -> list[Any]:
        names = ("gate", "val") if self.out_features is None else ("proj",)
        return [getattr(self, self._keyword(name)) for name in names]

    def build(self, input_shape: Shape) -> None:
        for layer in self._sublayers():
            if not layer.built:
                layer(keras.KerasTensor(input_shape, self.compute_dtype))
        shape = self.compute_output_shape(input_shape)
        self._function.check_groups([self.num_groups], shape, self.axis)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        if self.out_features is not None:
            return (*input_shape[:-1], self.out_features)
        x = keras.KerasTensor(input_shape, self.compute_dtype)
        return keras.ops.multiply(
            *(half.compute_output_spec(x) for half in self._sublayers())
        ).shape

    def call(self, inputs: Array) -> Array:
        halves = [layer(inputs) for layer in self._sublayers()]
        if self.out_features is not None:
            halves = keras.ops.split(halves[0], 2, axis=-1)
        return self._function(halves, self._options(), self.axis)

    def _keyword(self, name: str) -> str:
        return self._function.spec.free_name(name)

    def get_config(self) -> dict[str, Any]:
        own: dict[str, Any] = {"in_features": self.in_features, "out_features": self.out_features}
        own[self._keyword("bias")] = self._has_bias
        if self.out_features is None:
            for name, layer in zip(("gate", "val"), self._sublayers(), strict=True):
                own[self._keyword(name)] = keras.saving.serialize_keras_object(layer)
        return super().get_config() | own

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return cls(**{k: keras.saving.deserialize_keras_object(v) for k, v in config.items()})
