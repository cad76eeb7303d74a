"""Theorem 2, corrected: the iterates are bounded, and end within ε / (1 - α) of J*."""

from typing import Any

from avi_lib.arrays import number
from avi_lib.models.mdp import MDP
from avi_lib.theorems.trial import error_radius, read_slack, run_trial
from avi_lib.verdict import Theorem, Verdict

ERROR_BOUND = Theorem(
    "Theorem 2, corrected: distance", "Jₙ is bounded, and limsup ‖Jₙ − J*‖ ≤ ε/(1 − α)."
)


def check_error_bound(
    mdp: MDP, epsilon: float, *, slack: float | None = None, **options: Any
) -> Verdict:
    """Run AVI with these `options`, and check the hypotheses and the distance to J*.

    The allowance is the part of the final envelope that errors of size ε do not explain. The claim
    holds if no path ever leaves its envelope, and all end within the radius plus the allowance.
    An allowance above `slack` is inconclusive. By default that is a quarter of the radius, so
    ε = 0 needs a slack of its own.
    """
    epsilon = number(epsilon, "epsilon", low=0)
    slack = read_slack(slack)
    trial = run_trial(mdp, **options)
    slack = error_radius(epsilon, trial.alpha) / 4 if slack is None else slack
    return trial.check_distance(ERROR_BOUND, epsilon, slack, trial.hypotheses(epsilon))
