"""Series for what no identity cures: a difference that cancels to high order, or 0/0."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import mpmath
from sympy import Abs, Add, Expr, Rational, S, Symbol, exp, log, sqrt

from ...algebra.calculus import derivative, symbols_in
from ...algebra.functions import Above, Below, Condition, Product, Series, Where, erfc, log1p
from ...algebra.precise import value_at
from ...algebra.recognise import recognise
from ...algebra.trees import depends, is_plain_formula, subexpressions
from ...ir.program import Precision
from ...ir.series import T, fit
from .polynomials import multiplied_out, split_off
from .witness import Witness, known_sign

RADII = (Rational(1, 2), S.One, S(2), Rational(1, 4), Rational(1, 16))


@dataclass(frozen=True)
class _Chart:
    """A small variable `t`, the input in terms of it, and where the series is used."""

    t: Expr
    x_of_t: Expr
    low: Expr
    high: Expr
    condition: Condition


def series(form: Expr, witness: Witness) -> Iterator[Expr]:
    """Near a point: exp(x) - 1 - x as x**2 times a polynomial."""
    yield from _expansions(form, witness, tail=False)


def tail_series(form: Expr, witness: Witness) -> Iterator[Expr]:
    """Far out: a polynomial in 1/x, or in a small exponential."""
    yield from _expansions(form, witness, tail=True)


def exponential_series(form: Expr, witness: Witness) -> Iterator[Expr]:
    """log(1 + t) - t / (1 + t) as a series in t = c * exp(u), whatever c and u depend on."""
    for node in witness.cancelling(form):
        nodes = subexpressions(node)
        smalls = [n.args[0] for n in nodes if isinstance(n, log1p) and n.args[0].has(exp)]
        for t in [t for t in smalls if abs(witness.value(t)) < 0.5 and not node.has(Where)][:1]:
            c, power = split_off(t, witness.inputs)
            if not isinstance(power, exp):
                continue
            ratios = {n: (n.args[0] / power.args[0]).cancel() for n in nodes if isinstance(n, exp)}
            in_t = node.xreplace({n: (T / c) ** k for n, k in ratios.items() if k.is_Integer})
            chart = _Chart(t, T, -S.Half, S.Half, Below(Abs(t, evaluate=False), S.Half))
            if (new := _expanded(in_t, T, chart)) is not None:
                yield form.xreplace({node: Where(chart.condition, new, node)})


def gaussian_tail(form: Expr, witness: Witness) -> Iterator[Expr]:
    """erfc(u) as exp(-u**2) times a series, for a logarithm or a ratio to take apart."""
    for node in witness.live(form):
        if isinstance(node, erfc) and witness.value(node) < 1e-30:
            u, rest = node.args[0], erfc(1 / T) * exp(1 / T**2) / T
            series = Series(1 / u, rest, T, 0, Rational(1, 4))
            size = series / Abs(u, evaluate=False)
            apart = {log(c * node): log(c * size) - u**2 for c in (S.One, S.Half)}
            far = form.xreplace({**apart, node: exp(-(u**2)) * size})
            yield Where(Above(u, 4), recognise(far), form)


def _expansions(form: Expr, witness: Witness, tail: bool) -> Iterator[Expr]:
    live = [
        n for n in witness.live(form) if depends(n, witness.inputs) and not n.has(Where, Series)
    ]
    wrong = [node for node in live if witness.is_wrong(node)]
    sums = [node for node in witness.cancelling(form) if node in live]
    for node in list(dict.fromkeys([*sums[:2], *wrong[-1:], *wrong[-2:-1]]))[:3]:
        for x in witness.inputs:
            for u, x_of_u in _variables(node, x, witness):
                charts = (
                    _tail_charts(u, x_of_u, witness)
                    if tail
                    else _near_charts(u, x_of_u, x, witness)
                )
                found = 0
                for chart in charts:
                    if found < 2 and (new := _expanded(node, x, chart)) is not None:
                        found += 1
                        yield form.xreplace({node: Where(chart.condition, new, node)})
                if found:
                    break


def _variables(node: Expr, x: Symbol, witness: Witness) -> list[tuple[Expr, Expr]]:
    """Linear functions u of x that `node` might be a function of, with x in terms of u = T."""
    if not depends(node, [x]):
        return []
    inner = [n.args[0] for n in subexpressions(node) if n.is_Function or n.is_Pow]
    linear = [u for u in inner if depends(u, [x]) and is_plain_formula(u)]
    linear = [u for u in linear if not depends(derivative(u, x), witness.inputs)]
    moving = [u for u in linear if symbols_in(u) != {x}]
    poles = [n.base for n in subexpressions(node) if n.is_Pow and n.exp.is_negative]
    shifted = [u for u in linear if u in poles and u != x and abs(witness.value(u)) < 2]
    # A series about any other point works anywhere, and so would crowd out the better cures.
    size = 0 if witness.target.is_ambitious else abs(witness.row[x])
    # Rounded, so that the series is centred on a short number near the witness.
    centre = Rational(mpmath.nstr(mpmath.mpf(witness.row[x]), 2)) if 0.2 < size < 100 else S.Zero
    found = []
    for u in dict.fromkeys([*moving[:2], *shifted[:1], x, x - centre]):
        slope = derivative(u, x)
        offset = u.xreplace({x: S.Zero})
        if slope != 0 and (u - slope * x - offset).expand() == 0:
            found.append((u, (T - offset) / slope))
    return found


def _near_charts(u: Expr, x_of_u: Expr, x: Symbol, witness: Witness) -> Iterator[_Chart]:
    side = known_sign(witness.trial, x) if u == x else 0
    for radius in RADII:
        if abs(witness.value(u)) < radius:
            low, high = (0 if side > 0 else -radius), (0 if side < 0 else radius)
            inside = (
                Above(u, -radius)
                if side < 0
                else Below(u if side else Abs(u, evaluate=False), radius)
            )
            yield _Chart(u, x_of_u, S(low), S(high), inside)


def _tail_charts(u: Expr, x_of_u: Expr, witness: Witness) -> Iterator[_Chart]:
    side = 1 if witness.value(u) > 0 else -1
    for start in (1, 2, 4):
        if abs(witness.value(u)) > start:
            beyond = (Above if side > 0 else Below)(u, side * start)
            inverse = x_of_u.xreplace({T: side / T})
            yield _Chart(side / u, inverse, S.Zero, Rational(1, start), beyond)
            logarithm = x_of_u.xreplace({T: -side * log(T)})
            yield _Chart(exp(-side * u), logarithm, S.Zero, Rational(2, 5) ** start, beyond)


def _expanded(node: Expr, x: Symbol, chart: _Chart) -> Expr | None:
    """`node` as a sum of coefficients times series in the chart's variable, if it is one."""
    in_t = node.xreplace({x: chart.x_of_t})
    if not _separates(in_t):
        return None
    groups: defaultdict[Expr, Expr] = defaultdict(lambda: S.Zero)
    scale, moving = split_off(in_t, [T])
    for term in [moving] if symbols_in(moving) == {T} else Add.make_args(multiplied_out(moving)):
        fixed, function = split_off(term, [T])
        number, coefficient = split_off(fixed, symbols_in(fixed))
        groups[coefficient] += number * function
    if any(symbols_in(function) - {T} for function in groups.values()):
        return None
    parts = {coefficient: _one_series(function, chart) for coefficient, function in groups.items()}
    if any(part is None for part in parts.values()) or not Add(*parts.values()).has(Series):
        return None
    return Add(*(scale * coefficient * part for coefficient, part in parts.items()))


