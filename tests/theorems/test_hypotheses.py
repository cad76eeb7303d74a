import numba
import numpy as np
import pytest

import avi_lib as avi


def hypothesis(label, mdp=None, **options):
    mdp = mdp or avi.examples.two_state_chain()
    verdict = avi.check_error_bound(mdp, 1, n_steps=2000, n_paths=2, **options)
    found = next(each for each in verdict.hypotheses if each.claim.label == label)
    return found.outcome, found.evidence


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ([1, -1], ("holds", "exact")),
        (avi.SwitchingError([0, 1.01], duration=1e9), ("refuted", "exact")),
        (avi.RandomError(0.5, centre=0.6), ("refuted", "exact")),
        (avi.GaussianNoise(1e-6), ("refuted", "exact")),
        (lambda J, step: 9 if step.n < 50 else 1, ("holds", "sampled")),
        (lambda J, step: 2 * (step.n == 1990), ("inconclusive", "sampled")),
        (lambda J, step: 2 * (step.n % 100 == 90), ("refuted", "sampled")),
        (lambda J, step: 1 + 1 / (step.n + 1), ("inconclusive", "sampled")),
    ],
)
def test_av3(error, expected):
    assert hypothesis("(AV3)", error=error) == expected


def test_av3_uses_the_weights_and_skips_terminal_states():
    assert hypothesis("(AV3)", avi.examples.random_walk(), error=5) == ("holds", "exact")
    assert hypothesis("(AV3)", avi.examples.random_walk(), error=6) == ("refuted", "exact")


def fair(J, step):
    return step.rng.uniform(-1, 1, J.shape)


@pytest.mark.parametrize(
    ("noise", "outcome"),
    [
        (avi.GrowingNoise(1), "holds"),
        (avi.RandomError(1, centre=0.1), "refuted"),
        (fair, "holds"),
        (numba.njit(fair), "holds"),
        (lambda J, step: J * fair(J, step), "holds"),
        (lambda J, step: 0.5 + fair(J, step), "refuted"),
        (lambda J, step: (-1.0) ** step.n, "refuted"),
        (lambda J, step: fair(J, step) / step.size, "refuted"),
        (lambda J, step: np.abs(J) ** 1.2 * fair(J, step), "refuted"),
        (lambda J, step: step.rng.standard_cauchy(), "inconclusive"),
        (lambda J, step: (step.rng.random() < 1e-5) - 1e-5, "inconclusive"),
        (lambda J, step: (step.rng.random() < 0.004) - 0.004, "inconclusive"),
        (lambda J, step: step.TJ * (1 + 2e-16) - step.TJ, "holds"),
    ],
)
def test_av5(noise, outcome):
    assert hypothesis("(AV5)", noise=noise)[0] == outcome


def test_av5_probes_a_batched_function_with_a_batch():
    def noise(J, step):
        return step.rng.normal(size=(2, J.shape[1]))

    assert hypothesis("(AV5)", noise=noise, vectorized=True) == ("holds", "sampled")
