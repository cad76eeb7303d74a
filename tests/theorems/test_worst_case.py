import numpy as np
import pytest
from oracles import make_episodic

import avi_lib as avi


def random_model(seed, n_actions, gamma, **options):
    rng = np.random.default_rng(seed)
    P = rng.dirichlet(np.full(4, 0.5), (4, n_actions))
    return make_episodic(P, rng.normal(size=(4, n_actions)), gamma, terminal=[3], **options)


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize(("seed", "gamma"), [(0, 0.8), (1, 0.8), (2, 1), (3, 1)])
def test_the_distance_is_attained_and_no_other_errors_do_worse(seed, gamma, minimize):
    mdp = random_model(seed, 2, gamma, minimize=minimize)
    worst, nu = avi.worst_errors(mdp, 0.7), avi.contraction(mdp).weights
    optimum = avi.solve(mdp).values

    def farthest(error):
        options = {"step_size": 1, "n_steps": 1000, "n_paths": 1, "start": optimum}
        run = avi.approximate_value_iteration(mdp, error=error, **options)
        return avi.max_norm(run.iterates[0] - optimum, nu).max()

    assert avi.max_norm(worst.error.reach, nu) == pytest.approx(0.7)
    assert farthest(worst.error) == pytest.approx(worst.attained)
    signs = np.random.default_rng(seed).choice([-1, 1], (100, 4))
    for error in (0.7 * nu, -0.7 * nu, avi.SwitchingError(0.7 * nu * signs, duration=10)):
        assert farthest(error) <= worst.attained + 1e-7 <= worst.bound + 2e-7


def test_a_named_state_is_attacked():
    mdp = avi.MDP([[1, 0], [0.5, 0.5]], [1, 1], 0.5, states=["a", "b"])
    assert avi.worst_errors(mdp, 1, state="b").state == "b"
    # The errors are (5, 8, 9, 8, 5). From state 1 the walk visits s, on average, (6 - s) / 3 times.
    first = avi.worst_errors(avi.examples.random_walk(5), 1, state=1)
    assert first.attained == pytest.approx((25 + 32 + 27 + 16 + 5) / 3 / 5)


@pytest.mark.parametrize(("seed", "gamma"), [(0, 0.5), (1, 0.9), (2, 1)])
def test_the_residual_is_the_attractors_and_a_run_attains_it(seed, gamma):
    mdp = random_model(seed, 1, gamma)
    worst, nu = avi.worst_errors(mdp, 2, "residual"), avi.contraction(mdp).weights[:3]
    drift = gamma * mdp.P.toarray()[:3, :3] - np.eye(3)
    attractor = avi.attractor(avi.AffineMap(drift, 0, avi.Box(-2 * nu, 2 * nu)))
    reach = attractor.support(drift / nu[:, None])
    assert reach.max() * (1 - 1e-3) <= worst.attained <= reach.max() * (1 + 1e-6)
    assert worst.state == reach.argmax()

    steps = int(worst.error.duration.sum() / 1e-3)
    run = avi.approximate_value_iteration(
        mdp, error=worst.error, step_size=1e-3, n_steps=steps, n_paths=1
    )
    residual = (avi.bellman(mdp, run.final[0]) - run.final[0])[:3] / nu
    assert residual[worst.state] == pytest.approx(worst.attained, rel=5e-3)


def test_a_long_ring_attains_the_affine_bound():
    worst = avi.worst_errors(avi.examples.ring(50, 0.8), 1, "residual")
    assert worst.bound == pytest.approx(2.78553, rel=1e-5)
    assert 0.999 * worst.bound < worst.attained < worst.bound


def test_one_state_cannot_exceed_epsilon():
    for gamma in (0, 0.9):
        assert avi.worst_errors(avi.examples.one_state(gamma), 3, "residual").attained == 3
    assert "to 0 in state 0" in repr(avi.worst_errors(avi.examples.one_state(), 0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mdp": None}, "mdp"),
        ({"mdp": avi.examples.stay_or_stop()}, "for ever"),
        ({"epsilon": np.nan}, "epsilon"),
        ({"epsilon": -1}, "epsilon"),
        ({"target": "loss"}, "target"),
        ({"target": "residual"}, "mdp.under"),
        ({"state": "ancient"}, "state"),
        ({"mdp": avi.examples.random_walk(), "state": 0}, "terminal"),
        ({"mdp": avi.examples.ring(40_001, 0.5), "target": "residual"}, "40,000"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        avi.worst_errors(**{"mdp": avi.examples.forest(), "epsilon": 1} | options)
