"""Problems for `check_lyapunov`, `check_level_sets` and `check_recipe`."""

from functools import partial

import numpy as np
import sympy
from numpy.random import Generator
from scipy.linalg import solve_continuous_lyapunov

import avi_lib as avi
from audit.soundness.problem import (
    Problem,
    Units,
    compute_bump,
    draw_direction,
    draw_margin,
    draw_units,
)
from avi_lib.arrays import Floats

QUARTER_TURN = np.array([[0.0, -1], [1, 0]])


def sum_squares(u: Floats) -> Floats:
    total: Floats = (u**2).sum(axis=0)
    return total


def make_affine(units: Units, A: Floats, radius: float = 0) -> avi.AffineMap:
    """Return du/dt in Au + a ball, as an `AffineMap` in x."""
    B = units.rate * units.rotation @ A @ units.rotation.T
    spread = avi.Ball(0 * units.origin, units.rate * units.scale * radius)
    return avi.AffineMap(B, -B @ units.origin, spread)


def generate_cubic_basin(rng: Generator, is_true: bool, variant: str) -> Problem:
    """d‖u‖²/dt = 2‖u‖²((c·u)² − 1) for a unit c, so ‖u‖² decreases on balls of radius below 1."""
    dim = int(rng.integers(1, 5))
    units = draw_units(rng, variant, dim)
    c = draw_direction(rng, dim)
    skew = rng.normal(size=(dim, dim))
    H = units.make_field(lambda u: u * ((c @ u) ** 2 - 1) + (skew - skew.T) @ u)
    U = units.make_ball(draw_margin(rng, is_true))
    V = units.make_function(sum_squares)
    return Problem(partial(avi.check_lyapunov, H, V, units.origin, U, vectorized=True))


