import copy
import dataclasses
import html
import itertools
import pickle
import re
import tracemalloc
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from oracles import line, random_arrays

import avi_lib as avi


def test_every_storage_form_gives_the_same_model():
    P, _ = random_arrays(0, 5, 3, successors=2)
    R = np.random.default_rng(1).normal(size=P.shape)
    mean, J = (P * R).sum(axis=2), np.arange(5.0)
    flat_P, flat_R = P.reshape(15, 5), R.reshape(15, 5)
    forms = [(P, R), (P.tolist(), mean), (sp.csr_matrix(flat_P), mean)]
    for transitions, rewards in [*forms, (sp.coo_array(flat_P), sp.csc_array(flat_R))]:
        TJ = avi.bellman(avi.MDP(transitions, rewards, 0.9), J)
        assert_allclose(TJ, (mean + 0.9 * P @ J).max(axis=1))


@pytest.mark.parametrize("row", [[0.1] * 10, np.float32([1 / 3] * 3)])
def test_rounded_rows_are_accepted_and_renormalised(row):
    mdp = avi.MDP([row] * len(row), np.ones(len(row)), 0.5)
    assert_allclose(mdp.P.sum(axis=1), 1, rtol=1e-15)


EYE = np.eye(3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"P": [EYE[0], [0.45, 0.9, 0.45], EYE[2]]}, "state 1, action 0.* sum to 1.8"),
        ({"P": [EYE[0], [-0.5, 1, 0.5], EYE[2]]}, "state 1, action 0.* is -0.5"),
        ({"P": [EYE[0], [np.nan, 1, 0], EYE[2]]}, "state 1, action 0.* is nan"),
        ({"P": [EYE[0], [0, 0, 0], EYE[2]]}, "state 1, action 0.* sum to 0, .*available="),
        ({"P": [EYE, EYE]}, r"np.transpose\(P, \(1, 0, 2\)\)"),
        ({"P": sp.csr_array(np.ones((4, 3)))}, "sparse P"),
        ({"P": [[1], [0, 1]]}, "P must be"),
        ({"R": [0, np.inf, 0]}, "state 1, action 0: the reward is inf"),
        ({"R": [0, 0]}, r"R has shape \(2,\)"),
        ({"gamma": 1.5}, "gamma is 1.5"),
        ({"gamma": np.nan}, "gamma is nan"),
        ({"gamma": "0.9"}, "gamma must be"),
        ({"available": [[True], [False], [True]], "states": "abc"}, "state 'b' has no available"),
        ({"states": "aab"}, "repeats the label 'a'"),
        ({"terminal": [7]}, "terminal names 7"),
        ({"initial": [0.5, 0.6, 0]}, "initial must be"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        avi.MDP(**{"P": EYE, "R": np.ones(3), "gamma": 0.9} | changes)


def test_model_whose_states_are_all_terminal_is_worth_nothing():
    assert avi.solve(avi.MDP(EYE, [0, 0, 0], 0.9, terminal=range(3))).values.tolist() == [0] * 3


def test_model_is_a_frozen_copy():
    P, R = random_arrays(0, 3, 2)
    mdp = avi.MDP(P, R, 0.9)
    before = avi.bellman(mdp, np.ones(3))
    P[:], R[:] = 0, 0
    assert (avi.bellman(mdp, np.ones(3)) == before).all()
    with pytest.raises(dataclasses.FrozenInstanceError):
        mdp.gamma = 0.5
    with pytest.raises(ValueError, match="read-only"):
        mdp.R[0, 0] = 1


def test_states_numbered_from_one_keep_their_labels():
    mdp = avi.MDP([[0, 1], [0, 1]], [3, 0], 0.5, states=[1, 2], terminal=[2])
    assert avi.solve(mdp).value(1) == pytest.approx(3)


def test_repeated_next_state_keeps_both_rewards():
    table = {0: {0: [(0.25, 0, 4.0, False), (0.75, 0, 0.0, False)]}}
    mdp = avi.MDP.from_gymnasium(SimpleNamespace(P=table), 0.5)
    assert mdp.P.toarray().tolist() == [[1]]
    assert mdp.outcomes.reward.tolist() == [4, 0]
    assert avi.solve(mdp).values == pytest.approx([2])


def test_environment_without_a_table_is_refused():
    with pytest.raises(TypeError, match=r"CartPoleEnv.*no transition table"):
        avi.MDP.from_gymnasium(gymnasium.make("CartPole-v1"), 0.9)


def test_policy_must_use_available_actions():
    mdp = avi.examples.gambler(goal=6)
    with pytest.raises(ValueError, match="action 3 in state 1"):
        mdp.under([2] * 7)


def from_table(table):
    return avi.MDP.from_gymnasium(SimpleNamespace(P=table), 0.5)


@pytest.mark.parametrize("axis", [0, 2])
def test_long_rows_normalised_in_single_precision_are_accepted(axis):
    weights = np.random.default_rng(0).random((1000, 1, 1000), dtype=np.float32)
    P = np.swapaxes(weights / weights.sum(axis=axis, keepdims=True), axis, 2)
    assert_allclose(avi.MDP(P, np.ones(1000), 0.5).P.sum(axis=1), 1, rtol=1e-14)


def test_long_rows_in_double_precision_get_no_such_allowance():
    with pytest.raises(ValueError, match=r"sum to 1\.00001,"):
        avi.MDP(np.full((1000, 1000), 1.00001e-3), np.ones(1000), 0.5)


@pytest.mark.parametrize("name", ["P", "R"])
@pytest.mark.parametrize("axes", [(1, 0, 2), (0, 2, 1)])
def test_other_orders_of_axes_say_how_to_transpose(name, axes):
    arrays = {"P": random_arrays(0, 3, 2)[0], "R": np.ones((3, 2, 3))}
    arrays[name] = arrays[name].transpose(axes)  # each of these orders undoes itself
    with pytest.raises(ValueError, match=re.escape(f"np.transpose({name}, {axes})")):
        avi.MDP(**arrays, gamma=0.9)


def test_one_sparse_matrix_an_action_needs_axes():
    P, R = random_arrays(0, 3, 2)
    listed = [sp.csr_matrix(P[:, a]) for a in range(2)]
    with pytest.raises(TypeError, match=re.escape("axes=('action', 'state', 'next_state')")):
        avi.MDP(listed, R, 0.9)
    assert_allclose(
        avi.MDP(listed, R, 0.9, axes=("action", "state", "next_state")).P.toarray(), P.reshape(6, 3)
    )


@pytest.mark.parametrize("sparse", [False, True])
def test_no_input_is_changed_or_kept(sparse):
    P, R = random_arrays(0, 3, 2)
    R[2] = 0
    P = sp.csr_array(P.reshape(6, 3) * (1 + 1e-7)) if sparse else P * (1 + 1e-7)
    options = {
        "available": np.array([[True, False], [True, True], [True, True]]),
        "initial": np.array([0.5, 0.5 + 1e-7, 0]),
        "terminal": np.array([False, False, True]),
        "states": np.array([4, 5, 6]),
    }
    J, policy = np.ones(3), np.array([[1.0, 0], [0.5, 0.5], [0, 0]])
    inputs = [P.data if sparse else P, R, J, policy, *options.values()]
    before = copy.deepcopy(inputs)
    mdp = avi.MDP(P, R, 0.9, **options)
    twin = pickle.loads(pickle.dumps(mdp))
    for use in (avi.bellman, avi.q_factors, avi.greedy):
        use(mdp, J)
    avi.approximate_value_iteration(mdp.under(policy), start=J, n_steps=3)
    np.testing.assert_equal(inputs, before)
    for array in inputs:
        array[...] = 0
    for name in ("outcomes", *options):
        np.testing.assert_equal(getattr(mdp, name), getattr(twin, name))


def test_sampling_draws_both_rewards_of_a_repeated_next_state():
    mdp = from_table([[[(0.5, 0, 4.0, False), (0.5, 0, 0.0, False)]]])
    options = {"start": 0, "step_size": 1, "n_steps": 1, "n_paths": 64}
    run = avi.approximate_value_iteration(mdp, noise=avi.Sampling(), **options)
    assert set(run.final.ravel()) == {0, 4}


def test_terminated_is_honoured_where_the_goal_does_not_absorb():
    mdp = from_table([[[(1, 1, 1, True)]], [[(1, 0, 8, False)]]])
    assert avi.solve(mdp).values == pytest.approx([1, 8.5])


def test_wrapped_environment_is_unwrapped():
    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("FrozenLake-v1"))
    assert avi.solve(avi.MDP.from_gymnasium(env, 1)).value(0) == pytest.approx(14 / 17)


