"""The derivation as a textbook would set it out, one rule a line."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from math import inf

import sympy as sp
from sympy import Add, Expr, Mul, S, Symbol

from ...algebra.calculus import OUTER_DERIVATIVES, derivative, symbols_in
from ...algebra.describe import conditions_of
from ...algebra.functions import Condition, Where, sigmoid
from ...algebra.trees import Path, rebuilt, subexpressions
from ...model import Activation, Piece, Wrt
from .exact.identities import is_zero
from .line import brief
from .report import NOTHING, RELATIONS, Phrase, Step, Working, joined, say
from .tidy import MAX_TERMS, leaves, spelled_bell, terms, tidy

# A subexpression with more leaves than this gets a name.
LONG = 9
_OUTER: dict[type, Callable[[Expr], Expr]] = OUTER_DERIVATIVES | {
    sigmoid: spelled_bell,
    sp.tanh: lambda u: 1 - sp.tanh(u) ** 2,
}


def where(path: Path) -> Phrase:
    """Such as `for -3 < x <= 3`."""
    facts = conditions_of(path)
    facts = [f for i, f in enumerate(facts) if not any(_tightens(g, f) for g in facts[i + 1 :])]
    parts = [say(f"${{}} {RELATIONS[f.symbol]} {{}}$", f.left, brief(f.right)) for f in facts]
    if len(facts) >= 2 and facts[0].left == facts[1].left:
        low, high = facts[:2]
        if low.right == high.right and low.signs & high.signs == {0}:
            parts[:2] = [say("${} = {}$", low.left, brief(low.right))]
        elif -1 not in low.signs and 1 not in high.signs:
            chain = f"${{}} {'≤' if 0 in low.signs else '<'} {{}} {RELATIONS[high.symbol]} {{}}$"
            parts[:2] = [say(chain, brief(low.right), low.left, brief(high.right))]
    return say("for {}", joined(parts, " and ")) if parts else NOTHING


def _tightens(new: Condition, old: Condition) -> bool:
    are_floors = new.left == old.left and -1 not in new.signs | old.signs
    return bool(are_floors and (new.right - old.right).is_positive)


def work_out(activation: Activation, piece: Piece) -> tuple[Working, dict[Wrt, Expr]]:
    """The steps for one piece, and the results with every name spelled out, to be checked."""
    taken = {symbol.name for symbol in activation.variables + activation.settings}
    page = _Page(taken)
    formula = page.abbreviated(piece.formula)
    call = joined(say("{}", x) for x in activation.inputs)
    lines = [Step(say("$f({}) = {}$", call, formula), "definition")]
    lines += [Step(say("${} = {}$", name, part), "where") for name, part in page.names.items()]
    if piece.formula.has(sp.Abs):
        lines.append(Step(say("sgn is the slope of the absolute value, and is 1 at 0"), "and"))
    runs = [tuple(lines)]
    results: dict[Wrt, Expr] = {(): page.spelled_out(formula)}
    coefficients = {s for a in activation.arguments if a.vector for s in a.symbols}
    for variable in activation.variables:
        is_plain = activation.inputs == (variable,)
        steps, result = page.run(formula, variable, is_plain, in_full=variable not in coefficients)
        if is_plain and (limit := _difference_quotient(piece.formula, variable, result, taken)):
            steps.append(limit)
        runs.append(tuple(steps))
        results[variable,] = page.spelled_out(result)
    return Working(where(piece.path), tuple(runs)), results


def _difference_quotient(formula: Expr, x: Symbol, result: Expr, taken: set[str]) -> Step | None:
    """For a small rational function, the second route can be shown in full."""
    h = Symbol(
        next(name for name in ("h", "δ", *(f"h_{i}" for i in range(99))) if name not in taken)
    )
    nodes = subexpressions(formula)
    is_rational = all(
        n.is_Atom or n.is_Add or n.is_Mul or (n.is_Pow and n.exp.is_Integer) for n in nodes
    )
    if not is_rational or x not in symbols_in(result) or len(symbols_in(formula)) > 3:
        return None
    rise = formula.xreplace({x: x + h}) - formula
    if max(terms(rise)) > 2 * MAX_TERMS:
        return None
    quotient = sp.factor(rise / h)
    if leaves(quotient) > 48 or not is_zero(quotient.xreplace({h: S.Zero}) - result):
        return None
    equation = "$(f({} + {}) − f({}))/{} = {}$, which is the same at ${} = 0$"
    return Step(say(equation, x, h, x, h, quotient, h), "second route")


class _Page:
    """Holds the names given to long subexpressions."""

    def __init__(self, taken: set[str]) -> None:
        self.names: dict[Symbol, Expr] = {}
        self._depends: dict[Symbol, frozenset[Symbol]] = {}
        letters = (f"{c}_{n}" if n else c for n in count() for c in "uvw")
        self._fresh: Iterator[str] = (name for name in letters if name not in taken)

    def _named(self, expr: Expr, name: str | None = None) -> Symbol:
        symbol = Symbol(name or next(self._fresh), real=True)
        self.names[symbol], self._depends[symbol] = expr, self._symbols(expr)
        return symbol

    def _symbols(self, expr: Expr) -> frozenset[Symbol]:
        return frozenset().union(*(self._depends.get(s, {s}) for s in symbols_in(expr)))

    def abbreviated(self, formula: Expr) -> Expr:
        short: dict[Expr, Expr] = {}
        inner = {node.args[0] for node in subexpressions(formula) if node.is_Function}
        for node in subexpressions(formula):
            operands = [short[arg] for arg in node.args]
            is_abs = isinstance(node, sp.Abs)
            short[node] = sp.Abs(*operands, evaluate=False) if is_abs else rebuilt(node, operands)
            longest = LONG if node.is_Add else LONG - 4 if isinstance(node, Where) else inf
            if node is not formula and leaves(short[node]) > (
                LONG - 3 if node in inner else longest
            ):
                short[node] = self._named(short[node])
        return short[formula]

    def spelled_out(self, expr: Expr) -> Expr:
        for name, part in reversed(self.names.items()):
            expr = expr.xreplace({name: part})
        return expr

    def run(
        self, formula: Expr, x: Symbol, is_plain: bool, in_full: bool
    ) -> tuple[list[Step], Expr]:
        name = say("f′({})", x) if is_plain else say("∂f/∂{}", x)
        steps: list[Step] = []
        rules: list[str] = []
        known: dict[Expr, Expr] = {x: S.One}

        def slope(expr: Expr) -> Expr:
            if x not in self._symbols(expr):
                return S.Zero
            if expr not in known:
                rule, result = self._apply(self.names.get(expr, expr), x, slope)
                rules.append(rule)
                known[expr] = result = result if expr is formula else tidy(result)
                is_long = expr is not formula and leaves(result) > 2 * LONG - LONG * (
                    expr in self.names
                )
                operand = say("{}" if expr.is_Symbol else "({})", expr)
                left = say("{}′", operand) if is_plain else say("∂{}/∂{}", operand, x)
                if is_long and in_full:
                    known[expr] = self._named(result)
                    equation = say("${} = {} = {}$", left, result, known[expr])
                    steps.append(Step(equation, rule))
                elif in_full and expr is not formula and not _is_obvious(expr, result):
                    steps.append(Step(say("${} = {}$", left, result), rule))
            return known[expr]

        raw = slope(formula)
        result = tidy(raw)
        rule = rules[-1] if rules else "identity" if raw == 1 else "constant"
        if in_full and result != raw:
            steps.append(Step(say("${} = {}$", name, raw), rule))
            rule = "tidied"
        return [*steps, Step(say("${} = {}$", name, result), rule)], result

    def _apply(self, expr: Expr, x: Symbol, slope: Callable[[Expr], Expr]) -> tuple[str, Expr]:
        """The outermost rule, and what it gives."""
        if all(self._is_monomial(term, x) for term in Add.make_args(expr)):
            result = derivative(expr, x)
            return "power rule" if x in symbols_in(result) else "linear", result
        if expr.is_Add:
            return "sum rule", Add(*map(slope, expr.args))
        if isinstance(expr, Where):
            return "by cases", Where(expr.args[0], *map(slope, expr.args[1:]))
        if expr.is_Mul:
            return self._product(expr.args, x, slope)
        if expr.is_Pow:
            base, power = expr.args
            if base == 0:
                return "constant", S.Zero
            result = power * base ** (power - 1) * slope(base)
            if slope(power) != 0:
                return "general power", result + expr * sp.log(base) * slope(power)
            return "power rule" if base == x else "chain rule", result
        (inner,) = expr.args
        rule = "chain rule" if inner != x else f"slope of {type(expr).__name__.lower()}"
        return rule, _OUTER[type(expr)](inner) * slope(inner)

    def _is_monomial(self, term: Expr, x: Symbol) -> bool:
        moving = [part for part in Mul.make_args(term) if x in self._symbols(part)]
        return all(p == x or (p.is_Pow and p.base == x and p.exp.is_Rational) for p in moving)

    def _product(
        self, factors: Sequence[Expr], x: Symbol, slope: Callable[[Expr], Expr]
    ) -> tuple[str, Expr]:
        moving = [part for part in factors if x in self._symbols(part)]
        scale = Mul(*(part for part in factors if part not in moving))
        below = [part for part in moving if part.is_Pow and part.exp.is_negative]
        if len(moving) == 1:
            part = moving[0]
            if part in self.names or part.is_Add:
                return "constant factor", scale * slope(part)
            rule, result = self._apply(part, x, slope)
            return rule, scale * result
        if below and len(below) < len(moving):
            u, v = Mul(*(part for part in moving if part not in below)), 1 / Mul(*below)
            return "quotient rule", Mul(scale, slope(u) * v - u * slope(v), v**-2)
        terms = (Mul(*moving[:i], slope(part), *moving[i + 1 :]) for i, part in enumerate(moving))
        return "product rule", scale * Add(*terms)


def _is_obvious(expr: Expr, result: Expr) -> bool:
    """A linear term needs no line of its own."""
    return bool(expr.is_Mul and leaves(result) < leaves(expr) <= 3 and result.is_Atom)
