import tracemalloc

import numpy as np
import pytest
from oracles import make_episodic
from scipy import stats

import avi_lib as avi
from avi_lib import n
from avi_lib.simulation import clocks, record

FOREST = avi.examples.forest()
COIN = np.full((2, 2), 0.5)


def random_model(seed, minimize=False):
    """Episodic, with missing actions, and with some chance of starting at the end."""
    rng = np.random.default_rng(seed)
    available = rng.random((6, 3)) < 0.6
    available[np.arange(6), rng.integers(3, size=6)] = True
    P, R = rng.dirichlet(np.ones(6), (6, 3)), rng.normal(size=(6, 3, 6))
    initial = [0.5, 0.25, 0, 0, 0, 0.25]
    return make_episodic(
        P, R, 0.9, available=available, terminal=5, initial=initial, minimize=minimize
    )


def watched(learn, *args, **options):
    """A run, and the steps (n, s, a, r, s', ends) of its last path."""
    blocks = []
    run = learn(*args, observers=[blocks.append], **options)
    mine = [block for block in blocks if block.paths[-1] == len(run.final) - 1]
    columns = [(block.n, *(column[-1] for column in block[2:7])) for block in mine]
    return run, [step for block in columns for step in zip(*block, strict=True)]


@pytest.mark.parametrize("clock", ["visits", "global"])
@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_q_learning_matches_the_textbook_at_every_step(clock, minimize, seed):
    mdp, start = random_model(seed, minimize), np.random.default_rng(seed).normal(size=(6, 3))
    options = {"n_steps": 500, "n_paths": 5, "n_records": 501, "start": start, "clock": clock}
    run, steps = watched(avi.q_learning, mdp, exploration=0.3, **options)
    Q, visits = np.where(mdp.available, start, np.inf if minimize else -np.inf), np.zeros((6, 3))
    Q[5] = 0
    for k, s, a, r, to, ends in steps:
        np.testing.assert_allclose(run.iterates[-1, k], Q, atol=1e-12)
        size = (1.0 + (k if clock == "global" else visits[s, a])) ** -0.6
        future = 0 if ends else Q[to].min() if minimize else Q[to].max()
        Q[s, a] += size * (r + 0.9 * future - Q[s, a])
        visits[s, a] += 1
    np.testing.assert_allclose([run.final[-1], run.iterates[-1, -1]], [Q, Q], atol=1e-12)
    assert np.array_equal(run.visits[-1], visits)


@pytest.mark.parametrize("minimize", [False, True])
def test_an_agent_that_never_explores_is_always_greedy(minimize):
    mdp, best = random_model(0, minimize), min if minimize else max
    options = {"n_steps": 2000, "n_paths": 1, "n_records": 2001, "step_size": 0.9}
    run, steps = watched(avi.q_learning, mdp, exploration=0, **options)
    assert all(run.iterates[0, k, s, a] == best(run.iterates[0, k, s]) for k, s, a, *_ in steps)


def is_plausible(counts, probabilities):
    counts, p = np.ravel(counts), np.ravel(probabilities)
    expected = counts.sum() * p[p > 0]
    return not counts[p == 0].any() and stats.chisquare(counts[p > 0], expected).pvalue > 1e-6


def test_actions_and_outcomes_have_their_joint_law():
    """With steps of 0, actions 1 and 3 stay tied for best. Action 2 is not available."""
    P, start = np.tile([0.2, 0.8], (2, 4, 1)), [[0, 1, 9, 1]] * 2
    mdp = avi.MDP(P, [0, 0], 0.5, available=[[1, 1, 0, 1]] * 2)
    options = {"step_size": 0, "start": start, "n_steps": 30_000, "n_paths": 1}
    _, _, a, _, to, _ = np.transpose(watched(avi.q_learning, mdp, exploration=0.3, **options)[1])
    counts = np.bincount((2 * a + to).astype(int), minlength=8)
    assert is_plausible(counts, np.outer([0.1, 0.45, 0, 0.45], [0.2, 0.8]))


