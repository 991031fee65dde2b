"""A definition's formula in a framework's own operations, as its user would write it by hand."""

import operator
from functools import reduce

import sympy as sp

_FOLDED = {sp.Add: operator.add, sp.Mul: operator.mul, sp.And: operator.and_, sp.Or: operator.or_}
_COMPARED = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def as_typed(formula, values, ops):
    """`ops` is `mlx.core` or `keras.ops`, and `values` has an array or a number for each symbol."""
    known = dict(values)

    def of(node):
        if node not in known:
            known[node] = float(node) if node.is_number else computed(node)
        return known[node]

    def computed(node):
        if isinstance(node, sp.Piecewise):
            result = of(node.args[-1].expr)
            for piece, condition in reversed(node.args[:-1]):
                result = ops.where(of(condition), of(piece), result)
            return result
        if node.is_Mul and (parts := sp.fraction(node))[1].free_symbols:
            return of(parts[0]) / of(parts[1])
        # Products are far faster than a power.
        if node.is_Pow and node.exp.is_Integer and node.exp > 1:
            return of(node.base ** (node.exp - 1)) * of(node.base)
        if node.is_Pow and node.exp == sp.S.Half:
            return ops.sqrt(of(node.base))
        operands = [of(arg) for arg in node.args]
        if node.is_Pow:
            return operands[0] ** operands[1]
        if node.is_Relational:
            return _COMPARED[node.rel_op](*operands)
        if fold := {**_FOLDED, sp.Max: ops.maximum, sp.Min: ops.minimum}.get(node.func):
            return reduce(fold, operands)
        name = node.func.__name__.lower()
        return (
            ops.logaddexp(*operands, 0.0) if name == "softplus" else getattr(ops, name)(*operands)
        )

    return of(formula)
