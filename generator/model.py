"""The frozen records that pass between the stages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from sympy import Expr, Symbol

from .algebra.trees import Path
from .claims import Claim
from .errors import Location
from .ir.program import Routine

Values = Mapping[Symbol, float]
# What a derivative is taken with respect to: () for the value, (x,), (x, alpha) and so on.
Wrt = tuple[Symbol, ...]


@dataclass(frozen=True)
class Argument:
    """One argument of a definition. A coefficient vector has a symbol for each coefficient."""

    name: str
    kind: Literal["input", "parameter", "setting"]
    symbols: tuple[Symbol, ...]
    default: tuple[float, ...] = ()
    vector: bool = False
    learnable: bool = False
    shared: bool = False
    positive: bool = False
    shape: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Preset:
    """Named initial values, by parameter. A parameter left out keeps its default."""

    name: str
    values: tuple[tuple[str, tuple[float, ...]], ...]
    # For a fitted preset: its largest error, and the interval on which that was measured.
    error: float | None = None
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Activation:
    """A checked definition, with the formula as typed."""

    name: str
    class_name: str
    doc: str
    arguments: tuple[Argument, ...]
    formula: Expr
    domain: tuple[Expr, Expr]
    positional: bool
    aliases: tuple[tuple[str, str], ...]
    presets: tuple[Preset, ...]
    claims: tuple[Claim, ...]
    dim: int
    num_groups: int
    location: Location
    # The two parameters for which `normalize` solves, to add a preset.
    self_normalizing: tuple[Symbol, ...] = ()

    def _symbols(self, kind: str) -> tuple[Symbol, ...]:
        return tuple(s for a in self.arguments if a.kind == kind for s in a.symbols)

    @property
    def inputs(self) -> tuple[Symbol, ...]:
        return self._symbols("input")

    @property
    def parameters(self) -> tuple[Symbol, ...]:
        return self._symbols("parameter")

    @property
    def settings(self) -> tuple[Symbol, ...]:
        return self._symbols("setting")

    @property
    def variables(self) -> tuple[Symbol, ...]:
        """What the formula is differentiated with respect to."""
        return self.inputs + self.parameters

    @property
    def has_coefficients(self) -> bool:
        return any(argument.vector for argument in self.arguments)

    def values(self, preset: Preset | None = None) -> dict[Symbol, float]:
        """Every parameter and setting at its default, or as a preset has it."""
        chosen = dict(preset.values) if preset else {}
        return {
            symbol: value
            for a in self.arguments
            if a.kind != "input"
            for symbol, value in zip(a.symbols, chosen.get(a.name, a.default), strict=True)
        }


@dataclass(frozen=True)
class Piece:
    """One formula, and the conditions under which it is the live one.

    The formula is smooth, apart from the `Abs` and `Where` terms that are cheaper left in place.
    It is NaN where the definition leaves a gap that no judged parameter value opens.
    """

    path: Path
    formula: Expr


@dataclass(frozen=True)
class Pieces:
    """The pieces from left to right. Their paths form a binary decision tree."""

    activation: Activation
    pieces: tuple[Piece, ...]


@dataclass(frozen=True)
class Derivation:
    """The value and its first and second derivatives, with one formula for each piece."""

    activation: Activation
    pieces: tuple[Piece, ...]
    formulas: Mapping[Wrt, tuple[Expr, ...]]


@dataclass(frozen=True)
class Form:
    """A formula arranged for floating point, with the names of the rules that led to it."""

    formula: Expr
    rules: tuple[str, ...] = ()


@dataclass(frozen=True)
class Stabilized:
    """A `Derivation` in forms that meet the numerical contract."""

    activation: Activation
    pieces: tuple[Piece, ...]
    forms: Mapping[Wrt, tuple[Form, ...]]
    # Whether a framework that differentiates the value's forms gets accurate derivatives.
    traceable: bool
    # Cheaper forms of the inputs' slopes, where there are any, that do for a 16-bit result.
    half_forms: Mapping[Wrt, tuple[Form, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Lowered:
    """The programs that every backend spells. Each takes inputs, parameters, then settings."""

    activation: Activation
    value: Routine
    # One output for each variable.
    slopes: Routine
    # One output for each entry of `pairs`; the other second derivatives are zero.
    curvatures: Routine
    pairs: tuple[tuple[int, int], ...]
    # The value again, for a framework to differentiate or export. Where its derivatives would not
    # be accurate it is named "portable", and is for exporting only.
    traceable: Routine
    # `slopes` in the half forms, if there are any.
    half_slopes: Routine | None
