"""The formula as typed and its derivatives, as one graph of elementary operations.

Nothing here is shared with the stages that write the code, so a fault in them cannot hide.
Every kink and condition becomes a `select` on the sign of a term, with a branch for the tie.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import sympy as sp
from sympy import Expr, S, Symbol
from sympy.logic.boolalg import ITE

from ..algebra.functions import sigmoid, softplus
from ..model import Activation, Wrt

_ELEMENTARY = (
    *(sp.exp, sp.log, sp.tanh, sp.sinh, sp.erf, sp.erfc, sp.sin, sp.cos, sp.atan),
    *(sigmoid, softplus),
)
# Whether a relation holds when left - right is negative, zero and positive.
_HOLDS = {
    "<": (True, False, False),
    "<=": (True, True, False),
    "==": (False, True, False),
    "!=": (True, False, True),
    ">=": (False, True, True),
    ">": (False, False, True),
}
# The contract asks for accuracy up to this argument of sin and cos.
PERIODIC_REACH = 1000


class Term:
    """One operation. `data` is a variable's symbol or a constant's exact value."""

    __slots__ = ("args", "data", "op")

    def __init__(self, op: str, args: tuple["Term", ...], data: Any) -> None:
        self.op, self.args, self.data = op, args, data


class Graph:
    """Builds terms on demand. Equal terms are the same object."""

    def __init__(self, activation: Activation) -> None:
        self.activation = activation
        self.symbols = activation.variables + activation.settings
        self._terms: dict[tuple[Any, ...], Term] = {}
        self._translated: dict[Expr, Term] = {}
        self._slopes: dict[tuple[Term, Symbol], Term] = {}
        self.zero, self.one, self._undefined = map(self._constant, (0, 1, S.NaN))
        self.value = self._translate(activation.formula)
        typed = self._reachable(self.value)
        # The terms whose sign chooses a branch, and those whose zero may be a singularity.
        self.switches = list(dict.fromkeys(t.args[0] for t in typed if t.op == "select"))
        self.hazards = [t.args[0] for t in typed if t.op in ("reciprocal", "log", "sqrt")]
        self.angles = [t.args[0] for t in typed if t.op in ("sin", "cos")]

    def derivative(self, wrt: Wrt) -> Term:
        return reduce(self.slope, wrt, self.value)

    def scale(self, term: Term) -> Term:
        """|y| + sum |a * dy/da|, which the contract measures an error against."""
        moves = (self._mul(self.slope(term, a), self._variable(a)) for a in self.symbols)
        return self._sum([self._size(part) for part in (term, *moves)])

    def motion(self, switch: Term) -> Term:
        """Zero where a tie is no breakpoint, as in Abs(b * x) with b = 0."""
        slopes = [self.slope(switch, x) for x in self.activation.inputs]
        bends = [self.slope(slope, x) for slope in slopes for x in self.activation.inputs]
        return self._sum([self._size(part) for part in slopes + bends])

    def rounding_scale(self, switch: Term) -> Term:
        """What the rounding of a switch is relative to. Zero if it compares exact numbers."""
        sides = switch.args if switch.op == "add" else (switch,)
        if all(_is_exact(side.args[0] if side.op == "neg" else side) for side in sides):
            return self.zero
        return self._sum([self.scale(switch), *map(self._size, sides)])

    def slope(self, term: Term, symbol: Symbol) -> Term:
        if (term, symbol) not in self._slopes:
            self._slopes[term, symbol] = self._differentiate(term, symbol)
        return self._slopes[term, symbol]

    def _differentiate(self, term: Term, symbol: Symbol) -> Term:
        if not term.args or term.op == "parity":
            return self.one if term.data == symbol else self.zero
        if term.op == "select":
            switch, *branches = term.args
            return self._select(switch, *(self.slope(branch, symbol) for branch in branches))
        slopes = [self.slope(arg, symbol) for arg in term.args]
        if term.op == "add":
            return self._add(*slopes)
        if term.op == "mul":
            return self._add(*map(self._mul, slopes, reversed(term.args)))
        return self.zero if slopes[0] is self.zero else self._mul(slopes[0], self._outer(term))

    def _outer(self, y: Term) -> Term:
        """dy/du, for y a function of u alone."""
        (u,) = y.args
        call, mul, neg, constant = self._call, self._mul, self._neg, self._constant

        def bell(v: Term) -> Term:
            return mul(call("sigmoid", v), call("sigmoid", neg(v)))

        def gauss() -> Term:
            height = call("sqrt", call("reciprocal", constant(sp.pi)))
            return mul(mul(constant(2), height), call("exp", neg(mul(u, u))))

        rules: dict[str, Callable[[], Term]] = {
            "neg": lambda: constant(-1),
            "reciprocal": lambda: neg(mul(y, y)),
            "sqrt": lambda: mul(constant(S.Half), call("reciprocal", y)),
            "exp": lambda: y,
            "log": lambda: call("reciprocal", u),
            "sigmoid": lambda: bell(u),
            "softplus": lambda: call("sigmoid", u),
            "tanh": lambda: mul(constant(4), bell(mul(constant(2), u))),
            "sinh": lambda: self._cosh(u),
            "erf": gauss,
            "erfc": lambda: neg(gauss()),
            "sin": lambda: call("cos", u),
            "cos": lambda: neg(call("sin", u)),
            "atan": lambda: call("reciprocal", self._add(self.one, mul(u, u))),
        }
        return rules[y.op]()

    def _translate(self, expr: Expr) -> Term:
        if expr not in self._translated:
            self._translated[expr] = self._translation(expr)
        return self._translated[expr]

    def _translation(self, expr: Expr) -> Term:
        if expr.is_Symbol:
            return self._variable(expr)
        if not expr.args:
            return self._constant(expr)
        if expr.is_Pow:
            return self._power(self._translate(expr.base), expr.exp)
        if isinstance(expr, sp.Piecewise):
            result = self._undefined
            for piece, condition in reversed(expr.args):
                result = self._choose(condition, self._translate(piece), result)
            return result
        if isinstance(expr, sp.Min | sp.Max):
            return self._extremum(expr)
        if expr.is_Add and (tail := self._tail(expr)):
            return tail
        u, *rest = args = [self._translate(arg) for arg in expr.args]
        if expr.is_Add:
            return self._sum(args)
        if expr.is_Mul:
            return reduce(self._mul, args)
        if isinstance(expr, sp.Abs):
            return self._select(u, self._neg(u), u, u)
        if isinstance(expr, sp.sign):
            return self._select(u, self._constant(-1), self.zero, self.one)
        if isinstance(expr, sp.Heaviside):
            return self._select(u, self.zero, rest[0], self.one)
        if isinstance(expr, sp.cosh):
            return self._cosh(u)
        assert isinstance(expr, _ELEMENTARY), expr
        return self._call(type(expr).__name__, u)

    def _tail(self, total: Expr) -> Term | None:
        """c * (1 ± erf(u)) or c * (1 ± tanh(u)), which far out no number of bits could subtract."""
        level, rest = total.as_coeff_Add()
        factor, function = rest.as_coeff_Mul()
        if abs(factor) != abs(level) or not isinstance(function, sp.erf | sp.tanh):
            return None
        u = self._mul(self._constant(factor / level), self._translate(function.args[0]))
        if isinstance(function, sp.erf):
            return self._mul(self._constant(level), self._call("erfc", self._neg(u)))
        doubled = self._mul(self._constant(2), u)
        return self._mul(self._constant(2 * level), self._call("sigmoid", doubled))

    def _choose(self, condition: Any, then: Term, otherwise: Term) -> Term:
        if condition in (S.true, S.false):
            return then if condition else otherwise
        if isinstance(condition, sp.Not):
            return self._choose(condition.args[0], otherwise, then)
        if isinstance(condition, sp.And):
            return reduce(lambda t, part: self._choose(part, t, otherwise), condition.args, then)
        if isinstance(condition, sp.Or):
            return reduce(lambda o, part: self._choose(part, then, o), condition.args, otherwise)
        if isinstance(condition, ITE):
            test, *sides = condition.args
            return self._choose(test, *(self._choose(side, then, otherwise) for side in sides))
        left, right = map(self._translate, condition.args)
        branches = (then if holds else otherwise for holds in _HOLDS[condition.rel_op])
        return self._select(self._add(left, self._neg(right)), *branches)

    def _extremum(self, expr: Expr) -> Term:
        """A side that is free of the inputs owns a tie. Otherwise the piece on the right does."""
        inputs = set(self.activation.inputs)
        first, *others = sorted(expr.args, key=lambda arg: not arg.free_symbols & inputs)
        best = self._translate(first)
        for arg in others:
            rival = tie = self._translate(arg)
            lead = self._add(best, self._neg(rival))
            below, above = (rival, best) if isinstance(expr, sp.Max) else (best, rival)
            if bool(arg.free_symbols & inputs) == bool(first.free_symbols & inputs):
                moving = [s for s in self.symbols if s in inputs or not expr.free_symbols & inputs]
                for symbol in reversed(moving):
                    tie = self._select(self.slope(lead, symbol), below, tie, above)
            best = self._select(lead, below, tie, above)
        return best

    def _power(self, base: Term, exponent: Expr) -> Term:
        if exponent.is_Rational and exponent.q == 2:
            return self._power(self._call("sqrt", base), 2 * exponent)
        if exponent.is_Integer and exponent < 0:
            return self._call("reciprocal", self._power(base, -exponent))
        if exponent.is_Integer:
            half = self._power(base, exponent // 2) if exponent > 1 else self.one
            return self._mul(self._mul(half, half), base if exponent % 2 else self.one)
        power = self._translate(exponent)
        negative, positive = (
            self._call("exp", self._mul(power, self._call("log", size)))
            for size in (self._neg(base), base)
        )
        at_zero = self._select(power, self._undefined, self.one, self.zero)
        # parity(p) is (-1)**p, which is defined only for a whole p.
        return self._select(
            base, self._mul(self._call("parity", power), negative), at_zero, positive
        )

    def _cosh(self, u: Term) -> Term:
        both = self._add(self._call("exp", u), self._call("exp", self._neg(u)))
        return self._mul(self._constant(S.Half), both)

    def _term(self, op: str, args: tuple[Term, ...] = (), data: Any = None) -> Term:
        if (op, args, data) not in self._terms:
            self._terms[op, args, data] = Term(op, args, data)
        return self._terms[op, args, data]

    def _constant(self, value: Any) -> Term:
        return self._term("constant", data=S(value))

    def _variable(self, symbol: Symbol) -> Term:
        return self._term("variable", data=symbol)

    def _call(self, op: str, u: Term) -> Term:
        return self._term(op, (u,))

    def _size(self, u: Term) -> Term:
        return u if u is self.zero else self._call("size", u)

    def _neg(self, u: Term) -> Term:
        if u.op == "constant" and u.data.is_Rational:
            return self._constant(-u.data)
        return u.args[0] if u.op == "neg" else self._call("neg", u)

    def _add(self, a: Term, b: Term) -> Term:
        return b if a is self.zero else a if b is self.zero else self._term("add", (a, b))

    def _sum(self, terms: Sequence[Term]) -> Term:
        half = len(terms) // 2
        return self._add(self._sum(terms[:half]), self._sum(terms[half:])) if half else terms[0]

    def _mul(self, a: Term, b: Term) -> Term:
        for factor, other in ((a, b), (b, a)):
            if factor.op == "constant" and factor.data in (0, 1, -1):
                return (self.zero, other, self._neg(other))[factor.data]
        return self._term("mul", (a, b))

    def _select(self, switch: Term, *branches: Term) -> Term:
        """The first, second or third branch, as the switch is negative, zero or positive."""
        if switch.op == "constant" and switch.data.is_Rational:
            return branches[sp.sign(switch.data) + 1]
        return branches[0] if len(set(branches)) == 1 else self._term("select", (switch, *branches))

    @staticmethod
    def _reachable(root: Term) -> list[Term]:
        found, seen = [root], {root}
        for term in found:
            fresh = [arg for arg in dict.fromkeys(term.args) if arg not in seen]
            seen.update(fresh)
            found += fresh
        return found


def _is_exact(term: Term) -> bool:
    """Whether every kernel holds this term without rounding."""
    if term.op != "constant":
        return term.op == "variable"
    return bool(term.data.is_Rational and 2**24 % term.data.q == 0 and abs(term.data.p) < 2**24)
