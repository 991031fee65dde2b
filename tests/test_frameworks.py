"""What the MLX and Keras functions have in common. test_keras.py reruns it on each backend."""

from functools import partial

import numpy as np
import pytest
import torch
import torch_cases
from framework_cases import (
    CASES,
    MLX,
    Keras,
    assert_matches,
    assert_near,
    dtype_name,
    each_case,
    normal,
    torch_vjp,
    typed_awkward,
)

import symact.generated
from symact.source import find, load
from symact.verify import verify


@pytest.fixture(params=["mlx", "keras"])
def framework(request):
    if request.param == "keras":
        yield Keras()
        return
    # Each fused kernel takes most of a second to build. test_mlx.py has the compiled cases.
    framework = MLX()
    framework.mx.disable_compile()
    yield framework
    framework.mx.enable_compile()


@each_case
def test_value_and_gradients(framework, name):
    assert_matches(framework, getattr(framework.generated, name), *CASES[name])


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float16", 2**-11), ("bfloat16", 2**-8), ("float64", 1e-14)]
)
def test_each_dtype_is_rounded_once(framework, dtype, tolerance):
    with framework.with_float64():
        assert_matches(framework, framework.generated.rani, *CASES["rani"], dtype, tolerance)


def test_numbers_keep_their_digits_in_float64(framework):
    with framework.with_float64():
        ours, typed = (partial(f, alpha=0.1) for f in (framework.generated.rani, torch_cases.rani))
        assert_matches(framework, ours, typed, [normal(8)], "float64", 1e-15)


@each_case
def test_second_derivatives(framework, name):
    typed, values = CASES[name]
    weights = normal(*values[0].shape, seed=5)

    def slope(vjp, function, gradient):
        return lambda *arguments: vjp(function, arguments, gradient)[0]

    ours = slope(framework.vjp, getattr(framework.generated, name), framework.array(weights))
    typed = slope(torch_vjp, typed, torch.tensor(weights))
    assert_matches(framework, ours, typed, values, tolerance=1e-5)


