"""`symact generate`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..backends import BACKENDS, select
from ..pipeline import generate
from ..source import load
from ..stages.write import compare, own_files, write
from .options import SOURCE_HELP, comma_separated


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", type=Path, metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the package")
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and exit 1 if DIR is out of date"
    )
    parser.add_argument(
        "--backends", type=comma_separated, help=f"some of {','.join(BACKENDS)} (default: all)"
    )


def run(arguments: Namespace) -> int:
    out = arguments.out
    own_files(out)  # refuse a wrong folder before the work, not after
    definitions = load(arguments.source)
    package, notes = generate(definitions, select(arguments.backends), not arguments.check)
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    changes = (compare if arguments.check else write)(package, out)
    if not changes:
        print(f"{out} is up to date")
    elif arguments.check:
        print(f"{out} is out of date; run the command without --check:", file=sys.stderr)
        for path in changes.written + changes.removed:
            print(f"  {path}", file=sys.stderr)
        return 1
    else:
        print(f"{out}: wrote {len(changes.written)} files, removed {len(changes.removed)}")
    return 0