@pytest.mark.parametrize("exploring", [False, True])
def test_episodes_restart_where_they_should(exploring):
    P = np.tile([0, 0, 0, 1], (4, 2, 1))
    mdp = avi.MDP(P, [[1, 0]] * 4, 1, terminal=3, initial=[0.1, 0.4, 0, 0.5])
    options = {"exploration": 0, "start": [[1, 0]] * 4, "n_steps": 5000, "n_paths": 2}
    visits = avi.q_learning(mdp, exploring_starts=exploring, **options).visits.sum(axis=0)
    law = [[1 / 6, 1 / 6]] * 3 if exploring else [[0.2, 0], [0.8, 0], [0, 0]]
    assert is_plausible(visits, [*law, [0, 0]])


def test_td_evaluates_a_policy_given_by_labels():
    policy = ["wait", "cut", "wait"]
    run = avi.td(avi.examples.forest(0), policy, n_steps=100, n_paths=2)
    assert np.array_equal(run.final, np.where(run.visits > 0, [0, 1, 4], 0))
    assert run.visits[:, :2].all()


def test_off_policy_linear_td_matches_the_textbook():
    mdp, X = random_model(1), np.random.default_rng(0).normal(size=(6, 9))
    policy, behavior = avi.greedy(mdp, 0), mdp.available / mdp.available.sum(axis=1)[:, None]
    options = {"step_size": 1 / (n + 50), "start": 1, "n_steps": 3000, "n_paths": 3}
    run, steps = watched(avi.linear_td, mdp, X, policy, behavior, **options)
    w = np.ones(9)
    for k, s, a, r, to, ends in steps:
        delta = r + (0 if ends else 0.9 * X[to] @ w) - X[s] @ w
        w = w + (a == policy[s]) / behavior[s, a] / (k + 50) * delta * X[s]
    np.testing.assert_allclose(run.final[-1], w, atol=1e-10)


def test_linear_approximation_on_a_cycle_is_a_product_of_affine_maps():
    rng, w = np.random.default_rng(0), np.zeros(4)
    A, b, cycle = rng.normal(size=(3, 4, 4)), rng.normal(size=(3, 4)), np.roll(np.eye(3), 1, axis=1)
    run = avi.linear_stochastic_approximation(cycle, A, b, initial=1, step_size=0.1, n_steps=20)
    for y in np.arange(1, 21) % 3:
        w = w + 0.1 * (A[y] @ w + b[y])
    np.testing.assert_allclose(run.final, np.tile(w, (256, 1)))


def test_default_steps_suit_large_features():
    coin, options = avi.MDP(COIN, [1, 0], 0.5), {"n_steps": 1000, "n_paths": 2}
    small, large = (avi.linear_td(coin, [k, 2 * k], **options).final for k in (1, 1000))
    np.testing.assert_allclose(1000 * large, small)


@pytest.mark.parametrize("n_steps", [clocks.WINDOW, 5 * clocks.WINDOW, 5 * clocks.WINDOW + 1])
@pytest.mark.parametrize("mdp", [FOREST, avi.examples.one_state(0.5, 1)])
def test_visit_clock_is_right_beyond_its_shared_table(monkeypatch, mdp, n_steps):
    monkeypatch.setattr(clocks, "SHARED_WINDOWS", 1)
    seen = []

    def observer(block):
        if block.paths[0] == 0:
            seen.append((2 * block.state + block.action, block.size))

    avi.q_learning(mdp, step_size=1 / (n + 1), n_steps=n_steps, n_paths=4, observers=[observer])
    for pairs, sizes in zip(*map(np.hstack, zip(*seen, strict=True)), strict=True):
        for pair in np.unique(pairs):
            own = sizes[pairs == pair]
            assert np.allclose(1 / own, np.arange(1, len(own) + 1), rtol=1e-12)


def test_only_the_seed_changes_the_numbers():
    def final(**options):
        return avi.q_learning(random_model(0), n_steps=10_000, n_paths=37, **options).final

    expected = final(n_threads=1)
    for options in ({"n_threads": 3}, {"n_records": 2}, {"observers": [len]}):
        assert np.array_equal(final(**options), expected)
    assert len(np.unique(np.vstack([expected, final(seed=1)]), axis=0)) == 74


