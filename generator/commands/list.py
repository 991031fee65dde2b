"""`symact list`."""

import textwrap
from argparse import ArgumentParser, Namespace

from ..source import load
from ..stages.define import define
from .options import add_source


def configure(parser: ArgumentParser) -> None:
    add_source(parser)


def run(arguments: Namespace) -> int:
    activations = sorted(map(define, load(arguments.source)), key=lambda a: a.name)
    width = max(len(a.name) for a in activations), max(len(a.class_name) for a in activations)
    for a in activations:
        summary = textwrap.shorten(a.doc.partition("\n\n")[0], max(96 - sum(width), 20))
        print(f"{a.name:{width[0]}}  {a.class_name:{width[1]}}  {summary}".rstrip())
    return 0
