"""Theorem 5, corrected: (24) is bounded, and two conditions each make its limit points fixed."""

from typing import Any

from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, number
from avi_lib.geometry.maps import SetValuedMap
from avi_lib.geometry.norms import EUCLIDEAN, Norm
from avi_lib.theorems.fixed_point_assumptions import check_second_alternative
from avi_lib.theorems.fixed_point_trial import Bound, FixedPointTrial
from avi_lib.theorems.trial import error_radius
from avi_lib.verdict import Theorem, Verdict

BOUNDED = Theorem(
    "Theorem 5, corrected: distance",
    "For every z, limsup ‖xₙ − z‖ ≤ r(z)/(1 − α), where Tz reaches r(z) away from z.",
)
NEAREST = Theorem(
    "Theorem 5, corrected: nearest point",
    "With the nearest-point selection, every limit point is a fixed point.",
)
ATTRACTED = Theorem(
    "Theorem 5, corrected: second alternative",
    "For a norm, if the fixed points are the global attractor, every limit point is one of them.",
)


def distance_bound(trial: FixedPointTrial) -> Bound:
    """|x - z|: the selection acts as an error of size r(z)."""
    alpha, z, r = trial.alpha, trial.centre, trial.reach
    return Bound(lambda x: trial.norm(x - z), push=lambda w, a: alpha * w + r, margin=1)


def residual_bound(trial: FixedPointTrial) -> Bound:
    """dist(x, Tx), for the nearest-point selection or else under the second alternative."""
    alpha, norm, H = trial.alpha, trial.norm, trial.T.minus_identity()
    R, L = error_radius(trial.reach, alpha), 1 + alpha  # the residual is L-Lipschitz

    def residual(x: Floats) -> Floats:
        return norm(H.smallest(x, norm))

    if trial.nearest:
        return Bound(residual, lambda w, a: (alpha * (3 + alpha) + 2 * (a > 1)) * w, margin=L)
    return Bound(residual, lambda w, a: L * (alpha * w + L * R * a), L, head_start=L / (1 - alpha))


def check_fixed_point_bound(
    T: SetValuedMap,
    alpha: float,
    start: ArrayLike,
    selection: Any = "nearest",
    *,
    norm: Norm = EUCLIDEAN,
    centre: ArrayLike | None = None,
    slack: float | None = None,
    **options: Any,
) -> Verdict:
    """Run `fixed_point_iteration`, and check the hypotheses and the distance to `centre`.

    T is claimed to be an `alpha`-contraction in `norm`. The centre z is by default a fixed point,
    and r(z) is its distance from the farthest point of Tz. An allowance for the finite run above
    `slack` is inconclusive. By default that is a quarter of the radius r(z) / (1 - α), so a
    single-valued T needs a slack of its own.
    """
    trial = FixedPointTrial(T, alpha, norm, start, selection, centre, options)
    radius = error_radius(trial.reach, alpha)
    slack = radius / 4 if slack is None else number(slack, "slack", low=0)
    return trial.judge(BOUNDED, "largest final ‖xₙ − z‖", distance_bound(trial), radius, slack)


def check_limit_points(
    T: SetValuedMap,
    alpha: float,
    start: ArrayLike,
    selection: Any = "nearest",
    *,
    norm: Norm = EUCLIDEAN,
    slack: float | None = None,
    **options: Any,
) -> Verdict:
    """Run `fixed_point_iteration`, and check the hypotheses and that dist(x, Tx) tends to 0.

    Any selection but the nearest point needs the second alternative of (AF3). The final envelope
    must be below `slack`, which by default is a quarter of r(z) at a fixed point z.
    """
    trial = FixedPointTrial(T, alpha, norm, start, selection, None, options)
    slack = trial.reach / 4 if slack is None else number(slack, "slack", low=0)
    question = "largest final dist(xₙ, Txₙ)", residual_bound(trial), 0, slack
    if trial.nearest:
        return trial.judge(NEAREST, *question)
    return trial.judge(ATTRACTED, *question, check_second_alternative(T, norm, trial.contracts))
