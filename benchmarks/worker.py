"""One process's share of the cases."""

import traceback
from importlib import import_module

import torch


def cases_of(names):
    suites = [import_module(f"{__package__}.{name}") for name in names]
    return [(suite, case) for suite in suites for case in suite.CASES]


def work(names, taken, ready, turn, lines):
    """A case compiles what it needs, and returns a function that measures and gives a line."""
    cases = cases_of(names)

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
