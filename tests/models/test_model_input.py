"""No part of a user's model is dropped without an error or a warning."""

import io
import itertools
import zipfile

import gymnasium
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import avi_lib as avi

EXITS = np.array([[0, 0.8, 0.2], [0, 1, 0], [0, 0, 1]])
COMMUTE = {
    "home": {"bus": {"home": 0.5, "work": 0.5}, "walk": {"work": 1}},
    "work": {},
}
HEADER = "state,action,next_state,probability,reward"


@pytest.mark.parametrize("P", [EXITS, EXITS * [[1], [0], [0]], sp.csr_array(EXITS)])
@pytest.mark.parametrize(
    "R", [[-1, 100, -100], [[-1], [100], [0]], np.diag([0, 100, 0]), [5, 5, 100]]
)
def test_reward_on_a_terminal_state_is_refused(P, R):
    with pytest.raises(ValueError, match=r"terminal state \d has the reward 100.*on arrival"):
        avi.MDP(P, R, 1, terminal=[1, 2])


@pytest.mark.parametrize(
    ("R", "expected"), [([-1, 0, 0], -1), ([-1, -1, -1], -1), ([[-1, 99, -101]] * 3, 59)]
)
def test_rewards_that_are_not_particular_to_a_terminal_state(R, expected):
    assert avi.solve(avi.MDP(EXITS, R, 1, terminal=[1, 2])).value(0) == pytest.approx(expected)


def test_exit_action_of_a_terminal_state_is_refused():
    P, available = np.tile([0.0, 1], (2, 2, 1)), [[True, False], [False, True]]
    with pytest.raises(ValueError, match="has the reward 9"):
        avi.MDP(P, [[0, 0], [0, 9]], 0.9, available=available, terminal=[1])


def test_reward_on_a_terminal_state_of_a_file_is_refused():
    text = f"{HEADER}\nA,go,B,1,-1\nB,stay,B,1,100\n"
    with pytest.raises(ValueError, match="terminal state 'B' has the reward 100"):
        avi.read_mdp(io.StringIO(text), 1, terminal=["B"])


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("action_count", [2, 3])
def test_any_order_of_axes(order, action_count):
    rng = np.random.default_rng(0)
    P, R = rng.dirichlet(np.ones(3), (3, action_count)), rng.normal(size=(3, action_count, 3))
    axes = tuple(("state", "action", "next_state")[i] for i in order)
    expected = (P * R).sum(axis=2)
    inputs = [(P.transpose(order), R.transpose(order)), (P.transpose(order), expected)]
    if axes[0] == "action":
        inputs.append([list(map(sp.csr_matrix, each)) for each in inputs[0]])
    for transitions, rewards in inputs:
        mdp = avi.MDP(transitions, rewards, 0.9, axes=axes)
        assert_allclose(mdp.P.toarray(), P.reshape(-1, 3))
        assert_allclose(mdp.R, expected)


@pytest.mark.parametrize("axes", ["action", ("state", "state", "action"), (1, 0, 2)])
def test_invalid_axes(axes):
    with pytest.raises(ValueError, match="axes must be"):
        avi.MDP(EXITS, [0, 0, 0], 0.9, axes=axes)


def test_sum_tolerance_rescales_rounded_probabilities():
    P = np.full((3, 3), 0.333)
    with pytest.raises(ValueError, match=r"sum_tolerance=0\.002"):
        avi.MDP(P, np.ones(3), 0.9)
    assert_allclose(avi.solve(avi.MDP(P, np.ones(3), 0.9, sum_tolerance=0.002)).values, 10)


def test_bare_gymnasium_table():
    mdp = avi.MDP.from_transitions(gymnasium.make("FrozenLake-v1").unwrapped.P, 1)
    assert avi.solve(mdp).value(0) == pytest.approx(14 / 17)


@pytest.mark.parametrize("last", [-1, None, "exit", (0, 0)])
def test_labelled_table_of_tuples(last):
    table = {(0, 0): {"up": [(1, (0, 1), 2, False)]}, (0, 1): {"up": [(1, last, 10, True)]}}
    assert avi.solve(avi.MDP.from_transitions(table, 0.5)).value((0, 0)) == pytest.approx(7)


