import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import random_arrays, watched

import avi_lib as avi
from avi_lib.theorems import p_norm_bound

CHAIN = avi.examples.two_state_chain(0.5)
SKEWED = {"weights": [0.99, 0.01], "n_steps": 3000, "n_paths": 2}
SMALL = "(AV3) in the p-norm"


def test_constant_pairs_each_weight_with_its_own_state():
    assert avi.norm_constant(2, [1 / 4, 1 / 16], [1, 4]) == 2
    assert avi.norm_constant(2, [1 / 4, 1 / 16], [4, 1]) == 4
    assert avi.norm_constant(1, 1 / 8, [2, 4]) == 4


def test_well_sampled_state_inherits_the_error_and_the_radius_is_attained():
    verdict = avi.check_p_norm_bound(CHAIN, 1, error=[0, 10], **SKEWED).expect("holds")
    assert_allclose(verdict.run.final, [[10, 20]] * 2)
    assert_allclose(verdict.bound, 20)


def test_a_constant_one_percent_too_small_does_not_hold(monkeypatch):
    monkeypatch.setattr(p_norm_bound, "norm_constant", lambda *_: 9.9)
    avi.check_p_norm_bound(CHAIN, 1, error=[0, 10], slack=0.1, **SKEWED).expect("inconclusive")


@pytest.mark.parametrize(
    ("error", "norm"),
    [
        (None, 0),
        (3, 3),
        (avi.SwitchingError([[1, 0], [0, -20]], 1), 2),  # never in both states at once
        (avi.RandomError([0, 5], centre=[0, -15]), 2),
        (avi.GaussianNoise([0, 1]), np.inf),
        (lambda J: np.array([0, 20.0]), 2),
    ],
)
def test_errors_are_measured_in_the_p_norm(error, norm):
    verdict = avi.check_p_norm_bound(CHAIN, 1.9, error=error, **SKEWED)
    assert_allclose(verdict.hypotheses[2].measured, norm)
    assert verdict.failing == [SMALL] * (norm > 1.9)


def test_one_large_error_on_one_path_is_seen():
    def error(J, step):
        return np.array([0, 50.0]) * (step.n == 2990 and J[0] > 0)

    start = [[-1, -1], [1, 1]]
    verdict = avi.check_p_norm_bound(CHAIN, 1, error=error, start=start, n_records=2, **SKEWED)
    assert_allclose(verdict.expect("inconclusive").hypotheses[2].measured, 5)


def test_measured_norm_matches_a_plain_observer():
    options = {"approximation": np.sin, "noise": avi.GaussianNoise(1), "n_steps": 300, "n_paths": 3}
    run, seen = watched(CHAIN, **options)
    sizes = (np.abs(seen.error) ** 3 @ [0.2, 0.8]) ** (1 / 3)
    verdict = avi.check_p_norm_bound(CHAIN, 1, weights=[0.2, 0.8], p=3, **options)
    assert_allclose(verdict.hypotheses[2].measured, sizes[:, run.times[1:] > seen.t[-1] / 2].max())


def test_only_a_terminal_state_may_go_unsampled():
    options = {"error": 0.1, "n_steps": 30_000, "n_paths": 1}
    walk = avi.examples.random_walk(3)
    avi.check_p_norm_bound(walk, 1, weights=[0, 1, 1, 1, 0], **options).expect("holds")
    blind = avi.check_p_norm_bound(walk, 1, weights=[1, 1, 0, 1, 1], **options)
    blind.expect("not applicable", failing="min ω > 0")


@given(seed=st.integers(0, 10**6), A=st.integers(1, 3), p=st.sampled_from([1, 2, 3.5]))
def test_modulus_bounds_every_stretch(seed, A, p):
    rng, mdp = np.random.default_rng(seed), avi.MDP(*random_arrays(seed, 4, A, 2), 0.9)
    omega, (J, K) = rng.random(4) + 0.01, rng.standard_cauchy((2, 200, 4))
    after = avi.p_norm(avi.bellman(mdp, J) - avi.bellman(mdp, K), p, omega)
    assert (after <= avi.p_norm_modulus(mdp, p, omega) * avi.p_norm(J - K, p, omega) + 1e-9).all()


def test_modulus_in_closed_form():
    assert_allclose(avi.p_norm_modulus(CHAIN, 2, [0.99, 0.01]), 5)
    assert_allclose(avi.p_norm_modulus(avi.examples.ring(4, 0.75), 3, 1), 0.75)
    either = avi.MDP([np.eye(2)] * 2, [0, 0], 0.5)  # each state can choose either successor
    assert_allclose(avi.p_norm_modulus(either, 1, 1), 1)
    assert_allclose(avi.p_norm_modulus(avi.examples.random_walk(2), 1, [0, 1, 1, 0]), 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, -1]}, r"weights\[1\]"),
        ({"weights": [1, 1, 1]}, "weights has shape"),
        ({"weights": 0}, "weights must be positive"),
        ({"weights": 1, "p": 0.5}, "p is 0.5"),
        ({"weights": 1, "slack": -1}, "slack"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        avi.check_p_norm_bound(CHAIN, 1, **options)


def test_bad_weights_of_the_constants_are_named():
    with pytest.raises(ValueError, match="nu must"):
        avi.norm_constant(2, [1, 1], [1, 1, 1])
    for constant in (avi.norm_constant, lambda *given: avi.p_norm_modulus(CHAIN, *given)):
        with pytest.raises(ValueError, match=r"weights\[1\] is 0"):
            constant(2, [1, 0])
