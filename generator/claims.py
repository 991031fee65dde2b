"""Statements about an activation, for `@activation(claims=[...])`. The proof judges each one.

A value that depends on the arguments is a function of them, by name:
`lipschitz(lambda alpha, lam: lam * Max(1, alpha))`.
"""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Claim:
    kind: str
    values: tuple[Any, ...] = ()


def odd() -> Claim:
    """f(-x) = -f(x)."""
    return Claim("odd")


def even() -> Claim:
    """f(-x) = f(x)."""
    return Claim("even")


def continuous() -> Claim:
    return Claim("continuous")


def differentiable() -> Claim:
    """The value and the slope are continuous."""
    return Claim("differentiable")


def increasing() -> Claim:
    """The function never falls. It may be flat."""
    return Claim("increasing")


def between(low: Any, high: Any) -> Claim:
    """low <= f(x) <= high. Either may be infinite."""
    return Claim("between", (low, high))


def slope_between(low: Any, high: Any) -> Claim:
    return Claim("slope_between", (low, high))


def lipschitz(constant: Any) -> Claim:
    return Claim("lipschitz", (constant,))


def limit(at: Any, value: Any) -> Claim:
    """The function tends to `value` as x tends to `at`, which is `oo` or `-oo`."""
    return Claim("limit", (at, value))


def derivative(formula: Any) -> Claim:
    """The derivative with respect to the first input."""
    return Claim("derivative", (formula,))


def operations(at: Any, *, multiplications: int, additions: int, divisions: int) -> Claim:
    """What the formula as typed takes, on the piece that is live at the input `at`."""
    return Claim("operations", (at, multiplications, additions, divisions))


def normalizes() -> Claim:
    """At the defaults, a standard normal input gives mean 0 and variance 1, to three decimals."""
    return Claim("normalizes")


def attracts() -> Claim:
    """At the defaults, a deep network's activations are drawn to mean 0 and variance 1."""
    return Claim("attracts")
