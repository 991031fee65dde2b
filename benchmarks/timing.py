"""Timing several contenders in turns, so that a GPU that heats up slows them all alike."""

import random
import time
from functools import cache
from statistics import median

import torch
import torch._inductor.config

from symact.bench import clocks

DEVICE = "cuda"
HALF = {"device": DEVICE, "dtype": torch.bfloat16}

# Each process compiles many shapes, and has one core to do it on.
torch._dynamo.config.recompile_limit = 256
torch._inductor.config.compile_threads = 1


def compiled(function):
    return torch.compile(function, fullgraph=True, dynamic=False)


def inference(function, x):
    return torch.no_grad()(lambda: function(x))


def training(function, x, parameters, grad):
    leaves = [x, *parameters]
    return lambda: torch.autograd.grad(function(x), leaves, grad)


def device_times(contenders, passes=3):
    """Microseconds a call, from CUDA graphs. The order changes between passes."""
    steps, found = list(enumerate(contenders)), []
    torch.cuda.synchronize()
    with torch.cuda.stream(_stream()):
        for contender in contenders:
            contender()
        (estimate,) = wall_times(contenders[:1], rounds=1, calls=2)
        calls = max(1, min(16, round(1000 / estimate)))
        for _ in range(passes):
            found.append(clocks.device_times(dict(random.sample(steps, len(steps))), calls))
    torch.cuda.synchronize()
    return [median(times[i] for times in found) for i, _ in steps]


def wall_times(contenders, rounds=7, calls=16):
    """Microseconds a call in an ordinary loop, where the slower of host and device counts."""
    times = [[] for _ in contenders]
    for _ in range(rounds):
        for each, contender in random.sample([*zip(times, contenders, strict=True)], len(times)):
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(calls):
                contender()
            torch.cuda.synchronize()
            each.append((time.perf_counter() - start) / calls * 1e6)
    return [median(each) for each in times]


@cache
def _stream():
    return torch.cuda.Stream()
