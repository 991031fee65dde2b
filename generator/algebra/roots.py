"""Where a function of one variable is zero."""

from collections.abc import Mapping
from functools import lru_cache

import mpmath
from sympy import Expr, I, Poly, Rational, Symbol, cos, exp, log, nan, pi, roots, sin, zoo

from .numbers import exact
from .precise import NAN, Points, as_float, value_at

# Where sign changes are looked for: eight points an octave from 1/256 to 256, fewer beyond.
_SIZES = [
    *(2.0**k for k in range(-120, -8, 4)),
    *((1 + j / 8) * 2.0**k for k in range(-8, 8) for j in range(8)),
    *(2.0**k for k in range(8, 128, 2)),
]
MAX_SCANNED_ROOTS = 24
SCAN = [-size for size in reversed(_SIZES)] + [0.0] + _SIZES


def sign_at(expr: Expr, point: Mapping[Symbol, object] | None = None) -> int | None:
    """-1, 0 or 1, or None where `expr` is undefined."""
    value = Points([point or {}]).values(expr)[0]
    return None if value == NAN else mpmath.libmp.mpf_sign(value)


def is_periodic(expr: Expr, x: Symbol) -> bool:
    """Whether `real_roots` may find only some of the zeros."""
    return any(wave.has(x) for wave in expr.atoms(sin, cos))


@lru_cache(maxsize=4096)
def real_roots(expr: Expr, x: Symbol) -> tuple[Expr, ...]:
    """The real zeros, in rising order.

    They are exact for a polynomial of low degree. Otherwise they come from a scan for changes of
    sign, and one with no closed form is a rational of 60 digits.
    """
    if not expr.has(x):
        return ()
    if expr.is_polynomial(x):
        found = _polynomial_roots(Poly(expr, x), x)
    else:
        found = _scanned_roots(expr, x)
    return tuple(sorted(set(found), key=lambda root: value_at(root, {})))


def _polynomial_roots(polynomial: Poly, x: Symbol) -> list[Expr]:
    if polynomial.degree() <= 2:
        return [root for root in roots(polynomial) if root.is_real]
    if not (polynomial.domain.is_ZZ or polynomial.domain.is_QQ):
        return _scanned_roots(polynomial.as_expr(), x)
    found: list[Expr] = []
    for factor, _ in polynomial.factor_list()[1]:
        if factor.degree() <= 2:
            found += _polynomial_roots(factor, x)
        else:
            found += [Rational(str(root.evalf(60))) for root in factor.real_roots()]
    return found


def _scanned_roots(expr: Expr, x: Symbol) -> list[Expr]:
    values = Points([{x: point} for point in SCAN]).values(expr)
    signs = [None if value == NAN else mpmath.libmp.mpf_sign(value) for value in values]
    found: list[Expr] = []
    for i in sorted(range(1, len(SCAN) - 1), key=lambda i: abs(SCAN[i])):
        if len(found) == MAX_SCANNED_ROOTS:
            break
        # A run of zeros is a difference too small to see, not a row of roots.
        if signs[i] == 0 and signs[i - 1] != 0 != signs[i + 1]:
            found.append(Rational(SCAN[i]))
        elif signs[i] and signs[i + 1] and signs[i] != signs[i + 1]:
            found.append(_bisect(expr, x, SCAN[i], SCAN[i + 1], signs[i]))
    return found


def _bisect(expr: Expr, x: Symbol, start: float, stop: float, start_sign: int | None) -> Expr:
    with mpmath.workprec(256):
        low, high = mpmath.mpf(start), mpmath.mpf(stop)
        for _ in range(220):
            middle = (low + high) / 2
            low, high = (
                (middle, high) if sign_at(expr, {x: middle}) == start_sign else (low, middle)
            )
        root = Rational(mpmath.nstr(low, 60))
    return _closed_form(root)


def _closed_form(root: Expr) -> Expr:
    """A simple rational, or its logarithm, exponential or multiple of pi, that equals `root`."""
    shapes = [(root, lambda r: r), (root / pi, lambda r: r * pi)]
    if 0 < abs(root) < 50:
        shapes += [(exp(root), log), (log(abs(root)), exp)]
    for inner, outer in shapes:
        guess = outer(Rational(as_float(inner)).limit_denominator(10000))
        if guess.is_real and abs(value_at(guess - root, {})) < 1e-50:
            return guess
    return root


def zeros(expr: Expr, x: Symbol, values: Mapping[Symbol, float]) -> tuple[Expr, ...]:
    """The real zeros in `x`, with every other symbol at its value."""
    numbers = {symbol: exact(value) for symbol, value in values.items() if symbol != x}
    fixed = expr.xreplace(numbers)
    return () if fixed.has(zoo, nan, I) else real_roots(fixed, x)
