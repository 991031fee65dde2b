"""Operations whose built-in forms have too little range."""

import math

import mlx.core as mx


def exp(x: mx.array) -> mx.array:
    """On CPU, `mx.exp` in float32 overflows from 88, and is slower than a power."""
    return mx.exp(x) if x.dtype == mx.float64 else mx.power(math.e, x)
