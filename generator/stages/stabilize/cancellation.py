"""Rules for sums that cancel. Each takes a form and a witness, and yields equal forms."""

from collections.abc import Callable, Iterator
from functools import reduce

from sympy import (
    Abs,
    Add,
    Expr,
    Mul,
    Poly,
    S,
    Symbol,
    atan,
    cos,
    cosh,
    erf,
    exp,
    gcd,
    log,
    pi,
    sin,
    sinh,
    tanh,
)

from ...algebra.calculus import symbols_in
from ...algebra.functions import (
    Above,
    Product,
    Where,
    bell,
    erfc,
    expm1,
    log1p,
    sgn,
    sigmoid,
    softplus,
)
from ...algebra.recognise import recognise
from ...algebra.trees import depends, rebuilt
from .polynomials import as_fraction, collected, combined, factored, multiplied_out, split_off
from .witness import Witness


def in_arithmetic(expr: Expr, rewrite: Callable[[Expr], Expr]) -> Expr:
    """Rewrite the function calls that `expr` adds and multiplies, but not their arguments."""
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        return rebuilt(expr, [in_arithmetic(operand, rewrite) for operand in expr.args])
    return rewrite(expr) if expr.args and symbols_in(expr) else expr


def _replacing(form: Expr, node: Expr, *versions: Expr) -> Iterator[Expr]:
    for version in versions:
        yield recognise(form.xreplace({node: version}))


def common_denominator(form: Expr, witness: Witness) -> Iterator[Expr]:
    for node in witness.cancelling(form):
        yield from _replacing(form, node, combined(node, witness.inputs))
        yield from _replacing(form, node, collected(multiplied_out(node), witness.inputs))


def signed_sizes(form: Expr, witness: Witness) -> Iterator[Expr]:
    """|u| as sgn(u) * u in a numerator, where it can cancel against the slope of |u|."""
    for node in witness.cancelling(form):
        if node.has(sgn) and not witness.trial.activation.has_coefficients:
            numerator, outside = as_fraction(node)
            signed = in_arithmetic(
                numerator, lambda n: sgn(*n.args) * n.args[0] if isinstance(n, Abs) else n
            )
            yield from _replacing(form, node, outside * combined(signed, witness.inputs))


def polynomial_division(form: Expr, witness: Witness) -> Iterator[Expr]:
    """N / B**m as a sum of powers of 1/B, none of which overflows: x * (1 - 2 / (x**2 + 3))."""
    for x in witness.inputs:
        nodes = [n for n in witness.live(form) if _is_rational_in(n, x) and _divides_by(n, x)]
        for node in nodes[-1:]:
            numerator, outside = as_fraction(node)
            constant, denominator = split_off(outside, [x])
            bases = [f.as_base_exp() for f in Mul.make_args(denominator) if f.as_base_exp()[0] != x]
            if len(bases) != 1 or not bases[0][0].is_polynomial(x):
                continue
            (base, power), divisor = bases[0], Poly(bases[0][0], x)
            if not divisor.LC().is_nonzero or len(Add.make_args(numerator)) > 24:
                continue
            scale, numerator = split_off(factored(numerator), [x])
            (lowest,), rest = Poly(numerator, x).terms_gcd()
            for kept in dict.fromkeys((lowest, 0)):
                remaining, terms = rest * Poly(x ** (lowest - kept), x), []
                for k in range(power, 0):
                    remaining, remainder = remaining.to_field().div(divisor)
                    terms.append(collected(multiplied_out(remainder.as_expr()), [x]) * base**k)
                outer = constant * scale * x**kept * denominator / base**power
                yield from _replacing(form, node, outer * Add(remaining.as_expr(), *terms))


def _is_rational_in(expr: Expr, x: Symbol) -> bool:
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        return all(_is_rational_in(operand, x) for operand in expr.args)
    return expr == x or not depends(expr, [x])


def _divides_by(expr: Expr, x: Symbol) -> bool:
    if expr.is_Pow and expr.exp.is_negative and expr.base.is_Add and depends(expr, [x]):
        return True
    return any(_divides_by(operand, x) for operand in expr.args)


def conjugate(form: Expr, witness: Witness) -> Iterator[Expr]:
    """a + b = (a**2 - b**2) / (a - b), where b holds a square root."""
    for node in witness.cancelling(form):
        numerator, outside = as_fraction(node)
        terms = Add.make_args(numerator)
        roots = [f for t in terms for f in Mul.make_args(t) if f.is_Pow and f.exp is S.Half]
        for root in list(dict.fromkeys(root for root in roots if symbols_in(root)))[:2]:
            b = factored(Add(*(term for term in terms if root in Mul.make_args(term))))
            a = factored(Add(*(term for term in terms if root not in Mul.make_args(term))))
            if witness.value(a) * witness.value(b) < 0:
                difference = combined(a**2 - b**2, witness.inputs)
                yield from _replacing(form, node, outside * difference / factored(a - b))


def reflection(form: Expr, witness: Witness) -> Iterator[Expr]:
    """Each saturating function as its limit plus a small part, so the limits cancel exactly."""
    assumed: list[Expr] = []

    def reflect(call: Expr) -> Expr:
        if len(call.args) != 1:
            return call
        u = call.args[0]
        size, side = abs(witness.value(u)), 1 if witness.value(u) > 0 else -1
        if isinstance(call, atan) and size > 1:
            assumed.append(Above(side * u, 1))
            return side * pi / 2 - atan(1 / u)
        if isinstance(call, expm1) and size > 0.5:
            return exp(u) - 1
        reflected = {
            tanh: side * (1 - 2 * sigmoid(-2 * side * u)),
            erf: side * (1 - erfc(side * u)),
            sinh: (exp(u) - exp(-u)) / 2,
            cosh: (exp(u) + exp(-u)) / 2,
        }
        if side > 0:
            reflected |= {sigmoid: 1 - sigmoid(-u), softplus: u + softplus(-u)}
        else:
            reflected |= {erfc: 2 - erfc(-u)}
        return reflected.get(type(call), call) if size > 0.3 else call

    for node in dict.fromkeys([*witness.cancelling(form), *witness.live(form)[-1:]]):
        assumed.clear()
        new = in_arithmetic(node, reflect)
        if new != node:
            for version in (
                collected(multiplied_out(new), witness.inputs),
                combined(new, witness.inputs),
            ):
                for condition in dict.fromkeys(assumed):
                    version = Where(condition, version, node)
                yield from _replacing(form, node, version)
                yield form.xreplace({node: version})  # since recognising may undo the reflection


