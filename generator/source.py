"""Loading definitions from a file, a folder or the built-in catalogue."""

import runpy
import sys
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path

from .definition import Definition, collecting
from .errors import SymactError
from .mistakes import explained

CATALOGUE = Path(__file__).parent / "catalogue"


def load(source: Path | None = None) -> list[Definition]:
    """Every definition in `source`, in the order written. None means the catalogue."""
    if source is None or source.resolve() == CATALOGUE.resolve():
        modules = (import_module(f".catalogue.{p.stem}", __package__) for p in _files(CATALOGUE))
        found = (value for module in modules for value in vars(module).values())
        return list(dict.fromkeys(value for value in found if isinstance(value, Definition)))
    if not source.exists():
        raise SymactError(f"{source} does not exist", "name a Python file, or a folder of them")
    if source.suffix == ".ipynb":
        raise SymactError(f"{source} is a notebook", "call symact.build(definition) inside it")
    definitions = [definition for path in _files(source) for definition in _run(path)]
    if not definitions:
        raise SymactError(f"{source} defines no activation", "mark a formula with @activation")
    return definitions


def find(name: str, source: Path | None = None) -> Definition:
    """The definition with this function or class name."""
    definitions = load(source)
    for definition in definitions:
        if name.lower() in (definition.name.lower(), (definition.class_name or "").lower()):
            return definition
    names = [definition.name for definition in definitions]
    raise SymactError(
        f"{source or 'the catalogue'} has no activation called {name!r}",
        f"choose from {', '.join(get_close_matches(name, names) or names)}",
    )


def _files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    return sorted(path for path in source.glob("*.py") if not path.name.startswith((".", "__")))


def _run(path: Path) -> list[Definition]:
    """Run a file as a script would be, so that it can import its neighbours."""
    folder, imported = path.resolve().parent, set(sys.modules)
    # The folder, for `import base`, and its parent, for `from .base import ...`.
    search_path, sys.path = sys.path, [str(folder), *sys.path, str(folder.parent)]
    try:
        with explained(str(path)), collecting() as definitions:
            runpy.run_path(str(path), run_name=f"{folder.name}.{path.stem}")
    finally:
        sys.path = search_path
        # Another source may have a neighbour of the same name.
        for name in set(sys.modules) - imported:
            file = Path(getattr(sys.modules[name], "__file__", None) or "/")
            if file.parent == folder or name == folder.name:
                del sys.modules[name]
    return [definition for definition in definitions if definition.location.file == str(path)]
