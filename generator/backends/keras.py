"""The operations of whichever framework Keras runs on."""

from .table import OPERATORS, Backend, functions

BACKEND = Backend(
    name="keras",
    # Left out: tanh, 3.5 ulp out in XLA; log1p, 117 ulp out in its float64; and erf, which in
    # TensorFlow's float64 is NaN at infinity.
    spellings={
        **OPERATORS,
        **functions("ops", "abs", "sqrt", "exp", "log", "expm1", "sigmoid", "erfc"),
        **functions("ops", "sinh", "cosh", "sin", "cos", "atan"),
        "pow": "ops.power({0}, {1})",
        "where": "ops.where({0}, {1}, {2})",
        "full": "ops.constant({1}, {0}.dtype)",
    },
    is_double="{0}.dtype == ops.float64",
    reserved=frozenset({"ops"}),
)
