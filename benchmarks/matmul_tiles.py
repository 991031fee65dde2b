"""The fused matrix product with each choice of tiles, against our own unfused path."""

import random
from functools import partial

import torch
import torch.nn.functional as F

from symact import generated
from symact.generated._runtime.torch.formula import formula_named
from symact.generated._runtime.torch.fusion import tiles_for
from symact.generated._runtime.triton.matmul import Product
from symact.generated._runtime.triton.matmul_rule import NARROW, WIDE

from .timing import HALF, device_times

CHOICES = [NARROW, WIDE]
HEADING = f"""Linear and activation, bfloat16: unfused µs, and that over each fused time (* chosen)

| Activation | Saves | M, K, N | Unfused | {" | ".join(str(tuple(tiles)) for tiles in CHOICES)} |
|{"---|" * (4 + len(CHOICES))}"""
SHAPES = [
    (16384, 768, 3072), (65536, 256, 1024), (1400, 768, 3072), (2900, 768, 3072),
    (20000, 896, 3000), (20000, 896, 3024), (20000, 896, 2976), (16384, 776, 3072),
    (16384, 784, 3072), (16384, 800, 3072), (50000, 200, 784), (50000, 384, 160),
    (2000000, 16, 64), (600, 1024, 8192), (300, 512, 16384), (16384, 1280, 5120),
    (8192, 1536, 6144), (3000, 2048, 5632), (8192, 2560, 6912), (4096, 3072, 8192),
]  # fmt: skip


def contenders(name, saves, rows, depth, width):
    formula = formula_named(name)
    inputs = len(formula.spec.inputs)
    activation = getattr(generated, name + "_packed" * (inputs == 2))
    x, bias = torch.randn(rows, depth, **HALF), torch.randn(inputs * width, **HALF)
    weight = torch.randn(inputs * width, depth, **HALF) / depth**0.5
    out = x.new_empty(rows, width)
    saved = [x.new_empty(rows, inputs * width)] if saves else []
    fused = [Product(formula, x, weight, bias, out, saved, (), (), 1, t).run for t in CHOICES]
    return lambda: activation(F.linear(x, weight, bias)), fused, out


def case(name, saves, *shape):
    unfused, fused, out = contenders(name, saves, *shape)
    expected = unfused().float()
    # In a different order in each process, so that they share what they compile.
    for run in random.SystemRandom().sample(fused, len(fused)):
        out.fill_(torch.nan)
        run()
        assert (out - expected).norm() < 0.01 * expected.norm(), run.__self__.tiles

    def measure():
        unfused, fused, out = contenders(name, saves, *shape)
        base, *times = device_times([unfused, *fused], passes=1)
        x, inputs = fused[0].__self__.x, len(formula_named(name).spec.inputs)
        chosen = tiles_for(x, x.dtype, shape[2], inputs, saves, False)
        cells = [
            f"{base / t:.2f}{'*' * (c == chosen)}" for c, t in zip(CHOICES, times, strict=True)
        ]
        sizes = ", ".join(map(str, shape))
        return f"| {name} | {saves} | {sizes} | {base:.1f} | {' | '.join(cells)} |"

    return measure


KINDS = [("raglu", False), ("raglu", True), ("relu2", True)]
CASES = [partial(case, *kind, *shape) for kind in KINDS for shape in SHAPES]
CASES += [partial(case, "geglu", saves, *SHAPES[i]) for saves in (False, True) for i in (0, 1, 16)]
