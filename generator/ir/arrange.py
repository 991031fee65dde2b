"""SymPy expression -> operations: choosing the order of every sum and product.

Sums go by Horner's rule, work on parameters alone is kept together so that it runs once, and
large and small factors alternate so that no partial product overflows.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache, reduce
from itertools import takewhile
from operator import add, mul

import numpy as np
import sympy as sp
from sympy import Add, Expr, Mul, Rational, S, Symbol

from ..algebra import functions as f
from ..algebra.calculus import symbols_in
from ..algebra.precise import as_float
from ..algebra.roots import sign_at
from .expansions import decay
from .program import COMPARISONS, ONE, Node, Precision, apply, argument, constant, typed, where
from .series import series_routine

_DIRECT = (
    *(sp.exp, sp.log, sp.tanh, sp.sinh, sp.cosh, sp.erf, sp.erfc, sp.sin, sp.cos, sp.atan),
    *(f.expm1, f.log1p, f.erfc, f.sigmoid, f.softplus),
)
_BOUNDED = (sp.tanh, sp.erf, sp.sin, sp.cos, sp.atan, f.sgn, f.Series, f.Scale)
_MAY_VANISH = (sp.exp, sp.erfc, f.erfc, f.sigmoid, f.bell)

# Multiplies a tiny product before its sign is read, so that it does not underflow to zero.
_LIFT = 2**60

# A product: a coefficient free of the inputs, and how often each factor occurs.
Term = tuple[Expr, Counter[Expr]]


class Arranger:
    """Translates the expressions of one activation, for one precision."""

    def __init__(self, inputs: Sequence[Symbol], precision: Precision) -> None:
        self.inputs, self.precision = tuple(inputs), precision
        self.node = cache(self._node)
        self._degree = cache(self._growth)

    def _inputs_of(self, expr: Expr) -> tuple[Symbol, ...]:
        return tuple(x for x in self.inputs if x in symbols_in(expr))

    def _node(self, expr: Expr) -> Node:
        if isinstance(expr, f.Condition):
            return self._comparison(expr)
        if isinstance(expr, f.Where):
            condition, then, otherwise = expr.args
            if not symbols_in(condition):
                holds = sign_at(condition.left - condition.right) in condition.signs
                return self.node(then if holds else otherwise)
            return where(*map(self.node, expr.args))
        if not symbols_in(expr):
            return constant(expr)
        if expr.is_Symbol:
            return argument(expr.name)
        if expr.is_Add or expr.is_Mul or (expr.is_Pow and _is_product(expr)):
            # For a sum of parameters, the parameters play the part of the inputs.
            moving = self._inputs_of(expr) or tuple(symbols_in(expr))
            terms = [_term(term, moving) for term in Add.make_args(expr)]
            return self._sum(reduce(_in_magnitude, self._inputs_of(expr), terms))
        return self._function(expr)

    def _function(self, expr: Expr) -> Node:
        if expr.is_Pow:
            return self._power(*expr.args)
        if isinstance(expr, f.Series):
            t, function, _, low, high = expr.args
            return Node("call", (self.node(t),), series_routine(function, low, high))
        if isinstance(expr, f.sgn):
            return apply("sign", self._sign_of(expr.args[0]))
        u, *others = map(self.node, expr.args)
        if isinstance(expr, f.Product):
            return reduce(mul, others, u)
        if isinstance(expr, f.Quotient):
            return apply("div", u, others[0])
        if isinstance(expr, sp.Abs):
            return abs(u)
        if isinstance(expr, f.Finite | f.Scale):
            return apply("finite" if isinstance(expr, f.Finite) else "shrink", u)
        if isinstance(expr, f.bell):
            small, _ = decay(u)
            inverse = 1 / (1 + small)
            return small * inverse * inverse
        assert isinstance(expr, _DIRECT), expr
        return apply(type(expr).__name__, u)

    def _sign_of(self, u: Expr) -> Node:
        """Something with the sign of `u`, which a tiny input cannot underflow to zero."""
        for x in self._inputs_of(u):
            terms = [_term(term, self.inputs) for term in Add.make_args(u)]
            if u != x and all(x in factors for _, factors in terms):
                rest = self._sum([(c, factors - Counter([x])) for c, factors in terms])
                if len(terms) == 1 and terms[0][1].total() == 1:
                    return _LIFT * rest * self.node(x)
                return _LIFT * self.node(x) * rest
        return self.node(u)

    def _comparison(self, condition: f.Condition) -> Node:
        """The test, made exact where the precision cannot hold the breakpoint."""
        kind, (left, right) = type(condition), condition.args
        if right == 0 and left.is_Mul:
            return apply(COMPARISONS[kind.symbol], self._sign_of(left), 0)
        if not symbols_in(right) and right.is_finite and left.is_Symbol:
            with np.errstate(all="ignore"):
                stored = float(np.dtype(self.precision.value).type(as_float(right)))
            side = sign_at(Rational(stored) - right) if np.isfinite(stored) else 0
            if side and kind not in (f.Equal, f.Unequal):
                signs = kind.signs | {0} if side in kind.signs else kind.signs - {0}
                kind = f.CONDITIONS[signs]
        return apply(COMPARISONS[kind.symbol], self.node(left), self.node(right))

    def _power(self, base: Expr, power: Expr) -> Node:
        if isinstance(base, f.Scale) and power == -1:
            return apply("unshrink", self.node(base.args[0]))
        if power == -1:
            return 1 / self.node(base)
        if power == -S.Half:
            return 1 / self.node(sp.Pow(base, S.Half, evaluate=False))
        if power == S.Half:
            return apply("sqrt", self.node(base))
        if not symbols_in(base) and base.is_positive:
            return self.node(sp.exp(power * sp.log(base), evaluate=False))
        u = self.node(base)
        if symbols_in(power):
            return apply("pow", typed(u, self.node(power)), self.node(power))
        # An exponent that the precision rounds would cost log(base) units in the result.
        leading = Rational(int(as_float(power) * 256), 256)
        parts = [part for part in (leading, power - leading) if part != 0]
        return reduce(mul, (apply("pow", u, typed(constant(part), u)) for part in parts))

    def _sum(self, terms: list[Term]) -> Node:
        """By Horner's rule: take out the factor that the most terms share, and repeat."""
        counts = Counter(factor for _, factors in terms for factor in factors)
        shared = max(counts, key=counts.__getitem__, default=None)
        if shared is None or counts[shared] < 2:
            constants = Add(*(coefficient for coefficient, factors in terms if not factors))
            products = [self._product(*term) for term in terms if term[1]]
            first, *rest = sorted(products, key=lambda node: node.op == "neg") or [constant(0)]
            if symbols_in(constants) or first.op == "neg":
                return reduce(add, [first, *rest], self.node(constants))
            return reduce(add, rest, first) + self.node(constants)
        inside = [term for term in terms if shared in term[1]]
        common = reduce(lambda a, b: a & b, (factors for _, factors in inside))
        scale = _common_coefficient([coefficient for coefficient, _ in inside])
        inner = [(coefficient / scale, factors - common) for coefficient, factors in inside]
        bracket = f.Product(Add(*(c * _joined(factors) for c, factors in inner), evaluate=False))
        product = self._product(scale, common, (bracket, self._sum(inner)))
        outside = [term for term in terms if shared not in term[1]]
        return self._sum(outside) + product if outside else product

    def _product(
        self, coefficient: Expr, factors: Counter[Expr], bracket: tuple[Expr, Node] | None = None
    ) -> Node:
        items = [(factor, self.node(factor)) for factor in factors.elements()]
        if bracket or (len(factors) == 1 and abs(coefficient) == 1):
            items = _with_squares(factors, items)
        items += [bracket] if bracket else []
        sign, coefficient = (
            (-1, -coefficient) if coefficient.could_extract_minus_sign() else (1, coefficient)
        )
        # Each input's factors are joined first: gate * val may overflow before f(gate) * val.
        groups: dict[tuple[Symbol, ...], list[tuple[float, Node]]] = {}
        for factor, node in items:
            groups.setdefault(self._inputs_of(factor), []).append((self._degree(factor), node))
        ordered = sorted(groups, key=lambda inputs: [self.inputs.index(x) for x in inputs])
        if len(ordered) > 1:
            ordered.sort(
                key=lambda inputs: (
                    groups[inputs] == [(1, argument(inputs[0].name))] if inputs else False
                )
            )
        scales = [self.node(coefficient), *[ONE] * len(ordered)]
        return sign * reduce(mul, map(_interleaved, map(groups.get, ordered), scales))  # type: ignore[arg-type]

    def _growth(self, expr: Expr) -> float:
        """Roughly the power of a large input that `expr` grows like."""
        if not self._inputs_of(expr) or isinstance(expr, _BOUNDED):
            return 0
        if expr.is_Symbol:
            return 1
        if isinstance(expr, _MAY_VANISH):
            return -0.25
        if expr.is_Pow:
            power = 1 if symbols_in(expr.exp) else as_float(expr.exp)
            return power * self._degree(expr.base)
        if expr.is_Mul or isinstance(expr, f.Product):
            return sum(map(self._degree, expr.args))
        if isinstance(expr, sp.log | f.log1p):
            return 0.25
        return max(map(self._degree, expr.args[isinstance(expr, f.Where) :]))


