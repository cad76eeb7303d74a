"""Whether a solution of  dx/dt in Ax + b + spread  can leave a box or an ellipsoid.

It can exactly when some velocity at some boundary point points outwards. Floats that were computed
carry errors, so with those an outward speed refutes nothing unless it exceeds a tolerance.
"""

from typing import Any

import numpy as np
import sympy
from scipy.optimize import minimize, minimize_scalar

from avi_lib.arrays import ROUNDOFF, Floats
from avi_lib.geometry import piecewise
from avi_lib.geometry.convex import ConvexSet
from avi_lib.geometry.maps import AffineMap
from avi_lib.geometry.matrices import is_negative, to_fractions, to_matrix
from avi_lib.geometry.points import directions, dot, show
from avi_lib.geometry.shapes import Ball, Box
from avi_lib.theorems.findings import Finding, accept_rounding, exact, undecided

SOLVER_TOLERANCE = 1e-9  # the relative error of a number that `solve` computed
MAX_BORDERLINE_DIM = 6
MAX_VERTICES = 64


def corners(K: Any) -> tuple[Any, Any]:
    """The exact bounds of a set."""
    if isinstance(K, Ball) and K.norm.p == np.inf:
        half = to_fractions([K.radius]) * to_fractions(K.norm.weights + 0 * K.centre)
        return to_fractions(K.centre) - half, to_fractions(K.centre) + half
    return to_fractions(K.bounds[0]), to_fractions(K.bounds[1])


def _square_radius(radius: float) -> Any:
    """Return the exact square of a radius, which may have been typed as a square root."""
    short = float(f"{radius**2:.13g}")
    is_root = np.sqrt(short) == radius and not piecewise.typed(radius)
    return piecewise.fraction(short) if is_root else piecewise.fraction(radius) ** 2


def ellipsoid(K: Ball) -> tuple[Any, Any, Any]:
    """The exact z, P and c for which K is the set (x - z)' P (x - z) <= c."""
    w = K.norm.weights
    P = to_matrix(w if w.ndim == 2 else w * np.eye(K.dim))
    return to_matrix(K.centre), P, _square_radius(K.radius)


def is_typed(*items: AffineMap | ConvexSet) -> bool:
    """Return whether none of the numbers that define these maps and sets carries rounding."""

    def list_numbers(K: Any) -> list[Any]:
        if isinstance(K, AffineMap):
            return [K.A, K.b, *list_numbers(K.spread)]
        if isinstance(K, Ball):
            radius = K.radius if piecewise.typed(K.radius) else float(_square_radius(K.radius))
            return [K.centre, K.norm.weights, radius]
        return list(K.bounds) if isinstance(K, Box) or K.vertices is None else [K.vertices]

    return all(piecewise.typed(*list_numbers(item)) for item in items)


def _compute_tolerances(H: AffineMap, K: ConvexSet, extent: float) -> Floats:
    """Return, by coordinate, the speed on K that the errors of computed floats can explain.

    The solver's error grows with the distance from the origin, so it is capped by the size of K,
    or by `extent` if K is a point.
    """
    reach = np.full(K.dim, np.abs(K.bounds).max())  # a solver's error spreads to every entry
    terms = np.abs(H.A) @ reach + np.abs(H.b) + np.abs(H.spread.bounds).max(axis=0)
    cap = 1e-6 * np.abs(H.A).sum(axis=1) * (np.ptp(K.bounds, axis=0).max() or extent)
    tolerances: Floats = np.maximum(
        64 * ROUNDOFF * terms, np.minimum(SOLVER_TOLERANCE * terms, cap)
    )
    return tolerances


def _accept_speed(H: AffineMap, K: ConvexSet, tolerance: float, extent: float) -> Finding:
    if tolerance > 1e-3 * np.abs(H.A).max() * (np.ptp(K.bounds, axis=0).max() or extent):
        return undecided("The set is too small for the rounding of its coordinates.")
    return accept_rounding("outward speed", tolerance)


def is_box(K: Any) -> bool:
    return isinstance(K, Box) or (isinstance(K, Ball) and (K.norm.p == np.inf or not K.radius))


def _check_box(H: AffineMap, K: ConvexSet, extent: float) -> Finding:
    (low, high), A, b = corners(K), to_fractions(H.A), to_fractions(H.b)
    tolerances = _compute_tolerances(H, K, extent) * (not is_typed(H, K))
    finding = exact("")
    for way, ahead, behind, push in zip(
        (-1, 1), (low, high), (high, low), corners(H.spread), strict=True
    ):
        for i in range(H.dim):
            x, used = np.where(H.A[i] > 0, ahead, behind), np.flatnonzero(H.A[i])
            x[i] = ahead[i]
            speed = way * (sum(A[i, used] * x[used]) + b[i] + push[i])
            if speed > tolerances[i]:
                return exact(
                    f"at {show(x)}, coordinate {i + 1} can move out at speed {show(speed)}"
                )
            if speed > 0:
                finding = _accept_speed(H, K, tolerances.max(), extent)
    return finding


