"""What a backend declares."""

from collections.abc import Mapping
from dataclasses import dataclass

OPERATORS = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "neg": "-{0}",
    "reciprocal": "1.0 / {0}",
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "eq": "{0} == {1}",
    "ne": "{0} != {1}",
    "ge": "{0} >= {1}",
    "gt": "{0} > {1}",
}


def functions(module: str, *names: str) -> dict[str, str]:
    """Spellings for one-argument operations that `module` has under the same name."""
    return {name: f"{module}.{name}({{0}})" for name in names}


@dataclass(frozen=True)
class Backend:
    name: str
    # Operation -> format. A special function left out is expanded into simpler operations.
    spellings: Mapping[str, str]
    # The test that its operand is float64, for code that differs by precision.
    is_double: str
    # Names that the generated module uses, which a local variable must not hide.
    reserved: frozenset[str]
    constant: str = "{}"
    decorator: str = ""
    # The backend whose functions dispatch to this one, if it has no interface of its own.
    host: str | None = None
    # Whether it also gets the forward that a framework may differentiate.
    traces: bool = False
    # Whether it has kernels for 16-bit inputs alone, which may use cheaper slopes.
    uses_half_slopes: bool = False
