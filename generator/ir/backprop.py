"""Backpropagation as a framework does it, to measure how accurate that would be."""

from collections.abc import Callable, Sequence
from typing import Any

from .program import ONE, ZERO, Node, apply, in_order, rewritten, where

# By operation: the operands' gradients, from the result's gradient g, the result and the operands.
_RULES: dict[str, Callable[..., tuple[Any, ...]]] = {
    "add": lambda g, y, a, b: (g, g),
    "sub": lambda g, y, a, b: (g, -g),
    "neg": lambda g, y, a: (-g,),
    "mul": lambda g, y, a, b: (g * b, g * a),
    "div": lambda g, y, a, b: (g / b, -g * (y / b)),
    "reciprocal": lambda g, y, a: (-g * (y * y),),
    "sqrt": lambda g, y, a: (g / (2 * y),),
    "exp": lambda g, y, a: (g * y,),
    "log": lambda g, y, a: (g / a,),
    "sin": lambda g, y, a: (g * apply("cos", a),),
    "cos": lambda g, y, a: (-g * apply("sin", a),),
    "atan": lambda g, y, a: (g / (1 + a * a),),
    "pow": lambda g, y, a, b: (g * (b * apply("pow", a, b - 1)), g * (y * apply("log", a))),
    "where": lambda g, y, c, a, b: (None, where(c, g, 0), where(c, 0, g)),
}


def inlined(output: Node) -> Node:
    """With the float32 body of every call written out."""

    def inline(node: Node) -> Node:
        if node.op != "call":
            return node
        body = node.data.single
        given = dict(zip(body.arguments, node.args, strict=True))
        bound = rewritten(body.outputs, lambda n: given[n.data] if n.op == "argument" else n)
        return inlined(bound[body.outputs[0]])

    return rewritten([output], inline)[output]


def gradients(output: Node, variables: Sequence[Node]) -> list[Node]:
    sums = {output: ONE}
    for node in reversed(in_order([output])):
        if node in sums and node.op in _RULES:
            shares = _RULES[node.op](sums[node], node, *node.args)
            for operand, share in zip(node.args, shares, strict=True):
                if share is not None and not operand.is_constant:
                    sums[operand] = sums.get(operand, ZERO) + share
    return [sums.get(variable, ZERO) for variable in variables]
