"""The blocks, and our activation inside a compiled MLP, against the compiled plain MLP."""

from functools import partial

import torch

from . import plain
from .timing import HALF, compiled, device_times, training

HEADING = """MLP, forward + backward, bfloat16: µs or time over the rival's (tensors kept)

| Activation | M, K, N | Plain, compiled | Block | Block, compiled | Our activation, compiled |
|---|---|---|---|---|---|"""
NAMED, LARGE = (16384, 768, 3072), (8192, 4096, 14336)
OTHERS = [(50000, 256, 1024), (2048, 1024, 4096), (8192, 2048, 5632)]


def _kept(function, x, size):
    """Counts what backward keeps, in units of `size` elements."""
    storages = {}

    def keep(tensor):
        storage = tensor.untyped_storage()
        if storage.nbytes() % (size * tensor.element_size()) == 0:
            storages[storage.data_ptr()] = storage.nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        function(x)
    return sum(storages.values()) // (size * x.element_size())


def case(name, rows, depth, width):
    block = plain.block(name, depth, width, **HALF)
    rival, ours = (plain.OrdinaryMLP(block, name, is_plain) for is_plain in (True, False))
    functions = (compiled(rival), block, compiled(block), compiled(ours))
    x, grad = torch.randn(rows, depth, **HALF).requires_grad_(), torch.randn(rows, depth, **HALF)
    contenders = [training(function, x, block.parameters(), grad) for function in functions]
    expected, *others = [contender()[0].float() for contender in contenders]
    assert all((found - expected).norm() < 0.03 * expected.norm() for found in others)
    kept = [_kept(function, x, rows * width) for function in functions]

    def measure():
        times = device_times(contenders)
        cells = [f"{times[0]:.0f}", *(f"{time / times[0]:.3f}" for time in times[1:])]
        cells = [f"{cell} ({count})" for cell, count in zip(cells, kept, strict=True)]
        return f"| {name} | {rows}, {depth}, {width} | {' | '.join(cells)} |"

    return measure


CASES = [partial(case, name, *NAMED) for name in plain.FORMULAS]
CASES += [partial(case, name, *shape) for shape in [*OTHERS, LARGE] for name in ("swiglu", "relu2")]
