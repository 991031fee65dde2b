"""From a loop in Python to machine code in this process, through a cache on disk.

Numba's own cache notices only a change to the loop's file and not to the formula inlined in it,
and loading from it starts the whole compiler. This one is named by all that went into the code.
"""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable, Hashable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import llvmlite
import numba
from llvmlite import binding as llvm
from numba.core.compiler_lock import global_compiler_lock

from .primitives import OPTIONS

_ENTRY = "entry"
_RUNTIME = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
# Each loaded loop's address, and the engine that owns its memory.
_loaded: dict[Hashable, tuple[int, Any]] = {}


def compiled(key: Hashable, make: Callable[[], Callable[[int], None]]) -> int:
    """The address of `make()` as a C function of one address. `key` must tell it from any other."""
    if key not in _loaded:
        with global_compiler_lock:
            if key not in _loaded:
                _loaded[key] = _load(_remembered(key, lambda: _object_code(make())))
    return _loaded[key][0]


def fingerprint(maths: ModuleType) -> str:
    """Of the routines as they were imported, since their files may have changed since."""
    modules = [maths, *(v for v in vars(maths).values() if isinstance(v, ModuleType))]
    codes = [
        (name, body.__code__.co_code, body.__code__.co_consts, body.__code__.co_names)
        for module in modules
        for name, value in vars(module).items()
        for body in getattr(value, "bodies", {}).values()
    ]
    return _digest(repr(codes).encode()).hex()


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


@cache
def _environment() -> bytes:
    options = numba.config.OPT, numba.config.LOOP_VECTORIZE, numba.config.CPU_NAME
    machine = llvm.get_process_triple(), *_processor()
    return _digest(
        repr((_RUNTIME, numba.__version__, llvmlite.__version__, options, machine)).encode()
    )


def _remembered(key: Hashable, compute: Callable[[], bytes]) -> bytes:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("SYMACT_CACHE") or Path(home, "symact"), "numba")
    path = folder / _digest(_environment() + repr(key).encode()).hex()[:32]
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == _digest(stored[32:]):  # a damaged file must not be run
            return stored[32:]
    code = compute()
    # A cache that cannot be written only costs time.
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as staging:
            staging.write(_digest(code) + code)
        os.replace(staging.name, path)
    return code


@cache
def _processor() -> tuple[str, str]:
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(*_processor(), opt=3, jit=True)


def optimised(loop: Callable[[int], None]) -> Any:
    """The loop as an LLVM module, which needs nothing of Numba or Python."""
    # Two vectors at a time hide the latency of a polynomial. LLVM takes one if the loop is long.
    with global_compiler_lock:
        llvm.set_option("", "-force-vector-interleave=2")
        try:
            function = numba.cfunc(numba.void(numba.int64), **OPTIONS)(loop)
        finally:
            llvm.set_option("", "-force-vector-interleave=0")
    module = llvm.parse_assembly(function.inspect_llvm())
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name == function.native_name:
            symbol.name = _ENTRY
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(target_machine(), llvm.PipelineTuningOptions()))
    return module


def _object_code(loop: Callable[[int], None]) -> bytes:
    return target_machine().emit_object(optimised(loop))


def _load(code: bytes) -> tuple[int, Any]:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(_ENTRY), engine
