"""Activations with a few learnable parameters, stored as their first libraries store them."""

from sympy import Max, Piecewise, Rational, exp, log, sin

from symact import Param, activation, softplus


@activation(class_name="XIELU")
def xielu(
    x,
    alpha_p=Param(log(exp(Rational("0.8")) - 1)),
    alpha_n=Param(log(exp(Rational("0.3")) - 1)),
    beta=Param(0.5, learnable=False, shared=True),
    eps=Param(-1e-6, learnable=False, shared=True),
):
    """The activation of Apertus. `eps` is unused, and stored so that its checkpoints load."""
    p = softplus(alpha_p)
    n = beta + softplus(alpha_n)
    return Piecewise((p * x**2 + beta * x, x > 0), (n * (exp(x) - 1 - x) + beta * x, True))


@activation(class_name="StarReLU")
def star_relu(x, scale=Param(1.0), bias=Param(0.0)):
    """Squared ReLU with a learnable scale and bias, from MetaFormer."""
    return scale * Max(x, 0) ** 2 + bias


@activation(class_name="PolyReLU")
def poly_relu(x, weight=Param([1 / 3, 1 / 3, 1 / 3]), bias=Param(0.0)):
    """A learnable cubic in ReLU."""
    r = Max(x, 0)
    return weight[0] * r**3 + weight[1] * r**2 + weight[2] * r + bias


@activation(dim=1)
def snake(x, alpha=Param(1.0, positive=True, shape=(1, -1, 1))):
    """A periodic activation for audio, with a learnable frequency."""
    return x + sin(alpha * x) ** 2 / (alpha + 1e-9)
