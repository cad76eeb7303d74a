from fractions import Fraction

import numpy as np
import pytest
import sympy

import avi_lib as avi
from avi_lib import n
from avi_lib.models.fixed_point_examples import bump, bumps, cone
from avi_lib.theorems.fixed_point_assumptions import check_diameter, check_second_alternative
from avi_lib.theorems.set_contraction import check_set_contraction

MAX, SQUARE = avi.Norm(np.inf), avi.Box([-1, -1], [1, 1])
CHAIN = avi.AffineMap([[0, 0.5], [0, 0.5]], spread=SQUARE)
SWAP = avi.AffineMap([[0, 0.5], [0.5, 0]], spread=SQUARE)
TURN = avi.AffineMap([[0, -0.75], [0.75, 0]], spread=avi.Ball([0, 0], 1))
HALF = avi.AffineMap(0.5, spread=avi.Box(-1, 1))
QUICK = {"step_size": 10 / (n + 10), "n_steps": 300, "n_paths": 1}


def contracts(T, alpha, norm):
    return check_set_contraction(T, alpha, norm, np.zeros(T.dim))


def test_nadlers_rate_is_attained():
    run = avi.fixed_point_iteration(HALF, 10, step_size=1, n_steps=5, n_paths=1)
    assert run.iterates.ravel().tolist() == [10, 6, 4, 3, 2.5, 2.25]


def test_nearest_is_meant_in_the_given_norm():
    T = avi.AffineMap(np.zeros((2, 2)), spread=avi.Polytope([[0, 0], [2, 1]]))
    for norm, nearest in [(MAX, [2 / 3, 1 / 3]), (avi.Norm(2), [0.8, 0.4])]:
        run = avi.fixed_point_iteration(T, [1, 0], norm=norm, step_size=1, n_steps=1, n_paths=1)
        assert run.final[0] == pytest.approx(nearest)


