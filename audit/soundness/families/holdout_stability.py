"""Held-out problems for Lyapunov functions, level sets, the recipe and the projective scheme."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import sympy
from numpy.random import Generator

import avi_lib as avi
from audit.soundness.problem import Problem, Units, draw_direction, draw_margin, draw_units
from avi_lib.arrays import Floats


def make_polytope(units: Units, vertices: Floats) -> avi.Polytope:
    """Return the convex hull of vertices[vertex, coordinate], which are given in u."""
    return avi.Polytope([units.to_point(vertex) for vertex in vertices])


def make_velocity_set(units: Units, vertices: Floats) -> avi.Polytope:
    """Return the convex hull of the velocities du/dt in vertices[vertex, coordinate]."""
    return avi.Polytope(units.rate * units.scale * vertices @ units.rotation.T)


def make_squared_norm(units: Units) -> sympy.Lambda:
    """Return ‖u‖² as a formula in the symbols."""
    squares = sum(coordinate**2 for coordinate in units.make_design_formulas())
    return sympy.Lambda(units.symbols, units.gain * squares)


def generate_pendulum_energy(rng: Generator, is_true: bool, variant: str) -> Problem:
    """With the damping d(b − 1 + cos u₁), the energy E has dE/dt = −d(b − 1 + cos u₁)u₂².

    On the closure of U = {E < h}, 1 − cos u₁ ≤ h. If b > h the damping is positive there, and E
    decreases strictly, since u₂ vanishes on an interval of time only at the equilibrium 0.
    If b < h, E increases at the points of U with 1 − cos u₁ > b and u₂ ≠ 0.
    """
    units = draw_units(rng, variant, 2)
    height = rng.uniform(0.3, 1.5)
    b = height / draw_margin(rng, is_true)
    d = rng.uniform(0.3, 2)
    H = units.make_field(lambda u: [u[1], -np.sin(u[0]) - d * (b - 1 + np.cos(u[0])) * u[1]])
    angle, velocity = units.make_design_formulas()
    energy = 2 * sympy.sin(angle / 2) ** 2 + velocity**2 / 2
    V = sympy.Lambda(units.symbols, units.gain * energy)
    form = str(rng.choice(["A3a", "A3b"]))

    def check() -> avi.Verdict:
        U = avi.sublevel(V, units.gain * height, units.make_ball(3))
        return avi.check_lyapunov(H, V, units.origin, U, form=form)

    return Problem(check)


def generate_uncertain_coupling(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Under du/dt = −u + (θu₂, 0) + a rotation, u·du/dt = θu₁u₂ − ‖u‖².

    That is negative definite just if |θ| < 2, and θ ranges from above −3/2 to 2k.
    """
    units = draw_units(rng, variant, 2)
    couplings = rng.uniform(-1.5, 0), 2 * draw_margin(rng, is_true)
    frequency = rng.uniform(-2, 2)
    matrices = np.array([[[-1, theta - frequency], [frequency, -1]] for theta in couplings])
    H = avi.SetValuedMap(lambda x: make_velocity_set(units, matrices @ units.to_design(x)), 2)
    problem = H, make_squared_norm(units), units.origin, units.make_ball(1)
    return Problem(partial(avi.check_lyapunov, *problem, form="A3b"))


