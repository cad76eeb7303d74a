"""Models for the tests of sampling."""

import numpy as np
from oracles import make_episodic, random_arrays

import avi_lib as avi


def coins(n_actions):
    """Identical actions, each a fair coin between a state that pays 1 and one that pays 0."""
    return avi.MDP(np.full((2, n_actions, 2), 0.5), [1, 0], 0.5)


def awkward(seed, minimize=False):
    """Random rewards, a terminal state, a missing action, and one to three outcomes an action."""
    P, _ = random_arrays(seed, 4, 3, successors=2)
    P[0, 0], P[3, 1] = [0, 0, 0, 1], [0.2, 0.3, 0.5, 0]
    available = np.arange(12).reshape(4, 3) != 6
    R = np.random.default_rng(seed).integers(-2, 3, size=P.shape)
    return make_episodic(P, R, 0.8, available=available, terminal=[1], minimize=minimize)
