"""RANI. The formula and its published constants are from Nikki Rani's rani library."""

from sympy import Abs, Max, Piecewise, exp, oo

from symact import Param, activation, claims


@activation(
    class_name="RANI",
    positional=True,
    aliases={"init_rani_network": "init_network"},
    self_normalizing=True,
    # What the rani library says of it. The last two are false at the published constants.
    claims=[
        claims.continuous(),
        claims.limit(-oo, lambda alpha, lam: -lam * alpha),
        claims.lipschitz(lambda alpha, lam: lam * Max(1, alpha)),
        claims.operations(at=1, multiplications=3, additions=2, divisions=1),
        claims.normalizes(),
        claims.attracts(),
    ],
)
def rani(x, alpha=Param(1.6733, positive=True), lam=Param(1.0507, positive=True)):
    """Rational above zero, and exponential below."""
    return Piecewise(
        (lam * x * (1 + alpha * Abs(x)) / (1 + Abs(x)), x >= 0),
        (lam * alpha * (exp(x) - 1), True),
    )
