from fractions import Fraction

import gymnasium
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import (
    exact_optimal_values,
    exact_policy_values,
    grid,
    line,
    make_episodic,
    random_arrays,
)

import avi_lib as avi
from avi_lib.models import discounted, iteration, policy, sweeps


def test_small_grid_of_sutton_and_barto():
    mdp = grid(4, 1, terminal=[0, 15], step=-1, wall=-1)
    random = [0, -14, -20, -22, -14, -18, -20, -20, -20, -20, -18, -14, -22, -20, -14, 0]
    assert_allclose(avi.solve(mdp.under(np.full((16, 4), 0.25))).values, random)
    steps = np.add(*np.divmod(np.arange(16), 4))
    assert_allclose(avi.solve(mdp).values, -np.minimum(steps, 6 - steps))


def test_jumping_grid_of_sutton_and_barto():
    mdp = grid(5, 0.9, jumps={1: (21, 10), 3: (13, 5)}, wall=-1)
    top = [21.9775, 24.4194, 21.9775, 19.4194, 17.4775]
    assert_allclose(avi.solve(mdp).values[:5], top, atol=5e-5)


def test_gambler():
    mdp = avi.examples.gambler()
    J = avi.solve(mdp).values
    assert_allclose(J[[1, 25, 50, 75, 99]], [0.002066, 0.16, 0.4, 0.64, 0.964333], atol=5e-7)
    best = np.abs(avi.q_factors(mdp, J) - J[:, None]) < 1e-9
    assert [(np.flatnonzero(best[s]) + 1).tolist() for s in (51, 64)] == [[1, 49], [11, 14, 36]]


def test_random_walk():
    assert_allclose(avi.solve(avi.examples.random_walk()).values[1:-1], np.arange(1, 6) / 6)


@pytest.mark.parametrize(("gamma", "values"), [(0.95, [-60 / 7, -20]), (0.9, [1, -10])])
def test_two_states_of_puterman(gamma, values):
    P, R = [[[0.5, 0.5], [0, 1]], [[0, 1], [0, 0]]], [[5, 10], [-1, np.nan]]
    mdp = avi.MDP(P, R, gamma, available=[[True, True], [True, False]])
    assert_allclose(avi.solve(mdp).values, values)


def test_forest_is_read_by_label():
    solution = avi.solve(avi.examples.forest())
    assert_allclose(solution.values, [26.244, 29.484, 33.484])
    assert solution.value("old") == pytest.approx(33.484)
    assert solution.action("young") == "wait"


@pytest.mark.parametrize(
    ("name", "gamma", "mean"),
    [
        ("FrozenLake-v1", 0.99, 0.542026),
        ("FrozenLake-v1", 1, 0.823529),
        ("FrozenLake8x8-v1", 1, 1),
        ("CliffWalking-v1", 0.99, -12.247898),
        ("CliffWalking-v1", 1, -13),
        ("Taxi-v4", 0.99, 6.327464),
        ("Taxi-v4", 1, 7.93),
    ],
)
def test_gymnasium_values_are_attained_by_the_policy(name, gamma, mean):
    mdp = avi.MDP.from_gymnasium(gymnasium.make(name), gamma)
    solution = avi.solve(mdp)
    assert mdp.initial @ solution.values == pytest.approx(mean, abs=5e-7)
    assert_allclose(avi.solve(mdp.under(solution.policy)).values, solution.values, atol=1e-7)


@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(1, 4), st.integers(1, 2), st.integers(1, 4)),
    gamma=st.sampled_from([0, 0.3, 0.9, 0.999, 0.99999, 1]),
    scale=st.sampled_from([1e-30, 1, 1e8]),
    offset=st.sampled_from([0, 1000]),
    minimize=st.booleans(),
    tol=st.sampled_from([None, 1e-2]),
)
def test_error_bound_is_true_in_exact_arithmetic(seed, shape, gamma, scale, offset, minimize, tol):
    P, R = random_arrays(seed, *shape)
    ends = gamma == 1 or seed % 2
    if ends:
        P = 0.9 * P + 0.1 * np.eye(len(P))[0]
    mdp = make_episodic(P, scale * (R + offset), gamma, terminal=[0] * ends, minimize=minimize)
    solution = avi.solve(mdp, tol and tol * scale)
    for truth in (exact_optimal_values(mdp), exact_policy_values(mdp, solution.policy)):
        gaps = [abs(Fraction(J) - v) for J, v in zip(solution.values, truth, strict=True)]
        assert max(gaps) <= solution.error_bound


