"""Planted faults are caught, and the algebra that would catch them is sound."""

import random
from dataclasses import replace

import mpmath
import pytest
import sympy as sp
from proof_cases import statuses, unstabilized
from sympy import Abs, Max, Rational, Symbol, atan, cos, erf, exp, log, pi, sin, sqrt, tanh

from symact import Param, SymactError, activation, pipeline, sigmoid, softplus
from symact.algebra import calculus
from symact.algebra.functions import Above, Below, Equal, Where
from symact.commands.main import main
from symact.model import Form, Piece
from symact.source import find
from symact.stages.lower import lower
from symact.stages.prove import checks, prove, steps
from symact.stages.prove.exact.identities import is_zero
from symact.stages.prove.exact.normal_form import NormalForm
from symact.stages.prove.exact.products import Kind, Table
from symact.stages.prove.exact.signs import Region

x, a = Symbol("x", real=True), Symbol("a", real=True)


@activation
def bump(x, a=Param(0.5)):
    return atan(a * x) + Max(x, 0)


def prove_rewritten(wrt, rewrite):
    pieces, stable = unstabilized(bump)
    left, right = stable.forms[wrt]
    forms = {**stable.forms, wrt: (left, Form(rewrite(right.formula)))}
    stable = replace(stable, forms=forms)
    return prove(pieces, stable, lower(stable))


@pytest.mark.parametrize("wrt", [(), (x,), (a,), (x, x), (x, a), (a, a)], ids=str)
@pytest.mark.parametrize(
    "rewrite",
    [
        lambda f: f * (1 + Rational(1, 10**15)),
        lambda f: Where(Above(x, 2**40), 2 * f, f),
        lambda f: Where(Below(Abs(x - 5), Rational(1, 100)), -f, f),
        lambda f: Where(Below(a, 0), -f, f),
        lambda f: sp.S.Zero,
    ],
    ids=["in the 15th digit", "far out", "in a window", "for a negative parameter", "dropped"],
)
def test_wrong_rewrite(wrt, rewrite):
    with pytest.raises(SymactError, match="the proof of bump failed.*the generated code gives"):
        prove_rewritten(wrt, rewrite)


def test_wrong_at_one_point():
    with pytest.raises(SymactError, match="at x = 2, "):
        prove_rewritten((x,), lambda f: Where(Equal(x, 2), 0, f))


def test_wrong_piece():
    pieces, stable = unstabilized(bump)
    moved = [
        Piece(tuple((type(test)(x, 1), side) for test, side in piece.path), piece.formula)
        for piece in pieces.pieces
    ]
    with pytest.raises(SymactError, match="the definition gives"):
        checks.check(replace(pieces, pieces=tuple(moved)), [{}, {}], lower(stable))


def test_wrong_printed_step(monkeypatch):
    monkeypatch.setitem(steps._OUTER, atan, lambda u: 1 / (1 - u**2))
    with pytest.raises(SymactError, match="the derivation gives"):
        prove_rewritten((), lambda f: f)