STAY = [(1, 0, 0, False)]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({0: {0: STAY}, 1: {}}, "state 1 has no available action"),
        ({0: {0: STAY}, 10**12: {0: STAY}}, r"names state 1e\+12"),
        ({0: {0: [(1, 10**12, 0, False)]}}, r"names state 1e\+12"),
        ({0: {10**12: STAY}}, r"names action 1e\+12"),
        ({0: {10**7: STAY}} | {s: {0: STAY} for s in range(1, 9)}, "the limit is 50,000,000"),
        ({0: {-1: STAY, 0: STAY}}, "names action -1"),
        ({0: {0.5: STAY}}, "names action 0.5"),
        ({0: {0: [(1, 0, 0, None)]}}, "terminated"),
        ({0: {0: [(1, 0, 0)]}}, "must list"),
        (np.eye(2), "must list"),
        ({}, "must list"),
    ],
)
def test_bad_table_is_named(table, message):
    with pytest.raises(ValueError, match=message):
        from_table(table)


def empty(*shape):
    return sp.coo_array(shape)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: avi.MDP(empty(10**12, 10**12), 0, 0.9), "P asks .* limit is 10,000,000"),
        (lambda: avi.MDP(empty(10**12, 10), 0, 0.9), "P asks .* limit is 50,000,000"),
        (lambda: avi.MDP(EYE, empty(10**12, 3), 0.9), "R has shape"),
        (lambda: avi.MDP(EYE, EYE, 0.9, states=itertools.count()), "states has more than 3"),
        (lambda: avi.MDP(EYE, EYE, 0.9, terminal=range(10**12)), "terminal names 3"),
        (lambda: avi.examples.ring(10**12, 0.9), "n_states asks .* limit"),
        (lambda: avi.examples.random_walk(1e12), "n_inner asks .* limit"),
        (lambda: avi.examples.gambler(10**6), "goal asks .* limit"),
    ],
)
def test_huge_request_is_refused_before_memory_is_taken(build, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            build()
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


def test_memory_for_a_sparse_chain_is_linear():
    avi.solve(line(10, 0.9))  # loads the kernels
    tracemalloc.start()
    try:
        avi.solve(line(10**5, 0.9))
        assert tracemalloc.get_traced_memory()[1] < 1000 * 10**5
    finally:
        tracemalloc.stop()


def test_looking_a_label_up_does_not_visit_the_others():
    visits = []

    class Label:
        def __hash__(self):
            visits.append(self)
            return id(self)

    labels = [Label() for _ in range(100)]
    solution = avi.solve(avi.MDP(np.eye(100), np.arange(100), 0, states=labels))
    visits.clear()
    assert solution.value(labels[7]) == pytest.approx(7)
    assert set(map(id, visits)) == {id(labels[7])}


def test_position_is_not_mistaken_for_a_label_in_digits():
    solution = avi.solve(avi.MDP(EYE, [1, 2, 3], 0, states=["01", "02", "03"]))
    with pytest.raises(ValueError, match="state names 1,"):
        solution.value(1)


def test_label_with_markup_stays_text():
    label = "<b>$5 or $6</b>"
    mdp = avi.MDP([[1]], [1], 1, states=[label])
    card = avi.check_contraction(mdp, weights=1)._repr_html_()
    assert mdp.states == (label,)
    assert html.escape(label) in card
    assert label not in card
    assert "mathjax_ignore" in card
