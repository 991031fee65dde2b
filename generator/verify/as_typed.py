"""The formula as typed, in PyTorch: what a user would get without symact."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy as sp
import torch
from sympy import Basic
from sympy.logic.boolalg import BooleanAtom
from torch import Tensor

from ..algebra.trees import subexpressions
from ..model import Activation


def _piecewise(*pairs: tuple[Tensor, Tensor]) -> Tensor:
    result = torch.tensor(torch.nan)
    for piece, condition in reversed(pairs):
        result = torch.where(condition, piece, result)
    return result


_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in ("exp", "log", "tanh", "sinh", "cosh", "sign")},
    **{name: getattr(torch, name) for name in ("erf", "erfc", "sin", "cos", "atan", "sigmoid")},
    "Abs": torch.abs,
    "softplus": torch.nn.functional.softplus,
    "Add": lambda *terms: reduce(operator.add, terms),
    "Mul": lambda *factors: reduce(operator.mul, factors),
    "Pow": operator.pow,
    "Max": lambda *sides: reduce(torch.maximum, sides),
    "Min": lambda *sides: reduce(torch.minimum, sides),
    "Heaviside": lambda u, at_zero: torch.where(u == 0, at_zero, (u > 0).to(u.dtype)),
    "ExprCondPair": lambda *pair: pair,
    "Piecewise": _piecewise,
    "And": lambda *tests: reduce(operator.and_, tests),
    "Or": lambda *tests: reduce(operator.or_, tests),
    "Not": operator.invert,
    "ITE": torch.where,
    "StrictLessThan": torch.lt,
    "LessThan": torch.le,
    "Equality": torch.eq,
    "StrictGreaterThan": torch.gt,
    "GreaterThan": torch.ge,
    "Unequality": torch.ne,
}


def as_typed(activation: Activation) -> Callable[..., Tensor]:
    """A function of the definition's arguments, by keyword, for one-dimensional inputs."""

    def evaluate(**given: Any) -> Tensor:
        x = given[activation.inputs[0].name]
        known: dict[Basic, Any] = {}
        for a in activation.arguments:
            value = given.get(a.name, a.default)
            value = value if isinstance(value, Tensor) else torch.tensor(value, dtype=x.dtype)
            columns = value.reshape(-1, len(a.symbols)).unbind(1)
            known.update(zip(a.symbols, columns, strict=True))
        for node in subexpressions(activation.formula):
            if isinstance(node, BooleanAtom):
                known[node] = torch.tensor(bool(node))
            elif isinstance(node, sp.Expr) and node.is_number:
                known[node] = torch.tensor(float(node), dtype=torch.float64)
            elif node.args:
                known[node] = _OPERATIONS[type(node).__name__](*(known[a] for a in node.args))
        return known[activation.formula].to(x.dtype).expand_as(x)

    return evaluate
