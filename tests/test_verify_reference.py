"""The reference itself, against SymPy's derivatives in plain mpmath and values worked by hand."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Heaviside, Max, Min, Piecewise, exp, log, sign, sin, sqrt, tanh

from symact import Param, activation, sigmoid, softplus
from symact.stages.define import define
from symact.verify.contract import FORMATS
from symact.verify.graph import Graph
from symact.verify.reference import Reference, limit
from symact.verify.sweeps import FULL, Sweeps


@pytest.fixture(autouse=True)
def overflow_is_expected():
    with np.errstate(all="ignore"):
        yield


def graph_of(formula):
    def f(x, a=Param(1.25)):
        return formula(x, a)

    return Graph(define(activation(f)))


def truths(graph, xs, a=1.25):
    """The value, both slopes and the second derivative in x."""
    x, parameter = graph.symbols
    points = {x: np.array(xs, float), parameter: np.full(len(xs), a)}
    wanted = [(), (x,), (parameter,), (x, x)]
    reference = Reference(graph, points, wanted, FORMATS["float64"], 2e-15)
    assert not reference.undecided
    return reference.truths


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, a: exp(a * x) - 1 - a * x,
        lambda x, a: sqrt(x**2 + a) + x,
        lambda x, a: x * tanh(log(1 + exp(a * x))),
        lambda x, a: x * (1 + sp.erf(a * x)) + sp.erfc(x),
        lambda x, a: exp(x**2) * sp.erfc(sqrt(x**2 + a)) + x * (1 - tanh(a * x)),
        lambda x, a: sp.cosh(x) - sp.sinh(x) + sp.atan(a * x) - x,
        lambda x, a: sin(a * x) - x * sp.cos(x),
        lambda x, a: softplus(a * x) - sigmoid(x) * x,
        lambda x, a: (1 + x**2) ** a - (1 + x**2) ** sp.Rational(1, 3),
    ],
)
def test_values_and_scales_match_mpmath(formula):
    graph = graph_of(formula)
    xs = [s * v for v in (1e-25, 1e-9, 1e-3, 0.3, 1, 4.5, 30, 200) for s in (1, -1)]
    typed = graph.activation.formula.replace(sigmoid, lambda u: 1 / (1 + exp(-u)))
    typed = typed.replace(softplus, lambda u: log(1 + exp(u)))
    for wrt, truth in truths(graph, xs).items():
        y = typed.diff(*wrt) if wrt else typed
        parts = sp.lambdify(graph.symbols, [y, *(s * y.diff(s) for s in graph.symbols)], "mpmath")
        for x, value, scale in zip(xs, truth.value, truth.scale, strict=True):
            with mpmath.workprec(1200):
                exact = parts(mpmath.mpf(x), mpmath.mpf(1.25))
                size = sum(map(abs, exact))
                assert abs(mpmath.mpf(str(value)) - exact[0]) <= 2e-16 * size + 1e-31, (wrt, x)
                assert abs(mpmath.mpf(str(scale)) - size) <= size / 8 + 1e-16, (wrt, x)


@pytest.mark.parametrize(
    ("formula", "x", "value", "slope"),
    [
        (lambda x, a: Max(x, 0), 0, 0, 0),
        (lambda x, a: Min(x, a), 1.25, 1.25, 0),
        (lambda x, a: Max(x, 0) + exp(Min(x, 0)), 0, 1, 1),
        (lambda x, a: Max(x, x / 4), 0, 0, 1),
        (lambda x, a: Min(x, x / 4), 0, 0, 0.25),
        (lambda x, a: Abs(x - 1), 1, 0, 1),
        (lambda x, a: Piecewise((x, x > 0), (3 * x, True)), 0, 0, 3),
        (lambda x, a: Piecewise((x, (x >= 0) & (x < 2)), (3 * x, True)), 0, 0, 1),
        (lambda x, a: x * sign(x) * x + Heaviside(x), 0, 0.5, 0),
        (lambda x, a: Max(x, 0) ** a, -2, 0, 0),
        (lambda x, a: sqrt(Max(x, 0)), -2, 0, 0),
        (lambda x, a: x / (1 - exp(-x)), 0, 1, 0.5),
        (lambda x, a: sin(x - 1) / (x - 1), 1, 1, 0),
        (lambda x, a: sqrt(Abs(x)), 0, 0, np.nan),
        (lambda x, a: x * tanh(log(1 + exp(x))), 2.0**1000, 2.0**1000, 1),
        (lambda x, a: x * exp(x**2) * sp.erfc(x), 1e200, np.pi**-0.5, 0),
        (lambda x, a: log((1 + sp.erf(x)) / 2), -1e100, -1e200, 2e100),
        (lambda x, a: exp(-exp(-x)), -1e300, 0, 0),
    ],
)
def test_ties_singularities_and_extremes(formula, x, value, slope):
    found = [float(truth.value[0]) for truth in truths(graph_of(formula), [x]).values()]
    assert found[:2] == pytest.approx([value, slope], rel=1e-15, abs=1e-30, nan_ok=True)


def test_a_parameter_at_a_removable_singularity():
    found = truths(graph_of(lambda x, a: (exp(a * x) - 1) / a), [3], a=0)
    assert [float(truth.value[0]) for truth in found.values()] == pytest.approx([3, 1, 4.5, 0])


@pytest.mark.parametrize(
    ("formula", "left", "right"),
    [
        (lambda x, a: a * x / (1 + Abs(x)), -1.25, 1.25),
        (lambda x, a: x * sigmoid(x), 0, np.inf),
        (lambda x, a: log(1 + log(1 + x**2)), np.inf, np.inf),
        (lambda x, a: x + sin(x) ** 2, -np.inf, np.inf),
        (lambda x, a: sin(x), None, None),
        (lambda x, a: x * sin(x), None, None),
    ],
)
def test_limits(formula, left, right):
    graph = graph_of(formula)
    found = [limit(graph, graph.activation.values(), side) for side in (-1, 1)]
    assert [f and float(f.truth) for f in found] == pytest.approx([left, right], abs=1e-30)


@pytest.mark.parametrize(("dtype", "finite"), [("float16", 63488), ("bfloat16", 65280)])
def test_a_full_sweep_holds_every_finite_16_bit_number(dtype, finite):
    sweeps = Sweeps(graph_of(lambda x, a: a * x)).whole_range(FORMATS[dtype], FULL)
    assert len(np.unique(sweeps[0].inputs.view(np.int64))) == finite


def test_a_sweep_holds_each_breakpoint_and_its_neighbours():
    sweeps = Sweeps(graph_of(lambda x, a: Max(exp(x), a))).whole_range(FORMATS["float32"], 16)
    for sweep in sweeps:
        kink = np.float32(np.log(*sweep.case.values.values()))
        neighbours = np.nextafter(kink, np.float32([-9, 9]))
        assert np.isin([kink, *neighbours], sweep.inputs).all()
