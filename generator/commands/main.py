"""Choosing a command, and printing its errors without a traceback."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import SymactError

COMMANDS = {
    "generate": "write a package of kernels, modules and proofs",
    "prove": "print the derivatives with their proof, and the properties",
    "verify": "run the generated code against the numerical contract",
    "bench": "time the generated code beside the plain formula",
    "plot": "draw the function, its derivatives and its error",
    "fit": "fit the parameters to a target function",
    "list": "list the activations",
}


def main(words: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if words is None else words
    parser = argparse.ArgumentParser(
        prog="symact", description="Turn a SymPy activation formula into proofs and kernels."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        # Only the chosen command is imported, since some need a framework.
        if name in words[:1]:
            module = import_module(f".{name}", __package__)
            module.configure(subparser)
            subparser.set_defaults(run=module.run)
    arguments = parser.parse_args(words)
    try:
        return int(arguments.run(arguments))
    except BrokenPipeError:  # a pager or `head` has seen enough
        sys.stderr.close()
        return 0
    except (SymactError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
