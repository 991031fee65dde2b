"""Operations, programs, and routines that hold a program for each precision."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from sympy import Expr, S

from ..algebra.numbers import exact


class Precision(Enum):
    """The arithmetic that a program runs in. 16-bit inputs are computed in SINGLE."""

    SINGLE = "float32"
    DOUBLE = "float64"


COMPARISONS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">=": "ge", ">": "gt"}

# Every operation, with its rough cost in multiplications.
COSTS = {
    "argument": 0,
    "constant": 0,
    # full(like, c): the constant c, typed as `like` is.
    "full": 0,
    # detach(x): x, through which a framework takes no derivative.
    "detach": 0,
    # call(x, ...): the `Routine` in `data`, which has its own cost.
    "call": 0,
    "neg": 0,
    **dict.fromkeys(("add", "sub", "mul", "abs", "where", "rint", *COMPARISONS.values()), 1),
    # exponent(x) = floor(log2(x)) and exp2i(n) = 2**n, both exact, for normal numbers.
    **dict.fromkeys(("reciprocal", "exponent", "exp2i"), 3),
    **{"sqrt": 4, "exp": 5, "div": 9, "sigmoid": 9},
    # The rest are defined in `expansions`.
    **{"sign": 2, "shrink": 2, "unshrink": 1, "finite": 4},
    **{"log": 12, "expm1": 14, "log1p": 16, "softplus": 24, "tanh": 16, "erf": 20, "erfc": 22},
    **{"sin": 14, "cos": 14, "atan": 20, "sinh": 18, "cosh": 10, "pow": 40},
}


class Node:
    """One operation. Equal nodes are the same object, so common subexpressions are shared.

    `data` is an argument's name, a constant's exact value, or the routine that is called.
    """

    __slots__ = ("args", "data", "op")
    _interned: dict[tuple[Any, ...], "Node"] = {}
    op: str
    args: tuple["Node", ...]
    data: Any

    def __new__(cls, op: str, args: tuple["Node", ...] = (), data: Any = None) -> "Node":
        node = cls._interned.get((op, args, data))
        if node is None:
            node = cls._interned[op, args, data] = super().__new__(cls)
            node.op, node.args, node.data = op, args, data
        return node

    def __repr__(self) -> str:
        return f"{self.op}({', '.join(map(repr, self.args))})" if self.args else str(self.data)

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    def __neg__(self) -> "Node":
        if self.is_constant:
            return constant(-self.data)
        return self.args[0] if self.op == "neg" else Node("neg", (self,))

    def __add__(self, other: Any) -> "Node":
        other = node_of(other)
        if other is ZERO or self is ZERO:
            return self if other is ZERO else other
        if other.op == "neg" or (other.is_constant and other.data.is_extended_negative):
            return self - -other
        return other - -self if self.op == "neg" else _arithmetic("add", self, other)

    def __sub__(self, other: Any) -> "Node":
        other = node_of(other)
        if other is ZERO or self is ZERO:
            return self if other is ZERO else -other
        return self + -other if other.op == "neg" else _arithmetic("sub", self, other)

    def __mul__(self, other: Any) -> "Node":
        other = node_of(other)
        for factor, rest in ((self, other), (other, self)):
            if factor is ONE:
                return rest
            if factor.op == "neg" or (factor.is_constant and factor.data == -1):
                return -(-factor * rest)
        return _arithmetic("mul", self, other)

    def __truediv__(self, other: Any) -> "Node":
        other = node_of(other)
        if self is ONE and not other.is_constant:
            return Node("reciprocal", (other,))
        return _arithmetic("div", self, other)

    def __radd__(self, other: Any) -> "Node":
        return node_of(other) + self

    def __rsub__(self, other: Any) -> "Node":
        return node_of(other) - self

    def __rmul__(self, other: Any) -> "Node":
        return node_of(other) * self

    def __rtruediv__(self, other: Any) -> "Node":
        return node_of(other) / self

    def __abs__(self) -> "Node":
        if self.op == "neg":
            return abs(self.args[0])
        return self if self.op == "abs" else Node("abs", (self,))

    def __lt__(self, other: Any) -> "Node":
        return apply("lt", self, other)

    def __gt__(self, other: Any) -> "Node":
        return apply("gt", self, other)


def argument(name: str) -> Node:
    return Node("argument", (), name)


def constant(value: Any) -> Node:
    return Node("constant", (), S(exact(value)))


def node_of(value: Any) -> Node:
    return value if isinstance(value, Node) else constant(value)


ZERO, ONE = constant(0), constant(1)
_FOLDS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
}


def _arithmetic(op: str, a: Node, b: Node) -> Node:
    if a.is_constant and b.is_constant:
        return constant(_FOLDS[op](a.data, b.data))
    return Node(op, (a, b))


def apply(op: str, *operands: Any) -> Node:
    return Node(op, tuple(map(node_of, operands)))


def typed(node: Node, like: Node) -> Node:
    """`node`, given a type if it is a bare constant. Frameworks would take float32."""
    return apply("full", like, node) if node.is_constant else node


def where(condition: Node, then: Any, otherwise: Any) -> Node:
    then, otherwise = node_of(then), node_of(otherwise)
    if then is otherwise:
        return then
    if otherwise.is_constant:
        then = typed(then, next(side for side in condition.args if not side.is_constant))
    return Node("where", (condition, then, otherwise))


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """Every node that the outputs need, operands first."""
    done: dict[Node, None] = {}
    stack = [(node, False) for node in reversed(list(outputs))]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            done[node] = None
        elif node not in done:
            stack.append((node, True))
            stack += [(operand, False) for operand in reversed(node.args) if operand not in done]
    return list(done)


def cost(outputs: Iterable[Node], inputs: Collection[str] = ()) -> float:
    """Given the names of the inputs, work that depends on none counts little: it is done once."""
    total = 0.0
    varies: dict[Node, bool] = {}
    for node in in_order(outputs):
        is_input = node.op == "argument" and (not inputs or node.data in inputs)
        varies[node] = is_input or any(varies[arg] for arg in node.args)
        own = cost(node.data.single.outputs) if node.op == "call" else COSTS[node.op]
        total += own if varies[node] else own / 8
    return total


def rewritten(outputs: Sequence[Node], rewrite: Callable[[Node], Node]) -> dict[Node, Node]:
    """What each node becomes when `rewrite` is applied to it, after its operands."""
    new: dict[Node, Node] = {}
    for node in in_order(outputs):
        new[node] = rewrite(Node(node.op, tuple(new[arg] for arg in node.args), node.data))
    return new


@dataclass(frozen=True)
class Label:
    """A name for a node in the generated code, and a comment above the lines that compute it."""

    node: Node
    name: str
    comment: str = ""


@dataclass(frozen=True)
class Program:
    arguments: tuple[str, ...]
    outputs: tuple[Node, ...]
    labels: tuple[Label, ...] = ()
    # How many leading arguments vary by element. The rest are parameters and settings.
    inputs: int = 1

    def mapped(self, rewrite: Callable[[Node], Node]) -> "Program":
        new = rewritten(self.outputs, rewrite)
        labels = tuple(Label(new[a.node], a.name, a.comment) for a in self.labels if a.node in new)
        return Program(self.arguments, tuple(new[o] for o in self.outputs), labels, self.inputs)


@dataclass(frozen=True)
class Routine:
    """A function of the generated code. Its programs differ only where an approximation does."""

    name: str
    doc: str
    single: Program
    double: Program
    # For an approximation: the function that it stands for, of the symbol `t`.
    stands_for: Expr | None = field(default=None, compare=False)

    def __getitem__(self, precision: Precision) -> Program:
        return self.single if precision is Precision.SINGLE else self.double

    def __hash__(self) -> int:
        return hash((self.name, self.single.outputs))

    def mapped(self, rewrite: Callable[[Node], Node]) -> "Routine":
        programs = self.single.mapped(rewrite), self.double.mapped(rewrite)
        return Routine(self.name, self.doc, *programs, self.stands_for)
