"""Running a program in float32 or float64 with IEEE operations only, the same on every machine.

Division, exp and log round as badly as a GPU's do, so that a form which passes here passes there.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..algebra.precise import as_float
from .expansions import SPECIAL_FUNCTIONS, expansion
from .program import Node, Precision, Program

Array = NDArray[Any]
_LOG2_E = 1.4426950408889634

_IEEE: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "rint": np.rint,
    "where": np.where,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "ge": np.greater_equal,
    "gt": np.greater,
    "full": lambda like, value: np.full_like(like, value),
    "detach": lambda x: x,
    "exponent": lambda x: (np.frexp(x)[1] - 1).astype(x.dtype),
    "exp2i": lambda n: np.ldexp(np.ones_like(n), np.nan_to_num(n).clip(-4096, 4096).astype(int)),
}


class Emulator:
    """Arguments for a batch of points, and every node computed on them so far."""

    def __init__(
        self,
        precision: Precision,
        arguments: Mapping[str, ArrayLike],
        fuses: bool = False,
        flushes: bool = True,
    ) -> None:
        self.precision = precision
        self._flushes = flushes and precision is Precision.SINGLE
        self._fuses = fuses and precision is Precision.SINGLE
        self._type = np.dtype(precision.value).type
        with np.errstate(all="ignore"):
            self._arguments = {k: np.asarray(v).astype(self._type) for k, v in arguments.items()}
        self._known: dict[Node, Array] = {}

    def __call__(self, node: Node) -> Array:
        with np.errstate(all="ignore"):
            return self._value(node)

    def _value(self, node: Node) -> Array:
        if node not in self._known:
            self._known[node] = self._compute(node, *map(self._value, node.args))
        return self._known[node]

    def _compute(self, node: Node, *operands: Array) -> Any:
        op = node.op
        if self._fuses and op in ("add", "sub") and node.args[1].op == "mul":
            a, b = (self._value(factor).astype(np.float64) for factor in node.args[1].args)
            return _IEEE[op](operands[0], a * b).astype(self._type)
        if op in _IEEE:
            return _IEEE[op](*operands)
        if op == "argument":
            return self._arguments[node.data]
        if op == "constant":
            return self._type(as_float(node.data))
        if op == "reciprocal":
            return self._flushed(1 / self._flushed(operands[0]))
        if op == "div":
            # A multiplication by the reciprocal, scaled so that the reciprocal stays normal.
            mantissa, exponent = np.frexp(operands[1])
            return self._flushed(np.ldexp(operands[0] * (0.5 / mantissa), 1 - exponent))
        if op == "sigmoid":
            return self._flushed(1 / (1 + self._exp(-operands[0])))
        if op == "exp":
            return self._exp(operands[0])
        routine = expansion(op) if op in SPECIAL_FUNCTIONS else node.data
        return run(routine[self.precision], self.precision, *operands)[0]

    def _flushed(self, value: Array) -> Array:
        if not self._flushes:
            return value
        return np.where(np.abs(value) < np.finfo(self._type).tiny, value * 0, value)

    def _exp(self, x: Array) -> Array:
        if self.precision is Precision.SINGLE:  # as 2**(x * log2(e)), with the product rounded
            x = (x * self._type(_LOG2_E)).astype(np.float64) / _LOG2_E
        (wide,) = run(expansion("exp").double, Precision.DOUBLE, x)
        return self._flushed(wide.astype(self._type))


def run(program: Program, precision: Precision, *arguments: ArrayLike) -> list[Array]:
    """A routine's body. The backends that expand special functions fuse their multiply-adds."""
    emulator = Emulator(precision, dict(zip(program.arguments, arguments, strict=True)), fuses=True)
    return [emulator(output) for output in program.outputs]
