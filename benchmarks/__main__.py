"""Run suites of cases: all processes compile at once, then take turns on the quiet GPU."""

import argparse
import multiprocessing
import os
import sys
import traceback
from importlib import import_module
from itertools import groupby

import torch

SUITES = ("gpt2", "blocks", "layers", "matmul_tiles")


def work(cases, taken, ready, turn, lines):
    """A case compiles what it needs, and returns a function that measures and gives a line."""

    def attempt(index, step):
        try:
            return step()
        except Exception:
            lines.put((index, f"FAILED {cases[index][1].args}\n{traceback.format_exc()}"))
        finally:
            torch.cuda.empty_cache()

    prepared = []
    while True:
        with taken.get_lock():
            index, taken.value = taken.value, taken.value + 1
        if index >= len(cases):
            break
        if measure := attempt(index, cases[index][1]):
            prepared.append((index, measure))
    ready.wait()
    with turn:
        while prepared:
            index, measure = prepared.pop()
            if line := attempt(index, measure):
                lines.put((index, line))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--processes", type=int, default=min(os.cpu_count(), 15))
    arguments = parser.parse_args()
    suites = [import_module(f"benchmarks.{name}") for name in arguments.suites]
    cases = [(suite, case) for suite in suites for case in suite.CASES]

    context, count = multiprocessing.get_context("fork"), arguments.processes
    lines = context.Queue()
    shared = (cases, context.Value("i"), context.Barrier(count), context.Lock(), lines)
    for _ in range(count):
        context.Process(target=work, args=shared, daemon=True).start()
    found = {}
    for _ in cases:
        index, found[index] = lines.get(timeout=1800)
        print(found[index], file=sys.stderr, flush=True)

    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    for suite, indices in groupby(sorted(found), key=lambda index: cases[index][0]):
        print(f"\n{suite.HEADING}", *(found[index] for index in indices), sep="\n")
    return any(line.startswith("FAILED") for line in found.values())


if __name__ == "__main__":
    sys.exit(main())
