import re
import runpy
from pathlib import Path

from symact.generated import engine_name


def test_train_small(capsys, device):
    example = Path(__file__).parent.parent / "examples" / "train_small.py"
    runpy.run_path(str(example), run_name="__main__")
    printed = capsys.readouterr().out
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", printed)]
    assert losses[-1] < 0.1 * losses[0]
    assert f"Engine: {engine_name(device)}." in printed
