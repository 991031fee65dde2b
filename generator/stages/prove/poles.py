"""Poles, and how far each denominator stays from zero."""

from collections.abc import Iterator
from dataclasses import replace

from sympy import Add, Expr, Symbol, log, nan

from ...algebra.calculus import symbols_in
from ...algebra.precise import as_float
from ...algebra.trees import subexpressions
from ...model import Activation
from .bounds import extremes
from .exact.identities import settled_sign
from .limits import limit
from .line import AT_DEFAULTS, Line, assumptions, brief, signed_symbols
from .report import NOTHING, Finding, Status, say, shown

MAX_DENOMINATORS = 8


def poles(activation: Activation, tree: Expr, line: Line) -> Iterator[Finding]:
    x, statement = line.x, say("$f$ has no pole")
    sides = [(s, end, side) for s in line.spans for end, side in ((s.low, 1), (s.high, -1))]
    limits = [(at, limit(s.formula, x, at, side)) for s, at, side in sides if at.is_finite]
    for at, found in limits:
        if found.value is not None and found.value.is_infinite:
            reason = say("$f({}) → {}$ as ${} → {}$", x, found.value, x, brief(at))
            yield Finding(Status.REFUTED, statement, reason, line.assuming)
            return
    bases = _denominators(tree, x)
    bounds = [_bound(activation, base, line) for base in bases[:MAX_DENOMINATORS]]
    findings = [bound[0] for bound in bounds if bound]
    is_clear = all(b and b[1] and b[0].status is Status.PROVED for b in bounds)
    has_logs = any(
        isinstance(node, log) or (node.is_Pow and not node.exp.is_number)
        for node in subexpressions(tree)
        if x in symbols_in(node)
    )
    if is_clear and not has_logs and len(bases) == len(bounds):
        is_fixed = any(finding.assuming == AT_DEFAULTS for finding in findings)
        reason = say("no denominator reaches zero") if bases else say("it never divides by ${}$", x)
        assuming = AT_DEFAULTS if is_fixed else assumptions(activation)
        yield Finding(Status.PROVED, statement, reason, assuming)
    else:
        is_exact = line.is_exact and all(found.is_exact for _, found in limits)
        reason = say(
            "it has a finite limit at each zero of a denominator or a logarithm's argument"
        )
        yield Finding(shown(is_exact), statement, reason, line.assuming)
    yield from findings


def _bound(activation: Activation, base: Expr, line: Line) -> tuple[Finding, bool] | None:
    """A bound on a denominator where it is live, and whether that keeps it from zero."""
    x, has_parameters = line.x, not symbols_in(base) <= set(activation.inputs)
    floor, rest = base.xreplace(signed_symbols(activation)).as_independent(x, as_Add=True)
    if floor.is_positive and all(map(_is_never_negative, Add.make_args(rest))):
        statement = say("the denominator ${} ≥ {}$", base, floor)
        assuming = assumptions(activation) if has_parameters else NOTHING
        reason = say("its other terms are never negative")
        return Finding(Status.PROVED, statement, reason, assuming), True
    here = base.xreplace(line.symbols)
    live = [span for span in line.spans if here in _denominators(span.formula, x)]
    if not live:
        return None
    found = extremes(replace(line, spans=tuple(replace(s, formula=here, at_low=nan) for s in live)))
    low, high = as_float(found.low.value), as_float(found.high.value)
    if low < 0 < high:
        return None
    edge, relation = (found.low, "≥") if low >= 0 else (found.high, "≤")
    scope = " on its piece" * (len(live) < len(line.spans))
    statement = say(f"the denominator ${{}} {relation} {{}}${scope}", base, brief(edge.value))
    reason = say("it is nearest to zero {}", edge.where(x))
    assuming = AT_DEFAULTS if has_parameters or (scope and line.moves) else NOTHING
    return Finding(shown(found.is_exact), statement, reason, assuming), edge.value != 0


def _denominators(formula: Expr, x: Symbol) -> list[Expr]:
    powers = (n for n in subexpressions(formula) if n.is_Pow and n.exp.is_negative)
    return list(dict.fromkeys(n.base for n in powers if x in symbols_in(n.base)))


def _is_never_negative(term: Expr) -> bool:
    return bool(term.is_nonnegative) or settled_sign(term) in (0, 1)
