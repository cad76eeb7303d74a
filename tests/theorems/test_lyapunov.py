import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Abs, Eq, Max, Min, Piecewise, Rational, sign

import avi_lib as avi
from avi_lib import Ball, Box, DistanceTo, Norm

x, y = sympy.symbols("x y")
q, MAX = Rational(1, 4), Norm(np.inf)
drift = -x + 3 * (x - Max(-1, Min(1, x)))
LOCAL, SIGN = avi.IntervalMap(drift - q, drift + q), avi.IntervalMap(sign(x) - x).filled()
WELLS = avi.IntervalMap(-x + Max(-1, Min(1, 2 * x)))
SPIN = avi.AffineMap([[-1, -0.75], [0.75, -1]], spread=Ball([0, 0], 1))
CHAIN = avi.perturbed_bellman(avi.examples.two_state_chain(), 1).minus_identity()
FALLS, INVARIANT, ZEROS = "(iii) V falls", "(i) U is invariant", "(ii) V vanishes just on Λ"


def span(r):
    return Box(-r, r)


def hidden(H, V):
    """The same problem, as functions that can only be called."""
    if isinstance(V, sympy.Expr):
        f = sympy.lambdify(sorted(V.free_symbols, key=str), V, "math")
        return avi.SetValuedMap(H, H.dim), lambda point: f(*point)
    return avi.PerturbedMap(lambda X: H.f(X.T).T, H.spread, vectorized=True), V


LINE = [
    (LOCAL, Max(Abs(x) - q, 0), span(0.25), span(11 / 8), "A3a", []),
    (LOCAL, Max(Abs(x) - q, 0), span(0.25), span(11 / 8), "A3b", [FALLS]),
    (LOCAL, Max(Abs(x) - q, 0), span(0.25), span(5 / 4), "A3b", []),
    (LOCAL, Max(Abs(x) - q, 0), span(0.25), span(1.5), "A3a", [INVARIANT, FALLS]),
    (LOCAL, x**2, 0, span(1), "A3a", [FALLS]),
    (LOCAL, x**2, span(0.25), span(1), "A3a", [ZEROS]),
    (SIGN, Abs(x - 1), 1, Box(0.5, 1.5), "A3b", []),
    (SIGN, Abs(x - 1), 1, Box(0, 2), "A3a", []),
    (SIGN, Max(Abs(x) - 1, 0), span(1), None, "A3c", []),
    (WELLS, (Abs(x) - 1) ** 2, span(1), None, "A3c", []),
    (
        WELLS,
        Piecewise(((Abs(x) - 1) ** 2, Abs(x) <= 1), (1 - 1 / Abs(x), True)),
        span(1),
        None,
        "A3c",
        [],
    ),
    (WELLS, x**2, span(1), None, "A3c", ["(iii) V never rises on Λ"]),
    (avi.IntervalMap(-(x**9)), x**2, 0, span(1), "A3b", []),
    (avi.IntervalMap(-x * (x**2 - 2) ** 2), x**2, 0, span(2), "A3a", [FALLS]),
    (avi.IntervalMap(-sign(x)).filled(), Abs(x), 0, span(1), "A3b", []),
    # An outward velocity at one point, which no solution can use for a positive time.
    (avi.IntervalMap(-x, Piecewise((-0.1, Eq(x, 0.5)), (-x, True))), x**2, 0, span(1), "A3a", []),
]


@pytest.mark.parametrize(("H", "V", "Lambda", "U", "form", "failing"), LINE)
def test_line_is_exact_and_sampling_agrees(H, V, Lambda, U, form, failing):
    for pair, evidence in (((H, V), "exact"), (hidden(H, V), "sampled")):
        verdict = avi.check_lyapunov(*pair, Lambda, U, form=form)
        assert (verdict.failing, verdict.evidence) == (failing, evidence), verdict
        verdict.expect("refuted" if failing else "holds")


@pytest.mark.parametrize(
    ("V", "form", "failing"),
    [
        (Abs(x) + Piecewise((1, x >= 0.5), (0, True)), "A3a", ["(iii) V is continuous"]),
        (Abs(x) + Piecewise((1, x >= 0.5), (0, True)), "A3b", ["(iv) sublevel sets are closed"]),
        (Abs(x) + Piecewise((1, x > 0.5), (0, True)), "A3b", ["(iii) V is upper semicontinuous"]),
        (Abs(x) - Piecewise((0.1, x > 0.5), (0, True)), "A3a", ["(iii) V is continuous", FALLS]),
        (Abs(x) + Max(0, 1e-9 - 2 * Abs(x - 0.7)), "A3a", [FALLS]),
        (Min(Abs(x), 0.9), "A3a", [FALLS]),
    ],
)
def test_faults_of_any_size_are_found_on_the_line(V, form, failing):
    assert avi.check_lyapunov(avi.AffineMap(-1), V, 0, span(1), form=form).failing == failing


