"""Theorem 2, corrected: how large the residual |TJ - J| can stay."""

import math
from typing import Any

from scipy.special import lambertw

from avi_lib.arrays import number
from avi_lib.models.mdp import MDP
from avi_lib.theorems.trial import Trial, read_slack, run_trial
from avi_lib.verdict import Theorem, Verdict

RESIDUAL_BOUND = Theorem("Theorem 2, corrected: residual", "limsup ‖TJₙ − Jₙ‖ ≤ ε(2/√(1 − α) − 1).")


def residual_bound(epsilon: float, alpha: float) -> float:
    """The bound for any contraction: ε (2 / sqrt(1 - α) - 1)."""
    epsilon, alpha = number(epsilon, "epsilon", low=0), number(alpha, "alpha", 0, 1)
    return epsilon * (2 / math.sqrt(1 - alpha) - 1) if alpha < 1 else math.inf


def affine_residual_bound(epsilon: float, alpha: float) -> float:
    """The best bound for affine contractions: ε (1 + τ) / (1 - τ), where τ exp(1 - τ) = α."""
    epsilon, alpha = number(epsilon, "epsilon", low=0), number(alpha, "alpha", 0, 1)
    tau = -float(lambertw(-alpha / math.e).real)
    return epsilon * (1 + tau) / (1 - tau) if alpha < 1 else math.inf


def _finite_run_bound(trial: Trial) -> tuple[float, float]:
    """The largest residual in the last quarter of the run, and the proof's bound on it."""
    alpha, gap = trial.alpha, 1 - trial.alpha
    a, E = trial.peak("step size", since=1 / 2), trial.peak("push", since=1 / 2)
    residual = trial.peak("residual", since=3 / 4)
    if a > 1 or not gap:
        return residual, math.inf
    k = 2 * gap / (a * gap + math.sqrt((a * gap) ** 2 + 4 * (1 - a) * gap))
    forgetting = math.exp(-gap * (trial.time(3 / 4) - trial.time(1 / 2)))
    B, W = trial.peak("envelope", since=1 / 4), trial.peak("averaged noise", since=1 / 2)
    return residual, E * (2 * k / gap - 1) + (1 + alpha) * (B * forgetting + W)


def check_residual_bound(
    mdp: MDP, epsilon: float, *, slack: float | None = None, **options: Any
) -> Verdict:
    """Run AVI with these `options`, and check the hypotheses and the residual.

    The claim holds if every residual in the last quarter of the run obeys the proof's bound for a
    finite run, and that is within `slack` of the limit. The default is a quarter of the limit.
    """
    epsilon = number(epsilon, "epsilon", low=0)
    slack = read_slack(slack)
    trial = run_trial(mdp, **options)
    limit, (residual, bound) = residual_bound(epsilon, trial.alpha), _finite_run_bound(trial)
    allowance = max(bound - limit, 0)
    return trial.conclude(
        RESIDUAL_BOUND,
        trial.hypotheses(epsilon),
        met=residual <= bound,
        doubt=trial.doubt(allowance, limit / 4 if slack is None else slack),
        quantity="largest ‖TJₙ − Jₙ‖ in the last quarter of the run",
        measured=residual,
        bound=limit + allowance,
        detail=f"That is the limit {limit:.5g}, plus {allowance:.2g} for a finite run.",
    )
