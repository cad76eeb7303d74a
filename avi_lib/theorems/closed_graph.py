"""The search for jumps and poles of a set-valued map, through its support function h.

The graph of a locally bounded map is closed when the value at each jump holds the limits from all
sides.
"""

from fractions import Fraction
from typing import Literal

import numpy as np

from avi_lib.arrays import Floats
from avi_lib.geometry.points import Batched, show
from avi_lib.geometry.shapes import Box
from avi_lib.search.optimization import maximize, select_local_maxima
from avi_lib.search.singularities import Window, locate_point_jumps, locate_singularities
from avi_lib.seed import probe_rng
from avi_lib.theorems.findings import Finding, sampled, undecided

PEAK_COUNT = 3
SEGMENT_COUNT = 24
SEGMENT_SIZES = 1, 1, 1, 30, 1, 1e-3, 1, 1e3, 1, 1, 1e6, 1e-6  # relative to the domain


def _beyond(h: Floats, reference: Floats) -> Floats:
    """How far one value sticks out of another, beyond what rounding could explain."""
    out = h - reference - 1e-12 * np.abs(np.nan_to_num(reference, posinf=0, neginf=0))
    largest: Floats = np.where(np.isnan(out), 0, out).max(axis=-1).clip(min=0)
    return largest


def _classify_jump(h: Batched, window: Window) -> Literal["filled", "open", "unknown"]:
    """Decide whether the value at a jump holds the limits from both sides.

    The jump lies at a short decimal or a simple fraction, or else bisection ends on it. If only one
    side's value holds the other's, the floats cannot tell which of the two its own point has.
    """
    low, high = window.centre - window.radius, window.centre + window.radius
    ends = h(np.array([low, high]))
    central = h(window.centre)
    tolerance = 1e-3 * np.ptp([*ends, central], axis=0).max()
    digits = -int(np.ceil(np.log10(200 * np.abs(window.radius).max())))
    simple = [float(Fraction(x).limit_denominator(1000)) for x in window.centre]
    points = np.where(
        window.radius != 0, np.array([window.centre.round(digits), simple]), window.centre
    )
    values = list(h(points)[(np.abs(points - window.centre) <= np.abs(window.radius)).all(axis=1)])
    if np.abs(ends[0] - ends[1]).max() <= tolerance:  # only the centre differs
        return "filled" if (_beyond(ends, central) <= tolerance).all() else "open"
    for _ in range(80):
        middle = (low + high) / 2
        gaps = np.abs((value := h(middle)) - ends).max(axis=1)
        if gaps.min() > tolerance:
            values.append(value)
        low, high = (middle, high) if gaps[0] < gaps[1] else (low, middle)
    if any((_beyond(ends, value) <= tolerance).all() for value in values):
        return "filled"
    return "open" if (_beyond(ends, ends[::-1]) > tolerance).all() else "unknown"


def find_isolated_fault(h: Batched, X: Floats, spacing: Floats) -> str:
    """Return a node whose value misses the limits from both sides along some axis."""
    here = h(X)[:, None]
    axes = np.diag(np.maximum(1e-11 * spacing, 16 * np.spacing(np.abs(X).max(axis=0))))
    gaps = np.minimum(*(_beyond(h(X[:, None] + sign * axes), here) for sign in (1, -1)))
    for i, k in np.argwhere(gaps > 0)[np.argsort(-gaps[gaps > 0])[:32]]:
        farther = _beyond(h(X[i] + np.outer([1e3, -1e3], axes[k])), here[i]).min()
        if gaps[i, k] > farther / 2 > 1e-9 * np.abs(here[i]).max():  # it does not shrink
            return f"H({show(X[i]).strip('()')}) misses a limit of nearby values"
    return ""


def _draw_segments(h: Batched, X: Floats, values: Floats, domain: Box) -> tuple[Floats, Floats]:
    """Return the centres and radii of segments parallel to the axes.

    They cross the domain and its surroundings, and pass through the points where H is least like
    an affine map. Those are refined first, since a pole may be a single point.
    """
    rng, dim = probe_rng(1), domain.dim
    centre, radius = np.mean(domain.bounds, axis=0), np.ptp(domain.bounds, axis=0) / 2
    radius = np.where(radius > 0, radius, radius.max() or 1)

    def make_design(X: Floats) -> Floats:
        return np.column_stack([np.ones(len(X)), (X - centre) / radius])

    fit = np.linalg.lstsq(make_design(X), values.clip(*np.quantile(values, [0.01, 0.99], axis=0)))[
        0
    ]

    def measure_misfit(X: Floats) -> Floats:
        misfit: Floats = np.abs(h(X) - make_design(X) @ fit).max(axis=1)
        return misfit

    misfits = np.abs(values - make_design(X) @ fit).max(axis=1)
    starts = X[select_local_maxima(X / radius, misfits, PEAK_COUNT)]
    peaks = maximize(
        measure_misfit, starts, radius / 20, 100 * dim, lambda X: X.clip(*domain.bounds)
    )[0]
    sizes = np.resize(SEGMENT_SIZES, SEGMENT_COUNT)[:, None]
    axes = np.eye(dim)[rng.permutation(np.arange(SEGMENT_COUNT) % dim)]
    offsets = np.where(axes, rng.uniform(-0.02, 0.02, axes.shape), rng.uniform(-1, 1, axes.shape))
    own = np.vstack([peaks, starts])
    own_axes = np.eye(dim)[np.arange(len(own)) % dim]
    return (
        np.vstack([centre + sizes * radius * offsets, own]),
        np.vstack([1.02 * sizes * radius * axes, radius * own_axes / 8]),
    )


def check_singularities(
    h: Batched, X: Floats, values: Floats, domain: Box, is_rigid: bool
) -> tuple[Finding, Finding]:
    """Return whether H is locally bounded, and whether its graph is closed.

    H `is_rigid` if its values are translates of one set, so that none can fill a jump.
    """
    windows = locate_singularities(h, *_draw_segments(h, X, values, domain))
    for window in windows:
        if window.kind == "pole":
            unknown = undecided("A map with a pole is not examined further.")
            return sampled(f"H is unbounded near {show(window.centre)}"), unknown
    if not any(window.kind == "jump" for window in windows) and (domain.low < domain.high).all():
        for window in locate_point_jumps(h, X, values, np.ptp(domain.bounds, axis=0) / 2):
            is_known = is_rigid or _classify_jump(h, window) == "filled"
            windows.append(window if is_known else window._replace(kind="unresolved"))
    jumps = {
        "open" if is_rigid else _classify_jump(h, each): each.centre
        for each in windows
        if each.kind == "jump"
    }
    # On a surface, only some of the segments may hold a float at which the jump is filled.
    if "open" in jumps and (domain.dim == 1 or "filled" not in jumps):
        return sampled(""), sampled(f"H jumps at {show(jumps['open'])}, and misses a limit there")
    doubtful = [x for kind, x in jumps.items() if kind != "filled"]
    doubtful += [x for x, _, kind in windows if kind == "unresolved" and domain.level(x) <= 0]
    if doubtful:
        return sampled(""), undecided(
            f"Rounding hides whether H has a limit at {show(doubtful[0])}."
        )
    return sampled(""), sampled("")
