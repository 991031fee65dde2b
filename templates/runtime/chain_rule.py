"""Handing the generated derivatives to a framework, in place of those that it would take itself.

Each routine is stabilized on its own, and a framework that differentiated one would undo that. So
`value` is given `slopes` as its derivative, and `slopes` is given `curvatures`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from .spec import Spec

Array = Any
Function = Callable[..., Sequence[Array]]
# The partial derivatives that are not zero: (which result, which argument, its values).
Partials = Sequence[tuple[int, int, Array]]


@dataclass(frozen=True, eq=False)
class Maths:
    """The routines take the inputs, each coefficient, then the settings, all in one dtype."""

    spec: Spec
    value: Callable[..., Array]
    slopes: Function
    # One result for each pair of indices into `slopes`.
    curvatures: Function
    pairs: tuple[tuple[int, int], ...]
    traceable: Callable[..., Array] | None = None


class Framework(Protocol):
    """What a framework supplies. A module with these functions will do."""

    def widened(self, arrays: Sequence[Array]) -> list[Array]:
        """The arrays in the dtype that they are computed in, float32 or float64."""

    def shaped_as(self, result: Array, inputs: Sequence[Array]) -> Array:
        """The result in the dtype of the first input, and the shape that all broadcast to."""

    def with_partials(self, function: Function, partials: Callable[..., Partials]) -> Function:
        """An elementwise function whose derivatives the framework takes from `partials`.

        Its results have the first argument's dtype.
        """


def differentiable(maths: Maths, framework: Framework) -> Function:
    """`value` as a function with one result, which can be differentiated twice."""

    def elementwise(routine: Function, partials: Callable[..., Partials]) -> Function:
        def function(*arguments: Array) -> list[Array]:
            inputs = arguments[: len(maths.spec.inputs)]
            return [framework.shaped_as(y, inputs) for y in routine(*framework.widened(arguments))]

        return framework.with_partials(function, partials)

    def first(*arguments: Array) -> Partials:
        return [(0, i, slope) for i, slope in enumerate(slopes(*framework.widened(arguments)))]

    def second(*arguments: Array) -> Partials:
        found = zip(maths.pairs, curvatures(*arguments) if maths.pairs else (), strict=True)
        return [(*pair, c) for (i, j), c in found for pair in sorted({(i, j), (j, i)})]

    def third(*arguments: Array) -> Partials:
        raise NotImplementedError(f"{maths.spec.name} has first and second derivatives only")

    curvatures = elementwise(maths.curvatures, third)
    slopes = elementwise(maths.slopes, second)
    return elementwise(lambda *arguments: [maths.value(*arguments)], first)


def pushed(partials: Partials, tangents: Sequence[Array | None]) -> dict[int, Array]:
    """Forward mode: the tangent of each result that has one. None stands for zero."""
    totals: dict[int, Array] = {}
    for result, argument, partial in partials:
        if (tangent := tangents[argument]) is not None:
            term = partial * tangent
            totals[result] = totals[result] + term if result in totals else term
    return totals


def pulled(partials: Partials, gradients: Sequence[Array | None]) -> dict[int, Array]:
    """Reverse mode: the gradient of each argument that has one, not yet summed to its shape."""
    return pushed([(argument, result, p) for result, argument, p in partials], gradients)
