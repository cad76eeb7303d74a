"""The search for two points between which a function changes faster than a claimed bound.

It samples a box and many scales around it, takes the worst direction of the Jacobian at each point,
improves the best points locally, and subdivides segments towards jumps. A pair is a counterexample
only if its excess over the bound is well above the rounding errors that are measured there.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from avi_lib.arrays import Floats
from avi_lib.geometry.norms import Norm
from avi_lib.geometry.points import Batched, dot, show
from avi_lib.search.cloud import BOX_RADIUS, DECADES, Cloud
from avi_lib.search.optimization import TRIAL_COUNT, maximize, select_local_maxima
from avi_lib.search.rounding import SINGLE_TO_DOUBLE, estimate_noise, is_single_precision
from avi_lib.search.singularities import locate_singularities
from avi_lib.seed import probe_rng

MAX_POINTS = 2000  # in the box, and as many again on other scales
MAX_DIM = 1000  # a Jacobian takes as many evaluations, and its square in memory
ITERATION_COUNT = 20
MAX_JACOBIAN_ENTRIES = 2**22  # in memory at one time
LENGTH_FACTORS = 4.0 ** np.arange(-2, 18)  # of the pairs that verify a candidate
SOLVER_ERROR = 1e-7  # relative, of a value that an iterative solver inside f computes
RELATIVE_TOLERANCE = 1e-9  # of the bound, which the user may have computed in floats


class Criterion(Protocol):
    """What is bounded: ``measure_change(f(y) - f(x)) <= bound * norm(y - x)``."""

    @property
    def norm(self) -> Norm: ...

    def measure_change(self, difference: Floats) -> Floats: ...

    def measure_error(self, error: Floats, difference: Floats) -> Floats:
        """Return the most that errors of these sizes, by component, add to the change."""

    def find_direction(self, jacobians: Floats) -> Floats:
        """Return the unit vector with the largest change, for each of jacobians[point, in, out]."""


@dataclass(frozen=True)
class Lipschitz:
    """The change of f is its norm."""

    norm: Norm
    output_norm: Norm

    def measure_change(self, difference: Floats) -> Floats:
        return self.output_norm(difference)

    def measure_error(self, error: Floats, difference: Floats) -> Floats:
        return dot(error, np.abs(self.output_norm.gradient(difference)))

    def find_direction(self, jacobians: Floats) -> Floats:
        """It is exact for p = 1, 2 and infinity. Otherwise it comes from the power method."""
        points, axes = np.arange(len(jacobians)), np.eye(jacobians.shape[1])
        if self.output_norm.p == np.inf:
            rows = self.output_norm.plain(jacobians).swapaxes(1, 2)
            return self.norm.extreme(rows[points, self.norm.dual(rows).argmax(axis=1)] + 1e-300)
        if self.norm.p == 1:
            stretches = self.output_norm(jacobians) / self.norm(axes)
            return self.norm.extreme(axes[stretches.argmax(axis=1)])
        inverse = np.linalg.inv(self.norm.plain(axes))
        u = np.linalg.svd(inverse @ self.output_norm.plain(jacobians))[0][..., 0] @ inverse
        for _ in range(0 if self.norm.p == 2 else 30):
            c = self.output_norm.gradient(np.einsum("pi,pio->po", u, jacobians))
            u = self.norm.extreme(np.einsum("po,pio->pi", c, jacobians) + 1e-300)
        unit: Floats = u / self.norm(u)[:, None]
        return unit


def _replace_zeros(values: Floats) -> Floats:
    return np.where(values == 0, np.inf, values)


@dataclass(frozen=True)
class Decrease:
    """The change of f is the largest decrease of a component, when one coordinate increases.

    Components that do not change are left out. Their 0 would hide an increase that is fading.
    """

    norm: Norm

    def measure_change(self, difference: Floats) -> Floats:
        change: Floats = -_replace_zeros(difference).min(axis=-1)
        return np.where(difference.any(axis=-1), change, 0)

    def measure_error(self, error: Floats, difference: Floats) -> Floats:
        index = _replace_zeros(difference).argmin(axis=-1)
        return np.take_along_axis(error, index[..., None], -1)[..., 0]

    def find_direction(self, jacobians: Floats) -> Floats:
        axes = np.eye(jacobians.shape[1])
        best = axes[(_replace_zeros(jacobians).min(axis=2) / self.norm(axes)).argmin(axis=1)]
        unit: Floats = best / self.norm(best)[:, None]
        return unit


class SlopeResult(NamedTuple):
    met: bool | None  # None if the worst pair is too close to rounding to tell
    slope: float  # of the worst pair
    pair: Floats
    scope: str

    @property
    def witness(self) -> str:
        x, y = self.pair
        return f"x = {show(x)} and y − x = {show(y - x)}" if len(x) <= 6 else ""


@dataclass(frozen=True, eq=False)
class SlopeSearch:
    """A search around `centres`, one a row, for a function whose features have about this `scale`.

    It evaluates f about `budget` times. f must return NaN where it is undefined. Its values may
    be off by `error`, even where that does not show as noise, as when a solver mistakes a near tie.
    Beyond the length scale, that error grows in proportion to the distance.
    """

    f: Batched
    criterion: Criterion
    centres: Floats
    scale: float
    budget: int
    error: float

    @cached_property
    def cloud(self) -> Cloud:
        count = int(np.clip(self.budget // (4 * (self.centres.shape[1] + 3)), 2, MAX_POINTS))
        return Cloud(self.centres, self.criterion.norm, self.scale, count)

    @cached_property
    def _precision(self) -> int:
        """The rounding unit of f, relative to float64's. A step function's few values are exact."""
        values = np.unique(self.f(self.cloud.points[:64]))
        return SINGLE_TO_DOUBLE if len(values) > 32 and is_single_precision(values).all() else 1

    def _bound_errors(self, X: Floats) -> Floats:
        errors: Floats = self.error * self.cloud.measure_distances(X).clip(min=1)
        return errors

    def _choose_lengths(self, X: Floats) -> Floats:
        """Return lengths for finite differences, which balance truncation against rounding."""
        extent = self.scale * self.cloud.measure_distances(X).clip(max=1)
        lengths: Floats = np.maximum(
            np.maximum(1e-6 * extent, 1e3 * self._bound_errors(X)),
            4 * np.sqrt(self.criterion.norm(np.spacing(X)) * extent),
        )
        return np.maximum(lengths, 256 * self.criterion.norm(np.spacing(X)))

    def _find_directions(self, X: Floats, lengths: Floats) -> Floats:
        dim = X.shape[1]
        steps = lengths[:, None] * self.cloud.axis_scales / self.scale
        directions = []
        for rows in np.array_split(range(len(X)), len(X) * dim**2 // MAX_JACOBIAN_ENTRIES + 1):
            if len(rows):
                values = self.f(X[rows, None] + steps[rows, None] * np.eye(dim + 1, dim))
                jacobians = (values[:, :-1] - values[:, -1:]) / steps[rows, :, None]
                directions.append(
                    self.criterion.find_direction(np.nan_to_num(jacobians, posinf=0, neginf=0))
                )
        return np.vstack(directions)

    def _measure_pairs(self, X: Floats, Y: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the change of f, its difference, the distance, and the change's rounding unit."""
        before, after = self.f(X), self.f(Y)
        change, distance = self.criterion.measure_change(after - before), self.criterion.norm(Y - X)
        unit = self.criterion.measure_error(
            np.spacing(np.abs(before) + np.abs(after)), after - before
        )
        unit += np.abs(change) / distance * self.criterion.norm(np.spacing(X))
        return change, after - before, distance, self._precision * unit + self._bound_errors(X)

    def _bound_slopes(self, X: Floats) -> Floats:
        """Return the slope in the worst direction at each point, less its likely rounding error."""
        lengths = self._choose_lengths(X)
        Y = X + lengths[:, None] * self._find_directions(X, lengths)
        change, _, distance, unit = self._measure_pairs(X, Y)
        is_covered = self.cloud.measure_distances(X) <= 10.0**DECADES
        return np.where(is_covered & np.isfinite(change), (change - 4 * unit) / distance, -np.inf)

    def _find_rough_pairs(self, output_dim: int) -> tuple[Floats, Floats]:
        """Return the ends of the least smooth part of some segments, short and long."""
        rng, dim = probe_rng(1), self.centres.shape[1]
        count = int(np.clip(min(self.budget // 800, 2000 // dim), 4, 32))
        sizes = BOX_RADIUS * 10.0 ** np.resize([0, 0, 1, 0, -1, 2, 0, 4], count)[:, None]
        directions = self.criterion.find_direction(rng.normal(size=(count, dim, output_dim)))
        centres = self.centres[0] + sizes * self.cloud.axis_scales * rng.uniform(
            -0.3, 0.3, (count, dim)
        )
        windows = locate_singularities(self.f, centres, sizes * self.scale * directions)
        centres, radii = np.array([window[:2] for window in windows]).swapaxes(0, 1)
        return centres - radii, centres + radii

    def _find_candidate_pairs(self, X: Floats, output_dim: int) -> tuple[Floats, Floats]:
        """Return pairs of many lengths, around the steepest points and the least smooth ones."""
        rough_starts, rough_ends = self._find_rough_pairs(output_dim)
        X = np.vstack([X, rough_starts])
        cost = ITERATION_COUNT * (2 * TRIAL_COUNT + 1) * (X.shape[1] + 3)
        count = min(12, self.budget // cost)
        starts = X[
            select_local_maxima(X / self.cloud.axis_scales, self._bound_slopes(X), max(count, 2))
        ]
        steps = (
            0.1 * self.cloud.measure_distances(starts)[:, None].clip(max=1) * self.cloud.axis_scales
        )
        best = maximize(self._bound_slopes, starts, steps, ITERATION_COUNT * (count > 0))[0]
        if not len(best):
            return rough_starts, rough_ends
        lengths = self._choose_lengths(best)
        radii = lengths[:, None] * self._find_directions(best, lengths) / 2
        centres = np.vstack([best + radii, (rough_starts + rough_ends) / 2])
        radii = np.vstack([radii, (rough_ends - rough_starts) / 2])
        ends = centres + np.multiply.outer(np.outer([-1, 1], LENGTH_FACTORS), radii)
        first, second = ends.reshape(2, -1, X.shape[1])
        # A cusp such as that of sqrt(|x|) shows only between its tip and one side.
        tips = np.tile(centres[len(best) :], (len(LENGTH_FACTORS), 1))
        sides = ends[1, :, len(best) :].reshape(tips.shape)
        return np.vstack([first, tips]), np.vstack([second, sides])

    def _verify_pair(self, x: Floats, y: Floats, bound: float) -> bool | None:
        """Return whether the bound holds for one pair, allowing for the noise measured at it."""
        change, difference, distance, unit = self._measure_pairs(x[None], y[None])
        extent = self.cloud.axis_scales * self.cloud.measure_distances(x[None]).clip(min=1)
        if not np.isfinite(self.f(x + np.outer([-1, 1], x - self.centres[0]) / 10)).all():
            return True  # f is about to overflow or to underflow here
        noise = estimate_noise(self.f, x + extent / [[37], [-41]], extent).max(
            axis=0, keepdims=True
        )
        error = unit + self.criterion.measure_error(noise, difference)
        excess = change - bound * (1 + RELATIVE_TOLERANCE) * distance
        if excess > 8 * error:
            return False
        # Noise far above the expected rounding may be a fast oscillation of f itself.
        return None if excess > 2 * np.minimum(error, 100 * unit) else True

    def check_bound(self, bound: float) -> SlopeResult:
        """Search for a pair of points whose slope exceeds `bound`."""
        if self.centres.shape[1] > MAX_DIM:
            return SlopeResult(None, np.nan, self.centres[[0, 0]], "")
        with np.errstate(all="ignore"):
            sample = self.cloud.points
            values = self.f(sample)
            X, Y = self._find_candidate_pairs(sample, values.shape[1])
            change, _, distance, unit = self._measure_pairs(X, Y)
            slopes = np.fmax((change - 2 * unit) / distance, -np.inf)
            margins = np.fmax((change - bound * distance) / unit, -np.inf)
            suspects = dict.fromkeys([*np.argsort(-slopes)[:3], *np.argsort(-margins)[:3]])
            answers = {i: self._verify_pair(X[i], Y[i], bound) for i in suspects if margins[i] > 2}
        met = False if False in answers.values() else None if None in answers.values() else True
        passing = np.where(slopes <= bound * (1 + RELATIVE_TOLERANCE), slopes, -np.inf)
        worst = next((i for i in answers if answers[i] is met is not True), passing.argmax())
        undefined = self.cloud.measure_distances(sample)[~np.isfinite(values).all(axis=1)]
        radius = undefined.min(initial=10.0**DECADES)
        if met and not np.isfinite(values[: len(self.centres) + self.cloud.count]).all():
            met = None
        slope = change[worst] / distance[worst]
        scope = f"{self.cloud.describe_scope(radius)} So can an excess below {8 * self.error:.0e}."
        return SlopeResult(met, float(slope) + 0.0, np.array([X[worst], Y[worst]]), scope)
