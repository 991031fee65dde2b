"""The catalogue meets the numerical contract. `symact verify` runs the same check in full."""

import pytest

from symact import generated
from symact.source import load
from symact.verify import installed, verify

CATALOGUE = {definition.name: definition for definition in load()}


def check(name, backend, **options):
    if backend not in installed():
        pytest.skip(f"{backend} cannot run here")
    report = verify(CATALOGUE[name], [backend], package=generated, **options)
    assert not report.misses, str(report)
    assert not report.undecided


@pytest.mark.parametrize("name", CATALOGUE)
def test_torch_operations(name):
    check(name, "torch", points=512)
