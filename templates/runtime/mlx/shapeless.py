"""Inside `mx.compile(shapeless=True)`, which refuses custom functions and slices."""

from itertools import chain

import mlx.core as mx

from ..arguments import channel_shape
from ..chain_rule import Maths
from .autodiff import shaped_as, widened


def value(maths: Maths, *arguments: mx.array) -> mx.array:
    """The activation in plain operations, which MLX may go on to differentiate."""
    wide = widened(arguments)
    result = maths.traceable(*wide) if maths.traceable else _taylor(maths, wide)
    return shaped_as(result, arguments[: len(maths.spec.inputs)])


def halves(packed: mx.array, axis: int, layout: str | None) -> list[mx.array]:
    """The gate and the value, each as a sum over the pair in which the other is masked."""
    axis %= packed.ndim
    pairs = mx.unflatten(packed, axis, (-1, 2) if layout == "interleaved" else (2, -1))
    axis += layout == "interleaved"
    is_gate = mx.arange(2).reshape(channel_shape(pairs.shape, axis)) == int(layout == "gate_last")
    return [mx.where(mask, pairs, 0).sum(axis) for mask in (is_gate, ~is_gate)]


def _taylor(maths: Maths, arguments: list[mx.array]) -> mx.array:
    """The value plus terms that are zero, but have the right first and second derivatives."""
    fixed = [mx.stop_gradient(argument) for argument in arguments]
    steps = [mx.where(mx.isfinite(a), v - a, 0.0) for v, a in zip(arguments, fixed, strict=True)]
    linear = (steps[i] * _finite(slope) for i, slope in enumerate(maths.slopes(*fixed)))
    quadratic = (
        steps[i] * steps[j] * _finite(curvature / 2 if i == j else curvature)
        for (i, j), curvature in zip(maths.pairs, maths.curvatures(*fixed), strict=True)
    )
    return sum(chain(linear, quadratic), maths.value(*fixed))


def _finite(factor: mx.array) -> mx.array:
    """So that a derivative that overflows does not make the value NaN."""
    largest = mx.finfo(factor.dtype).max
    return mx.where(mx.isnan(factor), 0.0, mx.clip(factor, -largest, largest))
