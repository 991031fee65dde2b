"""How large a formula may be. Each limit is far above real use, and below where SymPy stalls."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from sympy import Basic

from .errors import SymactError

MAX_OPERATIONS = 1000
# With each repeated subexpression counted every time.
MAX_WRITTEN_OUT = 20000
MAX_DEGREE = 64
MAX_COEFFICIENTS = 48
MAX_PIECES = 128

# Of SymPy's functions, while the formula is being built. A few seconds' worth.
MAX_CALLS = 6_000_000

SIMPLIFY = "simplify the formula, or apply it as several activations in turn"


@contextmanager
def bounded_work(name: str) -> Iterator[None]:
    """SymPy can take hours just to build a deeply nested formula, before its size can be seen."""
    calls = count()

    def on_event(frame: object, event: str, argument: object) -> None:
        if event == "call" and next(calls) > MAX_CALLS:
            cause = f"{name} is too large or too deeply nested: SymPy's work passed the limit"
            raise SymactError(cause, SIMPLIFY)

    if sys.getprofile() is not None:  # a profiler has the hook
        yield
        return
    sys.setprofile(on_event)
    try:
        yield
    finally:
        sys.setprofile(None)


def check_size(name: str, nodes: Sequence[Basic]) -> None:
    """`nodes` is every distinct subexpression, operands first."""
    written: dict[Basic, int] = {}
    degrees: dict[Basic, float] = {}
    for node in nodes:
        written[node] = max(len(node.args) - 1, 0) + sum(written[arg] for arg in node.args)
        inner = [degrees[arg] for arg in node.args]
        if node.is_Pow and node.exp.is_Rational:
            degrees[node] = inner[0] * abs(float(node.exp))
        else:
            degrees[node] = float(node.is_Symbol) + (
                sum(inner) if node.is_Mul else max(inner, default=0)
            )
    operations = sum(max(len(node.args) - 1, 1) for node in nodes if node.args)
    for size, limit, what in (
        (operations, MAX_OPERATIONS, "operations"),
        (written[nodes[-1]], MAX_WRITTEN_OUT, "operations when written out"),
        (max(degrees.values()), MAX_DEGREE, "as its degree"),
    ):
        if size > limit:
            raise SymactError(f"{name} has {size:.6g} {what}, and the limit is {limit}", SIMPLIFY)
