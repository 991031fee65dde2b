"""Program -> SymPy, so that a proof covers the code that is emitted."""

from collections.abc import Callable, Mapping

import sympy as sp
from sympy import Expr

from ..algebra import functions as f
from .program import COMPARISONS, Node, Program, in_order
from .series import T

_MEANINGS: dict[str, Callable[..., Expr]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "pow": lambda a, b: a**b,
    "neg": lambda a: -a,
    "reciprocal": lambda a: 1 / a,
    "full": lambda like, value: value,
    "detach": lambda a: a,
    "where": f.Where,
    "sign": f.sgn,
    "finite": lambda a: a,
    # Any power of two would do, since `unshrink` cancels it. This one shows that it does.
    "shrink": lambda a: sp.S.Half,
    "unshrink": lambda a: sp.S(2),
    "abs": lambda a: sp.Abs(a, evaluate=False),
    **{op: getattr(sp, op) for op in ("sqrt", "exp", "log", "tanh", "sinh", "cosh")},
    **{op: getattr(sp, op) for op in ("erf", "sin", "cos", "atan")},
    **{op: getattr(f, op) for op in ("expm1", "log1p", "erfc", "sigmoid", "softplus")},
    **{COMPARISONS[kind.symbol]: kind for kind in f.CONDITIONS.values()},
}


def to_sympy(program: Program, symbols: Mapping[str, Expr]) -> list[Expr]:
    """The outputs in exact arithmetic. A series comes back as the function that it stands for."""
    exprs: dict[Node, Expr] = {}
    for node in in_order(program.outputs):
        operands = [exprs[arg] for arg in node.args]
        if node.op == "argument":
            exprs[node] = symbols[node.data]
        elif node.op == "constant":
            exprs[node] = node.data
        elif node.op == "call":
            exprs[node] = node.data.stands_for.xreplace({T: operands[0]})
        else:
            exprs[node] = _MEANINGS[node.op](*operands)
    return [exprs[output] for output in program.outputs]
