"""The paper's route to stability: Lemmas 4 to 6, inequality (14), and Theorems 1 and 4."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import ROUNDOFF, Floats, instance
from avi_lib.geometry.norms import max_norm
from avi_lib.geometry.points import directions, dot
from avi_lib.geometry.regions import Shape, edge_points
from avi_lib.models.mdp import MDP
from avi_lib.simulation.disturbances import Disturbance
from avi_lib.simulation.projective import Coupled, Projection, projective_scheme
from avi_lib.simulation.set_valued import perturbed_bellman
from avi_lib.simulation.settling import explain_short_run
from avi_lib.simulation.trace import Trace
from avi_lib.theorems.error_condition import split_peaks
from avi_lib.theorems.hypotheses import check_av1
from avi_lib.theorems.lyapunov.conditions import check_lyapunov
from avi_lib.theorems.lyapunov.level_sets import check_level_sets
from avi_lib.theorems.marchaud import check_marchaud
from avi_lib.theorems.tracking import steps_and_noise
from avi_lib.theorems.trial import error_radius
from avi_lib.verdict import Claim, Theorem, Verdict, conclude

SPACING = Theorem(
    "Lemma 4, the spacing",
    "Two projections are at least as far apart in ODE time as it takes to get from B out of C.",
)
STOPS = Theorem("Lemmas 5 and 6", "The projective scheme is projected only finitely often.")
STABLE = Theorem("Theorems 1 and 4", "The free recursion (7) is bounded almost surely.")
GAP = Theorem(
    "(14), corrected",
    "Once a(n) ≤ 1 and projections have stopped, ‖Jₙ − Ĵₙ‖ never passes its value then or "
    "2ε/(1 − α), whichever is larger.",
)
BOUNDED_NOISE = Claim("(A2)(i)", "The noise is bounded.")
LENT_NOISE = Claim("(AV5), for the projected run", "Its noise has variance at most K(1 + ‖x̂ₙ‖²).")
A4 = Claim("(A4)", "The free run stays a bounded distance from the projected one.")

ROUNDING = 64 * ROUNDOFF
ESCAPE_FACTOR = 1000  # a distance that has grown this much counts as unbounded


def _length(x: Floats) -> Floats:
    with np.errstate(all="ignore"):
        length: Floats = np.nan_to_num(np.linalg.norm(x, axis=-1), nan=np.inf, posinf=np.inf)
    return length


def _levels_off(sizes: Floats, t: Floats, factor: float = 1.1) -> bool:
    """Whether sizes[path, step] neither rises steadily nor, by `factor`, in the last quarter."""
    peaks, is_last = sizes.max(axis=0), t[1:] > 0.75 * t[-1]
    rises = np.diff(split_peaks(peaks, t[1:]))
    is_steady = len(rises) and rises.min() > 0 and rises[-1] > rises[0] / 3
    is_level = peaks[is_last].max() <= factor * peaks[~is_last].max(initial=0) < np.inf
    return bool(len(rises) and is_level and not is_steady)


def _escapes(free: Trace, C: Shape) -> bool:
    """Whether some path ends very far from C and from its start, and its drift leads further out.

    Steps that are too large make a path overshoot, and its drift then leads back.
    """
    offsets = free.x[:, :-1] - np.mean(C.bounds, axis=0)
    sizes = _length(offsets)
    last = np.where(sizes < 1e100, np.arange(len(free.a)), 0).max(axis=1)
    paths = np.arange(len(last))
    is_far = sizes[paths, last] > ESCAPE_FACTOR * (sizes[:, 0] + np.ptp(C.bounds, axis=0).max())
    is_peak = sizes[paths, last] >= np.where(sizes < 1e100, sizes, 0).max(axis=1)
    is_outward = dot(offsets[paths, last], free.y[paths, last]) > 0
    return bool((is_far & is_peak & is_outward).any())


def _explain_short_runs(runs: Coupled) -> str:
    """The time constant is how long the fastest velocity on the boundary of C takes to cross it."""
    H, C = runs.free.H, runs.projection.C
    X, c = edge_points(C, 16), directions(H.dim, 8)
    speed = H.compute_supports(X, c).max(initial=0)
    return explain_short_run(runs.free.t[-1] * speed / (np.ptp(C.bounds, axis=0).max() / 2))


def _describe_paths(runs: Coupled) -> str:
    return f"{len(runs.free.x)} paths of {len(runs.free.a):,} steps"


def _premises(runs: Coupled, V: Any, Lambda: Any, U: Any, form: str) -> list[Verdict]:
    """(A1), (A3), the sets B and C, (AV4) and (AV5)."""
    free, sets = runs.free, runs.projection
    return [
        check_marchaud(free.H),
        check_lyapunov(free.H, V, Lambda, U, form=form),
        check_level_sets(free.H, Lambda, sets.B, sets.C, None if form == "A3c" else U),
        *steps_and_noise(free),
    ]


def check_spacing(runs: Coupled) -> Verdict:
    """Between two projections a path must cross from B to the outside of C, at a bounded speed."""
    held, noise = instance(runs, Coupled, "runs").projected, runs.free.options["noise"]
    known = noise is None or isinstance(noise, Disturbance)
    D = np.linalg.norm(getattr(noise, "reach", 0.0) + np.zeros(held.H.dim))
    bounded = conclude(BOUNDED_NOISE, bool(np.isfinite(D)) if known else None, "exact")
    waits = np.concatenate([np.diff(held.t[1:][jumps]) for jumps in held.jumps])
    if not len(waits):
        return conclude(SPACING, None, "pathwise", [bounded], detail="No path is projected twice.")
    gap, speed = _length(held.g)[held.jumps].min(), _length(held.y).max() + D
    return conclude(
        SPACING,
        bool(
            (waits.min() + ROUNDING * held.t[-1]) * speed >= gap - ROUNDING * np.abs(held.x).max()
        ),
        "pathwise",
        [bounded],
        quantity="shortest time between two projections",
        measured=waits.min(),
        detail=f"It must be at least {gap:.4g} / {speed:.4g} = {gap / speed:.4g}.",
    )


def check_projections_stop(
    runs: Coupled, V: Any, Lambda: Any, U: Any = None, *, form: str = "A3a"
) -> Verdict:
    """The claim holds if no path is projected in the second half of the run, in ODE time.

    Later projections leave it inconclusive. The other arguments are those of `check_lyapunov`.
    """
    held, noise = instance(runs, Coupled, "runs").projected, runs.free.options["noise"]
    lent = conclude(LENT_NOISE, True, "exact", detail="The noise does not depend on the free run.")
    if callable(noise) or getattr(noise, "grows", False):
        ratios = _length(held.M) / (1 + _length(held.x[:, :-1]))
        is_huge = ratios.max() > ESCAPE_FACTOR * np.median(ratios[:, : 1 + ratios.shape[1] // 100])
        escapes = is_huge and _escapes(runs.free, runs.projection.C)
        met = False if escapes else _levels_off(ratios, held.t, factor=2) or None
        scope = f"No growth of the noise in {_describe_paths(runs)}."
        lent = conclude(
            LENT_NOISE, met, "sampled", scope=scope, witness="it grows with the free run"
        )
    reason = _explain_short_runs(runs)
    last = held.t[1:][held.jumps.any(axis=0)].max(initial=0)
    return conclude(
        STOPS,
        bool(last <= held.t[-1] / 2 and not reason) or None,
        "sampled",
        [*_premises(runs, V, Lambda, U, form), lent],
        scope=f"No projection in the second half of {_describe_paths(runs)}.",
        detail=reason,
        quantity="ODE time of the last projection",
        measured=last,
        bound=held.t[-1] / 2,
    )


def check_stability(
    runs: Coupled, V: Any, Lambda: Any, U: Any = None, *, form: str = "A3a"
) -> Verdict:
    """Judge (A4) and the conclusion by whether their peaks level off, from quarter to quarter.

    The other arguments are those of `check_lyapunov`.
    """
    free, sizes = instance(runs, Coupled, "runs").free, _length(runs.free.x[:, 1:])
    with np.errstate(invalid="ignore"):
        apart = _length(free.x[:, 1:] - runs.projected.stepped)
    C, reason = runs.projection.C, _explain_short_runs(runs)
    scope = f"No growth in the last quarter of {_describe_paths(runs)}."
    is_level = _levels_off(apart.clip(min=np.ptp(C.bounds, axis=0).max()), free.t)
    met = False if _escapes(free, C) else is_level or None
    a4 = conclude(A4, met, "sampled", scope=scope, witness="the distance keeps growing")
    with np.errstate(invalid="ignore"):
        reaches = _length(free.x[:, 1:] - np.mean(C.bounds, axis=0))
    return conclude(
        STABLE,
        (_levels_off(reaches.clip(min=np.ptp(C.bounds, axis=0).max()), free.t) and not reason)
        or None,
        "sampled",
        [*_premises(runs, V, Lambda, U, form), a4],
        scope=scope,
        detail=reason,
        quantity="largest ‖xₙ‖",
        measured=sizes.max(),
    )


def check_gap(
    mdp: MDP, epsilon: float, start: ArrayLike, projection: Projection, **options: Any
) -> Verdict:
    """Run AVI and its projective scheme with these `options`, and check (14) on every path.

    The verdict's `series` holds the "time", and the "gap" and the "bound" by path.
    """
    av1, (weights, alpha) = check_av1(mdp)
    if av1.outcome != "holds":  # then no norm gives the errors a size
        return conclude(GAP, None, "exact", [av1])
    H = perturbed_bellman(mdp, epsilon).minus_identity()
    runs = projective_scheme(H, start, projection, **options)
    held, gap = runs.projected, max_norm(runs.free.x - runs.projected.x, weights)
    steps = np.arange(len(held.t))
    N = ((held.jumps | (held.a > 1)) * steps[1:]).max(axis=1)
    bound = np.maximum(gap[np.arange(len(N)), N], 2 * error_radius(epsilon, alpha))[:, None]
    excess = (gap - bound)[steps >= N[:, None]].max()
    rounding = ROUNDING * len(held.a) * (max_norm(held.x, weights).max() + bound.max())
    reason = explain_short_run((1 - alpha) * held.t[-1])
    if held.t[N.max()] > held.t[-1] / 2:
        reason = "Projections or large steps last into the second half of the run."
    return conclude(
        GAP,
        None if reason or np.isnan(excess) else bool(excess <= rounding),
        "pathwise",
        [av1],
        quantity="largest excess of the gap over its bound",
        measured=excess,
        bound=rounding,
        detail=reason,
        series={"time": held.t, "gap": gap, "bound": np.where(steps >= N[:, None], bound, np.nan)},
    )
