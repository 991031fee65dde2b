"""Each mistake gets a file, a line, a cause and a fix, and leaves the old output as it was."""

import re

import pytest

from symact.commands.main import main

HEADER = """\
import math, numpy as np, torch
from sympy import *
from symact import Param, activation, sigmoid

@activation
def f(x):
"""
DEFINITION, BODY = 5, 7


def generate(source, out):
    return main(["generate", str(source), "--out", str(out), "--backends", "torch"])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("good")
    (folder / "good.py").write_text(HEADER + "    return 2 * x\n")
    assert generate(folder / "good.py", folder / "out") == 0
    return folder / "out"


@pytest.mark.parametrize(
    ("body", "line", "words"),
    [
        ("return x / (x**2 - 2)", DEFINITION, "pole at x = -1.41421"),
        ("return 1 / (1 + cos(x))", DEFINITION, "pole at"),
        ("return log(Abs(x))", DEFINITION, "pole at x = 0"),
        ("return sqrt(x - 1)", DEFINITION, r"undefined for x from -oo to 1.*domain=\(1, oo\)"),
        ("return Piecewise((x, x > 1), (0, x < 0))", DEFINITION, "gap.*x from 0 to 1"),
        ("return Piecewise((x, x > 0), (0, x < 0))", DEFINITION, "gap.*x = 0 uncovered"),
        ("return x if x > 0 else 0", BODY, "Python `if`.*Piecewise"),
        ("return Piecewise((x, 0 < x < 1), (0, True))", BODY, "chained comparison"),
        ("return Piecewise((1, x == 0), (sin(x) / x, True))", BODY, r"Eq\(x, 0\)"),
        ("return max(x, 0)", BODY, r"max\(\).*Max"),
        ("return Piecewise((x > 0, x), (True, 0))", DEFINITION, "not a branch"),
        ("return x * (x > 0)", BODY, "comparison is not a number"),
        ("return Piecewise([(x, x > 0), (0, True)])", BODY, "not as a list"),
        ("return softplus(x)", BODY, "from symact import softplus"),
        ("return x^2", BODY, r"\^.*\*\*"),
        ("return math.exp(x)", BODY, "math function.*sympy"),
        ("return np.tanh(x)", BODY, "numpy function"),
        ("return np.maximum(x, 0)", BODY, "numpy function"),
        ("return torch.sigmoid(x)", BODY, "torch function"),
        ("return gamma(x)", DEFINITION, "gamma is not supported"),
        ("return Symbol('k') * x", DEFINITION, "symbol k is not an argument"),
        ("return expp(x)", BODY, "'expp' is not defined"),
        ("x + 1", DEFINITION, "returns NoneType"),
        ("return x +", BODY, "invalid syntax"),
        ("return Add(*(x / (x**2 + k) for k in range(1, 400)))", DEFINITION, "the limit is 1000"),
        ("for _ in range(16): x = x + tanh(x) * x\n    return x", DEFINITION, "too deeply nested"),
        (
            "for _ in range(15): x += sigmoid(x, evaluate=False)\n    return x",
            DEFINITION,
            "when written out",
        ),
        ("for _ in range(9): x = x**2 + 1\n    return x", DEFINITION, "512 as its degree"),
        ("return x**1000", DEFINITION, "the limit is 64"),
        ("return x\n@activation\ndef f(x):\n    return -x", BODY + 1, "duplicate name"),
    ],
)
def test_mistake(body, line, words, out, tmp_path, capsys):
    source = tmp_path / "mine.py"
    source.write_text(f"{HEADER}    {body}\n")
    before = contents(out)
    assert generate(source, out) == 1
    message = capsys.readouterr().err
    assert f"{source}:{line}: " in message
    assert re.search(words, message, re.S), message
    assert "fix: " in message
    assert contents(out) == before


def test_a_formula_that_no_form_saves_names_a_domain_that_works(tmp_path, capsys):
    # No identity takes one erf from another, and a parameter rules out a fixed series.
    definition = HEADER.replace("f(x)", "f(x, b=Param(1.0))") + "    return erf(x + b) - erf(b)\n"
    source = tmp_path / "mine.py"
    source.write_text(definition)
    assert generate(source, tmp_path / "out") == 1
    message = capsys.readouterr().err
    assert re.search(r"at x = \S+, b = \S+, the .* should be .* times what is allowed", message)
    assert not (tmp_path / "out").exists()
    domain = re.search(r"domain=\(.*?\)", message).group()
    source.write_text(definition.replace("@activation", f"@activation({domain})"))
    assert generate(source, tmp_path / "out") == 0


def test_a_folder_with_other_files_is_refused(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(HEADER + "    return x\n")
    assert generate(tmp_path / "mine.py", tmp_path) == 1
    assert "did not write: mine.py" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]