def exponentials(form: Expr, witness: Witness) -> Iterator[Expr]:
    """The logistic functions as fractions in a small exponential, over one denominator."""

    def spell(call: Expr) -> Expr:
        if isinstance(call, bell | tanh | sigmoid | expm1):
            u = call.args[0]
            side = 1 if witness.value(u) > 0 else -1
            small = exp(-side * u)
            if isinstance(call, tanh):
                return side * (1 - small**2) / (1 + small**2)
            if isinstance(call, expm1):
                return exp(u) - 1
            top = small if isinstance(call, bell) or side < 0 else 1
            return top / (1 + small) ** (1 + isinstance(call, bell))
        return call

    for node in witness.cancelling(form):
        if (new := in_arithmetic(node, spell)) != node:
            yield from _replacing(form, node, combined(new, witness.inputs))


def offsets(form: Expr, witness: Witness) -> Iterator[Expr]:
    """Each function as a simple value plus a small part: cos u = 1 - 2 sin(u/2)**2."""

    def offset(call: Expr) -> Expr:
        u, value = call.args[0], witness.value(call)
        side = 1 if value > 0 else -1
        if isinstance(call, cos) and abs(value) > 0.7:
            return side * (1 - 2 * (sin if side > 0 else cos)(u / 2) ** 2)
        if isinstance(call, sin) and abs(value) > 0.7:
            return side * (1 - _square(sin(u / 2) - side * cos(u / 2)))
        if call.is_Pow and u.is_Add and S.One in u.args and abs(witness.value(u - 1)) < 0.7:
            return 1 + expm1(call.exp * log1p(u - 1))
        if call.is_Pow or abs(witness.value(u)) > 1:
            return call
        near_zero = {
            exp: 1 + expm1(u),
            sigmoid: (1 + tanh(u / 2)) / 2,
            bell: (1 - tanh(u / 2) ** 2) / 4,
            softplus: log(2) + log1p(expm1(u) / 2),
            erfc: 1 - erf(u),
            cosh: 1 + 2 * sinh(u / 2) ** 2,
        }
        return near_zero.get(type(call), call)

    def in_term(term: Expr) -> Expr:
        for wave in Mul.make_args(term):
            if isinstance(wave, sin) and (partner := cos(wave.args[0])) in Mul.make_args(term):
                side = 1 if witness.value(wave * partner) > 0 else -1
                return term / wave / partner * side * (1 - _square(wave - side * partner)) / 2
        return in_arithmetic(term, offset)

    for node in witness.cancelling(form):
        if (new := Add(*map(in_term, node.args))) != node:
            yield form.xreplace({node: collected(multiplied_out(new), witness.inputs)})


def multiple_angles(form: Expr, witness: Witness) -> Iterator[Expr]:
    """sin(k u) from sin(u) and cos(u), so that every wave shares one rounding of the phase."""
    waves = [n for n in witness.live(form) if isinstance(n, sin | cos)]
    parts = [wave.args[0].as_coeff_Mul() for wave in waves]
    if len({rest for _, rest in parts}) != 1:
        return
    unit = reduce(gcd, (multiple for multiple, _ in parts))
    u = unit * parts[0][1]

    def turned(k: int) -> tuple[Expr, Expr]:
        if k == 1:
            return sin(u), cos(u)
        (s, c), (t, d) = turned(k // 2), turned(k - k // 2)
        return Product(s * d + c * t), Product(c * d - s * t)

    counts = [int(multiple / unit) for multiple, _ in parts]
    if min(counts) > 0 and 1 < max(counts) <= 16:
        pairs = zip(waves, counts, strict=True)
        yield form.xreplace({wave: turned(k)[isinstance(wave, cos)] for wave, k in pairs})


def _square(expr: Expr) -> Expr:
    """A square that multiplying out leaves alone."""
    return Product(expr, expr)


def logarithms(form: Expr, witness: Witness) -> Iterator[Expr]:
    """A logarithm near 1 as log1p, and a difference of logarithms as that of a ratio."""
    inputs = witness.inputs
    for node in witness.live(form):
        if isinstance(node, log) and abs(witness.value(node)) < 0.5:
            excess = recognise(node.args[0] - 1)
            yield form.xreplace({node: log1p(excess)})
            yield form.xreplace({node: log1p(recognise(combined(excess, inputs)))})
    for node in witness.cancelling(form):
        logs = [
            (t / f, f)
            for t in node.args
            for f in Mul.make_args(t)
            if isinstance(f, log | log1p | softplus)
        ]
        for weight, first in logs:
            for other, second in logs:
                if other == -weight and not weight.could_extract_minus_sign():
                    excess = combined(_antilog(first) / _antilog(second) - 1, inputs)
                    rest = node - weight * first - other * second
                    yield from _replacing(form, node, rest + weight * log1p(excess))


def _antilog(call: Expr) -> Expr:
    u = call.args[0]
    return u if isinstance(call, log) else 1 + (u if isinstance(call, log1p) else exp(u))
