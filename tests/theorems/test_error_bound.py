import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import random_arrays, watched

import avi_lib as avi
from avi_lib.theorems import trial

HALF = avi.examples.one_state(0.5)
SHORT = {"n_steps": 3000, "n_paths": 4}


def test_envelope_matches_a_plain_loop():
    walk = avi.examples.random_walk()
    nu, alpha = np.array([1, 5, 8, 9, 8, 5, 1]), 8 / 9
    options = {"error": avi.RandomError(1), "noise": avi.GrowingNoise(1), "start": 3}
    options |= {"n_steps": 200, "n_paths": 5, "step_size": 3 / (avi.n + 1)}
    _, seen = watched(walk, **options)
    optimum = np.array([0, 1, 2, 3, 4, 5, 0]) / 6
    W, b, envelope = 0 * seen.J[:, 0], avi.max_norm(seen.J[:, 0] - optimum, nu), []
    for n, a in enumerate(seen.size[:, 0]):
        push = alpha * avi.max_norm(W, nu) + avi.max_norm(seen.error[:, n], nu)
        b, W = (abs(1 - a) + alpha * a) * b + a * push, W + a * (seen.noise[:, n] - W)
        envelope.append((b + avi.max_norm(W, nu)).max())
    series = avi.check_error_bound(walk, 1, **options).series
    assert_allclose(series["envelope"], envelope)
    assert_allclose(series["distance"], avi.max_norm(seen.J_next - optimum, nu).max(axis=0))
    assert_allclose(series["residual"], avi.max_norm(seen.TJ - seen.J, nu).max(axis=0))


@given(
    seed=st.integers(0, 10**6),
    S=st.integers(1, 9),
    gamma=st.sampled_from([0, 0.5, 0.99]),
    scale=st.sampled_from([1e-9, 1, 1e9]),
    error=st.sampled_from([0, 1, -1]),
    sd=st.sampled_from([0, 1]),
    first_step=st.sampled_from([1e-6, 1, 5]),
)
def test_true_claims_are_never_refuted(seed, S, gamma, scale, error, sd, first_step):
    P, R = random_arrays(seed, S, 2)
    options = {"error": error, "noise": avi.GaussianNoise(sd), "n_paths": 3, "seed": seed}
    options |= {"step_size": first_step * (avi.n + 1) ** -0.6, "n_steps": 1 + seed % 2000}
    for check in (avi.check_error_bound, avi.check_residual_bound):
        verdict = check(avi.MDP(P, scale * R, gamma), 1, **options)
        assert verdict.outcome in ("holds", "inconclusive")


def test_a_wrong_optimum_is_caught_at_its_first_step(monkeypatch):
    wrong = dataclasses.replace(avi.solve(HALF), values=np.array([-1e-6]))
    monkeypatch.setattr(trial, "solve", lambda mdp: wrong)
    verdict = avi.check_error_bound(HALF, 1, error=1, start=-1e-6, n_records=2, **SHORT)
    assert verdict.expect("refuted").witness.endswith("n = 1")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"n_steps": 20}, "needs 10"),
        ({"noise": avi.GaussianNoise(50)}, "allowance"),
        ({"step_size": 1e6 / (avi.n + 1)}, "not finite"),
        ({"error": lambda J: np.nan}, "not finite"),
    ],
)
def test_run_that_cannot_tell_is_inconclusive(options, reason):
    verdict = avi.check_error_bound(HALF, 1, **SHORT | {"error": 1} | options)
    assert reason in verdict.expect("inconclusive").detail


def test_a_radius_one_percent_too_small_is_refuted(monkeypatch):
    monkeypatch.setattr(trial, "error_radius", lambda epsilon, alpha: 1.98)
    avi.check_error_bound(HALF, 1, error=1, **SHORT).expect("refuted")


def test_zero_error_needs_its_own_slack():
    avi.check_error_bound(HALF, 0, start=1, **SHORT).expect("inconclusive")
    avi.check_error_bound(HALF, 0, start=1, slack=1e-6, **SHORT).expect("holds")


def test_user_observers_still_run():
    seen = []
    avi.check_error_bound(HALF, 1, observers=[lambda block: seen.append(block.J.size)], **SHORT)
    assert sum(seen) == 4 * 3000
