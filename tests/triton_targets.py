"""Compile kernels for one GPU without running them: `python triton_targets.py cuda 90`.

This is a script, since a process that has chosen Triton's interpreter cannot compile.
"""

import json
import re
import sys
from importlib import import_module

import torch
import triton
from triton.backends.compiler import GPUTarget

from symact.generated._runtime.triton.plans import Problem
from symact.generated._specs import SPECS


def calls(name, dtype, groups=1, split=None, shape=(64, 768)):
    """The forward call, the backward call and, if there are sums, the call that ends them."""
    spec = SPECS[name]

    def new():
        if split:
            return split(torch.empty(shape[0], 2 * shape[1], dtype=dtype))
        return [torch.empty(shape, dtype=dtype) for _ in spec.inputs]

    parameters = [torch.empty(1 if p.shared else groups, p.size) for p in spec.parameters]
    maths = import_module(f"symact.generated._triton.{name}")
    settings = [setting.default[0] for setting in spec.settings]
    problem = Problem(spec, maths, new(), parameters, settings, 1, groups)
    y, needed = torch.empty(shape, dtype=dtype), [True] * len(spec.arguments)
    return [
        call for call in (problem.forward(y), *problem.backward(y, new(), (), needed)[:2]) if call
    ]


CASES = {
    "packed": ("raglu", torch.bfloat16, 1, lambda x: x.chunk(2, 1)),
    "interleaved": ("clamped_swiglu", torch.float32, 1, lambda x: (x[:, ::2], x[:, 1::2])),
    "groups": ("kat", torch.bfloat16, 8),
    "channels": ("snake", torch.float16, 768),
    "float64": ("xielu", torch.float64),
    "setting": ("squareplus", torch.float32),
}

if __name__ == "__main__":
    backend, arch = sys.argv[1:]
    target = GPUTarget("cuda", int(arch), 32) if backend == "cuda" else GPUTarget("hip", arch, 64)
    report = {}
    for label, case in CASES.items():
        kernels = []
        for call in calls(*case):
            warps = call.options["num_warps"] * 32 // target.warp_size
            kernels.append(
                triton.compile(call.source(), target, {**call.options, "num_warps": warps})
            )
        code = "".join(kernel.asm["ptx" if backend == "cuda" else "amdgcn"] for kernel in kernels)
        report[label] = sorted(
            set(re.findall(r"\b(?:(?:ld|st)\.global|global_load|\w*atom|red\.)\S*", code))
        )
    print(json.dumps(report))
