"""Rules for intermediate results that leave the floating-point range."""

from collections import Counter
from collections.abc import Iterator

from sympy import Abs, Add, Expr, Mul, S, Symbol, cosh, exp, log, sinh

from ...algebra import functions as f
from ...algebra.calculus import derivative
from ...algebra.recognise import recognise
from ...algebra.trees import bottom_up, depends, rebuilt
from .polynomials import collected, factored, multiplied_out, split_off
from .witness import Witness, known_sign


def dominant_term(form: Expr, witness: Witness) -> Iterator[Expr]:
    """Each sum divided through by its largest power or exponential: evaluation in 1/x."""
    done: dict[Expr, Expr] = {}

    def scaled(node: Expr) -> Expr:
        if node not in done:
            done[node] = _signs_merged(_scaled(node), witness) if node.args else node
        return done[node]

    def _scaled(node: Expr) -> Expr:
        if not depends(node, witness.inputs) or isinstance(node, f.Series):
            return node
        if isinstance(node, f.Where):
            return f.Where(node.args[0], *map(scaled, node.args[1:]))
        u = node.args[0]
        if isinstance(node, sinh | cosh | f.expm1) and abs(witness.value(node)) > 4:
            return scaled(node.rewrite(exp))
        if isinstance(node, f.sigmoid | f.bell) and witness.value(node) < 1e-9:
            return _small_logistic(node, witness)
        if node.is_Function and not isinstance(node, Abs | f.sgn | log | f.log1p):
            return rebuilt(node, [scaled(u)]) if witness.is_wrong(node) else node
        if isinstance(node, f.log1p) and witness.value(u) > 4:
            return scaled(log(1 + u))
        operands = [scaled(operand) for operand in node.args]
        node = Abs(*operands, evaluate=False) if isinstance(node, Abs) else rebuilt(node, operands)
        if node.is_Add:
            parts = (_large_part(term, witness)[0] for term in node.args)
            large = max(parts, key=lambda part: abs(witness.value(part)))
            return large * Add(*(_signs_merged(term / large, witness) for term in node.args))
        if isinstance(node, Abs | f.sgn | log) or (node.is_Pow and not node.exp.is_Integer):
            large, rest = _large_part(node.args[0], witness)
            size, sign = _size_and_sign(large)
            if isinstance(node, log):
                return Add(*(_log_of(part) for part in Mul.make_args(size))) + log(sign * rest)
            if node.is_Pow:
                return (
                    Mul(*(_raised(part, node.exp) for part in Mul.make_args(size)))
                    * (sign * rest) ** node.exp
                )
            return size * Abs(rest, evaluate=False) if isinstance(node, Abs) else f.sgn(sign * rest)
        return node

    far = bottom_up(scaled(form), _exponentials_merged)
    yield far
    yield bottom_up(far, lambda node: _powers_merged(node, witness.inputs))


def _powers_merged(expr: Expr, inputs: tuple[Symbol, ...]) -> Expr:
    """x * |x|**-a as one power, since |x|**-a alone may underflow."""
    parts = Mul.make_args(expr)
    for x in (x for x in inputs if x in parts):
        signs = {x: S.One, -x: -S.One, Abs(x): f.sgn(x)}
        for part in parts:
            if part.is_Pow and part.base in signs and not part.exp.is_Integer:
                rest = (other for other in parts if other not in (x, part))
                return Mul(signs[part.base], part.base ** (part.exp + 1), *rest)
    return expr


def _small_logistic(call: Expr, witness: Witness) -> Expr:
    """A tiny sigmoid or bell, with its exponential in the open."""
    small = call.args[0] if witness.value(call.args[0]) < 0 else -call.args[0]
    return exp(small) * f.sigmoid(-small) ** (1 + isinstance(call, f.bell))


def _large_part(term: Expr, witness: Witness) -> tuple[Expr, Expr]:
    """The powers of inputs and the exponentials in a product, if they are large, and the rest."""
    large = []
    for part in Mul.make_args(term):
        base = part.base if part.is_Pow else part
        inner = base.args[0] if isinstance(base, Abs) else base.as_coeff_Mul()[1]
        if isinstance(base, exp) or (inner in witness.inputs and abs(witness.value(inner)) > 1):
            large.append(part)
    product = Mul(*large)
    return (product, term / product) if abs(witness.value(product)) > 1 else (S.One, term)


