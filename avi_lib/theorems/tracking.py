"""Lemma 3, and how closely the interpolated iterates follow a solution of the inclusion."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel

from avi_lib.arrays import ROUNDOFF, Floats, count, instance, positive
from avi_lib.geometry.affine import step_matrix
from avi_lib.geometry.maps import AffineMap
from avi_lib.geometry.points import as_vector
from avi_lib.simulation.set_valued import as_operator
from avi_lib.simulation.step_sizes import step_size_of
from avi_lib.simulation.trace import Trace
from avi_lib.theorems.identities import check_at_most
from avi_lib.theorems.noise_condition import NoiseCondition
from avi_lib.theorems.step_condition import check_av4
from avi_lib.verdict import Claim, Theorem, Verdict, conclude

LEMMA_3 = Claim(
    "Lemma 3", "The trajectory (20) is its start plus the integrals of y, the noise and the jumps."
)
TRACKING = Theorem(
    "Tracking", "Over a window of fixed length, the iterates follow a solution ever more closely."
)


def _running_sum(terms: Floats) -> Floats:
    """The sums of the first 0, 1, 2, ... terms of each path."""
    return np.pad(terms.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))


def check_interpolation(trace: Trace, first: int = 0) -> Verdict:
    """Check Lemma 3 from step `first` on, a third of the way through every step of every path."""
    if count(first, "first", low=0) >= len(instance(trace, Trace, "trace").a):
        raise ValueError(f"first is {first}, but the trace has {len(trace.a)} steps")
    a, y, M, g = trace.a[first:, None], *(z[:, first:] for z in (trace.y, trace.M, trace.g))
    drift, W, G = (_running_sum(terms)[:, :-1] for terms in (a * y, a * M, g))
    right = trace.x[:, [first]] + (drift + a * y / 3) + (W + a * M / 3) + G
    times = trace.t[first:-1] + a[:, 0] / 3
    moved = times > trace.t[first:-1]  # a step of size 0 has no inside
    gap = np.abs(trace.interpolate(times[moved]) - right[:, moved]).max()
    size = max(np.abs(z).max() for z in (trace.x, drift, W, G, trace.t[-1] * (y + M)))
    rounding = 8 * ROUNDOFF * len(a) * size
    if not np.isfinite(rounding):
        return conclude(LEMMA_3, None, "pathwise", detail="A path overflows.")
    return check_at_most(
        LEMMA_3, "largest gap between the sides", gap, rounding, evidence="pathwise"
    )


def steps_and_noise(trace: Trace) -> list[Verdict]:
    """(AV4) and (AV5)."""
    operator = as_operator(trace.H, "smallest")
    run = replace(trace.run, final=trace.x[:, -1], iterates=trace.x[:, :1])
    noise = NoiseCondition(operator, trace.options | {"vectorized": True})
    if callable(noise.noise):
        M, x, y = (each.transpose(1, 2, 0) for each in (trace.M, trace.x[:, :-1], trace.y))
        with np.errstate(all="ignore"):
            noise.add_draws(0, 0, M, x, x + y)
    return [check_av4(step_size_of(trace.options)), noise.check(run)]


def _affine(trace: Trace) -> AffineMap:
    return instance(instance(trace, Trace, "trace").H, AffineMap, "the map of the trace")


def shadow(trace: Trace, first: int, duration: float) -> tuple[Floats, Floats]:
    """The solution of an affine inclusion that starts at x_first and takes the run's own inputs.

    Returns the times of the steps in the window, and the solution by path, time and coordinate.
    """
    H = _affine(trace)
    if count(first, "first", low=0) >= len(trace.a) or (
        trace.t[first] + positive(duration, "duration") > trace.t[-1]
    ):
        raise ValueError(f"the window from step {first} runs past the end of the trace")
    last, z = np.searchsorted(trace.t, trace.t[first] + duration), [trace.x[:, first]]
    inputs = H.b + H.spread.project(trace.y[:, first:last] - H.f(trace.x[:, first:last]))
    for k, flow in enumerate(step_matrix(H.A, trace.a[first:last])):
        z.append(np.hstack([z[-1], inputs[:, k]]) @ flow.T)
    return trace.t[first : last + 1], np.stack(z, axis=1)


def tracking_bound(A: Floats, noise_sum: Floats, stride: Floats, duration: float) -> Floats:
    """w + L (w + δ) (exp(μτ) - 1) / μ, for the largest noise sum w and the longest move δ."""
    L, mu = np.linalg.norm(A, 2), np.linalg.eigvalsh((A + A.T) / 2).max()
    bound: Floats = noise_sum + L * (noise_sum + stride) * duration * exprel(mu * duration)
    return bound


def check_tracking(trace: Trace, firsts: ArrayLike, duration: float) -> Verdict:
    """Compare each path with its `shadow`, in the windows that open at these steps.

    The verdict's `series` holds the Euclidean "error" and its "bound", by window and path.
    """
    if instance(trace, Trace, "trace").jumps.any():
        raise ValueError("the trace has projections, which no solution can follow")
    A, errors, bounds = _affine(trace).A, [], []
    for first in (count(n, "firsts", low=0) for n in as_vector(firsts, "firsts").tolist()):
        times, z = shadow(trace, first, duration)
        steps, x = slice(first, first + len(times) - 1), trace.x[:, first : first + len(times)]
        W = _running_sum(trace.a[steps, None] * trace.M[:, steps])
        error, w, stride = (
            np.linalg.norm(v, axis=2).max(axis=1) for v in (x - z, W, np.diff(x, axis=1))
        )
        rounding = 8 * ROUNDOFF * len(times) * np.abs(x).max() + 1e-300
        errors.append(error)
        bounds.append(tracking_bound(A, w + rounding, stride, np.ptp(times)))
    share = (np.array(errors) / bounds).max()
    return conclude(
        TRACKING,
        bool(share <= 1) if np.isfinite(share) else None,
        "pathwise",
        steps_and_noise(trace),
        quantity="largest tracking error, as a share of its bound",
        measured=share,
        bound=1,
        series={"error": np.array(errors), "bound": np.array(bounds)},
    )
