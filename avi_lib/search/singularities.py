"""Locating jumps, poles and cusps on line segments, by repeated subdivision.

When a segment around a singularity shrinks by a factor k, the fourth differences of f shrink by
k to the power of its Hölder exponent. That exponent is 1 at a kink, between 0 and 1 at a cusp, 0 at
a jump and negative at a pole.
"""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from avi_lib.arrays import Floats
from avi_lib.geometry.points import Batched
from avi_lib.search.optimization import maximize, select_local_maxima
from avi_lib.search.rounding import SINGLE_TO_DOUBLE, estimate_noise, is_single_precision

NODES = np.linspace(-1, 1, 17)  # of a segment. Five consecutive ones form the next segment
FIRST_NODES = np.linspace(-1, 1, 129)  # so that curvature does not hide a small jump
SHRINK_FACTOR = 4
COMPARED_LEVELS = 5  # the exponent compares segments that are this many subdivisions apart
MIN_SIZE = 1e-7  # of a singularity, relative to the variation of f on the whole segment
NOISE_MARGIN = 100
MIN_JUMP = 1e-9  # a smaller one may be a rounding step inside f, as in log(1 + x⁶) near 0
RESOLUTION = 128  # the radius of the shortest segment, in rounding units

type Kind = Literal["regular", "cusp", "jump", "pole", "unresolved"]


class Window(NamedTuple):
    """The least smooth part of a segment, from `centre - radius` to `centre + radius`."""

    centre: Floats
    radius: Floats
    kind: Kind


def classify_exponent(exponent: float) -> Kind:
    if exponent < -0.2:
        return "pole"
    if abs(exponent) < 0.015:
        return "jump"
    return "regular" if exponent > 0.8 else "cusp" if exponent > 0.1 else "unresolved"


def _bound_rounding(values: Floats, node_error: Floats) -> Floats:
    """Return what rounding can add to the fourth differences of values[segment, node, component].

    `node_error` is the rounding unit of each segment's nodes, as a share of their spacing.
    Values that all fit single precision were probably computed in it.
    """
    unit = np.spacing(np.nan_to_num(np.abs(values)).max(axis=1, keepdims=True))
    is_single = is_single_precision(values).all(axis=1, keepdims=True)
    step = np.median(np.nan_to_num(np.abs(np.diff(values, axis=1))), axis=1, keepdims=True)
    rounding: Floats = np.where(is_single, 32 * SINGLE_TO_DOUBLE, 64) * unit
    rounding += 10 * step * node_error[:, None, None]
    return rounding


def locate_singularities(f: Batched, centres: Floats, radii: Floats) -> list[Window]:
    """Subdivide each segment `centres[i] ± radii[i]` until f is smooth or the floats run out.

    f may be scalar or vector-valued. Values that are not finite are skipped.
    """
    centres = centres.copy()
    radii = radii + np.zeros_like(centres)
    lengths = np.abs(radii).max(axis=1)
    usual = np.abs(radii[lengths <= 2 * np.median(lengths)]).max(axis=0)
    resolution = RESOLUTION * np.spacing(np.abs(centres) + np.abs(radii))
    kinds: list[Kind] = ["regular"] * len(centres)
    sizes: list[Floats] = []  # by level and segment
    active = np.arange(len(centres))
    variation = np.zeros(len(centres))
    while len(active):
        nodes = NODES if sizes else FIRST_NODES
        X = centres[active, None] + nodes[:, None] * radii[active, None]
        values = f(X).reshape(len(active), len(nodes), -1)
        values = np.where(np.isfinite(values), values, np.nan)
        if not sizes:
            deviations = np.abs(np.diff(values, axis=1))
            variation = len(nodes) * np.median(np.nan_to_num(deviations).max(axis=2), axis=1)
        differences = np.abs(np.diff(values, 4, axis=1))
        node_error = (resolution / RESOLUTION / np.abs(radii).clip(min=1e-300))[active]
        node_error = node_error.max(axis=1, where=radii[active] != 0, initial=0) * len(nodes) / 2
        roughness = np.nan_to_num(differences - _bound_rounding(values, node_error)).max(axis=2)
        sizes.append(np.zeros(len(centres)))
        sizes[-1][active] = roughness.max(axis=1)
        is_rough = sizes[-1][active] > MIN_SIZE * variation[active]
        centres[active[is_rough]] = X[is_rough, roughness[is_rough].argmax(axis=1) + 2]
        active = active[is_rough]
        radii[active] /= (len(nodes) - 1) / 4
        is_finest = (np.abs(radii[active]) <= resolution[active]).all(axis=1)
        for i in active[is_finest]:
            history = np.array(sizes)[-COMPARED_LEVELS - 1 :, i]
            scales = usual * [[1], [max(1, lengths[i] / usual.max())]]
            kinds[i] = _classify_singularity(f, centres[i], scales, history)
            if kinds[i] == "jump" and (
                _may_be_rounding(f, centres[i], radii[i], usual, history[-1])
                or not _survives_bisection(f, centres[i] - radii[i], centres[i] + radii[i])
            ):
                kinds[i] = "unresolved"
        active = active[~is_finest]
    return [Window(*window) for window in zip(centres, radii, kinds, strict=True)]


