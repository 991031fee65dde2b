import copy

import numpy as np
import pytest
import torch
from torch import nn

import symact
from symact import SymactError, generated
from symact.commands.main import main
from symact.source import find

pytest.importorskip("matplotlib")


def curves(panel):
    return {line.get_label(): line.get_xydata().T for line in panel.get_lines()}


def test_plot_draws_the_function_and_both_errors():
    value, derivatives, *errors = symact.plot(find("ralu"), package=generated).axes
    x, y = value.get_lines()[0].get_xydata().T
    assert np.allclose(y, (x**3 + x) / (x**2 + 3))
    assert np.allclose(curves(derivatives)["f′"][1], (x**4 + 8 * x**2 + 3) / (x**2 + 3) ** 2)
    for panel in errors:
        sizes, ratios = curves(panel)["symact"]
        assert sizes.max() > 3e38 and ratios.max() < 1
        assert "as typed: inf or NaN" in panel.get_legend_handles_labels()[1]


@pytest.mark.parametrize("name, dtype", [("clamped_swiglu", "bfloat16"), ("kat", "float64")])
def test_command(name, dtype, tmp_path):
    assert main(["plot", name, "--dtype", dtype, "-o", str(tmp_path / "f.png")]) == 0
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")


def test_plot_learned_draws_each_group_against_its_start(device):
    model = nn.Sequential(generated.Snake(num_groups=3), generated.RaLU(), generated.KAT())
    model.to(device)[0].alpha.data.mul_(torch.tensor([1.0, 2, 3], device=device)[:, None])
    trained = copy.deepcopy(model.state_dict())
    snake, kat, *_ = symact.plot_learned(model).axes
    assert (snake.get_title(), kat.get_title()) == ("0: Snake", "2: KAT")
    assert len(kat.get_lines()) == 8 + 1
    for alpha, line in zip([1, 2, 3, 1], snake.get_lines(), strict=True):
        x, y = line.get_xydata().T
        assert np.allclose(y, x + np.sin(alpha * x) ** 2 / alpha)
    assert len(symact.plot_learned(model, start=trained).axes[0].get_lines()) == 3 + 3


def test_mistakes(tmp_path):
    with pytest.raises(SymactError, match="no generated activation"):
        symact.plot_learned(nn.Linear(2, 2))
    with pytest.raises(SymactError, match="start has no alpha"):
        symact.plot_learned(generated.RANI(), start={})
    with pytest.raises(SymactError, match="not a picture's name"):
        symact.plot_learned(generated.RANI(), tmp_path / "f.doc")
    with pytest.raises(SymactError, match="finite interval"):
        symact.plot_learned(generated.RANI(), interval=(1, 0))
