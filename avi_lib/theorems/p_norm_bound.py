"""Theorem 3, corrected: errors of size ε in a weighted p-norm act as errors of size κε in (AV3)."""

from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, Mask, finite_array, number, per_state
from avi_lib.geometry.norms import p_norm, positive_weights
from avi_lib.models.mdp import MDP, require_mdp
from avi_lib.simulation.observers import Observer
from avi_lib.simulation.recursion import Tape
from avi_lib.simulation.schedule import Schedule
from avi_lib.simulation.settling import explain_short_run
from avi_lib.theorems.envelope import WINDOWS
from avi_lib.theorems.error_condition import AV3_P, check_known_errors
from avi_lib.theorems.trial import Trial, error_radius, read_slack, run_trial
from avi_lib.verdict import Claim, Theorem, Verdict, conclude

P_NORM_BOUND = Theorem("Theorem 3, corrected", "Jₙ is bounded, and limsup ‖Jₙ − J*‖ ≤ κε/(1 − α).")
EVERY_STATE = Claim("min ω > 0", "Every state that is not terminal has a positive weight.")


def norm_constant(p: float, weights: ArrayLike, nu: ArrayLike = 1.0) -> float:
    """The smallest κ with ``max_norm(z, nu) <= κ * p_norm(z, p, weights)`` for every z.

    Example:
        >>> norm_constant(2, [0.75, 0.25])
        2.0
    """
    omega = positive_weights(weights, finite_array(weights, "weights").size or 1)
    scale = finite_array(nu, "nu")
    if (scale <= 0).any() or scale.ndim > 1 or len({1, scale.size, omega.size}) > 2:
        raise ValueError("nu must be one positive number, or one for each of the weights")
    return float(1 / (scale * omega ** (1 / number(p, "p", low=1))).min())


def p_norm_modulus(mdp: MDP, p: float, weights: ArrayLike) -> float:
    """A factor by which T can at most stretch distances in the weighted p-norm.

    It is γ c^(1/p), where one transition multiplies no state's weight by more than c.
    Terminal states are left out. A factor of 1 or more does not show that T fails to contract.
    """
    omega, P = _weights(mdp, weights), mdp.P
    positive_weights(np.where(mdp.terminal, 1, omega), mdp.n_states)
    likeliest = sp.csr_array((mdp.n_states, mdp.n_states))
    for a in range(mdp.n_actions):
        likeliest = likeliest.maximum(P[a :: mdp.n_actions])
    c = ((omega @ likeliest)[~mdp.terminal] / omega[~mdp.terminal]).max(initial=0)
    return float(mdp.gamma * c ** (1 / number(p, "p", low=1)))


def _weights(mdp: MDP, weights: ArrayLike) -> Floats:
    omega = per_state(weights, require_mdp(mdp).n_states, "weights")
    if omega.min() < 0:
        raise ValueError(f"weights[{omega.argmin()}] is {omega.min()}; no weight may be negative")
    if not omega[~mdp.terminal].any():
        raise ValueError("weights must be positive in some state that is not terminal")
    return omega


class _ErrorNorms(Observer):
    """The largest p-norm of an error in each window of ODE time. Only the `seen` states count."""

    def __init__(self, p: float, omega: Floats, seen: Mask) -> None:
        self.p, self.omega, self.seen, self.lock = p, omega, seen, Lock()

    def norm(self, errors: Floats) -> Floats:
        return p_norm(errors[..., self.seen], self.p, self.omega[self.seen])

    def begin(self, schedule: Schedule) -> None:
        self.steps, self.times = schedule.evenly_spaced(WINDOWS + 1)
        self.peaks = np.zeros(len(self.steps) - 1)

    def observe(self, tape: Tape, paths: range) -> None:
        sizes = np.fmax.reduce(self.norm(tape.error.transpose(0, 2, 1)), axis=1)
        windows = self.steps.searchsorted(tape.first + np.arange(len(sizes)), side="right") - 1
        with self.lock:
            np.fmax.at(self.peaks, windows, sizes)

    def added_to(self, options: dict[str, Any]) -> dict[str, Any]:
        """The options of a run, with this observer if the errors come from a function."""
        if callable(options.get("error")) or callable(options.get("approximation")):
            return options | {"observers": [self, *options.get("observers", ())]}
        return options

    def check(self, trial: Trial, epsilon: float) -> Verdict:
        if callable(trial.error):
            measured = replace(trial.measured_errors, sizes=self.peaks, norm=self.norm)
            is_settled = not explain_short_run(trial.time_constants)
            return measured.check_limsup(AV3_P, epsilon, is_settled)
        extremes = np.zeros((1, 1)) if trial.error is None else trial.error.extremes
        with np.errstate(over="ignore"):
            reach = self.norm(extremes + np.zeros(len(self.seen))).max()
        return check_known_errors(AV3_P, reach, epsilon)


def _check_weights(mdp: MDP, seen: Mask) -> Verdict:
    unseen = [mdp.states[s] for s in np.flatnonzero(~seen & ~mdp.terminal)[:1]]
    witness = "".join(f"state {state!r} has weight 0" for state in unseen)
    return conclude(EVERY_STATE, not unseen, "exact", witness=witness)


def check_p_norm_bound(
    mdp: MDP,
    epsilon: float,
    *,
    weights: ArrayLike,
    p: float = 2.0,
    slack: float | None = None,
    **options: Any,
) -> Verdict:
    """Run AVI with these `options`, and check the hypotheses and the distance to J*.

    The errors are measured in the p-norm with these `weights`, and the distance in the max-norm
    of (AV1). The allowance and the `slack` are those of `check_error_bound`, with κε for ε.
    """
    epsilon, p = number(epsilon, "epsilon", low=0), number(p, "p", low=1)
    slack = read_slack(slack)
    omega = _weights(mdp, weights)
    seen = (omega > 0) & ~mdp.terminal
    errors = _ErrorNorms(p, omega, seen)
    trial = run_trial(mdp, **errors.added_to(options))
    size = epsilon * norm_constant(p, omega[seen], trial.weights[seen])
    av3 = errors.check(trial, epsilon)
    hypotheses = trial.av1, _check_weights(mdp, seen), av3, trial.av4, trial.av5
    slack = error_radius(size, trial.alpha) / 4 if slack is None else slack
    return trial.check_distance(P_NORM_BOUND, size, slack, hypotheses)
