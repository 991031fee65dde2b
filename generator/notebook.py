"""`symact.build`: from definitions to an imported package, with no files to manage."""

import importlib.util
import sys
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from . import cache
from .backends import select
from .definition import Definition
from .errors import SymactError
from .pipeline import generate
from .stages.write import write


def build(*definitions: Definition, backends: Iterable[str] | None = None) -> ModuleType:
    """Generate the definitions into the cache, and return the imported package."""
    if not definitions or not all(isinstance(d, Definition) for d in definitions):
        raise SymactError("build takes one or more definitions", "mark each with @activation")
    package, notes = generate(definitions, select(backends))
    for note in notes:
        warnings.warn(note, stacklevel=2)
    # Named by its content, so a folder that exists is complete and never changes.
    name = f"symact_{cache.digest(package)}"
    folder = cache.folder() / "packages" / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            write(package, Path(staging, name))
            try:
                Path(staging, name).rename(folder)
            except OSError:
                if not folder.exists():  # else another process won the race, with the same bytes
                    raise
    return sys.modules.get(name) or _imported(name, folder)


def _imported(name: str, folder: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
