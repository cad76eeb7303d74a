import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import make_episodic, random_arrays
from sampled_models import awkward, coins

import avi_lib as avi


def enumerated(mdp, J, m):
    """E max, over every ordered list of draws for all the actions of a state together."""
    mean = np.zeros(mdp.n_states)
    for s in np.flatnonzero(~mdp.terminal):
        lotteries = []
        for a in np.flatnonzero(mdp.available[s]):
            _, p, to, reward, ends = mdp.outcomes.select(mdp.outcomes.pair == s * mdp.n_actions + a)
            worth = reward + mdp.gamma * np.where(ends, 0, J[to])
            draws = np.array(list(itertools.product(range(len(p)), repeat=m)))
            lotteries.append(zip(p[draws].prod(axis=1), worth[draws].mean(axis=1), strict=True))
        for results in itertools.product(*lotteries):
            chances, values = zip(*results, strict=True)
            mean[s] += np.prod(chances) * (min if mdp.minimize else max)(values)
    return mean


@given(seed=st.integers(0, 10**6), m=st.integers(1, 2), minimize=st.booleans())
def test_operator_matches_enumeration(seed, m, minimize):
    mdp = awkward(seed, minimize=minimize)
    J = np.random.default_rng(seed).integers(-2, 3, size=(2, mdp.n_states))  # with ties
    expected = [enumerated(mdp, each, m) for each in J]
    assert_allclose(avi.MeanOperator(mdp, m)(J), expected, atol=1e-12)


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("gamma", [0, 0.9, 1])
def test_fixed_point_is_fixed_and_flatters_the_optimum(gamma, minimize):
    P, R = random_arrays(3, 4, 2)
    mdp = make_episodic(P, R, gamma, terminal=[0], minimize=minimize)
    mean = avi.MeanOperator(mdp)
    assert_allclose(enumerated(mdp, mean.fixed_point, 1), mean.fixed_point, atol=1e-8)
    assert (mdp.sign * (mean.fixed_point - avi.solve(mdp).values) >= -1e-8).all()
    (nu, alpha), (J, K) = mean.contraction, np.random.default_rng(0).normal(size=(2, 500, 4))
    assert (avi.max_norm(mean(J) - mean(K), nu) <= alpha * avi.max_norm(J - K, nu) + 1e-12).all()


@pytest.mark.parametrize("k", [1, 2, 3, 10])
def test_coins_in_closed_form(k):
    mean = avi.MeanOperator(coins(k))
    assert avi.max_norm(mean.fixed_point - [2 - 2.0**-k, 1 - 2.0**-k]) <= mean.error_bound < 1e-8


def test_twins_rest_with_a_residual_of_one_eighth():
    J = avi.MeanOperator(coins(2)).fixed_point
    assert_allclose(avi.bellman(coins(2), J) - J, -1 / 8)


def test_many_samples_in_closed_form():
    bias = avi.MeanOperator(coins(2), 1000).fixed_point[1] - 1 / 2
    assert_allclose(bias, math.comb(2000, 1000) / 2**2001, rtol=1e-6)


def test_shortest_path_has_weights_of_its_own():
    mean = avi.MeanOperator(avi.MDP(np.full((2, 3, 2), 0.5), [1, 0], 1, terminal=[1]))
    assert_allclose([*mean.contraction.weights, mean.contraction.modulus], [8, 1, 7 / 8])


def test_model_that_has_already_ended():
    mean = avi.MeanOperator(avi.MDP([[1]], [0], 1))
    assert mean.fixed_point.tolist() == mean([5]).tolist() == [0]


def test_argument_is_left_alone_and_keeps_its_shape():
    J = np.ones((3, 50_000, 2))
    assert_allclose(avi.MeanOperator(coins(2))(J), J * [1.5, 0.5])
    assert (J == 1).all()


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="n_samples is 40"):
        avi.MeanOperator(avi.MDP(*random_arrays(0, 30, 2), 0.9), 40)
    with pytest.raises(ValueError, match="J has shape"):
        avi.MeanOperator(coins(2))([1, 2, 3])
    with pytest.raises(avi.ImproperPolicyError):
        _ = avi.MeanOperator(avi.examples.stay_or_stop()).fixed_point
