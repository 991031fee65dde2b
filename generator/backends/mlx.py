"""MLX operations, which `mx.compile` fuses."""

from .table import OPERATORS, Backend, functions

BACKEND = Backend(
    name="mlx",
    # MLX has no erfc, and on CPU its erf is inaccurate near 0 and its sigmoid uses the slow exp.
    spellings={
        **OPERATORS,
        **functions("mx", "abs", "sqrt", "log", "expm1", "log1p"),
        **functions("mx", "tanh", "sinh", "cosh", "sin", "cos"),
        **functions("primitives", "exp"),
        "atan": "mx.arctan({0})",
        "pow": "mx.power({0}, {1})",
        "where": "primitives.where({0}, {1}, {2})",
        "full": "mx.array({1}, {0}.dtype)",
        "detach": "mx.stop_gradient({0})",
    },
    is_double="{0}.dtype == mx.float64",
    reserved=frozenset({"mx", "primitives"}),
    traces=True,
)
