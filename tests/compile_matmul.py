"""Compile the fused matrix product for Hopper, with no GPU, and check that it would fit one."""

import torch
import triton
from triton.backends.compiler import GPUTarget

from symact.generated._runtime.torch.formula import formula_named
from symact.generated._runtime.triton import matmul_rule
from symact.generated._runtime.triton.matmul import Product

# Of a multiprocessor's shared memory, the driver keeps a kilobyte for each program.
SHARED, RESERVED = 228 * 1024, 1024


def compiled(name, inputs, tiles, saves, groups=1):
    formula = formula_named(name)
    x, out = torch.empty(2, 256, 256, dtype=torch.bfloat16)
    weight = x.repeat(inputs, 1)
    bias, saved = (weight[:, 0].clone(), [out] * inputs) if saves else (None, [])
    parameters = [torch.empty(groups, argument.size) for argument in formula.spec.parameters]
    settings = [argument.default[0] for argument in formula.spec.settings]
    call = Product(formula, x, weight, bias, out, saved, parameters, settings, groups, tiles).call()
    return triton.compile(call.source(), GPUTarget("cuda", 90, 32), dict(call.options))


if __name__ == "__main__":
    every = [value for value in vars(matmul_rule).values() if isinstance(value, matmul_rule.Tiles)]
    cases = [("raglu", 2, tiles, True) for tiles in every]
    cases += [("isrlu", 2, every[0], False), ("rani", 1, every[-1], True, 8)]
    for case in cases:
        kernel, tiles = compiled(*case), case[2]
        assert "wgmma.mma_async" in kernel.asm["ptx"], case
        assert "cp.async.bulk.tensor" in kernel.asm["ptx"], case
        assert (kernel.metadata.shared + RESERVED) * tiles.programs_per_processor <= SHARED, case
