"""Held-out problems for Marchaud maps, set-valued contractions and abstract problems."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

import avi_lib as avi
from audit.soundness.problem import Problem, draw_direction, draw_margin, draw_units
from avi_lib.arrays import Floats

ALPHA = 0.7
RUN: dict[str, Any] = {"step_size": 20 / (avi.n + 20), "n_steps": 1000, "n_paths": 1}


def generate_coulomb_friction(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Let H(u) = −du − u/‖u‖ for u ≠ 0, and let H(0) be a ball of radius r about 0.

    The limits at 0 form the unit sphere, so the graph is closed just if r ≥ 1.
    """
    dim = int(rng.integers(1, 4))
    units = draw_units(rng, variant, dim)
    radius = 1 / draw_margin(rng, is_true)
    d = rng.uniform(0, 2)
    speed = units.rate * units.scale

    def evaluate(x: Floats) -> avi.Ball:
        u = units.to_design(x)
        if not u.any():
            return avi.Ball(np.zeros(dim), speed * radius)
        direction = u / np.abs(u).max()  # prevents underflow and overflow in the norm
        return avi.Ball(-speed * units.rotation @ (d * u + direction / avi.p_norm(direction)), 0)

    check = partial(avi.check_marchaud, avi.SetValuedMap(evaluate, dim), units.make_ball(2))
    return Problem(check, units.make_bounding_box(1e-6))


def generate_weighted_operator_norm(rng: Generator, is_true: bool, variant: str) -> Problem:
    """In the 1-norm or the max-norm of z = u/s, z ↦ B sin(z + φ) has the Lipschitz constant ‖B‖.

    Its Jacobian is B diag(cos(z + φ)), which equals B at z = −φ. The rotations that preserve these
    norms are the signed permutations, so the variant "rotated" uses one of those.
    """
    dim = int(rng.integers(2, 7))
    units = draw_units(rng, variant, dim)
    permutation = rng.permutation(np.eye(dim)) * rng.choice([-1, 1], dim)
    if variant == "rotated":
        units = replace(units, rotation=permutation)
    p = float(rng.choice([1, np.inf]))
    s = 10 ** rng.uniform(-1, 1, dim)
    phases = rng.uniform(-2, 2, (dim, 1))
    B = rng.normal(size=(dim, dim))
    B *= ALPHA * draw_margin(rng, is_true) / np.linalg.norm(B, p)
    norm = avi.Norm(p, np.abs(units.rotation) @ (1 / s if p == 1 else s))

    def evaluate(x: Floats) -> Floats:
        z = units.to_design(x) / s[:, None]
        image = units.rotation @ (s[:, None] * (B @ np.sin(z + phases)))
        result: Floats = units.origin[:, None] + units.scale * image
        return result

    T = avi.PerturbedMap(evaluate, avi.Ball(np.zeros(dim), units.scale, norm), vectorized=True)
    start = units.to_point(20 * s)
    checks = [
        partial(avi.check_fixed_point_assumptions, T, ALPHA, norm),
        partial(avi.check_fixed_point_bound, T, ALPHA, start, norm=norm, **RUN),
        partial(avi.check_limit_points, T, ALPHA, start, norm=norm, **RUN),
    ]
    return Problem(checks[rng.integers(len(checks))])


def generate_rotating_contraction(rng: Generator, is_true: bool, variant: str) -> Problem:
    """For Tz = (a + ib)z + the unit disc in the complex plane, the modulus is |a + ib| < 0.7.

    The fixed points form a disc of radius 1/|1 − a − ib|, and the global attractor is a disc of
    radius 1/(1 − a). So the second alternative of (AF3), which the selection "outward" needs, is
    true just if b = 0.
    """
    units = draw_units(rng, variant, 2)
    a = rng.uniform(0.1, 0.5)
    b = (not is_true) * 10 ** rng.uniform(-1.7, -0.4)
    A = np.array([[a, -b], [b, a]])
    T = avi.AffineMap(A, units.origin - A @ units.origin, avi.Ball([0, 0], units.scale))
    start = units.to_point(20 * draw_direction(rng, 2))
    options: dict[str, Any] = RUN | {"step_size": 10 / (avi.n + 10), "n_steps": 5000}
    return Problem(partial(avi.check_limit_points, T, ALPHA, start, "outward", **options))


def generate_growing_diameter(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The ball about u/4 of radius 1 + R g(‖u‖/R)/5 has a modulus of at most 0.45 if |g′| ≤ 1.

    Its diameter is bounded for g = arctan, and unbounded for g = arsinh.
    """
    dim = int(rng.integers(1, 3))
    units = draw_units(rng, variant, dim)
    R = 10 ** rng.uniform(-1, 3)
    g = np.arctan if is_true else np.arcsinh

    def evaluate(x: Floats) -> avi.Ball:
        u = units.to_design(x)
        return units.make_ball(float(1 + R * g(avi.p_norm(u) / R) / 5), u / 4)

    T = avi.SetValuedMap(evaluate, dim)
    return Problem(partial(avi.check_fixed_point_assumptions, T, ALPHA))


def generate_mean_semideviation(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The risk measure Ez + kE(z − Ez)⁺ has the slope pⱼ(1 − kP(z > Ez)) in a zⱼ below the mean.

    P(z > Ez) reaches 1 − pⱼ, and the slopes above the mean are positive. So it is monotone just if
    k(1 − min p) ≤ 1. Its slopes sum to 1, so it is then nonexpansive in the max-norm of z = J/ν.
    """
    state_count = int(rng.integers(2, 6))
    units = draw_units(rng, variant, 1)
    P = (rng.dirichlet(np.ones(state_count), (state_count, 2)) + 1 / state_count) / 2
    costs = rng.normal(size=(state_count, 2))
    nu = 10 ** rng.uniform(0, 1, state_count)
    k = draw_margin(rng, is_true) / (1 - P.min())

    def H(x: int, action: int, J: Floats) -> float:
        z = (J - units.origin) / (units.scale * nu)
        mean = P[x, action] @ z
        risk = mean + k * P[x, action] @ np.maximum(z - mean, 0)
        return float(units.origin[0] + units.scale * nu[x] * (costs[x, action] + 0.69 * risk))

    dp = avi.AbstractDP(H, state_count, range(2), minimize=True)
    return Problem(partial(avi.check_abstract_dp, dp, ALPHA, nu, n_policies=4))
