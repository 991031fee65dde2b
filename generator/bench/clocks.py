"""Microseconds a step, as the median over rounds in which the contenders take turns."""

from collections.abc import Callable, Mapping
from statistics import median
from time import perf_counter

import torch

Step = Callable[[], object]
# Runs a step some number of times, and gives the seconds that each took.
_Stopwatch = Callable[[int], float]


def wall_times(steps: Mapping[str, Step], settle: Step = lambda: None) -> dict[str, float]:
    """The host's time. `settle` runs off the clock, so that no contender inherits a queue."""

    def stopwatch(step: Step) -> _Stopwatch:
        def run(count: int) -> float:
            settle()
            start = perf_counter()
            for _ in range(count):
                step()
            return (perf_counter() - start) / count

        return run

    return _in_turns({name: stopwatch(step) for name, step in steps.items()}, rounds=25)


def device_times(steps: Mapping[str, Step], per_graph: int) -> dict[str, float]:
    """The GPU's time, by replaying a CUDA graph. The current stream must not be the default."""
    # With one pool, the contenders write to the same addresses.
    pool = torch.cuda.graph_pool_handle()

    def stopwatch(step: Step) -> _Stopwatch:
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(pool)
        try:
            for _ in range(per_graph):
                step()
        finally:
            graph.capture_end()

        def run(count: int) -> float:
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            graph.replay()  # the timed replays queue up behind this one
            start.record()
            for _ in range(count):
                graph.replay()
            end.record()
            end.synchronize()
            return start.elapsed_time(end) / 1e3 / count

        return run

    times = _in_turns({name: stopwatch(step) for name, step in steps.items()}, rounds=7)
    return {name: time / per_graph for name, time in times.items()}


def _in_turns(stopwatches: Mapping[str, _Stopwatch], rounds: int) -> dict[str, float]:
    turn_seconds = 0.003
    first = {name: run(1) for name, run in stopwatches.items()}
    samples: dict[str, list[float]] = {name: [] for name in stopwatches}
    for done in range(rounds):
        for name, run in stopwatches.items():
            # A very slow contender is far from the others, and needs fewer turns.
            if done < 3 or first[name] < 5 * median(first.values()):
                samples[name].append(run(max(1, round(turn_seconds / first[name]))))
    return {name: 1e6 * median(times) for name, times in samples.items()}
