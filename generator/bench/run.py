"""Compiling the cases in parallel processes, then timing them one at a time."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from multiprocessing import get_context
from queue import SimpleQueue

import torch
from tqdm import tqdm

from . import worker
from .case import Case, Result


def affordable_workers(cases: Sequence[Case]) -> int:
    """One a core, as far as the GPU holds about ten tensors and a context for each."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if cases[0].device == "cpu":
        return min(cores or 1, 4)
    largest = max(case.elements * getattr(torch, case.dtype).itemsize for case in cases)
    return max(1, min(cores or 1, torch.cuda.mem_get_info()[0] // (10 * largest + 2**30)))


def measured(cases: Sequence[Case], workers: int) -> Iterator[Result]:
    """A case is timed by the process that compiled it, when all the compiling is over."""
    processes = [
        ProcessPoolExecutor(1, get_context("spawn"), worker.start)
        for _ in range(min(workers, len(cases)))
    ]
    idle: SimpleQueue[ProcessPoolExecutor] = SimpleQueue()
    for process in processes:
        idle.put(process)

    def prepare(number: int) -> ProcessPoolExecutor:
        process = idle.get()
        try:
            process.submit(worker.prepare, number, cases[number]).result()
        finally:
            idle.put(process)
        return process

    threads = ThreadPoolExecutor(len(processes))
    try:
        # The hardest first, so that no long compile is left to run alone at the end.
        order = sorted(range(len(cases)), key=lambda number: -cases[number].effort)
        owners = {number: threads.submit(prepare, number) for number in order}
        compiled = as_completed(owners.values())
        for owner in tqdm(compiled, "compiling", len(cases), leave=False, disable=None):
            owner.result()
        for number in range(len(cases)):
            yield owners[number].result().submit(worker.measure, number).result()
    finally:
        for executor in (threads, *processes):
            executor.shutdown(wait=False, cancel_futures=True)
