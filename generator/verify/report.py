"""What verify found, and how it is printed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ..model import Wrt


@dataclass(frozen=True)
class Finding:
    """The worst error of one backend and type, in one kind of result."""

    backend: str
    dtype: str
    # "value", "gradient", "second", or "traced" for the derivatives of the forward code.
    kind: str
    wrt: Wrt
    # The error as a fraction of what the contract allows.
    ratio: float
    inputs: Mapping[str, float]
    case: str
    got: float
    truth: float

    @property
    def is_miss(self) -> bool:
        return self.ratio > 1

    @property
    def quantity(self) -> str:
        names = " ".join(f"d{symbol}" for symbol in self.wrt)
        return ("y", f"dy/{names}", f"d2y/{names}")[len(self.wrt)]

    def place(self, digits: int) -> str:
        return ", ".join(f"{name}={value:.{digits}g}" for name, value in self.inputs.items())

    def __str__(self) -> str:
        digits = 17 if self.dtype == "float64" else 9
        return (
            f"{self.backend} {self.dtype} {self.kind}: {self.quantity} at {self.place(digits)}"
            f" with {self.case} is {self.got:.{digits}g}, and should be {self.truth:.{digits}g}"
            f" ({self.ratio:.3g} of the allowed error)"
        )


@dataclass(frozen=True)
class Report:
    name: str
    findings: tuple[Finding, ...]
    # The same for the formula as typed, run in PyTorch, if that was asked for.
    as_typed: tuple[Finding, ...]
    points: int
    # How many of the points the reference could not settle, and so did not judge.
    undecided: int

    @property
    def misses(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_miss]

    def __str__(self) -> str:
        verdict = "MISSES the contract" if self.misses else "meets the contract"
        unjudged = f", of which {self.undecided:,} were beyond the reference" * bool(self.undecided)
        lines = [f"{self.name} {verdict} on {self.points:,} points{unjudged}", *self._table()]
        return "\n".join(lines + [f"  miss: {miss}" for miss in self.misses])

    def _table(self) -> list[str]:
        backends = list(dict.fromkeys(finding.backend for finding in self.findings))
        rows = [["", "", *backends, "worst at", *["as typed", "at"] * bool(self.as_typed)]]
        for key in dict.fromkeys((f.dtype, f.kind) for f in self.findings):
            ours = {f.backend: f for f in self.findings if (f.dtype, f.kind) == key}
            row = [*key, *(_ratio(ours[name]) if name in ours else "" for name in backends)]
            row.append(_where(max(ours.values(), key=lambda finding: finding.ratio)))
            for typed in (f for f in self.as_typed if (f.dtype, f.kind) == key):
                row += [_ratio(typed), _where(typed)]
            rows.append(row + [""] * (len(rows[0]) - len(row)))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _ratio(finding: Finding) -> str:
    if math.isinf(finding.ratio) and not math.isfinite(finding.got):
        return "NaN" if math.isnan(finding.got) else "inf"
    return f"{finding.ratio:.2f}" if finding.ratio < 100 else f"{finding.ratio:.0e}"


def _where(finding: Finding) -> str:
    return f"{finding.quantity} " * bool(finding.wrt) + finding.place(5)
