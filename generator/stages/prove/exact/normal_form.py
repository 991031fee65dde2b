"""From SymPy to the normal form, and the limit of a difference quotient taken there."""

from fractions import Fraction

from sympy import E, Expr, Symbol, pi

from ....algebra.functions import Condition, Finite, Product, Quotient, Scale, Series, Where
from .products import HALF, ONE, ZERO, Kind, Table, Undefined, Value
from .signs import Region, Signs


class Split(Exception):
    """The answer depends on this open sign."""

    def __init__(self, sign: int) -> None:
        self.sign = sign


class NormalForm(Signs):
    """Values within one region."""

    def __init__(self, table: Table, region: Region) -> None:
        super().__init__(table, region)
        self._values: dict[Expr, Value] = {}
        self._rates: dict[tuple[int, Symbol], Value] = {}

    def of(self, expr: Expr) -> Value:
        if expr not in self._values:
            self.table.spend(4)
            self._values[expr] = self._of(expr)
        return self._values[expr]

    def _of(self, expr: Expr) -> Value:
        if expr.is_Rational:
            return Value(Fraction(expr.p, expr.q) if expr.q > 1 else expr.p)
        if expr is E:
            return self.exp(ONE)
        if expr.is_Symbol or expr is pi or expr.is_NumberSymbol:
            return self.table.atom(Kind.SYMBOL, expr)
        if not expr.args:
            raise Undefined
        if isinstance(expr, Where):
            return self._where(*expr.args)
        if isinstance(expr, Series | Scale):
            return self.of(expr.exact()) if isinstance(expr, Series) else ONE
        operands = list(map(self.of, expr.args))
        if isinstance(expr, Quotient):
            return self.div(*operands)
        if expr.is_Add or expr.is_Mul or isinstance(expr, Product | Finite):
            return (self.add if expr.is_Add else self.mul)(*operands)
        if not expr.is_Pow:
            return getattr(self, type(expr).__name__)(*operands)
        base, exponent = operands
        if exponent.powers:
            return self.exp(self.mul(exponent, self.log(base))) if base.coefficient else ZERO
        if exponent.coefficient.denominator == 1:
            return self.power(base, int(exponent.coefficient))
        return self.root(base, exponent.coefficient)

    def holds(self, condition: Condition) -> bool:
        """Whether it is true almost everywhere in the region, or else false almost everywhere."""
        difference = self.of(condition.left - condition.right)
        if risks := self._may_flatten(difference):
            raise Split(risks[0])
        sign = self.sign(difference)
        if sign.powers and (1 in condition.signs) != (-1 in condition.signs):
            raise Split(self.table.signs_in(sign)[0])
        return sign.coefficient in condition.signs

    def _may_flatten(self, value: Value) -> list[int]:
        """The open signs that could make `value` zero on a whole interval, as in x + |x|."""
        safe = (Kind.SIGN, Kind.EXP)
        powers = tuple(p for p in value.powers if p[1] > 0 and self.atoms[p[0]].kind not in safe)
        return self.table.signs_in(Value(1, powers))

    def _where(self, condition: Condition, then: Expr, otherwise: Expr) -> Value:
        try:
            taken = self.holds(condition)
        except Split as split:
            return self._either(condition, then, otherwise, split)
        return self.of(then if taken else otherwise)

    def _either(self, condition: Condition, then: Expr, otherwise: Expr, split: Split) -> Value:
        """One value for both branches, where there is one, since each split doubles the work."""
        try:
            a, b = self.of(then), self.of(otherwise)
        except Undefined:
            raise split from None
        gap = self.add(a, -b)
        if gap == ZERO:
            return min(a, b, key=lambda value: len(value.powers))
        difference = self.of(condition.left - condition.right)
        if self._may_flatten(difference) or any(e < 0 for _, e in a.powers + b.powers):
            raise split
        side = self.sign(difference if 1 in condition.signs else -difference)
        return self.mul(HALF, self.add(a, b, self.mul(side, gap)))

    def increment(self, value: Value, x: Symbol) -> Value:
        """The coefficient of h in the value at x + h: the limit of the difference quotient."""
        rates = ((exponent, self._rate(index, x)) for index, exponent in value.powers)
        return self.mul(value, self.add(*(self.mul(Value(e), rate) for e, rate in rates)))

    def _rate(self, index: int, x: Symbol) -> Value:
        """r, where the atom at x + h is the atom times 1 + r h + O(h**2)."""
        if (index, x) not in self._rates:
            self._rates[index, x] = self._new_rate(index, x)
        return self._rates[index, x]

    def _new_rate(self, index: int, x: Symbol) -> Value:
        atom, itself = self.atoms[index], Value(1, ((index, 1),))
        if atom.kind in (Kind.SYMBOL, Kind.SIGN, Kind.IMAGINARY):
            return self.power(itself, -1) if atom.of == x else ZERO
        if atom.kind is Kind.SUM:
            return self.div(self.add(*(self.increment(term, x) for term in atom.of)), itself)
        u, d = atom.of, self.increment(atom.of, x)
        if atom.kind is Kind.EXP:  # exp(u + d h) = exp(u) exp(d h)
            return d
        if atom.kind is Kind.SIZE:  # |u + d h| = |u| (1 + d h / u)
            return self.div(d, u)
        if atom.kind is Kind.LOG:  # log |u + d h| = log |u| + log(1 + d h / u)
            gain = self.div(d, u)
        elif atom.kind is Kind.ATAN:  # atan(u + d h) = atan(u) + atan(d h / (1 + u (u + d h)))
            gain = self.div(d, self.add(ONE, self.power(u, 2)))
        else:  # erf's integral gains a strip of width d h
            height = self.mul(self.exp(-self.power(u, 2)), self.root(self.pi, Fraction(-1, 2)))
            gain = self.mul(Value(2), height, d)
        return self.div(gain, itself)
