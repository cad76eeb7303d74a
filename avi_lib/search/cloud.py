"""The starting points of a search over the whole space: a box, and many scales around it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from avi_lib.arrays import Floats
from avi_lib.geometry.norms import Norm
from avi_lib.geometry.points import Batched
from avi_lib.search.optimization import maximize, select_local_maxima
from avi_lib.search.scope import describe_resolution, format_box
from avi_lib.seed import probe_rng

BOX_RADIUS = 4  # in units of the length scale
DECADES = 6  # the points reach this many powers of 10 above and below the length scale


@dataclass(frozen=True, eq=False)
class Cloud:
    """`count` uniform points of a box around the first of the `centres`, and as many around all of
    them at log-uniform distances. `scale` is the length scale, in the `norm`.
    """

    centres: Floats
    norm: Norm
    scale: float
    count: int

    @cached_property
    def axis_scales(self) -> Floats:
        """The length scale along each axis."""
        return self.scale / self.norm(np.eye(self.centres.shape[1]))

    @cached_property
    def points(self) -> Floats:
        """The centres, then the points of the box, and then the others."""
        rng, shape = probe_rng(), (self.count, self.centres.shape[1])
        uniform = BOX_RADIUS * self.axis_scales * rng.uniform(-1, 1, shape)
        offsets = self.axis_scales * rng.normal(size=shape)
        distances = self.scale * np.geomspace(10.0**-DECADES, 0.9 * 10.0**DECADES, self.count)
        offsets *= (distances / self.norm(offsets))[:, None]
        around = self.centres[rng.integers(len(self.centres), size=self.count)]
        axes = 100 * self.axis_scales * np.eye(min(shape), shape[1])  # one coordinate dominates
        spikes = self.centres[0] + np.vstack([axes, -axes])
        return np.vstack([self.centres, self.centres[0] + uniform, around + offsets, spikes])

    def measure_distances(self, X: Floats) -> Floats:
        """Return the distance from the nearest centre, in units of the length scale."""
        distances: Floats = self.norm(X[:, None] - self.centres).min(axis=1) / self.scale
        return distances.clip(min=10.0**-DECADES)

    def maximize(self, objective: Batched, iteration_count: int) -> tuple[Floats, Floats]:
        """Return some local maxima within the reach of the points, and their values."""

        def evaluate(X: Floats) -> Floats:
            values = objective(X)
            is_valid = np.isfinite(values) & (self.measure_distances(X) <= 10.0**DECADES)
            return np.where(is_valid, values, np.nan)

        X = self.points
        starts = X[select_local_maxima(X / self.axis_scales, evaluate(X), 8)]
        steps = self.measure_distances(starts)[:, None] * self.axis_scales / 10
        return maximize(evaluate, starts, steps, iteration_count)

    def describe_scope(self, distance: float = 10.0**DECADES) -> str:
        """State the scope of a search that reached this distance, in units of the length scale."""
        corners = self.centres[0] + np.outer([-1, 1], BOX_RADIUS * self.axis_scales)
        return (
            f"No counterexample found in {format_box(*corners)}, or at sparser points up to "
            f"{distance * self.scale:.1g} away. {describe_resolution(self.count, 'that box')}"
        )
