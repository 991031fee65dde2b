"""Proving that differences vanish, splitting into cases only on the signs that matter."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from math import inf
from typing import TypeVar

from sympy import Expr, Symbol

from ....algebra.precise import as_float
from ....algebra.roots import real_roots
from ....algebra.trees import Path
from .normal_form import NormalForm, Split
from .products import ZERO, OutOfWork, Table, Undefined, Value
from .signs import MAX_DEGREE, Region

Key = TypeVar("Key")
Goal = Callable[[NormalForm], Value]
MAX_CASES = 96
SMALL_WORK = 60_000


def vanishing(
    goals: Mapping[Key, Goal], path: Path, region: Region, work: int
) -> tuple[set[Key], int]:
    """The goals shown to be zero almost everywhere that `path` holds, and the work left."""
    table = Table(work)
    proved = set(goals)
    cases = [(region, list(goals))]
    for _ in range(MAX_CASES):
        if not cases:
            break
        region, keys = cases.pop()
        form = NormalForm(table, region)
        waiting: dict[int, list[Key]] = {}
        for key in filter(proved.__contains__, keys):
            # No one goal may starve those after it.
            reserve = table.work // 2
            table.work -= reserve
            try:
                if not _vanishes(form, goals[key], path):
                    proved.remove(key)
            except Split as split:
                waiting.setdefault(split.sign, []).append(key)
            table.work = max(table.work, 0) + reserve
        for sign, split_keys in waiting.items():
            cases += [(form.narrowed(sign, side), split_keys) for side in (-1, 1)]
    return proved - {key for _, keys in cases for key in keys}, table.work


def _vanishes(form: NormalForm, goal: Goal, path: Path) -> bool:
    try:
        if not all(form.holds(condition) is taken for condition, taken in path):
            return True
        residue = goal(form)
    except (OutOfWork, Undefined):
        return False
    if signs := form.table.signs_in(residue):
        raise Split(signs[0])
    return residue == ZERO


def is_zero(expr: Expr, region: Region | None = None) -> bool:
    """True only if `expr` is shown to be zero almost everywhere."""
    return bool(vanishing({0: lambda form: form.of(expr)}, (), region or Region(), SMALL_WORK)[0])


def settled_sign(expr: Expr, region: Region | None = None) -> int | None:
    """The sign that `expr` is shown to have almost everywhere, if any."""
    form = NormalForm(Table(SMALL_WORK), region or Region())
    try:
        return form.settled(form.of(expr))
    except (OutOfWork, Undefined, Split):
        return None


def within(symbols: tuple[Symbol, ...], low: Expr, high: Expr) -> Region:
    """A region that holds the interval. An irrational end is not used."""
    ends = (
        Fraction(low.p, low.q) if low.is_Rational else -inf,
        Fraction(high.p, high.q) if high.is_Rational else inf,
    )
    return Region(bounds=dict.fromkeys(symbols, ends))


def sign_changes(expr: Expr, x: Symbol, low: Expr, high: Expr) -> list[Expr] | None:
    """Points between which a function of x alone is shown to keep its sign, or None.

    They are the roots of its polynomial factors: exact up to degree 2, else to 25 digits.
    """
    form = NormalForm(Table(3 * SMALL_WORK), within((x,), low, high))
    try:
        sign = form.sign(form.of(expr))
    except (OutOfWork, Undefined, Split):
        return None
    roots: list[Expr] = []
    for index, _ in sign.powers:
        polynomial = form.polynomial(form.atoms[index].of)
        if polynomial is None or polynomial.degree() > MAX_DEGREE:
            return None
        for factor, _ in polynomial.factor_list()[1]:
            if factor.degree() <= 2:
                roots += real_roots(factor.as_expr(), factor.gen)
            else:
                roots += [(a + b) / 2 for (a, b), _ in factor.intervals(eps=1e-25, fast=True)]
    return [root for root in roots if as_float(low) < as_float(root) < as_float(high)]
