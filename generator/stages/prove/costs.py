"""Operation counts by piece: of the formula as typed, and of the forms that are emitted."""

from collections import Counter
from collections.abc import Iterable

from sympy import Expr, Mul, S, nan

from ...algebra.calculus import symbols_in
from ...algebra.functions import Condition, Where
from ...algebra.trees import subexpressions
from ...ir.arrange import Arranger
from ...ir.program import COMPARISONS, Node, Precision, in_order
from ...model import Stabilized
from .report import NOTHING, Finding, Phrase, Status, Topic, joined, say
from .steps import where

_COUNTED = ("multiplication", "addition", "division", "comparison", "selection")
_NOUNS = {
    **dict.fromkeys(("add", "sub"), "addition"),
    **dict.fromkeys(("div", "reciprocal"), "division"),
    **dict.fromkeys(COMPARISONS.values(), "comparison"),
    "mul": "multiplication",
    "where": "selection",
    "call": "series",
}
_FREE = ("argument", "constant", "neg", "full", "detach")


def as_typed(formula: Expr) -> Counter[str]:
    """A repeated subexpression counts once, and a whole power as repeated multiplication."""
    counts = Counter[str]()
    nodes = [node for node in subexpressions(formula) if node.args and symbols_in(node)]
    divisors = {part for node in nodes if node.is_Mul for part in node.args}
    for node in nodes:
        if node.is_Add:
            counts["addition"] += len(node.args) - 1
        elif node.is_Mul:
            parts = [part for part in Mul.make_args(node) if part is not S.NegativeOne]
            divides = any(part.is_Pow and part.exp.is_negative for part in parts)
            counts.update(multiplication=max(len(parts) - 1 - divides, 0), division=divides)
        elif node.is_Pow and node.exp.is_Rational and node.exp.q <= 2:
            counts.update(multiplication=abs(node.exp.p) - 1, sqrt=node.exp.q - 1)
            counts["division"] += bool(node.exp.is_negative) and node not in divisors
        elif isinstance(node, Condition | Where):
            counts["selection" if isinstance(node, Where) else "comparison"] += 1
        else:
            counts[type(node).__name__.lower()] += 1
    return +counts


def _in_program(outputs: Iterable[Node]) -> Counter[str]:
    return Counter(_NOUNS.get(n.op, n.op) for n in in_order(outputs) if n.op not in _FREE)


def describe(counts: Counter[str]) -> str:
    order = sorted(counts, key=lambda n: (_COUNTED.index(n) if n in _COUNTED else 9, n))
    plural = {noun: "s" * (noun in _COUNTED and counts[noun] > 1) for noun in order}
    return ", ".join(f"{counts[noun]} {noun}{plural[noun]}" for noun in order) or "nothing"


def costs_topic(stable: Stabilized) -> Topic:
    activation = stable.activation
    arranger = Arranger(activation.inputs, Precision.SINGLE)
    findings = []
    for i, piece in enumerate(stable.pieces):
        if piece.formula is nan:
            continue
        lead = say("{}, ", where(piece.path)) if piece.path else NOTHING
        statement = say("{}the formula takes {}", lead, describe(as_typed(piece.formula)))
        parts: list[Phrase] = []
        for name, orders in (("value", [()]), ("gradient", [(v,) for v in activation.variables])):
            forms = [stable.forms[wrt][i] for wrt in orders]
            counts = _in_program(arranger.node(form.formula) for form in forms)
            rules = ", ".join(dict.fromkeys(rule for form in forms for rule in form.rules))
            parts.append(
                say(f"the {name} takes {{}}{{}}", describe(counts), rules and f" ({rules})")
            )
        findings.append(
            Finding(Status.PROVED, statement, say("as emitted, {}", joined(parts, "; ")))
        )
    note = "The emitted counts are for float32. In brackets are the rules that made each accurate."
    return Topic("Operations", say(note), tuple(findings))
