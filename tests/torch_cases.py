"""One activation of each kind, beside its formula as typed, for the PyTorch tests."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pytest
import torch
from torch import nn

from symact import generated

CHANNELS = 16


def ralu(x):
    return (x**3 + x) / (x**2 + 3)


def raglu(gate, val):
    return ralu(gate) * val


def raglu_packed(x):
    return raglu(*x.chunk(2, -1))


def rani(x, alpha=1.6733, lam=1.0507):
    right = lam * x * (1 + alpha * x.abs()) / (1 + x.abs())
    return torch.where(x >= 0, right, lam * alpha * (x.exp() - 1))


def kat(x, numerator, denominator):
    a, b = numerator.reshape(6), denominator.repeat_interleave(x.shape[-1] // len(denominator), 0)
    p = a[0] + sum(a[k] * x**k for k in range(1, 6))
    return p / (1 + sum((b[:, k - 1] * x**k).abs() for k in range(1, 5)))


@dataclass(frozen=True)
class Case:
    ours: Callable
    typed: Callable
    inputs: int
    parameter_shapes: tuple
    # Our module, and the typed formula as a function of its input and its parameters.
    module: Callable
    typed_module: Callable

    def arguments(self, device, batch=3, dtype=torch.float32):
        """Inputs, then parameters. All need gradients."""
        inputs = [2 * torch.randn(batch, CHANNELS) for _ in range(self.inputs)]
        parameters = [0.5 + torch.rand(shape) for shape in self.parameter_shapes]
        return [t.to(device, dtype).requires_grad_() for t in inputs + parameters]

    def model(self, device):
        """A Linear and the activation, whose groups all differ."""
        model = nn.Sequential(nn.Linear(8, CHANNELS), self.module())
        with torch.no_grad():
            for parameter in model[1].parameters():
                parameter += 0.05 * torch.rand(parameter.shape)
        return model.to(device)

    def typed_model(self, x, weight, bias, *parameters):
        return self.typed_module(x @ weight.T + bias, *parameters)


def _gated_layer(x, weight, bias):
    return raglu_packed(x @ weight.T + bias)


_LAYER = partial(generated.RaGLU, CHANNELS, CHANNELS)
CASES = {
    "plain": Case(generated.ralu, ralu, 1, (), generated.RaLU, ralu),
    "gated": Case(generated.raglu, raglu, 2, (), _LAYER, _gated_layer),
    "packed": Case(generated.raglu_packed, raglu_packed, 1, (), _LAYER, _gated_layer),
    "learnable": Case(generated.rani, rani, 1, ((1,), ()), generated.RANI, rani),
    "grouped": Case(generated.kat, kat, 1, ((1, 6), (8, 4)), generated.KAT, kat),
}


def _each(names):
    return pytest.mark.parametrize("case", [CASES[name] for name in names], ids=list(names))


each_function = _each(CASES)
each_module = _each(["plain", "gated", "learnable", "grouped"])


def doubled(tensors):
    return [t.detach().double().requires_grad_(t.requires_grad) for t in tensors]


def assert_near(found, expected, tolerance=1e-5):
    """Tensors, or nests of them, agree to `tolerance` of each expected tensor's largest value."""
    if not isinstance(expected, torch.Tensor):
        for pair in zip(found, expected, strict=True):
            assert_near(*pair, tolerance)
        return
    scale = expected.abs().max().item() if expected.numel() else 0.0
    torch.testing.assert_close(
        found.double().cpu(), expected.double().cpu(), rtol=0, atol=tolerance * scale
    )


def value_and_gradients(y, tensors):
    """The gradients are of a sum that weighs each element differently."""
    weights = torch.arange(y.numel(), device=y.device).reshape(y.shape) % 7 / 4 + 0.5
    return y, torch.autograd.grad(y, tensors, weights.to(y.dtype))


def assert_matches(ours, typed, arguments, tolerance=1e-5):
    """`ours` has the value and the gradients that `typed` has in float64."""
    exact = doubled(arguments)
    assert_near(
        value_and_gradients(ours(*arguments), arguments),
        value_and_gradients(typed(*exact), exact),
        tolerance,
    )


def assert_model_matches(case, run, model, x, tolerance=1e-5):
    """`run` computes what `model` stands for, and gives gradients to its parameters."""
    arguments = [x.requires_grad_(), *model.parameters()]
    assert_matches(lambda x, *_: run(x), case.typed_model, arguments, tolerance)