def test_unfilled_jump_and_wrong_attractor_are_named():
    verdict = avi.check_lyapunov(avi.IntervalMap(-sign(x)), Abs(x), 0, span(1))
    verdict.expect("not applicable", failing="H is upper semicontinuous")
    verdict = avi.check_lyapunov(LOCAL, Max(Abs(x) - q, 0), span(0.25), form="A3c")
    assert verdict.failing == ["(i) Λ attracts globally", "(ii) V falls"]


def ball_problem(H, radius, norm):
    Lambda = Ball(np.zeros(H.dim), radius, norm)
    return H, DistanceTo(Lambda), Lambda, Ball(np.zeros(H.dim), radius + 3, norm)


DAMPED, WALK = avi.AffineMap([[0, 1], [-1, -1]]), avi.AffineMap([[-1, 1], [0, -1]])


@pytest.mark.parametrize(
    ("H", "radius", "norm", "holds"),
    [
        (SPIN, 1, Norm(), True),
        (SPIN, 0.9, Norm(), False),
        (SPIN, 4, MAX, True),
        (SPIN, 3.5, MAX, False),
        (CHAIN, 2, MAX, True),
        (CHAIN, 1.9, MAX, False),
        (DAMPED, 0, Norm(), True),  # the derivative is 0 on a line, but V still falls
        (WALK, 0, MAX, True),
        (WALK, 0, Norm(np.inf, [1, 2]), False),
        (avi.AffineMap([[-1, 1], [1, -1]]), 0, MAX, False),
        (avi.AffineMap(-np.eye(2), spread=Box([-3, -4], [3, 4])), 5, Norm(), True),
    ],
)
def test_plane_is_exact_and_sampling_agrees(H, radius, norm, holds):
    H, V, Lambda, U = ball_problem(H, radius, norm)
    verdict = avi.check_lyapunov(H, V, Lambda, U).expect("holds" if holds else "refuted")
    assert verdict.evidence == "exact"
    rough = avi.check_lyapunov(*hidden(H, V), Lambda, U)
    assert (rough.outcome, rough.failing) == (verdict.outcome, verdict.failing), rough


@pytest.mark.parametrize(
    "problem",
    [
        ball_problem(SPIN, 1 - 1e-12, Norm()),
        ball_problem(CHAIN, 2 - 1e-12, MAX),
        ball_problem(avi.AffineMap([[0, 1], [-1, 0]]), 0, Norm()),
        ball_problem(avi.AffineMap(SPIN.A, [1e-6, 0], SPIN.spread), 1, Norm()),
    ],
)
def test_tiny_faults_are_refuted_exactly(problem):
    assert avi.check_lyapunov(*problem).expect("refuted", failing=FALLS).evidence == "exact"


def test_quadratics_in_sympy():
    U = Ball([0, 0], 3)
    assert avi.check_lyapunov(SPIN, Max(x**2 + y**2 - 1, 0), SPIN.spread, U).evidence == "exact"
    avi.check_lyapunov(SPIN, Max(x**2 + y**2 - 1, 0), SPIN.spread, form="A3c").expect("holds")
    avi.check_lyapunov(SPIN, x**2 + y**2, [0, 0], U).expect("refuted", failing=FALLS)
    assert ZEROS in avi.check_lyapunov(DAMPED, (x - y) ** 2, [0, 0], U).failing
    verdict = avi.check_lyapunov(SPIN, x**2 + y**2, SPIN.spread, form="A3c")
    assert verdict.expect("refuted", failing="(iii) V never rises on Λ").evidence == "exact"


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(2, 4), st.sampled_from([2, np.inf]), st.booleans())
def test_exact_threshold_against_a_search_of_the_sphere(seed, d, p, boxed):
    rng, norm = np.random.default_rng(seed), Norm(p, 1 + np.arange(d))
    spread = Ball(np.zeros(d), 1, MAX if boxed else Norm())
    H = avi.AffineMap(rng.uniform(-1, 1, (d, d)) - 12 * np.eye(d), spread=spread)
    u = norm.extreme(rng.normal(size=(20_000, d))) * (1 - 1e-9 * rng.random((20_000, d)))
    normal = norm.gradient(u)
    least = (spread.support(normal) / -(normal * (u @ H.A.T)).sum(axis=1)).max()
    avi.check_lyapunov(*ball_problem(H, 0.999 * least, norm)).expect("refuted")
    avi.check_lyapunov(*ball_problem(H, 1.02 * least, norm)).expect("holds")