def test_wrong_derivative_rule_stops_generate(monkeypatch, tmp_path, capsys):
    source = tmp_path / "mine.py"
    source.write_text(
        "from sympy import atan\nfrom symact import activation\n"
        "@activation\ndef mine(planted): return atan(planted)\n"
    )
    monkeypatch.setenv("SYMACT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(calculus.OUTER_DERIVATIVES, atan, lambda u: 1 / (2 + u**2))
    try:
        assert main(["generate", str(source), "--out", str(tmp_path / "out")]) == 1
    finally:
        calculus.derivative.cache_clear()
    assert "the proof of mine failed" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_sampling_is_not_called_a_proof(monkeypatch):
    monkeypatch.setattr(checks, "WORK", 0)
    proof = prove_rewritten((), lambda f: f)
    assert set(statuses(proof, "Checks")) == {"numerical"}


@pytest.mark.parametrize("name", ["ralu", "rani", "xielu", "geglu", "snake", "squareplus"])
def test_stabilized_code_is_proved(name):
    compiled = pipeline.compile_activation(pipeline.define(find(name)))
    findings = pipeline.proof_of(compiled).topic("Checks").findings
    emitted = [f.status.value for f in findings if f.statement.template.startswith("the emitted")]
    assert emitted == ["proved"] * 3


@pytest.mark.parametrize(
    "difference, vanishes",
    [
        (tanh(x) - 2 * sigmoid(2 * x) + 1, True),
        (softplus(x) - softplus(-x) - x, True),
        (sin(3 * x) - 3 * sin(x) + 4 * sin(x) ** 3, True),
        (atan(x) + atan(1 / x) - pi / 2 * Abs(x) / x, True),
        (log(x + sqrt(x**2 + 1)) + log(sqrt(x**2 + 1) - x), True),
        (sqrt(x**4 + x**2) - Abs(x) * sqrt(x**2 + 1), True),
        (atan(x) + atan(1 / x) - pi / 2, False),
        (sqrt(x**4 + x**2) - x * sqrt(x**2 + 1), False),
        (sqrt(1 - cos(x) ** 2) - sin(x), False),
        (Where(Equal(x + Abs(x), 0), 1, 0), False),
        (Where(Above(x**2, 10**60), 1, 0), False),
    ],
    ids=str,
)
def test_identities(difference, vanishes):
    assert is_zero(difference) is vanishes


def random_formula(rng, depth):
    if not depth:
        return rng.choice([x, a, x - 1, 2 * x, -x, a * x / 3])
    u, v = (random_formula(rng, rng.randrange(depth)) for _ in range(2))
    calls = [f(u) for f in (exp, tanh, erf, atan, sin, cos, Abs)]
    roots = [sqrt(1 + u**2), log(2 + Abs(u)), Abs(u) ** Rational(2, 3), (1 + u**2) ** v]
    return rng.choice([u + v, u * v, u - v, u / (1 + v**2), *calls, *roots]) + rng.choice([0, v])


def meaning(form, value, point):
    """A value in normal form, evaluated straight from the definitions of its atoms."""
    functions = {
        Kind.SIGN: lambda u: mpmath.sign(u.real),
        Kind.SIZE: abs,
        Kind.LOG: lambda u: mpmath.log(abs(u)),
        Kind.ERF: mpmath.erf,
        Kind.ATAN: mpmath.atan,
    }
    total = mpmath.mpmathify(value.coefficient)
    for index, exponent in value.powers:
        atom, exponent = form.atoms[index], mpmath.mpmathify(exponent)
        if atom.kind is Kind.EXP:
            total *= mpmath.exp(exponent * meaning(form, atom.of, point))
        elif atom.kind is Kind.SUM:
            total *= sum(meaning(form, term, point) for term in atom.of) ** exponent
        elif atom.kind in functions:
            total *= functions[atom.kind](meaning(form, atom.of, point)) ** exponent
        else:
            total *= {None: mpmath.j, pi: mpmath.pi, **point}[atom.of] ** exponent
    return total


@pytest.mark.parametrize("seed", range(60))
def test_normal_form_keeps_value_and_slope(seed):
    rng = random.Random(seed)
    formula = random_formula(rng, 3)
    function = sp.lambdify([x, a], formula, "mpmath")
    form = NormalForm(Table(10**6), Region())
    value = form.of(formula)
    with mpmath.workdps(60):
        for _ in range(3):
            point = {symbol: mpmath.mpf(rng.uniform(-2, 2)) for symbol in (x, a)}
            slope = mpmath.diff(function, tuple(point.values()), (1, 0))
            assert mpmath.almosteq(meaning(form, value, point), function(*point.values()), 1e-30)
            assert mpmath.almosteq(meaning(form, form.increment(value, x), point), slope, 1e-30)
