import numpy as np
import pytest

import avi_lib as avi
from avi_lib import n
from avi_lib.theorems import noise_sum


def check(radius=100, **changes):
    usual = {"noise": avi.GaussianNoise([1, 2]), "n_steps": 3001, "n_paths": 200}
    return avi.check_noise_sum(avi.examples.two_state_chain(), radius, **usual | changes)


def test_count_agrees_with_a_direct_sum():
    kicks = np.zeros((200, 3001, 2))

    def keep(block):
        kicks[np.ix_(block.paths, block.n)] = block.size * block.noise

    verdict = check(observers=[keep]).expect("holds")
    late = kicks[:, 1500:]
    reach = 2 * np.sqrt((late**2).sum() / 200)
    moves = np.linalg.norm(late.cumsum(axis=1), axis=2).max(axis=1)
    assert verdict.measured == (moves > reach).sum() > 0


def test_a_bias_that_escapes_the_probes_fails_the_conclusion_but_refutes_no_theorem(monkeypatch):
    monkeypatch.setattr(noise_sum.NoiseCondition, "check", lambda *_: avi.check_av4(1 / (n + 1)))
    verdict = check(noise=avi.RandomError(1, centre=0.2)).expect("inconclusive")
    assert verdict.measured > verdict.bound


def test_an_excursion_of_one_step_is_seen():
    jump = {"error": lambda J, step: (step.n == 20) * 50.0, "n_steps": 3000, "n_paths": 1}
    check(10, noise=None, **jump).expect("not applicable", failing="Bounded iterates")


def test_the_edge_of_the_ball_counts_as_inside():
    def onto_circle(J):
        return J / np.linalg.norm(J, axis=0)

    check(1, projection=onto_circle, vectorized=True, n_steps=300).expect("holds")


@pytest.mark.parametrize(
    "changes", [{"n_paths": 9}, {"step_size": 10 / (n + 10**5)}, {"n_steps": 1}]
)
def test_too_little_is_inconclusive(changes):
    check(**changes).expect("inconclusive")


def test_ten_paths_are_enough():
    check(n_paths=10).expect("holds")


@pytest.mark.parametrize("radius", [0, np.inf, "1"])
def test_bad_radius_is_named(radius):
    with pytest.raises((TypeError, ValueError), match="radius"):
        check(radius)
