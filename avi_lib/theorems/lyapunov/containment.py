"""Whether one set lies in another, and whether two sets are equal."""

from typing import Any

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats
from avi_lib.geometry import piecewise
from avi_lib.geometry.convex import ConvexSet
from avi_lib.geometry.matrices import to_matrix
from avi_lib.geometry.points import directions, show
from avi_lib.geometry.regions import Shape, depth, edge_points, onto_edge, scatter
from avi_lib.geometry.shapes import Ball, Box, Polytope
from avi_lib.search.optimization import maximize, select_local_maxima
from avi_lib.theorems.findings import Finding, accept_rounding, exact, sampled, undecided
from avi_lib.theorems.lyapunov.invariance import corners, ellipsoid, is_box, is_typed

SEARCH_TOLERANCE = 1e-7  # as a share of the larger set's width


def _compute_rounding(A: Shape, B: Shape) -> float:
    return float(64 * ROUNDOFF * np.abs([A.bounds, B.bounds]).max())


def _has_same_parameters(A: ConvexSet, B: ConvexSet) -> bool:
    if is_box(A) and is_box(B):
        return np.array_equal(corners(A), corners(B))
    if not (isinstance(A, Ball) and isinstance(B, Ball) and A.norm.p == B.norm.p == 2):
        return repr(A) == repr(B) and isinstance(A, Ball | Polytope)
    (y, P, c), (z, Q, d) = ellipsoid(A), ellipsoid(B)
    return bool(y == z and P * d == Q * c)


def check_equality(A: ConvexSet, B: Shape, extent: float) -> Finding | None:
    """Decide whether two sets are equal, in a problem of this length scale, or return None."""
    if not isinstance(B, ConvexSet):
        return None
    if A is B or _has_same_parameters(A, B):
        return exact("")
    if is_box(A) and is_box(B) and is_typed(A, B):
        return exact("the sets differ")
    c = directions(A.dim, 64 + A.dim**2)
    gap, rounding = np.abs(A.support(c) - B.support(c)).max(), _compute_rounding(A, B)
    if gap <= rounding and isinstance(A, Ball | Box) and isinstance(B, Ball | Box):
        return accept_rounding("distance between the zeros of V and Λ", rounding)
    is_different = gap > 1e-6 * extent + 1e3 * rounding
    return Finding(False, "certified", "the sets differ") if is_different else None


def _find_excess(A: ConvexSet, B: ConvexSet) -> tuple[Floats, float, Any] | None:
    """Return the point of A that is farthest out of B, if a formula gives it, and how far out.

    The last item is a fraction with the sign of that distance, or None.
    """
    is_polytope = is_box(A) or isinstance(A, Polytope)
    if is_box(B) or B.dim == 1:
        (low, high), (floor, ceiling) = corners(A), corners(B)
        gaps = np.concatenate([floor - low, high - ceiling])
        x = A.peak(np.vstack([-np.eye(A.dim), np.eye(A.dim)]))[gaps.argmax()]
        return x, float(gaps.max()), gaps.max() if is_polytope or A.dim == 1 else None
    if not isinstance(B, Ball):
        return None
    if isinstance(A, Ball) and A.norm == B.norm:
        away = A.centre - B.centre
        x = A.peak(B.norm.gradient(away if away.any() else away + 1))
        sign = None if away.any() else piecewise.fraction(A.radius) - piecewise.fraction(B.radius)
    elif A.vertices is not None:
        x, sign = A.vertices[B.level(A.vertices).argmax()], None
        if B.norm.p == 2 and is_polytope:
            z, P, c = ellipsoid(B)
            offsets = (to_matrix(vertex) - z for vertex in A.vertices)
            sign = max(offset.dot(P * offset) for offset in offsets) - c
    else:
        return None
    return x, float(B.level(x) / np.linalg.norm(B.norm.gradient(x - B.centre + 1e-300))), sign


def _search_excess(A: Shape, B: Shape) -> tuple[Floats, float] | None:
    """Return the point of A that seems farthest out of B, and how far, as a share of B's width."""
    if not len(X := np.vstack([edge_points(A, 256), scatter(A, 256)])):
        return None
    width, own_width = np.ptp(B.bounds, axis=0), np.ptp(A.bounds, axis=0)

    def project(X: Floats) -> Floats:
        outside = A.level(X) > 0
        X[outside] = onto_edge(A, X[outside], own_width)
        return X

    def measure_depth(X: Floats) -> Floats:
        return depth(B, X, width)

    X = X[select_local_maxima(X / width, measure_depth(X), 6)]
    X, depths = maximize(measure_depth, X, own_width / 20, 20 * bool(own_width.all()), project)
    return X[depths.argmax()], float(depths.max())


def inside(A: Shape, B: Shape, *, strictly: bool) -> Finding:
    """Whether the closure of A lies in the closure of B or, `strictly`, in its interior."""
    rounding = _compute_rounding(A, B)
    if isinstance(A, ConvexSet) and isinstance(B, ConvexSet) and (found := _find_excess(A, B)):
        x, excess, sign = found
        witness = f"{show(x)} is not inside"
        if sign is not None and (abs(excess) > rounding or sign == 0 or is_typed(A, B)):
            return exact("" if sign < 0 or (sign == 0 and not strictly) else witness)
        if abs(excess) > rounding:
            return Finding(excess < 0, "certified", witness * (excess > 0))
    else:
        with np.errstate(all="ignore"):
            searched = _search_excess(A, B)
        if searched is None:
            return undecided("No point of the smaller set was found.")
        x, share = searched
        width = np.ptp(B.bounds, axis=0)
        rounding += SEARCH_TOLERANCE * width.max()
        if abs(share) > SEARCH_TOLERANCE + _compute_rounding(A, B) / width.min():
            scope = "No counterexample to the nesting of the sets found on their boundaries."
            return sampled(f"{show(x)} is not inside" * (share > 0), scope)
    if not strictly:
        return accept_rounding("distance outside the larger set", rounding)
    if A is B:
        return exact("the two sets are the same")
    return undecided(f"The boundaries touch near {show(x)}, up to rounding.")
