"""Putting into words what the checks established, and what was measured of the presets."""

from collections.abc import Iterator

from sympy import Expr

from ...algebra.functions import Series
from ...algebra.trees import subexpressions
from ...ir.program import Precision
from ...ir.series import fit
from ...model import Activation, Stabilized, Wrt
from .checks import DEFINITION, EMITTED, PRINTED, Checked
from .line import brief
from .report import NOTHING, Finding, Phrase, Status, Topic, joined, say

_NOTE = (
    "The second route shares no rule with the first. It spells each piece in exp, log, roots, erf "
    "and atan, and takes the coefficient of $h$ in $f({} + h)$, which is the limit of the "
    "difference quotient. Two formulas are proved equal when their difference cancels as a "
    "polynomial in those functions, on every piece. The emitted code is turned back into a formula "
    "and read in exact arithmetic, without its branches for NaN, infinity and overflow."
)


def checks_topic(checked: Checked, stable: Stabilized) -> Topic:
    activation = stable.activation
    subjects = (
        (DEFINITION, (0,), "the pieces are the definition"),
        (PRINTED, (0, 1), "each derivative above is the limit of its difference quotient"),
        (EMITTED, (0,), "the emitted value equals the definition"),
        (EMITTED, (1,), "the emitted first derivatives equal those limits"),
        (EMITTED, (2,), "the emitted second derivatives equal the limits for the first"),
    )
    findings = []
    for source, orders, subject in subjects:
        if source == DEFINITION and stable.pieces[0].formula == activation.formula:
            continue
        sampled = {
            w: n for (s, w), n in checked.sampled.items() if s == source and len(w) in orders
        }
        status = Status.NUMERICAL if sampled else Status.PROVED
        findings.append(Finding(status, say(subject), _sampled(sampled) if sampled else NOTHING))
    if len(stable.pieces) > 1 and checked.breakpoints:
        statement = say(
            "at each breakpoint, the emitted value and slopes are those of the live piece"
        )
        reason = say("evaluated at the defaults, at those that float32 holds exactly")
        findings.append(Finding(Status.NUMERICAL, statement, reason))
    findings += _approximations(stable)
    return Topic("Checks", say(_NOTE, activation.inputs[0]), tuple(findings))


def _sampled(counts: dict[Wrt, int]) -> Phrase:
    if not (points := min(counts.values())):
        return say("no identity was found, on a piece that no sampled parameter value makes live")
    names = [joined((say("${}$", s) for s in wrt), " and ") for wrt in counts if wrt]
    which = say(" with respect to {}", joined(names, "; ")) if 0 < len(names) <= 4 else NOTHING
    return say(f"no identity was found{{}}, but {points} or more points agree to 20 digits", which)


def _approximations(stable: Stabilized) -> Iterator[Finding]:
    forms = (form for forms in stable.forms.values() for form in forms)
    nodes = (node for form in forms for node in subexpressions(form.formula))
    uses: dict[tuple[Expr, ...], Expr] = {}
    for node in (node for node in nodes if isinstance(node, Series)):
        uses.setdefault(node.args[1:], node.args[0])
    for (function, t, low, high), argument in uses.items():
        fits = [(fit(function, low, high, precision), precision.value) for precision in Precision]
        errors = [
            say(
                f"${{}}$ in {name} with {len(found.coefficients)} terms",
                float(f"{found.error:.1g}"),
            )
            for found, name in fits
            if found
        ]
        is_short = len(subexpressions(function)) <= 24
        subject = say("${}$", function) if is_short else say("a long function of ${}$", t)
        statement = say(
            "a Chebyshev series stands for {}, where ${} = {}$ is in $[{}, {}]$",
            *(subject, t, argument, brief(low), brief(high)),
        )
        yield Finding(
            Status.NUMERICAL, statement, say("relative error {}", joined(errors, ", and "))
        )


def presets_topic(activation: Activation) -> Topic:
    findings = [
        Finding(
            Status.NUMERICAL,
            say(
                "{} is within ${}$ of its target on $[{}, {}]$",
                f'init="{p.name}"',
                p.error,
                *p.interval,
            ),
        )
        for p in activation.presets
        if p.interval
    ]
    return Topic("Presets", say("As measured when each was fitted."), tuple(findings))
