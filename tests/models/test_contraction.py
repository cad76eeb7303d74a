import pytest
from numpy.testing import assert_allclose
from oracles import grid, make_episodic, random_arrays

import avi_lib as avi


def test_discounted_model_contracts_by_gamma():
    weights, modulus = avi.contraction(avi.examples.forest(0.7))
    assert (weights.tolist(), modulus) == ([1, 1, 1], 0.7)


def test_random_walk_weights_are_the_expected_durations():
    weights, modulus = avi.contraction(avi.examples.random_walk(9))
    assert_allclose(weights[1:-1], [s * (10 - s) for s in range(1, 10)])
    assert 24 / 25 <= modulus <= 24 / 25 + 1e-12


@pytest.mark.parametrize("seed", range(5))
def test_every_action_shrinks_the_weights(seed):
    P, R = random_arrays(seed, 8, 3)
    weights, modulus = avi.contraction(make_episodic(P, R, 1, terminal=0))
    ratios = P[1:, :, 1:] @ weights[1:] / weights[1:, None]
    assert ratios.max() <= modulus <= ratios.max() + 1e-12 < 1


@pytest.mark.parametrize("mdp", [avi.examples.stay_or_stop(), grid(3, 1, [0], step=-1, wall=-1)])
def test_improper_policy_is_named(mdp):
    with pytest.raises(avi.ImproperPolicyError, match="can go on for ever"):
        avi.contraction(mdp)
