"""Splitting a function into the part that depends on no input, and the rest.

A compiler hoists that part out of a loop unless the parameters change from element to element.
"""

import ast
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .listing import Listing

_CHEAP_CALLS = ("abs", "float", "real", "where")


class Part(NamedTuple):
    """A function's body, in the shape of a `Listing`."""

    arguments: Sequence[str]
    lines: Sequence[str]
    results: Sequence[str]


def hoisted(listings: Sequence[Listing], inputs: int) -> list[tuple[Part, Part]]:
    """Each listing in two parts, or nothing if the first would save too little."""
    pairs = [_split(listing, inputs) for listing in listings]
    trees = (ast.parse(line) for first, _ in pairs for line in first.lines)
    is_worth_it = any(_is_costly(node) for tree in trees for node in ast.walk(tree))
    return pairs if is_worth_it and all(p.arguments and p.results for p, _ in pairs) else []


def _split(listing: Listing, inputs: int) -> tuple[Part, Part]:
    varying, fixed = listing.arguments[:inputs], listing.arguments[inputs:]
    first: list[str] = []
    rest = list(listing.lines)
    while rest and _names(rest[:1]).isdisjoint(varying) and rest[0]:
        first.append(rest.pop(0))
    first = [line for line in first if not line.startswith("#")]
    # Only floats pass between the parts, so a comparison is made again.
    tests = [line for line in first if _is_comparison(line)]
    again = [line for line in tests if _target(line) in _names([*rest, *listing.results])]
    rest = again + rest if again else rest[rest[:1] == [""] :]
    first = [line for line in first if line not in again or _target(line) in _names(first)]
    floats = dict.fromkeys([*fixed, *(_target(line) for line in first if line not in tests)])
    passed = [name for name in floats if name in _names([*rest, *listing.results])]
    return Part(fixed, first, passed), Part([*varying, *passed], rest, listing.results)


def _names(lines: Iterable[str]) -> set[str]:
    """The names that the lines read."""
    nodes = (node for line in lines for node in ast.walk(ast.parse(line)))
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}


def _target(line: str) -> str:
    return line.partition(" = ")[0]


def _is_comparison(line: str) -> bool:
    return isinstance(ast.parse(line.partition(" = ")[2], mode="eval").body, ast.Compare)


def _is_costly(node: ast.AST) -> bool:
    is_call = isinstance(node, ast.Call) and ast.unparse(node.func) not in _CHEAP_CALLS
    return is_call or isinstance(node, ast.Div)
