import itertools
import math

import pytest
import torch
import torch.nn.functional as F
from sympy import exp, tanh

import symact
from symact import Param, SymactError, activation, generated, sigmoid
from symact.commands.main import main
from symact.source import find
from symact.stages.define import define

pytest.importorskip("scipy")

TARGETS = {
    "identity": lambda x: x,
    **{
        name: getattr(F, name) for name in ("relu", "leaky_relu", "gelu", "silu", "tanh", "sigmoid")
    },
}
RATIONALS = ["rational_a", "rational_b", "rational_c", "kat"]
X = torch.linspace(-3, 3, 6001, dtype=torch.float64)


def module_of(name, **options):
    definition = find(name)
    return getattr(generated, define(definition).class_name)(**options)


def worst(module, target, x=X):
    x = x[:, None].repeat(1, 8)
    return (module(x) - target(x)).abs().max().item()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", RATIONALS)
def test_presets_have_their_stated_error(name, target):
    stated = find(name).presets[target]
    measured = worst(module_of(name, init=target, dtype=torch.float64), TARGETS[target])
    assert stated.interval == (-3, 3)
    assert 0.9 * stated.error <= measured <= stated.error + 1e-15


@pytest.mark.parametrize("name", RATIONALS)
def test_default_is_gelu_with_tame_tails(name):
    assert worst(module_of(name), F.gelu) < 3e-3
    assert worst(module_of(name), F.gelu, 10 / 3 * X) < 0.15


@pytest.mark.parametrize("name", RATIONALS)
def test_the_identity_learns_its_denominator(name):
    module = module_of(name, init="identity")
    x = X[::100, None].repeat(1, 8).float()
    F.mse_loss(module(x), x.tanh()).backward()
    *_, denominator = module.parameters()
    assert (denominator.grad[..., -3] != 0).all() and (denominator.grad[..., -1] != 0).all()


@activation
def scaled_tanh(x, a=Param(1.0), b=Param(1.0, positive=True), c=Param(0.0, learnable=False)):
    return a * tanh(b * x) + c


@pytest.mark.parametrize(
    "target",
    [
        lambda x: 2 * math.tanh(x / 3),
        lambda x: 2 * torch.tanh(x / 3),
        lambda x: 2 - 4 / (1 + math.e ** (2 * x / 3)),
        activation(lambda x: 2 * tanh(x / 3), class_name="Target"),
    ],
    ids=["numbers", "tensors", "arrays", "definition"],
)
def test_recovers_known_parameters(target):
    getattr(target, "formula", target).__name__ = "target"
    fit = symact.fit(scaled_tanh, target)
    assert dict(fit) == pytest.approx({"a": 2, "b": 1 / 3}, rel=1e-6)
    assert fit.error < 1e-6


def test_two_inputs():
    @activation
    def gated(gate, val, beta=Param(0.3)):
        return gate * sigmoid(beta * gate) * val

    assert symact.fit(gated, "silu")["beta"] == pytest.approx(1)
    assert symact.fit(gated, lambda g, v: F.silu(2 * g) / 2 * v)["beta"] == pytest.approx(2)


def test_a_fit_goes_straight_into_a_module():
    target = torch.nn.Mish()
    fit = symact.fit(find("rational_b"), target, interval=(-2, 2), tails=0)
    assert worst(generated.RationalB(**fit), target, X * 2 / 3) < fit.error + 1e-6 < 1e-3


def test_samples_decide_where_the_fit_is_good():
    torch.manual_seed(0)
    samples = torch.cat([torch.randn(20000), 12 * torch.randn(400)])
    fit = symact.fit(find("rational_b"), "gelu", samples=samples)

    def loss(**values):
        return F.mse_loss(generated.RationalB(**values)(samples), F.gelu(samples))

    assert loss(**fit) < loss(init="gelu")
    for name, factor in itertools.product(fit, (0.99, 1.01)):
        assert loss(**fit) < loss(**{**fit, name: [factor * value for value in fit[name]]})


def test_command_saves_presets(tmp_path, capsys):
    file = tmp_path / "presets.json"
    for target in ("identity", "gelu"):
        words = ["rational_c", "--target", target, "--hold", "denominator_0=0.9", "--save", file]
        assert main(["fit", *map(str, words)]) == 0
    assert "rational_c as gelu: max error" in capsys.readouterr().out
    saved = symact.load_presets(file)
    assert saved["identity"] == find("rational_c").presets["identity"]
    assert saved["gelu"].error < 3e-3 and saved["gelu"]["denominator"][0] == 0.9


@pytest.mark.parametrize(
    "definition, target, options, message",
    [
        (find("ralu"), "gelu", {}, "no learnable parameter"),
        (exp, "gelu", {}, "takes a definition"),
        (scaled_tanh, "gelo", {}, "not a target"),
        (scaled_tanh, math.log, {}, "not finite"),
        (scaled_tanh, lambda x: x.no_such_method(), {}, "fails on arrays"),
        (scaled_tanh, lambda x, y: x, {}, "takes 2 inputs"),
        (scaled_tanh, "gelu", {"interval": (1, 1)}, "finite interval"),
        (scaled_tanh, "gelu", {"hold": {"d": 1}}, "no d to hold"),
        (scaled_tanh, "gelu", {"samples": [1, math.nan]}, "must be finite"),
    ],
)
def test_mistakes(definition, target, options, message):
    with pytest.raises(SymactError, match=message):
        symact.fit(definition, target, **options)
