"""Our MLX or Keras functions beside the formula as typed, under that framework's compiler.

    python benchmarks/frameworks.py {mlx,jax,tensorflow} [NAME ...]

Each cell is our time over the formula's, then our time, in float32. "Both" is forward and backward.
Times are the process's CPU time, so this is for the CPU device.
"""

import os
import sys
import time
from functools import partial
from importlib import import_module

import numpy as np
from as_typed import as_typed

from symact.source import find, load
from symact.stages.define import define

SHAPES = {"1K": (4, 256), "1M": (1024, 1024)}


class MLX:
    def __init__(self):
        self.ops, self.generated = import_module("mlx.core"), import_module("symact.generated.mlx")
        self.array, self.wait, self.compile = self.ops.array, self.ops.eval, self.ops.compile

    def both(self, function, gradient, *arrays):
        return self.ops.vjp(function, list(arrays), [gradient])

    def modes(self, ours, typed):
        # Ours compiles itself. Neither is fused under a gradient that is not itself compiled.
        both = [partial(self.both, function) for function in (ours, self.compile(typed))]
        return {
            "forward": [ours, self.compile(typed)],
            "both": list(map(self.compile, both)),
            "both, step not compiled": both,
        }


class Keras:
    def __init__(self, backend):
        os.environ["KERAS_BACKEND"] = backend
        self.host, self.ops = import_module(backend), import_module("keras").ops
        self.generated = import_module("symact.generated.keras")
        self.array = self.ops.convert_to_tensor

    def modes(self, *functions):
        return {
            "forward": list(map(self.compile, functions)),
            "both": [self.compile(partial(self.both, function)) for function in functions],
        }


class Jax(Keras):
    def compile(self, function):
        return self.host.jit(function)

    def wait(self, results):
        self.host.block_until_ready(results)

    def both(self, function, gradient, *arrays):
        y, backward = self.host.vjp(function, *arrays)
        return y, backward(gradient)


class TensorFlow(Keras):
    def compile(self, function):
        return self.host.function(function, autograph=False)

    def wait(self, results):
        """On CPU a call returns when it is done."""

    def both(self, function, gradient, *arrays):
        with self.host.GradientTape() as tape:
            tape.watch(arrays)
            y = function(*arrays)
        return y, tape.gradient(y, arrays, gradient)


FRAMEWORKS = {
    "mlx": MLX,
    "jax": partial(Jax, "jax"),
    "tensorflow": partial(TensorFlow, "tensorflow"),
}


def fastest(calls, wait, repeats, rounds):
    """Seconds per call: the best of several interleaved rounds."""
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            start = time.process_time()
            for _ in range(repeats):
                wait(call())
            best[i] = min(best[i], (time.process_time() - start) / repeats)
    return best


def row(framework, activation):
    declared = [a for a in activation.arguments if a.kind == "parameter"]
    count = len(activation.inputs)

    def typed(*arrays):
        values = activation.values() | dict(zip(activation.inputs, arrays, strict=False))
        for a, array in zip(declared, arrays[count:], strict=True):
            values |= {s: array[k] if a.vector else array for k, s in enumerate(a.symbols)}
        return as_typed(activation.formula, values, framework.ops)

    random, cells = np.random.default_rng(0), {}
    parameters = [framework.array(list(a.default) if a.vector else a.default[0]) for a in declared]
    for mode, runs in framework.modes(getattr(framework.generated, activation.name), typed).items():
        for size, shape in SHAPES.items():
            drawn = 2 * random.standard_normal((count + (mode != "forward"), *shape), np.float32)
            calls = [partial(run, *map(framework.array, drawn), *parameters) for run in runs]
            ours, theirs = fastest(calls, framework.wait, *((40, 9) if size == "1K" else (1, 5)))
            cells[f"{mode}, {size}"] = f"{ours / theirs:.2f}x, {ours * 1e6:,.0f} µs"
    return cells


def main(name, *names):
    framework = FRAMEWORKS[name]()
    for i, activation in enumerate(map(define, map(find, names) if names else load())):
        cells = row(framework, activation)
        if i == 0:
            print(f"| | {' | '.join(cells)} |\n{'|---' * (1 + len(cells))}|")
        print(f"| {activation.name} | {' | '.join(cells.values())} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
