"""What the proofs say, against figures worked out independently."""

import re
from pathlib import Path

import numpy as np
import pytest
import random_formulas
from proof_cases import proof_of, statuses, words
from scipy.integrate import quad
from scipy.stats import norm
from sympy import Abs, Eq, Max, Piecewise, atan, exp, log, oo, pi, sign, sin, sqrt, tanh

from symact import Param, SymactError, activation, claims
from symact.fitting.numpy_form import in_numpy
from symact.source import find, load
from symact.stages.define import define

PUBLISHED = load(Path(__file__).with_name("published.py"))


@pytest.mark.parametrize(
    "name, passage",
    [
        ("ralu", "f′(x) = (x⁴ + 8x² + 3)/(x² + 3)²"),
        ("ralu", "proved f is odd"),
        ("ralu", "proved f′ ranges from 1/3 to 13/12 least at x = 0, greatest at x = 3"),
        ("ralu", "proved the denominator x² + 3 ≥ 3"),
        ("ralu", "proved f has the asymptote y = x as x → ∞"),
        ("rani", "proved f is continuous at x = 0, for α > 0, λ > 0"),
        ("rani", "a kink: slope αλ on the left and λ on the right"),
        ("rani", "proved f → −αλ as x → −∞, for α > 0, λ > 0"),
        ("rani", "proved f is Lipschitz with constant λ·max(1, α), for α > 0, λ > 0"),
        ("rani", "for x ≥ 0, the formula takes 3 multiplications, 2 additions, 1 division"),
        ("rani", "false: E f(Z) = 0.145990 and E f(Z)² = 1.525978"),
        ("rani", "α = 6.009355291546612 and λ = 0.275642436419465"),
        ("rani", "the spectral radius is 1.371, and the variance is about 3e5 after 32 layers"),
        ("rani", "spectral radius 0.978, at that solution"),
        ("rani", "below 2.47 settles at 1; one above 2.47 diverges"),
        ("hardswish", "proved f ranges from −3/8 to ∞"),
        ("smelu", "proved f′ is continuous at x = β, for β > 0"),
        ("isrlu", "proved f → −1/√α as x → −∞"),
        ("clamped_swiglu", "refuted f′ is continuous at val = −7"),
        ("rational_b", "proved f has no pole, for any parameters"),
        ("star_relu", "scale = 0.894427190999916 and bias = −0.447213595499958"),
    ],
)
def test_catalogue_figures(name, passage):
    assert passage in words(proof_of(find(name)))


def test_claims_of_the_source_libraries():
    assert statuses(proof_of(find("ralu")), "Claims") == ["proved"] * 3
    assert statuses(proof_of(find("rani")), "Claims") == ["proved"] * 4 + ["refuted"] * 2


def test_solver_finds_selu():
    @activation(self_normalizing=True)
    def selu(x, alpha=Param(1.0), scale=Param(1.0)):
        return scale * Piecewise((x, x > 0), (alpha * (exp(x) - 1), True))

    (preset,) = proof_of(selu).activation.presets
    assert preset.name == "self_normalizing"
    assert dict(preset.values) == {"alpha": (1.6732632423543772,), "scale": (1.0507009873554805,)}


def test_solver_says_when_there_is_no_solution():
    @activation(self_normalizing=True)
    def always_positive(x, a=Param(1.0), b=Param(1.0)):
        return a**2 * x**2 + exp(b)

    with pytest.raises(SymactError, match="self-normalising"):
        proof_of(always_positive)


def elu(x, a=Param(2.0, positive=True)):
    return Piecewise((x, x > 0), (a * (exp(x) - 1), True))


