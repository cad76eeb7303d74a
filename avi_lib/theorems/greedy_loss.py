"""What it costs to act on approximate values."""

from numpy.typing import ArrayLike

from avi_lib.arrays import ROUNDOFF, per_state
from avi_lib.geometry.norms import max_norm
from avi_lib.models.greedy import greedy
from avi_lib.models.mdp import MDP
from avi_lib.models.solve import solve
from avi_lib.theorems.hypotheses import check_av1
from avi_lib.theorems.identities import check_at_most
from avi_lib.verdict import Theorem, Verdict, conclude

GREEDY_LOSS = Theorem(
    "The loss of a greedy policy", "A policy that is greedy for J loses at most 2α‖J − J*‖/(1 − α)."
)


def check_greedy_loss(mdp: MDP, J: ArrayLike) -> Verdict:
    """Evaluate the policy that is greedy for J, and compare its loss with the bound.

    Both are in the norm of (AV1). The bound includes the solver's error.
    """
    av1, (nu, alpha) = check_av1(mdp)
    values = per_state(J, mdp.n_states, "J") * ~mdp.terminal
    if av1.outcome != "holds":
        return conclude(GREEDY_LOSS, None, "sampled", [av1])
    best, followed = solve(mdp), solve(mdp.under(greedy(mdp, values)))
    distance = max_norm(values - best.values, nu)
    rounding = best.error_bound + followed.error_bound + 64 * ROUNDOFF * max_norm(values, nu)
    return check_at_most(
        GREEDY_LOSS,
        "loss",
        float(max_norm(best.values - followed.values, nu)),
        float(2 * (alpha * distance + rounding) / (1 - alpha)),
        hypotheses=[av1],
        scope="The loss was computed for this J, to the accuracy of the solver.",
        detail=f"‖J − J*‖ is {distance:.5g}.",
    )
