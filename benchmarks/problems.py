"""The benchmark models, as arrays that every library can read."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np
import scipy.sparse as sp

import avi_lib as avi


class Problem(NamedTuple):
    P: Any  # dense P[s, a, s'], or sparse with row s * n_actions + a
    R: Any

    def mdp(self, gamma: float) -> avi.MDP:
        return avi.MDP(self.P, self.R, gamma)

    @property
    def matrix(self) -> sp.csr_matrix:
        return sp.csr_matrix(self.P.reshape(self.R.size, -1))


def _from_successors(successor: Any, probability: Any, R: Any) -> Problem:
    """From arrays indexed [state, action, outcome]."""
    starts = np.arange(R.size + 1) * successor.shape[2]
    weights = np.broadcast_to(probability, successor.shape).flatten()
    P = sp.csr_matrix((weights, successor.ravel(), starts), shape=(R.size, len(R)))
    P.sum_duplicates()
    return Problem(P, R)


def dense(S: int, A: int) -> Problem:
    rng = np.random.default_rng(0)
    weights = rng.random((S, A, S))
    return Problem(weights / weights.sum(axis=2, keepdims=True), rng.random((S, A)))


def garnet(S: int, A: int = 5) -> Problem:
    """Each action has five random successors."""
    rng = np.random.default_rng(0)
    successor, probability = rng.integers(S, size=(S, A, 5)), rng.dirichlet([1] * 5, (S, A))
    return _from_successors(successor, probability, rng.random((S, A)))


def features(S: int) -> Any:
    """Eight random features a state, of unit length. The first is large and positive."""
    X = np.random.default_rng(1).standard_normal((S, 8))
    X[:, 0] = 2
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def slippery_grid(side: int) -> Problem:
    """Each step costs 1 until the last cell. A move slips to either side with probability 0.1."""
    cell = np.pad(np.arange(side * side).reshape(side, side), 1, mode="edge")
    neighbours = cell[:-2, 1:-1], cell[1:-1, 2:], cell[2:, 1:-1], cell[1:-1, :-2]
    heading = (np.arange(4)[:, None] + [-1, 0, 1]) % 4
    successor, R = np.stack(neighbours, axis=-1).reshape(-1, 4)[:, heading], -np.ones((side**2, 4))
    successor[-1], R[-1] = side * side - 1, 0
    return _from_successors(successor, [0.1, 0.8, 0.1], R)


def toy_text(name: str) -> Problem:
    """A Gymnasium table, with an absorbing state for the end, which the peers need."""
    mdp = avi.MDP.from_gymnasium(gymnasium.make(name), 0.5)
    going_on = sp.vstack([mdp.P, sp.csr_array((mdp.n_actions, mdp.n_states))])
    ending = (1 - going_on.sum(axis=1)).round(12)
    P = sp.csr_matrix(sp.hstack([going_on, sp.csr_array(ending[:, None])]))
    return Problem(P, np.pad(mdp.R, ((0, 1), (0, 0))))


def to_first_state(P: Any) -> Any:
    """A sparse matrix shaped like P, in which every row leads to state 0."""
    return sp.csr_matrix((np.ones(P.shape[0]), (range(P.shape[0]), [0] * P.shape[0])), P.shape)


def shuffled(problem: Problem) -> Problem:
    """The same sparse model with its states renumbered. The last stays last, for the peers."""
    S, A = problem.R.shape
    order = np.append(np.random.default_rng(1).permutation(S - 1), S - 1)
    return Problem(
        problem.P[(order[:, None] * A + np.arange(A)).ravel()][:, order], problem.R[order]
    )
