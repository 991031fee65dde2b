"""One activation's generated maths, and what an engine must offer to run it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Protocol

from torch import Tensor

from ..spec import Spec

# The generated package that this copy of the runtime belongs to.
PACKAGE = __name__.rsplit(".", 3)[0]

# A coefficient vector as a caller gives it.
Coefficients = Tensor | Sequence[float]
# A parameter as an engine gets it: a tensor whose G * K values lie group by group, on the
# inputs' device and in any floating dtype, or the K numbers themselves.
Parameter = Tensor | tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Formula:
    """The functions take tensors of one dtype, float32 or float64, that broadcast together."""

    spec: Spec
    value: Callable[..., Tensor]
    # One result for each input and coefficient.
    slopes: Callable[..., tuple[Tensor, ...]]
    # One result for each pair of indices into `slopes`. The other second derivatives are zero.
    curvatures: Callable[..., tuple[Tensor, ...]]
    pairs: tuple[tuple[int, int], ...]
    # `value` in operations that exporters keep accurate.
    portable: Callable[..., Tensor]
    # The same function, where the generator found a framework's derivatives of it accurate.
    traceable: Callable[..., Tensor] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return formula_named, (self.spec.name,)


@cache
def formula_named(name: str) -> Formula:
    names = import_module(f"{PACKAGE}._specs").SPECS
    if name not in names:
        raise ValueError(f"{PACKAGE} has no activation {name!r}; it has {', '.join(names)}")
    return import_module(f"{PACKAGE}._torch.{name}")._FORMULA


class Engine(Protocol):
    """Runs one formula on plain tensors that dispatch has checked.

    The inputs have one shape and one device, and may have any strides. `groups` divides
    `shape[dim]`, and each parameter has 1 group or that many. `dim` is not negative.
    """

    def forward(
        self,
        inputs: Sequence[Tensor],
        parameters: Sequence[Parameter],
        settings: Sequence[float],
        dim: int,
        groups: int,
    ) -> Tensor:
        """The value, in the inputs' promoted dtype and the first input's memory format."""

    def backward(
        self,
        grad: Tensor,
        inputs: Sequence[Tensor],
        parameters: Sequence[Parameter],
        settings: Sequence[float],
        dim: int,
        groups: int,
        needed: Sequence[bool],
        into: Sequence[Tensor] | None = None,
    ) -> list[Tensor | None]:
        """The gradient of each input and then each parameter, in its shape and dtype.

        It is None where not `needed`. With `into`, the inputs' gradients are written to those
        tensors, which may be strided views of one packed gradient.
        """
