"""MLX's transformations in any nesting, its compiler, and its modules."""

import copy
import subprocess
import sys
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np
import published
import pytest
import safetensors.torch
import torch
import torch_cases
from framework_cases import CASES, MLX, assert_matches, assert_near, each_case, normal, torch_vjp

import symact
from symact import generated as in_torch

mx = pytest.importorskip("mlx.core")
nn = pytest.importorskip("mlx.nn")
optimizers = pytest.importorskip("mlx.optimizers")
framework = MLX()
generated = framework.generated


@pytest.fixture
def uncompiled():
    """Each fused kernel takes most of a second to build."""
    mx.disable_compile()
    yield
    mx.enable_compile()


def tangent(function, directions, *arguments):
    if isinstance(arguments[0], torch.Tensor):
        return torch.func.jvp(function, arguments, tuple(map(torch.tensor, directions)))[1]
    return mx.jvp(function, list(arguments), list(map(framework.array, directions)))[1][0]


@each_case
def test_jvp_and_its_gradient(uncompiled, name):
    typed, values = CASES[name]
    directions = [np.asarray(normal(*value.shape, seed=3)) for value in values]
    ours, typed = (partial(tangent, f, directions) for f in (getattr(generated, name), typed))
    assert_matches(framework, ours, typed, values, tolerance=1e-5)


def test_jvp_of_jvp_and_of_grad():
    one = mx.array(1.0)
    for slope in (mx.grad(generated.ralu), partial(tangent, generated.ralu, [1.0])):
        assert tangent(slope, [1.0], one).item() == pytest.approx(0.5)


@pytest.mark.parametrize("axes", [(0, None), (1, None), (None, 0), (2, 1)])
def test_vmap_inside_and_outside_grad(uncompiled, axes):
    x, alpha = normal(2, 2, 2), 2 + normal(2, 2) / 2
    values = [x, alpha[0] if axes[1] is None else alpha]
    ours, typed = mx.vmap(generated.rani, axes), torch.vmap(torch_cases.rani, axes)
    assert_matches(framework, ours, typed, values)

    ours = mx.vmap(mx.grad(lambda *a: generated.rani(*a).sum(), 1), axes)
    typed = torch.vmap(torch.func.grad(lambda *a: torch_cases.rani(*a).sum(), 1), axes)
    assert_matches(framework, ours, typed, values, tolerance=1e-5)


def test_nested_vmaps_keep_the_generated_slopes():
    x = mx.array([[-1e30, 100.0, 1e30]])
    slopes = mx.grad(lambda x: mx.vmap(mx.vmap(generated.rani))(x).sum())(x)
    expected = 1.0507 * np.array([[0, 1.6733 - 0.6733 / 101**2, 1.6733]])
    assert_near(np.array(slopes), expected)


def test_compiled_kernels_small_and_large():
    for size in (8, 8192):
        values = [normal(size), np.array(1.5), np.array(0.25)]
        assert_matches(
            framework, generated.star_relu, lambda x, s, b: s * x.relu() ** 2 + b, values
        )


def test_a_compiled_training_step_at_two_batch_sizes():
    step = mx.compile(mx.grad(lambda scale, x: generated.star_relu(x, scale).sum()))
    for batch in (1, 4):
        x = normal(batch, 8)
        found = step(mx.ones(1), framework.array(x))
        assert_near(np.array(found), [(np.maximum(x, 0) ** 2).sum()])


def test_a_shapeless_compile_traces_once_and_differentiates():
    traces = []

    @partial(mx.compile, shapeless=True)
    def both(x, weight):
        traces.append(x.shape)
        y, (slope,) = mx.vjp(lambda x: generated.poly_relu(x, weight), [x], [mx.ones_like(x)])
        return y[0], slope

    weight = normal(2, 3)
    a, b, c = np.repeat(weight, 2, axis=0).T
    for batch in (2, 5):
        r = np.maximum(x := normal(batch, 4), 0)
        y, slope = both(framework.array(x), framework.array(weight))
        assert_near(np.array(y), a * r**3 + b * r**2 + c * r)
        assert_near(np.array(slope), (3 * a * r**2 + 2 * b * r + c) * (x > 0))
    assert len(traces) == 1


@pytest.mark.parametrize("layout", ["gate_first", "gate_last", "interleaved"])
def test_a_packed_input_inside_a_shapeless_compile(layout):
    compiled = mx.compile(lambda x: generated.swiglu_packed(x, layout), shapeless=True)
    for batch in (1, 3):
        x = normal(batch, 4)
        gate, val = (x[:, ::2], x[:, 1::2]) if layout == "interleaved" else np.split(x, 2, -1)
        gate, val = (val, gate) if layout == "gate_last" else (gate, val)
        assert_near(np.array(compiled(framework.array(x))), gate / (1 + np.exp(-gate)) * val)


