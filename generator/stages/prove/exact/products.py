"""A normal form in which every value is a rational times a product of powers of atoms.

A sum that does not collapse becomes an atom itself, so common factors cancel without being
multiplied out. A sum is zero only if every term cancels, which makes it a polynomial identity.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from math import floor
from typing import Any, NamedTuple

Number = int | Fraction
# Atoms by index, in rising order, each with its exponent.
Powers = tuple[tuple[int, Number], ...]
Terms = dict[Powers, Number]


class Value(NamedTuple):
    coefficient: Number
    powers: Powers = ()

    def __neg__(self) -> "Value":
        return Value(-self.coefficient, self.powers)


ZERO, ONE, HALF = Value(0), Value(1), Value(Fraction(1, 2))


class Kind(Enum):
    SYMBOL = auto()  # of a SymPy symbol, or pi
    SUM = auto()  # of a tuple of values, which have no SUM among their atoms
    IMAGINARY = auto()
    # The rest are of one value v. SIZE is |v|, with an exponent between 0 and 1; LOG is log |v|.
    SIGN = auto()
    SIZE = auto()
    EXP = auto()
    LOG = auto()
    ERF = auto()
    ATAN = auto()


@dataclass(frozen=True)
class Atom:
    kind: Kind
    of: Any
    # The atoms that it is built from, at any depth, and itself.
    within: frozenset[int]
    is_complex: bool


class OutOfWork(Exception):
    pass


class Undefined(Exception):
    """A division by zero, or a gap in a definition."""


class Table:
    """The atoms met so far, and the work that remains, in exponents handled."""

    def __init__(self, work: int) -> None:
        self.atoms: list[Atom] = []
        self.work = work
        self._indices: dict[tuple[Kind, Any], int] = {}
        self._signs: set[int] = set()

    def spend(self, work: int) -> None:
        self.work -= work
        if self.work < 0:
            raise OutOfWork

    def atom(self, kind: Kind, of: Any = None, exponent: Number = 1) -> Value:
        index = self._indices.setdefault((kind, of), len(self.atoms))
        if index == len(self.atoms):
            parts = [of] if isinstance(of, Value) else of if kind is Kind.SUM else []
            direct = {i for part in parts for i, _ in part.powers}
            inherits = kind in (Kind.SUM, Kind.EXP) and any(
                self.atoms[i].is_complex for i in direct
            )
            within = frozenset({index}).union(*(self.atoms[i].within for i in direct))
            self.atoms.append(Atom(kind, of, within, inherits or kind is Kind.IMAGINARY))
            if kind is Kind.SIGN:
                self._signs.add(index)
        return Value(1, ((index, _whole(exponent)),))

    def signs_in(self, *values: Value) -> list[int]:
        """The signs that the values depend on, innermost first."""
        within = (self.atoms[i].within for value in values for i, _ in value.powers)
        return sorted(self._signs & frozenset().union(*within))

    def joined(self, a: Powers, b: Powers, times: int = 1) -> Powers:
        """a * b**times."""
        if not b:
            return a
        self.spend(len(a) + len(b))
        exponents = dict(a)
        for index, exponent in b:
            total = exponents.get(index, 0) + times * exponent
            exponents[index] = total % 2 if index in self._signs else _whole(total)
        return tuple(sorted(item for item in exponents.items() if item[1]))


class Arithmetic:
    """Sums and products of values."""

    def __init__(self, table: Table) -> None:
        self.table, self.atoms = table, table.atoms

    def sign(self, value: Value) -> Value:
        raise NotImplementedError

    def mul(self, *values: Value) -> Value:
        self.table.spend(len(values))
        coefficient: Number = 1
        powers: Powers = ()
        for value in values:
            coefficient *= value.coefficient
            powers = self.table.joined(powers, value.powers)
        return self._reduced(coefficient, powers) if coefficient else ZERO

    def power(self, value: Value, n: int) -> Value:
        if not value.coefficient and n < 0:
            raise Undefined
        self.table.spend(1 + abs(n) // 8)
        return self._reduced(
            Fraction(value.coefficient) ** n, self.table.joined((), value.powers, n)
        )

    def div(self, a: Value, b: Value) -> Value:
        return self.mul(a, self.power(b, -1))

    def _overflow(self, index: int, exponent: Number) -> int:
        """How much of this power is no longer an atom: i**2 is -1, and |v| is v sign(v)."""
        kind = self.atoms[index].kind
        return floor(exponent) if kind is Kind.SIZE else exponent // 2 * (kind is Kind.IMAGINARY)

    def _reduced(self, coefficient: Number, powers: Powers) -> Value:
        for index, exponent in powers:
            if excess := self._overflow(index, exponent):
                atom = self.atoms[index]
                period = 1 if atom.kind is Kind.SIZE else 2
                whole = self.mul(atom.of, self.sign(atom.of)) if period == 1 else -ONE
                rest = self.table.joined(powers, ((index, period),), -excess)
                return self.mul(Value(coefficient, rest), self.power(whole, excess))
        return Value(_whole(coefficient), powers)

    def add(self, *values: Value) -> Value:
        totals: Terms = defaultdict(int)
        for value in values:
            totals[value.powers] += value.coefficient
        terms = [Value(c, powers) for powers, c in totals.items() if c]
        if len(terms) < 2:
            return terms[0] if terms else ZERO
        common = _common(term.powers for term in terms)
        totals = defaultdict(int)
        for term in terms:
            rest = Value(term.coefficient, self.table.joined(term.powers, common, -1))
            for powers, c in self.multiplied_out(rest).items():
                totals[powers] += c
        return self.mul(Value(1, common), self._sum({p: c for p, c in totals.items() if c}))

    def multiplied_out(self, value: Value) -> Terms:
        """The terms, with every sum opened that is not in a denominator."""
        sums = [(i, e) for i, e in value.powers if self.atoms[i].kind is Kind.SUM and e > 0]
        terms: Terms = {tuple(p for p in value.powers if p not in sums): value.coefficient}
        self.table.spend(1)
        for index, exponent in sums:
            for _ in range(int(exponent)):
                self.table.spend(3 * len(terms) * len(self.atoms[index].of))
                product: Terms = defaultdict(int)
                for powers, c in terms.items():
                    for other in self.atoms[index].of:
                        product[self.table.joined(powers, other.powers)] += c * other.coefficient
                terms = product
        return terms

    def _sum(self, terms: Terms) -> Value:
        """The one atom that stands for this sum and for all its multiples."""
        if len(terms) < 2 or any(self._overflow(*power) for powers in terms for power in powers):
            return self.add(*(self._reduced(c, powers) for powers, c in terms.items()))
        common = _common(terms)
        rest = {self.table.joined(powers, common, -1): c for powers, c in terms.items()}
        lead = max(
            rest, key=lambda p: ([q for q in p if self.atoms[q[0]].kind is not Kind.SIGN], p)
        )
        signs = tuple(power for power in lead if self.atoms[power[0]].kind is Kind.SIGN)
        scale = Fraction(rest[lead])
        parts = [Value(_whole(c / scale), self.table.joined(p, signs)) for p, c in rest.items()]
        total = self.table.atom(Kind.SUM, tuple(sorted(parts, key=lambda part: part.powers)))
        return self.mul(Value(scale, self.table.joined(common, signs)), total)


def _common(products: Iterable[Powers]) -> Powers:
    """The lowest power of each atom, an absent one counting as zero."""
    exponents = list(map(dict, products))
    indices = sorted({index for product in exponents for index in product})
    lowest = ((i, min(product.get(i, 0) for product in exponents)) for i in indices)
    return tuple(power for power in lowest if power[1])


def _whole(number: Number) -> Number:
    """An int where that is possible, since Fraction is slow."""
    return number.numerator if number.denominator == 1 else number
