"""Polynomial algebra in which every function call is an opaque factor, with a bound on the work."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from sympy import Add, Expr, Mul, S, Symbol, exp, factor, floor

from ...algebra.calculus import symbols_in
from ...algebra.trees import depends

MAX_TERMS = 200
MAX_TERMS_TO_FACTOR = 12
MAX_SYMBOLS_TO_FACTOR = 5


class TooManyTerms(Exception):
    pass


def _total(parts: Iterable[Expr]) -> Expr:
    terms: list[Expr] = []
    for part in parts:
        terms += Add.make_args(part)
        if len(terms) > MAX_TERMS:
            raise TooManyTerms
    return Add(*terms)


def _times(a: Expr, b: Expr) -> Expr:
    factors = Mul.make_args(a * b)
    exponentials = [f for f in factors if isinstance(f, exp)]
    if len(exponentials) < 2:
        return a * b
    exponent = Add(*(f.args[0] for f in exponentials))
    return Mul(*(f for f in factors if f not in exponentials), exp(exponent))


@lru_cache(maxsize=1 << 14)
def multiplied_out(expr: Expr) -> Expr:
    """A sum of products. Denominators, roots and the arguments of functions stay as they are."""
    if expr.is_Add:
        return _total(map(multiplied_out, expr.args))
    total = S.One
    for part in Mul.make_args(expr):
        base, power = part.args if part.is_Pow else (part, S.One)
        # The whole part of a sum's exponent is split off, even from a symbolic one.
        whole = int(floor(power.as_coeff_Add()[0])) if base.is_Add else 0
        whole = max(whole, 0) if power.is_Rational else whole
        copies = [base**whole] if whole < 0 else [multiplied_out(base) for _ in range(whole)]
        for other in [*copies, base ** (power - whole)]:
            left, right = Add.make_args(total), Add.make_args(other)
            if len(left) * len(right) > MAX_TERMS:
                raise TooManyTerms
            total = Add(*(_times(a, b) for a in left for b in right))
    # The product of two roots of a sum is that sum again.
    redo = any(_holds_sum(term) for term in Add.make_args(total))
    return multiplied_out(total) if redo and total != expr else total


def _holds_sum(term: Expr) -> bool:
    powers = (f.args if f.is_Pow else (f, S.One) for f in Mul.make_args(term))
    return any(base.is_Add and power.is_Rational and power >= 1 for base, power in powers)


def _powers(term: Expr) -> dict[Expr, Expr]:
    """Each factor's rational exponent. A factor with a symbolic one is a base of its own."""
    parts = (f for f in Mul.make_args(term) if symbols_in(f))
    return dict(f.args if f.is_Pow and f.exp.is_Rational else (f, S.One) for f in parts)


@lru_cache(maxsize=1 << 14)
def as_fraction(expr: Expr) -> tuple[Expr, Expr]:
    """A multiplied-out numerator, and the factors that remain outside it."""
    numerator, outside = multiplied_out(expr), S.One
    for _ in range(4):  # once for each level of fractions within fractions
        terms = Add.make_args(numerator)
        lowest: dict[Expr, Expr] = {}
        for term in terms:
            for base, power in _powers(term).items():
                if power < lowest.get(base, 0):
                    lowest[base] = power
        if not lowest:
            break
        common = Mul(*(base**power for base, power in lowest.items()))
        # Each base keeps its place as a factor: SymPy would distribute a number over a lone sum.
        cleared = [
            Mul(*Mul.make_args(term), *(base**-power for base, power in lowest.items()))
            for term in terms
        ]
        numerator, outside = _total(map(multiplied_out, cleared)), outside * common
    return numerator, outside


@lru_cache(maxsize=1 << 14)
def factored(polynomial: Expr) -> Expr:
    if not polynomial.is_Add:
        return polynomial
    terms = [Counter(_powers(term)) for term in polynomial.args]
    lowest = {
        base: min(term[base] for term in terms)
        for base in terms[0]
        if all(term[base] > 0 for term in terms)
    }
    common = Mul(*(base**power for base, power in lowest.items()))
    polynomial = Add(*(term / common for term in polynomial.args))
    opaque: dict[Expr, Symbol] = {}

    def hide(part: Expr) -> Expr:
        is_power = part.is_Pow and part.exp.is_Integer and part.exp > 0
        base, power = part.args if is_power else (part, 1)
        if base.is_Symbol or base.is_Rational:
            return part
        return opaque.setdefault(base, Symbol(f"_{len(opaque):03}")) ** power

    hidden = Add(*(Mul(*map(hide, Mul.make_args(term))) for term in Add.make_args(polynomial)))
    if len(terms) > MAX_TERMS_TO_FACTOR or len(symbols_in(hidden)) > MAX_SYMBOLS_TO_FACTOR:
        return Mul(common, polynomial)
    result = factor(hidden).xreplace({symbol: base for base, symbol in opaque.items()})
    return Mul(common, *Mul.make_args(result))


def combined(expr: Expr, inputs: Iterable[Symbol]) -> Expr:
    """Over one denominator, so that what cancels does so exactly."""
    numerator, outside = as_fraction(expr)
    parts = Mul.make_args(factored(numerator))
    return Mul(*(collected(part, inputs) if part.is_Add else part for part in parts), outside)


def collected(total: Expr, inputs: Iterable[Symbol]) -> Expr:
    """Like terms in the inputs gathered, with each coefficient over one denominator."""
    inputs = tuple(inputs)
    if not depends(total, inputs):
        return total
    groups: defaultdict[Expr, list[Expr]] = defaultdict(list)
    for term in Add.make_args(total):
        coefficient, rest = split_off(term, inputs)
        groups[rest].append(coefficient)
    return Add(*(combined(Add(*weights), ()) * rest for rest, weights in groups.items()))


def split_off(term: Expr, symbols: Iterable[Symbol]) -> tuple[Expr, Expr]:
    """The factors that are free of `symbols`, and the others."""
    symbols, factors = tuple(symbols), Mul.make_args(term)
    moving = [f for f in factors if depends(f, symbols)]
    return Mul(*(f for f in factors if f not in moving)), Mul(*moving)