@pytest.mark.parametrize(
    ("rewards", "value", "action"),
    [
        ({"home": {"bus": {"home": -1, "work": -2}, "walk": {"work": -4}}}, -3, "bus"),
        ({"home": {"bus": {"home": -1}}}, 0, "walk"),
        ({"home": {"bus": -2, "walk": -5}}, -4, "bus"),
        ({"home": -1, "work": 0}, -1, "walk"),
    ],
)
def test_nested_dictionaries(rewards, value, action):
    solution = avi.solve(avi.MDP.from_transitions(COMMUTE, 1, rewards))
    assert (solution.value("home"), solution.action("home")) == (pytest.approx(value), action)


def test_integer_labels_are_sorted_and_kept():
    mdp = avi.MDP.from_transitions({7: {2: {3: 1}}, 3: {1: {3: 1}}}, 0.5, {3: 1})
    assert (tuple(mdp.states), tuple(mdp.actions)) == ((3, 7), (1, 2))
    assert_allclose(avi.solve(mdp).values, [2, 1])


@pytest.mark.parametrize(
    ("table", "rewards", "message"),
    [
        (COMMUTE, {"home": {"buss": -1}}, r"rewards\['home'\]\['buss'\] matches no transition"),
        (COMMUTE, {"work": 100}, "reward for reaching a terminal state"),
        ({"a": {"go": {"b": 1}}}, None, r"pass terminal=\['b'\]"),
        ({"a": {"go": {"a": 0.5}}}, None, "state 'a', action 'go': the probabilities sum to 0.5"),
        ({"a": {"go": [(1, "a", 0)]}}, None, r"table\['a'\]\['go'\]: not enough values"),
        ({"a": {"go": [(1, "a", 0, False)]}}, {"a": 1}, "rewards must be None"),
        ({"a": {"a": 1.0}}, None, "Each table"),
        ({0: {0: [(1, -1, 0, False)]}}, None, "leads to -1"),
        ({}, None, "must list"),
    ],
)
def test_faulty_table(table, rewards, message):
    with pytest.raises(ValueError, match=message):
        avi.MDP.from_transitions(table, 0.9, rewards)


def read_with_column(title, first, second, **options):
    text = f"{HEADER},{title}\nA,go,B,1,1,{first}\nB,go,B,1,5,{second}\n"
    return avi.solve(avi.read_mdp(io.StringIO(text), 0.9, **options)).value("B")


@pytest.mark.parametrize("title", ["is_done", "Is Terminated", "done"])
def test_names_of_the_terminated_column(title):
    assert read_with_column(title, False, True) == pytest.approx(5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "column",
    [
        ("episode_end", 1, 1),
        ("fertig", 0, 1),
        ("over", "", "yes"),
        ("status", "running", "terminal"),
        ("Penalty (EUR)", 0, 2.5),
        ("discount", 0.9, 0.5),
        ("terminal", 0, 1),
    ],
)
def test_column_that_could_change_the_model_is_refused_until_it_is_ignored(column):
    with pytest.raises(ValueError, match="line 1: the column"):
        read_with_column(*column)
    assert read_with_column(*column, ignore_columns=[column[0]]) == pytest.approx(50)


@pytest.mark.parametrize("column", [("duration", 2, 3), ("gamma", 0.5, 0.5), ("source", "a", "b")])
def test_other_column_with_data_gives_a_warning(column):
    with pytest.warns(UserWarning, match=f"'{column[0]}' is not read"):
        assert read_with_column(*column) == pytest.approx(50)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "column", [("Notes", "a", "done"), ("id", 0, 1), ("truncated", 0, "False")]
)
def test_comments_and_columns_of_zeros_are_skipped(column):
    assert read_with_column(*column) == pytest.approx(50)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_workbook_is_named(tmp_path, encoding):
    with zipfile.ZipFile(tmp_path / "new.csv", "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    (tmp_path / "old.xls").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(512))
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=r"Excel.*save the sheet as CSV"):
            avi.read_mdp(path, 0.9, encoding=encoding)
