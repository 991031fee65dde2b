"""`symact fit`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import SymactError
from ..presets import save_presets
from ..source import find, load
from .options import add_source, comma_separated


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    add_source(parser)
    parser.add_argument(
        "--target",
        type=comma_separated,
        required=True,
        help="gelu, silu, relu, tanh and the like, or another definition; commas give several",
    )
    parser.add_argument(
        "--interval", type=float, nargs=2, metavar=("LOW", "HIGH"), help="default: -3 3"
    )
    parser.add_argument("--tails", type=float, help="the weight of errors outside the interval")
    parser.add_argument(
        "--hold",
        type=assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="keep a parameter or one coefficient fixed, as in denominator_0=0.9",
    )
    parser.add_argument("--save", type=Path, metavar="FILE", help="add the fits to a JSON file")


def assignment(text: str) -> tuple[str, float]:
    name, value = text.split("=")
    return name.strip(), float(value)


def run(arguments: Namespace) -> int:
    from ..fitting import fit
    from ..fitting.targets import TARGETS

    definition = find(arguments.name, arguments.source)
    known = {d.name: d for d in (*load(), *load(arguments.source))} | TARGETS
    if not arguments.target or not set(arguments.target) <= set(known):
        cause = f"cannot fit to {','.join(arguments.target)!r}"
        raise SymactError(cause, f"choose from {', '.join(TARGETS)}, or name a definition")
    options = {k: v for k in ("interval", "tails") if (v := getattr(arguments, k)) is not None}
    for name in arguments.target:
        found = fit(definition, known[name], hold=dict(arguments.hold), **options)
        low, high = found.interval
        print(f"{definition.name} as {name}: max error {found.error:.1e} on [{low:g}, {high:g}]")
        for parameter, value in found.items():
            print(f"  {parameter} = {value}")
        if arguments.save:
            save_presets(arguments.save, {name: found})
    return 0
