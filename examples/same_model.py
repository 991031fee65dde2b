"""Train one small model from the same weights in PyTorch, MLX, and Keras on TensorFlow and JAX.

    python examples/same_model.py

Each framework runs in a process of its own, since Keras keeps the backend that it starts with.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

STEPS, RATE = 40, 0.1
X = np.random.default_rng(0).normal(size=(128, 8)).astype(np.float32)
Y = np.sin(X[:, :1]) + X[:, 1:2]


def in_torch(weights):
    """This one also chooses the starting weights, and saves them for the others."""
    import torch
    from safetensors.torch import save_file

    from symact.generated import RANI, XIELU, RaGLU

    torch.manual_seed(0)
    layers = RaGLU(8, 16), RANI(num_groups=4), torch.nn.Linear(16, 16), XIELU()
    model = torch.nn.Sequential(*layers, torch.nn.Linear(16, 1))
    save_file(model.state_dict(), weights)
    optimizer = torch.optim.SGD(model.parameters(), RATE)
    for _ in range(STEPS):
        loss = torch.nn.functional.mse_loss(model(torch.from_numpy(X)), torch.from_numpy(Y))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss.item()


def in_mlx(weights):
    import mlx.core as mx
    from mlx import nn, optimizers

    from symact.generated.mlx import RANI, XIELU, RaGLU

    layers = RaGLU(8, 16), RANI(num_groups=4), nn.Linear(16, 16), XIELU()
    model = nn.Sequential(*layers, nn.Linear(16, 1))
    model.load_weights([(f"layers.{key}", value) for key, value in mx.load(weights).items()])
    optimizer = optimizers.SGD(RATE)
    step = nn.value_and_grad(model, lambda: nn.losses.mse_loss(model(mx.array(X)), mx.array(Y)))
    for _ in range(STEPS):
        loss, gradients = step()
        optimizer.update(model, gradients)
        yield loss.item()


def in_keras(weights):
    import keras
    from safetensors.numpy import load_file

    from symact.generated.keras import RANI, XIELU, RaGLU

    layers = RaGLU(8, 16), RANI(num_groups=4), keras.layers.Dense(16), XIELU()
    model = keras.Sequential([keras.Input((8,)), *layers, keras.layers.Dense(1)])
    for key, value in load_file(weights).items():
        index, *path, name = key.split(".")
        layer = model.layers[int(index)].proj if path else model.layers[int(index)]
        if name == "weight":
            layer.kernel.assign(value.T)
        else:
            getattr(layer, name).assign(value)
    model.compile(keras.optimizers.SGD(RATE), "mse")
    return model.fit(X, Y, batch_size=len(X), epochs=STEPS, verbose=0).history["loss"]


TRAINERS = {"torch": in_torch, "mlx": in_mlx, "tensorflow": in_keras, "jax": in_keras}


def all_losses():
    """The loss at each step, by framework."""
    losses = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in TRAINERS:
            command = [sys.executable, __file__, name, Path(folder, "start.safetensors")]
            output = subprocess.check_output(command, env=os.environ | {"KERAS_BACKEND": name})
            losses[name] = json.loads(output)
    return losses


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(list(TRAINERS[sys.argv[1]](sys.argv[2]))))
    else:
        losses = all_losses()
        print("step" + "".join(f"{name:>12}" for name in losses))
        for step in (*range(0, STEPS, 5), STEPS - 1):
            print(f"{step:4}" + "".join(f"{run[step]:12.6f}" for run in losses.values()))
