"""Keras layers and models, on this process's backend and, in subprocesses, on the other two."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_cases
from framework_cases import Keras, assert_near, dtype_name, normal

framework = Keras()
keras, generated = pytest.importorskip("keras"), framework.generated
X = normal(16, 4).astype(np.float32)
Y = np.tanh(X[:, :2])


def only_on(backend):
    return pytest.mark.skipif(framework.backend != backend, reason=f"a feature of {backend}")


@pytest.mark.parametrize("backend", sorted({"jax", "tensorflow", "torch"} - {framework.backend}))
def test_another_backend(backend):
    if not find_spec(backend):
        pytest.skip(f"needs {backend}")
    files = [__file__, Path(__file__).with_name("test_frameworks.py")]
    command = [sys.executable, "-m", "pytest", "-q", *files, "-k", "keras and not another_backend"]
    run = subprocess.run(
        command, env=os.environ | {"KERAS_BACKEND": backend}, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout


def every_kind_of_use():
    """Layers, a function as another layer's activation, and functions on symbolic tensors."""
    keras.utils.set_random_seed(0)
    inputs = keras.Input((4,))
    gate = keras.layers.Dense(4, activation=generated.ralu)
    hidden = generated.RaGLU(gate=gate, val=keras.layers.Dense(4))(inputs)
    hidden = generated.XIELU(num_groups=2, name="xielu")(hidden)
    hidden = framework.own.Awkward(out_features=4, bias_=False, weights=0.5)(hidden)
    hidden = generated.SmeLU(beta=2.0)(generated.rani(hidden, alpha=[1.0, 2.0]))
    return keras.Model(inputs, generated.raglu_packed(hidden, "interleaved"))


def test_a_model_trains_saves_and_loads(tmp_path):
    model = every_kind_of_use()
    xielu = model.get_layer("xielu")
    start = xielu.alpha_p.numpy()
    model.compile(keras.optimizers.Adam(0.01), "mse")
    losses = model.fit(X, Y, epochs=10, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    assert (xielu.alpha_p.numpy() != start).all()
    assert xielu.beta.numpy() == 0.5

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(framework.numpy(loaded(X)), framework.numpy(model(X)))
    loaded.get_layer("xielu").reset_parameters()
    np.testing.assert_array_equal(loaded.get_layer("xielu").alpha_p.numpy(), start)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 2**-11), ("bfloat16", 2**-8)])
def test_mixed_precision_keeps_the_parameters_in_float32(dtype, tolerance):
    layer = generated.RANI(dtype=f"mixed_{dtype}")
    y = layer(X)
    assert (dtype_name(y), layer.alpha.dtype) == (dtype, "float32")
    expected = torch_cases.rani(torch.tensor(X).double())
    np.testing.assert_allclose(framework.numpy(y), expected, tolerance)


def test_a_mixed_precision_model_trains():
    layers = generated.RaGLU(4, 2, dtype="mixed_bfloat16"), generated.RANI(dtype="mixed_bfloat16")
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.Adam(0.02), "mse")
    losses = model.fit(X, Y, epochs=10, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    assert layers[1].lam.numpy() != np.float32(1.0507)


def test_layers_store_what_the_pytorch_modules_store():
    from symact import generated as in_torch

    for name in ("XIELU", "KAT", "Snake", "PolyReLU"):
        ours, theirs = (getattr(p, name)(num_groups=2) for p in (generated, in_torch))
        assert {w.name: w.numpy().tolist() for w in ours.weights} == {
            key: value.tolist() for key, value in theirs.state_dict().items()
        }
        assert [w.name for w in ours.trainable_weights] == list(dict(theirs.named_parameters()))
    assert not generated.RANI(learnable=False).trainable_weights


def test_groups_are_checked_when_a_model_is_built():
    with pytest.raises(ValueError, match="8 groups do not divide"):
        generated.KAT()(keras.Input((12,)))
    with pytest.raises(ValueError, match="size of axis 1 to be known"):
        generated.Snake(num_groups=2)(keras.Input((None, 4)))


def test_a_gated_layer_knows_its_output_shape():
    ready = generated.RaGLU(gate=keras.layers.Dense(1), val=keras.layers.Dense(2))
    for layer in (generated.RaGLU(out_features=2), ready):
        assert keras.layers.TimeDistributed(layer)(keras.Input((3, 4))).shape == (None, 3, 2)


def test_a_mask_passes_through_both_kinds_of_layer():
    masked = keras.layers.Masking()(keras.Input((None, 4)))
    assert generated.RaLU()(generated.RaGLU(4, 2)(masked))._keras_mask is not None


@only_on("jax")
def test_forward_mode_and_vmap():
    jax = framework.module
    x, exact = framework.array(X[0]), torch.tensor(X[0]).double()
    expected = torch.func.hessian(lambda x: torch_cases.rani(x).sum())(exact).diag()
    found = jax.vmap(jax.jacfwd(jax.jacfwd(generated.rani)))(x)
    assert_near(framework.numpy(found), expected, 1e-5)


@only_on("jax")
def test_backward_keeps_only_the_arguments():
    jax, x = framework.module, framework.array(X)
    _, backward = jax.vjp(generated.rani, x, framework.array([2.0]))
    assert sum(kept.size > 1 for kept in jax.tree.leaves(backward)) == 1


@only_on("tensorflow")
def test_unknown_shapes_and_tapes_outside_a_graph():
    tf = framework.module
    graph = tf.function(generated.raglu, input_signature=[tf.TensorSpec([None, None])] * 2)
    gate, val = tf.ones((1, 1)), tf.ones((2, 3))
    with tf.GradientTape() as outer:
        outer.watch(gate)
        (slope,) = framework.vjp(lambda gate: graph(gate, val), [gate], val)
    assert float(slope[0, 0]) == pytest.approx(6 * 0.75)
    assert float(outer.gradient(slope, gate)[0, 0]) == pytest.approx(6 * 0.5)


@only_on("tensorflow")
def test_export_as_a_saved_model(tmp_path):
    model = every_kind_of_use()
    model.export(str(tmp_path), verbose=False)
    loaded = framework.module.saved_model.load(str(tmp_path))
    assert_near(framework.numpy(loaded.serve(X)), framework.numpy(model(X)))
