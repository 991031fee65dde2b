"""Formulas on one line, in Unicode or in LaTeX. SymPy would print 0.044715 as a fraction."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import sympy as sp
from sympy import Expr, Mul, S

from ....algebra import functions as f
from ....algebra.trees import bottom_up
from ..report import RELATIONS

# By the name that both Python programs and LaTeX give them.
GREEK = {
    unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
    for letter in "αβγδεζηθικλμνξρστφχψω"
}
GREEK |= {name.title(): letter.upper() for name, letter in GREEK.items() if letter in "γδθλξσφψω"}
_COMMANDS = {letter: f"\\{name} " for name, letter in GREEK.items()}
_SIGNS = {"−": "-", "′": "'", "²": "^2", "≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "→": r"\to "}
_RAISED = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_SPELLED_OUT = {
    f.expm1: lambda u: sp.exp(u) - 1,
    f.log1p: lambda u: sp.log(1 + u),
    f.bell: lambda u: f.sigmoid(u) * f.sigmoid(-u),
    f.Product: Mul,
    f.Quotient: lambda a, b: a / b,
    f.Finite: lambda u: u,
    f.Scale: lambda u: S.One,
}


class Notation:
    """Plain text, with superscripts."""

    minus = "−"

    def __init__(self, names: Mapping[str, str]) -> None:
        self.names = names

    def __call__(self, item: Any) -> str:
        if isinstance(item, str):
            return self.digits(item)
        if isinstance(item, float | sp.Float):
            return self.digits(f"{float(item) + 0.0:.6g}")
        expr = S(item)
        if expr.has(*_SPELLED_OUT):
            return self(bottom_up(expr, _spelled_out))
        if expr.is_Add:
            terms = sorted(expr.as_ordered_terms(), key=_is_negative)[:1]
            terms += [term for term in expr.as_ordered_terms() if term is not terms[0]]
            signed = [
                f" − {self._operand(-t)}" if _is_negative(t) else f" + {self(t)}" for t in terms
            ]
            return self(terms[0]) + "".join(signed[1:]).replace("−", self.minus)
        if _is_negative(expr):
            return self.minus + self._operand(_negated(expr))
        if expr.is_Mul or expr.is_Rational or (expr.is_Pow and _is_negative(expr.exp)):
            return self._product(expr)
        if expr.is_Pow:
            base, power = expr.args
            is_bare = base.is_Symbol or base.is_Function or (base.is_Integer and base > 0)
            is_bare = (is_bare or base is sp.pi) and not isinstance(base, sp.exp)
            raised = self(base) if is_bare else self.group(self(base))
            return self.root(self(base), raised) if power == S.Half else self.power(raised, power)
        if expr.is_Symbol:
            return self.symbol(self.names.get(expr.name, expr.name))
        if isinstance(expr, f.Condition):
            relation = self.operators(RELATIONS[expr.symbol])
            return f"{self(expr.left)} {relation} {self(expr.right)}"
        if isinstance(expr, f.Where):
            test = expr.args[0]
            if test.args == expr.args[1:] and (1 in test.signs) != (-1 in test.signs):
                return self.call(
                    (sp.Max if 1 in test.signs else sp.Min)(*test.args, evaluate=False)
                )
            return self.cases(*map(self, expr.args))
        return self.call(expr) if expr.args else self.constant(expr)

    def _operand(self, expr: Expr) -> str:
        return self.group(self(expr)) if expr.is_Add else self(expr)

    def _product(self, expr: Expr) -> str:
        number, rest = expr.as_coeff_Mul()
        factors = sorted(rest.as_ordered_factors() if rest != 1 else [], key=_place)
        is_below = [part.is_Pow and _is_negative(part.exp) for part in factors]
        top = [part for part, below in zip(factors, is_below, strict=True) if not below]
        bottom = [p.base**-p.exp for p, below in zip(factors, is_below, strict=True) if below]
        if decimal := _decimal(number):
            above, below = [self.digits(decimal)], []
        else:
            above, below = ([str(n)] * (n != 1) for n in (number.p, number.q))
        if not bottom and not below:
            return self.times(above + list(map(self._operand, top))) or "1"
        return self.fraction(above, top, below, bottom)

    def fraction(
        self, above: list[str], top: list[Expr], below: list[str], bottom: list[Expr]
    ) -> str:
        divisors = below + list(map(self._operand, bottom))
        divisor = self.times(divisors) if len(divisors) == 1 else self.group(self.times(divisors))
        return f"{self.times(above + list(map(self._operand, top))) or 1}/{divisor}"

    def times(self, factors: Sequence[str]) -> str:
        letter = r"[^\W\d_⁰-₉²³¹][⁰-₉²³¹]*"
        text = "".join(factors[:1])
        for left, right in zip(factors, factors[1:], strict=False):
            is_number = re.fullmatch(r"[\d.]+", left)
            letters = re.fullmatch(letter, right) and (is_number or re.fullmatch(letter, left))
            brackets = right[0] == "(" and (is_number or left[0] + left[-1] == "()")
            text += right if letters or brackets else f"·{right}"
        return text

    def operators(self, text: str) -> str:
        """Mathematics that a phrase spells out itself."""
        return text

    def digits(self, text: str) -> str:
        return re.sub(r"e\+?(-?)0*(?=\d)", r"e\1", text).replace("-", "−").replace("e−", "e-")

    def group(self, text: str) -> str:
        return f"({text})"

    def root(self, bare: str, grouped: str) -> str:
        return f"√{grouped}"

    def power(self, base: str, power: Expr) -> str:
        if power.is_Integer:
            return base + str(power).translate(_RAISED)
        return f"{base}^{self(power) if power.is_Symbol else self.group(self(power))}"

    def symbol(self, name: str) -> str:
        return re.sub(r"_(\d+)$", lambda index: index[1].translate(_LOWERED), name)

    def cases(self, condition: str, then: str, otherwise: str) -> str:
        return f"[{then} if {condition}, else {otherwise}]"

    def call(self, expr: Expr) -> str:
        operands = ", ".join(map(self, expr.args))
        return (
            f"|{operands}|"
            if isinstance(expr, sp.Abs)
            else f"{type(expr).__name__.lower()}({operands})"
        )

    def constant(self, expr: Expr) -> str:
        return {sp.pi: "π", sp.oo: "∞", sp.E: "e", sp.nan: "undefined"}.get(expr, str(expr))


class Latex(Notation):
    minus = "-"

    def fraction(
        self, above: list[str], top: list[Expr], below: list[str], bottom: list[Expr]
    ) -> str:
        def half(numbers: list[str], parts: list[Expr]) -> str:
            spell = self if len(numbers) + len(parts) == 1 else self._operand
            return self.times(numbers + list(map(spell, parts))) or "1"

        numerator, denominator = half(above, top), half(below, bottom)
        # A fraction cannot be broken across lines.
        if max(len(Notation(self.names)(Mul(*parts))) for parts in (top, bottom)) > 56:
            return f"({numerator})/({denominator})"
        return rf"\frac{{{numerator}}}{{{denominator}}}"

    def times(self, factors: Sequence[str]) -> str:
        spaced = (rf"\cdot {p}" if i and p[0].isdigit() else p for i, p in enumerate(factors))
        return (r" \, " if any("mathit" in part for part in factors) else " ").join(spaced)

    def operators(self, text: str) -> str:
        text = re.sub(r"\bE ", r"\\mathrm{E}\\, ", text).replace("|", r"\vert ")
        return text.translate(str.maketrans(_SIGNS | {"∂": r"\partial "}))

    def digits(self, text: str) -> str:
        return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text).replace("inf", r"\infty")

    def group(self, text: str) -> str:
        is_tall = (r"\frac" in text or "cases" in text) and len(text) < 120
        return rf"\left({text}\right)" if is_tall else f"({text})"

    def root(self, bare: str, grouped: str) -> str:
        return rf"\sqrt{{{bare}}}"

    def power(self, base: str, power: Expr) -> str:
        return f"{base}^{{{power if power.is_Rational else self(power)}}}"

    def symbol(self, name: str) -> str:
        stem, _, index = name.partition("_")
        return _word(stem) + (f"_{{{_word(index)}}}" if index else "")

    def cases(self, condition: str, then: str, otherwise: str) -> str:
        rows = rf"{then} & \text{{if }} {condition} \cr {otherwise} & \text{{otherwise}}"
        return rf"\begin{{cases}} {rows} \end{{cases}}"

    def call(self, expr: Expr) -> str:
        operands, name = ", ".join(map(self, expr.args)), type(expr).__name__.lower()
        if isinstance(expr, sp.Abs):
            return rf"\lvert {operands} \rvert"
        if isinstance(expr, sp.exp) and len(operands) < 24 and r"\frac" not in operands:
            return f"e^{{{operands}}}"
        is_known = name in ("exp", "log", "sin", "cos", "tanh", "sinh", "cosh", "max", "min")
        return (rf"\{name}" if is_known else rf"\mathop{{\mathrm{{{name}}}}}") + self.group(
            operands
        )

    def constant(self, expr: Expr) -> str:
        return {sp.pi: r"\pi", sp.oo: r"\infty", sp.E: "e"}.get(expr, rf"\mathrm{{{expr}}}")


def _spelled_out(expr: Expr) -> Expr:
    return _SPELLED_OUT[type(expr)](*expr.args) if type(expr) in _SPELLED_OUT else expr


def _word(word: str) -> str:
    letters = "".join(latex_letter(c) if c != "_" else r"\_" for c in word).strip()
    return letters if len(word) == 1 or word.isdigit() else rf"\mathit{{{letters}}}"


def latex_letter(letter: str) -> str:
    """In a form that pdfLaTeX takes in mathematics with no further package."""
    plain = unicodedata.normalize("NFKD", letter).encode("ascii", "ignore").decode()
    return _COMMANDS.get(letter) or plain or f"U{ord(letter):04X}"


def _is_negative(expr: Expr) -> bool:
    return bool(expr.as_coeff_Mul()[0].is_extended_negative)


def _negated(expr: Expr) -> Expr:
    """Without the multiplying out that -expr would do."""
    number, rest = expr.as_coeff_Mul()
    if rest == 1:
        return -number
    return rest if number == -1 else Mul(-number, *Mul.make_args(rest), evaluate=False)


def _place(factor: Expr) -> int:
    """Constants, then symbols, then brackets, then calls."""
    base = factor.base if factor.is_Pow else factor
    return 0 if factor.is_number else 1 if base.is_Symbol else 2 if base.is_Add else 3


def _decimal(number: Expr) -> str | None:
    """0.044715 and 1e-9 as they were typed, but 1/4 as a fraction."""
    if number.is_Float:
        return f"{float(number):.6g}"
    if number.q == 1:
        return f"{float(number):.9g}" if number.p > 10**15 else None
    if number.q <= 8 or (number.q < 200 and number.q % 5):
        return None
    if 10**40 % number.q:
        return f"{float(number):.9g}" if number.q > 10**6 else None
    return f"{(Decimal(number.p) / Decimal(number.q)).normalize():g}"