def generate_diagonal_dominance(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Let du/dt be in Nu − u + a box of half-widths kᵢ(1 − sᵢ), where sᵢ = Σⱼ |Nᵢⱼ| and Nᵢᵢ = 0.

    Where uᵢ = ‖u‖∞ = r, the largest duᵢ/dt is (1 − sᵢ)(kᵢ − r), at a vertex of the cube. So the
    max-norm distance to the unit cube decreases if every kᵢ < 1, and can increase if one exceeds 1.
    """
    dim = int(rng.integers(2, 5))
    units = draw_units(rng, variant, dim)
    row_sums = rng.uniform(0.2, 0.8, dim)
    N = rng.normal(size=(dim, dim)) * (1 - np.eye(dim))
    N *= (row_sums / np.abs(N).sum(axis=1))[:, None]
    k = rng.permutation(np.append(draw_margin(rng, is_true), np.full(dim - 1, 0.6)))
    half_widths = k * (1 - row_sums)
    A = units.rate * units.rotation @ (N - np.eye(dim)) @ units.rotation.T
    if variant == "rotated":
        cube = np.array(list(product([-1.0, 1.0], repeat=dim)))
        H = avi.AffineMap(A, 0, make_velocity_set(units, half_widths * cube))
        V = units.make_function(lambda u: np.maximum(np.abs(u).max(axis=0) - 1, 0))
        sets = make_polytope(units, cube), make_polytope(units, 3 * cube)
        return Problem(partial(avi.check_lyapunov, H, V, *sets, vectorized=True))
    speeds = units.rate * units.scale * half_widths
    H = avi.AffineMap(A, -A @ units.origin, avi.Box(-speeds, speeds))
    Lambda, U = (avi.Ball(units.origin, r * units.scale, avi.Norm(np.inf)) for r in (1, 3))
    return Problem(partial(avi.check_lyapunov, H, avi.DistanceTo(Lambda), Lambda, U))


def generate_lasso_flow(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Under du/dt in c − u − ∂‖u‖₁, u·du/dt = c·u − ‖u‖₁ − ‖u‖², which is negative if ‖c‖∞ < 1.

    If just one |cᵢ| = k exceeds 1, there is an equilibrium of norm k − 1, and beyond that norm
    ‖u‖ still decreases.
    """
    dim = int(rng.integers(1, 4))
    units = draw_units(rng, variant, dim)
    k = draw_margin(rng, is_true)
    c = rng.permutation(np.append(k * rng.choice([-1, 1]), rng.uniform(-0.8, 0.8, dim - 1)))

    def evaluate(x: Floats) -> avi.Polytope:
        u = units.to_design(x)
        subgradients = product(*([np.sign(entry)] if entry else [-1.0, 1.0] for entry in u))
        return make_velocity_set(units, c - u - np.array(list(subgradients)))

    V = units.make_function(lambda u: u @ u)
    problem = avi.SetValuedMap(evaluate, dim), V, units.origin, units.make_ball(1)
    violation = None if is_true else units.make_bounding_box(k - 1)
    return Problem(partial(avi.check_lyapunov, *problem), violation)


def generate_unbounded_sublevel_sets(rng: Generator, is_true: bool, variant: str) -> Problem:
    """With w = 1 + u₁², V = u₁²/w + u₂² has dV/dt = −12u₁²/w⁴ − 4u₂²/w² − 2k(u₁²/w² + u₂²).

    If k > 0, V bounds u₂, and then the term −ku₁ bounds u₁, so 0 is the global attractor.
    If k = 0, V still decreases, but no solution leaves {u₁ > √2, u₂(u₁ − √2) ≥ 2}: on its
    boundary, the derivative of u₂(u₁ − √2) is 3u₁u₂²(u₁ + 2√2)(u₁² − √2u₁ + 2)/(2w²) > 0.
    """
    units = draw_units(rng, variant, 2)
    k = is_true * 10 ** rng.uniform(-2, 0)

    def evaluate(u: Floats) -> Any:
        weight = (1 / (1 + u[0] ** 2)) ** 2
        return np.array([2 * u[1] - 6 * u[0] * weight, -2 * (u[0] + u[1]) * weight]) - k * u

    u1, u2 = units.make_design_formulas()
    V = sympy.Lambda(units.symbols, units.gain * (u1**2 / (1 + u1**2) + u2**2))
    problem = units.make_field(evaluate), V, units.origin, units.make_ball(2)
    return Problem(partial(avi.check_lyapunov, *problem, form="A3c"))


def generate_double_well(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The gradient flow of V = (u₁² − 1)²/4 + λu₂²/2 has the global attractor [−1, 1] × {0}.

    That segment contains every equilibrium, so V decreases outside it, and V never increases.
    A false problem claims a longer or a shorter segment.
    """
    units = draw_units(rng, variant, 2)
    curvature = rng.uniform(0.3, 3)
    endpoint = 1.0 if is_true else draw_margin(rng, rng.random() < 0.5)
    H = units.make_field(lambda u: [u[0] - u[0] ** 3, -curvature * u[1]])
    u1, u2 = units.make_design_formulas()
    V = sympy.Lambda(units.symbols, units.gain * ((u1**2 - 1) ** 2 / 4 + curvature * u2**2 / 2))
    Lambda = make_polytope(units, np.array([[-1, 0], [endpoint, 0]]))
    return Problem(partial(avi.check_lyapunov, H, V, Lambda, units.make_ball(3), form="A3c"))


def generate_polygon_in_spiral(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Under du/dt = −u + a rotation at the rate ω, take a regular m-gon with the inradius r.

    The largest outward velocity on an edge is r(ω tan(π/m) − 1), at a vertex. So the polygon is
    inward directing if ω tan(π/m) < 1, and solutions leave it if ω tan(π/m) > 1.
    """
    units = draw_units(rng, variant, 2)
    vertex_count = int(rng.integers(3, 13))
    frequency = draw_margin(rng, is_true) / np.tan(np.pi / vertex_count)
    angles = rng.uniform(0, 2 * np.pi) + 2 * np.pi * np.arange(vertex_count) / vertex_count
    C = make_polytope(units, np.column_stack([np.cos(angles), np.sin(angles)]))
    H = units.make_field(lambda u: [-u[0] - frequency * u[1], frequency * u[0] - u[1]])
    sets = units.origin, units.make_ball(0.3), C, units.make_ball(2)
    return Problem(partial(avi.check_level_sets, H, *sets))


def generate_bistable_cascade(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Under (u₁(u₁² − 1)/(u₁² + 1), mu₁ − u₂), the basin of 0 is the strip |u₁| < 1.

    The field is Lipschitz, and each box |u₁| < a < 1, |u₂| < b with b > |m| is invariant.
    One start has |u₁| = k, so the recipe's hypotheses are true just if k < 1.
    """
    units = draw_units(rng, variant, 2)
    m = rng.uniform(-4, 4)
    k = draw_margin(rng, is_true)
    H = units.make_field(lambda u: [u[0] * (u[0] ** 2 - 1) / (u[0] ** 2 + 1), m * u[0] - u[1]])
    times: dict[str, Any] = {"until": 18 / units.rate, "step": 0.1 / units.rate}
    V = avi.LyapunovRecipe(H, units.origin, lambda t: 2 - 1 / (1 + units.rate * t), **times)
    starts = [units.to_point([u1, rng.uniform(-2, 2)]) for u1 in (k, -0.5)]
    return Problem(partial(avi.check_recipe, V, starts))


def generate_hopfield_network(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Under du/dt = −u + kccᵀ tanh u with ‖c‖ = 1, u·du/dt ≤ (k − 1)‖u‖².

    If k < 1 then ‖u‖² meets (A3a), and every ball about 0 is inward directing. If k > 1 the
    Jacobian at 0 has the eigenvalue k − 1 > 0, so (A3a) is false. The noise is bounded and centred.
    """
    dim = int(rng.integers(1, 4))
    units = draw_units(rng, variant, dim)
    c = draw_direction(rng, dim)
    W = draw_margin(rng, is_true) * np.outer(c, c)
    H = units.make_field(lambda u: (W @ np.tanh(u) - u) / units.rate)
    projection = avi.Projection(units.make_ball(1), units.make_ball(2))
    start = units.to_point(5 * draw_direction(rng, dim))
    options: dict[str, Any] = {
        "noise": avi.BoundedNoise(2 * units.scale),
        "step_size": (avi.n + 1) ** -0.6,
        "n_steps": 2000,
        "n_paths": 2,
    }

    def check() -> avi.Verdict:
        runs = avi.projective_scheme(H, start, projection, **options)
        V = make_squared_norm(units)
        return avi.check_projections_stop(runs, V, units.origin, units.make_ball(3))

    return Problem(check)