def test_the_shapeless_form_of_a_formula_that_cannot_be_traced(uncompiled):
    from symact.generated._mlx.rani import _FUNCTION
    from symact.generated._runtime.mlx import shapeless

    ours = partial(shapeless.value, replace(_FUNCTION.maths, traceable=None))
    typed, values = CASES["rani"]
    assert_matches(framework, ours, typed, values)
    assert_matches(
        framework,
        lambda *a: framework.vjp(ours, a, mx.ones(a[0].shape))[0],
        lambda *a: torch_vjp(typed, a, torch.ones_like(a[0]))[0],
        values,
    )
    limits = ours(mx.array([-np.inf, np.inf]), mx.array(2.0), mx.array(1.0))
    assert limits.tolist() == [-2, np.inf]


def test_each_state_of_tracing_is_recognised():
    from symact.generated._runtime.mlx import tracing

    def state(wrap):
        seen = []

        def function(probe, x):
            seen.append((tracing.is_placeholder(probe), tracing.is_shapeless()))
            return -x

        wrap(partial(mx.compile(function), tracing.PROBE))(mx.ones(1))
        return seen

    assert state(lambda f: f) == [(True, False)]
    for transform in (mx.vmap, lambda f: mx.grad(lambda x: f(x).sum()), mx.compile):
        assert state(transform) == [(False, False)]
    assert state(partial(mx.compile, shapeless=True)) == [(False, True)]


def test_a_tail_in_which_sigmoid_is_subnormal(uncompiled):
    package = symact.build(published.acon_c, backends=["mlx"])
    acon_c = import_module(".mlx", package.__name__).acon_c
    slopes = mx.grad(lambda x: acon_c(x, 1.0, 0.125, 1.0).sum())(mx.arange(-125.0, -95.0))
    assert_near(np.array(slopes), np.full(30, 0.125))


def test_weights_move_to_and_from_pytorch(uncompiled, tmp_path):
    def layers(package, container):
        grouped = package.Snake(num_groups=4), package.KAT(num_groups=2, init="tanh")
        return container(package.RaGLU(3, 8), package.XIELU(), *grouped, package.RationalB())

    theirs, ours = layers(in_torch, torch.nn.Sequential), layers(generated, nn.Sequential)
    holder, path = torch.nn.ModuleDict({"layers": theirs}), str(tmp_path / "weights.safetensors")
    x = normal(2, 4, 3).astype(np.float32)

    safetensors.torch.save_file(holder.state_dict(), path)
    ours.load_weights(path)
    with torch.no_grad():
        assert_near(np.array(ours(mx.array(x))), theirs(torch.tensor(x)), 1e-5)
        ours.apply(lambda weight: 1.25 * weight).save_weights(path)
        holder.load_state_dict(safetensors.torch.load_file(path))
        assert_near(np.array(ours(mx.array(x))), theirs(torch.tensor(x)), 1e-5)


def test_only_learnable_parameters_train_and_reset_restores_them():
    model = nn.Sequential(generated.XIELU(num_groups=2), generated.RANI(learnable=False))
    xielu = model.layers[0]
    start = copy.deepcopy(xielu)
    assert [set(layer.trainable_parameters()) for layer in model.layers] == [
        {"alpha_p", "alpha_n"},
        set(),
    ]
    model.unfreeze()
    _, gradients = nn.value_and_grad(model, lambda: model(mx.array([[1.0, 2], [-1, -2]])).sum())()
    optimizers.SGD(0.1).update(model, gradients)
    assert xielu.beta == start.beta
    assert (xielu.alpha_p != start.alpha_p).all()
    xielu.reset_parameters()
    assert xielu.alpha_p.tolist() == start.alpha_p.tolist()


def test_a_gated_layer_of_ready_modules(uncompiled):
    layer, x = generated.RaGLU(gate=nn.Linear(4, 2), val=nn.Linear(4, 2)), mx.ones((1, 4))
    assert set(layer.parameters()) == {"gate", "val"}
    halves = (torch.tensor(framework.numpy(half(x))) for half in (layer.gate, layer.val))
    assert_near(np.array(layer(x)), torch_cases.raglu(*halves))


def test_importing_loads_no_other_framework():
    program = """
import sys
from symact.generated import mlx_pure_rational
from symact.generated.mlx import *
assert mlx_pure_rational is ralu
assert not {"torch", "keras", "sympy", "jinja2"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
