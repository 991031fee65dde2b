"""The backends. Each is a table of spellings here, and a folder of templates."""

from collections.abc import Iterable
from importlib import import_module
from pkgutil import iter_modules

from ..errors import SymactError
from .table import Backend

BACKENDS: dict[str, Backend] = {
    module.name: import_module(f".{module.name}", __name__).BACKEND
    for module in iter_modules(__path__)
    if module.name != "table"
}


def select(names: Iterable[str] | None = None) -> tuple[Backend, ...]:
    """The named backends and those that they run through. None means all."""
    names = names.split(",") if isinstance(names, str) else names
    wanted = set(BACKENDS if names is None else names)
    if unknown := sorted(wanted - set(BACKENDS)) or (not wanted and [""]):
        raise SymactError(
            f"there is no backend {unknown[0]!r}", f"choose from {', '.join(BACKENDS)}"
        )
    wanted |= {host for name in wanted if (host := BACKENDS[name].host)}
    return tuple(backend for name, backend in BACKENDS.items() if name in wanted)
