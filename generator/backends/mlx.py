"""MLX operations, which `mx.compile` fuses."""

from .table import OPERATORS, Backend, functions

BACKEND = Backend(
    name="mlx",
    # MLX has no erfc. On CPU its erf has no relative accuracy near 0, and its expm1 is slow.
    spellings={
        **OPERATORS,
        **functions("mx", "abs"),
        **functions("primitives", "sqrt", "exp", "log", "log1p", "sigmoid"),
        **functions("primitives", "tanh", "sinh", "cosh", "sin", "cos", "atan"),
        "pow": "primitives.power({0}, {1})",
        "where": "primitives.where({0}, {1}, {2})",
        "full": "mx.array({1}, {0}.dtype)",
        "detach": "mx.stop_gradient({0})",
    },
    is_double="{0}.dtype == mx.float64",
    reserved=frozenset({"mx", "primitives"}),
    traces=True,
)
