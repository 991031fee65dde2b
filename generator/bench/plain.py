"""A definition as the PyTorch code that one would write for it by hand: the rival."""

from collections.abc import Mapping

import sympy as sp
from sympy import Basic, Expr, Symbol
from sympy.core.relational import Relational

from ..model import Activation

_CALLS = {"Abs": "torch.abs", "softplus": "torch.nn.functional.softplus"}
_LOGIC = {sp.And: " & ", sp.Or: " | ", sp.Xor: " ^ "}


def spellings(activation: Activation) -> dict[str, str]:
    """Expressions in `v0`, `v1` and so on: the inputs, the coefficients, then the settings.

    What the compiler makes of a formula depends on its spelling, so it is offered each of these.
    """
    symbols = activation.variables + activation.settings
    printer = _Printer({s: f"v{i}" for i, s in enumerate(symbols)}, set(activation.variables))
    typed = printer.tensor(activation.formula)
    nested = printer.tensor(_in_horner_form(activation.formula, activation.inputs))
    return {"as typed": typed} | ({"Horner": nested} if nested != typed else {})


def _in_horner_form(formula: Expr, inputs: tuple[Symbol, ...]) -> Expr:
    """Each long polynomial nested: in an input, its magnitude, or its positive part."""

    def nested(total: Expr) -> Expr:
        t = sp.Dummy(positive=True)
        for x in inputs:
            choices = [(sp.Max(0, x), sp.Max(0, x))]
            if total.is_polynomial(x):
                choices.append((x, x))
            elif total.subs(x, -x) == total:
                choices.append((x, sp.Abs(x)))
            for old, base in choices:
                polynomial = total.xreplace({old: t}).as_poly(t)
                if polynomial and x not in polynomial.free_symbols and polynomial.degree() > 2:
                    result, *rest = polynomial.all_coeffs()
                    for coefficient in rest:
                        result = result * base + coefficient
                    return result
        return total

    return formula.replace(lambda e: e.is_Add and len(e.args) > 2, nested)


class _Printer:
    def __init__(self, names: Mapping[Symbol, str], tensors: set[Symbol]) -> None:
        self._names, self._tensors = names, tensors

    def tensor(self, e: Basic) -> str:
        """`e` where PyTorch takes no plain number."""
        return self.text(e) if self._is_tensor(e) else f"v0.new_full((), {self.text(e)})"

    def _is_tensor(self, e: Basic) -> bool:
        # A function of a setting alone is taken of a 0-dim tensor.
        has_root = any(p.exp in (sp.S.Half, -sp.S.Half) and p.free_symbols for p in e.atoms(sp.Pow))
        is_call = e.has(sp.Function, sp.Min, sp.Max) and bool(e.free_symbols)
        return is_call or has_root or bool(e.free_symbols & self._tensors)

    def text(self, e: Basic) -> str:
        if isinstance(e, Symbol):
            return self._names[e]
        if e.is_number:
            return f"({float(e)!r})" if e.is_finite else f'float("{float(e)}")'
        if e.is_Add:
            return "(" + " + ".join(map(self.text, e.args)) + ")"
        if e.is_Mul or (e.is_Pow and e.exp.is_number and e.exp < 0):
            return self._product(e)
        if e.is_Pow and e.exp == sp.S.Half:  # a power's derivative would call the slow `pow`
            return f"torch.sqrt({self.tensor(e.base)})"
        if e.is_Pow:
            return f"({self.text(e.base)} ** {e.exp if e.exp.is_Integer else self.text(e.exp)})"
        if isinstance(e, sp.Piecewise):
            *pieces, (last, _) = e.args  # a definition has no gaps, so the last needs no test
            text = self.text(last)
            for value, condition in reversed(pieces):
                text = f"torch.where({self.text(condition)}, {self.tensor(value)}, {text})"
            return text
        if isinstance(e, sp.Min | sp.Max):
            return self._extreme(e)
        if isinstance(e, Relational):
            left = self.text(e.lhs) if self._is_tensor(e.rhs) else self.tensor(e.lhs)
            return f"({left} {e.rel_op} {self.text(e.rhs)})"
        if type(e) in _LOGIC:
            return "(" + _LOGIC[type(e)].join(map(self.text, e.args)) + ")"
        if isinstance(e, sp.Not):
            return f"(~{self.text(e.args[0])})"
        if isinstance(e, sp.ITE):
            return self.text(e.to_nnf())
        if isinstance(e, sp.Heaviside):
            return self.text(e.rewrite(sp.Piecewise))
        name = type(e).__name__
        return f"{_CALLS.get(name, f'torch.{name}')}({self.tensor(e.args[0])})"

    def _product(self, e: Expr) -> str:
        above, below = [], []
        for factor in sp.Mul.make_args(e):
            if factor.is_Pow and factor.exp == -sp.S.Half:
                above.append(f"torch.rsqrt({self.tensor(factor.base)})")
            elif factor.is_Pow and factor.free_symbols and factor.exp.is_number and factor.exp < 0:
                below.append(self.text(factor.base**-factor.exp))
            else:
                above.append(self.text(factor))
        return "(" + " / ".join([" * ".join(above) or "1.0", *below]) + ")"

    def _extreme(self, e: Expr) -> str:
        side = "min" if isinstance(e, sp.Max) else "max"
        first, *rest = sorted(e.args, key=lambda arg: not self._is_tensor(arg))
        text = self.tensor(first)
        for arg in rest:
            is_relu = arg == 0 and side == "min"
            text = f"torch.relu({text})" if is_relu else f"{text}.clamp({side}={self.text(arg)})"
        return text
