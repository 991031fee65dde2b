"""Evaluation in mpmath, with enough bits at each point to outlast any cancellation."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any

import mpmath
import numpy as np
from mpmath import libmp as mp
from numpy.typing import NDArray
from sympy import Abs, Expr, Symbol, atan, cos, cosh, erf, erfc, exp, log, sin, sinh, tanh

from . import functions as f

# mpmath's raw form, (sign, mantissa, exponent, bits), is several times faster than its class.
Raw = tuple[int, int, int, int]
NAN: Raw = mp.fnan
BASE_BITS = 256
# exp(2**CEILING) is as good as infinite, and a tower of exponentials still ends.
CEILING = 6000


def raw(value: Any) -> Raw:
    """A float, an mpmath number or a raw number, exactly."""
    if isinstance(value, tuple):
        return value
    return value._mpf_ if hasattr(value, "_mpf_") else mp.from_float(float(value))


def magnitude(value: Raw) -> int:
    """About log2 of the size."""
    return value[2] + value[3]


def to_float(value: Raw) -> float:
    if value[1] and abs(magnitude(value)) > 1100:
        size = np.inf if magnitude(value) > 0 else 0.0
        return -size if value[0] else size
    return mp.to_float(value, rnd="n")


def _sum(terms: Sequence[Raw], bits: int) -> Raw:
    total = reduce(lambda a, b: mp.mpf_add(a, b, bits, "n"), terms)
    # What is left after every bit has cancelled is noise, which a large factor could amplify.
    if total[1] and magnitude(total) < max(magnitude(t) for t in terms if t[1]) - bits + 24:
        return mp.fzero
    return total


def _exp(u: Raw, bits: int) -> Raw:
    if magnitude(u) > CEILING:
        return (0, 1, -(2 << CEILING) if u[0] else 2 << CEILING, 1)
    if magnitude(u) < 8:
        return mp.mpf_exp(u, bits, "n")
    # mpmath would raise e to a large whole number by squaring, which takes seconds.
    wide = bits + magnitude(u)
    twos = mp.to_int(mp.mpf_div(u, mp.mpf_ln2(wide), wide))
    rest = mp.mpf_sub(u, mp.mpf_mul_int(mp.mpf_ln2(wide), twos, wide), bits)
    return mp.mpf_shift(mp.mpf_exp(rest, bits, "n"), twos)


def _log(u: Raw, bits: int) -> Raw:
    return NAN if u[0] or not u[1] else mp.mpf_log(u, bits, "n")


def _expm1(u: Raw, bits: int) -> Raw:
    if magnitude(u) < -bits:
        return u
    return mp.mpf_sub(_exp(u, bits + max(0, -magnitude(u))), mp.fone, bits, "n")


def _log1p(u: Raw, bits: int) -> Raw:
    return u if magnitude(u) < -bits else _log(mp.mpf_add(mp.fone, u, 2 * bits, "n"), bits)


def _sigmoid(u: Raw, bits: int) -> Raw:
    return mp.mpf_div(mp.fone, mp.mpf_add(mp.fone, _exp(mp.mpf_neg(u), bits), bits), bits)


def _softplus(u: Raw, bits: int) -> Raw:
    tail = _log1p(_exp(mp.mpf_neg(mp.mpf_abs(u)), bits), bits)
    return tail if u[0] else mp.mpf_add(u, tail, bits, "n")


def _bell(u: Raw, bits: int) -> Raw:
    small = _exp(mp.mpf_neg(mp.mpf_abs(u)), bits)
    return mp.mpf_div(small, mp.mpf_pow_int(mp.mpf_add(mp.fone, small, bits), 2, bits), bits)


def _sinh(u: Raw, bits: int) -> Raw:
    return mp.mpf_shift(mp.mpf_sub(_expm1(u, bits), _expm1(mp.mpf_neg(u), bits), bits), -1)


def _cosh(u: Raw, bits: int) -> Raw:
    return mp.mpf_shift(mp.mpf_add(_exp(u, bits), _exp(mp.mpf_neg(u), bits), bits), -1)


def _saturating(function: Callable[..., Raw]) -> Callable[[Raw, int], Raw]:
    def evaluate(u: Raw, bits: int) -> Raw:
        if magnitude(u) > 16:
            return mp.fnone if u[0] else mp.fone
        if magnitude(u) < -2 * bits:  # mpmath would work at the precision of u's exponent
            slope = function((0, 1, -2 * bits, 1), bits, "n")
            return mp.mpf_mul(mp.mpf_shift(slope, 2 * bits), u, bits)
        return function(u, bits, "n")

    return evaluate


def _erfc(u: Raw, bits: int) -> Raw:
    if u[0] or magnitude(u) < 2:
        return mp.mpf_sub(mp.fone, _saturating(mp.mpf_erf)(u, bits), bits)
    if magnitude(u) < 30:
        return mp.mpf_erfc(u, bits, "n")
    # The asymptotic series, each term of which gains 60 bits or more.
    square = mp.mpf_mul(u, u, 2 * bits)
    total = term = mp.fone
    for k in range(1, bits // (2 * min(magnitude(u), CEILING)) + 2):
        term = mp.mpf_div(mp.mpf_mul_int(term, 1 - 2 * k, bits), mp.mpf_shift(square, 1), bits)
        total = mp.mpf_add(total, term, bits)
    tail = mp.mpf_mul(_exp(mp.mpf_neg(square), bits), total, bits)
    return mp.mpf_div(tail, mp.mpf_mul(u, mp.mpf_sqrt(mp.mpf_pi(bits), bits), bits), bits)


def _periodic(function: Callable[..., Raw]) -> Callable[[Raw, int], Raw]:
    return lambda u, bits: NAN if magnitude(u) > 2 * CEILING else function(u, bits, "n")


def _power(base: Raw, power: Raw, bits: int) -> Raw:
    if NAN in (base, power):
        return NAN
    if base == mp.fzero:
        return NAN if power[0] else mp.fzero if power[1] else mp.fone
    if power[2] >= 0 and magnitude(power) < 20:
        return mp.mpf_pow_int(base, mp.to_int(power), bits, "n")
    if base[0]:
        return NAN
    if power[2] == -1 and magnitude(power) < 20:
        halves = mp.to_int(mp.mpf_shift(power, 1))
        return mp.mpf_pow_int(mp.mpf_sqrt(base, bits, "n"), halves, bits)
    return _exp(mp.mpf_mul(power, _log(base, bits), bits), bits)


_FUNCTIONS: dict[type, Callable[[Raw, int], Raw]] = {
    Abs: lambda u, bits: mp.mpf_abs(u),
    f.sgn: lambda u, bits: mp.fnone if u[0] else mp.fone,
    f.Finite: lambda u, bits: u,
    f.Scale: lambda u, bits: mp.fone,
    exp: _exp,
    log: _log,
    f.expm1: _expm1,
    f.log1p: _log1p,
    f.sigmoid: _sigmoid,
    f.softplus: _softplus,
    f.bell: _bell,
    sinh: _sinh,
    cosh: _cosh,
    tanh: _saturating(mp.mpf_tanh),
    erf: _saturating(mp.mpf_erf),
    erfc: _erfc,
    f.erfc: _erfc,
    sin: _periodic(mp.mpf_sin),
    cos: _periodic(mp.mpf_cos),
    atan: lambda u, bits: mp.mpf_atan(u, bits, "n"),
}


@lru_cache(maxsize=1 << 14)
def _atom(number: Expr, bits: int) -> Raw:
    if number.is_Rational:
        return mp.from_rational(number.p, number.q, bits, "n")
    if number.is_NumberSymbol or number.is_Float:
        return number._as_mpf_val(bits)
    if number.is_extended_real:  # an infinity
        return (int(bool(number.is_extended_negative)), 1, 1 << 40, 1)
    return NAN


class Points:
    """A batch of points, which remembers every subexpression evaluated on it.

    NaN marks a point where an expression is undefined. A condition evaluates to 0 or 1.
    """

    def __init__(self, points: Sequence[Mapping[Symbol, Any]], bits: int = BASE_BITS) -> None:
        self._base_bits = bits
        self._points: list[dict[Symbol, Raw]] = []
        self._bits: list[int] = []
        self._known: dict[Expr, list[Raw]] = {}
        self.extend(points)

    def extend(self, points: Sequence[Mapping[Symbol, Any]]) -> None:
        for point in points:
            values = {symbol: raw(value) for symbol, value in point.items()}
            sizes = [magnitude(value) for value in values.values() if value[1]]
            # A difference can cancel by a few powers of a very large or very small operand.
            extra = max(4 * max(sizes, default=0), -6 * min(sizes, default=0))
            self._points.append(values)
            self._bits.append(self._base_bits + min(extra // 64 * 64, 12288))

    def floats(self, expr: Expr) -> NDArray[np.float64]:
        return np.array([to_float(value) for value in self.values(expr)], dtype=np.float64)

    def values(self, expr: Expr) -> list[Raw]:
        known = self._known.setdefault(expr, [])
        if len(known) < len(self._points):
            known.extend(self._evaluate(expr, len(known)))
        return known

    def _evaluate(self, expr: Expr, start: int) -> list[Raw]:
        bits = self._bits[start:]
        if expr.is_Symbol:
            return [point[expr] for point in self._points[start:]]
        if not expr.args:
            by_bits = {b: _atom(expr, b) for b in set(bits)}
            return [by_bits[b] for b in bits]
        if isinstance(expr, f.Series):
            return self.values(expr.exact())[start:]
        rows = zip(
            zip(*(self.values(a)[start:] for a in expr.args), strict=True), bits, strict=True
        )
        if expr.is_Add:
            return [_sum(terms, b) for terms, b in rows]
        if expr.is_Mul or isinstance(expr, f.Product):
            return [_product(factors, b) for factors, b in rows]
        if expr.is_Pow:
            return [_power(base, power, b) for (base, power), b in rows]
        if isinstance(expr, f.Quotient):
            return [mp.mpf_div(u, v, b) if v[1] else NAN for (u, v), b in rows]
        if isinstance(expr, f.Where):
            return [then if holds[1] else otherwise for (holds, then, otherwise), _ in rows]
        if isinstance(expr, f.Condition):
            signs = [_sum((u, mp.mpf_neg(v)), b) for (u, v), b in rows]
            holds = [d != NAN and mp.mpf_sign(d) in expr.signs for d in signs]
            return [mp.fone if h else mp.fzero for h in holds]
        function = _FUNCTIONS[type(expr)]
        return [NAN if u == NAN else function(u, b) for (u,), b in rows]


def _product(factors: Sequence[Raw], bits: int) -> Raw:
    result = factors[0]
    for factor in factors[1:]:
        result = mp.mpf_mul(result, factor, bits, "n")
    return result


def value_at(expr: Expr, point: Mapping[Symbol, Any]) -> Any:
    """`expr` at one point, as an mpmath number that keeps all its bits."""
    return mpmath.mp.make_mpf(Points([point]).values(expr)[0])


@lru_cache(maxsize=1 << 14)
def as_float(number: Expr) -> float:
    """The float nearest to a constant expression."""
    return float(Points([{}]).floats(number)[0])
