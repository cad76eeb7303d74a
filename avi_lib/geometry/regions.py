"""Sets that need not be convex, given as the places where a function is small."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from avi_lib.arrays import Floats, flag, number
from avi_lib.geometry import piecewise
from avi_lib.geometry.candidates import DistanceTo, as_candidate, evaluator, interval, on_line
from avi_lib.geometry.convex import ConvexSet
from avi_lib.geometry.points import Batched, directions, gradient
from avi_lib.geometry.shapes import Ball, Box, as_set
from avi_lib.seed import probe_rng

STEP = 1e-7  # of finite differences, as a share of a region's width


@dataclass(frozen=True, eq=False)
class Region:
    """The points of `within` where a function is below `height`. `sublevel` makes one."""

    function: Batched
    height: float
    within: ConvexSet

    @property
    def dim(self) -> int:
        return self.within.dim

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        return self.within.bounds

    def level(self, X: Floats) -> Floats:
        return np.maximum(self.function(X) - self.height, self.within.level(X))

    def __repr__(self) -> str:
        return f"Region(below {self.height:g}, within {self.within})"


Shape = ConvexSet | Region


def as_shape(value: Any, name: str, dim: int) -> Shape:
    """A region, a convex set or a point."""
    if isinstance(value, Region):
        as_set(value.within, name, dim)
        return value
    return as_set(value, name, dim)


class SublevelInterval(Box):
    """An interval that remembers its formula, since its ends may be irrational."""

    def __init__(self, low: float, high: float, outside: Any) -> None:
        super().__init__(low, high)
        self.outside = outside


def _one_interval(f: Any, within: ConvexSet) -> Box | None:
    """The set where f <= 0, if that is an interval and f < 0 inside it."""
    low, high = interval(within)
    outside = sympy.Max(f, piecewise.x - high, low - piecewise.x)
    pieces = piecewise.cut([outside])
    signs = "".join("0+-"[piecewise.sign_at(outside, p)] for p in pieces)
    found = re.fullmatch(r"\+(?:\+\+)*(0-+0)\++", signs)
    if not found or found.end(1) % 2:
        return None
    ends = (float(pieces[i].value) for i in (found.start(1), found.end(1) - 1))
    return SublevelInterval(next(ends), next(ends), outside)


def sublevel(
    V: Any, height: float, within: ConvexSet | None = None, *, vectorized: bool = False
) -> Shape:
    """The set where V is below `height`: open as U, B or C, and closed as Lambda.

    It is a convex set if V is a `DistanceTo` and there is no `within`, or if V is piecewise
    rational on the line and the set is an interval. Otherwise it is a region, for the checks.

    Args:
        V: A function, in any form that `check_lyapunov` accepts.
        height: The level.
        within: A convex set to which the result is limited. Only a `DistanceTo` needs none.
        vectorized: Call V with many points at once, as ``x[coordinate, point]``.
    """
    height, vectorized = number(height, "height"), flag(vectorized, "vectorized")
    if within is None:
        if not isinstance(V, DistanceTo):
            raise ValueError("within is needed, as the set to search, unless V is a DistanceTo")
        S, height = V.target, number(height, "height", low=0)
        if isinstance(S, Ball) and S.norm == V.norm:
            return Ball(S.centre, S.radius + height, S.norm)
        if np.array_equal(*S.bounds):
            return Ball(S.bounds[0], height, V.norm)
        return S + Ball(np.zeros(S.dim), height, V.norm)
    V = as_candidate(V, as_set(within, "within").dim)
    with suppress(piecewise.NotPiecewise):
        f = on_line(V) if within.dim == 1 else None
        if f is not None and (box := _one_interval(f - piecewise.read_coordinate(height), within)):
            return box
    return Region(evaluator(V, vectorized), height, within)


def _measure_slope(shape: Shape, X: Floats, width: Floats) -> Floats:
    """The gradient of the shape's level function, in units of the width."""
    steps = np.maximum(STEP * width, 256 * np.spacing(np.abs(X)))
    if isinstance(shape, ConvexSet):  # its level is a distance, so far points need longer steps
        steps = np.maximum(steps, STEP * np.abs(X - sum(shape.bounds) / 2))
    return gradient(shape.level, X, steps) * width


def depth(shape: Shape, X: Floats, width: Floats) -> Floats:
    """About how far each point is outside, or minus how far inside, as a share of the width."""
    slope = np.linalg.norm(_measure_slope(shape, X, width), axis=-1)
    share: Floats = shape.level(X) / np.maximum(slope, 1e-150)
    return share


def onto_edge(shape: Shape, X: Floats, width: Floats, offset: float = 0.0) -> Floats:
    """Newton's method for the `depth` to equal `offset`. A point that does not get there is NaN."""
    X, moving = X.copy(), np.arange(len(X))
    tolerance = 1e-13 + abs(offset) / 10 + 4 * (np.spacing(np.abs(X)) / width).max(axis=1)
    for _ in range(60):
        slope = _measure_slope(shape, X[moving], width)
        length = np.maximum(np.linalg.norm(slope, axis=1), 1e-150)
        gap = shape.level(X[moving]) / length - offset
        X[moving] -= slope * (gap.clip(-0.25, 0.25) / length)[:, None] * width
        is_open = np.abs(gap) > tolerance[moving]
        moving, gap = moving[is_open], gap[is_open]
        if not len(moving):
            break
    X[moving[np.abs(gap) > STEP]] = np.nan
    return X


def scatter(shape: Shape, n: int) -> Floats:
    """Up to n points, drawn uniformly from the inside."""
    rng, found = probe_rng(), np.empty((0, shape.dim))
    for _ in range(256):
        X = rng.uniform(*shape.bounds, size=(n, shape.dim))
        if len(found := np.vstack([found, X[shape.level(X) < 0]])) >= n:
            break
    return found[:n]


def edge_points(shape: Shape, n: int) -> Floats:
    """Points of the boundary: about n on its faces, and a convex set's extreme points."""
    low, high = shape.bounds
    X = probe_rng(1).uniform(low, high, size=(n, shape.dim))
    found = [onto_edge(shape, X, high - low)] if (low < high).all() else []
    if isinstance(shape, ConvexSet):
        found.append(shape.peak(directions(shape.dim, n // 4)))
    points: Floats = np.unique(np.vstack(found), axis=0)
    return points[np.isfinite(points).all(axis=1)]
