"""A clear error for an optional dependency that is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import SymactError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as missing:
        fix = f"pip install 'symact[{extra}]'"
        raise SymactError(f"this needs {missing.name}, which is not installed", fix) from None