def test_large_models_are_exact_or_inconclusive():
    H = avi.perturbed_bellman(avi.examples.ring(100, 0.9), 1).minus_identity()
    H, V, Lambda, U = ball_problem(H, 10, MAX)
    assert avi.check_lyapunov(H, V, Lambda, U).expect("holds").evidence == "exact"
    verdict = avi.check_lyapunov(H, V, Lambda, form="A3c")  # the ball is larger than the attractor
    verdict.expect("refuted", failing="(i) Λ attracts globally")
    assert "too many" in repr(avi.check_lyapunov(*hidden(H, V), Lambda, U).expect("inconclusive"))


@pytest.mark.parametrize("d", [1, 2, 3, 4])
def test_failure_on_one_per_cent_of_the_domain_is_found(d):
    def f(X):
        return -X + 2 * X * (np.abs(X[0] - 0.6543) < 0.01)

    H, U = avi.PerturbedMap(f, np.zeros(d), vectorized=True), Box(-np.ones(d), np.ones(d))
    assert FALLS in avi.check_lyapunov(H, Norm(), np.zeros(d), U).failing


def test_failure_at_one_extreme_velocity_is_found():
    def H(point):
        spike = point[0] * np.array([0.001, 3])
        return avi.Polytope([-point, -2 * point, spike - point])

    verdict = avi.check_lyapunov(avi.SetValuedMap(H, 2), Norm(), [0, 0], Ball([0, 0], 1))
    assert FALLS in verdict.failing


def test_bad_velocity_that_no_solution_follows_refutes_nothing():
    def H(point):  # from the line y = 0 a solution may set off outwards, but only for an instant
        velocity = np.array([point[1] - point[0], -point[0] - point[1]])
        return avi.Polytope(
            [velocity, -point[0] * np.array([-1, 1]) if point[1] == 0 else velocity]
        )

    avi.check_lyapunov(avi.SetValuedMap(H, 2), Norm(), [0, 0], Ball([0, 0], 1)).expect("holds")


def test_limit_cycle_with_sets_that_are_not_convex():
    def f(X):
        return X * (1 - (X**2).sum(axis=0)) + [[-1], [1]] * X[::-1]

    H, V = avi.PerturbedMap(f, [0, 0], vectorized=True), (x**2 + y**2 - 1) ** 2
    circle, ring, holed, disc = (avi.sublevel(V, r, Ball([0, 0], 2)) for r in (0, 0.3, 0.5, 1.5))
    verdict = avi.check_lyapunov(H, V, circle, holed).expect("holds")
    assert {clause.evidence for clause in verdict.clauses} == {"sampled"}
    avi.check_lyapunov(H, V, circle, disc).expect("refuted", failing=FALLS)  # it rests at 0
    avi.check_level_sets(H, circle, ring, holed, disc).expect("holds")
    avi.check_level_sets(H, circle, holed, ring).expect("refuted", failing="(Ca) B lies in C")


def test_distance_to_a_curved_set_is_not_refuted_for_the_planes_that_stand_in_for_it():
    lens = avi.attractor(CHAIN)
    verdict = avi.check_lyapunov(CHAIN, DistanceTo(lens, MAX), lens, form="A3c")
    assert verdict.expect("holds").evidence == "exact"
    H, disc = avi.AffineMap([[-1, -9], [9, -1]], spread=SPIN.spread), np.eye(2) @ SPIN.spread
    avi.check_lyapunov(H, DistanceTo(disc), disc, Ball([0, 0], 3)).expect("holds")
    small = 0.9 * disc
    avi.check_lyapunov(H, DistanceTo(small), small, Ball([0, 0], 3)).expect("refuted")


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_rounding_in_computed_data_refutes_nothing(seed, d):
    rng = np.random.default_rng(seed)
    mdp = avi.MDP(rng.dirichlet(np.ones(d), d), rng.normal(size=d), gamma=1 - 0.1 ** (seed + 1))
    H, J = avi.perturbed_bellman(mdp, 1).minus_identity(), avi.solve(mdp).values
    for share, outcome in ((1, "holds"), (1 - 1e-3, "refuted")):
        V = DistanceTo(Ball(J, share * avi.error_radius(1, mdp.gamma), MAX))
        assert avi.check_lyapunov(H, V, V.target, avi.sublevel(V, 5)).outcome == outcome
    H = avi.AffineMap(rng.random((d, d)) - 4 * np.eye(d), rng.normal(size=d))
    V = DistanceTo(np.linalg.solve(-H.A, H.b))
    avi.check_lyapunov(H, V, V.target, avi.sublevel(V, 1)).expect("holds")


