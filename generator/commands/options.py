"""Options that several commands share."""

from argparse import ArgumentParser
from pathlib import Path

SOURCE_HELP = "a Python file of definitions, or a folder of them (default: the catalogue)"


def add_source(parser: ArgumentParser) -> None:
    parser.add_argument("--source", type=Path, help=SOURCE_HELP)


def comma_separated(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]
