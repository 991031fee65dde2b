import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from proof_cases import proof_of, words
from sympy import Abs, cos, tanh

import symact.generated
from symact import Param, activation
from symact.commands.main import main
from symact.source import find, load
from symact.stages.prove.writing import FORMATS


@activation
def awkward(x, α=Param(0.5), alpha=Param(2.0), h=1.5, u=Param(0.1), 変=Param(0.3)):
    r"""Has "quotes", \a {{ }} {} 50% $5 & a_b #1 <b> ≤ Ömer 日本 ~^."""
    return α * x / (1 + h * x**2) + alpha * tanh(u * Abs(x)) + 変


def test_every_catalogue_proof_fits_100_columns(capsys):
    assert main(["prove"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 100
    assert sum(set(line) == {"="} for line in lines) == len(load())


def test_each_proof_is_checked_in():
    folder = Path(symact.generated.__file__).parent / "proofs"
    assert {path.stem for path in folder.glob("*.md")} == {d.name for d in load()}
    assert r"\frac{x^{4} + 8 x^{2} + 3}{(x^{2} + 3)^{2}}" in (folder / "ralu.md").read_text("utf-8")


def test_the_same_bytes_under_another_hash_seed_and_encoding(tmp_path):
    environment = {"PYTHONHASHSEED": "7", "PYTHONIOENCODING": "ascii", "SYMACT_CACHE": tmp_path}
    command = [sys.executable, "-m", "symact", "prove", "RANI", "--format", "markdown"]
    printed = subprocess.check_output(command, env=os.environ | environment, encoding="utf-8")
    checked_in = Path(symact.generated.__file__).parent / "proofs" / "rani.md"
    assert checked_in.read_text("utf-8").endswith(printed)


def test_a_users_names_and_text_stay_theirs():
    text = words(proof_of(awkward))
    assert awkward.formula.__doc__ in text
    assert "α = 0.5, alpha = 2, h = 1.5, u = 0.1, 変 = 0.3" in text


def test_markdown_keeps_code_and_escapes_the_rest():
    @activation
    def quoted(x):
        """Call `f(x, a_b=1)`, not a_b or ` <b>."""
        return x

    assert r"Call `f(x, a_b=1)`, not a\_b or \` \<b>." in FORMATS["markdown"]([proof_of(quoted)])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_latex_compiles_within_the_margins(tmp_path):
    definitions = [awkward, *map(find, ("ralu", "rani", "rational_b", "clamped_swiglu"))]
    document = FORMATS["latex"](list(map(proof_of, definitions)))
    (tmp_path / "proofs.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "proofs.tex"]
    assert b"Overfull" not in subprocess.check_output(command, cwd=tmp_path)


def test_a_swelling_wave_is_not_said_to_have_a_limit():
    @activation
    def gcu(x):
        return x * cos(x)

    text = words(proof_of(gcu))
    assert "f′ swings down without bound" in text
    assert "f′ → " not in text
