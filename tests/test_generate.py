"""`symact generate` and `symact.build`, as a user runs them."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

from symact import pipeline
from symact.backends import select
from symact.commands.main import main
from symact.source import find
from symact.stages import write as writing

SOURCE = """\
from sympy import Piecewise, exp, sqrt
from symact import Param, activation

@activation
def bump(x, a=Param(0.5)):
    '''Doc.'''
    return Piecewise((x**3 / (x**2 + 3), x >= 0), (a * (exp(x) - 1 - x), True))

@activation
def other(x):
    return (x + sqrt(x**2 + 1)) / 2
"""


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(SOURCE)
    return path


def generate(source, *options):
    return main(["generate", str(source), "--out", str(source.parent / "out"), *options])


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_an_edit_changes_every_backend_and_the_proof_and_nothing_else(source):
    out = source.parent / "out"
    assert generate(source) == 0
    before, stamp = contents(out), (out / "_torch/other.py").stat().st_mtime_ns
    source.write_text(SOURCE.replace("+ 3", "+ 5"))
    assert generate(source, "--check") == 1
    assert contents(out) == before
    assert generate(source) == 0
    changed = {path for path, text in contents(out).items() if text != before.get(path)}
    backends = ("torch", "triton", "numba", "mlx", "keras")
    assert changed == {"proofs/bump.md", *(f"_{backend}/bump.py" for backend in backends)}
    assert (out / "_torch/other.py").stat().st_mtime_ns == stamp
    assert generate(source, "--check") == 0


def test_the_bytes_depend_on_no_hash_seed_path_or_cache(source, tmp_path):
    outputs = []
    for seed in ("1", "2"):
        folder = tmp_path / seed
        folder.mkdir()
        (folder / "same.py").write_text(SOURCE)
        environment = os.environ | {"PYTHONHASHSEED": seed, "SYMACT_CACHE": str(folder / "cache")}
        command = [sys.executable, "-m", "symact", "generate", "same.py", "--out", f"out{seed}"]
        subprocess.run(command, cwd=folder, env=environment, check=True)
        outputs.append(contents(folder / f"out{seed}"))
    assert generate(source) == 0
    assert outputs[0] == outputs[1] == contents(tmp_path / "out")


def test_the_cache_gives_back_what_was_put_in(tmp_path, monkeypatch):
    monkeypatch.setenv("SYMACT_CACHE", str(tmp_path))
    definitions, backends = [find("hardswish"), find("rational_a")], select(["torch"])
    cold, warm = (pipeline.generate(definitions, backends) for _ in range(2))
    assert cold == warm == pipeline.generate(definitions, backends, use_cache=False)


def test_files_of_a_removed_activation_or_backend_are_pruned(source):
    assert generate(source) == 0
    source.write_text(SOURCE.partition("@activation\ndef other")[0])
    assert generate(source, "--backends", "mlx") == 0
    left = contents(source.parent / "out")
    assert "_mlx/bump.py" in left
    assert not [path for path in left if "other" in path or "torch" in path]


def test_a_failed_write_leaves_the_old_output_whole(source, monkeypatch):
    assert generate(source) == 0
    before, written = contents(source.parent / "out"), []
    source.write_text(SOURCE.replace("+ 3", "+ 5"))

    def fill_the_disk(path, data):
        written.append(path)
        if len(written) == 3:
            raise OSError("No space left on device")
        with open(path, "wb") as file:
            file.write(data)

    monkeypatch.setattr(writing.Path, "write_bytes", fill_the_disk)
    assert generate(source) == 1
    assert contents(source.parent / "out") == before


@pytest.mark.parametrize(
    "doc", ['ends in a quote"', 'three """ quotes', "a \\n \\N{x} path\\", "{{ 7 * 7 }} {% x %}"]
)
def test_a_docstring_stays_text(doc, source):
    source.write_text(SOURCE.replace("'''Doc.'''", repr(doc)))
    assert generate(source) == 0
    for backend in ("torch", "mlx", "keras"):
        tree = ast.parse((source.parent / f"out/_{backend}/bump.py").read_text())
        function = next(node for node in tree.body if getattr(node, "name", "") == "bump")
        assert ast.get_docstring(function).startswith(doc)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8"])
def test_a_file_saved_on_windows_gives_the_same_package(encoding, source):
    assert generate(source) == 0
    source.write_text(SOURCE.replace("    ", "\t"), encoding=encoding, newline="\r\n")
    assert generate(source, "--check") == 0


@pytest.mark.parametrize("module", ["base", ".base", "definitions.base"])
def test_a_folder_of_definitions_may_import_one_another(module, tmp_path):
    folder = tmp_path / "definitions"
    folder.mkdir()
    (folder / "base.py").write_text(SOURCE)
    gated = "from base import activation, other\n@activation\ndef glu(g, v): return other(g) * v\n"
    (folder / "gated.py").write_text(gated.replace("base", module))
    assert generate(folder, "--backends", "torch") == 0
    proofs = sorted(path.stem for path in (tmp_path / "out/proofs").iterdir())
    assert proofs == ["bump", "glu", "other"]


def test_build_is_safe_when_processes_share_a_cold_cache(tmp_path):
    code = (
        "import symact, sympy, torch\n"
        "@symact.activation\n"
        "def cube(x): return x**3 / (1 + sympy.Abs(x))\n"
        "print(symact.build(cube, backends=['torch']).cube(torch.tensor(3.0)).item())"
    )
    environment = os.environ | {"SYMACT_CACHE": str(tmp_path)}
    command = [sys.executable, "-c", code]
    runs = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(3)]
    assert [float(run.communicate()[0]) for run in runs] == [6.75] * 3
    assert len(list(Path(tmp_path, "packages").iterdir())) == 1


def test_a_star_import_needs_no_extra_and_no_framework():
    code = (
        "from symact import *; import sys; activation, Param, claims, clamp\n"
        "assert not {'torch', 'scipy', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