def _is_product(power: Expr) -> bool:
    """Whether a power is a few factors of its base, or of the base's root or reciprocal."""
    return power.exp.is_Rational and power.exp.q <= 2 and abs(power.exp.p) > 1


def _term(term: Expr, moving: Sequence[Symbol]) -> Term:
    coefficient, factors = [], Counter[Expr]()
    for factor in Mul.make_args(term):
        if symbols_in(factor).isdisjoint(moving):
            coefficient.append(factor)
        elif factor.is_Pow and _is_product(factor):
            base, power = factor.args
            unit = Rational(sp.sign(power), power.q)
            factors[base if unit == 1 else sp.Pow(base, unit, evaluate=False)] += abs(power.p)
        else:
            factors[factor] += 1
    return Mul(*coefficient), factors


def _in_magnitude(terms: list[Term], x: Symbol) -> list[Term]:
    """A sum that mixes x and |x|, in powers of |x| where it can be: one Horner form, not two."""
    size, sign = sp.Abs(x), f.sgn(x)
    if len(terms) < 3 or not any(size in factors and x in factors for _, factors in terms):
        return terms
    merged: dict[frozenset[tuple[Expr, int]], Expr] = {}
    for coefficient, factors in terms:
        factors = factors.copy()
        for factor in list(factors):
            if isinstance(factor, sp.Abs) and not (scale := factor.args[0] / x).has(x):
                count = factors.pop(factor)
                coefficient, factors[size] = (
                    coefficient * sp.Abs(scale) ** count,
                    factors[size] + count,
                )
        if degree := factors[x] + factors[size]:
            is_odd = (factors[x] + factors[sign]) % 2
            factors[x], factors[size], factors[sign] = is_odd, degree - is_odd, 0
        key = frozenset((+factors).items())
        merged[key] = merged.get(key, S.Zero) + coefficient
    # Sorted, since a set's order changes from run to run.
    return [
        (coefficient, Counter(dict(sorted(key, key=lambda item: sp.default_sort_key(item[0])))))
        for key, coefficient in merged.items()
    ]


