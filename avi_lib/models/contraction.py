"""The certificate for (AV1): weights in whose max-norm the Bellman operator contracts."""

from typing import NamedTuple

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats, frozen
from avi_lib.models.advantage import advantages
from avi_lib.models.graph import end_components
from avi_lib.models.iteration import PrecisionError
from avi_lib.models.mdp import MDP, require_mdp
from avi_lib.models.proper_policies import policy_iteration


class Contraction(NamedTuple):
    """``max_norm(TJ - TK, weights) <= modulus * max_norm(J - K, weights)`` for all J and K."""

    weights: Floats
    modulus: float


class ImproperPolicyError(ValueError):
    """With gamma = 1 some policy never ends, so T contracts in no weighted max-norm."""


def contraction(mdp: MDP) -> Contraction:
    """The weights and the modulus of (AV1).

    A discounted model gets weights 1 and modulus gamma. With ``gamma=1``, a state's weight is the
    longest expected time to the end, and the modulus is ``1 - 1 / max(weights)``, rounded up.
    Terminal states, whose entries are always 0, get weight 1.

    Raises:
        ImproperPolicyError: ``gamma=1`` and some policy never ends. No weights exist then.
    """
    rows = require_mdp(mdp).rows
    if mdp.gamma < 1:
        return Contraction(frozen(np.ones(mdp.n_states)), mdp.gamma)
    _, circling = end_components(rows, np.ones(len(rows.reward), dtype=bool))
    for pair in mdp.row_pairs[circling][:1]:
        s, a = divmod(int(pair), mdp.n_actions)
        raise ImproperPolicyError(
            f"a policy that takes action {mdp.actions[a]!r} in state {mdp.states[s]!r} can go on "
            "for ever, so T contracts in no weighted max-norm"
        )
    weights, _ = policy_iteration(rows.paying(np.ones(len(rows.reward))), rows.first[:-1].copy())
    shrinkage, error = advantages(rows.paying(np.zeros(len(rows.reward))), weights)
    modulus = float(1 + ((shrinkage + error) / weights[rows.owner]).max() + 4 * ROUNDOFF)
    if not (modulus < 1 and weights.min() > 0):
        raise PrecisionError("some policy's episodes are too long to certify a modulus below 1")
    return Contraction(frozen(weights), modulus)
