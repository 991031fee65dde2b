"""`symact bench`: the rival computes the same function, and the command reports sensibly."""

import mpmath
import published
import pytest
import sympy
import torch

from symact.bench import contenders, table
from symact.bench.case import Case, Result
from symact.bench.plain import spellings
from symact.commands.main import main
from symact.definition import Definition
from symact.source import find, load
from symact.stages.define import define

DEFINITIONS = load() + [d for d in vars(published).values() if isinstance(d, Definition)]
FUNCTIONS = {
    "sigmoid": lambda u: 1 / (1 + mpmath.exp(-u)),
    "softplus": lambda u: mpmath.log(1 + mpmath.exp(u)),
}


@pytest.mark.parametrize("definition", DEFINITIONS, ids=lambda d: d.name)
def test_every_spelling_is_the_formula(definition):
    a = define(definition)
    exact = sympy.lambdify(a.inputs, a.formula.subs(a.values()), [FUNCTIONS, "mpmath"])
    line = [x for x in (-7.5, -2.25, -0.375, 0.125, 1.75, 8.5) if a.domain[0] < x < a.domain[1]]
    inputs = [line, line[::-1]][: len(a.inputs)]
    values = [*inputs, *([a.values()[p]] for p in a.parameters)]
    values = [torch.tensor(v, dtype=torch.float64) for v in values]
    values += [a.values()[setting] for setting in a.settings]
    names = {f"v{i}": value for i, value in enumerate(values)}
    for text in spellings(a).values():
        expected = [float(exact(*point)) for point in zip(*inputs, strict=True)]
        assert eval(text, {"torch": torch, **names}).tolist() == pytest.approx(expected, abs=1e-9)


def case_of(name, **options):
    plain = spellings(define(find(name)))
    return Case("symact.generated", "", name, plain, (3, 16, 8), "float64", "cpu", **options)


@pytest.mark.parametrize(("groups", "dim", "forms"), [(1, -1, 2), (4, 1, 4), (8, -1, 2)])
def test_the_rivals_group_as_we_do(groups, dim, forms, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    case = case_of("kat", groups=groups, dim=dim)
    tensors = [t + torch.rand_like(t) for t in contenders.operands(case)[0]]
    found = contenders.contenders(case)
    ours = found.pop("symact")(*tensors)
    assert len(found) == 1 + forms
    for rival in found.values():
        torch.testing.assert_close(rival(*tensors), ours)


def test_one_process_compiles_many_rivals(monkeypatch):
    real_compile = torch.compile
    monkeypatch.setattr(
        torch,
        "compile",
        lambda function, mode, **rest: real_compile(function, backend="eager", **rest),
    )
    case, x = case_of("softsign"), torch.tensor([3.0])
    for _ in range(torch._dynamo.config.recompile_limit + 1):
        assert contenders.contenders(case)["compiled as typed, default"](x).item() == 0.75


def test_an_operator_with_the_same_values_is_a_peer():
    assert "F.hardswish" in contenders.contenders(case_of("hardswish"))
    assert not [name for name in contenders.contenders(case_of("ralu")) if name.startswith("F.")]


def test_a_row_compares_with_the_best_compiled_form():
    times = {"floor": 100, "eager": 2000, "compiled a": 600, "compiled b": 330, "symact": 110}
    row, failure = table.lines(Result(case_of("ralu"), times, {"compiled c": "no compiler"}), 4)
    assert row.split() == ["ralu", "100.0", "2,000.0", "330.0", "110.0", "1.10", "3.00", "b"]
    assert failure == "  compiled c failed: no compiler"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("kat --shape 4,100", "8 groups do not divide"),
        ("rani --groups 2 --dim 5", "has no axis 5"),
        ("ralu --dtype int8", "there is no dtype"),
        ("rallu", "no activation called"),
    ],
)
def test_mistakes(words, message, capsys):
    assert main(["bench", *words.split()]) == 1
    assert message in capsys.readouterr().err


def test_a_definition_of_ones_own_without_a_compiler(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("CXX", str(tmp_path / "missing"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    source = tmp_path / "mine.py"
    source.write_text(
        "from symact import Param, activation\n"
        "@activation\n"
        "def bump(x, shift=2, height=Param(0.5)):\n"
        "    return height / (shift + x**2)\n"
    )
    options = ["--source", str(source), "--device", "cpu", "--shape", "4x64", "--groups", "2"]
    assert main(["bench", "bump", *options]) == 0
    lines = capsys.readouterr().out.splitlines()
    floor, eager, compiled, ours = next(s for s in lines if s.startswith("bump")).split()[3:7]
    assert min(float(time.replace(",", "")) for time in (floor, eager, ours)) > 0
    assert compiled == "-"
    assert any("failed" in line for line in lines)
