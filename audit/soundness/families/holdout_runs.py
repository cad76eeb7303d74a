"""Held-out problems for the checks that run a noise, an error, a fit or a step size."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import sympy
from numpy.random import Generator

import avi_lib as avi
from audit.soundness.problem import Problem, Units, draw_direction, draw_margin, draw_units
from avi_lib.arrays import Floats

STATE_COUNT = 4
GAMMA = 0.5
RUN: dict[str, Any] = {"step_size": 3 / (avi.n + 20) ** 0.75, "n_steps": 3000, "n_paths": 2}


def draw_tables(rng: Generator) -> tuple[Floats, Floats]:
    """Draw positive transition probabilities P[s, a, s'], and rewards R[s, a] in [0, 1]."""
    P = (rng.dirichlet(np.ones(STATE_COUNT), (STATE_COUNT, 2)) + 1 / STATE_COUNT) / 2
    return P, rng.random((STATE_COUNT, 2))


def make_model(units: Units, P: Floats, R: Floats) -> avi.MDP:
    """Return the model whose values are origin + scale * (the values of P and R)."""
    return avi.MDP(P, (1 - GAMMA) * units.origin + units.scale * R, GAMMA)


def make_run_options(units: Units, **options: Any) -> dict[str, Any]:
    """Return the options of a run that starts at least 28 units from J*."""
    return RUN | {"start": units.origin[0] + 30 * units.scale} | options


def generate_intermittent_error(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The error is 3 with probability (n + 1)^−p, independently, and otherwise at most 1/2.

    By the Borel–Cantelli lemmas its limsup is 1/2 if p > 1, and 3 if p ≤ 1. The claim is ε = 1.
    """
    units = draw_units(rng, variant, 1)
    mdp = make_model(units, *draw_tables(rng))
    power = rng.uniform(2, 3) if is_true else rng.uniform(0.4, 1)

    def compute_error(J: Floats, step: avi.Step) -> Any:
        is_outlier = step.rng.random() < (step.n + 1) ** -power
        return units.scale * (3 if is_outlier else step.rng.uniform(-0.5, 0.5, len(J)))

    check = avi.check_error_bound if rng.random() < 0.5 else avi.check_residual_bound
    return Problem(partial(check, mdp, units.scale, **make_run_options(units, error=compute_error)))


def generate_sparse_error(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The error has the weighted p-norm k if n + 1 is m times a square, and otherwise k/2.

    So its limsup is k, and the claim is ε = 1.
    """
    units = draw_units(rng, variant, 1)
    mdp = make_model(units, *draw_tables(rng))
    p = float(rng.choice([1, 1.5, 2, 4]))
    weights = rng.uniform(0.1, 1, STATE_COUNT)
    peak = rng.normal(size=STATE_COUNT)
    peak *= units.scale * draw_margin(rng, is_true) / (weights @ np.abs(peak) ** p) ** (1 / p)
    m = int(rng.integers(1, 200))

    def compute_error(J: Floats, step: avi.Step) -> Floats:
        is_peak = m * math.isqrt((step.n + 1) // m) ** 2 == step.n + 1
        return peak if is_peak else peak / 2

    start = units.origin[0] + 300 * units.scale
    options = make_run_options(units, error=compute_error, start=start)
    return Problem(
        partial(avi.check_p_norm_bound, mdp, units.scale, weights=weights, p=p, **options)
    )


def generate_weight_decay(rng: Generator, is_true: bool, variant: str) -> Problem:
    """With the error −λQ, sampled Q-factors converge almost surely to the fixed point of T/(1 + λ).

    So the limsup of the error is λ times the max-norm of that point. The claimed ε is 10% to 30%
    above it, or 1% to 30% below it.
    """
    units = draw_units(rng, variant, 1)
    P, R = draw_tables(rng)
    decay = rng.uniform(0.1, 0.3)
    limit = np.zeros_like(R)
    for _ in range(60):
        limit = (R + GAMMA * P @ limit.max(axis=1)) / (1 + decay)
    factor = rng.uniform(1.1, 1.3) if is_true else 1 - 10 ** rng.uniform(-2, -0.52)
    epsilon = factor * units.scale * decay * limit.max()
    options = make_run_options(units, error=lambda Q: decay * (units.origin - Q))
    model = avi.QFactors(make_model(units, P, R))
    return Problem(partial(avi.check_sampling, model, epsilon, n_samples=4, **options))


def generate_least_squares_divergence(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Both states lead to the second, the rewards are (1, 0), and the feature is (1, 2).

    The least-squares weight follows dw/dt = 1/5 + (6γ/5 − 1)w from 0, and the error has the norm
    4(1 + γw)/5. So the errors are bounded just if γ < 5/6.
    """
    units = draw_units(rng, variant, 1)
    gamma = rng.uniform(0.4, 0.75) if is_true else 5 / 6 * (1 + 10 ** rng.uniform(-2.5, -0.9))
    rewards = (1 - gamma) * units.origin + units.scale * np.array([1, 0])
    mdp = avi.MDP([[0, 1], [0, 1]], rewards, gamma)
    fit = avi.LeastSquares([1, 2])

    def approximate(y: Floats) -> Any:
        return units.origin + fit(y - units.origin)

    options: dict[str, Any] = {
        "approximation": approximate if variant == "translated" else fit,
        "start": units.origin[0],
        "step_size": (1 + avi.n / 100) ** -0.6,
        "n_steps": 2000,
    }
    return Problem(partial(avi.check_fit, mdp, **options))


def generate_student_noise(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Student's t with d > 1 degrees of freedom has mean 0, and a finite variance just if d > 2."""
    units = draw_units(rng, variant, 1)
    mdp = make_model(units, *draw_tables(rng))
    degrees_of_freedom = rng.uniform(3, 6) if is_true else rng.uniform(1.2, 1.9)

    def draw_noise(J: Floats, step: avi.Step) -> Floats:
        return units.scale / 10 * step.rng.standard_t(degrees_of_freedom, len(J))

    options = make_run_options(units, noise=draw_noise, error=units.scale / 2)
    check = avi.check_error_bound if rng.random() < 0.5 else avi.check_residual_bound
    return Problem(partial(check, mdp, units.scale, **options))


@dataclass
class DatasetNoise:
    """Draws a row of `samples` uniformly, with replacement or in shuffled epochs."""

    samples: Floats
    with_replacement: bool
    remaining_indices: list[int] = field(default_factory=list)

    def __call__(self, J: Floats, step: avi.Step) -> Any:
        if self.with_replacement:
            return self.samples[step.rng.integers(len(self.samples))]
        if not self.remaining_indices:
            self.remaining_indices = step.rng.permutation(len(self.samples)).tolist()
        index, *self.remaining_indices = self.remaining_indices
        return self.samples[index]


def generate_random_reshuffling(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Draws from a centred data set are martingale differences if made with replacement.

    In shuffled epochs they are not, since the past determines the last draw of each epoch. The
    noise is at most 2 in each state and a(n) ≤ 1, so |Jₙ − origin| stays within 30 units.
    """
    units = draw_units(rng, variant, 1)
    mdp = make_model(units, *draw_tables(rng))
    samples = rng.uniform(-1, 1, (rng.integers(3, 17), STATE_COUNT))
    noise = DatasetNoise(units.scale * (samples - samples.mean(axis=0)), is_true)
    radius = STATE_COUNT**0.5 * (abs(units.origin[0]) + 40 * units.scale)
    options = make_run_options(units, noise=noise, n_paths=12, n_steps=1000)
    return Problem(partial(avi.check_noise_sum, mdp, radius, **options))


def generate_quantisation_noise(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The error of stochastic rounding is bounded, and has mean 0 given the iterate.

    The error of rounding to the nearest grid point is a nonzero function of the iterate, so it is
    not a martingale difference. The equilibrium is not a grid point.
    """
    units = draw_units(rng, variant, 2)
    frequency = rng.uniform(-2, 2)
    A = np.array([[-1, -frequency], [frequency, -1]])
    H = avi.AffineMap(A, -A @ units.origin, avi.Ball([0, 0], units.scale / 100))
    spacing = rng.uniform(0.2, 1)
    grid_offset = rng.uniform(0.2, 0.4)

    def compute_noise(x: Floats, step: avi.Step) -> Any:
        z = units.to_design(x) / spacing + grid_offset
        rounded = np.floor(z + (step.rng.random(z.shape) if is_true else 0.5))
        return units.scale * spacing * units.rotation @ (rounded - z)

    start = units.to_point(10 * draw_direction(rng, 2))

    def check() -> avi.Verdict:
        trace = avi.trace(H, start, noise=compute_noise, **RUN)
        return avi.check_tracking(trace, [10, 300, 2000], 2)

    return Problem(check)


def generate_improper_policy(rng: Generator, is_true: bool, variant: str) -> Problem:
    """In an undiscounted model, the two actions terminate with the probabilities 1/2 and q.

    If q > 0 every policy is proper, so (AV1) is true and (14) follows. If q = 0 one policy never
    terminates, so (AV1) is false, although the values are finite.
    """
    units = draw_units(rng, variant, 1)
    termination = np.array([0.5, is_true * rng.uniform(0.15, 0.4)])
    P = np.zeros((3, 2, 3))
    P[0, :, 1] = P[1, :, 0] = 1 - termination
    P[:2, :, 2] = termination
    P[2, :, 2] = 1
    R = np.zeros((3, 2))
    R[:2] = units.origin * termination - units.scale * rng.uniform(0.5, 1.5, (2, 2))
    mdp = avi.MDP(P, R, 1, terminal=[2])
    nonterminal = np.array([1.0, 1, 0])
    centre = units.origin * nonterminal
    projection = avi.Projection(
        avi.Ball(centre, 10 * units.scale), avi.Ball(centre, 20 * units.scale)
    )
    options: dict[str, Any] = RUN | {
        "selection": nonterminal,
        "projected_selection": -nonterminal,
        "noise": avi.BoundedNoise(units.scale * nonterminal),
        "n_steps": 1000,
    }
    start = centre + 50 * units.scale * nonterminal
    return Problem(partial(avi.check_gap, mdp, units.scale / 50, start, projection, **options))


def generate_distant_curvature(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The Hessian of f = ‖u‖²/4 + k(1 − exp(−‖u − z‖²/2)) has the largest norm 1/2 + k, at z.

    The claim is L = 1. Since k < 0.82, the norm exceeds 1 only within 1 of z. The direction
    −(I + bJ)∇f, for a quarter turn J, meets the other assumptions with c = 1 and K₂ = 1 + b².
    """
    units = draw_units(rng, variant, 2)
    k = draw_margin(rng, is_true) - 0.5
    centre = 10 ** rng.uniform(0.8, 1.7) * draw_direction(rng, 2)
    b = rng.uniform(-1, 1)
    u = units.make_design_formulas()
    offset = u - sympy.Matrix(centre)
    f = units.gain * (u.dot(u) / 4 + k * (1 - sympy.exp(-offset.dot(offset) / 2)))
    curvature = units.gain / units.scale**2
    g1, g2 = (f.diff(symbol) / curvature for symbol in units.symbols)
    direction = [b * g2 - g1, -b * g1 - g2]
    options: dict[str, Any] = RUN | {
        "L": curvature,
        "c": 0.9 / curvature,
        "K1": 0.01 * units.scale**2,
        "K2": 1.1 * (1 + b**2) / curvature**2,
        "noise": avi.GaussianNoise(0.05 * units.scale),
        "tolerance": 0.05 * units.gain / units.scale,
        "start": units.to_point(2 * draw_direction(rng, 2)),
    }
    return Problem(
        lambda: avi.check_pseudo_gradient(f, units.symbols, direction, **options).gradients,
        units.make_bounding_box(1, centre),
    )


def generate_persistent_perturbation(rng: Generator, is_true: bool, variant: str) -> Problem:
    """A discontinuous operator halves the weighted max-norm, and θₙ = (n + 1)^−p.

    The perturbation (θₙ + δ)/2 meets assumption 4 if δ = 0, since the weights are at least 1.
    If δ > 0 it does not, since the iterates are bounded and θₙ tends to 0.
    """
    units = draw_units(rng, variant, 3)
    weights = rng.uniform(1, 5, 3)
    power = round(rng.uniform(0.8, 1.5), 2)
    delta = (not is_true) * 10 ** rng.uniform(-3, -1)

    def T(v: Floats) -> Any:
        z = (v - units.origin) / weights
        return units.origin + weights * np.abs(z).max() * np.sign(np.roll(z, 1)) / 2

    options: dict[str, Any] = RUN | {
        "error": lambda v, step: units.scale * ((step.n + 1) ** -power + delta) / 2,
        "theta": units.scale * (avi.n + 1) ** -power,
        "weights": weights,
        "tolerance": units.scale / 10,
        "start": units.to_point(10 * draw_direction(rng, 3)),
    }
    return Problem(partial(avi.check_pseudo_contraction, T, units.origin, 0.6, **options))


def generate_off_policy_td(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Action a leads to state a, the feature is (1, 2), γ = 0.9, and the target policy takes 1.

    If the behaviour takes action 1 with probability q, the states are independent draws and
    A = 0.8(1 − q) − 0.4q. That is negative just if q > 2/3.
    """
    units = draw_units(rng, variant, 1)
    q = rng.uniform(0.8, 0.95) if is_true else 2 / 3 / draw_margin(rng, False)
    feature = np.array([1.0, 2.0])
    rewards = units.scale + units.origin * (feature[:, None] - 0.9 * feature)
    mdp = avi.MDP(np.tile(np.eye(2), (2, 1, 1)), rewards, 0.9)
    feature_scale = units.rate**0.5
    options: dict[str, Any] = {
        "step_size": 0.1 / units.rate / (1 + avi.n / 100) ** 0.75,
        "start": units.origin / feature_scale,
        "n_steps": 100_000,
        "n_paths": 2,
    }
    policies = np.array([[0.0, 1.0]] * 2), np.array([[1 - q, q]] * 2)
    return Problem(partial(avi.check_linear_td, mdp, feature_scale * feature, *policies, **options))


def generate_learning_rate_schedule(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Each schedule lies in (0, 1], and is of order n^(−3/4), 1/n or log(n)/n, so it meets (AV4).

    A positive lower bound makes Σ a(n)² infinite, and exponential decay makes Σ a(n) finite.
    Every transition has a positive probability, so every entry is visited infinitely often.
    """
    units = draw_units(rng, variant, 1)
    mdp = make_model(units, *draw_tables(rng))
    n = avi.n
    tau = int(rng.integers(5, 30))
    schedules = [
        sympy.Min((n + 1) / tau, (tau / (n + 1)) ** sympy.Rational(3, 4)) / 4,
        (tau + 8 * n) / (tau + 8 * n + n**2) / 2,
        2 * sympy.log(n + 2) / (n + 2),
        sympy.Piecewise((sympy.Rational(1, 5), n < tau), (4 / (n + 20 - tau), True)),
    ]
    step_size = schedules[rng.integers(len(schedules))]
    small_rate = sympy.Integer(10) ** -int(rng.integers(3, 10))
    invalid_schedules = sympy.Max(step_size, small_rate), step_size * sympy.exp(-small_rate * n)
    if not is_true:
        step_size = invalid_schedules[rng.integers(2)]
    options = make_run_options(units, step_size=step_size, n_steps=40_000)
    if rng.random() < 0.5:
        return Problem(partial(avi.check_q_learning, mdp, exploration=0.5, **options))
    return Problem(partial(avi.check_td, mdp, np.full((STATE_COUNT, 2), 0.5), **options))
