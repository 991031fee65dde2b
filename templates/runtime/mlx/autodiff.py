"""MLX as a `chain_rule.Framework`: custom functions with rules for vjp, jvp and vmap."""

from collections.abc import Callable, Sequence
from typing import cast

import mlx.core as mx

from ..chain_rule import Function, Partials, pulled, pushed

Arrays = Sequence[mx.array]


def working_dtype(dtype: mx.Dtype) -> mx.Dtype:
    return mx.float64 if dtype == mx.float64 else mx.float32


def widened(arrays: Arrays) -> list[mx.array]:
    return [array.astype(working_dtype(array.dtype)) for array in arrays]


def shaped_as(result: mx.array, inputs: Arrays) -> mx.array:
    return mx.broadcast_arrays(result.astype(inputs[0].dtype), *inputs)[0]


def with_partials(function: Function, partials: Callable[..., Partials]) -> Function:
    # MLX hands a rule a lone argument unwrapped, so the arguments travel as one list.
    @mx.custom_function
    def custom(arguments: Arrays) -> Arrays:
        return function(*arguments)

    @custom.vjp
    def vjp(arguments: Arrays, gradients: Arrays, results: Arrays) -> Arrays:
        found = pulled(partials(*arguments), widened(gradients))
        return [
            _summed_to(found[i], argument) if i in found else mx.zeros_like(argument)
            for i, argument in enumerate(arguments)
        ]

    @custom.jvp
    def jvp(arguments: Arrays, tangents: Sequence[mx.array | None]) -> Arrays:
        found = pushed(partials(*arguments), tangents)
        # MLX is lazy: these results give their shapes and dtypes, and are never computed.
        return [
            found[i].astype(result.dtype) if i in found else mx.zeros_like(result)
            for i, result in enumerate(function(*arguments))
        ]

    # Without this rule, a gradient taken outside a vmap would ignore the two above.
    @custom.vmap
    def vmap(arguments: Arrays, axes: Sequence[int | None]) -> tuple[Arrays, list[int]]:
        pairs = list(zip(arguments, axes, strict=True))
        rank = max(array.ndim - (axis is not None) for array, axis in pairs)
        first, *rest = (_batch_first(array, axis, rank) for array, axis in pairs)
        # The results take their shape from the inputs, and it may be a parameter that is mapped.
        results = call(mx.broadcast_arrays(first, *rest)[0], *rest)
        return results, [0] * len(results)

    def call(*arguments: mx.array) -> Arrays:
        return cast(Arrays, custom(list(arguments)))

    return call


def _batch_first(array: mx.array, axis: int | None, rank: int) -> mx.array:
    if axis is None:
        return array
    return mx.expand_dims(mx.moveaxis(array, axis, 0), list(range(1, rank - array.ndim + 2)))


def _summed_to(gradient: mx.array, argument: mx.array) -> mx.array:
    if gradient.shape != argument.shape:
        extra = gradient.ndim - argument.ndim
        axes = [*range(extra), *(extra + i for i, n in enumerate(argument.shape) if n == 1)]
        if mx.default_device() == mx.cpu:
            # The CPU adds one element at a time, and in float32 is 4% out after four million.
            gradient = _folded(gradient, axes).astype(mx.float64)
        gradient = gradient.sum(axes).reshape(argument.shape)
    return gradient.astype(argument.dtype)


def _folded(gradient: mx.array, axes: Sequence[int]) -> mx.array:
    """The sum of 16 slabs, which vectorises and rounds little, and leaves less for float64."""
    axis = next((i for i in axes if gradient.shape[i] % 16 == 0), None)
    if axis is None or gradient.size < 2**14:
        return gradient
    return mx.unflatten(gradient, axis, (16, -1)).sum(axis)
