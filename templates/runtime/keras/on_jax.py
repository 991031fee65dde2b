"""JAX's operations, and JAX as a `chain_rule.Framework`."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jax.scipy import special

from ..chain_rule import Array, Function, Partials, pushed

float32, float64 = jnp.float32, jnp.float64
abs, sqrt, exp, log, expm1, power = jnp.abs, jnp.sqrt, jnp.exp, jnp.log, jnp.expm1, jnp.power
sinh, cosh, sin, cos, atan = jnp.sinh, jnp.cosh, jnp.sin, jnp.cos, jnp.arctan
sigmoid, erfc, where = jax.nn.sigmoid, special.erfc, jnp.where
constant, cast, reshape, repeat = jnp.asarray, jnp.astype, jnp.reshape, jnp.repeat


def widened(arrays: Sequence[Array]) -> list[Array]:
    return [cast(x, float64 if x.dtype == float64 else float32) for x in arrays]


def shaped_as(result: Array, inputs: Sequence[Array]) -> Array:
    return jnp.broadcast_arrays(cast(result, inputs[0].dtype), *inputs)[0]


def with_partials(function: Function, partials: Callable[..., Partials]) -> Function:
    custom = jax.custom_jvp(function)

    def jvp(arguments: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
        given = [None if isinstance(t, SymbolicZero) else widened([t])[0] for t in tangents]
        # The checkpoint makes a backward pass keep the arguments, and not every partial.
        found = jax.checkpoint(lambda a, t: pushed(partials(*a), t))(arguments, given)
        results = custom(*arguments)
        return results, [
            cast(found[i], y.dtype) if i in found else jnp.zeros_like(y)
            for i, y in enumerate(results)
        ]

    custom.defjvp(jvp, symbolic_zeros=True)
    return jax.jit(custom)
