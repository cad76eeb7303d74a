"""At gamma = 1, `solve` and `greedy` return the optimal policy that ends soonest."""

import itertools

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose

import avi_lib as avi


def evaluate_by_doubling(mdp, policy):
    """Return the total reward and the expected number of steps, both over 2**20 steps."""
    pairs = np.arange(mdp.n_states) * mdp.n_actions + policy
    P, totals = mdp.P.toarray()[pairs], np.column_stack([mdp.R.ravel()[pairs], ~mdp.terminal])
    for _ in range(20):
        totals, P = totals + P @ totals, P @ P
    return totals.T


def draw_model(rng):
    """Rewards are differences of a potential, or less, so ties and free cycles are common."""
    potential = np.append(rng.integers(-1, 2, 4), 0)
    P = np.eye(5)[rng.integers(5, size=(2, 5, 3))].mean(axis=0)
    P[np.arange(5), 0] = np.eye(5)[rng.integers(5, size=5)]
    potential = potential * rng.integers(2)
    R = np.minimum(potential[:, None] - P @ potential, 0) + P[:, :, 4] * rng.integers(-1, 2, (5, 3))
    R[4] = 0
    minimize = bool(rng.integers(2))
    return avi.MDP(P, -R if minimize else R, 1, terminal=[4], minimize=minimize)


@pytest.mark.parametrize("seed", range(40))
def test_no_optimal_policy_ends_sooner(seed):
    mdp = draw_model(np.random.default_rng(seed))
    solution = avi.solve(mdp)
    results = [
        evaluate_by_doubling(mdp, [*each, 0]) for each in itertools.product(range(3), repeat=4)
    ]
    least = np.min([steps for J, steps in results if np.allclose(J, solution.values)], axis=0)
    for policy in (solution.policy, avi.greedy(mdp, solution.values)):
        values, steps = evaluate_by_doubling(mdp, policy)
        assert_allclose(values, solution.values, atol=1e-9)
        assert_allclose(steps[least < 1e3], least[least < 1e3])


def test_frozen_lake_is_crossed_within_its_time_limit():
    mdp = avi.MDP.from_gymnasium(gymnasium.make("FrozenLake8x8-v1"), 1)
    solution = avi.solve(mdp)
    for policy in (solution.policy, avi.greedy(mdp, solution.values)):
        chain, success = mdp.under(policy), np.zeros(64)
        assert avi.solve(chain).value(0) == pytest.approx(1)
        for _ in range(200):
            success = avi.bellman(chain, success)
        assert success[0] > 0.85


def test_greedy_heads_for_a_free_cycle_where_no_episode_ends():
    table = {"a": {"wait": {"a": 1}, "go": {"b": 1}}, "b": {"go": {"c": 1}}, "c": {"go": {"b": 1}}}
    mdp = avi.MDP.from_transitions(table, 1, {"a": {"go": 1}})
    assert mdp.actions[avi.greedy(mdp, [1, 0, 0])[0]] == "go"


def test_near_tie_is_not_taken_where_it_would_break_the_tolerance():
    table = {0: {"slow": {1: 1}, "quick": {2: 1}}, 1: {"slow": {2: 1}}, 2: {}}
    mdp = avi.MDP.from_transitions(table, 1, {0: {"quick": 1 - 5e-13}, 1: 1})
    assert avi.solve(mdp, tol=1e-13).action(0) == "slow"
    assert avi.solve(mdp).action(0) == "quick"
    assert avi.solve(mdp).error_bound >= 4.9e-13
