"""mpmath numbers that carry a bound on their error, so that we know when the bits were enough."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from mpmath import libmp as mp
from sympy import Expr

from .graph import PERIODIC_REACH

# mpmath's raw (sign, mantissa, exponent, bits), which is several times faster than its class.
Raw = tuple[int, int, int, int]
# (mid, error): the true value is within 2**error of mid.
Ball = tuple[Raw, int]

# The widest argument of exp, in bits. Beyond it only a bound is known.
_CEILING = 4200
EXACT = -(1 << (_CEILING + 100))
_NEGLIGIBLE = EXACT >> 50
_ONE: Ball = (mp.fone, EXACT)
_REACH = mp.from_int(PERIODIC_REACH)


class Undefined(ArithmeticError):
    """A division by zero, or an argument outside a function's domain."""


class Imprecise(ArithmeticError):
    """More bits are needed."""


def magnitude(mid: Raw) -> int:
    """The n for which 2**(n - 1) <= |mid| < 2**n."""
    return mid[2] + mid[3] if mid[1] else EXACT


def is_exact(ball: Ball) -> bool:
    return ball[1] < _NEGLIGIBLE


def sign(ball: Ball) -> int:
    mid, error = ball
    if mid[1] and error < mid[2] + mid[3] - 4:
        return -1 if mid[0] else 1
    if is_exact(ball):
        return 0
    raise Imprecise


@lru_cache(maxsize=1024)
def constant(number: Expr, bits: int) -> Ball:
    if number.is_Rational:
        mid = mp.from_rational(number.p, number.q, bits, "n")
        fits = number.q.bit_count() == 1 and number.p.bit_length() <= bits
        return mid, EXACT if fits else magnitude(mid) - bits
    if not number.is_finite:
        raise Undefined
    mid = number._as_mpf_val(bits)
    return mid, magnitude(mid) - bits


def add(a: Ball, b: Ball, bits: int) -> Ball:
    u, v = a[0], b[0]
    error = max(a[1], b[1])
    if not (u[1] and v[1]):
        return u if u[1] else v, error + 1
    top = max(u[2] + u[3], v[2] + v[3]) + 1
    if top - min(u[2], v[2]) > bits:
        error = max(error, top - bits)
    return mp.mpf_add(u, v, bits), error + 2


def mul(a: Ball, b: Ball, bits: int) -> Ball:
    (u, u_error), (v, v_error) = a, b
    u_size, v_size = magnitude(u), magnitude(v)
    error = max(u_size + v_error, v_size + u_error, u_error + v_error)
    if u[3] + v[3] > bits:
        error = max(error, u_size + v_size - bits)
    return mp.mpf_mul(u, v, bits), error + 2


def neg(u: Ball, bits: int) -> Ball:
    return mp.mpf_neg(u[0]), u[1]


def _rounded(mid: Raw, error: int, bits: int) -> Ball:
    return mid, max(error, magnitude(mid) - bits + 2) + 1


def _reciprocal(u: Ball, bits: int) -> Ball:
    if not sign(u):
        raise Undefined
    return _rounded(mp.mpf_div(mp.fone, u[0], bits), u[1] - 2 * magnitude(u[0]) + 3, bits)