def _find_fastest_exit(H: AffineMap, K: Ball) -> Floats:
    """Return the unit normal of K at which the outward speed seems largest."""
    centred = Ball(0 * K.centre, K.radius, K.norm)
    drift = H.f(K.centre)

    def compute_speed(c: Floats) -> Floats:
        unit = c / np.linalg.norm(c, axis=-1, keepdims=True)
        return dot(unit, centred.peak(unit) @ H.A.T + drift + H.spread.peak(unit))

    normals = directions(H.dim, 2048) @ K.norm.plain(np.eye(H.dim)).T
    speeds = compute_speed(normals)
    start, size = normals[speeds.argmax()], np.abs(speeds).max() or 1
    start = start / np.linalg.norm(start)
    c = minimize(lambda c: -compute_speed(c) / size, start, options={"gtol": 1e-12}).x
    unit: Floats = c / np.linalg.norm(c)
    return unit


def _compute_exit_speed(H: AffineMap, K: Ball, c: Floats) -> Any:
    """Return the outward speed at the normal c. For an ellipsoid it comes from fractions."""
    if K.norm.p != 2:
        return dot(c, H.f(K.peak(c)) + H.spread.peak(c))
    (z, P, square), normal = ellipsoid(K), to_matrix(c)
    offset, A = P.LUsolve(normal), to_matrix(H.A)
    drift = A * z + to_matrix(H.b) + to_matrix(H.spread.peak(c))
    factor = sympy.sqrt((square / normal.dot(offset)).evalf(piecewise.DIGITS))
    return normal.dot(drift) + factor * normal.dot(A * offset)


def _has_multiplier(Q: Any, P: Any, R: Any) -> bool | None:
    """Whether some k > 0 makes -kQ - k²P - R positive semidefinite. R is so, and is not 0."""
    plain = np.linalg.inv(np.linalg.cholesky(np.array(P, dtype=float)))
    q, r = (plain @ np.array(M, dtype=float) @ plain.T for M in (Q, R))
    top = np.linalg.norm(q, 2) or 1.0
    best = minimize_scalar(
        lambda k: np.linalg.eigvalsh(q + k * np.eye(len(q)) + r / k)[-1],  # convex in k
        bounds=(0, top),
        options={"xatol": 1e-13 * top},
    )
    proposal = piecewise.fraction(f"{best.x:.10g}")
    if is_negative(proposal * Q + proposal**2 * P + R, strictly=False):
        return True
    if best.fun > 1e-6 * top:  # the caller looks for a witness
        return None
    if len(q) > MAX_BORDERLINE_DIM:
        return None
    # A symmetric M has no positive eigenvalue when det(sI - M) has no negative coefficient.
    k = piecewise.x
    coefficients = (k * Q + k**2 * P + R).charpoly().all_coeffs()
    return any(
        piecewise.sign(k, p) > 0 and all(piecewise.sign(f, p) >= 0 for f in coefficients)
        for p in piecewise.cut([k, *coefficients])
    )


def _holds_ellipsoid(H: AffineMap, K: Ball) -> bool | None:
    """By the S-lemma, for each vertex of the spread, or for an ellipsoid that is centred with K."""
    (z, P, c), A, S = ellipsoid(K), to_matrix(H.A), H.spread
    drift, Q = A * z + to_matrix(H.b), A.T * P + P * A
    if S.vertices is not None and len(S.vertices) <= MAX_VERTICES:
        shapes = [w * w.T for w in (drift + to_matrix(vertex) for vertex in S.vertices)]
    elif isinstance(S, Ball) and S.norm.p == 2 and (drift + to_matrix(S.centre)).is_zero_matrix:
        _, weights, square = ellipsoid(S)
        shapes = [square * weights.inv()]
    else:
        return None
    answers = {
        is_negative(Q, strictly=False) if W.is_zero_matrix else _has_multiplier(Q, P, P * W * P / c)
        for W in set(map(sympy.ImmutableMatrix, shapes))
    }
    return False if False in answers else None if None in answers else True


def check_invariance(H: AffineMap, K: Any, extent: float = 0.0) -> Finding | None:
    """Decide whether no solution leaves K, or return None. `extent` is a length scale."""
    if is_box(K):
        return _check_box(H, K, extent)
    if not isinstance(K, Ball):
        return None
    if holds := _holds_ellipsoid(H, K) if K.norm.p == 2 else None:
        return exact("")
    c = _find_fastest_exit(H, K)
    x, tolerance = K.peak(c), float(np.abs(c) @ _compute_tolerances(H, K, extent))
    if _compute_exit_speed(H, K, c) > tolerance:
        witness = f"at {show(x)}, the velocity {show(H.f(x) + H.spread.peak(c))} leads out"
        return Finding(False, "exact" if K.norm.p == 2 else "certified", witness)
    if holds is None:
        return None
    if is_typed(H, K):
        return exact(f"near {show(x)}, a velocity leads out, but only just")
    return _accept_speed(H, K, tolerance, extent)
