"""What a family of problems generates, and the changes of units that must not alter a verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.stats import ortho_group

import avi_lib as avi
from avi_lib.arrays import Floats

VARIANTS = "plain", "translated", "rescaled", "rotated", "renamed"


class Problem(NamedTuple):
    """One call of a check. A false problem may say how small or remote its violation is."""

    check: Callable[[], avi.Verdict]
    violation: avi.Box | None = None  # contains every point at which the claim fails
    bias: float | None = None  # of a noise, in standard deviations


@dataclass(frozen=True)
class Units:
    """The coordinates x = origin + scale * rotation @ u of a problem that is designed in u.

    The variant "rescaled" also multiplies velocities by `rate`, and values of V or f by `gain`.
    """

    origin: Floats
    rotation: Floats
    scale: float
    rate: float
    gain: float
    symbols: tuple[sympy.Symbol, ...]

    def to_point(self, u: ArrayLike) -> Floats:
        point: Floats = self.origin + self.scale * self.rotation @ np.full(len(self.origin), u)
        return point

    def to_design(self, x: Floats) -> Floats:
        """Return u, for one point or for a stack x[coordinate, point]."""
        return self.rotation.T @ (x.T - self.origin).T / self.scale

    def make_ball(self, radius: float, centre: ArrayLike = 0.0) -> avi.Ball:
        return avi.Ball(self.to_point(centre), self.scale * radius)

    def make_bounding_box(self, radius: float, centre: ArrayLike = 0.0) -> avi.Box:
        return avi.Box(*self.make_ball(radius, centre).bounds)

    def make_field(self, f: Callable[[Floats], ArrayLike], radius: float = 0) -> avi.PerturbedMap:
        """Return du/dt in f(u) + a ball of this radius. f takes u[coordinate, point]."""
        speed = self.rate * self.scale
        return avi.PerturbedMap(
            lambda x: speed * self.rotation @ np.array(f(self.to_design(x))),
            avi.Ball(0 * self.origin, speed * radius),
            vectorized=True,
        )

    def make_operator(self, f: Callable[[Floats], ArrayLike], radius: float) -> avi.PerturbedMap:
        """Return Tu = f(u) + a ball of this radius. f takes u[coordinate, point]."""
        return avi.PerturbedMap(
            lambda x: (
                (self.origin + self.scale * (self.rotation @ np.array(f(self.to_design(x)))).T).T
            ),
            avi.Ball(0 * self.origin, self.scale * radius),
            vectorized=True,
        )

    def make_function(self, V: Callable[[Floats], ArrayLike]) -> Callable[[Floats], Floats]:
        return lambda x: self.gain * np.asarray(V(self.to_design(x)))

    def make_design_formulas(self) -> sympy.Matrix:
        """Return u as a column of formulas in the symbols."""
        offset = sympy.Matrix(self.symbols) - sympy.Matrix(self.origin)
        return sympy.Matrix(self.rotation.T / self.scale) * offset


def draw_units(rng: Generator, variant: str, dim: int) -> Units:
    """Draw the units of one variant. Every variant consumes the same random numbers."""
    origin = rng.normal(size=dim) * 10 ** rng.uniform(1, 8)
    rotation = ortho_group.rvs(dim, random_state=rng) if dim > 1 else -np.eye(1)
    factors = 10 ** rng.uniform(-6, 6, 3)
    names = rng.permutation(list("abcdefghijklmopqrsuvwxyz"))[:dim]
    scale, rate, gain = factors.tolist() if variant == "rescaled" else (1.0, 1.0, 1.0)
    return Units(
        origin * (variant == "translated"),
        rotation if variant == "rotated" else np.eye(dim),
        scale,
        rate,
        gain,
        tuple(map(sympy.Symbol, names)) if variant == "renamed" else sympy.symbols(f"x:{dim}"),
    )


def draw_margin(rng: Generator, is_true: bool) -> float:
    """Draw a factor that is 0.1% to 30% below 1 for a true problem, and above 1 for a false one."""
    return float(1 + (-1 if is_true else 1) * 10 ** rng.uniform(-3, -0.5))


def compute_bump(u: Floats, centre: Floats, radius: float) -> Floats:
    """Return (1 - r²)², where r = ‖u - centre‖ / radius, or 0 for r > 1. Its peak is 1."""
    squares: Floats = ((u.T - centre) ** 2).sum(axis=-1) / radius**2
    return np.maximum(1 - squares, 0) ** 2


def draw_direction(rng: Generator, dim: int) -> Floats:
    vector = rng.normal(size=dim)
    return vector / float(np.linalg.norm(vector))


# A family takes a generator, whether the claim is to be true, and one of the VARIANTS.
type Family = Callable[[Generator, bool, str], Problem]
