"""The velocities and the solutions along which a function f rises most.

No derivative of f is needed, so f may have corners. Lengths are shares of the domain's width.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from avi_lib.arrays import Floats, Mask
from avi_lib.geometry.maps import SetValuedMap
from avi_lib.geometry.points import Batched, directions, dot, gradient
from avi_lib.search.rounding import estimate_noise

STEP = 1e-6  # of finite differences, relative to the local length scale
FLAT = 1e-5  # a cosine within this of 0 could have either sign
PRECISE_ERROR = 1e-11  # that of a projection, relative to the local length scale
LENGTHS = np.array([1e-5, 3e-4, 1e-2, 0.1, 0.5])  # of solutions, relative to the local scale


def ignore_distance(X: Floats) -> Floats:
    """The `clearance` where there is no set to avoid."""
    return np.ones(len(X))


class Steepest(NamedTuple):
    """By point."""

    velocity: Floats
    speed: Floats  # of the fastest velocity that was tried
    slowness: Floats  # a lower bound on the least speed in H(x); not positive near a rest point
    slope: Floats  # of f
    cosine: Floats  # the rate at which f rises, as a share of speed times slope
    tolerance: Floats  # the likely error of the cosine
    is_tangent: Mask  # f changes in no coordinate that the velocity moves
    gain: Floats  # the rate for a cosine of 1: that of log f away from Lambda, and else that of f

    def bound_cosine(self) -> Floats:
        """Return a lower bound, so that an optimiser does not chase rounding errors."""
        return self.cosine - self.tolerance

    def bound_rate(self) -> Floats:
        return self.bound_cosine() * self.gain


class Rises(NamedTuple):
    """Bounds on the rise of f, by point and by entry of LENGTHS."""

    time: Floats
    least: Floats
    most: Floats
    is_level: Mask  # the solution moves, and f does not change at all


@dataclass(frozen=True, eq=False)
class Ascent:
    """The rise of f along the solutions of H.

    Attributes:
        precise: f again, or a slower and more accurate form of it.
        clearance: How far a point is from the set that solutions must not enter.
        size: What the local length scale adds to the clearance.
    """

    H: SetValuedMap
    f: Batched
    precise: Batched
    width: Floats
    clearance: Batched
    size: float

    def _measure_rounding(self, X: Floats) -> Floats:
        rounding: Floats = (np.spacing(np.abs(X)) / self.width).max(axis=1)
        return rounding

    def _choose_steps(self, X: Floats) -> tuple[Floats, Floats]:
        """Return the local length scales, and steps that balance truncation against rounding."""
        clearance = self.clearance(X)
        scales = clearance + self.size
        steps = np.maximum(STEP * scales, np.sqrt(self._measure_rounding(X) * scales))
        return scales, np.minimum(steps, clearance / 16)

    def _try_velocities(self, X: Floats, scales: Floats, steps: Floats) -> Steepest:
        """Try the extreme velocity along f's gradient, which is the worst where f is smooth, and
        the extreme velocities in some fixed directions.
        """
        normal = np.nan_to_num(gradient(self.f, X, steps[:, None] * self.width), posinf=0, neginf=0)
        fixed = directions(X.shape[1], 4 * X.shape[1]) / self.width
        c = np.hstack([normal[:, None], np.broadcast_to(fixed, (len(X), *fixed.shape))])
        v, value = self.H.peak(X, c), self.f(X)
        speed = np.linalg.norm(v / self.width, axis=-1).max(axis=1)
        ahead = X[:, None] + v * (steps / np.where(speed > 0, speed, 1))[:, None, None]
        rates = (self.f(ahead) - value[:, None]) / steps[:, None]
        slope = np.maximum(np.linalg.norm(normal * self.width, axis=1), np.abs(rates).max(axis=1))
        rounding = self._measure_rounding(X) + np.spacing(np.abs(value)) / (slope + 1e-300)
        velocity = v[np.arange(len(X)), rates.argmax(axis=1)]
        return Steepest(
            velocity,
            speed,
            -dot(c[:, 1:], v[:, 1:]).min(axis=1),
            slope,
            rates.max(axis=1) / (slope + 1e-300),
            np.minimum(FLAT + 4 * (steps / scales + rounding / steps), 2),
            ~(normal * velocity).any(axis=1),
            speed * slope / (1 if self.clearance is ignore_distance else np.abs(value) + 1e-300),
        )

    def find_steepest(self, X: Floats) -> Steepest:
        return self._try_velocities(X, *self._choose_steps(X))

    def bound_rises(self, X: Floats) -> tuple[Rises, Floats]:
        """Follow the steepest solution from each point. Also return the tolerance of its cosine.

        Euler's method runs with 4, 8 and 16 steps, which gives two Richardson estimates of the
        rise. The bounds allow for twice their difference, and for the rounding of x and of f. They
        are infinite if the method has not converged, or if the solution loses its clearance.
        """
        scales, steps = self._choose_steps(X)
        seen = self._try_velocities(X, scales, steps)
        noise = estimate_noise(self.f, X, self.clearance(X)[:, None] * self.width)
        tolerance = seen.tolerance + 8 * noise / (steps * seen.slope + 1e-300)
        if self.precise is not self.f:
            noise = PRECISE_ERROR * seen.slope * scales
        time = np.outer(scales / np.maximum(seen.speed, 1e-200), LENGTHS)
        starts, scales, steps = (each.repeat(len(LENGTHS), axis=0) for each in (X, scales, steps))
        value = self.precise(X).repeat(len(LENGTHS))
        moves, is_valid = [], np.ones(len(starts), dtype=bool)
        for step_count in (4, 8, 16):
            move = np.zeros_like(starts)  # kept apart from the start, so that no step is rounded
            for _ in range(step_count):
                velocity = self._try_velocities(starts + move, scales, steps).velocity
                move += time.reshape(-1, 1) / step_count * velocity
                is_valid &= np.linalg.norm(move / self.width, axis=1) < 4 * scales
                move[~is_valid] = 0
                is_valid &= self.clearance(starts + move) > 0
            moves.append(move)
        length, gap = np.linalg.norm(np.array([moves[2], moves[2] - moves[1]]) / self.width, axis=2)
        is_valid &= gap <= length / 4
        rises = self.precise(starts + np.array(moves)) - value
        rough, fine = 2 * rises[1:] - rises[:-1]
        rounding = (4 * seen.slope * self._measure_rounding(X) + 4 * noise).repeat(len(LENGTHS))
        error = 2 * np.abs(fine - rough) + rounding + 8 * np.spacing(np.abs(value))
        error[~is_valid] = np.inf
        is_level = is_valid & ~rises.any(axis=0) & (length > 1e-4 * scales)
        bounds = np.minimum(fine, rises[2]) - error, fine + error, is_level
        least, most, level = (each.reshape(time.shape) for each in bounds)
        return Rises(time, least, most, level), tolerance
