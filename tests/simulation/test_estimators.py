import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, SGDRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import avi_lib as avi

FOREST, X = avi.examples.forest(), [0, 1, 2]


def run(A, **options):
    options = {"n_steps": 4, "n_paths": 2} | options
    return avi.approximate_value_iteration(FOREST, approximation=A, **options)


def spy():
    """An estimator that logs its mini-batches, and predicts how many it has had."""
    log = []

    class Spy(BaseEstimator):
        def partial_fit(self, features, labels):
            log.append((features[:, 0].astype(int), labels))
            self.calls_ = getattr(self, "calls_", 0) + 1

        def predict(self, features):
            return np.full(len(features), self.calls_)

    return Spy(), log


@pytest.mark.parametrize("weights", [1, [1, 2, 5], [3, 3, 0]])
def test_linear_regression_is_least_squares(weights):
    expected = run(avi.LeastSquares(np.vander(X, 2), weights)).final
    assert run(avi.Regressor(LinearRegression(), X, weights)).final == pytest.approx(expected)


def test_states_of_weight_zero_are_left_out():
    assert avi.Regressor(KNeighborsRegressor(1), X, [1, 1, 0])([5, 6, 7]).tolist() == [5, 6, 6]


@pytest.mark.parametrize(
    ("fit", "estimator"),
    [
        (avi.Regressor, make_pipeline(RBFSampler(n_components=2, random_state=1), Ridge())),
        (avi.ReplayNetwork, MLPRegressor(hidden_layer_sizes=(3,), random_state=1)),
    ],
)
def test_each_path_has_its_own_clone_seeded_from_the_run(fit, estimator):
    A, before = fit(estimator, X), repr(estimator)
    first = run(A)
    A(np.ones(3), avi.Step(0, 0, 1, None, np.random.default_rng(5)))  # leaves no trace on a run
    assert (run(A).final == first.final).all()
    assert not np.allclose(*first.final)
    assert not np.allclose(run(A, seed=1).final, first.final)
    assert repr(estimator) == before
    assert not hasattr(estimator, "n_features_in_")


def test_network_takes_one_step_a_call_on_current_labels():
    estimator, log = spy()
    result = run(avi.ReplayNetwork(estimator, X, scale=10, batch_size=5))
    TJ = avi.bellman(FOREST, result.iterates[:, :-1])
    assert np.allclose(TJ + result.errors, 10 * np.arange(1, 5)[:, None])
    for (batch, labels), values in zip(log, TJ.reshape(-1, 3), strict=True):
        assert labels.shape == (5,)
        assert labels == pytest.approx(values[batch] / 10)


def test_buffer_replays_the_latest_states_and_no_others():
    estimator, log = spy()
    A = avi.ReplayNetwork(estimator, np.arange(10**5), arrivals=1, capacity=3, batch_size=200)
    step = avi.Step(0, 0, 1, None, np.random.default_rng(0))
    for _ in range(8):
        A(np.zeros(10**5), step)
    arrived = []
    for batch, _ in log:
        (new,) = set(batch) - set(arrived)
        arrived.append(new)
        assert set(batch) == set(arrived[-3:])


def test_states_arrive_in_proportion_to_their_weights():
    estimator, log = spy()
    A = avi.ReplayNetwork(estimator, X, [0, 1, 3], arrivals=1, capacity=1, batch_size=1)
    run(A, n_steps=1000, n_paths=1)
    counts = np.bincount([batch[0] for batch, _ in log])
    low, high = stats.binom(1000, 0.25).interval(1 - 1e-6)
    assert counts[0] == 0
    assert low <= counts[1] <= high


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: avi.Regressor(Ridge, X), TypeError, "the class Ridge"),
        (lambda: avi.Regressor(X, Ridge()), TypeError, "estimator must be"),
        (lambda: avi.Regressor(LogisticRegression(), X), TypeError, "is a classifier"),
        (lambda: avi.Regressor(KNeighborsRegressor(), X, [1, 2, 3]), TypeError, "sample_weight"),
        (lambda: avi.ReplayNetwork(Ridge(), X), TypeError, "partial_fit"),
        (lambda: avi.ReplayNetwork(SGDRegressor(), X, scale=0), ValueError, "scale"),
        (lambda: avi.ReplayNetwork(SGDRegressor(), X, capacity=2), ValueError, "capacity"),
        (lambda: run(avi.Regressor(Ridge(), [0, 1])), avi.CallbackError, "describes 2 states"),
        (lambda: run(avi.Regressor(Ridge(), X), vectorized=True), avi.CallbackError, "vectorized"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_library_loads_without_scikit_learn():
    code = "import sys; sys.modules['sklearn'] = None; import avi_lib; print(avi_lib.Regressor)"
    assert "Regressor" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_pipeline_hands_the_weights_to_its_last_step():
    features, weights, y = [[1, 0], [1, 1], [1, 3]], [1, 2, 9], [0, 5, 1]
    pipeline = make_pipeline(StandardScaler(), make_pipeline(LinearRegression()))
    expected = avi.LeastSquares(scipy.sparse.csr_array(features), weights)(y)
    np.testing.assert_allclose(avi.Regressor(pipeline, features, weights)(y), expected)
