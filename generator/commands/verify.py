"""`symact verify`."""

from argparse import ArgumentParser, Namespace
from importlib import import_module

from ..source import find, load
from ..verify import FULL, installed, verify
from .options import add_source, comma_separated


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="an activation (default: all)")
    add_source(parser)
    parser.add_argument(
        "--backends", type=comma_separated, help="for example torch,numba (default: all installed)"
    )
    parser.add_argument(
        "--points",
        type=int,
        default=FULL,
        help=f"the size of each sweep (default: {FULL}, which holds every 16-bit number)",
    )


def run(arguments: Namespace) -> int:
    source, name = arguments.source, arguments.name
    definitions = [find(name, source)] if name else sorted(load(source), key=lambda d: d.name)
    backends = installed() if arguments.backends is None else arguments.backends
    # For the catalogue, the code that is judged is the code that is shipped.
    package = None if source else import_module("symact.generated")
    print("Worst errors, as fractions of what the contract allows. Above 1 is a miss.")
    missed = []
    for definition in definitions:
        report = verify(
            definition,
            backends,
            points=arguments.points,
            package=package,
            compare=True,
            progress=True,
        )
        print(f"\n{report}", flush=True)
        missed += [report.name] * bool(report.misses)
    if len(definitions) > 1:
        summary = f"{len(definitions) - len(missed)} of {len(definitions)} meet the contract"
        print(f"\n{summary}" + f"; {', '.join(missed)} missed" * bool(missed))
    return int(bool(missed))
