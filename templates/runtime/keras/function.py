"""An activation as a Keras function, on a backend's tensors or on symbolic ones."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import keras

from ..arguments import channel_shape, checked_settings, packed_slices
from ..chain_rule import Array, Maths, differentiable
from ..spec import Argument
from .backend import ops

_PACKAGE = __name__.rsplit(".", 3)[0]
# Saved models name the package, so that two generated packages do not clash.
serializable = keras.saving.register_keras_serializable(_PACKAGE)


class Function:
    def __init__(self, maths: Maths) -> None:
        self.spec = maths.spec
        self._differentiable = differentiable(maths, ops)

    def __call__(
        self, inputs: Sequence[Any], options: Sequence[Any], axis: int, layout: str | None = None
    ) -> Array:
        """`options` are the parameters, then the settings. One input for two is packed."""
        spec = self.spec
        if any(isinstance(x, keras.KerasTensor) for x in (*inputs, *options)):
            return Call(spec.name, axis, layout).symbolic_call(inputs, options)
        inputs = self._promoted([_tensor(x) for x in inputs])
        if len(inputs) < len(spec.inputs):
            (x,) = inputs
            inputs = [x[half] for half in packed_slices(spec.name, tuple(x.shape), axis, layout)]

        dtype = ops.float64 if inputs[0].dtype == ops.float64 else ops.float32
        count = len(spec.parameters)
        given = zip(spec.parameters, options[:count], strict=True)
        parameters = [_parameter(p, value, dtype) for p, value in given]
        counts = [p.groups_in(v.shape) for p, v in zip(spec.parameters, parameters, strict=True)]
        shape: Any = ()
        if max(counts, default=1) > 1:
            shape = _broadcast_shape([tuple(x.shape) for x in inputs])
            self.check_groups(counts, shape, axis)

        arguments = list(inputs)
        for p, value, groups in zip(spec.parameters, parameters, counts, strict=True):
            table = ops.reshape(value, (groups, p.size))
            if groups > 1 and shape[axis] != groups:
                table = ops.repeat(table, shape[axis] // groups, 0)
            laid_out = channel_shape(shape, axis) if groups > 1 else ()
            arguments += [ops.reshape(table[:, k], laid_out) for k in range(p.size)]
        arguments += [ops.constant(s, dtype) for s in checked_settings(spec, options[count:])]
        return self._differentiable(*arguments)[0]

    def check_groups(self, counts: Sequence[int], shape: Sequence[Any], axis: int) -> None:
        if max(counts) > 1 and -len(shape) <= axis < len(shape) and shape[axis] is None:
            raise ValueError(f"{self.spec.name}: groups need the size of axis {axis} to be known")
        self.spec.common_groups(counts, shape, axis)

    def _promoted(self, inputs: list[Array]) -> list[Array]:
        names = {keras.backend.standardize_dtype(x.dtype) for x in inputs}
        if others := names - {"float16", "bfloat16", "float32", "float64"}:
            raise TypeError(f"{self.spec.name} takes floating-point tensors, not {min(others)}")
        if len(names) == 1:
            return inputs
        return [ops.cast(x, ops.float64 if "float64" in names else ops.float32) for x in inputs]


@serializable
class Call(keras.Operation):
    """A function's place in a functional model."""

    def __init__(
        self, activation: str, axis: int, layout: str | None, name: str | None = None
    ) -> None:
        super().__init__(name=name)
        self.activation, self.axis, self.layout = activation, axis, layout

    def call(self, inputs: Sequence[Any], options: Sequence[Any]) -> Array:
        function = import_module(f"{_PACKAGE}._keras.{self.activation}")._FUNCTION
        return function(inputs, options, self.axis, self.layout)

    def get_config(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("activation", "axis", "layout", "name")}


def _tensor(x: Any) -> Array:
    return x if keras.ops.is_tensor(x) else keras.ops.convert_to_tensor(x)


def _parameter(parameter: Argument, value: Any, dtype: Any) -> Array:
    if isinstance(value, keras.Variable):
        value = value.value
    if not keras.ops.is_tensor(value):
        return ops.constant(parameter.default if value is None else value, dtype)
    if "complex" in str(value.dtype):
        raise TypeError(f"{parameter.name} must be real, not {value.dtype}")
    return ops.cast(value, dtype)


def _broadcast_shape(shapes: Sequence[tuple[int | None, ...]]) -> list[int | None]:
    """With None for a size that is not known yet."""
    rank = max(map(len, shapes))
    axes = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return [
        next((n for n in sizes if n is not None and n != 1), None if None in sizes else 1)
        for sizes in axes
    ]
