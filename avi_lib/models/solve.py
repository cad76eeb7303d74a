"""The optimal values and an optimal policy, with a proved bound on their error."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats, Ints, frozen, positive
from avi_lib.models.discounted import solve_discounted
from avi_lib.models.iteration import PrecisionError
from avi_lib.models.labels import positions
from avi_lib.models.mdp import MDP, require_mdp
from avi_lib.models.shortest_path import solve_shortest_path

RELATIVE_TOLERANCE = 1e-9
SMALLEST = 1e-250  # values below this count as zero in the default tolerance


@dataclass(frozen=True, eq=False)
class Solution:
    """What `solve` returns.

    Attributes:
        values: J*, one entry a state.
        policy: The position of the action to take in each state.
        error_bound: Both J* and the policy's own values lie within this of `values`, in every
            state, rounding included.
    """

    values: Floats
    policy: Ints
    error_bound: float
    mdp: MDP = field(repr=False)

    def value(self, state: Hashable) -> float:
        """The value of the state with this label."""
        return float(self.values[positions([state], self.mdp.states, "state")[0]])

    def action(self, state: Hashable) -> Hashable:
        """The label of the action to take in the state with this label."""
        return self.mdp.actions[int(self.policy[positions([state], self.mdp.states, "state")[0]])]


def solve(mdp: MDP, tol: float | None = None) -> Solution:
    """Solve a model to within `tol` in every state, or raise.

    With ``gamma=1`` the value is the expected total reward. The model is solved if every state can
    reach the end or a cycle without rewards, and every other cycle loses reward on average.
    Among the optimal policies, it returns one that ends the episode soonest on average.

    Args:
        mdp: The model.
        tol: An absolute tolerance. The default is 1e-9 times the largest ``|J*(s)|``.

    Raises:
        ValueError: A value is infinite or undefined, or rounding puts `tol` out of reach.

    Example:
        >>> solve(MDP([[1.0]], [1.0], gamma=0.5)).values
        array([2.])
    """
    rows = require_mdp(mdp).rows

    def tolerance(size: float) -> float:
        return RELATIVE_TOLERANCE * max(size, SMALLEST) if tol is None else tol

    if tol is not None:
        tol = positive(tol, "tol")
        # Some value is at least half the best reward, and cannot be stored more finely than this.
        if tol < (floor := ROUNDOFF * rows.reward.max() / 2):
            raise PrecisionError(f"tol={tol:g} is below the rounding of the values, {floor:.2g}")
    with np.errstate(over="ignore", invalid="ignore"):
        if mdp.gamma < 1:
            values, policy, bound = solve_discounted(rows, mdp.row_defect, tolerance)
        else:
            values, policy, bound = solve_shortest_path(rows, mdp.states, tolerance)
    if not math.isfinite(bound + (size := float(np.abs(values).max()))):
        raise PrecisionError("the values are too large for double precision")
    if bound > tolerance(size):
        raise PrecisionError(
            f"rounding keeps the error bound at {bound:.2g}, above the tolerance "
            f"{tolerance(size):.2g}; pass a larger tol"
        )
    values = np.where(mdp.terminal, 0.0, mdp.sign * values + 0.0)  # + 0.0 turns -0.0 into 0.0
    return Solution(frozen(values), frozen(mdp.row_pairs[policy] % mdp.n_actions), bound, mdp)
