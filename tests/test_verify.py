"""verify catches each kind of planted error, and allows what the contract allows."""

from types import SimpleNamespace

import pytest
import torch
from sympy import Abs, Max, Piecewise, Rational, log, sin

from symact import Param, SymactError, activation, generated
from symact.commands.main import main
from symact.source import find
from symact.verify import FULL, verify


def misses(definition, function, **options):
    """The misses when `function` stands in for the generated one."""
    stand_in = SimpleNamespace(
        __name__=generated.__name__,
        **{definition.name: lambda dim, **given: function(**given)},
    )
    options = {"points": 128, "dtypes": ["float32"], "second": False} | options
    return verify(definition, package=stand_in, **options).misses


def with_slope(y, x, extra):
    """`y`, with `extra` added to its slope in `x` and nothing to its value."""
    return y + (x - x.detach()).nan_to_num() * extra


def test_one_wrong_input_among_all_16_bit_numbers():
    def wrong(x):
        y = generated.ralu(x)
        return torch.where(x == 1234.0, y + 2, y)

    (miss,) = misses(find("ralu"), wrong, points=FULL, dtypes=["float16"])
    assert (miss.kind, miss.inputs, miss.got) == ("value", {"x": 1234.0}, 1236.0)


@pytest.mark.parametrize(("dtype", "error"), [("float32", 4e-6), ("float64", 8e-15)])
def test_an_error_just_past_the_tolerance_and_one_within_it(dtype, error):
    def scaled(by):
        return lambda x: generated.softsign(x) * by

    found = misses(find("softsign"), scaled(1 + error), dtypes=[dtype])
    assert [miss.kind for miss in found] == ["value", "gradient"]
    assert not misses(find("softsign"), scaled(1 + error / 8), dtypes=[dtype])


def test_overflow_of_the_formula_as_typed():
    found = misses(find("ralu"), lambda x: (x**3 + x) / (x**2 + 3))
    assert {miss.ratio for miss in found} == {float("inf")}


def test_a_wrong_parameter_gradient():
    def wrong(x, alpha=1.6733, lam=1.0507):
        y = generated.rani(x, alpha, lam)
        return with_slope(y, lam, 1e-20) if torch.is_tensor(lam) else y

    (miss,) = misses(find("rani"), wrong)
    assert miss.quantity == "dy/dlam"


def test_an_error_only_at_a_solved_preset():
    def wrong(x, alpha=1.6733, lam=1.0507):
        return generated.rani(x, torch.as_tensor(alpha).clamp(max=5), lam)

    found = misses(find("rani"), wrong)
    assert found
    assert all(miss.case != "the defaults" for miss in found)


def test_a_setting_that_is_ignored():
    assert misses(find("squareplus"), lambda x, b=4: generated.squareplus(x))


def test_a_wrong_second_derivative():
    def wrong(x):
        return generated.ralu(x) + 1e-3 * (x - x.detach()).nan_to_num() ** 2

    assert {miss.kind for miss in misses(find("ralu"), wrong, second=True)} == {"second", "traced"}


def test_the_second_input_is_swept_too():
    found = misses(find("raglu"), lambda gate, val: generated.raglu(gate, val.clamp(-1e9, 1e9)))
    assert abs(found[0].inputs["val"]) > 1e9


@pytest.mark.parametrize("edge", [float("nan"), float("inf"), -float("inf")])
def test_nan_and_the_limits(edge):
    def wrong(x):
        at_edge = x.isclose(torch.tensor(edge), equal_nan=True)
        return torch.where(at_edge, 0.5, generated.softsign(x))

    (miss,) = misses(find("softsign"), wrong)
    assert repr(miss.inputs["x"]) == repr(edge)


def test_the_wrong_side_of_an_exact_kink():
    def wrong(x):
        return with_slope(generated.hardswish(x), x, 0.5 * (x == 3))

    (miss,) = misses(find("hardswish"), wrong)
    assert (miss.inputs, miss.got, miss.truth) == ({"x": 3}, 1.5, 1)


def test_either_side_is_allowed_only_within_rounding_of_a_computed_kink():
    @activation
    def ralu(x):  # any name in the package will do
        return Piecewise((x, 3 * x > 1), (Rational(1, 3), True))

    def kink_at(position):
        return lambda x: torch.where(x <= position, 1 / 3, x)

    assert not misses(ralu, kink_at(1 / 3 + 3e-8))
    assert not misses(ralu, kink_at(1 / 3 - 3e-8))
    assert "gradient" in {miss.kind for miss in misses(ralu, kink_at(1 / 3 + 2e-6))}


def test_a_coefficient_at_zero_must_learn():
    @activation
    def ralu(x, b=Param(0.0)):
        return Abs(b * x)

    def by_sign(x, b=0.0):
        return torch.where(b * x.double() < 0, -b * x, b * x)

    assert not [miss for miss in misses(ralu, by_sign) if miss.kind == "gradient"]
    found = misses(ralu, lambda x, b=0.0: by_sign(x, b * (b != 0)))
    assert ("dy/db", "the defaults") in {(miss.quantity, miss.case) for miss in found}


def test_only_the_domain_is_judged():
    @activation(domain=(0.001, 1000))
    def ralu(x):
        return log(x) + Max(x, 5)

    def inside(x):
        y = x.double().log() + torch.where(x <= 5, 5, x.double())
        return torch.where((x < 0.001) | (x > 1000), 0, y).to(x.dtype)

    assert not misses(ralu, inside)


def test_a_sine_is_accurate_to_its_reach_and_finite_beyond():
    @activation
    def ralu(x):
        return sin(x)

    def until(reach, beyond):
        return lambda x: torch.where(x.abs() > reach, beyond + 0 * x, x.sin())

    assert not misses(ralu, until(1000, 0.25))
    assert misses(ralu, until(200, 0.25))
    assert misses(ralu, until(1e30, torch.nan))


def test_the_command_prints_the_worst_errors_beside_the_formula_as_typed(capsys):
    assert main(["verify", "RaLU", "--points", "64", "--backends", "torch"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert any("ralu meets the contract" in line for line in lines)
    dtype, kind, ours, _, typed, _ = next(line for line in lines if "bfloat16" in line).split()
    assert (dtype, kind) == ("bfloat16", "value")
    assert float(ours) <= 1
    assert typed in ("NaN", "inf")


def test_the_command_exits_1_on_a_miss(capsys, monkeypatch):
    right = generated.softsign
    monkeypatch.setattr(generated, "softsign", lambda x, dim: right(x.clamp(-50, 50)))
    assert main(["verify", "softsign", "--points", "64", "--backends", "torch"]) == 1
    assert "miss: torch float32 value" in capsys.readouterr().out


def test_the_command_builds_a_source(tmp_path, capsys):
    source = tmp_path / "own.py"
    source.write_text(
        "from sympy import exp\nfrom symact import activation\n\n"
        "@activation\ndef ramp(x):\n    return x / (1 - exp(-x))\n"
    )
    assert main(["verify", "--source", str(source), "--points", "64", "--backends", "torch"]) == 0
    assert "ramp meets the contract" in capsys.readouterr().out


@pytest.mark.parametrize("options", [{"backends": ["cobol"]}, {"points": 0}, {"dtypes": ["int8"]}])
def test_bad_options(options):
    with pytest.raises(SymactError):
        verify(find("ralu"), package=generated, **options)
