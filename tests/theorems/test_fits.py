import doctest
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import avi_lib as avi
from avi_lib.theorems.measured_errors import trivial_bound

FOREST, LINE = avi.examples.forest(), avi.LeastSquares([1, 2])


def random_model(seed):
    """Five states and an end, with rewards or costs, discounted or not."""
    rng = np.random.default_rng(seed)
    available = (rng.random((6, 3)) < 0.7) | (np.arange(3) == 1)
    P, R = rng.dirichlet(np.ones(6), (6, 3)), rng.normal(size=(6, 3))
    R[5] = 0
    options = {"available": available, "terminal": [5], "minimize": rng.random() < 0.5}
    return avi.MDP(P, R, rng.choice([0.5, 0.9, 1]), **options), rng


def test_constant_error_attains_the_measured_bound():
    verdict = avi.check_fit(FOREST, approximation=lambda y: y + 0.5).expect("holds")
    found = verdict.epsilon, verdict.measured, verdict.bound, verdict.trivial
    assert found == pytest.approx((0.5, 5, 5, 20))
    assert verdict.informative


def test_large_errors_are_no_better_than_the_trivial_bound():
    verdict = avi.check_fit(FOREST, error=3).expect("holds")
    assert not verdict.informative
    assert "no better" in verdict.detail


def test_only_late_errors_count_and_in_the_weighted_norm():
    walk = avi.examples.random_walk(3)  # the middle state has weight 4
    verdict = avi.check_fit(walk, error=lambda J, step: np.eye(5)[2] * (1 + 9 * (step.n < 20)))
    assert verdict.expect("holds").epsilon == pytest.approx(1 / 4)


@pytest.mark.parametrize("gamma", [0, 0.5, 0.99])
def test_defaults_settle_with_an_exact_fit(gamma):
    verdict = avi.check_fit(avi.examples.forest(gamma), approximation=avi.LeastSquares(np.eye(3)))
    assert verdict.informative


@pytest.mark.parametrize("gamma", [0.83334, 0.84, 0.9])
def test_even_slow_divergence_is_noticed(gamma):
    verdict = avi.check_fit(avi.examples.two_state_chain(gamma), approximation=LINE, start=[1, 2])
    assert "still growing" in verdict.expect("inconclusive").hypotheses[1].detail
    assert not verdict.informative


@pytest.mark.parametrize(
    "options",
    [
        {"error": lambda J: 1, "n_steps": 3},
        {"error": lambda J, step: 1 + 9 * (step.n == 900)},
        {"approximation": lambda y: 10 * y},
    ],
)
def test_short_runs_late_jumps_and_overflow_are_inconclusive(options):
    assert avi.check_fit(FOREST, **options).hypotheses[1].outcome == "inconclusive"


def test_checks_name_a_failing_hypothesis():
    improper = avi.examples.stay_or_stop()
    avi.check_fit(improper, error=2).expect("not applicable", failing="(AV1)")
    avi.check_fit(FOREST, error=1, step_size=1).expect("not applicable", failing="(AV4)")
    avi.check_stable_fit(improper, LINE).expect("not applicable", failing="(AV1)")
    avi.check_greedy_loss(improper, 0).expect("not applicable", failing="(AV1)")


@given(st.integers(0, 2**32))
def test_optimal_values_span_no_more_than_twice_the_trivial_bound(seed):
    mdp, _ = random_model(seed)
    certificate = avi.contraction(mdp)
    levels = (avi.solve(mdp).values / certificate.weights)[:5]
    assert np.ptp(levels) <= 2 * trivial_bound(mdp, certificate) + 1e-8


@pytest.mark.parametrize(("minimize", "values"), [(False, [4, 6]), (True, [2, -5])])
def test_trivial_bound_is_attained_by_separate_states(minimize, values):
    P = [[[1, 0, 0], [1, 0, 0]], [[0, 1, 0], [0, 0, 1]], [[0, 0, 1], [0, 0, 1]]]
    mdp = avi.MDP(P, [[1, 2], [3, -5], [0, 0]], 0.5, terminal=[2], minimize=minimize)
    assert avi.solve(mdp).values[:2] == pytest.approx(values)
    assert trivial_bound(mdp, avi.contraction(mdp)) == pytest.approx(np.ptp(values) / 2)


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_stretch_is_the_matrix_norm_and_the_bound_holds(seed):
    mdp, rng = random_model(seed)
    nu, alpha = avi.contraction(mdp)
    for A in avi.Aggregation(rng.integers(3, size=6)), avi.LeastSquares(rng.normal(size=(6, 2))):
        beta = alpha * np.linalg.norm((A(np.diag(nu)) / nu[:, None])[:5, :5], np.inf)
        verdict = avi.check_stable_fit(mdp, A).expect("holds" if beta < 1 else "not applicable")
        assert verdict.hypotheses[1].measured == pytest.approx(beta)


def test_stable_fit_bound_is_attained():
    verdict = avi.check_stable_fit(avi.examples.one_state(0.5, reward=1), lambda y: 1.5 * y)
    assert (verdict.expect("holds").measured, verdict.bound) == pytest.approx((4, 4))


def test_stable_fit_with_no_error_and_with_random_features():
    avi.check_stable_fit(FOREST, avi.LeastSquares(np.eye(3))).expect("holds")
    random = avi.Regressor(make_pipeline(RBFSampler(), Ridge()), [0, 1, 2])
    avi.check_stable_fit(avi.examples.forest(0.1), random).expect("holds")


@pytest.mark.parametrize("A", [np.floor, np.abs, lambda y: y.clip(-1e4, 1e4), lambda y: y + 1])
def test_fits_that_are_not_linear_are_inconclusive(A):
    avi.check_stable_fit(FOREST, A).expect("inconclusive")


def test_the_edge_of_the_condition_is_inconclusive():
    avi.check_stable_fit(avi.examples.two_state_chain(5 / 6), LINE).expect("inconclusive")


@given(st.integers(0, 2**32))
def test_greedy_loss_holds_on_random_models(seed):
    mdp, rng = random_model(seed)
    J = avi.solve(mdp).values + rng.normal(size=6) * rng.choice([0, 0.1, 10])
    avi.check_greedy_loss(mdp, J).expect("holds")


@pytest.mark.parametrize("gamma", [0.25, 0.5, 0.875])
def test_greedy_loss_is_tight(gamma):
    P = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    verdict = avi.check_greedy_loss(
        avi.MDP(P, [[2 * gamma, 0], [0, 0]], gamma, minimize=True), [-1, 1]
    )
    assert (verdict.expect("holds").measured, verdict.bound) == pytest.approx(
        [2 * gamma / (1 - gamma)] * 2
    )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: avi.check_fit(FOREST, slack=-1), ValueError, "slack"),
        (lambda: avi.check_fit("forest"), TypeError, "mdp"),
        (lambda: avi.check_stable_fit(FOREST, Ridge()), TypeError, "approximation"),
        (lambda: avi.check_stable_fit(FOREST, np.mean), ValueError, "approximation returned"),
        (lambda: avi.check_greedy_loss(FOREST, [1, 2]), ValueError, "J has shape"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_example_on_the_api_page_runs():
    path = Path(__file__).parents[2] / "book/appendices/api-approximation.md"
    result = doctest.testfile(str(path), module_relative=False, encoding="utf-8")
    assert result.attempted
    assert not result.failed
