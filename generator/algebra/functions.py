"""The functions that symact adds to SymPy: three for users, and the rest for its own stages."""

from typing import Any

import sympy
from sympy import Expr, Function, Max, Min, S, exp, log, sympify

from .numbers import exact


class _Real(Function):
    """A function from reals to reals."""

    nargs = 1
    is_real = True

    def fdiff(self, argindex: int = 1) -> Expr:
        from .calculus import OUTER_DERIVATIVES

        return OUTER_DERIVATIVES[type(self)](self.args[0])

    def _eval_evalf(self, prec: int) -> Expr:
        return self.rewrite(exp)._eval_evalf(prec)


class sigmoid(_Real):
    """1 / (1 + exp(-u))."""

    is_positive = True

    @classmethod
    def eval(cls, u: Expr) -> Expr | None:
        return S.Half if u is S.Zero else None

    def _eval_rewrite_as_exp(self, u: Expr, **_: Any) -> Expr:
        return 1 / (1 + exp(-u))


class softplus(_Real):
    """log(1 + exp(u))."""

    is_positive = True

    @classmethod
    def eval(cls, u: Expr) -> Expr | None:
        return log(2) if u is S.Zero else None

    def _eval_rewrite_as_exp(self, u: Expr, **_: Any) -> Expr:
        return log(1 + exp(u))


def clamp(value: Any, low: Any, high: Any) -> Expr:
    """`value` limited to the range from `low` to `high`. A bound of None is no bound."""
    # Unevaluated, since SymPy's attempt to order the sides is slow on a large formula.
    value = value if low is None else Max(value, exact(low), evaluate=False)
    return value if high is None else Min(value, exact(high), evaluate=False)


class bell(_Real):
    """sigmoid(u) * sigmoid(-u), the sigmoid's slope."""

    is_positive = True

    @classmethod
    def eval(cls, u: Expr) -> Expr | None:
        if u is S.Zero:
            return S.One / 4
        return cls(-u) if u.could_extract_minus_sign() else None

    def _eval_rewrite_as_exp(self, u: Expr, **_: Any) -> Expr:
        return exp(u) / (1 + exp(u)) ** 2


class expm1(_Real):
    """exp(u) - 1."""

    @classmethod
    def eval(cls, u: Expr) -> Expr | None:
        return u if u is S.Zero else None

    def _eval_rewrite_as_exp(self, u: Expr, **_: Any) -> Expr:
        return exp(u) - 1


class log1p(_Real):
    """log(1 + u)."""

    @classmethod
    def eval(cls, u: Expr) -> Expr | None:
        return u if u is S.Zero else None

    def _eval_rewrite_as_exp(self, u: Expr, **_: Any) -> Expr:
        return log(1 + u)


class erfc(_Real):
    """1 - erf(u). SymPy's own turns erfc(-x) into 2 - erfc(x), which cancels."""

    is_positive = True

    @classmethod
    def eval(cls, u: Expr) -> Expr | None:
        return S.One if u is S.Zero else None

    def _eval_rewrite_as_exp(self, u: Expr, **_: Any) -> Expr:
        return sympy.erfc(u)


class sgn(_Real):
    """The slope of `Abs`: -1 below zero, and 1 from zero on."""

    @classmethod
    def eval(cls, u: Expr) -> Expr | None:
        return S.One if u.is_nonnegative else -S.One if u.is_negative else None

    def _eval_power(self, power: Expr) -> Expr | None:
        if power.is_Integer:
            return self if power % 2 else S.One
        return None

    def _eval_evalf(self, prec: int) -> None:
        return None


class _Node(Expr):
    """An expression that SymPy carries along and never rearranges."""

    is_commutative = True
    is_real = True
    is_number = False

    def __new__(cls, *args: Any) -> Any:
        return Expr.__new__(cls, *map(sympify, args))


class Condition(_Node):
    """A comparison of two expressions. It is false when either is NaN."""

    symbol: str
    # The signs of `left - right` at which it holds.
    signs: frozenset[int]

    @property
    def left(self) -> Expr:
        return self.args[0]

    @property
    def right(self) -> Expr:
        return self.args[1]

    def _sympystr(self, printer: Any) -> str:
        return f"{printer.doprint(self.left)} {self.symbol} {printer.doprint(self.right)}"


class Below(Condition):
    symbol, signs = "<", frozenset({-1})


class AtMost(Condition):
    symbol, signs = "<=", frozenset({-1, 0})


class Equal(Condition):
    symbol, signs = "==", frozenset({0})


class Unequal(Condition):
    symbol, signs = "!=", frozenset({-1, 1})


class AtLeast(Condition):
    symbol, signs = ">=", frozenset({0, 1})


class Above(Condition):
    symbol, signs = ">", frozenset({1})


CONDITIONS = {kind.signs: kind for kind in (Below, AtMost, Equal, Unequal, AtLeast, Above)}


def negated(condition: Condition) -> Condition:
    return CONDITIONS[frozenset({-1, 0, 1}) - condition.signs](*condition.args)


class Where(_Node):
    """`Where(condition, then, otherwise)`."""

    def __new__(cls, condition: Condition, then: Any, otherwise: Any) -> Any:
        if then == otherwise:
            return sympify(then)
        return super().__new__(cls, condition, then, otherwise)


class Quotient(_Node):
    """A true division, where multiplying by the reciprocal would underflow."""


class Product(_Node):
    """Factors multiplied from left to right, exactly as given."""


class Finite(_Node):
    """Its argument, with an infinity replaced by the largest finite number."""


class Scale(_Node):
    """A power of two that keeps its argument's square in range. It cancels, so it counts as 1."""


class Series(_Node):
    """`Series(t, g, s, low, high)`: g at s = t, by its Chebyshev series on [low, high]."""

    @property
    def free_symbols(self) -> set[Expr]:
        return self.args[0].free_symbols

    def exact(self) -> Expr:
        argument, function, symbol = self.args[:3]
        return function.xreplace({symbol: argument})
