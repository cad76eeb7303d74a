"""Theorem 2 for an approximation whose errors are not known in advance, but measured."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from avi_lib.models.contraction import Contraction
from avi_lib.models.mdp import MDP
from avi_lib.simulation.step_sizes import n
from avi_lib.theorems.error_condition import AV3
from avi_lib.theorems.hypotheses import check_av1
from avi_lib.theorems.trial import Trial, error_radius, read_slack, run_trial
from avi_lib.verdict import Theorem, Verdict, conclude

MEASURED_BOUND = Theorem(
    "Theorem 2, with measured errors",
    "Jₙ ends within ε/(1 − α) of J*, where ε is the largest error in the second half of the run.",
)


@dataclass(frozen=True, eq=False, repr=False)
class FitVerdict(Verdict):
    """A verdict whose `measured` is the final distance to J*, in the norm of (AV1).

    Attributes:
        epsilon: The largest error in the second half of the run, in ODE time.
        trivial: How near to J* one can guess from the rewards alone, with no run.
    """

    epsilon: float = math.nan
    trivial: float = math.inf

    @property
    def informative(self) -> bool:
        """Whether the claim holds, with a bound that is smaller than the trivial one."""
        return self.outcome == "holds" and bool(self.bound < self.trivial)


def trivial_bound(mdp: MDP, certificate: Contraction) -> float:
    """Half the width of a range that holds J* / ν, and is read off the rewards."""
    nu, free = certificate.weights, ~mdp.terminal
    if certificate.modulus >= 1 or not free.any():
        return math.inf if free.any() else 0.0
    leak = nu[:, None] - mdp.gamma * (mdp.P @ nu).reshape(mdp.R.shape)
    level = np.where(mdp.available, mdp.sign * mdp.R / leak, -np.inf).max(axis=1)
    return float(np.ptp(level[free])) / 2


def _pace(alpha: float) -> dict[str, Any]:
    """One path, whose steps stay large for long enough that (1 - α) t passes 20."""
    horizon = min(1 / (1 - alpha), 2500) if alpha < 1 else 1
    step_size = (1 + n / math.ceil(10 * horizon)) ** -0.6
    return {"step_size": step_size, "n_steps": max(1000, math.ceil(40 * horizon)), "n_paths": 1}


def check_fit(mdp: MDP, *, slack: float | None = None, **options: Any) -> FitVerdict:
    """Run AVI with these `options`, measure its errors, and compare three distances to J*.

    They are the observed distance, the bound that the measured errors give, and the trivial bound.
    The allowance for a finite run is that of `check_error_bound`. By default `slack` is a quarter
    of the radius, or a hundredth of the trivial bound if that is more.

    A fit can be slow, so by default there is one path, of at least 1000 steps and at most 100,000.
    Their sizes are ``(1 + n / m) ** -0.6``, where m is about 10 / (1 - α).
    """
    slack = read_slack(slack)
    _, certificate = check_av1(mdp)
    trial = run_trial(mdp, **_pace(certificate.modulus) | options)
    return judge_fit(trial, trivial_bound(mdp, certificate), slack)


def judge_fit(trial: Trial, trivial: float, slack: float | None = None) -> FitVerdict:
    """The verdict of `check_fit` on a finished run."""
    epsilon = trial.peak("error", since=0.5)
    radius = error_radius(epsilon, trial.alpha) if math.isfinite(epsilon) else math.inf
    allowance = trial.allowance(epsilon)
    doubt = trial.doubt(allowance, max(radius / 4, trivial / 100) if slack is None else slack)
    bound = radius + allowance
    comparison = (
        f"That is the radius for ε = {epsilon:.3g}, plus {allowance:.2g} for a finite run. "
        f"It is {'' if bound < trivial else 'no '}better than the trivial bound, {trivial:.3g}."
    )
    if callable(trial.error):
        av3 = trial.measured_errors.check_bounded()
    else:
        limsup = trial.error_limsup
        findings: dict[str, Any] = {
            "quantity": "limsup ‖εₙ‖",
            "measured": limsup,
            "witness": "they are unbounded",
        }
        av3 = conclude(AV3, math.isfinite(limsup), "exact", **findings)
    verdict = trial.conclude(
        MEASURED_BOUND,
        [trial.av1, av3, trial.av4, trial.av5],
        met=trial.final_distance <= bound,
        doubt=doubt,
        detail=comparison,
        quantity="largest final ‖Jₙ − J*‖",
        measured=trial.final_distance,
        bound=bound,
    )
    return FitVerdict(**vars(verdict), epsilon=epsilon, trivial=trivial)
