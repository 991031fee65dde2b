"""What an activation takes and stores, and the checks on it that every framework shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Argument:
    name: str
    kind: Literal["input", "parameter", "setting"]
    default: tuple[float, ...] = ()
    vector: bool = False
    learnable: bool = False
    shared: bool = False
    # The stored shape, with -1 for the groups, where it follows another library's checkpoints.
    shape: tuple[int, ...] | None = None
    size: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", len(self.default))

    def stored_shape(self, num_groups: int) -> tuple[int, ...]:
        groups = 1 if self.shared else num_groups
        if self.shape and (-1 in self.shape or groups == 1):
            return tuple(groups if length == -1 else length for length in self.shape)
        if self.vector:
            return (self.size,) if groups == 1 else (groups, self.size)
        # FSDP refuses a 0-dim parameter.
        return (groups,) if self.learnable or groups > 1 else ()

    def groups_in(self, shape: Sequence[int]) -> int:
        """How many groups a value of this shape has. Axes of size 1 do not count."""
        lengths = [length for length in shape if length != 1]
        if self.size > 1 and lengths[-1:] == [self.size]:
            lengths.pop()
        elif self.size > 1:
            lengths = [0]
        if len(lengths) > 1 or 0 in lengths:
            expected = f"[{self.size}] or [G, {self.size}]" if self.vector else "[] or [G]"
            raise ValueError(f"{self.name} must have shape {expected}, not {list(shape)}")
        return lengths[0] if lengths else 1

    def check_sign(self, value: float) -> None:
        """A setting's sign was assumed when the code was derived."""
        if self.default[0] and not value * self.default[0] > 0:
            sign = "positive" if self.default[0] > 0 else "negative"
            raise ValueError(f"{self.name} must be {sign}, as its default is, and not {value}")


@dataclass(frozen=True, eq=False)
class Spec:
    """The generated maths takes the inputs, each parameter's coefficients, then the settings."""

    name: str
    class_name: str
    arguments: tuple[Argument, ...]
    presets: Mapping[str, Mapping[str, tuple[float, ...]]] = field(default_factory=dict)
    dim: int = -1
    num_groups: int = 1
    inputs: tuple[Argument, ...] = field(init=False)
    parameters: tuple[Argument, ...] = field(init=False)
    settings: tuple[Argument, ...] = field(init=False)

    def __post_init__(self) -> None:
        for kind in ("input", "parameter", "setting"):
            object.__setattr__(self, f"{kind}s", tuple(a for a in self.arguments if a.kind == kind))

    def free_name(self, name: str) -> str:
        """One of a layer's own names, which gives way to a parameter or setting called so."""
        return f"{name}_" if any(a.name == name for a in self.parameters + self.settings) else name

    def preset(self, name: str | None) -> Mapping[str, tuple[float, ...]]:
        """The initial value of every parameter, under the preset or by default."""
        if name is not None and name not in self.presets:
            known = ", ".join(map(repr, self.presets)) or "none"
            raise ValueError(f"{self.class_name} has no preset {name!r}; it has {known}")
        chosen = self.presets[name] if name is not None else {}
        return {p.name: chosen.get(p.name, p.default) for p in self.parameters}

    def common_groups(self, counts: Sequence[int], shape: Sequence[int], dim: int) -> int:
        """The one group count among `counts`, checked against the axis that it divides."""
        groups = 1
        for count in counts:
            if count != 1 and groups not in (1, count):
                raise ValueError(
                    f"{self.name}: the parameters have {list(counts)} groups; use 1 or one G"
                )
            groups = groups if count == 1 else count
        if groups > 1 and not -len(shape) <= dim < len(shape):
            raise ValueError(f"{self.name}: an input of shape {list(shape)} has no axis {dim}")
        if groups > 1 and shape[dim] % groups:
            raise ValueError(
                f"{self.name}: {groups} groups do not divide axis {dim}, of size {shape[dim]}"
            )
        return groups
