import pytest
from sympy import Abs, Eq, Heaviside, Max, Min, Piecewise, Rational, Symbol, exp, sign, sin

from symact import Param, activation, clamp
from symact.algebra.describe import describe_path
from symact.stages.define import define
from symact.stages.pieces import split
from symact.stages.screen import screen

x = Symbol("x", real=True)


def pieces_of(formula):
    formula.__name__ = "f"
    return split(define(activation(formula)))


def table(formula):
    return {describe_path(piece.path): piece.formula for piece in pieces_of(formula).pieces}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (lambda x: Max(x, 0), {"x <= 0": 0, "x > 0": x}),
        (lambda x: Abs(x), {"x < 0": -x, "x >= 0": x}),
        (lambda x: Max(x, x / 4), {"x < 0": x / 4, "x >= 0": x}),
        (lambda x: Min(x, x / 4), {"x < 0": x, "x >= 0": x / 4}),
        (lambda x: clamp(x, -1, 1), {"x <= -1": -1, "-1 < x < 1": x, "x >= 1": 1}),
        (lambda x: Max(x, 0) + exp(Min(x, 0)), {"x < 0": exp(x), "x >= 0": x + 1}),
        (lambda x: Piecewise((1, Eq(x, 0)), (sin(x) / x, True)), {"": sin(x) / x}),
        (lambda x: x + sign(x), {"x < 0": x - 1, "x == 0": x, "x > 0": x + 1}),
        (lambda x: x * Heaviside(x - 1, 1), {"x < 1": 0, "x >= 1": x}),
        (
            lambda x: Piecewise((x, (x > 1) | (x < -1)), (0, True)),
            {"x < -1": x, "-1 <= x <= 1": 0, "x > 1": x},
        ),
    ],
)
def test_pieces_and_who_owns_each_breakpoint(formula, expected):
    assert table(formula) == expected


def test_pieces_grow_with_the_breakpoints_and_not_exponentially():
    assert len(table(lambda x: sum(Abs(x - k) for k in range(10)))) == 11
    knots = Param([k / 3 for k in range(10)])
    assert len(table(lambda x, b=knots: sum(Max(0, x - knot) for knot in b))) == 1


def test_a_setting_keeps_its_sign_so_its_breakpoints_are_ordered():
    def shrink(x, width=0.5):
        return Piecewise((x - width, x > width), (x + width, x < -width), (0, True))

    assert len(table(shrink)) == 3


def test_a_float_means_the_simplest_rational():
    assert table(lambda x: 0.1 * (x + 0.3) + x ** (4 / 2) / 3 + 1 / 7)[""] == (
        x / 10 + x**2 / 3 + Rational(3, 100) + Rational(1, 7)
    )


def test_a_jump_is_reported_and_a_kink_is_not():
    (note,) = screen(pieces_of(lambda x: Piecewise((x, x > 1.5), (0, True))))
    assert "jumps at x = 1.5" in note
    assert screen(pieces_of(lambda x: Max(x, 1.5))) == ()
