"""Balls, boxes and polytopes."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, finite_array, frozen, number
from avi_lib.geometry.convex import MAX_VERTICES, ConvexSet
from avi_lib.geometry.norms import EUCLIDEAN, Norm, require_norm
from avi_lib.geometry.points import as_vector


class Box(ConvexSet):
    """The points between `low` and `high` in every coordinate. Two numbers give an interval."""

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.low, self.high = as_vector(low, "low"), as_vector(high, "high")
        if self.low.shape != self.high.shape:
            raise ValueError(f"low has {len(self.low)} entries, but high has {len(self.high)}")
        if (self.low > self.high).any():
            raise ValueError(f"low {self.low} exceeds high {self.high}, so the box is empty")
        self.dim = len(self.low)

    def peak(self, c: Floats) -> Floats:
        middle = (self.low + self.high) / 2
        return np.where(c > 0, self.high, np.where(c < 0, self.low, middle))

    @property
    def vertices(self) -> Floats | None:
        ends = [sorted({*pair}) for pair in zip(self.low, self.high, strict=True)]
        few = math.prod(map(len, ends)) <= MAX_VERTICES
        return np.array(list(itertools.product(*ends))) if few else None

    def separate(self, X: Floats, norm: Norm) -> tuple[Floats, Floats]:
        if norm.weights.ndim == 2 and (self.low < self.high).any():
            return super().separate(X, norm)
        points = X.clip(self.low, self.high)
        return points, norm.gradient(X - points)

    def level(self, X: Floats, norm: Norm = EUCLIDEAN) -> Floats:
        if norm.weights.ndim == 2:
            return super().level(X, norm)
        beyond = np.maximum(self.low - X, X - self.high)
        inside: Floats = np.minimum(norm.plain(beyond).max(axis=-1), 0)
        return inside + norm(np.maximum(beyond, 0))

    def shifted(self, offset: Floats) -> Box:
        return Box(self.low + offset, self.high + offset)

    def __repr__(self) -> str:
        return f"Box({self.low.tolist()}, {self.high.tolist()})"


class Ball(ConvexSet):
    """The points within `radius` of `centre`. A norm with a matrix of weights gives an ellipsoid.

    Example:
        >>> square = Ball([0, 0], 1, Norm(np.inf))
        >>> (square + Ball([0, 0], 2)).support([3, 4]).round(9)
        np.float64(17.0)
    """

    def __init__(self, centre: ArrayLike, radius: float, norm: Norm = EUCLIDEAN) -> None:
        self.centre, self.radius = as_vector(centre, "centre"), number(radius, "radius", low=0)
        self.norm, self.dim = require_norm(norm, len(self.centre)), len(self.centre)

    @property
    def box(self) -> Box | None:
        """The same set as a box, if it is one."""
        return Box(*self.bounds) if self.norm.p == math.inf or self.dim == 1 else None

    def peak(self, c: Floats) -> Floats:
        return self.centre + self.radius * self.norm.extreme(c)

    @property
    def vertices(self) -> Floats | None:
        if self.norm.p == 1 or not self.radius:
            return self.peak(np.vstack([np.eye(self.dim), -np.eye(self.dim)]))
        return self.box.vertices if self.box else None

    def separate(self, X: Floats, norm: Norm) -> tuple[Floats, Floats]:
        if box := self.box:
            return box.separate(X, norm)
        if norm != self.norm and self.radius:
            return super().separate(X, norm)
        length = norm(X - self.centre)[..., None]
        outside = length > self.radius
        radial = self.centre + (X - self.centre) * self.radius / np.where(outside, length, 1)
        return np.where(outside, radial, X), outside * norm.gradient(X - self.centre)

    def level(self, X: Floats, norm: Norm | None = None) -> Floats:
        """The signed distance, by default in the ball's own norm."""
        if norm is None or norm == self.norm or not self.radius:
            return (norm or self.norm)(X - self.centre) - self.radius
        return self.box.level(X, norm) if self.box else super().level(X, norm)

    def shifted(self, offset: Floats) -> Ball:
        return Ball(self.centre + offset, self.radius, self.norm)

    def __repr__(self) -> str:
        return f"Ball({self.centre.tolist()}, {self.radius}, {self.norm})"


class Polytope(ConvexSet):
    """The convex hull of some points, one a row."""

    def __init__(self, points: ArrayLike) -> None:
        self.points = frozen(finite_array(points, "points"))
        if self.points.ndim != 2 or not self.points.size:
            raise ValueError(f"points has shape {self.points.shape}; it must have one point a row")
        self.dim = self.points.shape[1]

    def peak(self, c: Floats) -> Floats:
        furthest: Floats = self.points[(c @ self.points.T).argmax(axis=-1)]
        return furthest

    @property
    def vertices(self) -> Floats:
        return self.points

    def __repr__(self) -> str:
        return f"Polytope({self.points.tolist()})"


def as_set(value: Any, name: str, dim: int | None = None) -> ConvexSet:
    """A convex set, with a bare point read as the set that holds only it."""
    if not isinstance(value, ConvexSet):
        if isinstance(value, list | tuple) and any(isinstance(v, ConvexSet) for v in value):
            raise TypeError(f"{name} is a union of sets, but it must be one convex set")
        point = as_vector(value, name)
        value = Box(point, point)
    if dim not in (None, value.dim):
        raise ValueError(f"{name} has dimension {value.dim}, not {dim}")
    convex: ConvexSet = value
    return convex
