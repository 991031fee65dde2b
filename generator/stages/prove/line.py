"""The activation along its first input, as smooth spans with joints between them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from sympy import Abs, Expr, S, Symbol, log, nan, zoo

from ...algebra.calculus import derivative, symbols_in
from ...algebra.functions import Where
from ...algebra.numbers import exact
from ...algebra.precise import as_float, value_at
from ...algebra.quadrature import switches
from ...algebra.roots import is_periodic, real_roots, sign_at
from ...algebra.trees import decision_tree, rebuilt, subexpressions
from ...model import Activation, Pieces
from .exact.identities import settled_sign, within
from .report import NOTHING, Phrase, joined, say

AT_DEFAULTS = say("at the defaults")


@dataclass(frozen=True)
class Span:
    """An open interval, with the one formula that is live on it."""

    low: Expr
    high: Expr
    formula: Expr
    # The formula that is live at `low` itself.
    at_low: Expr


@dataclass(frozen=True)
class Line:
    x: Symbol
    spans: tuple[Span, ...]
    assuming: Phrase
    # False if a joint is only known to 60 digits, or a scan may have missed one.
    is_exact: bool
    # From the definition's symbols to what stands for them here, and from those to the defaults.
    symbols: Mapping[Symbol, Expr]
    defaults: Mapping[Symbol, Expr]
    # Whether the parameters have a say in which piece is live.
    moves: bool

    def slopes(self) -> "Line":
        spans = (replace(s, formula=derivative(s.formula, self.x), at_low=nan) for s in self.spans)
        return replace(self, spans=tuple(spans))

    @property
    def hidden_switches(self) -> list[Expr]:
        """Those that turn in every period of a sine, and so stay inside the spans."""
        nodes = (node for span in self.spans for node in subexpressions(span.formula))
        return [n for n in nodes if isinstance(n, Abs | Where) and self.x in symbols_in(n)]

    @property
    def may_hide_jumps(self) -> bool:
        return any(isinstance(node, Where) for node in self.hidden_switches)

    def value(self, formula: Expr, at: Expr) -> Expr:
        return _substituted(formula, self.x, at, self.defaults)

    def number(self, expr: Expr) -> Expr:
        return expr.xreplace(self.defaults)


def lines_of(pieces: Pieces, is_exact: bool) -> tuple[Line, ...]:
    """With the parameters as symbols where that is practical, then at the defaults."""
    activation = pieces.activation
    others = held_input(activation)
    tree = decision_tree([(piece.path, piece.formula) for piece in pieces.pieces])
    values = {s: exact(v) for s, v in activation.values().items()}
    used = {s: v for s, v in values.items() if s in symbols_in(tree)}
    assuming = AT_DEFAULTS if used else NOTHING
    fixed = _line(activation, tree, others | values, {}, assuming, is_exact)
    assert fixed
    if not used or activation.has_coefficients:
        return (fixed,)
    signed = signed_symbols(activation)
    defaults = {signed.get(s, s): value for s, value in values.items()}
    general = _line(activation, tree, others | signed, defaults, assumptions(activation), is_exact)
    return (general, fixed) if general else (fixed,)


def held_input(activation: Activation) -> dict[Symbol, Expr]:
    """Where a second input is held: at 1, if the formula has a value there."""
    low, high = activation.domain
    for other in activation.inputs[1:]:
        for value in (S.One, S(2), _inside(low, high)):
            if low < value < high and not activation.formula.xreplace({other: value}).has(nan, zoo):
                return {other: value}
    return dict.fromkeys(activation.inputs[1:], _inside(low, high))


def signed_symbols(activation: Activation) -> dict[Symbol, Expr]:
    positive = [s for a in activation.arguments if a.positive for s in a.symbols]
    return {symbol: Symbol(symbol.name, positive=True) for symbol in positive}


def assumptions(activation: Activation) -> Phrase:
    signed = signed_symbols(activation)
    symbols = [signed.get(s, s) for s in activation.values() if activation.formula.has(s)]
    signs = [say("${} > 0$" if s.is_positive else "${} < 0$", s) for s in symbols if s.is_nonzero]
    if not signs:
        return say("for any parameters") if symbols else NOTHING
    return say("for {}", joined(signs))


def _line(
    activation: Activation,
    tree: Expr,
    symbols: Mapping[Symbol, Expr],
    defaults: Mapping[Symbol, Expr],
    assuming: Phrase,
    is_exact: bool,
) -> Line | None:
    """None if the parameters move a joint in a way that has no formula, or can make a pole."""
    x, (low, high) = activation.inputs[0], activation.domain
    moves = any(not symbols_in(test) <= set(activation.inputs) for test in switches(tree))
    tree = tree.xreplace(symbols)
    periodic = [test for test in switches(tree) if is_periodic(test, x)]
    tests = [test for test in switches(tree) if test not in periodic]
    solved: list[Expr] = []

    def position(point: Expr) -> object:
        return value_at(point.xreplace(defaults), {})

    def between(start: Expr, stop: Expr, exprs: list[Expr]) -> list[Expr]:
        solved.extend(exprs)
        roots = {position(root): root for expr in exprs for root in _roots(expr, x, defaults)}
        inner = (roots[at] for at in sorted(roots) if position(start) < at < position(stop))  # type: ignore[operator, type-var]
        return [start, *inner, stop]

    def live(point: Expr) -> Expr:
        return _resolved(tree, x, {**defaults, x: point.xreplace(defaults)}, periodic)

    try:
        cuts = between(low, high, tests)
        spans: list[Span] = []
        for start, stop in pairwise(cuts):
            formula = live(_inside(start, stop))
            span = Span(start, stop, formula, live(start) if spans else nan)
            if spans and spans[-1].formula == formula:
                own, shared = (_substituted(f, x, start, defaults) for f in (span.at_low, formula))
                span = replace(spans.pop(), high=stop) if own == shared else span
            spans.append(span)
        smooth = [
            Span(start, stop, span.formula, span.at_low if start == span.low else span.formula)
            for span in spans
            for start, stop in pairwise(between(span.low, span.high, _risks(span.formula, x)))
        ]
    except _Moves:
        return None
    for span in spans:
        risks = (risk for risk in _risks(span.formula, x) if symbols_in(risk) != {x})
        if not all(settled_sign(risk, within((x,), span.low, span.high)) for risk in risks):
            return None
    if defaults and not (all(_is_steady(t, x) for t in tests) and _are_ordered(cuts)):
        assuming = say("{}, with the same pieces live", assuming)
    is_exact &= not periodic and all(expr.is_polynomial(x) for expr in solved)
    is_exact &= not any(span.low.is_Rational and span.low.q > 1e40 for span in smooth)
    return Line(x, tuple(smooth), assuming, is_exact, symbols, defaults, moves)


class _Moves(Exception):
    pass


def _roots(expr: Expr, x: Symbol, defaults: Mapping[Symbol, Expr]) -> Iterator[Expr]:
    fixed = expr.xreplace(defaults)
    for root in () if fixed.has(nan, zoo) else real_roots(fixed, x):
        slope = derivative(expr, x)
        if symbols_in(expr) == {x} or expr.xreplace({x: root}) == 0:
            yield root
        elif x not in symbols_in(slope):
            yield -expr.xreplace({x: S.Zero}) / slope
        else:
            raise _Moves


def _risks(formula: Expr, x: Symbol) -> list[Expr]:
    """What must not be zero if the formula is to be smooth."""
    return [
        node.args[0]
        for node in subexpressions(formula)
        if isinstance(node, log) or (node.is_Pow and not (node.exp.is_Integer and node.exp > 0))
        if x in symbols_in(node.args[0]) and not node.args[0].is_positive
    ]


def _inside(low: Expr, high: Expr) -> Expr:
    """Off the middle, where a symmetrical formula may have a zero."""
    if low.is_infinite:
        return S(3) / 7 if high.is_infinite else high - S(8) / 7
    return low + S(8) / 7 if high.is_infinite else (4 * low + 3 * high) / 7


def _substituted(formula: Expr, x: Symbol, at: Expr, defaults: Mapping[Symbol, Expr]) -> Expr:
    """NaN where there is no value. SymPy would give an interval for atan(1/0)."""
    point = {
        symbol: value_at(value.xreplace(defaults), {})
        for symbol, value in {**defaults, x: at}.items()
    }
    return formula.xreplace({x: at}) if abs(value_at(formula, point)) < 1e300 else nan


def _is_steady(test: Expr, x: Symbol) -> bool:
    """Whether no value of the parameters can turn the test around."""
    lead = derivative(test, x) if x in symbols_in(test) else test
    return symbols_in(test) <= {x} or bool(lead.is_nonzero and x not in symbols_in(lead))


def _are_ordered(cuts: list[Expr]) -> bool:
    return all((high - low).is_extended_positive for low, high in pairwise(cuts))


def _resolved(tree: Expr, x: Symbol, point: Mapping[Symbol, Expr], kept: list[Expr]) -> Expr:
    """The formula that is live at a point, apart from the switches in `kept`."""
    numbers = {symbol: value_at(value, {}) for symbol, value in point.items()}
    is_rounded = not point[x].is_Rational or point[x].q > 1e40

    def sign(test: Expr) -> int | None:
        value = value_at(test, numbers)
        return 0 if is_rounded and abs(value) < 1e-50 else sign_at(test, dict(numbers))

    @cache
    def resolve(expr: Expr) -> Expr:
        if isinstance(expr, Where) and (test := expr.args[0].left - expr.args[0].right) not in kept:
            return resolve(expr.args[1 if sign(test) in expr.args[0].signs else 2])
        if isinstance(expr, Abs) and x in symbols_in(expr) and expr.args[0] not in kept:
            return resolve(expr.args[0]) * (-1 if sign(expr.args[0]) == -1 else 1)
        return rebuilt(expr, list(map(resolve, expr.args)))

    return resolve(tree)


def brief(number: Expr) -> Expr | float:
    """A constant as it is if that is short, else as a float, which is printed rounded."""
    if symbols_in(number) or number.is_infinite:
        return number
    is_short = max(abs(number.p), number.q) < 1000 if number.is_Rational else len(str(number)) < 20
    return number if is_short else as_float(number)
