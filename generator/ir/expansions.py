"""Each special function in simpler operations, written once for every backend that lacks it."""

from collections.abc import Callable, Collection
from functools import cache
from inspect import cleandoc, signature

import numpy as np
import sympy as sp
from sympy import Rational, nan, oo, pi

from ..algebra import functions as f
from .program import (
    Label,
    Node,
    Precision,
    Program,
    Routine,
    apply,
    argument,
    where,
)
from .series import T, series

HALF = Rational(1, 2)
ROOT_T = sp.sqrt(T)


class _Body:
    """What an expansion is written with: its precision, and names for its steps."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        self.limits = np.finfo(precision.value)
        self.labels: list[Label] = []

    def let(self, name: str, node: Node, comment: str = "") -> Node:
        self.labels.append(Label(node, name, comment))
        return node

    def series(self, t: Node, function: sp.Expr, low: sp.Expr, high: sp.Expr) -> Node:
        return series(t, function, low, high, self.precision)

    def odd_series(self, x: Node, function: Callable[[sp.Expr], sp.Expr], reach: sp.Expr) -> Node:
        return x * self.series(x * x, function(ROOT_T) / ROOT_T, 0, reach**2)

    def scaled(self, x: Node, n: Node) -> Node:
        """x * 2**n, in two steps so that neither power of two leaves the normal range."""
        half = self.let("half", apply("rint", HALF * n))
        return x * apply("exp2i", half) * apply("exp2i", n - half)

    def split(self, x: Node) -> tuple[Node, Node]:
        """(m, e), with x = m * 2**e and m between 0.7 and 1.42, for positive finite x."""
        tiny = self.let("is_tiny", x < Rational(1, 2**100))
        # The quarter keeps the product and 2**-e in range at the largest x.
        normal = self.let("normal", x * where(tiny, 2**60, Rational(1, 4)))
        shift = self.let("shift", apply("exponent", sp.sqrt(2) * normal))
        m = self.let("m", normal * apply("exp2i", -shift))
        return m, self.let("e", shift + where(tiny, -60, 2))


def _clamped(x: Node, limit: int) -> Node:
    return where(x < -limit, -limit, where(x > limit, limit, x))


def _with_sign_of(x: Node, size: Node) -> Node:
    return where(x < 0, -size, size)


def _exp(b: _Body, x: Node) -> Node:
    """exp(x) = 2**n * exp(r), with |r| <= log(2)/2."""
    x = b.let("bounded", _clamped(x, 120 if b.precision is Precision.SINGLE else 800))
    n = b.let("n", apply("rint", x * (1 / sp.log(2))))
    # The leading part of log(2) is short enough for its product with n to be exact.
    leading = Rational(355, 512)
    r = b.let("r", x - n * leading - n * (sp.log(2) - leading))
    reach = Rational(7, 20)
    return b.scaled(b.let("exp_r", b.series(r, sp.exp(T), -reach, reach)), n)


def _log_near_one(b: _Body, offset: Node, reach: sp.Expr) -> Node:
    """log(1 + offset) = 2 atanh(s)."""
    s = b.let("s", offset / (2 + offset))
    return b.odd_series(s, lambda u: sp.log((1 + u) / (1 - u)), reach)


def _log(b: _Body, x: Node) -> Node:
    """log(m * 2**e) = log(m) + e log(2), with m near 1."""
    m, e = b.split(x)
    finite = b.let("finite", _log_near_one(b, m - 1, Rational(7, 40)) + e * sp.log(2))
    return where(x > 0, where(x < oo, finite, x), where(apply("eq", x, 0), -oo, nan))


def _expm1(b: _Body, x: Node) -> Node:
    """exp(x) - 1, by a series where the difference would cancel."""
    near = b.let("near", x * b.series(x, f.expm1(T) / T, -HALF, HALF))
    return where(abs(x) < HALF, near, apply("exp", x) - 1)


def _log1p(b: _Body, x: Node) -> Node:
    """log(1 + x), by a series where the sum would round."""
    near = b.let("near", _log_near_one(b, x, Rational(1, 3)))
    return where(abs(x) < HALF, near, apply("log", 1 + x))


def _tanh(b: _Body, x: Node) -> Node:
    """A series near 0, and 1 - 2e / (1 + e) with e = exp(-2|x|) beyond."""
    reach = Rational(5, 8)
    near = b.let("near", b.odd_series(x, sp.tanh, reach))
    e = b.let("e", apply("exp", -2 * abs(x)))
    far = b.let("far", 1 - 2 * e * (1 / (1 + e)))
    return where(abs(x) < reach, near, _with_sign_of(x, far))


def _sinh(b: _Body, x: Node) -> Node:
    """A series near 0. Beyond, exp(|x|) is taken as a square, so that it overflows no sooner."""
    near = b.let("near", b.odd_series(x, sp.sinh, sp.S.One))
    root = b.let("root", apply("exp", HALF * abs(x)))
    far = b.let("far", HALF * root * root - HALF * apply("exp", -abs(x)))
    return where(abs(x) < 1, near, _with_sign_of(x, far))


def _cosh(b: _Body, x: Node) -> Node:
    """A series near 0. Beyond, exp(|x|) is taken as a square, so that it overflows no sooner."""
    near = b.let("near", b.series(x * x, sp.cosh(ROOT_T), 0, 1))
    root = b.let("root", apply("exp", HALF * abs(x)))
    return where(abs(x) < 1, near, HALF * root * root + HALF * apply("exp", -abs(x)))


def _erf(b: _Body, x: Node) -> Node:
    """A series near 0, and 1 - erfc(|x|) beyond."""
    near = b.let("near", b.odd_series(x, sp.erf, sp.S.One))
    far = b.let("far", 1 - apply("erfc", abs(x)))
    return where(abs(x) < 1, near, _with_sign_of(x, far))


def _erfc(b: _Body, x: Node) -> Node:
    """erfc(|x|) = exp(-x**2) * t * g(t), where g is smooth in t = 3 / (3 + |x|)."""
    t = b.let("t", 3 * (1 / (3 + abs(x))))
    # Past this reach exp(-x**2) is zero. Centring t keeps the coefficients from cancelling.
    reach = 11 if b.precision is Precision.SINGLE else 28
    centre = Rational(5, 8)
    u = 3 / (T + centre) - 3
    smooth = f.erfc(u) * sp.exp(u**2) / (T + centre)
    g = b.let("g", b.series(t - centre, smooth, Rational(3, 3 + reach) - centre, 1 - centre))
    tail = b.let("tail", apply("exp", -(x * x)) * t * g)
    return where(x < 0, 2 - tail, tail)


def _atan(b: _Body, x: Node) -> Node:
    """A series up to 1, and pi/2 - atan(1/|x|) beyond."""
    is_far = b.let("is_far", abs(x) > 1)
    t = b.let("t", where(is_far, 1 / x, x))
    near = b.let("near", b.odd_series(t, sp.atan, sp.S.One))
    return where(is_far, where(x < 0, -pi / 2, pi / 2) - near, near)


def _half_turns(b: _Body, x: Node) -> tuple[Node, Node]:
    """(r, sign), with x = pi * (n + r), |r| <= 1/2 and sign = (-1)**n."""
    # Past this size x has no fraction left, and a fused multiply-add would make r huge.
    has_phase = abs(x) < 2 ** int(b.limits.nmant)
    turns = b.let("half_turns", x * where(has_phase, 1 / pi, 0))
    n = b.let("n", apply("rint", turns))
    is_even = b.let("is_even", apply("eq", HALF * n, apply("rint", HALF * n)))
    return b.let("r", turns - n), is_even


def _sin(b: _Body, x: Node) -> Node:
    """A series in the fraction of a half turn."""
    r, is_even = _half_turns(b, x)
    wave = b.let("wave", b.odd_series(r, lambda u: sp.sin(pi * u), HALF))
    return where(is_even, wave, -wave)


def _cos(b: _Body, x: Node) -> Node:
    """A series in the fraction of a half turn."""
    r, is_even = _half_turns(b, x)
    wave = b.let("wave", b.series(r * r, sp.cos(pi * ROOT_T), 0, HALF**2))
    return where(is_even, wave, -wave)


def _pow(b: _Body, x: Node, y: Node) -> Node:
    """(m * 2**e)**y, keeping the whole part of e * y out of the exponential, where it rounds."""
    size = b.let("size", abs(x))
    m, e = b.split(size)
    leading = b.let("leading", apply("rint", 256 * y) * Rational(1, 256))
    n = b.let("n", apply("rint", e * leading))
    fraction = b.let("fraction", (e * leading - n) + e * (y - leading))
    rest = b.let("rest", apply("exp", fraction * sp.log(2) + y * apply("log", m)))
    finite = b.let("finite", b.scaled(rest, _clamped(n, 2 * (int(b.limits.maxexp) - 3))))
    edge = b.let("edge", where(y > 0, size, where(y < 0, 1 / size, 1)), "At 0 and infinity.")
    power = b.let("power", where(size > 0, where(size < oo, finite, edge), edge))
    signed = where(apply("eq", HALF * y, apply("rint", HALF * y)), power, -power)
    return where(x < 0, where(apply("eq", y, apply("rint", y)), signed, nan), power)


def _softplus(b: _Body, x: Node) -> Node:
    """log(1 + exp(x)), with an exponential that cannot overflow."""
    return where(x < 0, 0, x) + apply("log1p", apply("exp", -abs(x)))


def _sign(b: _Body, x: Node) -> Node:
    """The slope of |x|: -1 below zero, and 1 from zero on."""
    return where(x < 0, -1, 1)


def _power_of_two_if_large(b: _Body, x: Node, direction: int) -> Node:
    bits = int(b.limits.maxexp)
    is_large = b.let("is_large", abs(x) > 2 ** (bits // 4))
    return where(is_large, sp.S(2) ** (direction * 5 * bits // 8), 1)


def _shrink(b: _Body, x: Node) -> Node:
    """A power of two that brings the square of a large x into range, and otherwise 1."""
    return _power_of_two_if_large(b, x, -1)


def _unshrink(b: _Body, x: Node) -> Node:
    """1 / shrink(x)."""
    return _power_of_two_if_large(b, x, 1)


def _finite(b: _Body, x: Node) -> Node:
    """x, with an infinity replaced by about the largest finite number."""
    largest = Rational(str(b.limits.max * 0.99999))
    above_lowest = b.let("above_lowest", where(x < -largest, -largest, x))
    return where(x > largest, largest, above_lowest)


_EXPANSIONS: dict[str, Callable[..., Node]] = {
    "exp": _exp,
    "log": _log,
    "expm1": _expm1,
    "log1p": _log1p,
    "tanh": _tanh,
    "sinh": _sinh,
    "cosh": _cosh,
    "erf": _erf,
    "erfc": _erfc,
    "atan": _atan,
    "sin": _sin,
    "cos": _cos,
    "pow": _pow,
    "softplus": _softplus,
    "sign": _sign,
    "shrink": _shrink,
    "unshrink": _unshrink,
    "finite": _finite,
}
SPECIAL_FUNCTIONS = frozenset(_EXPANSIONS)


def decay(u: Node) -> tuple[Node, Node]:
    """exp(-|u|), and whether |u| was taken as -u. The sigmoid and its slope share both."""
    scale, rest = sp.S.One, u
    if rest.op == "neg":
        scale, rest = -scale, -rest
    if rest.op == "mul" and rest.args[0].is_constant:
        scale, rest = scale * rest.args[0].data, rest.args[1]
    is_negative = apply("lt" if scale > 0 else "ge", rest, 0)
    return apply("exp", -abs(scale) * abs(rest)), is_negative


def _sigmoid(u: Node) -> Node:
    small, is_negative = decay(u)
    inverse = 1 / (1 + small)
    return where(is_negative, small * inverse, inverse)


@cache
def expansion(op: str) -> Routine:
    """The routine for a special function. It may use other special functions."""
    write = _EXPANSIONS[op]
    names = tuple(signature(write).parameters)[1:]
    programs = []
    for precision in Precision:
        body = _Body(precision)
        output = write(body, *map(argument, names))
        programs.append(Program(names, (output,), tuple(body.labels), inputs=len(names)))
    return Routine("power" if op == "pow" else op, cleandoc(write.__doc__ or ""), *programs)


def expanded(routine: Routine, native: Collection[str]) -> Routine:
    """`routine` in the `native` operations and calls alone."""

    def rewrite(node: Node) -> Node:
        if "rsqrt" in native and node.op == "reciprocal" and node.args[0].op == "sqrt":
            return Node("rsqrt", node.args[0].args)
        if node.op in native or node.op in ("argument", "constant", "call"):
            return node
        if node.op == "sigmoid":
            replacement = Program((), (_sigmoid(*node.args),))
            return replacement.mapped(rewrite).outputs[0]
        return Node("call", node.args, expanded(expansion(node.op), native))

    return routine.mapped(rewrite)
