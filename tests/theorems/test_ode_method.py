import numpy as np
import pytest
import scipy.sparse as sp

import avi_lib as avi
from avi_lib.models.learning_examples import baird
from avi_lib.theorems.ode_method import ODE_METHOD, check_hurwitz, check_limit, check_mixing

COIN, SWAP = np.full((2, 2), 0.5), [[0, 1], [1, 0]]
QUICK = {"n_steps": 20_000, "n_paths": 8}


@pytest.mark.parametrize("stay", [0, 0.2, 0.5, 0.99])
def test_long_run_variance_of_a_sticky_sign(stay):
    field = avi.mean_field([[stay, 1 - stay], [1 - stay, stay]], [-1, -1], [-1, 1])
    assert field.noise()[0, 0] == pytest.approx(stay / (1 - stay))


def test_episodic_td_agrees_with_its_chain_of_transitions():
    walk, X = avi.examples.random_walk(4), np.random.default_rng(0).normal(size=(6, 2))
    s, p, to, r, ends = walk.outcomes
    P = p * (s == np.where(ends, 3, to)[:, None])
    A = X[s, :, None] * (~ends[:, None] * X[to] - X[s])[:, None, :]
    ours, written_out = avi.td_mean_field(walk, X), avi.mean_field(P, A, r[:, None] * X[s])
    np.testing.assert_allclose(ours.A, written_out.A)
    np.testing.assert_allclose(ours.b, written_out.b)
    np.testing.assert_allclose(ours.noise(), written_out.noise())
    assert pytest.approx(written_out.K) == ours.K


def test_several_classes_are_weighted_by_their_chances():
    P = [[0.5, 0.1, 0.4, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    np.testing.assert_allclose(avi.mean_field(P, [-1] * 4, [0] * 4, initial=0).d, [0, 0.2, 0.8, 0])


@pytest.mark.parametrize("shuffled", [False, True])
def test_stationary_distribution_of_a_large_chain(shuffled):
    """A walk on a graph is at each vertex in proportion to the weight of its edges."""
    S, rng = 2000, np.random.default_rng(0)
    heads = [np.roll(np.arange(S), 1), rng.permutation(S) if shuffled else np.arange(S)]
    W = sum(sp.csr_array((1 + rng.random(S), (np.arange(S), head))) for head in heads)
    degree = (W + W.T).sum(axis=1)
    field = avi.mean_field((W + W.T) / degree[:, None], -np.ones(S), np.zeros(S))
    np.testing.assert_allclose(field.d, degree / degree.sum(), rtol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_mixing_constants_bound_every_start(seed):
    rng = np.random.default_rng(seed)
    P, b = 0.1 * rng.dirichlet([0.3] * 5, 5) + 0.9 * np.eye(5), rng.normal(size=5)
    field = avi.mean_field(P, -np.ones(5), b)
    C, rho = field.mixing()
    for t in range(0, 300, 7):
        assert np.abs(np.linalg.matrix_power(P, t) @ b - field.b).max() <= C * rho**t


@pytest.mark.parametrize(
    ("P", "A", "b", "outcome"),
    [
        (SWAP, [-1, -1], [0, 1], "refuted"),
        (SWAP, [-1, -2], [0, 0], "refuted"),
        (SWAP, [-1, -1], [1, 1], "holds"),
        (np.eye(2), [-1, -1], [1, 1], "holds"),
        (np.eye(2), [-1, -1], [1, 1 + 1e-7], "refuted"),
        (np.eye(2), [-1, -1], [1, 1 + 1e-12], "inconclusive"),
        ([[0, 1], [0, 1]], [5, -1], [0, 1], "holds"),
    ],
)
def test_mixing_is_about_the_means_and_not_the_chain(P, A, b, outcome):
    check_mixing(avi.mean_field(P, A, b)).expect(outcome)


@pytest.mark.parametrize(
    ("A", "outcome"),
    [
        ([[-1, 4], [0, -1]], "holds"),
        ([[-1e-20, 0], [0, -1e-20]], "holds"),
        ([[0, 1], [-1, 0]], "refuted"),
        ([[0, np.pi], [-np.pi, 0]], "inconclusive"),
        ([[-1, 0], [0, 0.01]], "refuted"),
    ],
)
def test_stability(A, outcome):
    check_hurwitz(avi.mean_field([[1]], [A], [[0, 0]])).expect(outcome)


def test_bairds_model_has_two_unstable_modes_and_the_fixed_point_zero():
    field = avi.td_mean_field(*baird())
    assert np.sort(np.linalg.eigvals(field.A).real)[-2:] == pytest.approx([0.022178, 0.23925], 1e-4)
    assert not field.fixed_point.any()


def test_singular_mean_field_has_no_fixed_point():
    with pytest.raises(ValueError, match="singular"):
        _ = avi.mean_field(COIN, [-1, 1], [1, 1]).fixed_point


def test_features_in_very_different_units_are_not_called_dependent():
    coin = avi.MDP(COIN, [1, 0], 0.5)
    check_hurwitz(avi.td_mean_field(coin, [[1, 0], [0, 1e-20]])).expect("holds")
    check_hurwitz(avi.td_mean_field(coin, [[1, 0], [2, 0]])).expect("refuted")


def test_a_run_without_noise_holds():
    avi.check_ode_method(COIN, [-1, -3], [1, 3], **QUICK).expect("holds")


def test_short_noisy_or_overflowing_runs_are_inconclusive():
    avi.check_ode_method(COIN, [-0.01] * 2, [1, 1], **QUICK).expect("inconclusive")
    avi.check_ode_method(COIN, [-1, -1], [-99, 101], **QUICK).expect("inconclusive")
    huge = 1e5 / (avi.n + 1)
    avi.check_ode_method(COIN, [-1, -1], [1, 2], step_size=huge, **QUICK).expect("inconclusive")


def test_a_run_that_ends_elsewhere_does_not_hold():
    def wrong(**options):
        return avi.linear_stochastic_approximation(COIN, [-1, -1], [1.3, 2.3], **options)

    field = avi.mean_field(COIN, [-1, -1], [1, 2])
    assert "does not fit" in check_limit(ODE_METHOD, field, wrong, None, **QUICK).detail
