"""Remark 1 of the paper: a Lyapunov function built from an attractor.

V(x) = the largest  g(t) dist(y, attractor)  over t >= 0 and the points y reachable at time t.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import expm

from avi_lib.arrays import Floats, finite_array, instance
from avi_lib.geometry.affine import held
from avi_lib.geometry.candidates import Candidate, DistanceTo
from avi_lib.geometry.inclusion import euler, even_times
from avi_lib.geometry.maps import AffineMap, SetValuedMap, require_map
from avi_lib.geometry.norms import EUCLIDEAN, Norm
from avi_lib.geometry.points import directions, gradient
from avi_lib.geometry.shapes import as_set

CHUNK_ENTRIES = 2**17  # of one product, so that it stays in the cache


class LyapunovRecipe(Candidate):
    """The V of Remark 1, computed from below. Call it on a point or a stack.

    For an `AffineMap` it considers every solution whose input is constant during each step. For any
    other map it follows Euler polygons: one that flees the attractor, and some that push in a fixed
    direction.

    Args:
        H: The map.
        attractor: A point or a convex set.
        g: A bounded, positive, strictly increasing function of an array of times.
        norm: The norm of the distance.
        until: The last time to consider. By then solutions must be close to the attractor.
        step: The step of time.
    """

    rough = True

    def __init__(
        self,
        H: SetValuedMap,
        attractor: Any,
        g: Callable[[Floats], Floats] = lambda t: 2 - np.exp(-t),
        norm: Norm = EUCLIDEAN,
        *,
        until: float = 5.0,
        step: float = 0.01,
    ) -> None:
        self.H, self.dim, self.times = H, require_map(H).dim, even_times(until, step)
        self.distance = DistanceTo(as_set(attractor, "attractor", H.dim), norm)
        if not callable(g):
            raise TypeError(f"g must be a function of time, not {g!r}")
        self.weights = finite_array(g(self.times), "g(t)") + 0 * self.times
        if self.weights[0] <= 0 or (np.diff(self.weights) < 0).any() or not np.ptp(self.weights):
            raise ValueError("g must be positive and increasing")

    @cached_property
    def _affine_pieces(self) -> Floats:
        """For an affine H, V is the largest of these affine functions, one a column.

        Each is the weighted reach beyond one supporting plane of the attractor, at one time.
        """
        H = instance(self.H, AffineMap, "H")
        normals, beyond = self.distance.target.planes
        scale = self.distance.norm.dual(normals)
        c, offset = normals / scale[:, None], -beyond / scale
        flow, push, pieces = expm(H.A * self.times[1]), held(H, self.times[1]), []
        for weight in self.weights:
            pieces.append(weight * np.vstack([c.T, offset]))
            c, offset = c @ flow, offset + push.support(c)
        return np.hstack(pieces)

    def _affine(self, X: Floats) -> Floats:
        rows = np.column_stack([X, np.ones(len(X))])
        chunks = np.array_split(rows, len(X) * self._affine_pieces.shape[1] // CHUNK_ENTRIES + 1)
        return np.concatenate(
            [(each @ self._affine_pieces).max(axis=1, initial=0) for each in chunks]
        )

    def _followed(self, X: Floats) -> Floats:
        fixed, distance = directions(self.dim, 8), self.distance.on_stack

        def velocity(Y: Floats, t: float) -> Floats:
            step = np.maximum(1e-7 * distance(Y[:, :1])[..., None], 256 * np.spacing(abs(Y[:, :1])))
            fleeing = gradient(distance, Y[:, :1], step + 1e-200)
            c = np.concatenate([fleeing, fixed + 0 * fleeing], axis=1)
            return self.H.peak(Y.reshape(-1, self.dim), c.reshape(-1, 1, self.dim)).reshape(Y.shape)

        V, starts = np.zeros(len(X)), X[:, None].repeat(1 + len(fixed), axis=1)
        corners = euler(velocity, starts, self.times[1], len(self.times) - 1)
        for weight, Y in zip(self.weights, corners, strict=True):
            V = np.maximum(V, weight * distance(Y).max(axis=1))
        return V

    def on_stack(self, X: Floats) -> Floats:
        H, flat = self.H, X.reshape(-1, self.dim)
        V = self._affine(flat) if isinstance(H, AffineMap) else self._followed(flat)
        return V.reshape(X.shape[:-1])
