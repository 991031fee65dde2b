"""Numba functions of one element, which the runtime's loops inline and vectorise."""

from ..ir.hoist import hoisted
from .table import OPERATORS, Backend

# The special functions are left out: a call to the C library would stop a loop from vectorising.
_PRIMITIVES = ("sqrt", "rint", "exponent", "exp2i")


class _Numba(Backend):
    # For the template, which gives costly work on the parameters a function of its own.
    hoisted = staticmethod(hoisted)


BACKEND = _Numba(
    name="numba",
    spellings={
        **OPERATORS,
        **{name: f"{name}({{0}})" for name in ("abs", *_PRIMITIVES)},
        "reciprocal": "real(1.0) / {0}",
        "where": "where({0}, {1}, {2})",
        "full": "{1}",
    },
    is_double="isinstance({0}, float)",
    reserved=frozenset({"real", "type", "where", *_PRIMITIVES}),
    # Numba takes a bare constant as float64, and the arithmetic with it.
    constant="real({})",
    host="torch",
)
