import re
import runpy
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from symact.generated import RANI, init_rani_network


def test_32_layers_keep_mean_and_variance(device):
    torch.manual_seed(0)
    blocks = nn.ModuleList(nn.Sequential(nn.Linear(512, 512), RANI()) for _ in range(32))
    init_rani_network(blocks)
    x = torch.randn(256, 512, device=device)
    for block in blocks.to(device).requires_grad_(False):
        x = block(x)
        assert abs(x.mean()) < 0.1 and 0.7 < x.var() < 1.4


def test_deep_digits(monkeypatch, capsys):
    pytest.importorskip("sklearn")
    monkeypatch.setattr(sys, "argv", ["deep_digits.py", "--seeds=1", "--width=192"])
    runpy.run_path(str(Path(__file__).parents[1] / "examples/deep_digits.py"), run_name="__main__")
    assert float(re.search(r"([\d.]+)%", capsys.readouterr().out)[1]) >= 90
