"""DDP, FSDP2 and DTensor in two real gloo processes, against one process in float64."""

import json
import os
import subprocess
import sys

import pytest
import torch_ranks

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    settings = {"GLOO_SOCKET_IFNAME": LOOPBACK, "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, torch_ranks.__file__]
    ranks = [subprocess.Popen([*command, r, folder], env=os.environ | settings) for r in "01"]
    try:
        assert [rank.wait(timeout=400) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in "01"]


@pytest.mark.parametrize(("scenario", "case"), torch_ranks.RUNS)
def test_two_ranks(scenario, case, outcomes):
    for outcome in outcomes:
        if outcome[f"{scenario}, {case}"] != "passed":
            pytest.fail(outcome[f"{scenario}, {case}"], pytrace=False)
