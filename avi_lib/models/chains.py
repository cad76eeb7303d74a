"""The Markov chain that a learner follows: a policy's moves, and a restart when an episode ends."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, Ints, finite_array, to_dense
from avi_lib.models.mdp import MDP, require_mdp


class Chain(NamedTuple):
    """One move for each outcome of a model. State number `n_states` stands for the end."""

    state: Ints  # by move, in increasing order
    successor: Ints  # by move
    probability: Floats  # by move, given its state
    restart: Floats  # by state: where each episode starts

    @property
    def n_states(self) -> int:
        return len(self.restart)

    @property
    def graph(self) -> sp.csr_array:
        """The transition matrix with the end as one more state, which leads to the restart."""
        S = self.n_states
        where = np.append(self.state, np.full(S, S)), np.append(self.successor, np.arange(S))
        graph = sp.csr_array((np.append(self.probability, self.restart), where), (S + 1, S + 1))
        graph.eliminate_zeros()
        return graph

    @property
    def P(self) -> sp.csr_array:
        """The transition matrix, with each end followed at once by the restart."""
        graph = self.graph
        return sp.csr_array(graph[:-1, :-1] + graph[:-1, -1:] @ graph[-1:, :-1])


def action_probabilities(mdp: MDP, policy: Any, name: str = "policy") -> Floats:
    """``policy[s, a]``. A model that leaves no choice needs no policy."""
    if policy is None:
        if (require_mdp(mdp).available[~mdp.terminal].sum(axis=1) > 1).any():
            raise ValueError(f"{name} is needed, because the model has a choice of actions")
        policy = mdp.available.argmax(axis=1)
    try:
        return require_mdp(mdp).action_probabilities(policy)
    except ValueError as cause:
        raise ValueError(str(cause).replace("policy", name, 1)) from None


def uniform(mdp: MDP) -> Floats:
    """The policy that takes every available action equally often."""
    return np.asarray(mdp.available / mdp.available.sum(axis=1, keepdims=True).clip(min=1), float)


def following(mdp: MDP, policy: Floats, exploring_starts: bool = False) -> Chain:
    """The chain of ``policy[s, a]``. Exploring starts are uniform on the non-terminal states."""
    if not isinstance(exploring_starts, bool | np.bool_):
        raise TypeError(f"exploring_starts must be True or False, not {exploring_starts!r}")
    restart = np.where(mdp.terminal, 0.0, 1.0 if exploring_starts else mdp.initial)
    if not restart.any():
        raise ValueError("every episode of mdp starts in a terminal state, so no step is taken")
    pair, probability, next_state, _, ends = mdp.outcomes
    successor, chance = np.where(ends, mdp.n_states, next_state), probability * policy.ravel()[pair]
    return Chain(pair // mdp.n_actions, successor, chance, restart / restart.sum())


class LinearProblem(NamedTuple):
    """w += a(n) (A[y] w + b[y]), where y follows the chain of a model with one action."""

    mdp: MDP
    chain: Chain
    A: Floats
    b: Floats


def linear_problem(P: Any, A: ArrayLike, b: ArrayLike, initial: Any = None) -> LinearProblem:
    """The arguments of `linear_stochastic_approximation`, checked."""
    shape = P.shape if sp.issparse(P) else finite_array(P, "P").shape
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(f"P has shape {shape}; it must be a square transition matrix")
    S, matrices, vectors = shape[0], finite_array(A, "A"), finite_array(b, "b")
    mdp = MDP(P, np.zeros(S), 0, initial=initial)
    if matrices.shape == vectors.shape == (S,):
        matrices, vectors = matrices.reshape(S, 1, 1), vectors.reshape(S, 1)
    d = max(1, vectors.size // S)
    if (matrices.shape, vectors.shape) != ((S, d, d), (S, d)):
        raise ValueError(
            f"A has shape {matrices.shape} and b has shape {vectors.shape}; with {S} states and "
            f"d weights they must be ({S}, d, d) and ({S}, d), or both ({S},) for one weight"
        )
    return LinearProblem(mdp, following(mdp, np.ones((S, 1))), matrices, vectors)


class TDProblem(NamedTuple):
    """Linear TD(0) along the chain of a behaviour policy."""

    chain: Chain
    features: Floats  # by state and weight, with a last row for the end; 0 where nothing follows
    ratio: Floats  # by move: the policy's probability of its action, over the behaviour's


def td_problem(
    mdp: MDP,
    features: ArrayLike,
    policy: Any = None,
    behavior: Any = None,
    exploring_starts: bool = False,
) -> TDProblem:
    """The arguments of `linear_td`, checked."""
    S, X = require_mdp(mdp).n_states, finite_array(to_dense(features), "features")
    if X.shape[:1] != (S,) or X.ndim > 2 or not X.size:
        raise ValueError(f"features has shape {X.shape}; it needs a row for each of the {S} states")
    X = np.vstack([X.reshape(S, -1), np.zeros(X.size // S)])
    X[:-1][mdp.terminal] = 0
    target = action_probabilities(mdp, policy)
    actual = target if behavior is None else action_probabilities(mdp, behavior, "behavior")
    for s, a in np.argwhere((target > 0) & (actual == 0) & ~mdp.terminal[:, None])[:1]:
        raise ValueError(
            f"behavior never takes action {mdp.actions[a]!r} in state {mdp.states[s]!r}, "
            "but policy does"
        )
    ratio = np.divide(target, actual, out=np.zeros(target.shape), where=actual > 0)
    return TDProblem(following(mdp, actual, exploring_starts), X, ratio.ravel()[mdp.outcomes.pair])
