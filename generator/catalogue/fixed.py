"""Activations with nothing to learn."""

from sympy import Abs, Max, Piecewise, sqrt

from symact import activation, clamp


@activation(class_name="ReLU2")
def relu2(x):
    """Squared ReLU."""
    return Max(x, 0) ** 2


@activation
def squareplus(x, b=4):
    """An algebraic stand-in for softplus."""
    return (x + sqrt(x**2 + b)) / 2


@activation(class_name="ISRLU")
def isrlu(x, alpha=1):
    """The inverse square root linear unit."""
    return Piecewise((x, x >= 0), (x / sqrt(1 + alpha * x**2), True))


@activation(class_name="SmeLU")
def smelu(x, beta=1):
    """ReLU with its corner rounded by a parabola between -beta and beta."""
    return Piecewise((0, x <= -beta), ((x + beta) ** 2 / (4 * beta), x < beta), (x, True))


@activation
def softsign(x):
    """A rational stand-in for tanh."""
    return x / (1 + Abs(x))


@activation
def hardswish(x):
    """MobileNetV3's piecewise stand-in for SiLU."""
    return x * clamp(x + 3, 0, 6) / 6
