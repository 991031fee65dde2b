"""Learnable rational functions of degree (5, 4), with coefficients in rising powers."""

from sympy import Abs

from symact import Param, activation

P = [0.0, 0.5, 0.4, 0.1, 0.01, 0.0003]
Q = [0.001, 0.2, 0.001, 0.001]


def terms(coefficients, x, lowest=0):
    return [c * x**k for k, c in enumerate(coefficients, lowest)]


@activation
def rational_a(x, numerator=Param(P), denominator=Param(Q)):
    """P(x) / (1 + sum |b_k x^k|): the safe Padé unit, version A."""
    return sum(terms(numerator, x)) / (1 + sum(map(Abs, terms(denominator, x, 1))))


@activation
def rational_b(x, numerator=Param(P), denominator=Param(Q)):
    """P(x) / (1 + |sum b_k x^k|): the safe Padé unit, version B."""
    return sum(terms(numerator, x)) / (1 + Abs(sum(terms(denominator, x, 1))))


@activation
def rational_c(x, numerator=Param(P), denominator=Param([0.9, *Q])):
    """P(x) / (0.1 + |sum b_k x^k|), with k from 0: the safe Padé unit, version C."""
    return sum(terms(numerator, x)) / (0.1 + Abs(sum(terms(denominator, x))))


@activation(class_name="KAT", num_groups=8)
def kat(
    x,
    weight_numerator=Param(P, shared=True, shape=(1, 6)),
    weight_denominator=Param(Q, shape=(-1, 4)),
):
    """The group rational of the Kolmogorov-Arnold Transformer: version A, by channel group."""
    return rational_a(x, weight_numerator, weight_denominator)
