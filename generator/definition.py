"""What a user writes: `@activation` and `Param`."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, overload

from .algebra.numbers import exact, exact_floats
from .claims import Claim
from .errors import Location


@dataclass(frozen=True, eq=False)
class Param:
    """A learnable scalar, or a vector of coefficients, with its initial value.

    Args:
        learnable: False stores it as a buffer.
        shared: keep one set however many groups a module has.
        positive: an assumption for proofs. The code stays right if training breaks it.
        shape: the stored shape, with -1 for the groups, to match another library's checkpoints.
    """

    default: Any
    _: KW_ONLY
    learnable: bool = True
    shared: bool = False
    positive: bool = False
    shape: tuple[int, ...] | None = None


@dataclass(frozen=True, eq=False)
class Definition:
    """A formula with its options. Calling it gives the SymPy expression, so definitions compose.

    Args:
        class_name: the module's name; by default the function's, in CamelCase.
        positional: let the module take initial values without keywords.
        aliases: other exported names, each mapped to the name that it stands for.
        presets: named initial values, chosen with `init=`.
        self_normalizing: add a preset of that name, solved so that a standard normal input gives
            mean 0 and variance 1. True, or the names of the two parameters to solve for.
        claims: statements from `symact.claims`, for the proof to judge.
        dim: the default axis along which parameters are grouped.
        num_groups: the default number of groups.
        domain: `(low, high)`, for a formula that is only meant for part of the line.
    """

    formula: Callable[..., Any]
    _: KW_ONLY
    class_name: str | None = None
    positional: bool = False
    aliases: Mapping[str, str] = field(default_factory=dict)
    presets: Mapping[str, Any] = field(default_factory=dict)
    self_normalizing: bool | tuple[str, str] = False
    claims: Sequence[Claim] = ()
    dim: int = -1
    num_groups: int = 1
    domain: tuple[Any, Any] | None = None

    @property
    def name(self) -> str:
        return self.formula.__name__

    @property
    def location(self) -> Location:
        code = self.formula.__code__
        return Location(code.co_filename, code.co_firstlineno)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        bound = inspect.signature(self.formula).bind(*args, **kwargs)
        bound.apply_defaults()
        values = {name: _as_sympy(value) for name, value in bound.arguments.items()}
        bound.arguments.update(values)
        with exact_floats():
            return exact(self.formula(*bound.args, **bound.kwargs))


def _as_sympy(value: Any) -> Any:
    if isinstance(value, Param):
        return _as_sympy(value.default)
    if isinstance(value, list | tuple):
        return [exact(item) for item in value]
    return exact(value)


_collectors: list[list[Definition]] = []


@contextmanager
def collecting() -> Iterator[list[Definition]]:
    """Gather every definition made inside the block, even one whose name is later reused."""
    _collectors.append([])
    try:
        yield _collectors[-1]
    finally:
        _collectors.pop()


@overload
def activation(formula: Callable[..., Any], /, **options: Any) -> Definition: ...
@overload
def activation(**options: Any) -> Callable[[Callable[..., Any]], Definition]: ...
def activation(formula: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Mark a SymPy formula as an activation. `Definition` lists the options."""
    if formula is None:
        return lambda formula: activation(formula, **options)
    if not inspect.isfunction(formula):
        raise TypeError("@activation takes its options by keyword, as in class_name='Name'")
    definition = Definition(formula, **options)
    if _collectors:
        _collectors[-1].append(definition)
    return definition