def _size_and_sign(product: Expr) -> tuple[Expr, Expr]:
    size = sign = S.One
    for part in Mul.make_args(product):
        base, power = part.args if part.is_Pow else (part, S.One)
        if base.is_Symbol and power.is_Integer:
            size, sign = size * Abs(base) ** power, sign * f.sgn(base) ** power
        else:
            size *= part
    return size, sign


def _raised(size: Expr, power: Expr) -> Expr:
    """A power of something positive, which SymPy does not know to be."""
    base, inner = size.args if size.is_Pow else (size, S.One)
    return (Abs(base) if base.is_Symbol and inner.is_Integer else base) ** (inner * power)


def _log_of(part: Expr) -> Expr:
    if isinstance(part, exp):
        return part.args[0]
    return part.exp * log(Abs(part.base)) if part.is_Pow else log(part)


def _signs_merged(expr: Expr, witness: Witness) -> Expr:
    """x / |x| as a sign, and |x| as plain x or -x where the piece settles which."""
    for x in witness.inputs:
        if side := known_sign(witness.trial, x):
            expr = expr.xreplace({Abs(x): side * x, f.sgn(x): side})
        elif expr.is_Mul:
            powers = expr.as_powers_dict()
            plain, size = powers.get(x, S.Zero), powers.get(Abs(x), S.Zero)
            if plain.is_Integer and (plain * size).is_negative:
                expr = (
                    expr / x**plain / Abs(x) ** size * f.sgn(x) ** plain * Abs(x) ** (plain + size)
                )
    return expr


def _exponentials_merged(expr: Expr) -> Expr:
    exponentials = [part for part in Mul.make_args(expr) if isinstance(part, exp)]
    if len(exponentials) < 2:
        return recognise(expr) if isinstance(expr, log) else expr
    rest = Mul(*(part for part in expr.args if part not in exponentials))
    return rest * exp(Add(*(part.args[0] for part in exponentials)))


def derivative_in_inverse(form: Expr, witness: Witness) -> Iterator[Expr]:
    """Differentiate x**m * R(1/x) as such, so that the leading powers never need to cancel."""
    if witness.target.origin is None or form != witness.target.formula:
        return
    function, x, order = witness.target.origin
    if abs(witness.row[x]) < 2 or function.has(f.Where):
        return
    t, sign = Symbol("_t", real=True), Symbol("_sign", real=True)
    far = next(dominant_term(function, witness))
    far = far.xreplace({f.sgn(x): sign, Abs(x): sign / t}).xreplace({x: 1 / t})
    power = far.as_powers_dict().get(t, S.Zero)
    if not power.is_Rational:
        return
    # The terms c * t**p * (the k-th derivative of R), by (p, k). d/dx is -t**2 d/dt.
    terms = Counter({(power, 0): S.One})
    ratios = [far / t**power]
    for _ in range(order):
        ratios.append(derivative(ratios[-1], t))
        previous, terms = terms, Counter()
        for (p, k), c in previous.items():
            terms[p + 1, k] -= c * p
            terms[p + 2, k + 1] -= c
    total = Add(*(c * t**p * ratios[k] for (p, k), c in terms.items()))
    yield total.xreplace({t: 1 / x, sign: f.sgn(x)})


def split_logarithm(form: Expr, witness: Witness) -> Iterator[Expr]:
    """log(a / b) as log|a| - log|b|, where the ratio leaves the range before its logarithm."""

    def split(node: Expr) -> Expr:
        if not isinstance(node, log) or 1e-30 < abs(witness.value(node.args[0])) < 1e30:
            return node
        parts = (p.args if p.is_Pow else (p, 1) for p in Mul.make_args(node.args[0]))
        return Add(*(n * log(Abs(base, evaluate=base.is_number)) for base, n in parts))

    yield bottom_up(form, split)


