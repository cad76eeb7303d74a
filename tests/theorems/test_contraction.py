from fractions import Fraction

import numpy as np
import pytest
from oracles import random_arrays

import avi_lib as avi


@pytest.mark.parametrize("minimize", [False, True])
def test_modulus_is_attained_far_along_the_weights(minimize):
    mdp = avi.MDP(*random_arrays(0, 5, 3), 0.6, minimize=minimize)
    nu = np.arange(1.0, 6)
    far = mdp.sign * 1e4 * nu
    stretch = avi.max_norm(avi.bellman(mdp, 2 * far) - avi.bellman(mdp, far), nu) / 1e4
    assert float(avi.check_contraction(mdp, nu).measured) == pytest.approx(stretch)


def test_random_walk_contracts_only_with_weights():
    walk = avi.examples.random_walk()
    assert avi.check_contraction(walk).expect("holds").measured == Fraction(8, 9)
    assert avi.check_contraction(walk, 1).expect("refuted").measured == 1


def test_improper_policy_is_the_witness():
    assert "'stay'" in avi.check_contraction(avi.examples.stay_or_stop()).expect("refuted").witness


def test_decay_is_tight_on_one_state():
    verdict = avi.check_decay(avi.examples.one_state(0.5), [[1], [-4]], until=2, step=0.1)
    assert verdict.expect("holds").measured == pytest.approx(4 * 0.95**20)
    assert verdict.bound == pytest.approx(verdict.measured)


@pytest.mark.parametrize(("rate", "outcome"), [(0.4, "holds"), (0.5, "holds"), (0.51, "refuted")])
def test_no_rate_above_one_less_the_modulus_holds_on_one_state(rate, outcome):
    verdict = avi.check_decay(avi.examples.one_state(0.5), [1], until=2, step=0.1, rate=rate)
    assert verdict.expect(outcome).bound == pytest.approx((1 - 0.1 * rate) ** 20)


@pytest.mark.parametrize("rate", [-0.1, 1.5, np.nan])
def test_rate_outside_the_unit_interval_is_rejected(rate):
    with pytest.raises(ValueError, match="rate"):
        avi.check_decay(avi.examples.one_state(0.5), [1], until=2, rate=rate)
