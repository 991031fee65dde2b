"""One row of the table: what is timed, and what came of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod

OURS, FLOOR, EAGER, COMPILED, LIGER = "symact", "floor", "eager", "compiled", "Liger"


@dataclass(frozen=True)
class Case:
    """Plain data, so that another process can time it."""

    # The generated package's name, the folder that holds it, and the activation in it.
    package: str
    folder: str
    name: str
    # The plain formula's source, by the name of the spelling.
    spellings: Mapping[str, str]
    shape: tuple[int, ...]
    dtype: str
    device: str
    groups: int = 1
    dim: int = -1
    modes: tuple[str, ...] = ("default",)
    # Whether to time the cost of a call to the host, and not the device's work.
    on_host: bool = False

    @property
    def effort(self) -> int:
        """A rough guide to how long the rivals take to compile."""
        return sum(map(len, self.spellings.values())) * len(self.modes) ** 2 * min(self.groups, 2)

    @property
    def elements(self) -> int:
        return prod(self.shape)


@dataclass
class Result:
    case: Case
    # Microseconds for forward plus backward. A compiled contender's name begins with COMPILED.
    times: dict[str, float] = field(default_factory=dict)
    # Why a contender has no time.
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def best_compiled(self) -> str | None:
        names = [name for name in self.times if name.startswith(COMPILED)]
        return min(names, key=self.times.__getitem__, default=None)
