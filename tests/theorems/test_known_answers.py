"""Inputs whose answer is known by hand, and on which a naive probe or tolerance goes wrong."""

import numpy as np
import pytest
import scipy.linalg
import sympy

import avi_lib as avi
from avi_lib import Ball, Box, n

x, y, v = sympy.symbols("x y v", real=True)
ORIGIN, DISC, UNIT = [0, 0], Ball([0, 0], 1), Box(-1, 1)
SQUARES = sympy.Lambda((x, y), x**2 + y**2)
FOREST = avi.examples.forest(0.5)
ATTRACTS = "(i) Λ attracts globally"


def make_field(f):
    return avi.PerturbedMap(lambda point: np.array(f(*point)), 0, vectorized=True)


PENDULUM = make_field(lambda p, q: (q, -np.sin(p) - q))


def compute_energy(point):
    return 1 - np.cos(point[0]) + point[1] ** 2 / 2


def test_pendulum_is_stable_but_not_globally():
    U = avi.sublevel(compute_energy, 1.5, Box([-3, -3], [3, 3]))
    assert (
        "[-3, 3]²" in avi.check_lyapunov(PENDULUM, compute_energy, ORIGIN, U).expect("holds").scope
    )
    assert ATTRACTS in avi.check_lyapunov(PENDULUM, compute_energy, ORIGIN, form="A3c").failing


def test_decreasing_function_with_unbounded_sublevel_sets_shows_no_attraction():
    def f(p, q):
        return 2 * q - 6 * p / (1 + p**2) ** 2, -2 * (p + q) / (1 + p**2) ** 2

    V = sympy.Lambda((x, y), x**2 / (1 + x**2) + y**2)
    verdict = avi.check_lyapunov(make_field(f), V, ORIGIN, form="A3c").expect("inconclusive")
    assert verdict.clauses[0].outcome == "inconclusive"


@pytest.mark.parametrize(
    ("f", "V"),
    [
        (lambda p, q: (q - p**3, -p - q**3), SQUARES),
        (lambda p, q: (p * q - p, -q), sympy.Lambda((x, y), sympy.log(1 + x**2) + y**2)),
        (lambda p, q: (-p, -q), lambda point: 5 + point @ point),
    ],
)
def test_global_attractors(f, V):
    avi.check_lyapunov(make_field(f), V, ORIGIN, form="A3c").expect("holds")


@pytest.mark.parametrize("radius", [0.1, 0.01, 0.001])
@pytest.mark.parametrize("formula", [sympy.log(1 + x**6), 1e5 * (sympy.sqrt(100 + x**4) - 10)])
def test_rounding_steps_of_a_cancellation_are_no_jumps(formula, radius):
    H, U, f = avi.AffineMap(-1), Box(-radius, radius), sympy.lambdify(x, formula)
    assert avi.check_lyapunov(H, lambda point: f(point[0]), 0, U).outcome != "refuted"
    assert avi.check_lyapunov(H, formula, 0, U).outcome != "refuted"


def test_speed_that_underflows_is_no_rest_point():
    H = make_field(lambda p, q: np.exp(-(p**2) - q**2) * np.array([-p, -q]))
    assert avi.check_lyapunov(H, SQUARES, ORIGIN, form="A3c").outcome != "refuted"


@pytest.mark.parametrize(("radius", "outcome"), [(2.66, "holds"), (2.67, "refuted")])
def test_threshold_of_a_thin_violation(radius, outcome):
    """The largest disc on which x² + y² decreases has the radius 2.66673."""
    H = make_field(lambda p, q: (q - p, 0.1 * p - 2 * q - p**2 - 0.1 * p**3))
    assert (
        avi.check_lyapunov(H, SQUARES, ORIGIN, Ball(ORIGIN, radius)).clauses[-1].outcome == outcome
    )


@pytest.mark.parametrize("b", [[0.1, 0], [1e5, -3], [1e-7, 1e-9]])
def test_computed_equilibrium_and_quadratic_hold_up_to_rounding(b):
    A = np.array([[-1, -0.7], [0.7, 0]])
    centre, P = (
        np.linalg.solve(A, -np.array(b)),
        scipy.linalg.solve_continuous_lyapunov(A.T, -np.eye(2)),
    )
    offset = sympy.Matrix([x, y]) - sympy.Matrix(centre)
    V = sympy.Lambda((x, y), offset.dot(sympy.Matrix(P) * offset))
    verdict = avi.check_lyapunov(avi.AffineMap(A, b), V, centre, Ball(centre, 1)).expect("holds")
    assert (verdict.evidence, "rounding" in verdict.scope) == ("sampled", True)


