"""What the theory promises for one run: its hypotheses, and the bounds that follow from them."""

import math
from typing import NamedTuple

import numpy as np

from avi_lib.arrays import Floats
from avi_lib.geometry.norms import max_norm
from avi_lib.models.greedy import greedy
from avi_lib.models.iteration import PrecisionError
from avi_lib.models.mdp import MDP
from avi_lib.models.solve import Solution, solve
from avi_lib.seed import SEED
from avi_lib.simulation.disturbances import ConstantError, RandomError
from avi_lib.simulation.linear_fits import Aggregation, LinearFit
from avi_lib.simulation.sampling import Sampling
from avi_lib.simulation.step_sizes import as_expression
from avi_lib.theorems.series import nonnegative, summable, vanishes
from avi_lib.theorems.stable_fit import as_operator, check_stretch
from avi_lib.theorems.trial import Trial
from avi_lib.theorems.worst_case import variant
from avi_lib.verdict import Claim, Verdict, conclude

AV2 = Claim("(AV2)", "T has one fixed point, and it is globally stable for dJ/dt = TJ − J.")

MOST_STATES = 2000  # for the stretch of a least-squares fit, which takes one fit a state


class Stability(NamedTuple):
    """A contraction whose fixed point the iterates approach, and how far that is from J*."""

    modulus: float = 1.0
    distance: float | None = None


def hypotheses(measured: Verdict) -> tuple[Verdict, ...]:
    """(AV1) to (AV5). For a built-in error, (AV3) has the least ε that is true as `measured`."""
    av1, av3, av4, av5 = measured.hypotheses
    contracts = av1.outcome == "holds"
    detail = "It follows from (AV1)." if contracts else "Without (AV1) this check cannot tell."
    av2 = conclude(AV2, contracts or None, "exact", detail=detail)
    return av1, av2, av3, av4, av5


def spares_av4(trial: Trial) -> bool:
    """With no noise, the envelope needs only steps that end up at most 1, with an infinite sum."""
    a = as_expression(trial.options["step_size"])
    if trial.options["noise"] is not None or a is None:
        return False
    if a.is_number:
        return bool(0 < a <= 1)
    return bool(nonnegative(a) and vanishes(a) and summable(a) is False)


def steps_shrink(trial: Trial) -> bool:
    """Whether the steps tend to 0. A Python function is judged by the second half of the run."""
    a = as_expression(trial.options["step_size"])
    if a is not None and (known := vanishes(a)) is not None:
        return known
    return trial.peak("step size", since=0.9) < 0.9 * trial.peak("step size", since=0.5)


def stability(trial: Trial, solution: Solution, av4: Verdict, unproved: list[str]) -> Stability:
    """Given the other hypotheses, the run converges if the errors do, or if AT contracts.

    Independent errors are a constant plus a noise, so they need all of (AV4). Sampling may be
    biased, but with a discount its mean is a contraction too.
    """
    mdp, rule = solution.mdp, trial.error
    sampled = isinstance(trial.options["noise"], Sampling) and mdp.gamma < 1 and not callable(rule)
    if unproved and not (sampled and unproved == ["(AV5)"]):
        return Stability()
    averaged = isinstance(rule, RandomError) and av4.outcome == "holds"
    if rule is None or isinstance(rule, ConstantError) or averaged:
        return Stability(trial.alpha)
    if isinstance(rule, LinearFit) and (
        isinstance(rule, Aggregation) or mdp.n_states <= MOST_STATES
    ):
        A, optimum = as_operator(mdp, trial.error, seed=SEED), solution.values
        if (small := check_stretch(mdp, trial.error, A, optimum)).outcome == "holds":
            misfit = float(max_norm(A(optimum) - optimum, trial.weights))
            return Stability(small.measured, misfit / (1 - small.measured))
    return Stability()


def _shortfall(solution: Solution, other: MDP, weights: Floats) -> float:
    """How far the values of another model are from J*: infinite if they are, NaN if unknown."""
    try:
        followed = solve(other)
    except PrecisionError:
        return math.nan
    except ValueError:  # at gamma = 1, a policy that never ends
        return math.inf
    gap = np.abs(solution.values - followed.values)
    return float(max_norm(gap * (gap > solution.error_bound + followed.error_bound), weights))


def greedy_loss(solution: Solution, J: Floats, weights: Floats) -> float:
    """What the policy that is greedy for J loses."""
    if not np.isfinite(J).all():
        return math.nan
    return _shortfall(solution, solution.mdp.under(greedy(solution.mdp, J)), weights)


def worst_loss(solution: Solution, weights: Floats) -> float:
    """What the worst policy of all loses. It is optimal for the opposite aim."""
    mdp = solution.mdp
    return _shortfall(solution, variant(mdp, np.zeros(mdp.n_states), not mdp.minimize), weights)
