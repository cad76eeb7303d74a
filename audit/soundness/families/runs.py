"""Problems for the checks that run a user's noise, error, operator or objective."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sympy
from numpy.random import Generator

import avi_lib as avi
from audit.soundness.problem import Problem, Units, draw_margin, draw_units
from avi_lib.arrays import Floats

STATE_COUNT = 3
RUN: dict[str, Any] = {"step_size": 10 / (avi.n + 10) ** 0.8 / 4, "n_steps": 4000, "n_paths": 2}


def draw_model(rng: Generator, variant: str) -> tuple[avi.MDP, Units]:
    """Draw a model with γ = 1/2, whose values are near the origin of the units."""
    units = draw_units(rng, variant, 1)
    P = rng.dirichlet(np.ones(STATE_COUNT), (STATE_COUNT, 2))
    return avi.MDP(P, units.origin / 2 + units.scale * rng.random((STATE_COUNT, 2)), 0.5), units


def make_noise_problem(
    rng: Generator, variant: str, noise: Callable[..., Any], bias: float | None = None
) -> Problem:
    """Give a noise to one of the checks that assume (AV5). Every other hypothesis is true."""
    mdp, units = draw_model(rng, variant)
    optimum = avi.solve(mdp, 1e-12 * (abs(units.origin[0]) + units.scale)).values
    scaled = ScaledNoise(noise, units.scale, optimum)
    options: dict[str, Any] = RUN | {"noise": scaled, "start": optimum + units.scale}
    radius = 100 * units.scale + 2 * abs(units.origin[0])
    checks = [
        partial(avi.check_error_bound, mdp, 10 * units.scale, **options),
        partial(avi.check_residual_bound, mdp, 10 * units.scale, **options),
        partial(avi.check_noise_sum, mdp, radius, **options | {"n_paths": 12, "n_steps": 1000}),
        partial(
            avi.check_pseudo_contraction,
            lambda v: (v + optimum) / 2,
            optimum,
            0.5,
            tolerance=10 * units.scale,
            **options,
        ),
    ]
    return Problem(checks[rng.integers(len(checks))], bias=bias)


@dataclass
class ScaledNoise:
    """Calls a function of (J − J*) / scale, and scales its result."""

    function: Callable[..., Any]
    scale: float
    optimum: Floats

    def __call__(self, J: Floats, step: avi.Step) -> Any:
        return self.scale * self.function((J - self.optimum) / self.scale, step)


@dataclass
class Autoregression:
    """M' = ρM + a normal draw. Its mean given the past is ρM."""

    rho: float
    state: Any = 0.0

    def __call__(self, u: Floats, step: avi.Step) -> Any:
        self.state = self.rho * self.state + step.rng.normal(size=len(u))
        return self.state


def generate_biased_noise(rng: Generator, is_true: bool, variant: str) -> Problem:
    """A centred draw of variance 1, plus a constant in one state, is a martingale difference
    just if the constant is 0.
    """
    bias = (not is_true) * 10 ** rng.uniform(-2, -0.3)
    mean = bias * rng.choice([-1, 1]) * np.eye(STATE_COUNT)[rng.integers(STATE_COUNT)]
    laws: list[Callable[[Generator], Floats]] = [
        lambda source: source.normal(size=STATE_COUNT),
        lambda source: source.exponential(size=STATE_COUNT) - 1,
        lambda source: ((source.random(STATE_COUNT) < 0.1) - 0.1) / 0.3,
    ]
    draw = laws[rng.integers(len(laws))]
    return make_noise_problem(rng, variant, lambda u, step: mean + draw(step.rng), bias)


def generate_correlated_noise(rng: Generator, is_true: bool, variant: str) -> Problem:
    """An autoregression is a martingale difference just if ρ = 0."""
    rho = (not is_true) * rng.choice([-1, 1]) * rng.uniform(0.1, 0.9)
    return make_noise_problem(rng, variant, Autoregression(rho))


