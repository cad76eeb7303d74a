"""The greedy policy: in each state, an action that attains the maximum in TJ."""

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import Ints, per_state
from avi_lib.models.bellman import q_factors
from avi_lib.models.mdp import MDP
from avi_lib.models.ties import break_ties


def greedy(mdp: MDP, J: ArrayLike) -> Ints:
    """An action with the best Q-factor in each state. At gamma < 1 it is the first of those.

    At gamma = 1 a tied action may wait for ever. Ties then go to the actions that end the episode
    soonest on average, so the greedy policy for J* is optimal. Q-factors are tied if they differ
    by at most 1e-12 times the largest ``|J(s)|``.
    """
    policy: Ints = (q_factors(mdp, J) * mdp.sign).argmax(axis=1)
    if mdp.gamma < 1:
        return policy
    S, A = mdp.available.shape
    first_best = np.searchsorted(mdp.row_pairs, np.arange(S) * A + policy)
    chosen = break_ties(mdp.rows, mdp.sign * per_state(J, S, "J"), first_best)[0]
    return np.where(mdp.terminal, policy, mdp.row_pairs[chosen] % A)