@pytest.mark.parametrize(
    "formula, claim, status",
    [
        (elu, claims.continuous(), "proved"),
        (elu, claims.differentiable(), "refuted"),
        (elu, claims.increasing(), "proved"),
        (elu, claims.odd(), "refuted"),
        (elu, claims.lipschitz(lambda a: Max(1, a)), "proved"),
        (elu, claims.lipschitz(1.999999), "refuted"),
        (elu, claims.between(lambda a: -a, oo), "proved"),
        (elu, claims.between(-1.999999, oo), "refuted"),
        (elu, claims.limit(-oo, lambda a: -a), "proved"),
        (elu, claims.limit(-oo, -1), "refuted"),
        (elu, claims.limit(oo, oo), "proved"),
        (elu, claims.limit(oo, 1), "refuted"),
        (elu, claims.derivative(lambda x, a: Piecewise((1, x > 0), (a * exp(x), True))), "proved"),
        (elu, claims.derivative(lambda x, a: a * exp(x)), "refuted"),
        (elu, claims.operations(1, multiplications=1, additions=0, divisions=0), "refuted"),
        (elu, claims.normalizes(), "refuted"),
        (lambda x: (x**3 + x) / (x**2 + 3), claims.slope_between(1 / 3, 1.0833), "refuted"),
        (lambda x: x**3, claims.increasing(), "proved"),
        (lambda x: x**3 - 1e-9 * x, claims.increasing(), "refuted"),
        (lambda x: x * tanh(x), claims.even(), "proved"),
        (lambda x: x * tanh(log(1 + exp(x))), claims.lipschitz(1.09), "numerical"),
        (lambda x: x * tanh(log(1 + exp(x))), claims.lipschitz(1.08), "refuted"),
        (lambda x: x - sign(x), claims.increasing(), "refuted"),
        (lambda x: x + sign(x), claims.lipschitz(5), "refuted"),
        (lambda x: Piecewise((5, Eq(x, 1)), (tanh(x), True)), claims.between(-1, 1), "refuted"),
        (lambda x: Piecewise((5, Eq(x, 1.7)), (tanh(x), True)), claims.odd(), "refuted"),
        (lambda x: Piecewise((1, Eq(x, 0)), (sin(x) / x, True)), claims.continuous(), "proved"),
        (lambda x: sign(sin(x)), claims.continuous(), "unknown"),
        (lambda x: Abs(sin(x)), claims.differentiable(), "unknown"),
        (lambda x: sqrt(Abs(x)), claims.lipschitz(1e6), "refuted"),
        (lambda x: x * sin(1 / x), claims.lipschitz(1e9), "refuted"),
        (lambda x: Piecewise((5, Eq(x, sqrt(2))), (x, True)), claims.odd(), "refuted"),
        (lambda x: x * atan(1 / x), claims.lipschitz(pi / 2), "proved"),
        (lambda x: atan(log(1 + Abs(x))), claims.even(), "proved"),
        (lambda gate, val: gate * sin(val - 1) / (val - 1), claims.odd(), "proved"),
    ],
)
def test_claims_are_judged(formula, claim, status):
    formula.__name__ = "claimed"
    assert statuses(proof_of(activation(formula, claims=[claim])), "Claims") == [status]


def test_a_claim_that_only_the_defaults_meet_says_so():
    proof = proof_of(activation(elu, claims=[claims.lipschitz(2)]))
    assert "proved f is Lipschitz with constant 2, at the defaults" in words(proof)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"claims": ["odd"]}, "list of claims"),
        ({"claims": [claims.lipschitz(lambda b: b)]}, "uses b"),
        ({"claims": [claims.lipschitz(lambda x: x)]}, "cannot depend on an input"),
        ({"claims": [claims.lipschitz("two")]}, "not a formula"),
        ({"claims": [claims.limit(3, 1)]}, "at oo or at -oo"),
        ({"self_normalizing": True}, "two scalar parameters"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(SymactError, match=message):
        define(activation(elu, **options))


def assert_agrees_with_sampling(definition):
    """The stated ranges, monotonicity and moments, beside float64 on the formula as typed."""
    proof = proof_of(definition)
    text, found = words(proof).replace("−", "-"), proof.activation
    values = dict.fromkeys(found.inputs[1:], 1.0) | found.values()
    function = in_numpy(found.formula, [found.inputs[0], *values])
    x = np.linspace(-9, 9, 9002)
    y = function(x, *values.values())
    slopes = np.diff(y) / np.diff(x)
    findings = proof.topic("Properties").findings
    ranges = [f.statement.parts for f in findings if "ranges from" in f.statement.template]
    jumps = "a jump" in text
    for (low, high), seen in zip(ranges[: 2 - jumps], (y, slopes), strict=False):
        slack = 1e-6 * (1 + np.abs(seen))
        assert (seen >= float(low) - slack).all() and (seen <= float(high) + slack).all()
    if re.search("(proved|numerical) f never decreases", text):
        assert slopes.min() > -1e-6
    if "refuted f is odd or even" not in text:
        assert np.allclose(np.abs(y), np.abs(y[::-1]))
    if moments := re.search(r"E f\(Z\) = (\S+) and E f\(Z\)² = ([\d.]+)", text):
        for power, stated in enumerate(moments.groups(), 1):
            expected, error = quad(
                lambda z, n=power: function(np.array(z), *values.values()) ** n * norm.pdf(z),
                *(-12, 12),
                points=np.arange(-4, 5),
                epsrel=1e-7,
                limit=200,
            )
            assert float(stated) == pytest.approx(expected, rel=1e-6, abs=1e-6 + 10 * error)


@pytest.mark.parametrize("definition", PUBLISHED[::2], ids=lambda definition: definition.name)
def test_published_activations(definition):
    assert statuses(proof_of(definition), "Checks")[:4] == ["proved"] * 4
    assert_agrees_with_sampling(definition)


@pytest.mark.parametrize("seed", range(12))
def test_random_formulas(seed):
    assert_agrees_with_sampling(random_formulas.random_definition(seed))