@pytest.mark.parametrize("successors", [None, 3])
def test_tolerance_is_reached_at_a_high_discount(successors):
    P, R = random_arrays(0, 200, 4, successors)
    solution = avi.solve(avi.MDP(P, R, 0.999), tol=1e-8)
    chosen = np.arange(200), solution.policy
    J = np.linalg.solve(np.eye(200) - 0.999 * P[chosen], R[chosen])
    assert solution.error_bound <= 1e-8
    assert_allclose(solution.values, J, rtol=0, atol=1e-8)
    assert_allclose((R + 0.999 * P @ J).max(axis=1), J, rtol=0, atol=1e-9)


@pytest.mark.parametrize("gamma", [0.5, 0.99, 1])
@pytest.mark.parametrize("scale", [0, 1e-200, 1e-20, 1e200])
def test_default_tolerance_follows_the_unit_of_reward(gamma, scale):
    mdp = avi.MDP([[0.5, 0.5], [0, 1]], [scale, 0], gamma, terminal=[1])
    assert_allclose(avi.solve(mdp).values, [scale / (1 - gamma / 2), 0], rtol=1e-9)


def test_slow_discounting_converges():
    assert avi.solve(avi.examples.one_state(0.999, 1)).values == pytest.approx([1000], abs=1e-6)


@pytest.mark.parametrize("tol", [1e-30, 1e-15])
def test_tolerance_below_rounding_is_refused(tol):
    with pytest.raises(avi.PrecisionError, match="rounding"):
        avi.solve(avi.examples.forest(0.999), tol)


@pytest.mark.parametrize("gamma", [0.99, 1])
def test_identical_actions_do_not_cycle(gamma):
    P, R = random_arrays(1, 30, 1)
    one = avi.solve(make_episodic(P, R, gamma, terminal=0))
    two = avi.solve(make_episodic(P.repeat(2, 1), R.repeat(2, 1), gamma, terminal=0))
    assert_allclose(two.values, one.values, atol=1e-7)


@pytest.mark.parametrize("gamma", [0.999, 1])
def test_long_chain_stays_sparse(gamma):
    steps = np.arange(10**5)[::-1]
    expected = -steps if gamma == 1 else (gamma**steps - 1) / (1 - gamma)
    assert_allclose(avi.solve(line(10**5, gamma)).values, expected, atol=1e-6)


@pytest.mark.parametrize(("gamma", "terminal"), [(0.999, None), (0.999, 0), (1, 0)])
def test_well_connected_model_is_never_factorised(gamma, terminal, monkeypatch):
    monkeypatch.setattr(iteration, "splu", None)  # its factors would fill in almost completely
    S, rng = 4000, np.random.default_rng(0)
    where = np.arange(2 * S).repeat(4), rng.integers(S, size=8 * S)
    P, R = sp.csr_array((np.full(8 * S, 0.25), where), shape=(2 * S, S)), -rng.random((S, 2))
    J = avi.solve(make_episodic(P, R, gamma, terminal=terminal)).values
    assert_allclose((R + gamma * (P @ J).reshape(S, 2)).max(axis=1)[1:], J[1:], rtol=1e-8)


def test_states_in_any_order_take_three_sweeps(monkeypatch):
    S, gamma = 3000, 0.999
    monkeypatch.setattr(discounted, "sweep_budget", lambda rows: 3)
    monkeypatch.setattr(discounted, "evaluate", None)
    s, name = np.arange(S), np.random.default_rng(0).permutation(S)
    to = np.stack([np.maximum(s - 1, 0), np.where(s, np.minimum(s + 1, S - 1), 0)], axis=1)
    where = (2 * name[:, None] + [0, 1]).ravel(), name[to].ravel()
    mdp = avi.MDP(sp.csr_array((np.ones(2 * S), where)), -1.0 * (s != name[0]), gamma)
    assert_allclose(avi.solve(mdp).values[name], (gamma**s - 1) / (1 - gamma), atol=1e-6)


def test_long_ring():
    S, gamma = 20_000, 0.9999
    s = np.arange(S)
    mdp = avi.MDP(sp.csr_array((np.ones(S), (s, (s + 1) % S))), 1.0 * (s == 0), gamma)
    assert_allclose(avi.solve(mdp).values, gamma ** (-s % S) / (1 - gamma**S), atol=2e-9)