def test_memory_does_not_grow_with_the_run():
    def peak(n_steps):
        tracemalloc.start()
        avi.td(
            avi.examples.one_state(), step_size=lambda n: 1 / (n + 1), n_steps=n_steps, n_paths=1
        )
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(10)  # compiles
    assert peak(6_000_000) < peak(3_000_000) + 1_000_000


def test_a_full_record_drops_paths(monkeypatch):
    monkeypatch.setattr(record, "RECORD_BYTES", 8 * 11 * (2 + 6 * 20))
    run = avi.q_learning(FOREST, n_steps=10, n_paths=50)
    assert run.iterates.shape == (20, 11, 3, 2)
    assert np.array_equal(run.iterates[:, -1], run.final[:20])
    assert (run.visits.sum(axis=(1, 2)) == 10).all()


def test_overflow_is_flagged_at_its_step_and_other_paths_go_on():
    options = {"step_size": 1, "n_steps": 1100, "n_paths": 2}
    run = avi.linear_stochastic_approximation([[1]], [1], [0], start=[[1], [0]], **options)
    assert run.overflow_step.tolist() == [1024, -1]
    run = avi.q_learning(FOREST, step_size=5, n_steps=20_000, n_paths=2, n_records=20_001)
    lost = ~np.isfinite(run.iterates).all(axis=(2, 3))
    assert np.array_equal(run.overflow_step, lost.argmax(axis=1))


def test_exception_in_an_observer_stops_every_thread():
    with pytest.raises(ZeroDivisionError):
        avi.q_learning(
            FOREST, n_steps=10**6, n_paths=10**4, n_records=2, observers=[lambda _: 1 / 0]
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: avi.q_learning("forest"), "mdp must be an MDP"),
        (lambda: avi.q_learning(FOREST, exploration=2), "exploration"),
        (lambda: avi.q_learning(FOREST, exploring_starts="yes"), "exploring_starts"),
        (lambda: avi.q_learning(FOREST, clock="wall"), "clock"),
        (lambda: avi.q_learning(FOREST, start=[0, 0, 0]), "start has shape"),
        (lambda: avi.q_learning(FOREST, step_size=1 / n), "n = 0"),
        (lambda: avi.q_learning(FOREST, step_size=[0.1] * 3), "one schedule"),
        (lambda: avi.q_learning(FOREST, observers=[3]), "observers"),
        (lambda: avi.td(FOREST), "policy is needed"),
        (lambda: avi.td(avi.MDP(COIN, [1, 0], 0.5, terminal=1, initial=1)), "terminal state"),
        (lambda: avi.linear_td(FOREST, np.eye(2), [0] * 3), "features has shape"),
        (lambda: avi.linear_td(FOREST, np.eye(3), [0] * 3, [1] * 3), "never takes action 'wait'"),
        (lambda: avi.linear_td(FOREST, np.eye(3), [0] * 3, [1]), "behavior has shape"),
        (lambda: avi.linear_stochastic_approximation(COIN, [1], [1, 1]), "A has shape"),
        (lambda: avi.linear_stochastic_approximation([1], [1], [1]), "P has shape"),
        (lambda: avi.linear_stochastic_approximation([[2]], [1], [1]), "sum to 2"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize("scale", [1, 1e100])
def test_linear_td_flags_the_first_weights_that_are_not_finite(scale):
    options = {"step_size": 9 / scale**2, "n_steps": 2000, "n_paths": 8, "n_records": 2001}
    coin = avi.MDP([[0.5, 0.5], [0.5, 0.5]], [1, 0], gamma=0.5)
    run = avi.linear_td(coin, scale * np.array([[1, 0], [2, 0.001]]), **options)
    lost = ~np.isfinite(run.iterates).all(axis=2)
    assert lost[:, -1].all()
    assert np.array_equal(run.overflow_step, lost.argmax(axis=1))
