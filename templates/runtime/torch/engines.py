"""Which engine runs a formula on a device: Triton, Numba or PyTorch operations."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch

from .formula import PACKAGE, Engine, Formula
from .torch_engine import TorchEngine


def _is_available(backend: str) -> bool:
    """Whether the backend was generated, and its library is installed."""
    return bool(find_spec(f"{PACKAGE}._{backend}") and find_spec(backend))


def _has_c_compiler() -> bool:
    """Triton builds its launcher with one, and slim images ship Triton without it."""
    return bool(os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang"))


AVAILABLE = ("torch", *filter(_is_available, ("triton", "numba")))

# By device type. Any other type runs PyTorch operations.
_names = {
    "cuda": "triton" if "triton" in AVAILABLE and _has_c_compiler() else "torch",
    "cpu": "numba" if "numba" in AVAILABLE else "torch",
}

# The calls that `shortcut` keeps. Each holds the engine that was chosen for it.
ROUTES: dict[Any, list[Any]] = {}


def engine_name(device: torch.device | str) -> str:
    """The engine that runs plain tensors on `device`: "triton", "numba" or "torch"."""
    return _names.get(torch.device(device).type, "torch")


@contextmanager
def use_engine(name: str) -> Iterator[None]:
    """Run the calls in this block, in every thread, and their backwards, on one engine.

    Triton takes CPU tensors under TRITON_INTERPRET=1. Numba takes only CPU tensors.
    """
    if name not in AVAILABLE:
        raise ValueError(f"the engine {name!r} is not available; {PACKAGE} has {AVAILABLE}")
    before = dict(_names)
    _names.update(dict.fromkeys(["cpu"] if name == "numba" else before, name))
    _forget_choices()
    try:
        yield
    finally:
        _names.update(before)
        _forget_choices()


def _forget_choices() -> None:
    engine_for.cache_clear()
    ROUTES.clear()


@cache
def engine_for(formula: Formula, device: torch.device) -> Engine:
    return get_engine(formula, engine_name(device))


@cache
def get_engine(formula: Formula, name: str) -> Engine:
    """The one engine of that name for a formula. Its library is imported only now."""
    if name == "torch":
        return TorchEngine(formula)
    runtime = import_module(f"{PACKAGE}._runtime.{name}.engine")
    maths = import_module(f"{PACKAGE}._{name}.{formula.spec.name}")
    return getattr(runtime, f"{name.capitalize()}Engine")(formula.spec, maths)