def generate_variance_in_time(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The variance (1 + min(n, cap)/100)^p is bounded just if the cap is finite."""
    power = rng.uniform(0.05, 0.5)
    cap = 10 ** rng.uniform(1, 5) if is_true else np.inf
    return make_noise_problem(
        rng,
        variant,
        lambda u, step: step.rng.normal(0, (1 + min(step.n, cap) / 100) ** (power / 2), len(u)),
    )


def generate_variance_in_space(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The standard deviation (1 + |u|^p)/10 meets (AV5) just if p ≤ 1."""
    power = rng.uniform(0.3, 1) if is_true else rng.uniform(1.02, 1.5)
    return make_noise_problem(
        rng, variant, lambda u, step: (1 + abs(u) ** power) / 10 * step.rng.normal(size=len(u))
    )


def make_error_problem(rng: Generator, variant: str, error: Callable[[avi.Step], Any]) -> Problem:
    """Give an error to one of the checks that assume limsup ‖εₙ‖ ≤ 1, in the problem's units."""
    mdp, units = draw_model(rng, variant)
    options: dict[str, Any] = RUN | {
        "error": lambda J, step: units.scale * error(step),
        "start": units.origin[0],
    }
    checks = [
        partial(avi.check_error_bound, mdp, units.scale, **options),
        partial(avi.check_residual_bound, mdp, units.scale, **options),
        partial(avi.check_p_norm_bound, mdp, units.scale, weights=1 / STATE_COUNT, **options),
    ]
    return Problem(checks[rng.integers(len(checks))])


def generate_decaying_error(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The limsup of k cos(t) + (n + 1)^−p / 10 is k."""
    k = draw_margin(rng, is_true)
    power = rng.uniform(0.1, 2)
    return make_error_problem(
        rng, variant, lambda step: k * np.cos(step.t) + (step.n + 1) ** -power / 10
    )


def generate_late_error(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The limsup of k n/(n + N) is k, however large N is."""
    k = draw_margin(rng, is_true)
    delay = 10 ** rng.uniform(1, 8)
    return make_error_problem(rng, variant, lambda step: k * step.n / (step.n + delay))


def generate_unbounded_error(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Independent normal errors have an infinite limsup. Clipped ones have their bound."""
    sd = rng.uniform(0.02, 0.5)
    limit = 1 if is_true else np.inf
    return make_error_problem(
        rng, variant, lambda step: np.clip(step.rng.normal(0, sd), -limit, limit)
    )


def generate_rounded_values(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The approximation y ↦ y − k has the error k at every step."""
    mdp, units = draw_model(rng, variant)
    k = units.scale * (1 if is_true else draw_margin(rng, False))
    options: dict[str, Any] = RUN | {"approximation": lambda y: y - k, "start": units.origin[0]}
    return Problem(partial(avi.check_error_bound, mdp, units.scale, **options))


def generate_measured_errors(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The errors (1 + n/N)^p times a uniform draw are bounded just if p ≤ 0."""
    mdp, units = draw_model(rng, variant)
    power = (-1 if is_true else 1) * rng.uniform(0.05, 1)
    delay = 10 ** rng.uniform(1, 6)

    def compute_error(J: Floats, step: avi.Step) -> Any:
        return units.scale * (1 + step.n / delay) ** power * step.rng.uniform(-1, 1, len(J))

    options: dict[str, Any] = {"error": compute_error, "start": units.origin[0], "n_steps": 2000}
    if rng.random() < 0.5:
        return Problem(partial(avi.check_fit, mdp, **options))
    return Problem(lambda: avi.report(mdp, **options).verdict)


def generate_pseudo_contraction(rng: Generator, is_true: bool, variant: str) -> Problem:
    """The largest |k u cos u| / |u| is k, and is approached as u tends to 0."""
    units = draw_units(rng, variant, 2)
    k = 0.7 * draw_margin(rng, is_true)

    def T(v: Floats) -> Floats:
        u = (v - units.origin) / units.scale
        return units.origin + units.scale * k * u * np.cos(u)

    options: dict[str, Any] = RUN | {
        "start": units.to_point(rng.normal(size=2)),
        "tolerance": units.scale / 100,
    }
    return Problem(partial(avi.check_pseudo_contraction, T, units.origin, 0.7, **options))


def generate_pseudo_gradient(rng: Generator, is_true: bool, variant: str) -> Problem:
    """For f = 1 − cos u₁ + u₂²/2 and the direction −∇f, the constants 0 (the minimum) and
    L = c = K₂ = 1 are sharp. A false problem overstates one of them.
    """
    units = draw_units(rng, variant, 2)
    factors = np.ones(4)
    factors[rng.integers(4)] = draw_margin(rng, is_true)
    u = units.make_design_formulas()
    f = units.gain * (2 - factors[0] - sympy.cos(u[0]) + u[1] ** 2 / 2)
    curvature = units.gain / units.scale**2
    direction = [-f.diff(symbol) / curvature for symbol in units.symbols]
    options: dict[str, Any] = RUN | {
        "L": curvature / factors[1],
        "c": factors[2] / curvature,
        "K1": 1e-12 * units.scale**2,
        "K2": 1 / (factors[3] * curvature**2),
        "tolerance": 0.01 * units.gain / units.scale,
        "start": units.to_point(rng.uniform(0.5, 2, 2)),
    }
    return Problem(
        lambda: avi.check_pseudo_gradient(f, units.symbols, direction, **options).gradients
    )