def test_symbols_without_an_evident_order_are_refused():
    H = avi.AffineMap([[0, 1], [-4, -1]])
    with pytest.raises(ValueError, match=r"sympy\.Lambda"):
        avi.check_lyapunov(H, 4 * x**2 + v**2, ORIGIN, form="A3c")
    avi.check_lyapunov(H, sympy.Lambda((x, v), 4 * x**2 + v**2), ORIGIN, form="A3c").expect("holds")
    avi.check_lyapunov(H, x**2 + v**2, ORIGIN, form="A3c").expect("refuted")  # symmetric


@pytest.mark.parametrize(
    ("f", "outcome"),
    [
        (np.tan, "refuted"),
        (np.floor, "refuted"),
        (lambda p: np.tanh(1e12 * (p - 0.3)), "inconclusive"),
        (lambda p: (1 - np.cos(p)) / np.where(p == 0, 1, p), "inconclusive"),
        (lambda p: 1 / (p - 100.3), "refuted"),
        (lambda p: 1e-12 * p**2, "refuted"),
        (lambda p: np.minimum(p**2, 1e20), "holds"),
        (lambda p: np.sin(1 / (p - 0.3)), "inconclusive"),
    ],
)
def test_marchaud_on_the_line(f, outcome):
    avi.check_marchaud(avi.PerturbedMap(f, 0)).expect(outcome)


def test_normalised_gradient_has_no_limit_at_one_point():
    H = avi.PerturbedMap(lambda p: (p - [0.31, 0.77]) / np.hypot(*(p - [0.31, 0.77])), ORIGIN)
    avi.check_marchaud(H).expect("refuted")


@pytest.mark.parametrize(
    ("f", "alpha", "is_true"),
    [
        (lambda p: 0.9 * np.sin(p), 0.9, True),
        (lambda p: (p + 1e9) / 2 - 5e8, 0.5, True),
        (lambda p: (p / 2).astype(np.float32), 0.5, True),
        (lambda p: np.sin(p) / 2 + 1e-3 * (p > 1.7), 0.9, False),
        (lambda p: np.sqrt(abs(p - 2.2)) / 100, 0.9, False),
        (lambda p: 1e4 + p / 2 + 2 * np.sin(p), 0.9, False),
    ],
)
def test_contraction_is_told_from_rounding(f, alpha, is_true):
    verdict = avi.check_fixed_point_assumptions(avi.PerturbedMap(f, UNIT), alpha)
    assert (verdict.outcome != "refuted") == is_true


def test_fast_oscillation_far_away_is_not_taken_for_rounding():
    """The slope |x| cos(x²)/50 exceeds 0.9 only beyond |x| = 45."""
    T = avi.PerturbedMap(lambda p: np.sin(p**2) / 100, UNIT)
    assert avi.check_fixed_point_assumptions(T, 0.9).outcome != "holds"


def test_recipe_does_not_depend_on_other_starts_or_on_an_unstable_euler_step():
    avi.check_recipe(avi.LyapunovRecipe(avi.AffineMap(-1, 0, UNIT), UNIT), [2, 50]).expect("holds")
    avi.check_recipe(avi.LyapunovRecipe(avi.AffineMap(-300), 0), 1).expect("holds")
    stiff = avi.LyapunovRecipe(avi.PerturbedMap(lambda p: -300 * p, 0), 0)
    assert "lower step" in avi.check_recipe(stiff, 1).expect("inconclusive").detail


def check_run(**options):
    return avi.check_error_bound(FOREST, 0.5, n_steps=5000, n_paths=2, **options)


@pytest.mark.parametrize(
    ("noise", "outcome"),
    [
        (lambda J, step: step.rng.normal(0.1, 1, 3), "refuted"),
        (lambda J, step: step.rng.normal(0.5 * (step.n > 1e5), 1, 3), "refuted"),
        (lambda J, step: step.rng.normal(0, np.log(step.n + 2) ** 0.5, 3), "refuted"),
        (lambda J, step: step.rng.normal(0, 1 + np.sin(step.t), 3), "holds"),
        (lambda J, step: (step.rng.random(3) < 0.05) - 0.05, "holds"),
        (
            lambda J, step: step.rng.normal(-0.2, 1) + 1e6 * (step.rng.random() < 2e-7),
            "inconclusive",
        ),
        (lambda J, step: np.random.default_rng(step.n).normal(size=3), "inconclusive"),
    ],
)
def test_noise_functions(noise, outcome):
    assert check_run(noise=noise).hypotheses[3].outcome == outcome


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({"error": lambda J, step: 2 * (step.n + 1) ** -0.1}, "inconclusive"),
        ({"error": lambda J, step: 9 / np.log(step.n + 2)}, "inconclusive"),
        ({"error": lambda J, step: step.rng.normal() / (step.n + 1)}, "holds"),
        ({"error": lambda J, step: step.rng.normal(0, 0.01)}, "refuted"),
        ({"error": lambda J, step: 0.02 * np.log(step.n + 1)}, "refuted"),
        ({"approximation": lambda TJ, step: TJ + 1e-6 * step.n}, "inconclusive"),
        ({"error": 0.5 + 1e-12}, "refuted"),
    ],
)
def test_error_functions(options, outcome):
    assert check_run(**options).hypotheses[1].outcome == outcome


