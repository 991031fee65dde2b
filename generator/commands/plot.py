"""`symact plot`."""

from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path

from ..source import find
from .options import add_source


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    add_source(parser)
    parser.add_argument("-o", "--out", type=Path, metavar="FILE", help="default: NAME.png")
    parser.add_argument(
        "--interval",
        type=float,
        nargs=2,
        default=(-6, 6),
        metavar=("LOW", "HIGH"),
        help="for the function and its derivatives (default: -6 6)",
    )
    parser.add_argument(
        "--dtype", choices=("float16", "bfloat16", "float32", "float64"), default="float32"
    )


def run(arguments: Namespace) -> int:
    from ..plotting import plot

    definition = find(arguments.name, arguments.source)
    # For the catalogue, the code that is drawn is the code that is shipped.
    package = None if arguments.source else import_module("symact.generated")
    out = arguments.out or Path(f"{definition.name}.png")
    plot(definition, out, interval=arguments.interval, dtype=arguments.dtype, package=package)
    print(f"wrote {out}")
    return 0
