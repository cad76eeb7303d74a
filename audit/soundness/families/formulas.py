"""Problems for the checks that decide a user's formula or matrix."""

from functools import partial

import numpy as np
import sympy
from numpy.random import Generator

import avi_lib as avi
from audit.soundness.problem import Problem, draw_margin, draw_units


def generate_step_size(rng: Generator, is_true: bool, variant: str) -> Problem:
    """k/((n + m)^p log(n + m)^q) meets (AV4) if 1/2 < p < 1, and fails if p < 1/2 or p > 1."""
    units = draw_units(rng, variant, 1)
    margin = draw_margin(rng, is_true)
    power = round(margin if rng.random() < 0.5 else 0.5 / margin, 4)
    m = avi.n + 2 + round(abs(units.origin[0]))
    step_size = units.scale / (m**power * sympy.log(m) ** int(rng.integers(3)))
    return Problem(partial(avi.check_av4, step_size))


def generate_identity(rng: Generator, is_true: bool, variant: str) -> Problem:
    """Textbook identities. A false one has a tiny positive term added to one side."""
    units = draw_units(rng, variant, 1)
    name = units.symbols[0].name
    shift = round(units.origin[0])
    x = sympy.Symbol(name, real=True) + shift
    k = sympy.Symbol(name, integer=True) + shift
    identities = [
        (sympy.sin(3 * x), 3 * sympy.sin(x) - 4 * sympy.sin(x) ** 3),
        (sympy.floor(k / 2) + sympy.ceiling(k / 2), k),
        (sympy.Max(x, 0) - sympy.Max(-x, 0), x),
        (sympy.sqrt(5 + 2 * sympy.sqrt(6)) * x, (sympy.sqrt(2) + sympy.sqrt(3)) * x),
        ((x + 1) ** 4 - (x - 1) ** 4, 8 * x**3 + 8 * x),
    ]
    left, right = identities[rng.integers(len(identities))]
    term = int(not is_true) * sympy.Integer(10) ** -int(rng.integers(1, 40))
    return Problem(partial(avi.check_identity, avi.Claim("identity", ""), left + term, right))


def generate_orbit(rng: Generator, is_true: bool, variant: str) -> Problem:
    """J = r sin ωt under TJ = J/2 needs errors of size r√(ω² + 1/4), and its residual is less."""
    units = draw_units(rng, variant, 1)
    radius = sympy.Rational(f"{units.scale:.2g}")
    frequency = sympy.Rational(int(rng.integers(1, 20)), 4)
    J = radius * sympy.sin(frequency * avi.t)
    orbit = avi.Orbit([[sympy.S.Half]], [J], 2 * sympy.pi / frequency)
    margin = (1 if is_true else -1) * sympy.Integer(10) ** -int(rng.integers(1, 30))
    epsilon = radius * sympy.sqrt(frequency**2 + sympy.Rational(1, 4)) * (1 + margin)
    return Problem(partial(avi.check_equilibrium, orbit, epsilon))


def generate_jordan_block(rng: Generator, is_true: bool, variant: str) -> Problem:
    """A matrix similar to a Jordan block is Hurwitz just if its eigenvalue is negative.

    The similarity has integer entries and determinant 1, so the floats carry no rounding.
    """
    dim = int(rng.integers(2, 6))
    units = draw_units(rng, variant, dim)
    eigenvalue = (-1 if is_true else 1) * 2.0 ** -int(rng.integers(1, 25))
    lower = np.eye(dim) + np.tril(rng.integers(-1, 2, (dim, dim)), -1)
    A = lower @ (eigenvalue * np.eye(dim) + np.eye(dim, k=1)) @ np.linalg.inv(lower).round()
    A *= 2.0 ** round(np.log2(units.rate))
    arguments = [[1]], [A], [units.origin]
    return Problem(lambda: avi.check_ode_method(*arguments, n_steps=10, n_paths=1).hypotheses[1])
