"""PyTorch operations, for every device and for tracing."""

from .table import OPERATORS, Backend, functions

BACKEND = Backend(
    name="torch",
    spellings={
        **OPERATORS,
        **functions("torch", "abs", "sqrt", "reciprocal", "exp", "log", "expm1", "log1p"),
        **functions("torch", "sigmoid", "tanh", "erf", "erfc", "sin", "cos", "atan"),
        "pow": "torch.pow({0}, {1})",
        "where": "torch.where({0}, {1}, {2})",
        "full": "torch.full_like({0}, {1})",
        "detach": "{0}.detach()",
    },
    is_double="{0}.dtype == torch.float64",
    reserved=frozenset({"torch"}),
    traces=True,
)
