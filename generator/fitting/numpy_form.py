"""A formula as typed, run in NumPy with no care for floating point."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sympy import Expr, Symbol, lambdify

Array = NDArray[Any]
_OWN = {"sigmoid": special.expit, "softplus": lambda u: np.logaddexp(u, 0)}


def in_numpy(formula: Expr, symbols: Sequence[Symbol]) -> Callable[..., Array]:
    """A function of `symbols`, whose result has the shape of the first."""
    function = lambdify(symbols, formula, [_OWN, "scipy", "numpy"], dummify=True, cse=True)

    def evaluate(*values: Any) -> Array:
        with np.errstate(all="ignore"):
            return np.broadcast_to(function(*values), np.shape(values[0]))

    return evaluate
