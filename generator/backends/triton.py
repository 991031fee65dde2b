"""Triton device functions, which the runtime's kernels call on each tile."""

from .table import OPERATORS, Backend, functions

BACKEND = Backend(
    name="triton",
    spellings={
        **OPERATORS,
        **functions("tl", "abs", "log"),
        **functions(
            "primitives", "reciprocal", "exp", "sqrt", "rsqrt", "rint", "exponent", "exp2i"
        ),
        # Triton's own minus subtracts from zero, which costs an instruction.
        "neg": "-1.0 * {0}",
        "div": "primitives.divide({0}, {1})",
        "where": "tl.where({0}, {1}, {2})",
        "full": "tl.full({0}.shape, {1}, {0}.dtype)",
    },
    is_double="{0}.dtype == tl.float64",
    reserved=frozenset({"triton", "tl", "primitives"}),
    decorator="@triton.jit",
    host="torch",
    uses_half_slopes=True,
)
