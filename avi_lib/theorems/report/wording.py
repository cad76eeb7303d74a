"""The sentences of a report. Nothing is decided here."""

import math
from decimal import ROUND_CEILING, Context
from typing import NamedTuple

import sympy

from avi_lib.card import findings
from avi_lib.simulation.settling import SETTLING_TIME
from avi_lib.simulation.step_sizes import as_expression
from avi_lib.theorems.report.page import Block, Item, Page
from avi_lib.theorems.report.promise import Stability
from avi_lib.verdict import Verdict
lazy from avi_lib.theorems.report.result import Report


class Grounds(NamedTuple):
    """What the sentences need, beyond the public attributes of a report."""

    alpha: float
    obstacle: str  # why no bound follows, or nothing
    unproved: list[str]  # the hypotheses other than (AV3) that the bounds take on trust
    spared: bool  # whether the bounds do without (AV4)
    stability: Stability
    worst_loss: float
    envelope: float  # the highest at the end of the run
    farthest: int  # the state where the final distance is attained
    restless: tuple[int, int]  # the state that moves most at the end, and on which path
    reason: str  # for the motion


def _size(value: float | None) -> str:
    if value is None:
        return "none"
    return "unknown" if math.isnan(value) else "infinite" if math.isinf(value) else f"{value:.3g}"


def _limit(bound: float | None) -> str:
    """A bound, rounded up, so that it stays true."""
    digits = Context(prec=3, rounding=ROUND_CEILING)
    return _size(None if bound is None else float(digits.create_decimal(f"{bound:.9g}")))


def _item(verdict: Verdict) -> Item:
    lines = filter(None, (*findings(verdict), verdict.scope))
    text = " ".join(line if line.endswith(".") else f"{line}." for line in lines)
    return Item(verdict.claim.label, verdict.outcome, f"({verdict.evidence}). {text}")


def _summary(report: Report, grounds: Grounds) -> str:
    early = report.motion == "too early to tell"
    motion = (
        "It is too early to tell where the run is going." if early else f"The run {report.motion}."
    )
    if report.distance_bound is None:
        return f"Theorem 2 gives no bound: {grounds.obstacle}. {motion}"
    limit = f"within {_limit(report.distance_bound)} of J*"
    promise = f"If {_condition(report, grounds)}, then in the limit the iterates are {limit}."
    if report.guaranteed:
        promise = f"In the limit the iterates are guaranteed to be {limit}."
    if not report.distance_bound:
        promise = f"If {_condition(report, grounds)}, then the iterates converge to J*."
        promise = "The iterates are guaranteed to converge to J*." if report.guaranteed else promise
    if _ends_outside(report):
        promise += f" This finite run still ends {_size(report.distance)} from J*."
    weak = " That is more than the range of the values." * (
        report.distance_bound > report.value_range
    )
    return f"{promise}{weak} {motion}"


def _ends_outside(report: Report) -> bool:
    bound, blur = report.distance_bound, 2 * report.solution.error_bound
    return bound is not None and report.distance > 1.001 * bound + blur


def _condition(report: Report, grounds: Grounds) -> str:
    proved = report.hypotheses["(AV3)"].measured is not None
    errors = [] if proved else [f"the errors stay below {report.epsilon:.3g}"]
    errors = ["the errors stay 0"] if errors and not report.epsilon else errors
    return " and ".join(errors + [f"{label} holds" for label in grounds.unproved])


def _caveats(report: Report, grounds: Grounds) -> list[str]:
    if report.distance_bound is None or report.loss_bound is None:
        return []
    bound, trivial = report.distance_bound, report.verdict.trivial
    notes = {
        "The bounds do not need (AV4) here: there is no noise, and the steps end up at most 1 "
        "and have an infinite sum.": grounds.spared,
        f"The bound on the distance exceeds the range of the values, {report.value_range:.3g}.": (
            bound > report.value_range
        ),
        f"The rewards alone locate J* to within {trivial:.3g}, with no run.": bound > trivial,
        f"The loss bound says nothing: no policy loses more than {_limit(grounds.worst_loss)}.": (
            report.loss_bound > grounds.worst_loss
        ),
        "The run ends outside the bound, which is about the limit. With its start and its noise, "
        f"this run was allowed {grounds.envelope:.3g}.": _ends_outside(report),
    }
    return [note for note, applies in notes.items() if applies]


