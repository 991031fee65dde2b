"""The numbers of the numerical contract, and an error as a fraction of what it allows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

FLOOR = 1e-30
# Second derivatives, and derivatives that a framework takes of the forward code.
LOOSE, LOOSE_REACH = 1e-4, 100.0
# How far a formula with a vector of coefficients is held to the contract.
COEFFICIENT_REACH = 1e6


@dataclass(frozen=True)
class Format:
    """A floating-point type."""

    name: str
    digits: int
    # The exponent of the smallest normal number.
    lowest: int

    @property
    def is_half(self) -> bool:
        return self.digits < 24

    @property
    def computed_in(self) -> "Format":
        """The type of the arithmetic, the parameters and their gradients."""
        return FORMATS["float32"] if self.is_half else self

    @property
    def relative(self) -> float:
        return 2e-15 if self.digits > 24 else 1e-6

    @property
    def largest(self) -> float:
        return (2 - 2.0 ** (1 - self.digits)) * 2.0 ** (1 - self.lowest)

    @property
    def widest(self) -> float:
        """The largest number that the arithmetic holds."""
        return self.computed_in.largest

    @property
    def underflow(self) -> float:
        """What the arithmetic may flush to zero."""
        return 2.0**self.computed_in.lowest

    def ulp(self, values: ArrayLike) -> NDArray[Any]:
        exponent = np.frexp(np.maximum(np.abs(values), 2.0**self.lowest))[1]
        return np.ldexp(1.0, exponent - self.digits)

    def rounded(self, values: ArrayLike) -> NDArray[np.float64]:
        """The nearest finite numbers of this type, as float64."""
        values = np.clip(np.asarray(values, np.float64), -self.largest, self.largest)
        return np.rint(values / self.ulp(values)) * self.ulp(values)


FORMATS = {
    form.name: form
    for form in (
        Format("float16", 11, -14),
        Format("bfloat16", 8, -126),
        Format("float32", 24, -126),
        Format("float64", 53, -1022),
    )
}


def error_ratio(got: Any, truth: Any, allowed: Any, form: Format) -> NDArray[np.float64]:
    """|got - truth| / allowed, for a result of type `form`. It is 0 where nothing is asked."""
    if form.is_half:
        allowed = allowed + form.ulp(np.fmin(np.abs(truth), form.largest))
    ratio = np.abs(got - truth) / allowed
    # At the very end of the range, an allowed error may round up to infinity.
    at_edge = np.abs(truth) >= form.largest * (1 - 8 * form.relative)
    rounded_up = at_edge & (got == np.copysign(np.inf, truth))
    ratio = np.where(np.isfinite(got), ratio, np.where(rounded_up, 0, np.inf))
    is_asked = (np.abs(truth) <= form.largest) & (allowed <= form.largest)
    return np.where(is_asked, ratio, 0).astype(np.float64)
