"""Activation -> Pieces: split Abs, sign, Min, Max, Heaviside and Piecewise into smooth pieces.

The first input is cut at every numeric breakpoint, so the pieces grow with the number of
breakpoints and not exponentially. Inside a cell, a condition that involves a parameter or the
second input splits the cell again, or stays in the formula as a `Where` if there are many.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import sympy as sp
from sympy import Abs, Expr, Heaviside, Max, Min, Piecewise, S, Symbol, nan, oo
from sympy.logic.boolalg import ITE, Boolean

from ..algebra.calculus import derivative, symbols_in
from ..algebra.functions import (
    Above,
    AtLeast,
    AtMost,
    Below,
    Condition,
    Equal,
    Unequal,
    Where,
    negated,
)
from ..algebra.precise import value_at
from ..algebra.roots import sign_at
from ..algebra.signs import HAIR, Breakpoint, Cell, Undefined
from ..algebra.trees import Path, decision_tree, depends, rebuilt, subexpressions
from ..errors import SymactError
from ..limits import MAX_PIECES, SIMPLIFY
from ..model import Activation, Piece, Pieces

MAX_SPLITS_IN_A_CELL = 6

_RELATIONS = {"<": Below, "<=": AtMost, "==": Equal, "!=": Unequal, ">=": AtLeast, ">": Above}
Leaves = list[tuple[Path, Expr]]


class _Undecided(Exception):
    def __init__(self, condition: Condition) -> None:
        self.condition = condition


def split(activation: Activation) -> Pieces:
    x = activation.inputs[0]
    cells: list[tuple[Cell, Leaves]] = []
    for cell, leaves in _cut(activation, Cell(x, -oo, oo)):
        if cells and cells[-1][1] == leaves:
            cells.pop()
        cells.append((cell, leaves))
        if len(cells) > MAX_PIECES:
            cause = f"{activation.name} has more than {MAX_PIECES} pieces"
            raise SymactError(cause, SIMPLIFY, activation.location)
    pieces = []
    earlier: Path = ()
    for cell, leaves in cells:
        ends = (AtMost if cell.is_point else Below)(x, cell.high)
        own = () if cell.high is oo else ((ends, True),)
        pieces += [Piece(earlier + own + path, formula) for path, formula in leaves]
        earlier += ((ends, False),)
    return Pieces(activation, tuple(pieces))


def _cut(activation: Activation, cell: Cell) -> Iterator[tuple[Cell, Leaves]]:
    """The open intervals and the points between them, from left to right."""
    try:
        leaves = _leaves(activation, cell)
    except Breakpoint as found:
        left = list(_cut(activation, replace(cell, high=found.at)))
        right = list(_cut(activation, replace(cell, low=found.at)))
        point = replace(cell, low=found.at, high=found.at)
        own = _leaves(activation, point)
        if own not in (left[-1][1], right[0][1]):
            sides = decision_tree(left[-1][1]), decision_tree(right[0][1])
            joined = _at_joint(activation, decision_tree(own), *sides, cell.x, found.at)
            own = right[0][1] if joined == sides[1] else [((), joined)]
        yield from (*left, (point, own), *right)
    else:
        yield cell, leaves


def _leaves(activation: Activation, cell: Cell) -> Leaves:
    leaves: Leaves = []
    has_joint = False
    pending: list[tuple[Cell, Path]] = [(cell, ())]
    while pending:
        if len(leaves) + len(pending) > MAX_SPLITS_IN_A_CELL:
            return [((), _Resolver(activation, cell, inline=True).formula())]
        inner, path = pending.pop()
        try:
            formula = _Resolver(activation, inner).formula()
        except _Undecided as asked:
            test = asked.condition
            pending.append((inner.given(negated(test)), (*path, (test, False))))
            pending.append((inner.given(test), (*path, (test, True))))
            continue
        for fact in inner.facts:
            if fact.left in activation.inputs and inner.possible_signs(*fact.args) == {0}:
                others = replace(inner, facts=tuple(f for f in inner.facts if f.left != fact.left))
                sides = [
                    _Resolver(activation, others.given(side(*fact.args)), inline=True).formula()
                    for side in (Below, Above)
                ]
                formula, has_joint = _at_joint(activation, formula, *sides, *fact.args), True
                break
        leaves.append((path, formula))
    # A clamp on the second input would otherwise repeat the first input's function three times.
    tests = [test for path, _ in leaves for test, _ in path]
    if not has_joint and any(depends(test, activation.inputs[1:]) for test in tests):
        whole = _Resolver(activation, cell, inline=True).formula()
        sides = [s for n in subexpressions(whole) if isinstance(n, Where) for s in n.args[1:]]
        if all(side.is_Atom or isinstance(side, Where) for side in sides):
            return [((), whole)]
    return leaves


def _at_joint(
    activation: Activation, own: Expr, left: Expr, right: Expr, x: Symbol, at: Expr
) -> Expr:
    """The formula for a point that neither neighbour owns.

    If the function is smooth through the point, a neighbour's formula has the true slope there,
    and the point's own may not: Max(x, 0) + exp(Min(x, 0)) is the constant 1 at 0.
    """
    slopes = derivative(left, x), derivative(right, x)
    others = [*activation.inputs, *activation.parameters, *activation.settings]
    defaults = activation.values()

    def agree(first: Expr, second: Expr, step: int, shift: float) -> bool:
        point = {s: defaults.get(s, 1.0) * (1 + shift * i) + shift * (s not in activation.settings)
                 for i, s in enumerate(others, 1)}  # fmt: skip
        a = value_at(first, point | {x: value_at(at + step * HAIR, point)})
        b = value_at(second, point | {x: value_at(at + HAIR, point)})
        return bool(abs(a - b) <= 1e-20 * (1 + abs(b)) and abs(b) < 1e12)

    shifts = (0.0, 0.13)
    if not all(agree(own, right, 0, s) and agree(left, right, -1, s) for s in shifts):
        return own
    if all(agree(*slopes, -1, shift) for shift in shifts):
        # As for sign(x) * |x|**1.5, where the point's own slope is right and only it stays finite.
        curvature = derivative(slopes[1], x)
        is_tame = all(agree(curvature, curvature, 1, shift) for shift in shifts)
        own_is_right = all(agree(derivative(own, x), slopes[1], 0, shift) for shift in shifts)
        return own if own_is_right and not is_tame else right
    exact_slopes = [slope.xreplace({x: at}) for slope in slopes]
    if any(map(symbols_in, exact_slopes)) and not any(s.has(nan, sp.zoo) for s in exact_slopes):
        return Where(Equal(*exact_slopes), right, own)
    return own


class _Resolver:
    """Rewrites the formula for one cell, keeping only what is live there."""

    def __init__(self, activation: Activation, cell: Cell, inline: bool = False) -> None:
        self.activation, self.cell, self.inline = activation, cell, inline
        self.resolved: dict[Expr, Expr] = {}

    def formula(self) -> Expr:
        try:
            return self.resolve(self.activation.formula)
        except Undefined:
            return nan

    def resolve(self, expr: Expr) -> Expr:
        if expr not in self.resolved:
            self.resolved[expr] = self._resolve(expr)
        return self.resolved[expr]

    def _resolve(self, expr: Expr) -> Expr:
        if isinstance(expr, Piecewise):
            return self._first_live(expr.args)
        if isinstance(expr, Max | Min):
            return self._extreme(expr)
        operands = [self.resolve(operand) for operand in expr.args]
        if nan in operands:
            return nan
        if isinstance(expr, Abs):
            return self._absolute(operands[0])
        if isinstance(expr, sp.sign | Heaviside):
            below, at = (-1, 0) if isinstance(expr, sp.sign) else (0, operands[1])
            if at == 1:
                return self._choose(self._ask(operands[0], Below), below, 1)
            is_above = self._ask(operands[0], Above)
            is_below = at == below or self._ask(operands[0], Below)
            return self._choose(is_above, 1, self._choose(is_below, below, at))
        if expr.is_Pow and not expr.exp.is_Integer:
            return self._root(*operands)
        return rebuilt(expr, operands)

    def _root(self, base: Expr, power: Expr) -> Expr:
        """Branch by branch, since where the base is clamped to 0 the chain rule gives inf * 0."""
        choice = next((n for n in reversed(subexpressions(base)) if isinstance(n, Where)), None)
        if choice is not None:
            sides = (self._root(base.xreplace({choice: side}), power) for side in choice.args[1:])
            return Where(choice.args[0], *sides)
        defaults = {**dict.fromkeys(symbols_in(power), 1.0), **self.activation.values()}
        if base == 0 and sign_at(power, defaults) == 1:
            return S.Zero
        return base**power

    def _ask(self, difference: Expr, kind: type[Condition]) -> bool | Condition:
        if difference is nan:
            raise Undefined
        answer = self.cell.ask(difference, kind.signs)
        if isinstance(answer, Condition) and not self.inline:
            raise _Undecided(answer)
        return answer

    @staticmethod
    def _choose(answer: bool | Condition, then: Expr, otherwise: Expr) -> Expr:
        if isinstance(answer, Condition):
            return Where(answer, then, otherwise)
        return S(then if answer else otherwise)

    def _absolute(self, u: Expr) -> Expr:
        try:
            answer = self.cell.ask(u, AtLeast.signs)
        except Breakpoint:
            # Cutting at the sign of x would evaluate a learnable polynomial twice.
            if not self.activation.has_coefficients:
                raise
            answer = AtLeast(u, 0)
        return Abs(u, evaluate=False) if isinstance(answer, Condition) else u if answer else -u

    def _extreme(self, expr: Expr) -> Expr:
        inputs = self.activation.inputs
        direction = 1 if isinstance(expr, Max) else -1

        def pick(best: Expr, typed: Expr) -> Expr:
            rival = self.resolve(typed)
            lead = direction * (best - rival)
            wins_tie = depends(typed, inputs) and self._leads_on_the_right(lead)
            return self._choose(self._ask(lead, AtLeast if wins_tie else Above), best, rival)

        # The sides that are free of the inputs come last, where they win ties.
        first, *rest = sorted(expr.args, key=lambda side: not depends(side, inputs))
        return reduce(pick, rest, self.resolve(first))

    def _leads_on_the_right(self, lead: Expr) -> bool:
        x = next((s for s in self.activation.inputs if s in symbols_in(lead)), None)
        if x is None:
            return False
        if self.cell.is_point and self.cell.ask(lead, Equal.signs) is True:
            right = _Resolver(self.activation, self.cell.beside(1), inline=self.inline)
            return right._ask(lead, Above) is True
        slope = derivative(lead, x)
        return not depends(slope, self.activation.inputs) and (
            sign_at(slope, dict(self.activation.values())) == 1
        )

    def _first_live(self, branches: tuple[Expr, ...]) -> Expr:
        if not branches:
            return nan
        (formula, condition), rest = branches[0], branches[1:]
        test = self._test(condition)
        if test in (0, 1):
            return self.resolve(formula) if test else self._first_live(rest)
        return self._branch(test, self.resolve(formula), self._first_live(rest))

    def _branch(self, test: Expr, then: Expr, otherwise: Expr) -> Expr:
        if not isinstance(test, Where):
            return then if test else otherwise
        condition, *sides = test.args
        return Where(condition, *(self._branch(side, then, otherwise) for side in sides))

    def _test(self, condition: Boolean) -> Expr:
        """1 or 0, or a tree of `Where` with those leaves."""
        if condition in (sp.true, sp.false):
            return S(int(bool(condition)))
        if isinstance(condition, sp.Rel):
            difference = self.resolve(condition.lhs) - self.resolve(condition.rhs)
            return self._choose(self._ask(difference, _RELATIONS[condition.rel_op]), 1, 0)
        first, *rest = condition.args
        if isinstance(condition, ITE):
            then, otherwise = rest
        elif isinstance(condition, sp.Not):
            then, otherwise = sp.false, sp.true
        elif isinstance(condition, sp.And):
            then, otherwise = sp.And(*rest), sp.false
        else:
            then, otherwise = sp.true, sp.Or(*rest)
        test = self._test(first)
        if test in (0, 1):
            return self._test(then if test else otherwise)
        return self._branch(test, self._test(then), self._test(otherwise))