def generate_disturbed_spiral(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The largest d‖u‖/dt is r − ‖u‖, so the distance to the unit ball decreases if r ≤ 1."""
    units = draw_units(rng, variant, 2)
    A = rng.uniform(-3, 3) * QUARTER_TURN - np.eye(2)
    radius = draw_margin(rng, is_true)
    is_affine = rng.random() < 0.5
    H = make_affine(units, A, radius) if is_affine else units.make_field(A.__matmul__, radius)
    Lambda = units.make_ball(1)
    return Problem(
        partial(avi.check_lyapunov, H, avi.DistanceTo(Lambda), Lambda, units.make_ball(3))
    )


def generate_lyapunov_equation(rng: Generator, is_true: bool, variant: str) -> Problem:
    """With AᵀP + PA = −I, uᵀPu decreases under A + kP⁻¹ccᵀ/2 if k < 1, and increases if k > 1."""
    dim = int(rng.integers(2, 5))
    units = draw_units(rng, variant, dim)
    A = rng.normal(size=(dim, dim))
    A -= (np.linalg.eigvals(A).real.max() + 0.5) * np.eye(dim)
    P = solve_continuous_lyapunov(A.T, -np.eye(dim))
    c = draw_direction(rng, dim)
    H = make_affine(units, A + draw_margin(rng, is_true) / 2 * np.outer(np.linalg.solve(P, c), c))
    u = units.make_design_formulas()
    V = sympy.Lambda(units.symbols, units.gain * (u.T * sympy.Matrix(P) * u)[0])
    return Problem(partial(avi.check_lyapunov, H, V, units.origin, form="A3c"))


def generate_thin_reversal(rng: Generator, is_true: bool, variant: str) -> Problem:
    """du/dt = u(k bump − 1) points outwards near the bump's peak if k > 1, and never otherwise."""
    dim = int(rng.integers(1, 4))
    units = draw_units(rng, variant, dim)
    centre = rng.uniform(0.3, 0.7) * draw_direction(rng, dim)
    radius = 10 ** rng.uniform(-2, -0.6)
    k = draw_margin(rng, is_true)
    H = units.make_field(lambda u: u * (k * compute_bump(u, centre, radius) - 1))
    V = units.make_function(sum_squares)
    check = partial(avi.check_lyapunov, H, V, units.origin, units.make_ball(1), vectorized=True)
    return Problem(check, units.make_bounding_box(radius, centre))


def generate_distant_equilibrium(rng: Generator, is_true: bool, variant: str) -> Problem:
    """du/dt = −u(1 − k tanh²(c·u/R)) attracts globally if k < 1, and has other zeros if k > 1."""
    dim = int(rng.integers(1, 4))
    units = draw_units(rng, variant, dim)
    c = draw_direction(rng, dim) / 10 ** rng.uniform(0, 4)
    k = draw_margin(rng, is_true)
    H = units.make_field(lambda u: -u * (1 - k * np.tanh(c @ u) ** 2))
    V = units.make_function(sum_squares)
    U = units.make_ball(2)
    return Problem(partial(avi.check_lyapunov, H, V, units.origin, U, form="A3c", vectorized=True))


def generate_oversized_attractor(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The global attractor of du/dt in −u + the unit ball is that ball, and no larger one."""
    dim = int(rng.integers(1, 4))
    units = draw_units(rng, variant, dim)
    is_affine = rng.random() < 0.5
    H = make_affine(units, -np.eye(dim), 1) if is_affine else units.make_field(np.negative, 1)
    Lambda = units.make_ball(1 if is_true else draw_margin(rng, False))
    return Problem(partial(avi.check_lyapunov, H, avi.DistanceTo(Lambda), Lambda, form="A3c"))


def generate_degenerate_candidate(rng: Generator, is_true: bool, variant: str) -> Problem:
    """(c·u)² + k‖u‖⁴ decreases under du/dt = −u if k > 0. If k = 0 it vanishes on a plane."""
    dim = int(rng.integers(2, 4))
    units = draw_units(rng, variant, dim)
    c = draw_direction(rng, dim)
    k = is_true * 10 ** rng.uniform(-2, 1)
    V = units.make_function(lambda u: (c @ u) ** 2 + k * sum_squares(u) ** 2)
    H = units.make_field(np.negative)
    U = units.make_ball(1)
    return Problem(partial(avi.check_lyapunov, H, V, units.origin, U, vectorized=True))


def generate_jumping_candidate(rng: Generator, is_true: bool, variant: str) -> Problem:
    """‖u‖² plus a step up at c·u = a decreases under −u. A steep ramp keeps it continuous."""
    dim = int(rng.integers(1, 4))
    units = draw_units(rng, variant, dim)
    c = draw_direction(rng, dim)
    threshold = rng.uniform(0.1, 0.6)
    height = 10 ** rng.uniform(-3, 0)

    def evaluate(u: Floats) -> Floats:
        z = c @ u - threshold
        return sum_squares(u) + height * (np.clip(100 * z, 0, 1) if is_true else z > 0)

    H = units.make_field(np.negative)
    problem = H, units.make_function(evaluate), units.origin, units.make_ball(1)
    form = str(rng.choice(["A3a", "A3b"]))
    return Problem(partial(avi.check_lyapunov, *problem, form=form, vectorized=True))


def generate_slow_decay(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Under (−u₁³ + k u₁, −u₂), ‖u‖² decreases if k = 0. If k > 0 there is a zero at u₁ = √k."""
    units = draw_units(rng, variant, 2)
    k = (not is_true) * 10 ** rng.uniform(-4, -1)
    H = units.make_field(lambda u: [k * u[0] - u[0] ** 3, -u[1]])
    V = sympy.Lambda(units.symbols, units.gain * sum(e**2 for e in units.make_design_formulas()))
    return Problem(partial(avi.check_lyapunov, H, V, units.origin, units.make_ball(1)))


def generate_polynomial_line(rng: Generator, is_true: bool, variant: str) -> Problem:
    """du/dt = −u((u − a)² + k) has no zero but 0 if k > 0, and two more if k < 0."""
    units = draw_units(rng, variant, 1)
    origin = sympy.Integer(round(units.origin[0]))
    scale = sympy.Integer(10) ** round(np.log10(units.scale))
    u = (units.symbols[0] - origin) / scale
    a = sympy.Rational(int(rng.integers(1, 1000)), 7)
    k = (1 if is_true else -1) * sympy.Integer(10) ** -int(rng.integers(1, 12))
    H = avi.IntervalMap(-u * ((u - a) ** 2 + k))
    return Problem(partial(avi.check_lyapunov, H, u**2, float(origin), form="A3c"))


def generate_inward_sphere(rng: Generator, is_true: bool, variant: str) -> Problem:
    """On the unit sphere, u·du/dt = k (c·u)⁸ − 1, which is negative everywhere just if k < 1."""
    dim = int(rng.integers(2, 5))
    units = draw_units(rng, variant, dim)
    c = draw_direction(rng, dim)
    k = draw_margin(rng, is_true)
    H = units.make_field(lambda u: k * (c @ u) ** 7 * c[:, None] - u)
    sets = units.origin, units.make_ball(0.5), units.make_ball(1)
    return Problem(partial(avi.check_level_sets, H, *sets))


def generate_recipe(rng: Generator, is_true: bool, variant: str) -> Problem:
    """No solution of du/dt in −u + B(r) leaves the unit ball just if r ≤ 1. All approach it."""
    dim = int(rng.integers(1, 3))
    units = draw_units(rng, variant, dim)
    radius = draw_margin(rng, is_true)
    is_affine = rng.random() < 0.5
    A = -np.eye(dim)
    H = make_affine(units, A, radius) if is_affine else units.make_field(np.negative, radius)
    times = {"until": 6 / units.rate, "step": 0.04 / units.rate}
    V = avi.LyapunovRecipe(
        H, units.make_ball(1), lambda t: 2 - np.exp(-units.rate * t), avi.Norm(), **times
    )
    distances = 1 + 10 ** rng.uniform(0, 3, 2)
    starts = [units.to_point(distance * draw_direction(rng, dim)) for distance in distances]
    return Problem(partial(avi.check_recipe, V, starts))


def generate_projected_stability(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Under du/dt = −u + 3(u − clip u), solutions converge from |u| < 3/2, and else diverge."""
    units = draw_units(rng, variant, 1)
    H = units.make_field(lambda u: (3 * (u - u.clip(-1, 1)) - u) / units.rate)
    start = units.to_point(1.5 * draw_margin(rng, is_true))
    projection = avi.Projection(units.make_ball(0.5), units.make_ball(1))
    runs = avi.projective_scheme(H, start, projection, n_steps=1000, n_paths=1)
    V = avi.DistanceTo(units.origin)
    return Problem(partial(avi.check_stability, runs, V, units.origin, units.make_ball(1.25)))
