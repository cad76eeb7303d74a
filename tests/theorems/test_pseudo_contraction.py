import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import avi_lib as avi
from avi_lib import n
from avi_lib.simulation import recursion


def check(operator=lambda v: v[::-1] / 2, fixed_point=0, gamma=0.5, **changes):
    usual = {"tolerance": 0.1, "start": [1, 2], "n_steps": 500, "n_paths": 1, "vectorized": True}
    return avi.check_pseudo_contraction(operator, fixed_point, gamma, **usual | changes)


def test_envelope_is_attained_without_noise():
    verdict = check(start=[1, 1], step_size=2 / (n + 2) ** 2, n_steps=300)
    k = np.arange(1, 301)
    exact = (k + 2) / (2 * k + 2)
    assert verdict.series["envelope"][0] == pytest.approx(exact[0])
    assert verdict.series["envelope"] == pytest.approx(verdict.series["distance"])
    assert verdict.run.final == pytest.approx(exact[-1])


def test_envelope_of_pure_noise_is_the_distance():
    verdict = check(lambda v: 0 * v, gamma=0, start=[0, 0], noise=avi.GaussianNoise(1), n_paths=3)
    assert verdict.series["envelope"] == pytest.approx(verdict.series["distance"], rel=1e-6)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.floats(0, 0.9), st.sampled_from([1e-6, 1.0, 1e6]))
def test_no_pseudo_contraction_leaves_its_envelope(seed, gamma, scale):
    rng = np.random.default_rng(seed)
    centre, nu = scale * rng.normal(size=(3, 1)), rng.uniform(0.1, 10, (3, 1))

    def adversary(v, step):
        radius = gamma * np.abs((v - centre) / nu).max(axis=0)
        return centre + nu * radius * np.sign(step.rng.normal(0.5, size=v.shape))

    verdict = check(
        adversary,
        centre[:, 0],
        gamma,
        weights=nu[:, 0],
        tolerance=1e3 * scale,
        start=[0, 0, 0],
        step_size=[3 / (n + 1), n % 2 / (n + 1), 1 / (n + 1)],
        noise=avi.BoundedNoise(scale),
        n_paths=4,
        seed=seed,
    )
    assert {each.outcome for each in verdict.hypotheses} == {"holds"}
    assert (verdict.series["distance"] <= verdict.series["envelope"]).all()
    assert verdict.outcome == "holds" or "too short" in verdict.detail


def test_a_wrong_update_is_refuted(monkeypatch):
    update = recursion.update

    def drifting(tape, k):
        update(tape, k)
        tape.J[k + 1] += 1e-6

    monkeypatch.setattr(recursion, "update", drifting)
    assert "path 0" in check(start=[1, 1]).expect("refuted").witness


@pytest.mark.parametrize(
    ("changes", "failing"),
    [
        ({"step_size": [1 / (n + 1), 0]}, "Assumption 1"),
        ({"noise": lambda v, step: step.TJ}, "Assumption 2"),
        ({"gamma": 0.499}, "Assumption 3"),
        ({"fixed_point": 1e-3}, "Assumption 3"),
        ({"weights": [1, 2]}, "Assumption 3"),
        ({"operator": lambda v, step: v * (0.5 + 0.1 * (step.n == 77))}, "Assumption 3"),
        ({"error": 0.01}, "Assumption 4"),
        ({"error": 0.01, "theta": 1 / (n + 1)}, "Assumption 4"),
        ({"theta": n % 2}, "Assumption 4"),
        ({"gamma": 1}, "γ < 1"),
    ],
)
def test_the_failing_assumption_is_named(changes, failing):
    check(**changes).expect("not applicable", failing=failing)


@pytest.mark.parametrize(
    "changes",
    [
        {"n_steps": 3},
        {"step_size": lambda k: 5 / (k + 10)},
        {"theta": sympy.sin(n) ** 2 / (n + 1)},
        {"step_size": 1e6 / (n + 1)},  # overflows
        {"operator": lambda v: v * np.nan},
    ],
)
def test_doubt_is_inconclusive(changes):
    check(**changes).expect("inconclusive")


def test_threads_do_not_change_a_model_s_verdict():
    forest = avi.examples.forest(0.5)
    options = {"start": 0, "noise": avi.GaussianNoise(0.01), "n_paths": 40, "vectorized": False}
    one, two = (check(forest, avi.solve(forest).values, n_threads=k, **options) for k in (1, 2))
    assert one.expect("holds").bound == two.bound


@pytest.mark.parametrize(
    "changes",
    [
        {"gamma": -1},
        {"tolerance": 0},
        {"fixed_point": [0, 0, 0]},
        {"weights": [1, 0]},
        {"theta": 1 / n},
        {"theta": sympy.Symbol("k")},
        {"theta": lambda k: 1 / k},
        {"projection": abs},
    ],
)
def test_bad_input_is_named(changes):
    with pytest.raises((TypeError, ValueError), match=next(iter(changes))):
        check(**changes)
