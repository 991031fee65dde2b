"""Our MLX functions beside `mx.compile` of the formula as typed.

    python benchmarks/mlx_speed.py [NAME ...]

Each cell is our time over the formula's, then our time. Times are the process's CPU time, so
this is for the CPU device.
"""

import sys
import time
from functools import partial

import mlx.core as mx
from as_typed import as_typed

from symact.generated import mlx as generated
from symact.source import find, load
from symact.stages.define import define

SHAPES = {"1K": (4, 256), "1M": (1024, 1024)}


def contenders(activation):
    """Ours and the formula as functions of the inputs and parameters, and those parameters."""
    declared = [a for a in activation.arguments if a.kind == "parameter"]
    count = len(activation.inputs)

    def typed(*arrays):
        values = activation.values() | dict(zip(activation.inputs, arrays, strict=False))
        for a, array in zip(declared, arrays[count:], strict=True):
            values |= {
                symbol: array[k] if a.vector else array for k, symbol in enumerate(a.symbols)
            }
        return as_typed(activation.formula, values, mx)

    parameters = [mx.array(a.default if a.vector else a.default[0]) for a in declared]
    return getattr(generated, activation.name), mx.compile(typed), parameters


def both_passes(function, gradient, *arrays):
    return mx.vjp(function, list(arrays), [gradient])


def fastest(calls, repeats, rounds=9):
    """Seconds per call: the best of several interleaved rounds."""
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            start = time.process_time()
            for _ in range(repeats):
                mx.eval(call())
            best[i] = min(best[i], (time.process_time() - start) / repeats)
    return best


def main(names):
    modes = ("forward", "both, compiled", "both, not compiled")
    print("| | " + " | ".join(f"{mode}, {size}" for mode in modes for size in SHAPES) + " |")
    print("|---" * (1 + len(modes) * len(SHAPES)) + "|")
    for activation in map(define, map(find, names) if names else load()):
        *functions, parameters = contenders(activation)
        trained = [partial(both_passes, function) for function in functions]
        cells = []
        for runs in (functions, [mx.compile(run) for run in trained], trained):
            for size, shape in SHAPES.items():
                count = len(activation.inputs) + (runs is not functions)
                arrays = [2 * mx.random.normal(shape) for _ in range(count)] + parameters
                calls = [partial(run, *arrays) for run in runs]
                ours, typed = fastest(calls, *((40, 9) if size == "1K" else (1, 4)))
                cells.append(f"{ours / typed:.2f}x, {ours * 1e6:,.0f} µs")
        print(f"| {activation.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
