"""The catalogue meets the numerical contract. `symact verify` runs the same check in full."""

import os
from itertools import cycle

import pytest

from symact import generated
from symact.source import load
from symact.verify import installed, verify

os.environ.setdefault("KERAS_BACKEND", "jax")

CATALOGUE = {definition.name: definition for definition in load()}
# A backend that compiles pays for each type, so each entry takes one.
ONE_TYPE_EACH = list(
    zip(CATALOGUE, cycle(["float32", "bfloat16", "float64", "float32", "float16"]))
)


def check(name, backend, **options):
    if backend not in installed():
        pytest.skip(f"{backend} cannot run here")
    report = verify(CATALOGUE[name], [backend], package=generated, **options)
    assert not report.misses, str(report)
    assert not report.undecided


@pytest.mark.parametrize("name", CATALOGUE)
def test_torch_operations(name):
    check(name, "torch", points=512)


@pytest.mark.parametrize("name", CATALOGUE)
def test_triton(name):
    check(name, "triton", points=2048, second=False)


@pytest.mark.parametrize(("name", "dtype"), ONE_TYPE_EACH)
@pytest.mark.parametrize("backend", ["numba", "keras"])
def test_compiled(backend, name, dtype):
    check(name, backend, points=2048, dtypes=[dtype], second=False)


@pytest.mark.parametrize(("name", "dtype"), ONE_TYPE_EACH)
def test_mlx(name, dtype):
    # Each fused kernel would cost a run of the C++ compiler.
    mx = pytest.importorskip("mlx.core")
    mx.disable_compile()
    try:
        check(name, "mlx", points=2048, dtypes=[dtype], second=False)
    finally:
        mx.enable_compile()
