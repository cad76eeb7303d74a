"""The search for a point outside Lambda at which a solution can rest: one with 0 in H(x).

Newton's method proposes points. A small speed is not enough to accept one, because a flow can be
very slow and still never stop.
"""

import numpy as np

from avi_lib.arrays import Floats
from avi_lib.geometry.maps import SetValuedMap
from avi_lib.geometry.points import Batched, directions, show
from avi_lib.search.optimization import maximize
from avi_lib.search.rounding import is_true_plateau
from avi_lib.theorems.findings import Finding, sampled, select_worst, undecided

ITERATION_COUNT = 70  # at a double zero, each iteration only halves the distance
MAX_CONDITION = 1e7  # of a Jacobian from finite differences


def _compute_jacobians(H: SetValuedMap, X: Floats, scales: Floats) -> Floats:
    """Return the Jacobians of the shortest velocity, for x in units of `scales`."""
    steps = np.maximum(1e-6 * scales, np.sqrt(np.spacing(np.abs(X)) * scales))
    offsets = steps[:, None] * np.eye(H.dim)
    ends = X[:, None] + np.array([offsets, -offsets])
    ahead, behind = H.smallest(ends.reshape(-1, H.dim)).reshape(ends.shape)
    jacobians: Floats = ((ahead - behind) * (scales / steps / 2)[..., None]).swapaxes(1, 2)
    return np.nan_to_num(jacobians, posinf=0, neginf=0)


def _solve_newton(H: SetValuedMap, X: Floats, measure_scales: Batched) -> Floats:
    """Return where Newton's method stops improving. It drops a point whose scale becomes NaN."""
    X = X.copy()
    velocities = H.smallest(X)
    active = np.flatnonzero(np.isfinite(velocities).all(axis=1))
    for _ in range(ITERATION_COUNT):
        if not len(active):
            break
        scales = measure_scales(X[active])
        inverses = np.linalg.pinv(_compute_jacobians(H, X[active], scales))
        moves = np.einsum("pio,po->pi", inverses, velocities[active])
        trials = X[active] - scales * moves / np.abs(moves).max(axis=1, keepdims=True).clip(min=1)
        is_feasible = np.isfinite(measure_scales(trials)).all(axis=1)
        X[active[~is_feasible]] = np.nan
        active, trials = active[is_feasible], trials[is_feasible]
        new = H.smallest(trials)
        improved = np.linalg.norm(new, axis=1) < 0.9 * np.linalg.norm(velocities[active], axis=1)
        active = active[improved]
        X[active] = trials[improved]
        velocities[active] = new[improved]
    return X[np.isfinite(X).all(axis=1)]


def _encloses_zero(H: SetValuedMap, x: Floats, scale: Floats) -> bool:
    """Return whether H is so nearly linear on a small box around x that the box holds a zero.

    With the Jacobian's inverse applied, each component then changes sign between opposite faces,
    which is the condition of the Poincaré-Miranda theorem.
    """
    jacobian = _compute_jacobians(H, x[None], scale[None])[0]
    if not np.linalg.cond(jacobian) < MAX_CONDITION:
        return False
    step = np.abs(np.linalg.solve(jacobian, H.smallest(x[None])[0])).max()
    radius = max(16 * step, 1e-7, 1024 * (np.spacing(np.abs(x)) / scale).max())
    if not radius < 0.01:
        return False
    offsets = radius * directions(H.dim, 8 * H.dim)
    predicted = np.linalg.solve(jacobian, H.smallest(x + scale * offsets).T).T
    return bool(np.abs(predicted - offsets).max() < radius / (2 * H.dim))


def check_motion(H: SetValuedMap, x: Floats, scale: Floats, is_remote: bool) -> Finding:
    """Decide whether every solution moves on at x, and within a small share of `scale` from it.

    A speed within rounding of 0 shows a rest point only if x `is_remote` from Lambda. Near Lambda,
    rounding can absorb the higher-order terms that keep a solution moving.
    """

    def measure_speeds(X: Floats) -> Floats:
        speeds: Floats = np.abs(H.smallest(X)).max(axis=1)
        return speeds

    c, rests = directions(H.dim, 8), sampled(f"a solution rests at {show(x)}")
    speed, fastest = measure_speeds(x[None])[0], np.abs(H.peak(x[None], c[None])).max()
    if speed < 1e-12 * fastest < np.inf or _encloses_zero(H, x, scale):
        return rests
    others = x + scale * np.vstack([c / 10, c * 0.9])
    speeds = measure_speeds(others)
    if not speed <= 1e-8 * speeds[: len(c)].max():
        return sampled("")
    if is_remote and speed > 0:
        (x,), (speed,) = maximize(lambda X: -measure_speeds(X), x[None], 1e-9 * scale, 60)
        speed = -speed
    if is_remote and speed > 0:
        nearby = measure_speeds(x + 4 * np.spacing(np.abs(x)) * c)
        if 2 * speed <= nearby.max() <= 1e-8 * speeds.max():
            return rests
    elif is_remote and speeds.any() and is_true_plateau(measure_speeds, x, others):
        return rests
    return undecided(f"At {show(x)}, the speed is too near 0 to tell whether a solution rests.")


def search_rest_points(
    H: SetValuedMap, starts: Floats, measure_scales: Batched, remote_scale: Floats
) -> Finding:
    """Search for a rest point. Finding one is a failure.

    Args:
        H: The map.
        starts: Where Newton's method starts, one point a row.
        measure_scales: The distance of each point from Lambda, as a length for each coordinate.
            It is NaN where no rest point is sought.
        remote_scale: The least such distance that counts as remote.
    """
    X = _solve_newton(H, starts, measure_scales) if len(starts) else starts
    findings = [sampled("")]
    for x, scale in zip(X, measure_scales(X), strict=True):
        rounded = np.where(np.abs(x) < 1e-12 * scale, 0, x)
        findings.append(check_motion(H, rounded, scale, bool((scale >= remote_scale).all())))
    return select_worst(findings)
