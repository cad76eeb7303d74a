"""Linear stochastic approximation under a Markov chain, and linear TD(0)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import aligned_zeros
from avi_lib.models.alias import AliasTable, alias_table
from avi_lib.models.chains import Chain, linear_problem, td_problem
from avi_lib.models.mdp import MDP
from avi_lib.models.rows import offsets
from avi_lib.simulation.learners import Affine, LinearTD
from avi_lib.simulation.record import Run
from avi_lib.simulation.step_sizes import DEFAULT_STEP_SIZE
from avi_lib.simulation.walks import Algorithm, follow


def linear_stochastic_approximation(
    P: Any, A: ArrayLike, b: ArrayLike, *, initial: Any = None, **options: Any
) -> Run:
    """Run ``w += a(n) * (A[y] @ w + b[y])``, where y follows a Markov chain.

    Args:
        P: The transition matrix, dense or sparse.
        A: A matrix for each state of the chain, or a number if there is one weight.
        b: A vector for each state, or a number.
        initial: The first state, or its distribution. The default is uniform.
        **options: As in `q_learning`. The default step size is ``(n + 1) ** -0.6``, divided by the
            largest spectral norm of an ``A[y]`` if that exceeds 1.

    Returns:
        A run whose `final` is indexed [path, weight], and `visits` [path, state].

    Example:
        >>> run = linear_stochastic_approximation([[0.5, 0.5]] * 2, A=[-1, -1], b=[1, 3])
        >>> run.final.mean(axis=0).round(1)
        array([2.])
    """
    mdp, chain, matrices, vectors = linear_problem(P, A, b, initial)
    if "step_size" not in options:
        options["step_size"] = _scaled(np.linalg.norm(matrices, 2, axis=(1, 2)).max())

    def learner(w: Any) -> Affine:
        return Affine(matrices, vectors, aligned_zeros(vectors.shape[1]))

    return follow(Algorithm(mdp, chain, _moves(chain), vectors.shape[1:], learner), **options)


def linear_td(
    mdp: MDP,
    features: ArrayLike,
    policy: Any = None,
    behavior: Any = None,
    *,
    exploring_starts: bool = False,
    **options: Any,
) -> Run:
    """Run TD(0) on the values ``features @ w``: ``w += a(n) * (r + gamma * x' @ w - x @ w) * x``.

    When an episode ends, nothing is bootstrapped and a new one starts.

    Args:
        mdp: The model.
        features: ``features[s, j]``, or one number a state. Terminal states' rows are ignored.
        policy: The policy to evaluate, as in `MDP.under`. A model with no choice needs none.
        behavior: The policy that acts, if it is another. Each step is then multiplied by the ratio
            of the two probabilities of its action. The run may diverge.
        exploring_starts: Start each episode in a random non-terminal state.
        **options: As in `q_learning`. The default step size is ``(n + 1) ** -0.6``, divided by the
            largest ratio times ``x @ x`` if that exceeds 1, so that no step overshoots its target.

    Returns:
        A run whose `final` is indexed [path, weight], and `visits` [path, state].

    Example:
        >>> coin = MDP([[0.5, 0.5], [0.5, 0.5]], [1, 0], gamma=0.5)
        >>> linear_td(coin, features=[1, 2]).final.mean(axis=0).round(1)
        array([0.4])
    """
    chain, X, ratio = td_problem(mdp, features, policy, behavior, exploring_starts)
    if "step_size" not in options:
        options["step_size"] = _scaled((ratio * (X**2).sum(axis=1)[chain.state]).max())
    safe = 1e290 / max(1.0, np.abs(X).max())  # the largest floats are 2e292 apart
    learner = LinearTD(mdp.outcomes.reward, ratio, mdp.gamma, X, safe)
    return follow(Algorithm(mdp, chain, _moves(chain), X.shape[1:], lambda w: learner), **options)


def _moves(chain: Chain) -> AliasTable:
    return alias_table(chain.probability, offsets(chain.state, chain.n_states))


def _scaled(gain: float) -> Any:
    """The default steps, made small enough for updates of this gain."""
    return DEFAULT_STEP_SIZE / float(gain) if gain > 1 + 1e-9 else DEFAULT_STEP_SIZE
