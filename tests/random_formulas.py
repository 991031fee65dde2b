"""Seeded random formulas that are defined on the whole line."""

import random

from sympy import Abs, Max, Min, Piecewise, Rational

from symact import Param, activation, clamp


def number(rng):
    return Rational(rng.choice([-1, 1]) * rng.randint(1, 30), rng.choice([1, 2, 4, 10]))


def polynomial(rng, x, degree):
    lower = sum(number(rng) * x**k for k in range(degree) if rng.random() < 0.7)
    return number(rng) * x**degree + lower


def denominator(rng, x):
    """Positive everywhere."""
    kind, floor = rng.randrange(3), abs(number(rng))
    if kind == 0:
        return floor + Abs(polynomial(rng, x, rng.randint(1, 3)))
    if kind == 1:
        return floor + polynomial(rng, x, rng.randint(1, 2)) ** 2
    return floor + sum(abs(number(rng)) * x ** (2 * k) for k in range(1, rng.randint(2, 3)))


def rational(rng, x):
    return polynomial(rng, x, rng.randint(0, 5)) / denominator(rng, x)


def piecewise(rng, x):
    def part():
        return rational(rng, x) if rng.random() < 0.6 else polynomial(rng, x, rng.randint(0, 3))

    kind = rng.randrange(4)
    if kind == 0:
        return rng.choice([Min, Max])(part(), polynomial(rng, x, 1), evaluate=False)
    if kind == 1:
        return rational(rng, clamp(x, -abs(number(rng)), abs(number(rng)))) + number(rng) * x
    if kind == 2:
        return part() + part() * Max(x - number(rng), 0)
    cuts = sorted({number(rng) / 4 for _ in range(rng.randint(1, 4))})
    branches = [(part(), x < cut if rng.random() < 0.5 else x <= cut) for cut in cuts]
    return Piecewise(*branches, (part(), True))


def random_definition(seed):
    def plain(x):
        rng = random.Random(seed)
        return (piecewise if seed % 2 else rational)(rng, x)

    def learnable(x, a=Param(0.8), b=Param(-0.4)):
        return plain(a * x) if seed % 4 == 0 else a * plain(x) + b * x

    formula = learnable if seed % 3 == 0 else plain
    formula.__name__ = f"random_{seed}"
    return activation(formula)
