"""That a set-valued map contracts in the Hausdorff metric of a norm, and where that confines it.

The Hausdorff distance between convex sets is the largest difference of their support functions over
the unit sphere of the dual norm. So a difference in any one direction bounds it from below.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from avi_lib.arrays import Floats
from avi_lib.geometry.maps import AffineMap, PerturbedMap, SetValuedMap
from avi_lib.geometry.matrices import to_fractions
from avi_lib.geometry.metric import radius
from avi_lib.geometry.norms import Norm
from avi_lib.geometry.piecewise import fraction, typed
from avi_lib.geometry.points import directions, dot
from avi_lib.search.optimization import maximize
from avi_lib.search.rounding import guard_evaluation
from avi_lib.search.slopes import (
    MAX_DIM,
    RELATIVE_TOLERANCE,
    SOLVER_ERROR,
    Lipschitz,
    SlopeResult,
    SlopeSearch,
)
from avi_lib.verdict import Claim, Verdict, conclude

CONTRACTS = Claim("contraction", "The Hausdorff distance from Tx to Ty is at most α‖x − y‖.")

ACCURACY = 1e-6  # of distances to curved sets, relative to the sizes involved
EXACT_DIM = 50  # above this, fractions are slow
FUNCTION_BUDGET, SET_BUDGET = 40_000, 5000  # evaluations of f in f(x) + spread, and of any other T
MAX_JUMPS = 10_000


def reach(T: SetValuedMap, z: Floats, norm: Norm) -> float:
    """r(z), the distance from z to the farthest point of Tz."""
    return radius(T(z) - z, norm)


def approach_fixed_point(T: SetValuedMap, start: Floats, norm: Norm) -> Floats:
    """Jump to the nearest point of Tx, as in Nadler's proof, for as long as the jumps shrink."""
    H, x, previous = T.minus_identity(), start, math.inf
    with np.errstate(all="ignore"):
        first = norm(H.smallest(x[None], norm))[0]
        for _ in range(MAX_JUMPS):
            jump = H.smallest(x[None], norm)[0]
            if not 1e-15 * first < norm(jump) < previous:
                break
            x, previous = x + jump, float(norm(jump))
    return x if norm(x) < math.inf else start


def _operator_norm(A: Floats, norm: Norm) -> Any:
    """The largest weighted sum of a row (for the max-norm) or a column (for p = 1), exactly."""
    w = to_fractions(norm.weights * np.ones(len(A)))
    return fraction(0) + max(to_fractions(np.abs(A if norm.p == math.inf else A.T)) @ w / w)


def _search_supports(
    T: SetValuedMap, alpha: float, norm: Norm, centres: Floats, scale: float, error: float
) -> SlopeResult:
    """Compare support functions: in many directions, and then in the best for the worst pair."""

    def search(c: Floats, centres: Floats, budget: int) -> SlopeResult:
        f = guard_evaluation(partial(T.compute_supports, c=c / norm.dual(c)[:, None]), (len(c),))
        return SlopeSearch(
            f, Lipschitz(norm, Norm(math.inf)), centres, scale, budget, error
        ).check_bound(alpha)

    axes = np.eye(T.dim)
    steps = 1e-3 * scale / norm(axes)
    X = centres[0] + steps * np.eye(T.dim + 1, T.dim)
    middles = (T.compute_supports(X, axes) - T.compute_supports(X, -axes)) / 2
    jacobian = (middles[:-1] - middles[-1]) / steps[:, None]
    stretched = Lipschitz(norm, norm).find_direction(np.nan_to_num(jacobian)[None]) @ jacobian
    likely = norm.gradient(stretched + 1e-300)
    c = np.vstack([directions(T.dim, 256), likely, -likely])
    result = search(c, centres, SET_BUDGET)
    if not result.met or T.dim == 1:
        return result
    A, B = map(T, result.pair)

    def measure_gaps(c: Floats) -> Floats:
        gaps: Floats = np.abs(dot(c, A.peak(c) - B.peak(c))) / norm.dual(c)
        return gaps

    best, gaps = maximize(measure_gaps, c[np.argsort(-measure_gaps(c))[:4]], np.array(0.05), 60)
    if gaps.max() <= alpha * norm(np.subtract(*result.pair)):
        return result
    refined = search(best, np.vstack([result.pair[0], centres]), SET_BUDGET // 4)
    return result if refined.met else refined


def check_set_contraction(T: SetValuedMap, alpha: float, norm: Norm, centres: Floats) -> Verdict:
    """Exact for a small affine map with p = 1 or infinity. Otherwise it searches for a steep pair.

    The search is densest around the first of the `centres`, which should be near a fixed point.
    """
    if isinstance(T, AffineMap) and norm.p in (1, math.inf) and T.dim <= EXACT_DIM:
        least, claimed = _operator_norm(T.A, norm), fraction(alpha)
        is_clear = not claimed < least <= claimed * (1 + RELATIVE_TOLERANCE)
        if is_clear or typed(T.A, norm.weights, alpha):
            findings = {"quantity": "modulus", "measured": least, "bound": claimed}
            return conclude(CONTRACTS, bool(least <= claimed), "exact", **findings)
    centres = np.atleast_2d(centres)
    value = T(centres[0])
    scale = float(norm(np.ptp(value.bounds, axis=0))) / 2
    error = (0 if isinstance(T, AffineMap) else SOLVER_ERROR * scale) or 1e-13 * (scale or 1)
    scale = max(scale or 1.0, 1e6 * float(norm(np.spacing(centres[0]))))
    if isinstance(T, PerturbedMap):  # two translates of one set are as far apart as the shift
        f = guard_evaluation(T.f, (T.dim,))
        search = SlopeSearch(f, Lipschitz(norm, norm), centres, scale, FUNCTION_BUDGET, error)
        result = search.check_bound(alpha)
    else:
        with np.errstate(all="ignore"):
            result = _search_supports(T, alpha, norm, centres, scale, error)
    return conclude_slope(CONTRACTS, result, "largest ratio found", alpha)


def conclude_slope(claim: Claim, result: SlopeResult, quantity: str, bound: float) -> Verdict:
    """Return the verdict of a search for a steep pair."""
    if result.pair.shape[1] > MAX_DIM:
        return conclude(
            claim, None, "sampled", detail=f"The search is limited to {MAX_DIM} dimensions."
        )
    reason = "The worst pair is too close to rounding to tell, or the function is undefined nearby."
    return conclude(
        claim,
        result.met,
        "sampled",
        scope=result.scope,
        quantity=quantity,
        measured=result.slope,
        bound=bound,
        detail=reason * (result.met is None),
        witness=result.witness,
    )
