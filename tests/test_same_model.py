"""One model has the same losses in every framework."""

import runpy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.skipif(
    not all(map(find_spec, ("mlx", "keras", "tensorflow", "jax"))), reason="needs every framework"
)
def test_losses_match_from_the_same_weights():
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "same_model.py"))
    losses = example["all_losses"]()
    expected = losses.pop("torch")
    assert expected[-1] < 0.7 * expected[0]
    assert list(losses) == ["mlx", "tensorflow", "jax"]
    for name, found in losses.items():
        np.testing.assert_allclose(found, expected, rtol=1e-5, err_msg=name)
