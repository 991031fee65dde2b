"""The Numba engine across processes and packages: its cache on disk, threads and forks."""

import os
import shutil
import subprocess
import sys
from importlib import import_module

import pytest
import torch

from symact import activation, build, generated

pytest.importorskip("numba")

RUN = """
import hashlib, torch, own
torch.manual_seed(0)
x = torch.randn(300, 256, requires_grad=True)
y = own.rani(x, alpha := torch.ones(1, requires_grad=True))
y.sum().backward()
assert own.engine_name("cpu") == "numba"
results = b"".join(t.detach().numpy().tobytes() for t in (y, x.grad, alpha.grad))
print(hashlib.sha256(results).hexdigest())
"""


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(generated.__path__[0], tmp_path / "own")
    return tmp_path


def start(code, folder, cache=None):
    settings = {"SYMACT_CACHE": str(cache)} if cache else {}
    settings |= {"PYTHONDONTWRITEBYTECODE": "1", "OMP_WAIT_POLICY": "passive"}
    return subprocess.Popen(
        [sys.executable, "-c", code],
        cwd=folder,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        text=True,
    )


def output(process):
    with process:
        try:
            text = process.communicate(timeout=240)[0]
        finally:
            process.kill()
    assert process.returncode == 0
    return text


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_two_cold_processes_fill_a_cache_that_a_third_runs_from(folder):
    cache, package = folder / "cache", files(folder / "own")
    first, second = map(output, [start(RUN, folder, cache) for _ in range(2)])
    assert first == second
    assert output(start("import numba; del numba.cfunc" + RUN, folder, cache)) == first
    assert files(folder / "own") == package


def test_forked_workers_after_the_parent_has_used_its_threads(folder):
    code = """
import multiprocessing, torch, own
torch.set_num_threads(2)
x = torch.randn(1 << 18)
y = own.ralu(x)
assert torch.get_num_threads() == 2

def is_same(_):
    return bool((own.ralu(x).numpy() == y.numpy()).all())

with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map_async(is_same, [0]).get(60))
print(*torch.utils.data.DataLoader([0], None, num_workers=1, collate_fn=is_same, timeout=60))
"""
    assert output(start(code, folder)).split() == ["True", "True"]


def test_two_packages_with_different_formulas_of_one_name():
    def scaled(by):
        def same_name(x):
            return by * x**2

        return build(activation(same_name), backends=["numba"])

    assert [scaled(by).same_name(torch.ones(1)).item() for by in (2, 3)] == [2, 3]


class TestCache:
    @pytest.fixture
    def compiler(self, tmp_path, monkeypatch):
        monkeypatch.setenv("SYMACT_CACHE", str(tmp_path / "cache"))
        module = import_module("symact.generated._runtime.numba.compiler")
        yield module
        module._environment.cache_clear()

    def test_a_damaged_file_is_compiled_again(self, compiler, tmp_path):
        compiler._remembered("key", lambda: b"first")
        assert compiler._remembered("key", lambda: b"second") == b"first"
        (path,) = files(tmp_path)
        path.write_bytes(path.read_bytes()[:-1])
        assert compiler._remembered("key", lambda: b"second") == b"second"

    def test_a_changed_runtime_is_compiled_again(self, compiler, monkeypatch):
        compiler._remembered("key", lambda: b"first")
        monkeypatch.setattr(compiler, "_RUNTIME", [*compiler._RUNTIME, b"# edited"])
        compiler._environment.cache_clear()
        assert compiler._remembered("key", lambda: b"second") == b"second"

    def test_a_changed_special_function_is_compiled_again(self, compiler, monkeypatch):
        maths = import_module("symact.generated._numba.swiglu")
        before = compiler.fingerprint(maths)
        bodies = maths._special.exp.bodies
        monkeypatch.setitem(bodies, next(iter(bodies)), lambda x: x)
        assert compiler.fingerprint(maths) != before

    def test_nowhere_to_write(self, compiler, tmp_path):
        (tmp_path / "cache").write_text("a file where the folder would go")
        assert compiler._remembered("key", lambda: b"code") == b"code"
