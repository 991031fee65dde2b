"""Fitted parameter values, and the file that keeps them beside a definition."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from .errors import SymactError


@dataclass(frozen=True)
class Fit(Mapping[str, Any]):
    """Parameter values by name, to pass as `Module(**fit)` or to use as a preset.

    `error` is the largest absolute difference from the target on `interval`.
    """

    error: float
    interval: tuple[float, float]
    parameters: Mapping[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.parameters[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.parameters)

    def __len__(self) -> int:
        return len(self.parameters)

    def renamed(self, **names: str) -> "Fit":
        """The same fit, for a definition whose parameters have other names."""
        return replace(self, parameters={names.get(old, old): v for old, v in self.items()})


def load_presets(path: str | PathLike[str]) -> dict[str, Fit]:
    """The fits that `symact fit --save` has put in a file, by target."""
    try:
        return {
            name: Fit(float(fit["error"]), tuple(fit["interval"]), dict(fit["parameters"]))
            for name, fit in json.loads(Path(path).read_text(encoding="utf-8")).items()
        }
    except (ValueError, KeyError, TypeError, AttributeError):
        fix = "name a file that `symact fit --save` wrote, or a new one"
        raise SymactError(f"{path} is not a file of presets", fix) from None


def save_presets(path: Path, fits: Mapping[str, Fit]) -> None:
    """Add `fits` to the file, one a line, in place of any with the same name."""
    merged = (load_presets(path) if path.exists() else {}) | dict(fits)
    lines = [f"  {json.dumps(name)}: {json.dumps(asdict(fit))}" for name, fit in merged.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
