"""TensorFlow's operations, and TensorFlow as a `chain_rule.Framework`."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import tensorflow as tf

from ..chain_rule import Array, Function, Partials, pulled

float32, float64 = tf.float32, tf.float64
abs, sqrt, exp, log, expm1 = tf.abs, tf.sqrt, tf.exp, tf.math.log, tf.math.expm1
sinh, cosh, sin, cos, atan = tf.sinh, tf.cosh, tf.sin, tf.cos, tf.atan
sigmoid, erfc = tf.sigmoid, tf.math.erfc
constant, cast, reshape, repeat = tf.constant, tf.cast, tf.reshape, tf.repeat


def _typed(a: Array, b: Array) -> tuple[Array, Array]:
    """TensorFlow would make a leading number float32."""
    return (a if tf.is_tensor(a) else constant(a, b.dtype)), b


def power(base: Array, exponent: Array) -> Array:
    return tf.pow(*_typed(base, exponent))


def where(condition: Array, then: Array, otherwise: Array) -> Array:
    return tf.where(condition, *_typed(then, otherwise))


def widened(arrays: Sequence[Array]) -> list[Array]:
    return [cast(x, float64 if x.dtype == float64 else float32) for x in arrays]


def shaped_as(result: Array, inputs: Sequence[Array]) -> Array:
    result = cast(result, inputs[0].dtype)
    known = reduce(tf.broadcast_static_shape, (x.shape for x in inputs))
    if known.is_fully_defined() and result.shape == known:
        return result
    shape = reduce(tf.broadcast_dynamic_shape, map(tf.shape, inputs))
    return tf.ensure_shape(tf.broadcast_to(result, shape), known)


def with_partials(function: Function, partials: Callable[..., Partials]) -> Function:
    @tf.custom_gradient
    def custom(*arguments: Array) -> tuple[Any, Callable[..., Any]]:
        def backward(*gradients: Array | None) -> list[Array | None]:
            # An unused result has no gradient, and a gathered one has a sparse gradient.
            dense = [g if g is None else widened([tf.convert_to_tensor(g)])[0] for g in gradients]
            # Copied into this graph, since the next derivative's graph can reach only one back.
            found = pulled(partials(*map(tf.identity, arguments)), dense)
            return [
                _summed_to(found[i], x) if i in found else None for i, x in enumerate(arguments)
            ]

        # Stopped, so that a tape does not keep the intermediate results.
        return function(*map(tf.stop_gradient, arguments)), backward

    return custom


def _summed_to(gradient: Array, argument: Array) -> Array:
    if not (argument.shape.is_fully_defined() and gradient.shape == argument.shape):
        shape = tf.shape(argument)
        axes, _ = tf.raw_ops.BroadcastGradientArgs(s0=shape, s1=tf.shape(gradient))
        if argument.shape.rank != 0:
            # The CPU adds rows one at a time, and in float32 is 0.3% out after half a million.
            gradient = cast(gradient, float64)
        gradient = tf.reshape(tf.reduce_sum(gradient, axes), shape)
    return cast(gradient, argument.dtype)
