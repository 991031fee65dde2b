"""Program -> lines of Python, named and commented as a person would write them."""

import keyword
import math
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from ..algebra.precise import as_float
from .program import COMPARISONS, Node, Program, Routine, in_order

# A subexpression longer than this gets a line and a name of its own.
_LONGEST = 68
_ATOM = 5
_PRECEDENCE = {"add": 1, "sub": 1, "mul": 2, "div": 2, "reciprocal": 2, "neg": 3}
_PRECEDENCE |= dict.fromkeys(COMPARISONS.values(), 0)
_WORDS = {"lt": "below", "le": "at_most", "eq": "is", "ne": "is_not", "ge": "from", "gt": "above"}
_SIGN_WORDS = {"lt": "negative", "le": "nonpositive", "ge": "nonnegative", "gt": "positive"}
_NOUNS = {
    **{
        "add": "poly",
        "sub": "poly",
        "mul": "term",
        "div": "ratio",
    },
    **{"where": "chosen", "sqrt": "root", "reciprocal": "inverse", "pow": "power"},
    **{"abs": "size", "sigmoid": "sig", "rint": "whole", "full": "fixed", "detach": "frozen"},
}


@dataclass(frozen=True)
class Dialect:
    """How a backend spells operations."""

    spellings: Mapping[str, str]
    constant: str
    # The function that a call names.
    callee: Callable[[Routine], str]
    reserved: Collection[str]


def local_name(name: str) -> str:
    """`α` as `alpha`, which every compiler takes, and `weight_numerator_3` as `num3`."""
    if coefficient := re.fullmatch(r"(?:\w+_)?([a-z]+)_(\d+)", name):
        word, index = coefficient.groups()
        return (word if len(word) <= 6 else word[:3]) + index
    words = (c if c.isascii() else unicodedata.name(c, "u").split()[-1].lower() for c in name)
    return re.sub(r"\W", "_", "".join(words))


