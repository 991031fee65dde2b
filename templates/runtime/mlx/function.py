"""An activation as an MLX function: checking the arguments, laying them out, and compiling."""

from collections.abc import Callable, Sequence
from typing import Any

import mlx.core as mx

from ..arguments import channel_shape, checked_settings, packed_slices
from ..chain_rule import Maths, differentiable
from ..spec import Argument
from . import autodiff, shapeless, tracing

# MLX keeps a trace for each shape that it has seen, for ever, and searches them one by one.
_MOST_SHAPES = 256


class Function:
    """Everything that depends only on shapes and dtypes runs once, while MLX traces."""

    def __init__(self, maths: Maths) -> None:
        self.maths, self.spec = maths, maths.spec
        self._differentiable = differentiable(maths, autodiff)
        self._defaults = [
            None if a.vector else a.default[0] for a in self.spec.parameters + self.spec.settings
        ]
        self._shapes: set[tuple[int, ...]] = set()
        self._compiled: dict[tuple[int, str | None], Callable[..., mx.array]] = {}

    def __call__(
        self, inputs: Sequence[Any], options: Sequence[Any], axis: int, layout: str | None = None
    ) -> mx.array:
        """`options` are the parameters, then the settings. One input for two is packed."""
        for x in inputs:
            if not isinstance(x, mx.array):
                raise TypeError(f"{self.spec.name} takes MLX arrays, not {type(x).__name__}")
        compiled = self._compiled.get((axis, layout)) or self._compile(axis, layout)
        if options:
            return compiled(tracing.PROBE, *inputs, *self._as_arrays(options, inputs))
        return compiled(tracing.PROBE, *inputs)

    def _as_arrays(self, options: Sequence[Any], inputs: Sequence[mx.array]) -> list[Any]:
        """A default becomes None, and is compiled in. Other numbers would each need a kernel."""
        arrays = list(options)
        if self.spec.settings:
            count = len(self.spec.parameters)
            arrays[count:] = checked_settings(self.spec, options[count:])
        for i, value in enumerate(arrays):
            if value is None or isinstance(value, mx.array):
                continue
            if isinstance(value, float) and value == self._defaults[i]:
                arrays[i] = None
            else:
                is_double = any(x.dtype == mx.float64 for x in inputs)
                arrays[i] = mx.array(value, mx.float64 if is_double else mx.float32)
        return arrays

    def _compile(self, axis: int, layout: str | None) -> Callable[..., mx.array]:
        def traced(probe: mx.array, *arguments: Any) -> mx.array:
            self._shapes.add(arguments[0].shape)
            if len(self._shapes) > _MOST_SHAPES:
                self._shapes, self._compiled = set(), {}
            count = len(self.spec.inputs)
            if len(arguments) < len(self.spec.arguments):
                x, *options = arguments
                gate, val = packed_slices(self.spec.name, x.shape, axis, layout)
                if tracing.is_shapeless():
                    arguments = *shapeless.halves(x, axis, layout), *options
                else:
                    arguments = x[gate], x[val], *options
            laid_out = self._laid_out(arguments[:count], arguments[count:], axis)
            if tracing.is_placeholder(probe):
                # MLX traces only a call that no transformation is watching.
                value = self.maths.value(*autodiff.widened(laid_out))
                return autodiff.shaped_as(value, laid_out[:count])
            if tracing.is_shapeless():
                return shapeless.value(self.maths, *laid_out)
            return self._differentiable(*laid_out)[0]

        compiled = self._compiled[axis, layout] = mx.compile(traced)
        return compiled

    def _laid_out(
        self, inputs: Sequence[mx.array], options: Sequence[Any], axis: int
    ) -> list[mx.array]:
        """The arguments of the generated routines, checked, and ready to broadcast."""
        spec = self.spec
        for x in inputs:
            if not mx.issubdtype(x.dtype, mx.floating):
                raise TypeError(f"{spec.name} takes floating-point arrays, not {x.dtype}")
        shape = mx.broadcast_shapes(*(x.shape for x in inputs))
        dtype = mx.result_type(*inputs)
        arguments = [x.astype(dtype) for x in inputs]
        working = autodiff.working_dtype(dtype)

        given = list(zip(spec.parameters + spec.settings, options, strict=True))
        counts = [1 if value is None else a.groups_in(value.shape) for a, value in given]
        spec.common_groups(counts[: len(spec.parameters)], shape, axis)
        for (argument, value), groups in zip(given, counts, strict=True):
            if value is None:
                arguments += [mx.array(number, working) for number in argument.default]
            else:
                arguments += _coefficients(argument, value, working, groups, shape, axis)
        return arguments


def _coefficients(
    parameter: Argument,
    value: mx.array,
    dtype: mx.Dtype,
    groups: int,
    shape: Sequence[int],
    axis: int,
) -> list[mx.array]:
    """Each coefficient as a scalar, or with a value for each channel along the axis."""
    if mx.issubdtype(value.dtype, mx.complexfloating):
        raise TypeError(f"{parameter.name} must be real, not {value.dtype}")
    # Every step costs microseconds on each call, so none is taken without need.
    value = value.astype(dtype)
    if value.size == 1 and value.ndim <= len(shape):
        return [value]
    laid_out = channel_shape(shape, axis) if groups > 1 else ()
    if groups > 1 and groups != shape[axis]:
        value = mx.repeat(value.reshape(groups, parameter.size), shape[axis] // groups, axis=0)
    if parameter.size == 1:
        return [value.reshape(laid_out)]
    if tracing.is_shapeless():
        table = value.reshape(*laid_out, parameter.size)
        return [mx.take(table, mx.array(k), axis=-1) for k in range(parameter.size)]
    if groups == 1 and shape:
        return list(mx.split(value.reshape(parameter.size), parameter.size))
    return list(mx.unstack(value.reshape(*laid_out, parameter.size), axis=-1))