def test_waiting_for_free_beats_a_costly_exit():
    P = [[[0, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 0, 1]], [[0, 0, 1]] * 2]
    solution = avi.solve(avi.MDP(P, [[0, -1], [0, -2], [0, 0]], 1))
    assert solution.values.tolist() == [0, 0, 0]
    assert solution.policy[:2].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("P", "R", "message"),
    [
        ([[1]], [1], "state 0 is infinite"),
        ([[1]], [-1], "no policy ends"),
        ([[0, 1], [1, 0]], [1, -1], "infinite or undefined"),
        (
            [[[0, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 0, 1]], [[0, 0, 1]] * 2],
            [[2, 0], [-1, 0], [0, 0]],
            "infinite or undefined",
        ),
    ],
)
def test_undiscounted_models_without_a_value_are_refused(P, R, message):
    with pytest.raises(ValueError, match=message):
        avi.solve(avi.MDP(P, R, 1))


@pytest.mark.parametrize("successors", [None, 3])
@pytest.mark.parametrize("terminal", [[], [0]])
def test_skipped_rows_never_hide_a_better_action(successors, terminal):
    """Whichever way J moves between rounds, `improve` agrees with summing every row."""
    rng = np.random.default_rng(0)
    mdp = make_episodic(*random_arrays(0, 30, 6, successors), 0.9, terminal=terminal)
    held, J = policy.Policy(mdp.rows), np.zeros(30)
    for size in 10.0 ** rng.integers(-4, 2, 200):
        J = np.where(mdp.terminal, 0, J + size * (rng.normal(size=30) + 3 * rng.normal()))
        held.improve(J)
        held.refresh()
        assert held.residual == pytest.approx(avi.q_factors(mdp, J).max(axis=1) - J, abs=1e-9)


def test_threads_change_no_bit_of_the_solution(monkeypatch):
    mdp = avi.MDP(*random_arrays(0, 101, 4, 3), 0.99)
    alone = avi.solve(mdp)
    monkeypatch.setattr(policy, "CORES", 3)
    monkeypatch.setattr(policy, "THREAD_ROWS", 1)
    shared = avi.solve(mdp)
    assert shared.values.tolist() == alone.values.tolist()
    assert shared.error_bound == alone.error_bound


@given(seed=st.integers(0, 10**6), successors=st.sampled_from([None, 1, 2, 4]))
def test_sweeps_alone_reach_the_exact_values(seed, successors):
    mdp = make_episodic(*random_arrays(seed, 5, 2, successors), 0.9, terminal=[0] * (seed % 2))
    J, chosen = np.zeros(5), mdp.rows.first[:-1].copy()
    assert sweeps.prepare(mdp.rows).run(J, chosen, 1e-13, 1000)
    assert_allclose(J, np.array(exact_optimal_values(mdp), dtype=float), atol=1e-11)
    assert_allclose(avi.q_factors(mdp, J).ravel()[mdp.row_pairs[chosen]], J, atol=1e-11)


@pytest.mark.parametrize("gamma", [0.9, 0.9999])
def test_well_connected_episodes_are_settled_by_extrapolation(gamma, monkeypatch):
    monkeypatch.setattr(discounted, "prepare", None)
    mdp = make_episodic(*random_arrays(0, 200, 3), gamma, terminal=[0])
    solution = avi.solve(mdp)
    chain = mdp.under(solution.policy)
    direct = np.linalg.solve(np.eye(200) - gamma * chain.P.toarray(), chain.R[:, 0])
    assert_allclose(solution.values, direct, atol=1e-8 * np.abs(direct).max())
    assert_allclose(avi.bellman(mdp, direct), direct, atol=1e-8 * np.abs(direct).max())


@pytest.mark.parametrize("reverse", [False, True])
def test_sweeps_turn_round_when_their_order_is_wrong(reverse):
    """Every state can jump to the first, so the search cannot tell which way the line runs."""
    S, gamma = 200, 0.999
    s, P = np.arange(S), np.zeros((S, 2, S))
    name = np.append(0, s[:0:-1]) if reverse else s
    P[name, 0, name[(s + 1) % S]] = P[:, 1, 0] = 1
    R = np.stack([-1.0 * (s > 0), np.full(S, -1e6)], axis=1)
    rows = make_episodic(P, R, gamma, terminal=[0]).rows
    J, chosen = np.full(S, -1000.0), rows.first[:-1].copy()
    assert sweeps.prepare(rows).run(J, chosen, 1e-9, 4)
    assert_allclose(J[name], (gamma ** (-s % S) - 1) / (1 - gamma))
