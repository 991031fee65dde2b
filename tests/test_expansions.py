import mpmath
import numpy as np
import pytest

from symact.ir.emulate import run
from symact.ir.expansions import SPECIAL_FUNCTIONS, expansion
from symact.ir.program import Precision

SIZES = np.concatenate([np.linspace(0.003, 6, 500), np.geomspace(1e-30, 80, 150)])


def condition(function, x):
    step = x * mpmath.mpf(2) ** -70
    return abs(function(x)) + abs(x * (function(x + step) - function(x)) / step)


@pytest.mark.parametrize("precision", Precision)
@pytest.mark.parametrize("name", sorted(SPECIAL_FUNCTIONS & set(dir(mpmath)) - {"sign"}))
def test_expansion_is_within_a_few_roundings(name, precision):
    x = np.concatenate([SIZES, -SIZES]).astype(precision.value)
    x = x[x > {"log": 0, "log1p": -1}.get(name, -np.inf)]
    (found,) = run(expansion(name)[precision], precision, x)
    function, unit = getattr(mpmath, name), np.finfo(precision.value).eps / 2
    with mpmath.workprec(200):
        errors = [
            abs(float(y) - function(at)) / (float(unit) * condition(function, at) + 1e-35)
            for at, y in zip(map(mpmath.mpf, x.tolist()), found, strict=True)
        ]
    assert max(errors) < 6


@pytest.mark.parametrize("precision", Precision)
def test_power_keeps_its_digits_at_any_size(precision):
    limits = np.finfo(precision.value)
    x = np.geomspace(float(limits.smallest_subnormal) * 64, float(limits.max) / 2, 200)
    x, y = x.astype(precision.value), np.resize([0.3, -0.7, 0.9], 200).astype(precision.value)
    (found,) = run(expansion("pow")[precision], precision, x, y)
    with mpmath.workprec(200):
        exact = [mpmath.mpf(a) ** b for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    normal = np.array(exact, dtype=float) > limits.tiny
    np.testing.assert_allclose(found[normal], np.array(exact, float)[normal], rtol=3 * limits.eps)


def test_power_at_its_edges():
    x, y = [0, 0, np.inf, -2, -2, -2, np.nan, 0], [2, -1, -1, 3, 2, 0.5, 1, 0]
    (found,) = run(expansion("pow").single, Precision.SINGLE, x, y)
    np.testing.assert_allclose(found, [0, np.inf, 0, -8, 4, np.nan, np.nan, 1], rtol=1e-6)
