"""Conditions in words, for comments and messages."""

from sympy import Expr

from .calculus import symbols_in
from .functions import Condition, negated
from .precise import as_float
from .trees import Path


def conditions_of(path: Path) -> list[Condition]:
    """What holds along a path, without the numeric bounds that later ones tighten."""
    facts = [condition if taken else negated(condition) for condition, taken in path]
    lower = [f for f in facts if f.left.is_Symbol and f.right.is_number and -1 not in f.signs]
    loose = [f for i, f in enumerate(lower) if any(f.left == g.left for g in lower[i + 1 :])]
    return [fact for fact in facts if fact not in loose]


def describe_path(path: Path) -> str:
    """Such as `-3 < x <= 3`, or the empty string where there is one piece."""
    facts = conditions_of(path)
    words = [f"{_short(fact.left)} {fact.symbol} {_short(fact.right)}" for fact in facts]
    if len(facts) >= 2 and facts[0].left == facts[1].left:
        low, high = facts[:2]
        if low.right == high.right and low.signs & high.signs == {0}:
            words[:2] = [f"{low.left} == {_short(low.right)}"]
        elif -1 not in low.signs and 1 not in high.signs:
            words[:2] = [f"{_short(low.right)} {low.symbol.replace('>', '<')} {words[1]}"]
    return " and ".join(words)


def _short(expr: Expr) -> str:
    text = str(expr)
    return text if symbols_in(expr) or len(text) <= 12 else f"{as_float(expr):.9g}"
