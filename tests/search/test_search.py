import math

import numpy as np
import pytest

import avi_lib as avi
from avi_lib.search.growth import is_bounded
from avi_lib.search.optimization import maximize, select_local_maxima
from avi_lib.search.rounding import estimate_noise, guard_evaluation, is_true_plateau
from avi_lib.search.scope import format_box
from avi_lib.search.singularities import locate_singularities
from avi_lib.search.slopes import Lipschitz

SCALES = 10.0 ** np.arange(6, 16, 3)


def test_optimizer_follows_a_curved_valley():
    def compute_objective(X):
        return -((1 - X[:, 0]) ** 2) - 10 * (X[:, 1] - X[:, 0] ** 2) ** 2

    X, _ = maximize(compute_objective, np.array([[-1.0, 1]]), np.array(0.3), 500)
    assert X[0] == pytest.approx([1, 1], abs=1e-2)


def test_starting_points_lie_on_different_peaks():
    X = np.linspace(0, 20, 401)[:, None]
    peaks = X[select_local_maxima(X, np.cos(X[:, 0]) - X[:, 0] / 1000, 3), 0]
    assert peaks == pytest.approx([0, 2 * np.pi, 4 * np.pi], abs=0.05)


@pytest.mark.parametrize(
    ("peaks", "expected"),
    [
        (2 - 1 / SCALES, True),
        (1 / SCALES, True),
        (0 * SCALES, True),
        (np.log(SCALES), False),
        (SCALES**0.01, False),
        (np.log(np.log(SCALES)), None),
        (np.array([1, 1e40, np.inf, np.inf]), False),
        (np.array([1, 1, np.nan, np.nan]), None),
    ],
)
def test_growth(peaks, expected):
    assert is_bounded(peaks) is expected


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (np.sin, "regular"),
        (np.abs, "regular"),
        (lambda z: np.tanh(1000 * z), "regular"),
        (lambda z: np.tanh(z + 4).astype(np.float32), "regular"),
        (np.cbrt, "cusp"),
        (lambda z: np.sin(z) + 1e-3 * (z > 0), "jump"),
        (lambda z: 1 / (z + 1e-17), "pole"),
    ],
)
def test_singularities_are_classified_wherever_they_lie(f, expected, offset):
    def evaluate(X):
        return f(X[..., 0] - offset - 0.3137)

    (window,) = locate_singularities(evaluate, np.array([[offset + 0.0]]), np.array([[4.0]]))
    assert window.kind == expected
    assert expected == "regular" or window.centre[0] == pytest.approx(offset + 0.3137, abs=1e-6)


def test_noise_estimate_sees_cancellation_and_ignores_a_jump():
    X = np.array([[0.3]])
    assert 1e-8 < estimate_noise(lambda X: (X[..., 0] + 1e9) - 1e9, X, 1.0) < 1e-6
    assert estimate_noise(lambda X: X[..., 0] + (X[..., 0] > 0.3), X, 1.0) < 1e-14


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda z: np.maximum(z - 0.01, 0) ** 2, True),
        (lambda z: 1 - np.exp(-(z**4)), False),
        (lambda z: np.exp(-1 / z**2), False),
        (lambda z: 5 + z**4, False),
    ],
)
def test_plateau_by_definition_is_told_from_one_by_rounding(f, expected):
    assert is_true_plateau(lambda X: f(X[:, 0]), np.array([1e-5]), np.ones((1, 1))) is expected


def test_guard_loses_only_the_points_that_raise():
    f = guard_evaluation(lambda X: np.array([math.log(x) for x in X[:, 0]]))
    np.testing.assert_array_equal(f(np.array([[1.0], [-1], [1]])), [0, np.nan, 0])


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_steepest_direction_attains_the_operator_norm(p):
    A, norm = np.random.default_rng(0).normal(size=(6, 6)), avi.Norm(p)
    (u,) = Lipschitz(norm, norm).find_direction(A.T[None])
    assert (norm(u), norm(A @ u)) == pytest.approx((1, np.linalg.norm(A, p)))


def test_box_far_from_the_origin_keeps_its_ends_apart():
    assert format_box(np.array([1e6, 0]), np.array([1e6 + 2, 1])) == "[1000000, 1000002] × [0, 1]"