def _sqrt(u: Ball, bits: int) -> Ball:
    if sign(u) < 0:
        raise Undefined
    if not u[0][1]:
        return u
    root = mp.mpf_sqrt(u[0], bits)
    if is_exact(u) and mp.mpf_mul(root, root) == u[0]:
        return root, EXACT
    return _rounded(root, u[1] - magnitude(u[0]) // 2 + 1, bits)


def _exp(u: Ball, bits: int) -> Ball:
    mid, error = u
    if not mid[1] and is_exact(u):
        return _ONE
    # A bound nearly always serves for a tiny result, and its digits would be costly.
    ceiling = 64 if mid[0] and bits < _CEILING else _CEILING
    if error < -4 and magnitude(mid) < ceiling:
        power = mp.mpf_exp(mid, bits)
        return _rounded(power, magnitude(power) + error + 1, bits)
    if sign(u) < 0 < magnitude(mid):
        return mp.fzero, -(1 << (min(magnitude(mid), _CEILING) - 1))
    raise Imprecise


def _log(u: Ball, bits: int) -> Ball:
    if sign(u) <= 0:
        raise Undefined
    return _rounded(mp.mpf_log(u[0], bits), u[1] - magnitude(u[0]) + 2, bits)


def _sigmoid(u: Ball, bits: int) -> Ball:
    is_negative = u[0][0]
    small = _exp(u if is_negative else neg(u, bits), bits)
    inverse = _reciprocal(add(_ONE, small, bits), bits)
    return mul(small, inverse, bits) if is_negative else inverse


def _softplus(u: Ball, bits: int) -> Ball:
    is_negative = u[0][0]
    small = _exp(u if is_negative else neg(u, bits), bits)
    size = max(magnitude(small[0]), small[1])
    if size < -bits:
        tail = small[0], max(small[1], 2 * size) + 3
    else:
        tail = _log(add(_ONE, small, 2 * bits), bits)
    return tail if is_negative else add(u, tail, bits)


def _doubled(u: Ball, times: int = 1) -> Ball:
    return mp.mpf_shift(u[0], times), u[1] + times


def _tanh(u: Ball, bits: int) -> Ball:
    if magnitude(u[0]) < -bits:
        return _rounded(u[0], u[1], bits)
    return add(_doubled(_sigmoid(_doubled(u), bits)), neg(_ONE, bits), bits)


def _sinh(u: Ball, bits: int) -> Ball:
    if magnitude(u[0]) < -bits:
        return _rounded(u[0], u[1] + 1, bits)
    return _doubled(add(_exp(u, bits), neg(_exp(neg(u, bits), bits), bits), bits), -1)


def _inverse_root_pi(bits: int) -> Ball:
    return _reciprocal(_sqrt(_rounded(mp.mpf_pi(bits), EXACT, bits), bits), bits)


def _is_far(u: Ball, bits: int) -> bool:
    """Whether erfc(|u|) is below 2**-bits."""
    return mp.mpf_gt(mp.mpf_mul(u[0], u[0], 32), mp.from_int(bits))


def _erf(u: Ball, bits: int) -> Ball:
    if magnitude(u[0]) < -bits:  # mpmath would work at the precision of u's exponent
        return _rounded(*mul(u, _doubled(_inverse_root_pi(bits)), bits), bits)
    if _is_far(u, bits):
        return mp.from_int(sign(u)), -bits
    return _rounded(mp.mpf_erf(u[0], bits), u[1] + 1, bits)


def _erfc(u: Ball, bits: int) -> Ball:
    mid, error = u
    if mid[0] and _is_far(u, bits):
        return add(_ONE, neg(_erf(u, bits), bits), bits)
    if not _is_far(u, bits):
        # 1 - erf(u) loses about this many bits, and an error in u shrinks by half as many.
        extra = 0 if mid[0] or magnitude(mid) < 1 else 3 * mp.to_int(mid, "c") ** 2 // 2
        tail, rounding = add(_ONE, neg(_erf((mid, EXACT), bits + extra), bits), bits + extra)
        return tail, max(rounding, error + 3 - extra // 2 * (error < -16)) + 1
    # The asymptotic series is off by less than its first term that is left out.
    square = mul(u, u, bits)
    ratio, term, total, k = _doubled(_reciprocal(square, bits), -1), _ONE, _ONE, 1
    while magnitude(term[0]) > -bits:
        term = mul(mul(term, ratio, bits), (mp.from_int(-k), EXACT), bits)
        total, k = add(total, term, bits), k + 2
    lead = mul(_exp(neg(square, bits), bits), _reciprocal(u, bits), bits)
    return mul(mul(lead, _inverse_root_pi(bits), bits), _rounded(*total, bits), bits)


def _atan(u: Ball, bits: int) -> Ball:
    flattening = 2 * magnitude(u[0]) - 3 if magnitude(u[0]) > 2 and sign(u) else 0
    return _rounded(mp.mpf_atan(u[0], bits), u[1] - flattening, bits)


def _periodic(function: Callable[..., Any]) -> Callable[[Ball, int], Ball]:
    def evaluate(u: Ball, bits: int) -> Ball:
        if mp.mpf_gt(mp.mpf_abs(u[0]), _REACH):
            return mp.fzero, 0
        return _rounded(function(u[0], bits), u[1], bits)

    return evaluate


def _parity(u: Ball, bits: int) -> Ball:
    if not is_exact(u) or u[0][2] < 0:
        raise Undefined
    return mp.fnone if u[0][1] and u[0][2] == 0 else mp.fone, EXACT


FUNCTIONS: dict[str, Callable[[Ball, int], Ball]] = {
    "neg": neg,
    "size": lambda u, bits: (mp.mpf_abs(u[0]), u[1]),
    "reciprocal": _reciprocal,
    "sqrt": _sqrt,
    "parity": _parity,
    "sin": _periodic(mp.mpf_sin),
    "cos": _periodic(mp.mpf_cos),
    # The costly ones are remembered, since a parameter's is the same at every point.
    **{
        function.__name__[1:]: lru_cache(maxsize=64)(function)
        for function in (_exp, _log, _sigmoid, _softplus, _tanh, _sinh, _erf, _erfc, _atan)
    },
}
