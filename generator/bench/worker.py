"""What a worker process does: compile its cases while others do, and later time them alone."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import torch
from torch import Tensor

from .case import FLOOR, LIGER, Case, Result
from .clocks import Step, device_times, wall_times
from .contenders import Contender, contenders, operands, spec_of

CHAIN = 16
# Below this, the gap between two replays of a graph would count.
_SMALL = 2**25

_prepared: dict[int, tuple[dict[str, Contender], Result]] = {}


def start() -> None:
    # The workers are the parallelism; Inductor would start a pool of its own in each.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"


def prepare(number: int, case: Case) -> None:
    """Run each contender once, which compiles it."""
    working, result = {}, Result(case)
    tensors, grad = operands(case)
    for name, contender in contenders(case).items():
        try:
            _step(case, contender, tensors, grad)
            working[name] = contender
        except Exception as error:  # no C++ compiler, say: the other figures still stand
            summary = str(error).strip().partition("\n")[0]
            result.failures[name] = f"{type(error).__name__}: {summary}"
    _prepared[number] = working, result
    del tensors, grad
    torch.cuda.empty_cache()


def measure(number: int) -> Result:
    working, result = _prepared.pop(number)
    with _side_stream(result.case):
        result.times = _times(result.case, working)
    torch.cuda.empty_cache()
    return result


def _side_stream(case: Case) -> AbstractContextManager[object]:
    """A CUDA graph cannot be captured on the default stream."""
    if case.device == "cpu" or case.on_host:
        return nullcontext()
    return torch.cuda.stream(torch.cuda.Stream())


def _times(case: Case, working: dict[str, Contender]) -> dict[str, float]:
    tensors, grad = operands(case)
    steps: dict[str, Step] = {}
    for name, contender in working.items():
        # Liger's backward overwrites its inputs, so it gets its own.
        own = operands(case)[0] if name == LIGER else tensors
        steps[name] = partial(_step, case, contender, own, grad)
    if case.on_host:
        times = wall_times(steps, torch.cuda.synchronize)
        return {name: time / CHAIN for name, time in times.items()}
    steps[FLOOR] = partial(torch.neg, tensors[0].detach(), out=torch.empty_like(grad))
    if case.device == "cpu":
        times = wall_times(steps)
    else:
        times = device_times(steps, per_graph=4 if case.elements < _SMALL else 1)
    # Negation makes two passes. Each input is read twice and its gradient written; the output is
    # written and its gradient read.
    times[FLOOR] *= (3 * len(spec_of(case).inputs) + 2) / 2
    return times


def _step(case: Case, contender: Contender, tensors: Sequence[Tensor], grad: Tensor) -> None:
    y, *others = tensors
    for _ in range(CHAIN if case.on_host else 1):
        y = contender(y, *others)
    torch.autograd.grad(y, [t for t in tensors if t.requires_grad], grad, allow_unused=True)
