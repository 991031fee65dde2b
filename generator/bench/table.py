"""Results as lines of a table."""

from collections.abc import Iterator, Sequence

from .case import COMPILED, EAGER, FLOOR, OURS, Case, Result

_FIGURES = (FLOOR, EAGER, COMPILED, OURS, "/floor", "speedup")


def label(case: Case) -> str:
    return case.name + (f", {case.groups} groups" if case.groups > 1 else "")


def heading(case: Case, width: int) -> str:
    what = "host time a call" if case.on_host else "forward plus backward"
    title = f"{case.dtype}, {' x '.join(map(str, case.shape))}: {what}, in microseconds"
    return f"\n{title}\n{_line('', width, _FIGURES, 'others; the best compiled form')}"


def lines(result: Result, width: int) -> Iterator[str]:
    times, best = result.times, result.best_compiled
    floor, ours, compiled = times.get(FLOOR), times.get(OURS), times.get(best or "")
    figures = [f"{t:,.1f}" if t else "-" for t in (floor, times.get(EAGER), compiled, ours)]
    figures += [f"{a / b:.2f}" if a and b else "-" for a, b in ((ours, floor), (compiled, ours))]
    notes = [
        f"{name} {time:,.1f}"
        for name, time in times.items()
        if name not in (FLOOR, EAGER, OURS) and not name.startswith(COMPILED)
    ]
    notes += [best.removeprefix(f"{COMPILED} ")] if best else []
    yield _line(label(result.case), width, figures, "; ".join(notes))
    for name, reason in result.failures.items():
        yield f"  {name} failed: {reason}"


def _line(name: str, width: int, figures: Sequence[str], notes: str) -> str:
    return f"{name:{width}}{''.join(f' {figure:>9}' for figure in figures)}  {notes}".rstrip()
