"""{path: text} -> files: replace only our own, and only once every new one is safely on disk."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import SymactError
from ..header import is_ours


@dataclass(frozen=True)
class Changes:
    """What it takes to bring a folder up to date, as paths inside it."""

    written: tuple[str, ...]
    removed: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.written or self.removed)


def own_files(folder: Path) -> dict[str, bytes]:
    """The files now in `folder`. Raises if one of them is not ours."""
    if folder.exists() and not folder.is_dir():
        raise SymactError(f"{folder} is a file", "give --out a folder")
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _is_litter(name))
        for path in (Path(parent, name) for name in sorted(names) if not _is_litter(name)):
            content = path.read_bytes() if path.suffix in (".py", ".md") else b""
            if not is_ours(content):
                raise SymactError(
                    f"{folder} holds a file that symact did not write: {path.relative_to(folder)}",
                    "give --out a new or empty folder, or move that file out",
                )
            # Git on Windows checks text out with other line endings.
            found[path.relative_to(folder).as_posix()] = content.replace(b"\r\n", b"\n")
    return found


def _is_litter(name: str) -> bool:
    """What Python, editors and file browsers leave behind. It is ignored and left alone."""
    return name.startswith(".") or name in ("__pycache__", "Thumbs.db")


def compare(package: Mapping[str, str], folder: Path) -> Changes:
    present = own_files(folder)
    written = tuple(path for path, text in package.items() if present.get(path) != text.encode())
    return Changes(written, tuple(path for path in present if path not in package))


def write(package: Mapping[str, str], folder: Path) -> Changes:
    changes = compare(package, folder)
    if not changes:
        return changes
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".staging-", dir=folder) as staging:
        for i, path in enumerate(changes.written):
            Path(staging, str(i)).write_bytes(package[path].encode())
        with _uninterrupted():
            for path in changes.written:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
            for i, path in enumerate(changes.written):
                Path(staging, str(i)).replace(folder / path)
                _forget_bytecode(folder / path)
            for path in changes.removed:
                _remove(folder / path, folder)
    return changes


def _forget_bytecode(path: Path) -> None:
    """Python would trust it after an edit that keeps the file's size, made within the second."""
    for cached in path.parent.glob(f"__pycache__/{path.stem}.*"):
        cached.unlink(missing_ok=True)


def _remove(path: Path, root: Path) -> None:
    path.unlink()
    _forget_bytecode(path)
    for parent in path.parents:
        if parent == root or {child.name for child in parent.iterdir()} - {"__pycache__"}:
            break
        shutil.rmtree(parent)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and termination until the renames are done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(stop, lambda number, _: held.append(number)) for stop in stops]
    try:
        yield
    finally:
        for stop, handler in zip(stops, handlers, strict=True):
            signal.signal(stop, handler)
        for number in held:
            signal.raise_signal(number)