def test_a_third_derivative_is_refused(framework):
    one = framework.array(1.0)

    def derivative(function):
        return lambda x: framework.vjp(function, [x], one)[0]

    second = derivative(derivative(framework.generated.ralu))
    assert framework.numpy(second(framework.array(1.0))) == pytest.approx(0.5)
    with pytest.raises(NotImplementedError, match="first and second derivatives"):
        derivative(second)(framework.array(1.0))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_groups_on_any_axis(framework, axis):
    def typed(x, alpha):
        moved = x.movedim(axis, -1)
        by_channel = alpha.repeat_interleave(moved.shape[-1] // 2)
        return torch_cases.rani(moved, by_channel).movedim(-1, axis)

    ours = partial(framework.generated.rani, axis=axis)
    assert_matches(framework, ours, typed, [normal(2, 6, 4), np.array([0.5, 3.0])])


@pytest.mark.parametrize(
    ("layout", "gates", "vals"),
    [
        ("gate_first", [0, 1], [2, 3]),
        ("gate_last", [2, 3], [0, 1]),
        ("interleaved", [0, 2], [1, 3]),
    ],
)
def test_packed_layouts(framework, layout, gates, vals):
    ours = partial(framework.generated.raglu_packed, layout=layout, axis=1)
    assert_matches(
        framework, ours, lambda x: torch_cases.raglu(x[:, gates], x[:, vals]), [normal(3, 4, 2)]
    )


def test_two_inputs_broadcast_and_promote(framework):
    raglu = framework.generated.raglu
    assert_matches(framework, raglu, torch_cases.raglu, [normal(3, 1), normal(4)])
    halves = framework.array([1.0], "float16"), framework.array([1.0], "bfloat16")
    assert dtype_name(raglu(*halves)) == "float32"


def test_awkward_names_settings_and_an_unused_parameter(framework):
    def ours(gate, val, update, bias, x):
        return framework.own.awkward(gate, val, update, bias, 0.5, x)

    def typed(gate, val, update, bias, x):
        return typed_awkward(gate, val, update, bias, 0.5)

    values = [normal(3, 1), normal(3, 4), normal(4, 2), normal(1), normal(4)]
    assert_matches(framework, ours, typed, values)


def test_a_layer_with_awkward_names(framework):
    layer = framework.own.Awkward(4, 2, False, update=[[1, 2], [3, 4]], weights=0.5, num_groups=2)
    x = framework.array(normal(3, 4))
    halves = torch.tensor(framework.numpy(layer.proj(x))).chunk(2, -1)
    expected = typed_awkward(*halves, torch.tensor([[1.0, 2], [3, 4]]), 0.25, 0.5)
    assert_near(framework.numpy(layer(x)), expected)


def test_results_that_do_not_depend_on_an_input(framework):
    values = [normal(3, 1), normal(4)]
    assert_matches(framework, framework.own.one_sided, lambda g, v: 3 * g + 0 * v, values)


@pytest.mark.parametrize("shape", [(), (0, 8)])
def test_scalars_and_empty_arrays(framework, shape):
    values = [np.asarray(normal(*shape)), np.array([1.5])]

    def typed(x, alpha):
        return torch_cases.rani(x, alpha[0])

    assert_matches(framework, framework.generated.rani, typed, values)


def test_extreme_inputs(framework):
    values = np.array([-1e30, -100, -1e-8, 0, 100, 1e30])
    x, ones = framework.array(values), framework.array(np.ones(6))
    for function, y, slope in [
        (
            framework.generated.ralu,
            torch_cases.ralu(torch.tensor(values)),
            (values**4 + 8 * values**2 + 3) / (values**2 + 3) ** 2,
        ),
        (
            partial(framework.generated.rani, alpha=2.0, lam=1.0),
            [-2, -2, -2e-8, 0, 20100 / 101, 2e30],
            [0, 0, 2, 1, 2 - 1 / 101**2, 2],
        ),
    ]:
        np.testing.assert_allclose(framework.numpy(function(x)), y, 1e-6)
        found = framework.numpy(framework.vjp(function, [x], ones)[0])
        np.testing.assert_allclose(found, slope, 1e-6, 1e-30)


@pytest.mark.parametrize("groups", [1, 2])
def test_a_parameter_gradient_keeps_its_digits_in_a_long_sum(framework, groups):
    shape = (2**19, 2)
    x, gradient = framework.array(np.ones(shape), "bfloat16"), np.full(shape, 0.10009765625)
    (found,) = framework.vjp(
        lambda bias: framework.generated.star_relu(x, bias=bias),
        [framework.array(np.zeros(groups))],
        framework.array(gradient, "bfloat16"),
    )
    assert dtype_name(found) == "float32"
    np.testing.assert_allclose(framework.numpy(found), gradient.sum() / groups, 1e-6)


def test_the_catalogue_meets_the_contract(framework):
    # XLA takes seconds over each, so Keras gets one of each kind.
    some = map(find, ["raglu", "geglu", "xielu", "snake", "squareplus"])
    for definition in some if framework.name == "keras" else load():
        report = verify(
            definition, [framework.name], points=256, dtypes=["float32"], package=symact.generated
        )
        assert not report.misses, str(report)


def test_bad_arguments_get_clear_errors(framework):
    generated, x = framework.generated, framework.array(normal(2, 6))
    for error, message, call in [
        (TypeError, "floating-point", lambda: generated.ralu(framework.array([1], "int32"))),
        (ValueError, "4 groups do not divide", lambda: generated.rani(x, [1, 2, 3, 4])),
        (ValueError, "use 1 or one G", lambda: generated.rani(x, [1, 2], [1, 2, 3])),
        (ValueError, "has no axis 2", lambda: generated.rani(x, [1, 2], axis=2)),
        (ValueError, r"must have shape \[6\]", lambda: generated.kat(x, [1, 2])),
        (ValueError, "must be positive", lambda: generated.smelu(x, -1.0)),
        (ValueError, "even size", lambda: generated.raglu_packed(x[:, :5])),
        (ValueError, "layout must be", lambda: generated.raglu_packed(x, "halves")),
        (ValueError, "layout must be", lambda: generated.raglu_packed(x, None)),
        (ValueError, "no preset", lambda: generated.KAT(init="unknown")),
        (ValueError, "values for 3 groups", lambda: generated.RANI([1, 2, 3], num_groups=2)),
        (ValueError, "num_groups must", lambda: generated.RANI(num_groups=0)),
        (TypeError, "positional", lambda: generated.Snake(64)),
        (TypeError, "gate= and val=", lambda: generated.RaGLU(4)),
    ]:
        with pytest.raises(error, match=message):
            call()
