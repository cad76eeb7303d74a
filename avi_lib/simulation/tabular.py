"""Q-learning and TD(0) with a table, along one trajectory for each path."""

from typing import Any, Literal

import numpy as np

from avi_lib.arrays import Floats, Mask, aligned_zeros, choice, number
from avi_lib.models.alias import outcome_table
from avi_lib.models.bellman import q_factors
from avi_lib.models.chains import action_probabilities, following, uniform
from avi_lib.models.mdp import MDP, require_mdp
from avi_lib.simulation.learners import Table, rank_all
from avi_lib.simulation.record import Run
from avi_lib.simulation.walks import Algorithm, follow

Clock = Literal["visits", "global"]
EXPLORATION = 0.2


def q_learning(
    mdp: MDP,
    *,
    exploration: float = EXPLORATION,
    exploring_starts: bool = False,
    clock: Clock = "visits",
    **options: Any,
) -> Run:
    """Run ``Q[s, a] += size * (r + gamma * max(Q[s']) - Q[s, a])`` on independent trajectories.

    When an episode ends, nothing is bootstrapped and a new one starts. As in `q_factors`, terminal
    states hold 0 and an unavailable action holds the worst infinity.

    Args:
        mdp: The model.
        exploration: The chance of a uniformly random action, 0.2 by default. Otherwise the action
            is greedy, with ties broken at random.
        exploring_starts: Start each episode with a random action in a random non-terminal state,
            instead of from ``mdp.initial``.
        clock: What n counts in the step size: the pair's own earlier ``"visits"``, or all earlier
            steps (``"global"``). Either way ``run.times`` is the global clock's ODE time.
        **options: `step_size`, `start`, `n_steps`, `n_paths`, `seed` and `n_threads`, with the
            meanings and defaults of `approximate_value_iteration`, except that there is one
            schedule for all entries. `n_records`, 201 by default. `observers`, functions that are
            shown every step of every path as `Transitions`.

    Returns:
        A run whose `final` and `visits` are indexed [path, state, action].

    Example:
        >>> from avi_lib import examples
        >>> q_learning(examples.stay_or_stop(), n_paths=1).final[0].round(6)
        array([[-1.,  0.],
               [ 0.,  0.]])
    """
    shape = require_mdp(mdp).available.shape
    return follow(_algorithm(mdp, shape, exploration, exploring_starts, clock), **options)


def td(
    mdp: MDP,
    policy: Any = None,
    *,
    exploring_starts: bool = False,
    clock: Clock = "visits",
    **options: Any,
) -> Run:
    """Run TD(0), ``V[s] += size * (r + gamma * V[s'] - V[s])``, along trajectories of a policy.

    This is `q_learning` on ``mdp.under(policy)``, with its options except `exploration`. Observers
    see that model's one action. A model with no choice of actions needs no policy.

    Returns:
        A run whose `final` and `visits` are indexed [path, state].

    Example:
        >>> from avi_lib import examples
        >>> td(examples.random_walk(3)).final.mean(axis=0).round(2)
        array([0.  , 0.25, 0.5 , 0.75, 0.  ])
    """
    model = require_mdp(mdp).under(action_probabilities(mdp, policy))
    return follow(_algorithm(model, (mdp.n_states,), 0, exploring_starts, clock), **options)


def _algorithm(
    mdp: MDP, shape: tuple[int, ...], exploration: float, exploring_starts: bool, clock: Clock
) -> Algorithm:
    epsilon = number(exploration, "exploration", 0, 1)
    choice(clock, ("visits", "global"), "clock")
    chain = following(mdp, uniform(mdp), exploring_starts)
    fixed, S = ~learnt(mdp).ravel(), mdp.n_states
    constants = mdp.sign * q_factors(mdp, 0).ravel()[fixed]
    reward, first_epsilon = mdp.sign * mdp.outcomes.reward, 1.0 if exploring_starts else epsilon
    first, pairs = mdp.rows.first.astype(np.uint32), mdp.row_pairs.astype(np.uint32)

    def learner(Q: Floats) -> Table:
        Q[:, fixed] = constants
        best, rival = aligned_zeros(2, len(Q), S + 1)
        ranking = aligned_zeros(*best.shape, dtype=np.uint32), best, rival
        table = Table(reward, mdp.gamma, first, pairs, epsilon, first_epsilon, *ranking)
        rank_all(table, Q)
        return table

    return Algorithm(
        mdp, chain, outcome_table(mdp), shape, learner, clock == "visits", mdp.sign, mdp
    )


def learnt(mdp: MDP) -> Mask:
    """Flags for the pairs that have something to learn."""
    return mdp.available & ~mdp.terminal[:, None]