def distribution(form: Expr, witness: Witness) -> Iterator[Expr]:
    """Small factors taken into a sum, which may overflow where the product does not."""
    for node in [n for n in witness.live(form) if n.is_Mul and witness.is_wrong(n)][-2:]:
        yield form.xreplace({node: collected(multiplied_out(node), witness.inputs)})


def balanced_products(form: Expr, witness: Witness) -> Iterator[Expr]:
    """Small and large factors in turn: gate**2 * val as val * gate * gate, where val is tiny."""

    def pieces(part: Expr) -> list[Expr]:
        if part.is_Pow and part.exp.is_Rational and part.exp.q <= 2 and abs(part.exp.p) > 1:
            return pieces(part.base ** (part.exp / abs(part.exp.p))) * abs(part.exp.p)
        if 1e-30 < abs(witness.value(part)) < 1e30:
            return [part]
        if isinstance(part, f.sigmoid | f.bell):
            return [
                p
                for factor in Mul.make_args(_small_logistic(part, witness))
                for p in pieces(factor)
            ]
        return [exp(part.args[0] / 4)] * 4 if isinstance(part, exp) else [part]

    def balance(node: Expr) -> Expr:
        if not node.is_Mul or not depends(node, witness.inputs) or not witness.is_wrong(node):
            return node
        scale, moving = split_off(node, witness.inputs)
        left = [p for part in Mul.make_args(moving) for p in pieces(part)]
        left.sort(key=lambda part: abs(witness.value(part)))
        order, size = [], 1
        while left:
            order.append(left.pop(0 if size >= 1 else -1))
            size *= abs(witness.value(order[-1]))
        return f.Product(*order[:2], scale, *order[2:]) if len(order) > 1 else node

    if len(witness.inputs) == 2:
        yield bottom_up(form, balance)
        yield bottom_up(bottom_up(form, factored), balance)
        yield bottom_up(multiplied_out(form), balance)


def true_division(form: Expr, witness: Witness) -> Iterator[Expr]:
    """a / b for a * (1 / b), whose reciprocal leaves the range when b is extreme."""
    for node in witness.live(form):
        if node.is_Pow and node.exp == -1 and node.base.is_Symbol and witness.is_wrong(node):
            yield form.xreplace({node: f.Quotient(1, node.base)})
        parts = (
            [p for p in Mul.make_args(node) if depends(p, witness.inputs)] if node.is_Mul else []
        )
        below = [p for p in parts if p.is_Pow and p.exp.is_negative and witness.is_wrong(p)]
        above = [p for p in parts if not (p.is_Pow and p.exp.is_negative)]
        if below and above:
            power = -below[0].exp
            base = below[0].base ** (min(power, S.One) if power.is_Rational else power)
            top = min(above, key=lambda part: _mismatch(part, base, witness))
            top = top.base if top.is_Pow and top.exp.is_Integer else top
            yield form.xreplace({node: node / top * base * f.Quotient(top, base)})


def _mismatch(a: Expr, b: Expr, witness: Witness) -> float:
    sizes = [abs(witness.value(expr))._mpf_ for expr in (a, b)]
    return abs(sum(sizes[0][2:]) - sum(sizes[1][2:]))


def halved_exponent(form: Expr, witness: Witness) -> Iterator[Expr]:
    """c * exp(u) as exp(u/2) * c * exp(u/2), which overflows only when the product does."""

    def halve(node: Expr) -> Expr:
        for part in Mul.make_args(node) if node.is_Mul else ():
            if (
                isinstance(part, exp | sinh | cosh | f.expm1)
                and not 1e-37 < abs(witness.value(part)) < 1e38
            ):
                half, rest = part.args[0] / 2, node / part
                if isinstance(part, exp):
                    return f.Product(rest * exp(half), exp(half))
                if isinstance(part, sinh):
                    return f.Product(2 * rest * sinh(half), cosh(half))
                if isinstance(part, cosh):
                    return f.Product(2 * rest * sinh(half), sinh(half)) + rest
                return f.Product(rest * f.expm1(half), exp(half) + 1)
        return node

    yield bottom_up(form, halve)