def test_envelopes_match_their_closed_forms():
    shrunk = np.cumprod(1 - 5 / np.arange(10, 310))
    nearest = avi.check_limit_points(HALF, 0.5, 10, **QUICK).expect("holds")
    assert nearest.series["measured"] == pytest.approx(4 * shrunk)
    assert nearest.series["envelope"] == pytest.approx(4 * shrunk, abs=1e-5)
    bounded = avi.check_fixed_point_bound(HALF, 0.5, 10, "outward", centre=0, **QUICK)
    assert bounded.expect("holds").series["measured"] == pytest.approx(2 + 8 * shrunk)
    assert bounded.series["envelope"] == pytest.approx(2 + 8 * shrunk, abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_no_path_of_a_random_contraction_leaves_an_envelope(seed):
    rng = np.random.default_rng(seed)
    d, norm = 1 + seed % 3, avi.Norm([np.inf, 1][seed % 2])
    A = rng.normal(size=(d, d))
    A *= 0.6 / np.linalg.norm(A, norm.p)
    T = avi.AffineMap(A, rng.normal(size=d), avi.Box(-rng.random(d), rng.random(d)))
    options = {"norm": norm, "noise": avi.GaussianNoise(1), "slack": np.finfo(float).max}
    options |= QUICK | {"step_size": 20 / (n + 10), "seed": seed}  # the first steps exceed 1
    avi.check_fixed_point_bound(T, 0.6, 5 * np.ones(d), "random", **options).expect("holds")
    for selection in ["nearest", "outward"][: 1 + (d == 1)]:
        avi.check_limit_points(T, 0.6, 5 * np.ones(d), selection, **options).expect("holds")


def test_inexact_nearest_points_cause_no_false_refutation():
    T = avi.AffineMap(CHAIN.A, spread=avi.Ball([0, 0], 1))
    options = {"step_size": 50 / (n + 50), "n_steps": 100, "n_paths": 1}
    avi.check_limit_points(T, 0.5, [5, -4], norm=MAX, **options).expect("holds")


def test_a_stretch_that_the_sample_misses_is_inconclusive():
    T = avi.PerturbedMap(lambda x: x / 2 + 40 * (abs(x - 46 / 11) < 1e-12), avi.Box(-1, 1))
    verdict = avi.check_fixed_point_bound(T, 0.5, 10, centre=0, **QUICK).expect("inconclusive")
    assert "path 0 leaves its envelope at n = 3" in verdict.detail
    assert "a violation of contraction that the sample missed" in verdict.detail


def test_a_short_or_loud_run_is_inconclusive():
    avi.check_limit_points(HALF, 0.5, 0, n_steps=20, n_paths=1).expect("inconclusive")
    avi.check_limit_points(HALF, 0.5, 0, noise=avi.GaussianNoise(9), **QUICK).expect("inconclusive")


def test_steps_noise_and_overflow_are_examined():
    def check(**options):
        return avi.check_limit_points(HALF, 0.5, 5, **QUICK | options)

    check(step_size=0.5).expect("not applicable", failing="(AV4)")
    check(noise=lambda x: np.ones_like(x)).expect("not applicable", failing="(AV5)")
    check(noise=lambda x, step: 0.01 * step.TJ * step.rng.normal()).expect("holds")
    wild = avi.check_limit_points(avi.AffineMap(1e9), 0.5, 1, **QUICK)
    assert wild.expect("not applicable", failing="contraction").measured == np.inf


@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize("general", [False, True])
def test_the_modulus_is_the_operator_norm(p, general):
    A, weights = np.array([[0.1, -0.3], [0.2, 0.25]]), np.array([1, 2])
    scale = 1 / weights if p == np.inf else weights ** (1 / p)
    alpha, norm = np.linalg.norm(scale[:, None] * A / scale, p), avi.Norm(p, weights)
    T = avi.SetValuedMap(lambda x: SQUARE + A @ x, 2) if general else avi.AffineMap(A, 0, SQUARE)
    assert contracts(T, alpha, norm).expect("holds").measured == pytest.approx(alpha, rel=1e-2)
    contracts(T, alpha * (0.99 if general else 1 - 1e-6), norm).expect("refuted")


def test_diameter_tells_growth_from_saturation():
    def interval(width):
        return avi.SetValuedMap(lambda x: avi.Box(0, width(abs(x[0]))), 1)

    check_diameter(interval(np.tanh), MAX).expect("holds")
    check_diameter(interval(np.sqrt), MAX).expect("refuted")
    check_diameter(interval(np.log1p), MAX).expect("refuted")
    check_diameter(interval(lambda r: min(r, 1e9)), MAX).expect("holds")


def test_second_alternative():
    def second(T, alpha=0.5, norm=MAX):
        return check_second_alternative(T, norm, contracts(T, alpha, norm))

    for T in (HALF, avi.AffineMap(CHAIN.A), avi.AffineMap(np.eye(2) / 2, 7, SQUARE)):
        second(T).expect("holds")
    assert second(CHAIN).expect("refuted").measured == pytest.approx(1 / 3, rel=1e-5)
    assert second(TURN, 0.75, avi.Norm(2)).expect("refuted").measured == pytest.approx(1 / 5)
    second(SWAP).expect("refuted")
    second(avi.PerturbedMap(lambda x: x / 2, SQUARE)).expect("inconclusive")


@pytest.mark.parametrize(
    ("T", "c", "attractor", "fixed"),
    [
        (HALF, [1], 2, 2),
        (CHAIN, [1, -1], 2, 2),
        (CHAIN, [1, 1], 4, 4),
        (CHAIN, [1, -0.25], 1 + 0.25**2 + 0.75**2, 1.5),
        (SWAP, [1, -1], 4 / 3, 4 / 3),
        (SWAP, [1, -0.5], 1 + 2 / 27**0.5, 1),
        (TURN, [0.6, 0.8], 1, 0.8),
    ],
)
def test_reach_of_the_attractor_and_the_fixed_points(T, c, attractor, fixed):
    assert avi.attractor(T.minus_identity()).support(c) == pytest.approx(attractor)
    assert avi.equilibria(T.minus_identity()).support(c) == pytest.approx(fixed)


def test_assumptions():
    verdict = avi.check_fixed_point_assumptions(CHAIN, 0.5, MAX).expect("holds")
    assert verdict.evidence == "exact"
    assert [float(clause.measured) for clause in verdict.clauses[0].clauses[1:]] == [2, 0.5]
    avi.check_fixed_point_assumptions(CHAIN, 0.5).expect("refuted", failing="(AF1)")
    jump = avi.IntervalMap(sympy.sign(sympy.Symbol("x")))
    avi.check_fixed_point_assumptions(jump, 0.5).expect("refuted", failing="(AF1)")


def test_bumps_diverge_in_fractions():
    x = np.array([Fraction(10), Fraction(1)])
    for k in range(10_000):
        x = x + Fraction(1, k + 10) * (bumps(x) - x)
    assert x.tolist() == [10010, 1]


def test_both_divergent_maps_vanish_when_applied_twice():
    rng = np.random.default_rng(0)
    near_bumps = [bump(m)[0] + rng.uniform(-0.24, 0.24, 2) for m in range(10, 200)]
    near_cone = [h * np.array([rng.uniform(0.76, 1.24), 0, 1]) for h in rng.uniform(1.01, 9, 200)]
    for T, points in [(bumps, near_bumps), (cone, near_cone)]:
        assert all(T(x).any() and not T(T(x)).any() for x in points)


def test_the_cone_diverges_as_predicted():
    run = avi.approximate_value_iteration(cone, start=[2, 0, 2], step_size=1 / (n + 100), n_paths=1)
    assert run.final[0, 2] == pytest.approx(1984180.2178, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"T": abs}, "T must be a map"),
        ({"alpha": 1}, "alpha is 1"),
        ({"start": [0, 0, 0]}, "start has shape"),
        ({"selection": "smallest"}, "nearest"),
        ({"norm": np.inf}, "norm must be a Norm"),
        ({"norm": avi.Norm(2, [1, 2, 3])}, "3 weights"),
        ({"centre": [1, 2, 3]}, "centre has shape"),
        ({"slack": -1}, "slack"),
        ({"error": 1}, "no error"),
    ],
)
def test_bad_input_is_named(change, words):
    with pytest.raises((TypeError, ValueError), match=words):
        avi.check_fixed_point_bound(**{"T": CHAIN, "alpha": 0.75, "start": [0, 0]} | change)
