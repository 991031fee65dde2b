"""RANI. The formula and its published constants are from Nikki Rani's rani library."""

from sympy import Abs, Piecewise, exp

from symact import Param, activation


@activation(
    class_name="RANI",
    positional=True,
    aliases={"init_rani_network": "init_network"},
    self_normalizing=True,
)
def rani(x, alpha=Param(1.6733, positive=True), lam=Param(1.0507, positive=True)):
    """Rational above zero, and exponential below."""
    return Piecewise(
        (lam * x * (1 + alpha * Abs(x)) / (1 + Abs(x)), x >= 0),
        (lam * alpha * (exp(x) - 1), True),
    )