def _bounds(report: Report, grounds: Grounds) -> list[Block]:
    first, last = report.window
    measured = (
        f"The largest error from step {first:,} to {last:,}, the second half of the run in ODE "
        f"time, is {_size(report.epsilon)}."
    )
    if report.distance_bound is not None:
        proved = report.hypotheses["(AV3)"].measured
        source = "that as ε" if proved is None else f"the proved ε = {proved:.3g}"
        measured += f" The bounds take {source}."
    lines: list[Block] = [measured]
    lines.append(
        [
            ("", "observed", report.bound_label),
            ("distance to J*", _size(report.distance), _limit(report.distance_bound)),
            ("loss of the greedy policy", _size(report.loss), _limit(report.loss_bound)),
        ]
    )
    if 2 * report.solution.error_bound < report.distance < math.inf:
        state = report.solution.mdp.states[grounds.farthest]
        lines.append(f"The distance is largest in state {state!r}.")
    if report.weights.max() > 1:
        lines.append(
            "Each state's entry is divided by its weight, the longest expected time to the end. "
            f"The weights reach {report.weights.max():.3g}."
        )
    lines += _caveats(report, grounds)
    if (stable := grounds.stability).distance is not None:
        lines.append(
            f"This fit is stable (αL = {stable.modulus:.4g}), which proves without any ε that the "
            f"iterates converge to a point within {_limit(stable.distance)} of J*."
        )
    return lines


def _pace(report: Report, grounds: Grounds) -> list[Block]:
    run, needed = report.run, report.steps_needed
    formula = as_expression(report.step_size)
    sizes = "given by a function" if formula is None else sympy.sstr(formula, full_prec=False)
    paths = f"{len(run.final)} path{'s' * (len(run.final) > 1)}"
    took = (
        f"The run has {paths} of {run.steps[-1]:,} steps, and ends at ODE time {run.times[-1]:.4g}."
    )
    if grounds.alpha == 1:
        need = "Without (AV1) there is no known rate, so no number of steps is sure to be enough."
    else:
        count = f"{needed:,.0f}" if needed <= run.steps[-1] else f"about {needed:.2g}"
        takes = f"which takes {count} steps."
        if math.isinf(needed):
            takes = "which these steps never do, or not by n = 1e300."
        elif math.isnan(needed):
            takes = "which takes a longer run. For an estimate, write step_size as a formula in n."
        need = (
            f"The limit shows once (1 − α)t reaches {SETTLING_TIME}, {takes} "
            f"This run reaches {(1 - grounds.alpha) * run.times[-1]:.3g}."
        )
    lines: list[Block] = [f"The step sizes are {sizes}. {took}", need]
    noise, size = (report.verdict.series[name][-1] for name in ("averaged noise", "step size"))
    if 0 < noise < math.inf:
        lines.append(
            f"Noise blurs the limit: its running average still reaches {noise:.3g}. To halve that "
            f"takes steps of about a quarter of the last one, which is {size:.2g}."
        )
    return lines


def write(report: Report, grounds: Grounds) -> Page:
    """The whole report, as a page."""
    sections: dict[str, list[Block]] = {
        "Hypotheses": [_item(verdict) for verdict in report.hypotheses.values()],
        "Errors and bounds": _bounds(report, grounds),
        f"Motion: {report.motion}": [grounds.reason],
        "Steps": _pace(report, grounds),
    }
    tone = "holds" if report.guaranteed else "inconclusive"
    if report.distance_bound is None or report.motion == "diverges":
        tone = "refuted" if report.motion == "diverges" else "not applicable"
    return Page(f"Report on {report.solution.mdp!r}", _summary(report, grounds), tone, sections)
