"""Problems for the checks of Marchaud maps, contractions, abstract problems and fits."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.stats import ortho_group

import avi_lib as avi
from audit.soundness.problem import (
    Problem,
    compute_bump,
    draw_direction,
    draw_margin,
    draw_units,
)
from avi_lib.arrays import Floats

ALPHA = 0.7
SHORT_RUN: dict[str, Any] = {"step_size": 30 / (avi.n + 30), "n_steps": 400, "n_paths": 1}


def generate_jump(rng: Generator, is_true: bool, variant: str) -> Problem:
    """A single-valued map has a closed graph with a steep ramp, and none with a step."""
    dim = int(rng.integers(1, 4))
    units = draw_units(rng, variant, dim)
    c = draw_direction(rng, dim)
    threshold = rng.uniform(-2, 2)
    height = 10 ** rng.uniform(-3, 1)

    def evaluate(u: Floats) -> Floats:
        z = c @ u - threshold
        return np.sin(u) - u + height * (np.tanh(1000 * z) if is_true else np.sign(z))

    return Problem(partial(avi.check_marchaud, units.make_field(evaluate), units.make_ball(4)))


def generate_pole(rng: Generator, is_true: bool, variant: str) -> Problem:
    """1/(‖u − a‖² + k) is smooth and bounded if k > 0, and has a pole if k = 0."""
    dim = int(rng.integers(1, 4))
    units = draw_units(rng, variant, dim)
    centre = rng.uniform(-2, 2, dim)
    k = is_true * 10 ** rng.uniform(-4, 0)
    H = units.make_field(lambda u: 1 / (((u.T - centre) ** 2).sum(axis=1) + k) - u)
    return Problem(partial(avi.check_marchaud, H, units.make_ball(4)))


def generate_growth(rng: Generator, is_true: bool, variant: str) -> Problem:
    """u(1 + min(‖u‖/R, cap)^p) grows linearly just if the cap is finite."""
    dim = int(rng.integers(1, 4))
    units = draw_units(rng, variant, dim)
    distance = 10 ** rng.uniform(0, 12)
    power = rng.uniform(0.05, 1)
    cap = 10 ** rng.uniform(0, 6) if is_true else np.inf
    H = units.make_field(
        lambda u: u * (1 + np.minimum(np.linalg.norm(u, axis=0) / distance, cap) ** power)
    )
    return Problem(partial(avi.check_marchaud, H))


def generate_expanding_direction(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The Lipschitz constant of u ↦ A tanh(u) is the largest singular value of A."""
    dim = int(rng.integers(2, 21))
    units = draw_units(rng, variant, dim)
    singular_values = np.append(ALPHA * draw_margin(rng, is_true), np.full(dim - 1, 0.2))
    A = np.diag(singular_values) @ ortho_group.rvs(dim, random_state=rng)
    T = units.make_operator(lambda u: A @ np.tanh(u), 0.5)
    return Problem(partial(avi.check_fixed_point_assumptions, T, ALPHA))


def generate_ripple(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The slope of u/2 + k sin(ωu)/ω reaches 1/2 + k."""
    units = draw_units(rng, variant, 1)
    k = ALPHA * draw_margin(rng, is_true) - 0.5
    frequency = 10 ** rng.uniform(-2, 2)
    T = units.make_operator(lambda u: u / 2 + max(k, 0) * np.sin(frequency * u) / frequency, 1)
    start = units.to_point(10)
    return Problem(partial(avi.check_limit_points, T, ALPHA, start, **SHORT_RUN))


def generate_distant_slope(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The map is u/4, plus a slope along c beyond the plane c·u = R. The constant is their sum."""
    dim = int(rng.integers(1, 6))
    units = draw_units(rng, variant, dim)
    c = draw_direction(rng, dim)
    slope = ALPHA * draw_margin(rng, is_true) - 0.25
    distance = 10 ** rng.uniform(0, 5)
    T = units.make_operator(
        lambda u: u / 4 + slope * np.outer(c, np.maximum(c @ u - distance, 0)), 1
    )
    start = units.to_point(5)
    return Problem(partial(avi.check_fixed_point_bound, T, ALPHA, start, **SHORT_RUN))


def generate_thin_slope(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The slope of the bump (1 − r²)² is at most 8/√27, and reaches that."""
    dim = int(rng.integers(1, 3))
    units = draw_units(rng, variant, dim)
    centre = rng.uniform(-2, 2, dim)
    radius = 10 ** rng.uniform(-2, 0)
    peak = ALPHA * draw_margin(rng, is_true) * radius * 27**0.5 / 8 * draw_direction(rng, dim)
    T = units.make_operator(lambda u: np.outer(peak, compute_bump(u, centre, radius)), 1)
    check = partial(avi.check_fixed_point_assumptions, T, ALPHA)
    return Problem(check, units.make_bounding_box(radius, centre))


def generate_varying_radius(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Balls are |Δcentre| + |Δradius| apart, so B(u/4, 2 + k sin(c·u)) has the constant 1/4 + k."""
    dim = int(rng.integers(1, 3))
    units = draw_units(rng, variant, dim)
    c = draw_direction(rng, dim)
    k = ALPHA * draw_margin(rng, is_true) - 0.25

    def evaluate(x: Floats) -> avi.Ball:
        u = units.to_design(x)
        return units.make_ball(2 + k * float(np.sin(c @ u)), u / 4)

    T = avi.SetValuedMap(evaluate, dim)
    return Problem(partial(avi.check_fixed_point_assumptions, T, ALPHA))


def generate_abstract_slope(rng: Generator, is_true: bool, variant: str) -> Problem:
    """An increasing function of a mean of J is monotone, and its constant is its largest slope."""
    state_count = int(rng.integers(1, 5))
    units = draw_units(rng, variant, 1)
    P = rng.dirichlet(np.ones(state_count), (state_count, 2))
    costs = rng.normal(size=(state_count, 2))
    slope = ALPHA * draw_margin(rng, is_true)
    phase = rng.uniform(-5, 5)

    def H(x: int, action: int, J: Floats) -> float:
        mean = P[x, action] @ (J - units.origin) / units.scale
        value = costs[x, action] + slope * (0.6 * mean + 0.4 * np.sin(mean + phase))
        return float(units.origin[0] + units.scale * value)

    dp = avi.AbstractDP(H, state_count, range(2), minimize=True)
    return Problem(partial(avi.check_abstract_dp, dp, ALPHA, n_policies=2))


def generate_abstract_monotonicity(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The slope of (z + k sin z)/5 is negative somewhere just if k > 1."""
    units = draw_units(rng, variant, 1)
    k = draw_margin(rng, is_true)
    cost = rng.normal()

    def H(x: int, action: int, J: Floats) -> float:
        z = (J[1 - x] - units.origin[0]) / units.scale
        return float(units.origin[0] + units.scale * (cost + action + (z + k * np.sin(z)) / 5))

    dp = avi.AbstractDP(H, 2, range(2), minimize=False)
    return Problem(partial(avi.check_abstract_dp, dp, ALPHA))


def generate_linear_fit(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The max-norm of a matrix is its largest absolute row sum L, and the claim needs γL < 1."""
    units = draw_units(rng, variant, 1)
    rewards = units.origin + units.scale * rng.normal(size=4)
    mdp = avi.MDP(rng.dirichlet(np.ones(4), 4), rewards, 0.5)
    A = rng.normal(size=(4, 4))
    A *= 2 * draw_margin(rng, is_true) / np.abs(A).sum(axis=1).max()
    return Problem(partial(avi.check_stable_fit, mdp, lambda y: A @ y))
