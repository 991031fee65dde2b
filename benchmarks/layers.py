"""The RaGLU layer against cuBLAS followed by the compiled gate."""

from functools import partial

import torch

from symact.generated import RaGLU

from . import plain
from .timing import HALF, compiled, device_times, inference, training, wall_times

HEADING = """RaGLU layer, bfloat16: our µs, and the rival's time over ours

| M, K, N | Forward | Ratio | With host | Compiled | With backward | Ratio | With host | Compiled |
|---|---|---|---|---|---|---|---|---|"""
SHAPES = [
    (1, 768, 3072),
    (1, 4096, 14336),
    (16, 4096, 14336),
    (128, 768, 3072),
    (1024, 768, 3072),
    (2048, 2048, 5632),
    (4096, 768, 3072),
    (12000, 640, 2560),
    (16384, 768, 3072),
    (20000, 896, 3000),
    (16384, 1024, 4096),
    (50000, 192, 776),
    (65536, 256, 1024),
    (70000, 320, 1280),
    (8192, 2048, 8192),
    (8192, 4096, 14336),
]


def _gate(packed):
    return plain.raglu(*packed.chunk(2, -1))


def case(rows, depth, width):
    layer, gate = RaGLU(depth, width, **HALF), compiled(_gate)
    functions = (layer, lambda x: gate(layer.proj(x)), compiled(layer))
    x, grad = torch.randn(rows, depth, **HALF).requires_grad_(), torch.randn(rows, width, **HALF)
    modes = [
        [inference(function, x) for function in functions],
        [training(function, x, layer.parameters(), grad) for function in functions],
    ]
    for contenders in modes:
        first, *others = [contender()[0].float() for contender in contenders]
        assert all((other - first).norm() < 0.02 * first.norm() for other in others)

    def measure():
        cells = []
        for contenders in modes:
            ours, rival, inside = device_times(contenders)
            calls = max(4, min(32, int(8000 / ours)))
            ours_wall, rival_wall = wall_times(contenders[:2], calls=calls)
            ratios = rival / ours, rival_wall / ours_wall, rival / inside
            cells += [f"{ours:.1f}", *(f"{ratio:.2f}" for ratio in ratios)]
        return f"| {rows}, {depth}, {width} | {' | '.join(cells)} |"

    return measure


CASES = [partial(case, *shape) for shape in SHAPES]
