"""The stabilizer on formulas that it has no rule of its own for, judged by `verify`."""

import published
import pytest
from random_formulas import random_definition
from sympy import Abs, Max, Min, Piecewise, cosh, exp, log, oo, sign, sin, sinh, sqrt, tanh

from symact import Param, activation, clamp, sigmoid, softplus
from symact.definition import Definition
from symact.verify import verify

pytestmark = pytest.mark.filterwarnings("ignore:.*jumps at")

PUBLISHED = [value for value in vars(published).values() if isinstance(value, Definition)]


def assert_meets_the_contract(definition):
    report = verify(definition, backends=("torch",), points=192)
    assert not report.misses, str(report)


@pytest.mark.parametrize("definition", PUBLISHED, ids=lambda definition: definition.name)
def test_published_activation(definition):
    assert_meets_the_contract(definition)


@pytest.mark.parametrize("seed", [*range(1, 20), 36])
def test_random_formula(seed):
    assert_meets_the_contract(random_definition(seed))


def removable_singularity(x):
    return x / (1 - exp(-x))


def poles_that_cancel(x):
    return cosh(x) / sinh(x) - 1 / x


def zero_at_the_origin_for_every_parameter(x, b=Param(1.0)):
    return sigmoid(x - b) - sigmoid(-b)


def epsilon_beside_an_exponential(x, a=Param(0.0), b=Param(0.0)):
    return x + sin(exp(a) * x) ** 2 / (exp(b) + 1e-9)


def learnable_power_of_a_clamped_base(x, p=Param(1.5)):
    return Max(x, 0) ** p


def infinite_slope(x):
    return sign(x) * sqrt(Abs(x))


def slopes_that_agree_at_a_joint(gate, val):
    return sigmoid(gate) * (Max(val, 0) + exp(Min(val, 0)))


def overflow_that_the_other_input_undoes(gate, val):
    return Max(gate, 0) ** 2 * val


def condition_that_overflows(x, a=Param(1.5)):
    return Min(a * (x**3 + x) / (x**2 + 3), 6)


def transcendental_breakpoint(x):
    return Max(x, sigmoid(x))


def constant_base(x):
    return 2**x / (1 + 2**x)


def nested_clamps(x):
    u = clamp(clamp(x, -10, 10) * 2, -12, 15)
    return clamp((0.5 * u + 0.4 * u**2 + 0.003 * u**5) / (1 + Abs(0.2 * u**2 + u**4 / 99)), -4, 6)


def setting_as_an_exponent(x, a=2.0):
    return x / (1 + x**2) ** a


def cancellation_in_a_scaled_exponential(z, κ=Param(1.0), λ=Param(1.0, positive=True)):
    return (λ * exp(-κ * z) + 1) ** (-1 / λ)


def power_that_underflows_alone(x, a=1.0):
    return Piecewise((x, x >= 0), (x / (1 + Abs(x)) ** a, True))


def algebraic_tail_in_a_gate(gate, val):
    return (gate + sqrt(gate**2 + 4)) / 2 * val


def curvature_that_overflows_beside_one_that_does_not(gate, val):
    return sigmoid(gate) * sqrt(Max(val, 0))


def waves_that_share_a_phase(x):
    return sin(x) + sin(3 * x) / 3


def infinite_curvature(x, p=Param(1.5, positive=True)):
    return sign(x) * Abs(x) ** p


def awkward_names(x, α=Param(0.5), S=Param(1.0), E=Param(0.1), beta=Param(0.3), coef=2.0, x2=3.0):
    return S * tanh(α * x) + E * coef * x**2 + softplus(beta) * x2


@pytest.mark.parametrize(
    "formula",
    [
        removable_singularity,
        poles_that_cancel,
        zero_at_the_origin_for_every_parameter,
        epsilon_beside_an_exponential,
        learnable_power_of_a_clamped_base,
        infinite_slope,
        slopes_that_agree_at_a_joint,
        overflow_that_the_other_input_undoes,
        condition_that_overflows,
        transcendental_breakpoint,
        constant_base,
        nested_clamps,
        setting_as_an_exponent,
        cancellation_in_a_scaled_exponential,
        power_that_underflows_alone,
        algebraic_tail_in_a_gate,
        curvature_that_overflows_beside_one_that_does_not,
        waves_that_share_a_phase,
        infinite_curvature,
        awkward_names,
    ],
    ids=lambda formula: formula.__name__,
)
def test_kind_of_difficulty(formula):
    assert_meets_the_contract(activation(formula))


def test_formula_on_part_of_the_line():
    @activation(domain=(0, oo))
    def entropy(x):
        return -x * log(x)

    @activation(domain=(0, oo))
    def log_gate(gate, val):
        return log(1 + gate) * val

    assert_meets_the_contract(entropy)
    assert_meets_the_contract(log_gate)
