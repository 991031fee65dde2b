"""`symact bench`."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import torch

from ..backends import BACKENDS
from ..bench import table
from ..bench.case import OURS, Case
from ..bench.plain import spellings
from ..bench.run import affordable_workers, measured
from ..definition import Definition
from ..errors import SymactError
from ..model import Activation
from ..notebook import build
from ..source import find, load
from ..stages.define import define
from .options import add_source, comma_separated

DTYPES = ("float16", "bfloat16", "float32", "float64")
_SHAPES = {"cuda": (16, 1024, 8192), "cpu": (4, 64, 1024)}
_DTYPES = {"cuda": "bfloat16", "cpu": "float32"}
_MODES = {"cuda": ("default", "max-autotune-no-cudagraphs"), "cpu": ("default",)}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every activation")
    add_source(parser)
    parser.add_argument(
        "--shape", type=_shape, action="append", help="such as 128,197,768; may be repeated"
    )
    parser.add_argument("--dtype", type=comma_separated, help=f"some of {','.join(DTYPES)}")
    parser.add_argument(
        "--groups", type=_groups, help="a number, or 'channels' (default: the definition's)"
    )
    parser.add_argument("--dim", type=int, help="the grouped axis (default: the definition's)")
    parser.add_argument("--device", choices=_SHAPES, help="default: cuda, if there is a GPU")
    parser.add_argument("--no-host", action="store_true", help="skip the GPU call's host time")
    parser.add_argument("--jobs", type=_positive, help="how many processes compile at once")


def run(arguments: Namespace) -> int:
    cases = cases_for(arguments)
    on_gpu = cases[0].device == "cuda"
    hardware = torch.cuda.get_device_name() if on_gpu else f"CPU, {torch.get_num_threads()} threads"
    print(f"{hardware}, torch {torch.__version__}", flush=True)
    width, heading, status = max(len(table.label(case)) for case in cases), "", 0
    for result in measured(cases, arguments.jobs or affordable_workers(cases)):
        if heading != table.heading(result.case, width):
            print(heading := table.heading(result.case, width))
        print(*table.lines(result, width), sep="\n", flush=True)
        status |= OURS in result.failures
    return status


def cases_for(arguments: Namespace) -> list[Case]:
    device = arguments.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        raise SymactError("PyTorch sees no GPU", "use --device cpu")
    dtypes = arguments.dtype or [_DTYPES[device]]
    if unknown := [dtype for dtype in dtypes if dtype not in DTYPES]:
        raise SymactError(f"there is no dtype {unknown[0]!r}", f"choose from {', '.join(DTYPES)}")
    source = arguments.source
    definitions = list(dict.fromkeys(find(name, source) for name in arguments.names)) or load(
        source
    )
    activations = sorted(map(define, definitions), key=lambda activation: activation.name)
    package, folder = _package(definitions, source)
    plain = {activation.name: spellings(activation) for activation in activations}

    cases = []
    for shape, dtype, a in product(arguments.shape or [_SHAPES[device]], dtypes, activations):
        case = Case(package, folder, a.name, plain[a.name], shape, dtype, device)
        cases.append(_grouped(replace(case, modes=_MODES[device]), a, arguments))
    if device == "cuda" and not arguments.no_host:
        cases += _host_cases(cases[: len(activations)])
    return cases


def _package(definitions: Sequence[Definition], source: Path | None) -> tuple[str, str]:
    if source is None:
        return "symact.generated", ""
    engines = [name for name, backend in BACKENDS.items() if "torch" in (name, backend.host)]
    package = build(*definitions, backends=engines)
    return package.__name__, str(Path(package.__path__[0]).parent)


def _grouped(case: Case, activation: Activation, arguments: Namespace) -> Case:
    groups = arguments.groups or activation.num_groups
    dim = activation.dim if arguments.dim is None else arguments.dim
    if groups == 1 or all(a.shared for a in activation.arguments if a.kind == "parameter"):
        return case
    if not -len(case.shape) <= dim < len(case.shape):
        raise SymactError(f"the shape {list(case.shape)} has no axis {dim}", "change --dim")
    groups = case.shape[dim] if groups == "channels" else groups
    if case.shape[dim] % groups:
        raise SymactError(
            f"{case.name}: {groups} groups do not divide axis {dim} of {list(case.shape)}",
            "change --groups, --dim or --shape",
        )
    return replace(case, groups=groups, dim=dim)


def _host_cases(cases: Sequence[Case]) -> Iterator[Case]:
    """The same calls on a tensor so small that the GPU waits for the host."""
    for case in cases:
        shape = (8, case.groups * max(256 // case.groups, 1))
        yield replace(case, shape=shape, dim=-1, modes=("default",), on_host=True)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _shape(text: str) -> tuple[int, ...]:
    return tuple(_positive(size.strip()) for size in re.split("[,x]", text))


def _groups(text: str) -> int | str:
    return text if text == "channels" else _positive(text)