@pytest.mark.parametrize("factor", [1e-12, 1, 1e12])
@pytest.mark.parametrize(("offset", "outcome"), [(0, "holds"), (-0.01, "not applicable")])
def test_pseudo_gradient_in_any_units(factor, offset, outcome):
    f = factor * ((x - 1) ** 2 / 2 + y**2 / 2 + offset)
    constants = {"L": factor, "c": 1 / factor, "K1": 0.02, "K2": factor**-2, "tolerance": factor}
    options = {"start": [3, 4], "noise": avi.GaussianNoise(0.1), "n_steps": 500, "n_paths": 2}
    results = avi.check_pseudo_gradient(f, [x, y], [1 - x, -y], **constants, **options)
    results.gradients.expect(outcome)


def test_no_check_of_a_limit_passes_after_one_step_from_the_limit():
    chain, step = FOREST.under(["wait"] * 3), {"n_steps": 1, "n_paths": 1}
    J, H = avi.solve(chain).values, avi.AffineMap(-1)
    projection = avi.Projection(UNIT, Box(-2, 2))
    runs = avi.projective_scheme(H, 0, projection, **step)
    constants = {"L": 2, "c": 1, "K1": 1, "K2": 1, "tolerance": 1}
    for verdict in (
        avi.check_td(chain, start=J, slack=99, **step),
        avi.check_error_bound(chain, 1, start=J, **step),
        avi.check_linear_td(chain, np.eye(3), start=J, slack=99, **step),
        avi.check_pseudo_contraction(chain, J, 0.5, tolerance=1, start=J, **step),
        avi.check_pseudo_gradient(x**2, [x], start=0, **constants, **step).gradients,
        avi.check_limit_points(avi.AffineMap(0.5, 0, UNIT), 0.5, 0, **step),
        avi.check_stability(runs, x**2, 0, form="A3c"),
        avi.check_projections_stop(runs, x**2, 0, form="A3c"),
        avi.check_gap(avi.examples.one_state(), 1, 0, projection, **step),
        avi.check_decay(chain, J, until=1),
    ):
        verdict.expect("inconclusive")


@pytest.mark.parametrize("offset", [0, 1e10, 1e13])
def test_cycle_never_settles_when_the_values_are_shifted(offset):
    mdp = avi.examples.one_state(0.5, reward=offset / 2)
    report = avi.report(mdp, error=lambda J, step: np.sin(step.t) / 100, start=offset)
    assert report.motion == ("too early to tell" if offset > 1e12 else "keeps moving")


def test_report_without_errors_promises_convergence_and_not_a_distance_of_zero():
    text = " ".join(repr(avi.report(FOREST, noise=avi.GaussianNoise(1))).split())
    assert "guaranteed to converge to J*. This finite run still ends" in text
    assert "within 0 " not in text


@pytest.mark.parametrize("J", [sympy.Min(avi.t, 2 - avi.t), abs(avi.t - 1), 1 / (avi.t - 1)])
def test_orbit_that_is_not_smooth_is_refused(J):
    with pytest.raises(ValueError, match="kink"):
        avi.Orbit([[0]], [J], 2)


def test_identity_is_refuted_only_by_a_counterexample():
    claim, halves = avi.Claim("identity", ""), sympy.floor(n / 2) + sympy.ceiling(n / 2)
    assert avi.check_identity(claim, halves, n).outcome != "refuted"
    assert "at x = -1" in avi.check_identity(claim, sympy.sqrt(x**2), x).expect("refuted").witness


def test_fixed_point_of_td_does_not_depend_on_the_basis_of_the_features():
    ring, states = avi.examples.ring(12, 0.9), np.arange(12)
    mdp = avi.MDP(ring.P, states**2, 0.9)
    tiles = np.hstack([np.eye(3)[states // 4], np.eye(4)[(states + 2) // 4]])
    for X in (tiles, np.vander(1e3 * states, 5)):
        basis = scipy.linalg.orth(X / np.abs(X).max(axis=0))
        A = basis.T @ (np.eye(12) - 0.9 * mdp.P.toarray()) @ basis
        expected = basis @ np.linalg.solve(A, basis.T @ states**2)
        np.testing.assert_allclose(X @ avi.td_mean_field(mdp, X).fixed_point, expected, rtol=1e-8)
