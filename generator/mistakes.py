"""Turning what goes wrong in a user's file into a message with a line, a cause and a fix."""

import ast
import inspect
import re
import textwrap
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import sympy

from .errors import Location, SymactError

_USE_SYMPY = "import the function from sympy, as in `from sympy import exp`"
_USE_PIECEWISE = "write Piecewise((a, x > 0), (b, True)), and join conditions with & or |"
_CARET = ("^ is not a power in Python", "write x**2")

# Patterns for the error's message and for the line that raised it, then the cause and the fix.
_KNOWN = [
    (r"for \^|Xor|Boolean", r"\^", *_CARET),
    (
        "truth value",
        r"\b(np|numpy)\.",
        "a numpy function cannot take a symbol",
        "use SymPy's Max, Min or Piecewise",
    ),
    (
        "truth value",
        r"\b(max|min)\(",
        "Python's max() and min() cannot compare symbols",
        "use SymPy's Max and Min",
    ),
    (
        "truth value",
        "",
        "a Python `if`, `and`, `or` or chained comparison cannot test a symbol",
        _USE_PIECEWISE,
    ),
    (
        "Relational|StrictGreaterThan|StrictLessThan|GreaterThan|LessThan|for [&|]",
        "",
        "a comparison is not a number, and & binds more tightly than < does",
        "write Piecewise((a, (x > 0) & (x < 1)), (b, True))",
    ),
    ("", r"Piecewise\(\[", "Piecewise takes its pairs one by one, not as a list", _USE_PIECEWISE),
    ("integer", r"range\(", "a setting is a symbol here, not a count", "use a plain number"),
    ("recursion", "", "the formula calls itself", "name it apart from the SymPy function it uses"),
    ("ufunc", "", "a numpy function cannot take a symbol", _USE_SYMPY),
    ("Tensor", "", "a torch function cannot take a symbol", _USE_SYMPY),
    ("", r"\b(torch|F)\.\w", "a torch function cannot take a symbol", _USE_SYMPY),
    ("to float|to int", "", "a math function, float() or int() cannot take a symbol", _USE_SYMPY),
]


@contextmanager
def explained(file: str, tracing: Location | None = None) -> Iterator[None]:
    """Report any exception at the last line of `file` that it passed through."""
    try:
        yield
    except SymactError:
        raise
    except SyntaxError as error:
        where = Location(error.filename or file, error.lineno or 1)
        fix = "write valid Python in UTF-8: 2*x, x**2, a plain - for minus, and lam for lambda"
        raise SymactError(error.msg, fix, where) from None
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        where = Location(file, frames[-1].lineno or 1) if frames else tracing or Location(file, 1)
        line = (frames[-1].line or "") if frames else ""
        for message, code, cause, fix in _KNOWN if tracing else []:
            if re.search(message, str(error)) and (re.search(code, line) or (message and not line)):
                raise SymactError(cause, fix, where) from None
        fix = _import_advice(error.name or "") if isinstance(error, NameError) else ""
        raise SymactError(f"{type(error).__name__}: {error}", fix, where) from None


def _import_advice(name: str) -> str:
    if name in ("activation", "Param", "sigmoid", "softplus", "clamp", "claims"):
        return f"add `from symact import {name}`"
    if hasattr(sympy, name):
        return f"add `from sympy import {name}`"
    return "check the spelling, or make it an argument; for e**x, write exp(x)"


def reject_silent_mistakes(formula: Callable[..., Any], symbols: Collection[str]) -> None:
    """Refuse Python that would run without complaint and mean something else, as `x == 0` does."""
    try:
        lines, first = inspect.getsourcelines(formula)
        tree = ast.parse(textwrap.dedent("".join(lines)))
    except (OSError, SyntaxError):  # typed at a prompt, or a lambda in the middle of a statement
        return
    if not isinstance(function := tree.body[0], ast.FunctionDef):
        return

    def symbolic(node: ast.AST) -> bool:
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "len":
            return False
        if isinstance(node, ast.Name):
            return node.id in symbols
        return any(map(symbolic, ast.iter_child_nodes(node)))

    for node in ast.walk(ast.Module(function.body, [])):
        where = Location(formula.__code__.co_filename, first + getattr(node, "lineno", 1) - 1)
        if isinstance(node, ast.If | ast.IfExp | ast.While) and symbolic(node.test):
            raise SymactError("a Python `if` cannot test a symbol", _USE_PIECEWISE, where)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitXor):
            raise SymactError(*_CARET, where)
        equality = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.NotEq)
        if equality and symbolic(node):
            cause = "== and != compare how expressions are written, not their values"
            raise SymactError(cause, "write Eq(x, 0) or Ne(x, 0), from sympy", where)
