"""(AV1) and (AV2): the Bellman operator contracts, and so its ODE settles at J*."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from avi_lib.arrays import ROUNDOFF, Floats, number
from avi_lib.geometry.norms import max_norm, positive_weights
from avi_lib.models.contraction import Contraction, ImproperPolicyError, contraction
from avi_lib.models.mdp import MDP, require_mdp
from avi_lib.models.solve import solve
from avi_lib.theorems.envelope import Envelope
from avi_lib.theorems.hypotheses import AV1, check_av1
from avi_lib.theorems.trial import watch
from avi_lib.verdict import Claim, Theorem, Verdict, conclude

IN_THIS_NORM = Claim(
    "(AV1), for given weights", "T is a contraction in the max-norm with these weights."
)
AV2 = Theorem(
    "(AV2), with its rate",
    "Solutions of dJ/dt = TJ − J approach J* at least as fast as exp(−(1 − α)t).",
)
AT_THIS_RATE = Claim(
    "(AV2), for a given rate",
    "Euler's method nears J* at least as fast as it does for dJ/dt = −rate × (J − J*).",
)


def as_integers(x: Floats) -> NDArray[np.object_]:
    """Python integers in exactly the same proportions."""
    mantissa, exponent = np.frexp(x)
    digits = np.ldexp(mantissa, 53).astype(np.int64).astype(object)
    whole: NDArray[np.object_] = digits << (exponent - exponent.min(initial=0)).astype(object)
    return whole


def stretch_factors(mdp: MDP, weights: Floats) -> dict[tuple[int, int], Fraction]:
    """γ E[ν(s')] / ν(s) for each state and action, in rational arithmetic."""
    (pair, probability, to, _, ends), first = mdp.outcomes, mdp.outcomes.starts[:-1]
    p, nu, gamma = as_integers(probability), as_integers(weights), Fraction(mdp.gamma)
    total, onward = np.add.reduceat(p, first), np.add.reduceat(np.where(ends, 0, p * nu[to]), first)
    pairs = (divmod(each, mdp.n_actions) for each in pair[first].tolist())
    return {(s, a): gamma * Fraction(onward[i], total[i] * nu[s]) for i, (s, a) in enumerate(pairs)}


def check_contraction(mdp: MDP, weights: ArrayLike | None = None) -> Verdict:
    """Check (AV1) exactly. The verdict's `measured` is the smallest modulus in this norm.

    Without `weights`, it uses those of `contraction`, or shows that no weights can work.
    """
    claim = AV1 if weights is None else IN_THIS_NORM
    try:
        nu = contraction(mdp).weights if weights is None else weights
    except ImproperPolicyError:
        return check_av1(mdp)[0]
    factors = stretch_factors(mdp, positive_weights(nu, require_mdp(mdp).n_states))
    (s, a), modulus = max(factors.items(), key=lambda item: item[1], default=((0, 0), Fraction(0)))
    witness = f"state {mdp.states[s]!r} under action {mdp.actions[a]!r}"
    findings: dict[str, Any] = {"quantity": "modulus", "measured": modulus, "witness": witness}
    if weights is not None and 0 < abs(1 - modulus) < 8 * ROUNDOFF:
        return conclude(claim, None, "exact", detail="It differs from 1 by rounding.", **findings)
    return conclude(claim, modulus < 1, "exact", **findings)


def check_decay(
    mdp: MDP, start: ArrayLike, until: float, step: float = 0.01, *, rate: float | None = None
) -> Verdict:
    """Check (AV2) along Euler's approximation of the ODE, from one start or from a stack of them.

    With no error and no noise the envelope is the product of the factors 1 - (1 - α) step, which
    is below exp(-(1 - α) t). So the check needs no allowance for the size of the step. To test a
    rate of your own in place of 1 - α, give `rate`, between 0 and 1.
    """
    if not 0 < number(step, "step", 0, 1) <= number(until, "until"):
        raise ValueError(f"step is {step}; it must be positive and no longer than until={until}")
    av1, certificate = check_av1(mdp)
    if rate is not None:
        certificate = Contraction(certificate.weights, 1 - number(rate, "rate", 0, 1))
    starts = len(np.atleast_2d(np.asarray(start)))
    options = {"start": start, "n_paths": starts, "step_size": step, "n_steps": round(until / step)}
    envelope = Envelope(solve(mdp), certificate)
    trial = watch(mdp, av1, certificate, envelope, options)
    # The inequality can fail at the first step, unless every path starts at J*.
    first = max_norm(trial.run.iterates[:, 0] - envelope.optimum, trial.weights).max()
    reason = trial.doubt(0, math.inf) if trial.run.overflowed.any() else ""
    reason = reason or "Every path starts at J*, so none could fail." * bool(
        first <= envelope.constants.doubt
    )
    return conclude(
        AV2 if rate is None else AT_THIS_RATE,
        None if reason else not trial.crossing,
        "pathwise",
        [av1],
        quantity=f"largest ‖J − J*‖ at t = {trial.run.times[-1]:.4g}",
        measured=trial.final_distance,
        bound=trial.final_envelope,
        detail=reason,
        witness=trial.crossing,
        run=trial.run,
        series=trial.series,
    )
