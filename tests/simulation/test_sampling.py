import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import watched
from sampled_models import awkward, coins
from scipy import stats

import avi_lib as avi

SAMPLED = {"noise": avi.Sampling(), "n_steps": 50, "n_paths": 6}


def frozen_samples(model, start, m):
    """100,000 sampled backups and the exact one, all at the same iterate."""
    options = {"step_size": 0, "start": start, "n_steps": 2000, "n_paths": 50}
    _, seen = watched(model, noise=avi.Sampling(m), **options)
    return (seen.TJ + seen.noise).reshape(-1, len(start)), seen.TJ[0, 0]


def assert_mean(samples, expected):
    """Hoeffding's inequality, at 1e-8 for each entry."""
    tolerance = np.ptp(samples, axis=0) * np.sqrt(np.log(2e8) / (2 * len(samples))) + 1e-9
    assert (np.abs(samples.mean(axis=0) - expected) <= tolerance).all()


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("m", [1, 3])
def test_samples_average_to_the_mean_operator_and_observers_see_the_exact_one(m, minimize):
    mdp, J = awkward(1, minimize), np.array([1.0, 0, -2, 3])
    samples, TJ = frozen_samples(mdp, J, m)
    assert_allclose(TJ, avi.bellman(mdp, J))
    assert_mean(samples, avi.MeanOperator(mdp, m)(J))


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("m", [1, 3])
def test_samples_of_q_factors_average_to_the_exact_backup(m, minimize):
    mdp = awkward(2, minimize)
    pairs, Q = avi.QFactors(mdp), mdp.sign * (np.cos(np.arange(12)) - 2)  # worse than an unused 0
    best = min if minimize else max
    V = [best(Q.reshape(4, 3)[s, mdp.available[s]]) * (s != 1) for s in range(4)]
    samples, FQ = frozen_samples(pairs, Q, m)
    assert_allclose(pairs.values(Q), V)
    assert_allclose(FQ, np.where(pairs.terminal, 0, avi.q_factors(mdp, V).ravel()))
    assert_mean(samples, FQ)


def test_draws_are_independent_across_pairs_steps_and_paths():
    samples, _ = frozen_samples(avi.QFactors(coins(2)), [2, 2, 0, 0], 1)
    heads = (samples - [1, 1, 0, 0]).reshape(50, 2000, 4)
    assert np.isin(heads, (0, 1)).all()
    bits = [*heads[:25, ::2].transpose(2, 0, 1), heads[:25, 1::2, 0], heads[25:, ::2, 0]]
    patterns = sum(2**i * bit for i, bit in enumerate(bits)).astype(int).ravel()
    assert stats.chisquare(np.bincount(patterns, minlength=64)).pvalue > 1e-6


def test_deterministic_model_takes_no_noise():
    _, seen = watched(avi.examples.ring(3, 0.5), start=[1, 2, 3], **SAMPLED)
    assert np.abs(seen.noise).max() < 1e-14


@pytest.mark.parametrize("n_paths", [1, 3])
def test_exact_q_factors_converge_to_the_optimum(n_paths):
    mdp = awkward(4)
    run = avi.approximate_value_iteration(
        avi.QFactors(mdp), step_size=1, n_steps=200, n_paths=n_paths
    )
    assert_allclose(avi.QFactors(mdp).values(run.final[-1]), avi.solve(mdp).values, atol=1e-8)


@pytest.mark.parametrize("model", [awkward(0), avi.QFactors(awkward(0))])
def test_threads_and_python_parts_leave_the_draws_alone(model):
    def final(**options):
        return avi.approximate_value_iteration(model, **SAMPLED | options).final

    assert_array_equal(final(n_threads=1), final(n_threads=2))
    assert_allclose(final(error=lambda J: 0.5), final(error=0.5))
    assert not np.allclose(final(seed=1), final())


def test_compiled_error_runs_beside_the_samples():
    runs = [
        avi.approximate_value_iteration(coins(2), error=error, **SAMPLED)
        for error in (0.5, numba.njit(lambda J: 0.5))
    ]
    assert_allclose(runs[0].final, runs[1].final)


def test_path_that_overflows_is_flagged():
    options = SAMPLED | {"step_size": 1e30}
    assert avi.approximate_value_iteration(coins(2), **options).overflowed.all()


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="n_samples is 0"):
        avi.Sampling(0)
    with pytest.raises(TypeError, match="mdp cannot be a function"):
        avi.approximate_value_iteration(np.cos, start=[0], **SAMPLED)
    with pytest.raises(TypeError, match="call it"):
        avi.approximate_value_iteration(coins(2), noise=avi.Sampling)
    with pytest.raises(TypeError, match="error must be"):
        avi.approximate_value_iteration(coins(2), error=avi.Sampling())
    with pytest.raises(TypeError, match="mdp must be an MDP"):
        avi.QFactors(np.cos)
    with pytest.raises(ValueError, match="there are 4 pairs"):
        avi.QFactors(coins(2)).values([1, 2])


@pytest.mark.parametrize("compile_function", [lambda f: f, numba.njit], ids=["python", "compiled"])
def test_approximation_is_fitted_to_the_sampled_values(compile_function):
    blocks, fit = [], compile_function(lambda y: np.floor(y))
    options = SAMPLED | {"approximation": fit, "step_size": 1, "observers": [blocks.append]}
    avi.approximate_value_iteration(avi.examples.forest(0.9), **options)
    for block in blocks:
        assert block.noise.any()
        np.testing.assert_allclose(block.J_next, np.floor(block.TJ + block.noise), atol=1e-12)
