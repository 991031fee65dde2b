"""Lowered -> {path: text}: spell the programs for each backend, and fill in the templates.

In a backend's template folder, `activation.py.jinja` is rendered once for each activation and
`special.py.jinja` once, both into `_<backend>/`. Any other template goes to the package's root.
"""

import math
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..backends.table import Backend
from ..exports import exports_of
from ..header import stamped
from ..ir.expansions import expanded
from ..ir.listing import Dialect, Listing
from ..ir.program import Routine
from ..model import Lowered

TEMPLATES = Path(str(files("symact.templates")))
WIDTH = 100


@dataclass(frozen=True)
class Function:
    """A routine in one backend's words. `bodies` has float64's first if the precisions differ."""

    name: str
    doc: str
    arguments: Sequence[str]
    bodies: Sequence[Listing]
    returns_tuple: bool


def render(
    activations: Sequence[Lowered], backends: Sequence[Backend], documents: Mapping[str, str]
) -> dict[str, str]:
    """The whole package, with `documents` (the proofs) included as they are."""
    context = {
        "activations": [lowered.activation for lowered in activations],
        "backends": [backend.name for backend in backends],
        "exports": exports_of([lowered.activation for lowered in activations]),
    }
    package = dict(documents) | _root_files("package", context) | _runtime(TEMPLATES / "runtime")
    for backend in backends:
        package |= _root_files(backend.name, context)
        package |= _runtime(TEMPLATES / "runtime" / backend.name)
        package |= _backend_files(backend, activations, context)
    return {path: stamped(path, text) for path, text in sorted(package.items())}


def _root_files(folder: str, context: Mapping[str, Any]) -> dict[str, str]:
    names = {path.name for path in (TEMPLATES / folder).glob("*.py.jinja")}
    return {
        name.removesuffix(".jinja"): _fill(f"{folder}/{name}", context)
        for name in names - {"activation.py.jinja", "special.py.jinja"}
    }


def _runtime(folder: Path) -> dict[str, str]:
    return {
        f"_{path.relative_to(TEMPLATES).as_posix()}": path.read_text(encoding="utf-8")
        for path in folder.glob("*.py")
    }


def _backend_files(
    backend: Backend, activations: Sequence[Lowered], context: Mapping[str, Any]
) -> dict[str, str]:
    folder = f"_{backend.name}"
    package = {f"{folder}/__init__.py": ""}
    special = _Module(backend)
    for lowered in activations:
        module = _Module(backend, special)
        routines = [lowered.value, lowered.slopes]
        routines += (
            [lowered.half_slopes] if backend.uses_half_slopes and lowered.half_slopes else []
        )
        # A host takes the higher derivatives itself.
        routines += [] if backend.host else [lowered.curvatures]
        routines += [lowered.traceable] if backend.traces else []
        functions = {
            routine.name: module.function(expanded(routine, backend.spellings))
            for routine in routines
        }
        own = {"activation": lowered.activation, "pairs": lowered.pairs, "functions": functions}
        package[f"{folder}/{lowered.activation.name}.py"] = _fill(
            f"{backend.name}/activation.py.jinja", {**context, **own, **module.context()}
        )
    if special.helpers:
        template = f"{backend.name}/special.py.jinja"
        package[f"{folder}/_special.py"] = _fill(template, {**context, **special.context()})
    return package


class _Module:
    """Collects the routines that one file calls. Special functions go to a shared file."""

    def __init__(self, backend: Backend, special: "_Module | None" = None) -> None:
        self.backend, self.special = backend, special
        self.helpers: dict[Routine, Function] = {}
        self._dialect = Dialect(backend.spellings, backend.constant, self._callee, backend.reserved)

    def context(self) -> dict[str, Any]:
        return {"backend": self.backend, "helpers": list(self.helpers.values())}

    def function(self, routine: Routine) -> Function:
        same = routine.single.outputs == routine.double.outputs
        programs = [routine.single] if same else [routine.double, routine.single]
        bodies = [Listing(program, self._dialect) for program in programs]
        returns_tuple = routine.name in ("slopes", "half_slopes", "curvatures")
        return Function(routine.name, routine.doc, bodies[0].arguments, bodies, returns_tuple)

    def _callee(self, routine: Routine) -> str:
        if self.special and routine.name != "series":
            return f"_special.{self.special._callee(routine)}"
        if routine not in self.helpers:
            function = self.function(routine)  # first, since it may add helpers of its own
            name = routine.name if not self.special else f"_series_{len(self.helpers) + 1}"
            # The same function may be needed twice, the second time in fewer kinds of operation.
            taken = {helper.name for helper in self.helpers.values()}
            name = next(n for n in (name, f"{name}_portable", f"{name}_plain") if n not in taken)
            self.helpers[routine] = replace(function, name=name)
        return self.helpers[routine].name


def _fill(template: str, context: Mapping[str, Any]) -> str:
    return _without_unused_imports(_environment().get_template(template).render(context))


def _without_unused_imports(text: str) -> str:
    """So that a template can list every import that some formula might need."""
    for line in re.findall(r"^(?:import [\w.]+(?: as \w+)?|from [\w.]+ import \w+)\n", text, re.M):
        name = line.split()[-1].split(".")[0]
        if name != "annotations" and not re.search(rf"\b{name}\b", text.replace(line, "", 1)):
            text = text.replace(line, "", 1)
    return re.sub(r"\n{3,}(?=(from|import) )", "\n\n", re.sub(r"\n{4,}", "\n\n\n", text))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"docstring": _docstring, "literal": _literal, "listed": _listed}
    return environment


def _docstring(text: str, indent: int = 0) -> str:
    """Any text as a docstring that holds exactly that text, long lines apart."""
    escaped = "".join(
        c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text.replace("\\", "\\\\")
    )
    escaped = re.sub(r'"(?="|$)', r'\\"', escaped)
    lines = [
        part
        for line in escaped.split("\n")
        for part in textwrap.wrap(
            line, WIDTH - indent - 6, break_long_words=False, break_on_hyphens=False
        )
        or [""]
    ]
    body = textwrap.indent("\n".join(lines), " " * indent).lstrip(" ")
    return f'"""{body}"""' if len(lines) == 1 else f'"""{body}\n{" " * indent}"""'


def _literal(value: Any) -> str:
    """A string, a number or a tuple of them, as Python source."""
    if isinstance(value, str):
        return (
            '"' + value.encode("unicode_escape").decode().replace('"', '\\"') + '"'
            if not value.isidentifier()
            else f'"{value}"'
        )
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    return f'float("{value}")' if isinstance(value, float) and math.isinf(value) else repr(value)


def _listed(items: Iterable[str], opening: str, closing: str, indent: int = 0) -> str:
    """`items` between an opening and a closing text: on one line if they fit, else on several."""
    items = list(items)
    line = opening + ", ".join(items) + closing
    if indent + len(line) <= WIDTH and "\n" not in line:
        return line
    pad = " " * (indent + 4)
    rows = [""]
    for item in items:
        crowded = len(pad + rows[-1] + item) >= WIDTH or "=" in item or ":" in item
        rows += [""] * bool(rows[-1] and crowded)
        rows[-1] += f"{item}, "
    body = "".join(f"{pad}{row.rstrip()}\n" for row in rows)
    return f"{opening}\n{body}{' ' * indent}{closing.lstrip(',')}"
