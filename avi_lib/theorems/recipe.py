"""Remarks 1 and 2, corrected: when the recipe gives a Lyapunov function."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats
from avi_lib.geometry.affine import is_attractor_of, step_matrix
from avi_lib.geometry.inclusion import solution
from avi_lib.geometry.maps import AffineMap, SetValuedMap
from avi_lib.geometry.points import as_points, directions, show
from avi_lib.geometry.recipe import LyapunovRecipe
from avi_lib.search.rounding import guard_evaluation
from avi_lib.search.singularities import locate_singularities
from avi_lib.theorems.findings import Finding, exact, sampled, select_worst, undecided
from avi_lib.theorems.lyapunov.boundary import BoundarySearch
from avi_lib.theorems.lyapunov.invariance import check_invariance
from avi_lib.theorems.lyapunov.rest_points import check_motion
from avi_lib.verdict import Claim, Theorem, Verdict, conclude

RECIPE = Theorem(
    "Remarks 1 and 2, corrected", "The recipe's V falls along solutions outside the attractor."
)
LIPSCHITZ = Claim("H is Lipschitz", "H is locally Lipschitz in the Hausdorff metric.")
RISING = Claim("g rises strictly", "g is strictly increasing.")
BASIN = Claim("the basin holds the starts", "Every solution from them approaches Λ.")
TRAPPING = Claim("no solution leaves Λ", "Λ is strongly positively invariant.")

CLOSE = 0.05  # below this share of its start's distance, a solution is too close to Λ to judge
STRIDE = 25  # steps between two readings of V


def follow_solutions(V: LyapunovRecipe, X: Floats) -> Floats:
    """Return solutions from each start that push in fixed directions, as [solution, time, axis].

    They are exact for an affine map. Otherwise they are Euler polygons.
    """
    H, step, pushes = V.H, V.times[1], directions(V.dim, 4)
    if not isinstance(H, AffineMap):
        solutions = (solution(H, X, V.times[-1], c, step=step)[1] for c in pushes)
        return np.vstack(list(solutions))
    points = [np.tile(X, (len(pushes), 1))]
    inputs, flow = (H.b + H.spread.peak(pushes)).repeat(len(X), axis=0), step_matrix(H.A, step)
    for _ in V.times[1:]:
        points.append(np.hstack([points[-1], inputs]) @ flow.T)
    return np.stack(points, axis=1)


def _check_lipschitz(H: SetValuedMap, X: Floats, lengths: Floats) -> Finding:
    """Search for a jump or a cusp on segments of these lengths through the points X."""
    if isinstance(H, AffineMap):
        return exact("")
    c = directions(H.dim, 4 * H.dim)
    radii = (lengths[:, None, None] * np.eye(H.dim)).reshape(-1, H.dim)
    supports = guard_evaluation(partial(H.compute_supports, c=c), (len(c),))
    findings = [
        sampled("", f"No jump or cusp found on {len(radii)} segments from the starts to Λ.")
    ]
    for x, _, kind in locate_singularities(supports, X.repeat(H.dim, axis=0), radii):
        if kind == "unresolved":
            findings.append(undecided(f"H may change abruptly at {show(x)}."))
        elif kind != "regular":
            findings.append(sampled(f"H has a {kind} at {show(x)}"))
    return select_worst(findings)


def _check_weights(V: LyapunovRecipe) -> Finding:
    g = V.weights
    rise = np.diff(g, prepend=0)  # it may fade to nothing, through rounding, but may not just stop
    flat = V.times[1:][(rise[1:] == 0) & (rise[:-1] > 1e-14 * g[-1])]
    is_saturated = len(flat) and rise[1:].nonzero()[0].max() < 3  # within a step or two
    if is_saturated:
        return undecided("g reaches its limit almost at once: lower step.")
    scope = f"No pause found at the {len(g)} times from 0 to {V.times[-1]:.3g}."
    return sampled(f"g is flat at t = {flat[0]:.3g}" if len(flat) else "", scope)


def _check_basin(V: LyapunovRecipe, paths: Floats) -> Finding:
    """A solution that has not come close may only be slow, unless it has reached a rest point."""
    first, last = V.distance(paths[:, [0, -1]]).T
    slow = (last >= CLOSE * first) & (first > 0)
    for path, distance in zip(paths[slow], last[slow], strict=True):
        motion = check_motion(V.H, path[-1], np.full(V.dim, 1e-3 * distance), is_remote=True)
        if motion.met is False:
            return sampled(f"from {show(path[0])}, {motion.text}")
    if slow.any():
        return undecided("Some solution is not yet close to Λ: raise until.")
    return sampled("", f"All {len(paths)} solutions that were followed approach Λ.")


def _check_trapping(V: LyapunovRecipe, extent: float) -> Finding:
    H, Lambda = V.H, V.distance.target
    if is_attractor_of(H, Lambda):
        return exact("")
    if isinstance(H, AffineMap) and (finding := check_invariance(H, Lambda, extent)):
        return finding
    return BoundarySearch(H, Lambda, np.full(V.dim, extent)).check_trapping()


def _explain_numerical_error(V: LyapunovRecipe, paths: Floats) -> str:
    """Return a message if the solutions overflow, or if half a step changes their velocity much."""
    reason = "Euler's method is inaccurate for this H: lower step."
    if not np.isfinite(paths).all():
        return "A solution overflows." if isinstance(V.H, AffineMap) else reason
    if isinstance(V.H, AffineMap):
        return ""
    moves, pushes = np.diff(paths, axis=1), directions(V.dim, 4)
    c = pushes.repeat(moves.size // pushes.size, axis=0)[:, None]
    halfway = V.H.peak((paths[:, :-1] + moves / 2).reshape(-1, V.dim), c).reshape(moves.shape)
    errors = np.linalg.norm(V.times[1] * halfway - moves, axis=2)
    extents = np.linalg.norm(paths - paths[:, :1], axis=2).max(axis=1, keepdims=True)
    return reason * bool((errors > np.linalg.norm(moves, axis=2) / 2 + extents / 50).any())


def check_recipe(V: LyapunovRecipe, starts: ArrayLike) -> Verdict:
    """Check the recipe's hypotheses, and that V falls along some solutions from these starts.

    Each start is judged by its own distance from Λ. The verdict's `series` holds the "time", and
    "V" by solution and time.
    """
    if not isinstance(V, LyapunovRecipe):
        raise TypeError(f"V must be a LyapunovRecipe, not {V!r}")
    X = as_points(starts, V.dim, "starts").reshape(-1, V.dim)
    with np.errstate(all="ignore"):
        nearest = V.distance.target.project(X)
        distances = np.linalg.norm(X - nearest, axis=1)
        extent = distances[distances > 0].min() if distances.any() else 1.0
        ends = np.vstack([X, nearest]), np.tile(distances.clip(min=extent), 2) / 2
        hypotheses = [_check_lipschitz(V.H, *ends).on(LIPSCHITZ), _check_weights(V).on(RISING)]
        paths = follow_solutions(V, X)
        if reason := _explain_numerical_error(V, paths):
            return conclude(RECIPE, None, "sampled", hypotheses, detail=reason)
        hypotheses += [_check_basin(V, paths).on(BASIN), _check_trapping(V, extent).on(TRAPPING)]
        values = V(paths[:, ::STRIDE])
    close = CLOSE * V.weights[0] * V.distance(paths[:, :1])
    judged = (values[:, :-1] > close) & (close > 0)
    ratio = (values[:, 1:][judged] / values[:, :-1][judged]).max(initial=0)
    return conclude(
        RECIPE,
        bool(ratio < 1) if judged.any() else None,
        "sampled",
        hypotheses,
        scope=f"No counterexample found along {len(paths)} solutions from the given starts.",
        quantity=f"largest ratio of V to its value {STRIDE * V.times[1]:.3g} earlier",
        measured=ratio,
        bound=1,
        series={"time": V.times[::STRIDE], "V": values},
    )
