"""RaLU and RaGLU. The formulas are from Ömer Faruk Solmaz's raglu library."""

from symact import activation, claims


@activation(
    class_name="RaLU",
    aliases={"fused_pure_rational": "ralu", "mlx_pure_rational": "mlx.ralu"},
    claims=[
        claims.derivative(lambda x: (x**4 + 8 * x**2 + 3) / (x**2 + 3) ** 2),
        claims.odd(),
        claims.slope_between(1 / 3, 13 / 12),
    ],
)
def ralu(x):
    """The rational linear unit: odd, smooth, and close to x far from zero."""
    return (x**3 + x) / (x**2 + 3)


@activation(
    class_name="RaGLU",
    aliases={"fused_pure_rational_glu": "raglu", "mlx_pure_rational_glu": "mlx.raglu"},
)
def raglu(gate, val):
    """A gated linear unit whose gate is RaLU."""
    return ralu(gate) * val