class Listing:
    """The body of one function."""

    def __init__(self, program: Program, dialect: Dialect) -> None:
        self._program, self._dialect = program, dialect
        self._taken = {*dialect.reserved, *keyword.kwlist, "math", "float", "abs"}
        self._names: dict[Node, str] = {}
        self.arguments = [self._claim(local_name(name)) for name in program.arguments]
        self.lines: list[str] = []

        nodes = in_order(program.outputs)
        self._users: dict[Node, list[Node]] = {node: [] for node in nodes}
        self._varies: dict[Node, bool] = {}
        for node in nodes:
            is_input = node.op == "argument" and node.data in program.arguments[: program.inputs]
            self._varies[node] = is_input or any(self._varies[arg] for arg in node.args)
            for arg in node.args:
                self._users[arg].append(node)
        self._uses = Counter({node: len(users) for node, users in self._users.items()})
        self._uses.update(program.outputs)
        self._labels = {label.node: label.name for label in reversed(program.labels)}
        self._taken |= set(self._labels.values()) - set(self.arguments)
        self._unused_labels = set(self._labels.values()) - set(self.arguments)
        self._comment = ""
        self._write(nodes)

    def _write(self, nodes: list[Node]) -> None:
        program = self._program
        self._comment = "These depend on no input."
        for node in nodes:
            feeds_input = any(self._varies[user] for user in self._users[node])
            if feeds_input and not self._varies[node] and node.args and node.op != "neg":
                self._bind(node)
        for label in program.labels:
            self._comment = label.comment or self._comment * (self._comment[:5] != "These")
            sole_result = program.outputs == (label.node,) and not label.comment
            if label.node in self._users and not _is_trivial(label.node) and not sole_result:
                self._bind(label.node)
        self._comment = ""
        self.results = [self._text(output)[0] for output in program.outputs]
        if len(self.results) == 1 and self.lines and self.lines[-1].startswith("y = "):
            self.results = [self.lines.pop().removeprefix("y = ")]

    def _claim(self, wanted: str) -> str:
        name, count = wanted, 1
        while name in self._taken:
            count += 1
            name = f"{wanted}_{count}"
        self._taken.add(name)
        return name

    def _text(self, node: Node) -> tuple[str, int]:
        """The node as an operand, and how tightly that text binds."""
        if node.op == "argument":
            return self.arguments[self._program.arguments.index(node.data)], _ATOM
        if node.is_constant:
            return self._constant(as_float(node.data))
        shared = self._uses[node] > 1 and not _is_trivial(node)
        labelled = node in self._labels and node not in self._program.outputs
        if node in self._names or shared or (labelled and not _is_trivial(node)):
            return self._bind(node), _ATOM
        return self._spelled(node)

    def _constant(self, value: float) -> tuple[str, int]:
        text = repr(value) if math.isfinite(value) else f'float("{value}")'
        mantissa, exponent = math.frexp(value)
        if mantissa == 0.5 and abs(exponent) > 20:
            text = f"2.0**{exponent - 1}"
        spelled = self._dialect.constant.format(text)
        return spelled, _PRECEDENCE["neg"] if spelled.startswith("-") else _ATOM

    def _spelled(self, node: Node) -> tuple[str, int]:
        if node.op == "call":
            slots = ", ".join(f"{{{i}}}" for i in range(len(node.args)))
            spelling = f"{self._dialect.callee(node.data)}({slots})"
        else:
            spelling = self._dialect.spellings[node.op]
        is_call = re.fullmatch(r"[\w.]+\(.*\)|\{0\}\.\w+\(.*\)", spelling) is not None
        own = _ATOM if is_call else _PRECEDENCE.get(node.op, 0)
        operands = [self._text(arg) for arg in node.args]
        if node.op == "neg" and operands[0][1] == _PRECEDENCE["mul"]:
            own = _PRECEDENCE["mul"]  # -(a * b) and -a * b are the same number
        while True:
            texts = []
            for i, (text, binds) in enumerate(operands):
                # Floating point does not associate, so a right operand keeps its brackets.
                needed = own + (i > 0 or node.op == "reciprocal") if not is_call else 0
                needed = _ATOM if f"{{{i}}}." in spelling else needed
                texts.append(f"({text})" if binds < needed else text)
            text = spelling.format(*texts)
            inline = [i for i, arg in enumerate(node.args) if arg.args and arg not in self._names]
            if len(text) <= _LONGEST or not inline:
                return text, own
            longest = max(inline, key=lambda i: len(operands[i][0]))
            operands[longest] = self._assign(node.args[longest], operands[longest][0]), _ATOM

    def _bind(self, node: Node) -> str:
        if node not in self._names:
            self._assign(node, self._spelled(node)[0])
        return self._names[node]

    def _assign(self, node: Node, text: str) -> str:
        label = self._labels.get(node)
        if label in self._unused_labels:
            self._unused_labels.remove(label)
            name = label
        else:
            name = self._continued(node) or self._claim(label or self._describe(node))
        if self._comment:
            self.lines += [""] * bool(self.lines)
            self.lines += [f"# {line}" for line in textwrap.wrap(self._comment, 88)]
            self._comment = ""
        self._names[node] = name
        self.lines.append(f"{name} = {text}")
        return name

    def _continued(self, node: Node) -> str | None:
        """The name of the earlier part of a long polynomial, which nothing else needs."""
        for arg in node.args:
            if self._uses[arg] == 1 and arg.op in ("add", "sub", "mul") and arg not in self._labels:
                name = self._names.get(arg) or self._continued(arg)
                if name and name.startswith("poly") and self._describe(node) == "poly":
                    return name
        return None

    def _describe(self, node: Node) -> str:
        op, args = node.op, node.args
        known = [self._known_name(arg) for arg in args]
        users = {user.op for user in self._users[node]}
        if op in _WORDS and known[0]:
            if args[1] is args[0]:
                return f"{known[0]}_is_nan"
            if args[1].is_constant and args[1].data == 0 and op in _SIGN_WORDS:
                return f"{known[0]}_{_SIGN_WORDS[op]}"
            bound = known[1] or (
                f"{as_float(args[1].data):.3g}" if args[1].is_constant else "limit"
            )
            return f"{known[0]}_{_WORDS[op]}_" + re.sub(r"\W", "_", bound.replace("-", "minus_"))
        if op in _WORDS:
            return "mask"
        if op == "mul" and args[0] is args[1] and known[0]:
            return f"{known[0]}2" if known[0][-1].isalpha() else f"{known[0]}_squared"
        if (
            op == "where"
            and args[0].op in ("lt", "ge")
            and args[1].op == "mul"
            and args[2] in args[1].args
        ):
            return "sig"
        if op in ("shrink", "unshrink") or getattr(node.data, "name", "") in ("shrink", "unshrink"):
            return getattr(node.data, "name", op)
        if op == "where" and "detach" in (args[1].op, args[2].op):
            return (
                f"live_{self._known_name((args[1] if args[1].op == 'detach' else args[2]).args[0])}"
            )
        if op in ("add", "sub", "mul", "neg"):
            if not self._varies[node]:
                return "coef"
            if "reciprocal" in users:
                return "den"
            if users & {"exp", "sigmoid", "tanh", "erf", "erfc", "sin", "cos", "call", "abs"}:
                return "arg"
            inner = (arg.op in ("add", "sub") and self._uses[arg] == 1 for arg in args)
            return "poly" if op in ("add", "sub") or (any(inner) and "add" in users) else "term"
        if op == "reciprocal" and not known[0] and self._varies[node]:
            return "inv_den"
        prefix = {"reciprocal": "inv", "call": getattr(node.data, "name", "")}.get(op, op)
        if len(args) == 1 and known[0] and len(known[0]) <= 12:
            return f"{_NOUNS.get(op) if op in ('sigmoid', 'detach') else prefix}_{known[0]}"
        if op == "exp" and any(inner.op == "abs" for inner in args[0].args):
            return "decay"
        return _NOUNS.get(op, prefix if prefix == "sign" else f"{prefix}_u")

    def _known_name(self, node: Node) -> str | None:
        return self._text(node)[0] if node.op == "argument" else self._names.get(node)


def _is_trivial(node: Node) -> bool:
    return not node.args or (node.op == "neg" and not node.args[0].args)
