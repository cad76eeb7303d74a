"""Discounted problems.

The certificate is MacQueen's. If low <= T_policy J - J and TJ - J <= high in every state, then

    J + low / (1 - gamma)  <=  J_policy  <=  J*  <=  J + high / (1 - gamma).

If episodes can end, the end counts as one more state, whose residual is 0. If they cannot, adding
a constant to J changes neither side, so J is kept centred and rounds less.
"""

import math
from collections.abc import Callable

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats, Ints
from avi_lib.compiled import kernel
from avi_lib.models.iteration import evaluate, extrapolate, follow
from avi_lib.models.policy import Policy, absorbs
from avi_lib.models.rows import Rows
from avi_lib.models.sweeps import prepare, sweep_budget

Certified = tuple[Floats, Ints, float]  # values, a row for each state, the error bound


def _mixes(rate: float, gamma: float, round_: int, ends: bool) -> bool:
    """Whether to stay with modified policy iteration, if each sweep shrank the error by `rate`.

    The first round is too short to judge. Where episodes end, leaving means starting again, so
    it gets less patience.
    """
    slowest, rounds = (0.75, 12) if ends else (0.96, 100)
    return round_ == 0 or (rate < slowest * gamma and round_ < rounds)


def _error_bound(shift: float, size: float, spread: float, gamma: float, defect: float) -> float:
    """Of the values J + shift, whose largest is `size`, if the residuals vary by twice `spread`."""
    bound = spread / (1 - gamma) + ROUNDOFF * (4 * abs(shift) + size)
    # Cover the model as its floats stand too, whose rows miss 1 by the defect.
    margin = 1 - gamma - gamma * defect
    bound += gamma * defect * (size + bound) / margin if margin > 0 else math.inf
    return bound * (1 + 16 * ROUNDOFF)


@kernel(allocates=False)
def _extent(J: Floats, centre: bool) -> tuple[float, float]:
    """The least and the largest entry, after J is centred if that is asked for."""
    bottom, top = np.inf, -np.inf
    for x in J:
        bottom, top = min(bottom, x), max(top, x)
    middle = bottom / 2 + top / 2 if centre else 0.0
    for s in range(len(J)):
        J[s] -= middle
    return bottom - middle, top - middle


def solve_discounted(rows: Rows, defect: float, tolerance: Callable[[float], float]) -> Certified:
    """Iterate until the bound meets the tolerance, or rounding stops it from falling.

    Modified policy iteration goes first, and settles any model that mixes quickly. If it does not,
    Gauss-Seidel sweeps take over, with an exact policy evaluation whenever they run long.
    """
    gamma, ends, policy = rows.gamma, bool(rows.ending.any()), Policy(rows)
    J, (low, high) = np.zeros(rows.n_states), _extent(policy.residual, False)
    spread, goal = high / 2 - low / 2, tolerance(max(high, -low))
    floor = min(low, 0) / (1 - gamma)  # a lower bound on J*
    thin = len(rows.successor) <= 2 * len(rows.reward)  # such chains seldom mix
    mixing = not (ends and thin) and not absorbs(rows, policy.chosen)
    rising, stalls, sweeps = False, 0, 2
    for round_ in range(1000 + rows.n_states):
        target = (1 - gamma) * goal / 2
        if mixing:
            changed, move = policy.refresh(), extrapolate if ends else follow
            accuracy = max(target, spread * changed / 4)
            rate = move(policy.chain, policy.at, J, policy.residual, accuracy, sweeps)
            mixing, sweeps = _mixes(rate, gamma, round_, ends), min(4 * sweeps, 64)
        else:
            policy.drop_copy()
            # Sweeps rise steadily from a lower bound. Rewards less by `low` make J one.
            if ends and not rising:
                J, rising = np.full(len(J), floor), True
            lowered = rows if ends else rows.paying(rows.reward - low)
            settled = prepare(lowered).run(J, policy.chosen, target, sweep_budget(rows))
            if not settled or round_ % 4 == 3:
                J = evaluate(lowered.under(policy.chosen), J, target)
        bottom, top = _extent(J, not ends)
        low, high, rounding = policy.improve(J)
        gain = 0.0 if ends else (low + high) / 2
        shift, spread = gain / (1 - gamma), max(high - gain, gain - low)
        size = max(abs(bottom + shift), abs(top + shift))
        bound, goal = _error_bound(shift, size, spread, gamma, defect), tolerance(size)
        stalls += spread <= 8 * (rounding + ROUNDOFF * max(top, -bottom))
        if bound <= goal or stalls > 3 or not math.isfinite(bound):
            break
    return J + shift, policy.chosen, bound
