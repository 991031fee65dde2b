"""A per-user cache, so that `generate` redoes only the formulas that changed."""

import contextlib
import hashlib
import os
import pickle
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeVar

import sympy

from .errors import Location
from .model import Activation

T = TypeVar("T")
_GENERATOR = Path(__file__).parent


def folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("SYMACT_CACHE") or home / "symact")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@cache
def _code(patterns: tuple[str, ...]) -> str:
    paths = sorted(path for pattern in patterns for path in _GENERATOR.glob(pattern))
    return digest(sympy.__version__, *(path.read_bytes() for path in paths))


def remembered(activation: Activation, code: tuple[str, ...], compute: Callable[[], T]) -> T:
    """`compute()`, or its result from when `activation` and the files in `code` were the same."""
    portable = replace(activation, location=Location("", 0))
    path = (
        folder() / "stages" / digest(portable, sympy.srepr(activation.formula), code, _code(code))
    )
    # Unpickling calls SymPy's constructors, which would rearrange what was left unevaluated.
    with contextlib.suppress(OSError, pickle.UnpicklingError, EOFError), sympy.evaluate(False):
        return pickle.loads(path.read_bytes())
    result = compute()
    # A cache that cannot be written only costs time.
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as staging:
            pickle.dump(result, staging)
        os.replace(staging.name, path)
    return result