def test_rounding_does_not_hide_a_level_solution():
    P = np.random.default_rng(0).dirichlet(np.ones(3), 3)
    avi.check_lyapunov(*ball_problem(avi.AffineMap(P - np.eye(3)), 0, MAX)).expect("refuted")


def test_irrational_ends_stay_exact():
    two, three = (avi.sublevel(x**2, r, span(3)) for r in (2, 3))
    avi.check_lyapunov(avi.IntervalMap(x**3 - 3 * x), x**2, 0, three, form="A3b").expect("refuted")
    avi.check_lyapunov(avi.IntervalMap(x**3 - 2 * x), x**2, 0, two).expect("holds")
    avi.check_lyapunov(avi.IntervalMap(-x), Max(x**2 - 2, 0), two, span(3)).expect("holds")
    avi.check_level_sets(avi.IntervalMap(x**3 - 3 * x), 0, two, three).expect("refuted")


def test_odd_candidates():
    decay, symbols = avi.AffineMap(-1), sympy.symbols("x1:12")
    assert (
        "(iii) V is continuous" in avi.check_lyapunov(decay, (x / (x - 1)) ** 2, 0, span(3)).failing
    )
    avi.check_lyapunov(decay, sympy.tanh(x**2), 0, span(5)).expect("inconclusive")
    avi.check_lyapunov(decay, lambda x: np.tanh(x[0] ** 2), 0, span(9)).expect("inconclusive")
    avi.check_lyapunov(decay, lambda x: min(abs(x[0]), 4), 0, span(5)).expect("refuted")
    avi.check_lyapunov(decay, x**2 - 5, 0, form="A3c").expect("refuted")
    V = sum((symbol - k) ** 2 for k, symbol in enumerate(symbols))
    H, centre = avi.AffineMap(-np.eye(11), np.arange(11)), np.arange(11)
    avi.check_lyapunov(H, V, centre, Ball(centre, 1)).expect("holds")
    V, disc = Max(0, (x**2 + y**2) / 1e10 - 1), Ball([0, 0], 1e5)
    avi.check_lyapunov(SPIN, V, disc, Ball([0, 0], 2e5)).expect("holds")


def test_level_sets():
    V, U = Max(Abs(x) - q, 0), span(11 / 8)
    B, C = (avi.sublevel(V, r, U) for r in (0.25, 0.75))
    assert (B.high, C.low) == (0.5, -1)
    assert avi.check_level_sets(LOCAL, span(0.25), B, C, U).expect("holds").evidence == "exact"
    assert avi.check_level_sets(LOCAL, span(0.25), B, U, U).failing == [
        "(Cb) C lies in U",
        "C is inward directing",
    ]
    _, V, Lambda, _ = ball_problem(SPIN, 1, Norm())
    B, C = avi.sublevel(V, 1), avi.sublevel(V, 2)
    assert avi.check_level_sets(SPIN, Lambda, B, C).expect("holds").evidence == "exact"
    square = Ball([0, 0], 3, MAX)
    avi.check_level_sets(SPIN, Lambda, B, square).expect("refuted", failing="C is inward directing")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: avi.check_lyapunov(SPIN, Norm(), [0, 0]), "needs the neighbourhood"),
        (lambda: avi.check_lyapunov(SPIN, Norm(), [0, 0], form="A3"), "form"),
        (lambda: avi.check_lyapunov(SPIN, x**2, [0, 0], SPIN.spread), "sympy.Lambda"),
        (lambda: avi.check_lyapunov(SPIN, Norm(), 0, SPIN.spread), "Lambda has dimension 1"),
        (lambda: avi.check_lyapunov(SPIN, Norm(), [0, 0], [1, 1]), "no interior"),
        (lambda: avi.check_lyapunov(SPIN, lambda x: x, [0, 0], SPIN.spread), "one number"),
        (lambda: avi.sublevel(x**2, 1), "within"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_end_of_an_interval_that_is_computed_twice_stays_exact():
    H, V = avi.IntervalMap(Rational(1, 10) - x), Max(Abs(x - 0.1) - 0.2, 0)
    verdict = avi.check_lyapunov(H, V, Box(0.1 - 0.2, 0.1 + 0.2), span(1))
    assert verdict.expect("holds").evidence == "exact"
