"""`symact prove`."""

import io
import sys
from argparse import ArgumentParser, Namespace

from ..pipeline import compile_activation, proof_of
from ..source import find, load
from ..stages.define import define
from ..stages.prove.writing import FORMATS
from .options import add_source


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="default: every activation")
    add_source(parser)
    parser.add_argument("--format", choices=FORMATS, default="text")


def run(arguments: Namespace) -> int:
    name, source = arguments.name, arguments.source
    definitions = [find(name, source)] if name else sorted(load(source), key=lambda d: d.name)
    proofs = [proof_of(compile_activation(define(definition))) for definition in definitions]
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's own encoding may have no ∂
        sys.stdout.reconfigure(encoding="utf-8")
    sys.stdout.write(FORMATS[arguments.format](proofs))
    return 0
