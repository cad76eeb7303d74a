"""The velocities on the boundary of Lambda, which decide whether Lambda is invariant.

Let c be an outward normal at x. No solution leaves a convex Lambda if c · y ≤ 0 for every y in
H(x). By Nagumo's theorem, some solution through each point stays in Lambda for all times, past and
future, exactly when c · y takes both signs, or is 0.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from avi_lib.arrays import Floats
from avi_lib.geometry.convex import ConvexSet
from avi_lib.geometry.maps import SetValuedMap
from avi_lib.geometry.points import directions, dot, gradient, show
from avi_lib.geometry.regions import STEP, Shape, onto_edge, scatter
from avi_lib.geometry.shapes import Ball, Box, Polytope
from avi_lib.search.optimization import maximize, select_local_maxima
from avi_lib.seed import probe_rng
from avi_lib.theorems.findings import Finding, sampled, undecided

type Violation = Callable[[Floats, Floats], Floats]  # of the least and the largest outward speed


class BoundarySearch(NamedTuple):
    H: SetValuedMap
    Lambda: Shape
    width: Floats  # of the region of interest, by coordinate

    @property
    def resolution(self) -> float:
        """How far from its given position the boundary may really be."""
        size = np.ptp(self.Lambda.bounds, axis=0).max()
        share = 1e-5 if isinstance(self.Lambda, Ball | Box | Polytope) else 3e-3
        rounding = 256 * np.spacing(np.abs(self.Lambda.bounds)).max()
        return float(max(share * size or 1e-6 * self.width.max(), rounding))

    def _measure(self, violation: Violation, X: Floats, c: Floats) -> Floats:
        unit = c / np.linalg.norm(c, axis=1, keepdims=True)
        speeds = dot(unit[:, None], self.H.peak(X, np.stack([-unit, unit], axis=1)))
        return violation(*speeds.T)

    def _sample_convex(self, Lambda: ConvexSet, violation: Violation) -> tuple[Floats, Floats]:
        """Return the worst extreme points, and points on the faces, each with a normal."""
        normals = Lambda.planes[0]

        def measure_extreme(c: Floats) -> Floats:
            return self._measure(violation, Lambda.peak(c), c)

        starts = normals[select_local_maxima(normals, measure_extreme(normals), 4)]
        best = maximize(measure_extreme, starts, np.array(0.1), 20)[0]
        rng = probe_rng(2)
        flat = np.resize(np.vstack([directions(Lambda.dim, 2), normals[-32:]]), (256, Lambda.dim))
        first, second = Lambda.peak(flat + 1e-12 * rng.normal(size=(2, *flat.shape)))
        faces = first + rng.random((len(flat), 1)) * (second - first)
        return np.vstack([Lambda.peak(best), faces]), np.vstack([best, flat])

    def _sample_region(self) -> tuple[Floats, Floats]:
        """Return boundary points, each with the normal just outside it."""
        around = Box(*self.Lambda.bounds)
        outside = onto_edge(self.Lambda, scatter(around, 512), self.width, 10 * STEP)
        outside = outside[np.isfinite(outside).all(axis=1)]
        return outside, gradient(self.Lambda.level, outside, STEP * self.width)

    def search(self, violation: Violation, fault: str) -> Finding:
        """Look for a positive `violation` that moving the point by the resolution does not cure."""
        if isinstance(self.Lambda, ConvexSet):
            X, c = self._sample_convex(self.Lambda, violation)
        else:
            X, c = self._sample_region()
        values = self._measure(violation, X, c)
        if not (len(X) and np.isfinite(values).all()):
            return undecided("H could not be evaluated on the boundary of Λ.")
        offsets = self.resolution * directions(self.H.dim, 8)
        for i in np.argsort(-values)[:8]:
            nearby = self._measure(violation, X[i] + offsets, c[i] + 0 * offsets)
            speed = np.abs(self.H.peak(X[i, None], np.array([[-c[i], c[i]]]))).max()
            share = self.resolution / (np.ptp(self.Lambda.bounds, axis=0).max() or np.inf)
            if values[i] > 2 * np.abs(nearby - values[i]).max() + max(share, 1e-12) * speed:
                return sampled(f"{fault} {show(X[i])}")
        return sampled("", f"The boundary of Λ was tested to within {4 * self.resolution:.1g}.")

    def check_trapping(self, name: str = "Λ") -> Finding:
        """Search for a velocity that leads out of the set, which the witness calls `name`."""
        return self.search(lambda least, largest: largest, f"a solution leaves {name} at")

    def check_invariance(self) -> Finding:
        """Search for a boundary point at which every velocity crosses in the same direction."""
        fault = "no solution stays in Λ for all times, past and future, through"
        return self.search(lambda least, largest: np.maximum(least, -largest), fault)
