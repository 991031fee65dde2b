"""Making a program safe for a framework to differentiate.

Backpropagation sends a zero into the branch that was not taken, and 0 * inf is NaN. So each
branch reads the arguments through a `where` of its own, which stops whatever comes back.
"""

from functools import cache

from .expansions import expanded
from .program import COSTS, Node, Program, Routine, apply, where

# What every framework differentiates accurately and every exporter keeps as it is. A framework's
# slope for tanh is 1 - tanh**2, and ONNX turns expm1 into exp - 1.
TRACEABLE_OPERATIONS = frozenset(COSTS) - {
    *("sigmoid", "tanh", "expm1", "log1p", "erf", "erfc", "sinh", "cosh"),
    *("softplus", "sign", "shrink", "unshrink", "finite"),
}
MAX_NODES = 2000

Branch = tuple[tuple[Node, bool], ...]


class TooLarge(Exception):
    """Nested branches would be copied too many times."""


def guarded(routine: Routine) -> Routine:
    return _guard_routine(expanded(routine, TRACEABLE_OPERATIONS))


@cache
def _guard_routine(routine: Routine) -> Routine:
    single, double = _guard(routine.single), _guard(routine.double)
    if single.outputs == routine.single.outputs:
        return routine
    return Routine(f"{routine.name}_traceable", routine.doc, single, double)


def _guard(program: Program) -> Program:
    @cache
    def copy(node: Node, branch: Branch) -> Node:
        if copy.cache_info().currsize > MAX_NODES:
            raise TooLarge
        if node.op == "argument" and branch:
            outer, (condition, taken) = copy(node, branch[:-1]), branch[-1]
            frozen = apply("detach", node)
            return where(condition, outer, frozen) if taken else where(condition, frozen, outer)
        if node.op == "where":
            condition, *sides = node.args
            inner = [
                branch if _is_harmless(side) else (*branch, (condition, taken))
                for side, taken in zip(sides, (True, False), strict=True)
            ]
            return Node("where", (condition, *map(copy, sides, inner)))
        if node.op == "full":
            return node
        operands = tuple(copy(operand, branch) for operand in node.args)
        if node.op == "abs":  # whose slope at 0 is 1, where a framework's is 0
            return where(node.args[0] < 0, -operands[0], operands[0])
        return Node(
            node.op, operands, _guard_routine(node.data) if node.op == "call" else node.data
        )

    outputs = tuple(copy(output, ()) for output in program.outputs)
    return Program(program.arguments, outputs, inputs=program.inputs)


def _is_harmless(node: Node) -> bool:
    """Whether a zero gradient comes back through it as zero, whatever its value."""
    if node.op == "mul" and not any(operand.is_constant for operand in node.args):
        return False
    linear = node.op in ("argument", "constant", "neg", "add", "sub", "mul")
    return node.op == "full" or (linear and all(map(_is_harmless, node.args)))
