"""The message for a formula that no form makes accurate."""

import numpy as np
from sympy import Expr

from ...errors import SymactError
from ...model import Wrt
from .judge import Target


def refusal(target: Target, wrt: Wrt, form: Expr) -> SymactError:
    trial, activation = target.trial, target.trial.activation
    by_precision = {p: target.errors_in(form, p) for p in target.precisions}
    errors = np.max(list(by_precision.values()), axis=0)
    failing = np.flatnonzero(errors > 0.98)
    # The mildest input that fails badly says more than the most extreme one.
    clear = [i for i in failing if errors[i] >= min(errors.max(), 10)]
    index = min(clear, key=lambda i: abs(np.log(trial.size[i] + 1e-300)))
    precision = max(by_precision, key=lambda p: by_precision[p][index])
    what = "the derivative in " + " and ".join(map(str, wrt)) if wrt else "the value"
    shown = [*trial.inputs, *(s for s in trial.columns if s not in trial.inputs)][:6]
    where = ", ".join(f"{symbol} = {trial.rows[index][symbol]:.9g}" for symbol in shown)
    cause = (
        f"no form of {activation.name} meets the accuracy contract: at {where}, {what} comes to "
        f"{trial.emulated(form, precision)[index]:.9g} in {precision.value} and should be "
        f"{target.truth[index]:.9g}, an error of {errors[index]:.3g} times what is allowed"
    )
    return SymactError(cause, _advice(target, failing), activation.location)


def _advice(target: Target, failing: np.ndarray) -> str:
    """The widest range of the inputs, by the grid's count, with no failure in it."""
    trial = target.trial
    columns = np.array([trial.columns[x] for x in trial.inputs])
    culprits = columns[np.abs(columns[:, failing]).argmax(axis=0), failing]
    low, high = (float(end) for end in trial.activation.domain)
    edges = np.unique([low, *culprits, high])
    line = np.unique(np.concatenate([columns[0], -columns[0]]))
    weights = 1 / (1 + np.abs(np.log2(np.abs(line) + 1e-300)))
    gaps = list(zip(edges, edges[1:], strict=False))
    start, stop = max(gaps, key=lambda gap: weights[(gap[0] < line) & (line < gap[1])].sum())
    inside = line[(start < line) & (line < stop)]
    if len(inside) < 8:
        return "write the formula another way"
    # A few points back from the first failure, which may lie anywhere between two of them.
    ends = (
        start if start == low and start not in culprits else inside[2],
        stop if stop == high and stop not in culprits else inside[-3],
    )
    text = ", ".join(f"{end:.3g}".replace("inf", "oo") for end in ends)
    return f"write the formula another way, or give domain=({text}), where this part holds"
