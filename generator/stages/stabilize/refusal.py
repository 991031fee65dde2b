"""What to say about a formula that no form makes accurate."""

import math
from itertools import pairwise

import numpy as np
from sympy import Expr

from ...model import Wrt
from .judge import Flags, Target


class NoForm(Exception):
    """The failing point and its error, and a range of the inputs that leaves the failures out."""

    def __init__(self, target: Target, wrt: Wrt, form: Expr) -> None:
        trial = target.trial
        by_precision = {p: target.errors_in(form, p) for p in target.precisions}
        errors = np.max(list(by_precision.values()), axis=0)
        # The mildest input that fails badly says more than the most extreme one.
        clear = np.flatnonzero(errors >= min(errors.max(), 10)).tolist()
        index = min(clear, key=lambda i: abs(math.log(trial.size[i] + 1e-300)))
        precision = max(by_precision, key=lambda p: by_precision[p][index])
        what = "the derivative in " + " and ".join(map(str, wrt)) if wrt else "the value"
        shown = list(trial.columns)[:6]
        where = ", ".join(f"{symbol} = {trial.rows[index][symbol]:.9g}" for symbol in shown)
        self.cause = (
            f"no form of {trial.activation.name} meets the accuracy contract: at {where}, {what} "
            f"comes to {trial.emulated(form, precision)[index]:.9g} in {precision.value} and "
            f"should be {target.truth[index]:.9g}, an error of {errors[index]:.3g} times what is "
            "allowed"
        )
        self.domain = _widest_range(target, errors > 0.6)


def _widest_range(target: Target, failing: Flags) -> tuple[float, float] | None:
    """The range with no failure in it that holds the most points of ordinary size."""
    trial = target.trial
    columns = np.array([trial.columns[x] for x in trial.inputs])[:, failing]
    culprits = set(np.take_along_axis(columns, np.abs(columns).argmax(0)[None], 0)[0].tolist())
    low, high = (float(end) for end in trial.activation.domain)
    line = np.unique([sign * trial.columns[trial.inputs[0]] for sign in (1, -1)])
    weights = 1 / (1 + np.abs(np.frexp(line)[1]))
    start, stop = max(
        pairwise(sorted({low, *culprits, high})),
        key=lambda gap: weights[(gap[0] < line) & (line < gap[1])].sum(),
    )
    inside = line[(start < line) & (line < stop)]
    if len(inside) < 12:
        return None
    # A few points back from the first failure, which may lie anywhere between two of them.
    start = float(f"{inside[4]:.2g}") if start in culprits else start
    stop = float(f"{inside[-5]:.2g}") if stop in culprits else stop
    return (start, stop) if start < stop else None
