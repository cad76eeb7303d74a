"""Policy iteration at gamma = 1, among the policies that end the episode."""

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats, Ints
from avi_lib.models.graph import endless
from avi_lib.models.iteration import evaluate
from avi_lib.models.rows import Rows
from avi_lib.models.sweeps import prepare, sweep_budget


class EndlessPolicyError(Exception):
    """Improvement led to a policy that never ends. The argument is a state where it does not."""


def policy_iteration(rows: Rows, policy: Ints) -> tuple[Floats, Ints]:
    """Improve a policy that ends, until no action gains more than rounding could explain."""
    J, seen, sweeps = np.zeros(rows.n_states), set(), prepare(rows)
    while (key := hash(policy.tobytes())) not in seen:
        seen.add(key)
        chain = rows.under(policy)
        if (is_endless := endless(chain)).any():
            raise EndlessPolicyError(is_endless.argmax())
        J, evaluated, policy = evaluate(chain, J), policy, policy.copy()
        sweeps.run(J.copy(), policy, 4 * ROUNDOFF * np.abs(J).max(), min(8, sweep_budget(rows)))
    return J, evaluated


def optimize_policy(rows: Rows, proper_policy: Ints) -> tuple[Floats, Ints]:
    """Return the best values and policy. Sweeps improve the given policy before it is evaluated."""
    policy = proper_policy.copy()
    prepare(rows).run(np.zeros(rows.n_states), policy, 0.0, sweep_budget(rows))
    return policy_iteration(rows, np.where(endless(rows.under(policy)), proper_policy, policy))
