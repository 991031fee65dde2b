"""What the kernels compile to, and how they are planned at full size. No GPU is needed."""

import json
import os
import subprocess
import sys

import pytest
import torch

pytest.importorskip("triton")

import triton_targets

from symact.generated._runtime.triton.plans import Problem
from symact.generated._specs import SPECS
from symact.generated._triton import kat


@pytest.mark.parametrize("target", [("cuda", "80"), ("cuda", "90"), ("hip", "gfx942")], ids=str)
def test_ahead_of_time_with_wide_loads_and_no_atomics(target):
    environment = {k: v for k, v in os.environ.items() if k != "TRITON_INTERPRET"}
    command = [sys.executable, triton_targets.__file__, *target]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert list(report) == list(triton_targets.CASES)
    for label, accesses in report.items():
        assert any(access.endswith(("v4.b32", "v2.b64", "dwordx4")) for access in accesses), label
        assert not any("atom" in a or a.startswith("red.") for a in accesses), label


def backward_of(name, shape, dim, groups, needed=True):
    """The plan for bfloat16 tensors that hold no memory."""
    spec = SPECS[name]
    x = torch.empty(shape, dtype=torch.bfloat16, device="meta")
    parameters = [x.new_empty(1 if p.shared else groups, p.size) for p in spec.parameters]
    problem = Problem(spec, kat, [x], parameters, (), dim, groups)
    return problem.backward(x, [x], (), [True] + [needed] * len(parameters))


@pytest.mark.parametrize("name", ["rani", "kat", "rational_c"])
@pytest.mark.parametrize(
    ("shape", "dim"), [((16, 1024, 8192), 2), ((128, 197, 768), 2), ((64, 96, 56, 56), 1)]
)
def test_scratch_is_under_two_percent_of_the_input(name, shape, dim):
    for groups in (1, 8, shape[dim] // 4, shape[dim]):
        scratch = backward_of(name, shape, dim, groups)[2]
        assert scratch.nbytes < 0.02 * 2 * torch.Size(shape).numel(), groups


def test_frozen_parameters_cost_no_reduction():
    assert backward_of("kat", (64, 768), 1, 8, needed=False)[1:] == (None, None)


def test_sizes_are_not_compiled_in():
    def constants(shape):
        main, finish, _ = backward_of("kat", shape, 1, 8)
        walk, _, *constexprs = main.fixed
        return len(walk.sizes), constexprs, finish.fixed[1]

    assert constants((7, 768)) == constants((16, 1024)) == constants((16384, 11008))
