import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import make_episodic, random_arrays
from sampled_models import awkward, coins

import avi_lib as avi
from avi_lib.theorems import sampling_limit

SHORT = {"n_steps": 30_000, "n_paths": 2}


def test_twins_end_at_the_biased_point_and_their_q_factors_do_not():
    values = avi.check_sampling(coins(2), **SHORT).expect("holds")
    assert avi.max_norm(values.run.final - [7 / 4, 3 / 4]).max() <= values.bound < 1 / 16
    pairs = avi.check_sampling(avi.QFactors(coins(2)), slack=0.1, **SHORT).expect("holds")
    assert avi.max_norm(pairs.run.final - [1.5, 1.5, 0.5, 0.5]).max() <= pairs.bound


def test_samples_with_another_mean_do_not_hold(monkeypatch):
    monkeypatch.setattr(sampling_limit, "Sampling", lambda m: avi.Sampling(2 * m))
    avi.check_sampling(coins(2), **SHORT).expect("inconclusive")


def test_a_wrong_limit_is_refuted(monkeypatch):
    monkeypatch.setattr(avi.MeanOperator, "fixed_point", np.array([1.5, 0.5]))
    monkeypatch.setattr(avi.MeanOperator, "error_bound", 0.0)
    avi.check_sampling(coins(2), **SHORT).expect("refuted")


@given(
    seed=st.integers(0, 10**6),
    m=st.integers(1, 3),
    gamma=st.sampled_from([0, 0.9, 1, None]),
    scale=st.sampled_from([1e-9, 1, 1e9]),
    on_pairs=st.booleans(),
    minimize=st.booleans(),
    first_step=st.sampled_from([1e-6, 1, 5]),
)
def test_true_claims_are_never_refuted(seed, m, gamma, scale, on_pairs, minimize, first_step):
    P, R = random_arrays(seed, 3, 2)
    mdp = awkward(seed, minimize)
    if gamma is not None:
        mdp = make_episodic(P, scale * R, gamma, terminal=[0], minimize=minimize)
    options = {"n_samples": m, "error": 1, "n_paths": 2, "n_steps": 1 + seed % 500, "seed": seed}
    options["step_size"] = first_step * (avi.n + 1) ** -0.6
    verdict = avi.check_sampling(avi.QFactors(mdp) if on_pairs else mdp, 1, **options)
    assert verdict.outcome in ("holds", "inconclusive")


@pytest.mark.parametrize(
    ("mdp", "outcome"),
    [
        (coins(2), "refuted"),
        (coins(1), "holds"),
        (avi.MDP([np.eye(2)] * 2, [1, 0], 0.5), "holds"),
        (
            avi.MDP(np.full((2, 2, 2), 0.5), [[9, 0], [8, 0]], 0.5),
            "inconclusive",
        ),  # one action wins
    ],
)
def test_theorem_2_accepts_samples_only_if_they_are_unbiased(mdp, outcome):
    verdict = avi.check_error_bound(mdp, 1, noise=avi.Sampling(2), n_steps=100, n_paths=2)
    assert verdict.hypotheses[3].outcome == outcome


def test_failed_hypotheses_are_named():
    options = {"n_steps": 100, "n_paths": 1}
    for model in (avi.examples.stay_or_stop(), avi.QFactors(avi.examples.stay_or_stop())):
        avi.check_sampling(model, **options).expect("not applicable", failing="(AV1)")
    avi.check_sampling(coins(2), error=1, **options).expect("not applicable", failing="(AV3)")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": avi.Sampling()}, "pass n_samples"),
        ({"n_samples": 0}, "n_samples"),
        ({"epsilon": -1}, "epsilon"),
        ({"projection": abs}, "no projection"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        avi.check_sampling(coins(2), **options)
