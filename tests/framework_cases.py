"""MLX and Keras behind one small interface, and formulas as typed, in float64 torch."""

import os
from contextlib import nullcontext
from functools import cache
from importlib import import_module

import numpy as np
import pytest
import torch
import torch_cases
from sympy import Max, exp

import symact
from symact import Param, activation

os.environ.setdefault("KERAS_BACKEND", "jax")


class Framework:
    def __init__(self, name):
        self.name = name
        self.generated = import_module(f"symact.generated.{name}")

    @property
    def own(self):
        """This file's definitions."""
        return import_module(f"{own_package().__name__}.{self.name}")

    def with_float64(self):
        return nullcontext()


class MLX(Framework):
    def __init__(self):
        self.mx = pytest.importorskip("mlx.core")
        super().__init__("mlx")

    def array(self, values, dtype="float32"):
        wide = self.mx.array(np.asarray(values, np.float64), self.mx.float64)
        return wide.astype(getattr(self.mx, dtype))

    def numpy(self, x):
        return np.array(x.astype(self.mx.float64))

    def vjp(self, function, arguments, gradient):
        return self.mx.vjp(function, list(arguments), [gradient])[1]


class Keras(Framework):
    def __init__(self):
        self.backend = pytest.importorskip("keras").backend.backend()
        self.module = import_module(self.backend)
        super().__init__("keras")

    def with_float64(self):
        return self.module.enable_x64() if self.backend == "jax" else nullcontext()

    def array(self, values, dtype="float32"):
        values = np.asarray(values, np.float64)
        if self.backend == "torch":
            return torch.tensor(values).to(getattr(torch, dtype))
        if self.backend == "jax":
            return self.module.numpy.asarray(values, dtype)
        return self.module.cast(values, dtype)

    def numpy(self, x):
        if self.backend == "jax":
            return np.asarray(x, np.float64)
        wide = x.detach().double() if self.backend == "torch" else self.module.cast(x, "float64")
        return np.asarray(wide.numpy())

    def vjp(self, function, arguments, gradient):
        if self.backend == "jax":
            return self.module.vjp(function, *arguments)[1](gradient)
        if self.backend == "torch":
            return torch_vjp(function, arguments, gradient)
        with self.module.GradientTape() as tape:
            tape.watch(arguments)
            y = function(*arguments)
        return tape.gradient(y, arguments, gradient, unconnected_gradients="zero")


def torch_vjp(function, arguments, gradient):
    arguments = [x.requires_grad_() for x in arguments]
    return torch.autograd.grad(
        function(*arguments), arguments, gradient, create_graph=True, materialize_grads=True
    )


def dtype_name(x):
    return getattr(x.dtype, "name", str(x.dtype)).split(".")[-1]


def normal(*shape, seed=0):
    """Numbers that every dtype holds exactly, and that are on no breakpoint."""
    return (2 * np.round(np.random.default_rng([seed, *shape]).normal(size=shape) * 16) + 1) / 32


def assert_near(found, expected, tolerance=2e-6):
    """They agree to `tolerance` of the largest expected value."""
    expected = expected.detach().numpy() if isinstance(expected, torch.Tensor) else expected
    assert found.shape == np.shape(expected)
    scale = np.abs(expected).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale, equal_nan=False)


def assert_matches(framework, ours, typed, values, dtype="float32", tolerance=2e-6):
    """`ours` has the value and the gradients that `typed` has in float64."""
    arguments, exact = [framework.array(v, dtype) for v in values], list(map(torch.tensor, values))
    y = ours(*arguments)
    weights = normal(*y.shape, seed=9)
    found = [y, *framework.vjp(ours, arguments, framework.array(weights, dtype))]
    expected = [typed(*exact), *torch_vjp(typed, exact, torch.tensor(weights))]
    for result, wanted in zip(found, expected, strict=True):
        assert dtype_name(result) == dtype
        assert_near(framework.numpy(result), wanted, tolerance)


@activation(class_name="Awkward")
def awkward(ops, mx, update=Param([0.5, 2.0]), bias=Param(0.25), weights=2.0, x=Param(1.0)):
    """Two inputs with parameters, under names that the frameworks or our own code also use."""
    return (update[0] * ops + update[1] * exp(-weights * ops**2)) * mx + bias * Max(mx, 0) ** 2


@activation
def one_sided(gate, val):
    """A constant slope, an unused input, and no curvature."""
    return 3 * gate


@cache
def own_package():
    return symact.build(awkward, one_sided, backends=["mlx", "keras"])


def typed_awkward(gate, val, update, bias, weights=2.0):
    bump = update[..., 1] * torch.exp(-weights * gate**2)
    return (update[..., 0] * gate + bump) * val + bias * val.relu() ** 2


# Name: the formula as typed, and its inputs and parameters.
CASES = {
    "ralu": (torch_cases.ralu, [normal(3, 8)]),
    "raglu": (torch_cases.raglu, [normal(3, 8), normal(3, 8, seed=1)]),
    "rani": (torch_cases.rani, [normal(3, 8), np.array([1.5]), np.array(0.75)]),
    "kat": (torch_cases.kat, [normal(3, 8), normal(1, 6), normal(2, 4)]),
}
each_case = pytest.mark.parametrize("name", CASES)