def _classify_singularity(f: Batched, centre: Floats, scales: Floats, history: Floats) -> Kind:
    """Compare the last roughness with the rounding noise beside it, and with earlier levels."""
    shrinkage = history[0] / history[-1]
    kind = classify_exponent(np.log(shrinkage) / np.log(SHRINK_FACTOR**COMPARED_LEVELS))
    noise = estimate_noise(f, centre + scales / 37, scales).max()
    if kind == "regular" or history[-1] <= 10 * noise:
        return "regular"
    # Where f is nearly flat, its rounding steps are far apart, and show only at wider spacings.
    sparse_noise = estimate_noise(f, centre + scales / 37, 10 * scales).max()
    threshold = max(NOISE_MARGIN * noise, 10 * sparse_noise * (kind == "jump"))
    is_resolved = len(history) > COMPARED_LEVELS and history[-1] > threshold
    return kind if is_resolved else "unresolved"


def _is_isolated(f: Batched, centre: Floats, radius: Floats, scale: Floats, size: float) -> bool:
    """Return whether f is smooth on both sides of a jump of this size, out to 1e-5 of the scale.

    A jump that comes from cancellation, as in (1 - cos x)/x near 0, has others beside it.
    """
    reach = 1e-5 * scale.max() / np.abs(radius).max()
    factors = np.geomspace(1e3, max(reach, 1e3), 16)
    offsets = np.multiply.outer(np.outer(2 + NODES, np.append(factors, -factors)), radius)
    return not (np.abs(np.diff(f(centre + offsets), 4, axis=0)) > size / 10).any()


def _may_be_rounding(
    f: Batched, centre: Floats, radius: Floats, scale: Floats, size: float
) -> bool:
    """A quotient can amplify rounding steps to about the square root of the machine precision."""
    return size <= MIN_JUMP or (size < 1e-6 and not _is_isolated(f, centre, radius, scale, size))


def _survives_bisection(f: Batched, start: Floats, end: Floats) -> bool:
    """Return whether f still changes as much over 2⁻⁴⁰ of the segment. A steep slope does not."""
    change = np.abs(np.diff(f(np.array([start, end])), axis=0)).max()
    for _ in range(40):
        points = np.array([start, (start + end) / 2, end])
        changes = np.abs(np.diff(f(points), axis=0)).reshape(2, -1).max(axis=1)
        start, end = points[changes.argmax() :][:2]
    return not changes.max() < change / 4


def locate_point_jumps(f: Batched, X: Floats, values: Floats, scale: Floats) -> list[Window]:
    """Search for single points without a limit, as x/‖x‖ has one. Segments pass those by.

    From the steepest of the points X, at which f has these `values`, it maximises the oscillation
    of f over ever smaller neighbourhoods, for as long as that does not shrink.
    """
    distances, neighbours = (each[:, 1] for each in KDTree(X / scale).query(X / scale, 2))
    slopes = np.abs(values - values[neighbours]).max(axis=1) / distances
    X = X[select_local_maxima(X / scale, slopes, 2)]
    signs = np.vstack([np.eye(X.shape[1])[:4], np.ones(X.shape[1])])
    finest = np.maximum(1e-12 * scale, 256 * np.spacing(np.abs(X).max(axis=0, initial=0)))
    sizes, steps = np.zeros(len(X)), scale / 20
    iteration_count = 15 * min(X.shape[1] + 1, 5)

    def measure_oscillation(Y: Floats, radius: Floats) -> Floats:
        ends = f(Y[:, None] + np.array([radius * signs, -radius * signs])[:, None])
        oscillation: Floats = np.abs(ends[0] - ends[1]).max(axis=(1, 2))
        return oscillation

    for radius in np.geomspace(scale / 200, finest, 8):
        for each in (np.sqrt(steps * scale), steps):  # the longer steps cross oscillations
            X, found = maximize(
                partial(measure_oscillation, radius=radius), X, each, iteration_count
            )
        persists = (found > 0.8 * sizes) & (found > 1e-4 * np.ptp(values, axis=0).max())
        X, sizes, steps = X[persists], found[persists], radius
    windows = []
    for x, size in zip(X, sizes, strict=True):
        is_jump = not _may_be_rounding(f, x, finest, scale, size)
        is_jump &= len(x) > 1 or _survives_bisection(f, x - finest, x + finest)
        windows.append(Window(x, 2 * finest, "jump" if is_jump else "unresolved"))
    return windows
