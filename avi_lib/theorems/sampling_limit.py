"""Section 3.1, corrected: (6) is (5) with the mean of the sampled operator in place of T."""

from dataclasses import replace
from typing import Any

import numpy as np

from avi_lib.arrays import ROUNDOFF, number
from avi_lib.geometry.norms import max_norm
from avi_lib.models.bellman import q_factors
from avi_lib.models.contraction import Contraction
from avi_lib.models.mdp import MDP
from avi_lib.models.mean_operator import MeanOperator
from avi_lib.models.q_operator import QFactors
from avi_lib.models.solve import Solution, solve
from avi_lib.simulation.recursion import Tape
from avi_lib.simulation.sampling import Sampling
from avi_lib.theorems.envelope import Envelope
from avi_lib.theorems.hypotheses import check_av1
from avi_lib.theorems.trial import error_radius, read_slack, watch
from avi_lib.verdict import Theorem, Verdict

ON_VALUES = Theorem("Section 3.1, corrected", "Under (6), limsup ‖Jₙ − J̄‖ ≤ ε/(1 − α).")
ON_PAIRS = Theorem("Sampled Q-factors", "With every pair sampled, limsup ‖Qₙ − Q*‖ ≤ ε/(1 − α).")


class _CentredEnvelope(Envelope):
    """The envelope about J̄. It reads each step as T̄J plus a noise whose mean should be zero."""

    def __init__(self, solution: Solution, mean: MeanOperator) -> None:
        limit = replace(solution, values=mean.fixed_point, error_bound=mean.error_bound)
        super().__init__(limit, mean.contraction)
        nu, self.mean = mean.contraction.weights, mean
        rounding = self.constants.rounding + mean.rounding * nu.max() / nu.min()
        size = self.constants.size + np.abs(mean.mdp.outcomes.reward).max(initial=0) / nu.min()
        self.constants = self.constants._replace(rounding=rounding, size=size)

    def observe(self, tape: Tape, paths: range) -> None:
        centre = self.mean(tape.J[:-1].transpose(0, 2, 1)).transpose(0, 2, 1).copy()
        super().observe(tape._replace(TJ=centre, noise=tape.noise + (tape.TJ - centre)), paths)


def _about_limit(mdp: MDP, n_samples: int) -> tuple[Verdict, Contraction, Envelope, float]:
    """(AV1), the norm, the envelope about J̄, and the distance from there to J*."""
    (av1, certificate), solution = check_av1(mdp), solve(mdp)
    if av1.outcome != "holds":  # J̄ may not exist, so distances are from J*
        return av1, certificate, Envelope(solution, certificate), 0.0
    mean = MeanOperator(mdp, n_samples)
    bias = float(max_norm(mean.fixed_point - solution.values, mean.contraction.weights))
    return av1, mean.contraction, _CentredEnvelope(solution, mean), bias


def _about_q_factors(model: QFactors) -> tuple[Verdict, Contraction, Envelope, float]:
    """The same for Q*. Each pair takes the weight of its state."""
    mdp = model.mdp
    (av1, (nu, alpha)), solution = check_av1(mdp), solve(mdp)
    Q = np.where(model.terminal, 0.0, q_factors(mdp, solution.values).ravel())
    size = np.abs(solution.values).max() + np.abs(mdp.R).max()
    rounding = (np.diff(mdp.rows.start).max() + 2) * ROUNDOFF * size
    optimum = replace(solution, values=Q, error_bound=solution.error_bound + rounding)
    certificate = Contraction(nu.repeat(mdp.n_actions), alpha)
    return av1, certificate, Envelope(optimum, certificate), 0.0


def check_sampling(
    mdp: MDP | QFactors,
    epsilon: float = 0.0,
    *,
    n_samples: int = 1,
    slack: float | None = None,
    **options: Any,
) -> Verdict:
    """Run (6) with these `options`, and check the hypotheses and the distance to its true limit.

    That is the fixed point J̄ of `MeanOperator`, whose norm and modulus are used, or Q* on
    `QFactors`. The allowance is that of `check_error_bound`. The default `slack` is a quarter of
    the radius plus a quarter of ‖J̄ − J*‖. If both are zero, pass a slack of your own.
    """
    if "noise" in options:
        raise ValueError("this check makes its own noise, by sampling: pass n_samples, not noise")
    epsilon, options["noise"] = number(epsilon, "epsilon", low=0), Sampling(n_samples)
    slack = read_slack(slack)
    if isinstance(mdp, QFactors):
        claim, (av1, norm, envelope, bias) = ON_PAIRS, _about_q_factors(mdp)
    else:
        claim, (av1, norm, envelope, bias) = ON_VALUES, _about_limit(mdp, n_samples)
    trial = watch(mdp, av1, norm, envelope, options)
    slack = (error_radius(epsilon, trial.alpha) + bias) / 4 if slack is None else slack
    return trial.check_distance(claim, epsilon, slack, [av1, trial.check_av3(epsilon), trial.av4])