def _separates(expr: Expr) -> bool:
    """Whether multiplying out would leave each factor a function of T alone, or free of it."""
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer and expr.exp > 0):
        return all(map(_separates, expr.args))
    return T not in symbols_in(expr) or symbols_in(expr) == {T}


def _one_series(function: Expr, chart: _Chart) -> Expr | None:
    """t**m times a series, in t**2 if what is left is even."""
    if function.as_coeff_exponent(T)[0].is_number:
        return function.xreplace({T: chart.t})
    side = 1 if chart.high > 0 else -1
    with mpmath.workprec(120):
        a, b = (value_at(function, {T: mpmath.ldexp(side, -bits)}) for bits in (60, 61))
        if not a * b > 0:
            return None
        order = mpmath.log(a / b, 2)
        if abs(order) > 12 or abs(order - mpmath.nint(order)) > 1e-6:
            return None
        power = int(mpmath.nint(order))
        smooth = function / T**power
        here, there = (value_at(smooth, {T: t}) for t in (0.0371, -0.0371))
        is_even = abs(here - there) < 1e-30 * abs(here)
    t, low, high = chart.t, chart.low, chart.high
    if is_even:
        smooth = smooth.xreplace({T: sqrt(T)})
        t, low, high = Product(t, t), S.Zero, max(low**2, high**2)
    if any(fit(smooth, low, high, precision) is None for precision in Precision):
        return None
    return chart.t**power * Series(t, smooth, T, low, high)
