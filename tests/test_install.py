"""The package installed outside the checkout, offline and on the torch that is already here."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("setuptools", minversion="77")

ROOT = Path(__file__).parent.parent
OFFLINE = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
DEFINITION = """
from sympy import Abs
from symact import activation

@activation
def halfsign(x):
    return x / (2 + Abs(x))
"""
USE = """
import sys, torch, symact.generated, mine
from pathlib import Path

assert Path(symact.generated.__file__).is_relative_to(sys.argv[1]), symact.generated.__file__
assert (Path(symact.generated.__file__).parent / "proofs" / "ralu.md").exists()
x = torch.tensor(1.0, requires_grad=True)
(symact.generated.RaLU()(x) + mine.halfsign(x)).backward()
assert abs(x.grad - (3 / 4 + 2 / 9)) < 1e-6
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, so that building leaves nothing in the checkout."""
    source = tmp_path_factory.mktemp("source")
    for name in ("generator", "templates", "generated"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    return source


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", folder, source)
    return next(folder.glob("symact-*.whl"))


@pytest.fixture(scope="module")
def git_url(source):
    if not shutil.which("git"):
        pytest.skip("needs git")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        run("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


def test_twine_accepts_the_wheel(wheel):
    pytest.importorskip("twine")
    run(sys.executable, "-m", "twine", "check", "--strict", wheel)


@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_generating_and_running_once_installed(origin, request, tmp_path):
    site, requirement = tmp_path / "site", request.getfixturevalue(origin)
    run(sys.executable, "-m", "pip", "install", *OFFLINE, "--target", site, requirement)
    (tmp_path / "definition.py").write_text(DEFINITION)
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path}}
    run(site / "bin" / "symact", "generate", "definition.py", "--out", "mine", **outside)
    run(sys.executable, "-c", USE, site, **outside)
