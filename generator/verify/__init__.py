"""Judging generated code against the numerical contract, with mpmath on the formula as typed."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from types import ModuleType, SimpleNamespace

import numpy as np
from tqdm import tqdm

from ..definition import Definition
from ..errors import SymactError
from ..model import Activation, Preset
from ..notebook import build
from ..stages.define import define
from .as_typed import as_typed
from .contract import FORMATS
from .frameworks import Torch, check_installed, driving, installed
from .graph import Graph
from .report import Finding, Report
from .sweeps import FULL, Sweeps
from .trials import Trial

__all__ = ["FULL", "Finding", "Report", "installed", "verify"]


def verify(
    definition: Definition,
    backends: Sequence[str] = ("torch",),
    *,
    points: int = FULL,
    dtypes: Sequence[str] = tuple(FORMATS),
    second: bool = True,
    package: ModuleType | None = None,
    compare: bool = False,
    progress: bool = False,
) -> Report:
    """Run a definition's generated code on each backend, and report the worst errors.

    Args:
        points: the size of each type's sweep. `FULL` holds every 16-bit number.
        second: judge the second derivatives too.
        package: the generated package. By default it is built from the definition.
        compare: also judge the formula as typed, run in PyTorch.
        progress: show a bar on a terminal, if the run is long.
    """
    check_installed(backends)
    if points < 16 or not dtypes or not set(dtypes) <= set(FORMATS):
        raise SymactError(f"verify takes 16 or more points, and some of {', '.join(FORMATS)}")
    package = package or build(definition, backends=backends)
    activation = _with_presets(define(definition), package)
    plain = Torch("as typed", SimpleNamespace(**{activation.name: as_typed(activation)}))
    plan = [(FORMATS[name], order) for name in dtypes for order in (False, True)[: 1 + second]]
    plan = [(form, is_second) for form, is_second in plan if not (is_second and form.is_half)]
    findings: list[Finding] = []
    typed: list[Finding] = []
    judged = undecided = 0
    steps = len(plan) * (1 + len(backends))
    quiet = None if progress else True
    bar = tqdm(total=steps, desc=activation.name, disable=quiet, delay=1, leave=False)
    with bar, np.errstate(all="ignore"):
        graph = Graph(activation)
        maker = Sweeps(graph)
        for form, is_second in plan:
            if is_second:
                sweeps = maker.moderate(form, max(points // 64, 32))
            else:  # most float64 points need mpmath, so there are fewer
                sweeps = maker.whole_range(form, points // 4 if form.digits > 24 else points)
            if not sweeps:
                continue
            trial = Trial(graph, form, sweeps, is_second)
            judged += trial.reference.size
            undecided += trial.reference.undecided
            typed += trial.judge(plain) if compare else []
            bar.update()
            for backend in backends:
                with driving(backend, package) as framework:
                    findings += trial.judge(framework)
                bar.update()
    return Report(activation.name, tuple(findings), tuple(typed), judged, undecided)


def _with_presets(activation: Activation, package: ModuleType) -> Activation:
    """The package also has the presets that were solved for while it was generated."""
    specs = import_module("._specs", package.__name__).SPECS
    if activation.name not in specs:
        raise SymactError(f"{package.__name__} has no {activation.name}", "generate it again")
    presets = specs[activation.name].presets.items()
    return replace(activation, presets=tuple(Preset(n, tuple(v.items())) for n, v in presets))