def _joined(factors: Counter[Expr]) -> Expr:
    return Mul(*factors.elements(), evaluate=False)


def _common_coefficient(coefficients: list[Expr]) -> Expr:
    """The symbolic factors that every coefficient has."""
    first, *rest = map(Mul.make_args, coefficients)
    return Mul(*(c for c in first if symbols_in(c) and all(c in other for other in rest)))


def _with_squares(
    factors: Counter[Expr], items: list[tuple[Expr, Node]]
) -> list[tuple[Expr, Node]]:
    """Pair up a lone factor, so that an even polynomial goes by Horner's rule in x**2."""
    if len(factors) != 1 or len(items) < 2:
        return items
    factor, node = items[0]
    square = (sp.Pow(factor, 2, evaluate=False), node * node)
    return [square] * (len(items) // 2) + items[: len(items) % 2]


def _interleaved(factors: list[tuple[float, Node]], scale: Node) -> Node:
    """Multiply so that the partial product stays near 1 for as long as it can."""
    level = [node for degree, node in factors if degree == 0]
    # |x| sorts before x, so it is taken after the run of x's that other products share.
    moving = sorted((item for item in factors if item[0]), key=lambda i: (i[0], i[1].op != "abs"))
    order: list[Node] = []
    total = 0.0
    while moving:
        degree, node = moving.pop(0 if total >= 0 else -1)
        order.append(node)
        total += degree
    # Factors of size 1 go before a closing run of x's, so that x**k * r is shared for every k.
    run = len(list(takewhile(lambda node: node.op == "argument", reversed(order))))
    order[len(order) - run : len(order) - run] = level
    # A product that grows takes its scale before the last large factor.
    last = [order.pop()] if total > 0 and (run or not level) else []
    return reduce(mul, last, scale * reduce(mul, order, ONE))
