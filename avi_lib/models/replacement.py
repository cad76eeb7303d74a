"""The replacement problem, in the form that Munos and Szepesvári use, on a grid."""

import numpy as np

from avi_lib.arrays import count
from avi_lib.models.mdp import MDP

MAX_STATES = 3000  # the transitions are dense


def replacement(n_states: int = 101, gamma: float = 0.6) -> MDP:
    """Keep a machine with wear x at a cost of 4x, or replace it by a new one at a cost of 30.

    The machine in use then gains wear that is exponential with mean 2. States are labelled by
    their wear, on an even grid from 0 to 10, and new wear goes to the nearest point of the grid.
    Rewards are minus the costs.
    """
    wear = np.linspace(0, 10, count(n_states, "n_states", low=2, high=MAX_STATES))
    edges = np.concatenate([[0], (wear[:-1] + wear[1:]) / 2, [np.inf]])
    beyond = np.exp(-np.maximum(edges - wear[:, None], 0) / 2)  # the chance of passing each edge
    keep = beyond[:, :-1] - beyond[:, 1:]
    P = np.stack([keep, np.broadcast_to(keep[0], keep.shape)], axis=1)
    R = np.stack([-4 * wear, np.full_like(wear, -30)], axis=1)
    return MDP(P, R, gamma, states=wear.round(12).tolist(), actions=["keep", "replace"])
