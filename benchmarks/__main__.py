"""Run suites of cases: all processes compile at once, then take turns on the quiet GPU."""

import argparse
import multiprocessing
import os
import sys
from itertools import groupby

import torch

from .worker import cases_of, work

SUITES = ("gpt2", "blocks", "layers", "matmul_tiles")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--processes", type=int, default=min(os.cpu_count(), 15))
    arguments = parser.parse_args()

    context, count = multiprocessing.get_context("spawn"), arguments.processes
    lines = context.Queue()
    shared = (arguments.suites, context.Value("i"), context.Barrier(count), context.Lock(), lines)
    for _ in range(count):
        context.Process(target=work, args=shared, daemon=True).start()
    cases, found = cases_of(arguments.suites), {}
    for _ in cases:
        index, found[index] = lines.get(timeout=1800)
        print(found[index], file=sys.stderr, flush=True)

    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    for suite, indices in groupby(sorted(found), key=lambda index: cases[index][0]):
        print(f"\n{suite.HEADING}", *(found[index] for index in indices), sep="\n")
    return any(line.startswith("FAILED") for line in found.values())


if __name__ == "__main__":
    sys.exit(main())
