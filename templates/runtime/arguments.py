"""Initial values and packed layouts, worked out on plain numbers and shapes for any framework."""

from collections.abc import Mapping, Sequence
from typing import Any

from .spec import Argument, Spec

LAYOUTS = ("gate_first", "gate_last", "interleaved")


def packed_slices(
    name: str, shape: Sequence[int | None], axis: int, layout: str | None
) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """The indices of the gate and of the value in a packed tensor."""
    if layout not in LAYOUTS:
        raise ValueError(f"{name}: layout must be one of {', '.join(LAYOUTS)}, not {layout!r}")
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"{name}: an input of shape {list(shape)} has no axis {axis}")
    length = shape[axis]
    if length is None or length % 2:
        raise ValueError(f"{name}: axis {axis} must have an even size, and has size {length}")
    gate, val = slice(None, length // 2), slice(length // 2, None)
    if layout == "gate_last":
        gate, val = val, gate
    elif layout == "interleaved":
        gate, val = slice(0, None, 2), slice(1, None, 2)
    leading = (slice(None),) * (axis % len(shape))
    return (*leading, gate), (*leading, val)


def channel_shape(shape: Sequence[int], axis: int) -> tuple[int, ...]:
    """The shape in which one value for each channel of the axis broadcasts against `shape`."""
    return (shape[axis], *[1] * (len(shape) - 1 - axis % len(shape)))


def initial_values(
    spec: Spec, given: Mapping[str, Any], init: str | None, num_groups: int
) -> dict[str, list[float]]:
    """What each parameter stores at first, group by group. A given value overrides the preset."""
    if not isinstance(num_groups, int) or num_groups < 1:
        raise ValueError(f"{spec.class_name}: num_groups must be 1 or more, not {num_groups!r}")
    chosen = {**spec.preset(init), **{name: v for name, v in given.items() if v is not None}}
    return {p.name: _for_groups(p, chosen[p.name], num_groups) for p in spec.parameters}


def _for_groups(parameter: Argument, value: Any, num_groups: int) -> list[float]:
    numbers, shape = _flattened(value.tolist() if hasattr(value, "tolist") else value)
    found, wanted = parameter.groups_in(shape), 1 if parameter.shared else num_groups
    if found not in (1, wanted):
        cause = "it is shared by all" if parameter.shared else f"num_groups is {num_groups}"
        raise ValueError(f"{parameter.name} has values for {found} groups, but {cause}")
    return numbers * (wanted // found)


def _flattened(value: Any) -> tuple[list[float], tuple[int, ...]]:
    if not isinstance(value, list | tuple):
        return [float(value)], ()
    rows = [_flattened(row) for row in value]
    shapes = {shape for _, shape in rows}
    if len(shapes) != 1:
        raise ValueError(f"initial values must fill a rectangle, and {value} does not")
    return [number for numbers, _ in rows for number in numbers], (len(rows), *shapes.pop())


def checked_settings(spec: Spec, settings: Sequence[Any]) -> list[float]:
    numbers = [float(value) for value in settings]
    for setting, number in zip(spec.settings, numbers, strict=True):
        setting.check_sign(number)
    return numbers
