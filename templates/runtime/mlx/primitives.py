"""Operations whose built-in forms have too little range, or are slow on CPU."""

import math

import mlx.core as mx

_WORTH_VECTORISING = 4096


def exp(x: mx.array) -> mx.array:
    """On CPU, `mx.exp` in float32 overflows from 88, and is slower than a power."""
    return mx.exp(x) if x.dtype == mx.float64 else mx.power(math.e, x)


def where(condition: mx.array, then: mx.array | float, otherwise: mx.array | float) -> mx.array:
    """`mx.where`, in a form that the C++ compiler behind MLX's CPU kernels vectorises.

    GCC moves the arithmetic of each side into a branch, which is then mispredicted for every other
    element. It cannot if the condition needs both sides, here through a test that is never true.
    """
    if condition.size >= _WORTH_VECTORISING and mx.default_device() == mx.cpu:
        sides = [side for side in (then, otherwise) if isinstance(side, mx.array)]
        never = sum(sides[1:], sides[0]) > math.inf
        # A condition that several kernels share is stored, and GCC does not vectorise stored bools.
        condition = mx.not_equal(condition.astype(mx.float32), never)
    return mx.where(condition, then, otherwise)
