import numpy as np
import pytest

import avi_lib as avi


def linear(G, actions=(0, 1), minimize=True):
    G = np.array(G, dtype=float)
    return avi.AbstractDP(lambda x, u, J: u + G[x] @ J, len(G), actions, minimize=minimize)


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_monotone_contraction_holds_with_its_modulus_and_no_less(seed, minimize):
    G = 0.6 * np.random.default_rng(seed).dirichlet(np.ones(7), 7)
    options = {"seed": seed, "n_samples": 40, "n_policies": 4}
    avi.check_abstract_dp(linear(G, minimize=minimize), 0.6, **options).expect("holds")
    verdict = avi.check_abstract_dp(linear(G, minimize=minimize), 0.599, **options)
    verdict.expect("not applicable", failing="contraction")
    assert verdict.hypotheses[1].measured == pytest.approx(0.6)


def test_one_small_negative_coefficient_is_found_and_a_policy_beats_the_fixed_point():
    G = np.diag([0.5, 0, 0])
    G[0, 1] = -0.01
    verdict = avi.check_abstract_dp(linear(G), 0.6)
    verdict.expect("not applicable", failing="monotonicity")
    assert verdict.hypotheses[0].measured == pytest.approx(0.01)
    assert verdict.measured == pytest.approx(0.02)


def test_weights_matter():
    line = linear([[0, 0], [1, 0]])
    avi.check_abstract_dp(line, 0.5, weights=[1, 2]).expect("holds")
    avi.check_abstract_dp(line, 0.5).expect("not applicable", failing="contraction")


def test_a_huge_penalty_causes_no_false_alarm():
    avi.check_abstract_dp(linear([[0.3]], actions=[1, 1e12]), 0.3).expect("holds")


def test_a_failure_that_the_sample_misses_is_inconclusive():
    def H(x, u, J):
        return u if x else -1.0 * (J[1] == 1)

    dp = avi.AbstractDP(H, 2, [0, 1], minimize=True)
    assert avi.check_abstract_dp(dp, 0.5).expect("inconclusive").measured == 1


def test_only_an_abstract_problem_is_accepted():
    with pytest.raises(TypeError, match="dp must be an AbstractDP"):
        avi.check_abstract_dp(avi.examples.forest(), 0.9)


def test_solver_that_mistakes_near_ties_causes_no_false_alarm():
    def H(x, u, J):
        return 1 + u + 0.7 * (J[0] if J[0] > J[1] - 1e-7 else J[1])

    avi.check_abstract_dp(avi.AbstractDP(H, 2, [0, 1], minimize=True), 0.7).expect("holds")
