"""Walking and rebuilding expressions, visiting each shared subexpression once."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from sympy import Expr, Symbol

from .calculus import symbols_in
from .functions import Condition, Series, Where

Path = tuple[tuple[Condition, bool], ...]


def children(expr: Expr) -> tuple[Expr, ...]:
    """The operands. The function inside a `Series` is data, not an operand."""
    return expr.args[:1] if isinstance(expr, Series) else expr.args


@lru_cache(maxsize=4096)
def subexpressions(expr: Expr) -> tuple[Expr, ...]:
    """Every distinct subexpression, operands before the expressions that use them."""
    seen: dict[Expr, None] = {}

    def visit(node: Expr) -> None:
        if node not in seen:
            for child in children(node):
                visit(child)
            seen[node] = None

    visit(expr)
    return tuple(seen)


def rebuilt(expr: Expr, operands: Sequence[Expr]) -> Expr:
    old = children(expr)
    if all(a is b or a == b for a, b in zip(old, operands, strict=True)):
        return expr
    return expr.func(*operands, *expr.args[len(old) :])


def bottom_up(expr: Expr, rewrite: Callable[[Expr], Expr]) -> Expr:
    """Apply `rewrite` to every subexpression, after its operands."""
    done: dict[Expr, Expr] = {}
    for node in subexpressions(expr):
        done[node] = rewrite(rebuilt(node, [done[child] for child in children(node)]))
    return done[expr]


def depends(expr: Expr, symbols: Iterable[Symbol]) -> bool:
    return not symbols_in(expr).isdisjoint(symbols)


def is_plain_formula(expr: Expr) -> bool:
    """Whether it is only arithmetic and functions, with none of the stabilizer's own nodes."""
    return all(
        not node.args or node.is_Add or node.is_Mul or node.is_Pow or node.is_Function
        for node in subexpressions(expr)
    )


def decision_tree(
    leaves: Sequence[tuple[Path, Expr]],
    choose: Callable[[Condition, Expr, Expr], Expr] = Where,
    depth: int = 0,
) -> Expr:
    """Join leaves, whose paths form a binary tree, into one expression."""
    path, leaf = leaves[0]
    if len(path) == depth:
        return leaf
    then, otherwise = (
        decision_tree([item for item in leaves if item[0][depth][1] is side], choose, depth + 1)
        for side in (True, False)
    )
    return choose(path[depth][0], then, otherwise)
