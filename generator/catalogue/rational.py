"""Learnable rational functions of degree (5, 4), with coefficients in rising powers."""

from pathlib import Path

from sympy import Abs

from symact import Param, activation, load_presets

# Written by `symact fit`; docs/fitting.md has the commands.
A, B, C = (load_presets(Path(__file__).with_name(f"rational_{form}.json")) for form in "abc")
KAT = {
    name: fit.renamed(numerator="weight_numerator", denominator="weight_denominator")
    for name, fit in A.items()
}


def terms(coefficients, x, lowest=0):
    return [c * x**k for k, c in enumerate(coefficients, lowest)]


@activation(presets=A)
def rational_a(
    x, numerator=Param(A["gelu"]["numerator"]), denominator=Param(A["gelu"]["denominator"])
):
    """P(x) / (1 + sum |b_k x^k|): the safe Padé unit, version A."""
    return sum(terms(numerator, x)) / (1 + sum(map(Abs, terms(denominator, x, 1))))


@activation(presets=B)
def rational_b(
    x, numerator=Param(B["gelu"]["numerator"]), denominator=Param(B["gelu"]["denominator"])
):
    """P(x) / (1 + |sum b_k x^k|): the safe Padé unit, version B."""
    return sum(terms(numerator, x)) / (1 + Abs(sum(terms(denominator, x, 1))))


@activation(presets=C)
def rational_c(
    x, numerator=Param(C["gelu"]["numerator"]), denominator=Param(C["gelu"]["denominator"])
):
    """P(x) / (0.1 + |sum b_k x^k|), with k from 0: the safe Padé unit, version C."""
    return sum(terms(numerator, x)) / (0.1 + Abs(sum(terms(denominator, x))))


@activation(class_name="KAT", num_groups=8, presets=KAT)
def kat(
    x,
    weight_numerator=Param(A["gelu"]["numerator"], shared=True, shape=(1, 6)),
    weight_denominator=Param(A["gelu"]["denominator"], shape=(-1, 4)),
):
    """The group rational of the Kolmogorov-Arnold Transformer: version A, by channel group."""
    return rational_a(x, weight_numerator, weight_denominator)
