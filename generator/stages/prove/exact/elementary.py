"""The elementary functions in normal form. All but erf and atan are spelled in exp and log."""

from collections.abc import Iterator
from fractions import Fraction
from math import prod

from sympy import factorint, pi

from .products import HALF, ONE, ZERO, Arithmetic, Kind, Number, Undefined, Value

# exp(a + b) becomes exp(a) exp(b), up to this many terms.
MAX_TERMS_IN_EXPONENT = 12


class Elementary(Arithmetic):
    @property
    def i(self) -> Value:
        return self.table.atom(Kind.IMAGINARY)

    @property
    def pi(self) -> Value:
        return self.table.atom(Kind.SYMBOL, pi)

    def factors(self, value: Value) -> Iterator[tuple[Value, Number]]:
        """Real factors with their exponents. A sine's complex atoms are real only together."""
        wave = tuple(power for power in value.powers if self.atoms[power[0]].is_complex)
        if wave:
            yield Value(1, wave), 1
        yield from ((Value(1, ((i, 1),)), e) for i, e in value.powers if (i, e) not in wave)

    def kind_of(self, factor: Value) -> Kind | None:
        atom = self.atoms[factor.powers[0][0]]
        return None if atom.is_complex else atom.kind

    def inside(self, factor: Value) -> Value:
        return self.atoms[factor.powers[0][0]].of

    def root(self, value: Value, exponent: Number) -> Value:
        """|value| ** exponent."""
        if not value.coefficient:
            return self.power(ZERO, 1 if exponent > 0 else -1)
        parts = []
        for factor, power in (*_primes(value.coefficient), *self.factors(value)):
            kind = self.kind_of(factor) if factor.powers else None
            if kind in (Kind.EXP, Kind.SIZE):
                parts.append(self.table.atom(kind, self.inside(factor), power * exponent))
            elif kind is not Kind.SIGN:
                parts.append(self.table.atom(Kind.SIZE, factor, power * exponent))
        return self.mul(*parts)

    def exp(self, value: Value) -> Value:
        sums = [(self.atoms[i], e) for i, e in value.powers if self.atoms[i].kind is Kind.SUM]
        if prod(len(atom.of) ** e for atom, e in sums if e > 0) > MAX_TERMS_IN_EXPONENT:
            return self.table.atom(Kind.EXP, Value(1, value.powers), value.coefficient)
        parts = []
        for powers, c in self.multiplied_out(value).items():
            term = Value(1, powers)
            if not c:
                continue
            if len(powers) == 1 and powers[0][1] == 1 and self.kind_of(term) is Kind.LOG:
                parts.append(self.root(self.inside(term), c))
            elif term == self.mul(self.i, self.pi) and (2 * c).denominator == 1:
                parts.append(self.power(self.i, int(2 * c)))
            else:
                parts.append(self.table.atom(Kind.EXP, term, c))
        return self.mul(*parts)

    def log(self, value: Value) -> Value:
        """log |value|, which splits over a product whatever the signs."""
        if not value.coefficient:
            raise Undefined
        terms = []
        for factor, power in (*_primes(value.coefficient), *self.factors(value)):
            terms.append(self.mul(Value(power), self._log_of_factor(factor)))
        return self.add(*terms)

    def _log_of_factor(self, factor: Value) -> Value:
        kind = self.kind_of(factor) if factor.powers else None
        if kind is Kind.SIGN:
            return ZERO
        if kind is Kind.EXP:
            return self.inside(factor)
        if kind is Kind.SIZE:
            return self.log(self.inside(factor))
        # Of a + b sqrt(c) and its conjugate, only one gets a logarithm of its own.
        if kind is Kind.SUM and (halves := self.around_root(factor)):
            a, b = halves
            if a.coefficient * b.coefficient < 0:
                norm = self.add(self.power(a, 2), -self.power(b, 2))
                if norm.coefficient and len(norm.powers) < 2 and not self.around_root(norm):
                    return self.add(self.log(norm), -self.log(self.add(a, -b)))
        return self.table.atom(Kind.LOG, factor)

    def around_root(self, total: Value) -> tuple[Value, Value] | None:
        """A sum as its terms without and with the outermost square root, if it has one."""
        if not total.powers or self.kind_of(total) is not Kind.SUM:
            return None
        terms = self.atoms[total.powers[0][0]].of
        roots = {p for term in terms for p in term.powers if self.atoms[p[0]].kind is Kind.SIZE}
        if not roots or any(exponent != Fraction(1, 2) for _, exponent in roots):
            return None
        a, b = ([t for t in terms if (max(roots) in t.powers) is has] for has in (False, True))
        return self.add(*a), self.add(*b)

    def erf(self, value: Value) -> Value:
        if value.coefficient <= 0:
            return -self.erf(-value) if value.coefficient else ZERO
        return self.table.atom(Kind.ERF, value)

    def atan(self, value: Value) -> Value:
        if value.coefficient <= 0:
            return -self.atan(-value) if value.coefficient else ZERO
        inverse = self.power(value, -1)
        # Of u and 1/u, only one gets an arctangent of its own.
        if inverse.powers > value.powers:
            quarter_turn = self.mul(HALF, self.pi, self.sign(value))
            own = self.table.atom(Kind.ATAN, max(inverse, -inverse))
            return self.add(quarter_turn, -own if inverse.coefficient > 0 else own)
        return self.table.atom(Kind.ATAN, value)

    def cosh(self, u: Value) -> Value:
        return self.mul(HALF, self.add(self.exp(u), self.exp(-u)))

    def sinh(self, u: Value) -> Value:
        return self.mul(HALF, self.add(self.exp(u), -self.exp(-u)))

    def tanh(self, u: Value) -> Value:
        return self.div(self.sinh(u), self.cosh(u))

    def cos(self, u: Value) -> Value:
        return self.cosh(self.mul(self.i, u))

    def sin(self, u: Value) -> Value:
        return self.div(self.sinh(self.mul(self.i, u)), self.i)

    def sigmoid(self, u: Value) -> Value:
        return self.div(ONE, self.add(ONE, self.exp(-u)))

    def bell(self, u: Value) -> Value:
        return self.mul(self.sigmoid(u), self.sigmoid(-u))

    def softplus(self, u: Value) -> Value:
        return self.log1p(self.exp(u))

    def expm1(self, u: Value) -> Value:
        return self.add(self.exp(u), -ONE)

    def log1p(self, u: Value) -> Value:
        return self.log(self.add(ONE, u))

    def erfc(self, u: Value) -> Value:
        return self.add(ONE, -self.erf(u))

    def sgn(self, u: Value) -> Value:
        return self.sign(u) if u.coefficient else ONE

    def Abs(self, u: Value) -> Value:
        return self.mul(u, self.sign(u))


def _primes(number: Number) -> Iterator[tuple[Value, int]]:
    """The small primes of |number|, and what is left over."""
    for whole, side in ((abs(number.numerator), 1), (number.denominator, -1)):
        found = factorint(whole, limit=1000, use_rho=False, use_pm1=False, use_ecm=False)
        yield from (
            (Value(int(prime)), side * int(count)) for prime, count in sorted(found.items())
        )
