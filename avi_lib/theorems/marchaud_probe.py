"""The properties of a Marchaud map, sampled on a function that we can only call."""

import itertools
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import sympy

from avi_lib.arrays import Floats, frozen, real_array
from avi_lib.geometry.convex import ConvexSet
from avi_lib.geometry.maps import IntervalMap, PerturbedMap, SetValuedMap
from avi_lib.geometry.points import Batched, directions, show
from avi_lib.geometry.shapes import Box, as_set
from avi_lib.search.growth import is_bounded
from avi_lib.search.rounding import guard_evaluation
from avi_lib.search.scope import describe_resolution, format_box
from avi_lib.seed import probe_rng
from avi_lib.theorems.closed_graph import check_singularities, find_isolated_fault
from avi_lib.theorems.findings import Finding, sampled, select_worst, undecided

NODES = {1: 257, 2: 17, 3: 9, 4: 5}  # on each axis; in more dimensions, some nodes are drawn
DRAWS = 1000
MAX_RADIUS = 1e60
FAULTS = "is empty", "is not convex", "is not compact"


def _has_gap(parts: list[ConvexSet], c: Floats) -> bool:
    """Whether a segment between two parts leaves their union."""
    share = np.linspace(0, 1, 17)[:, None, None]
    for A, B in itertools.combinations(parts, 2):
        ends = np.vstack([A.peak(c), A.peak(c)]), np.vstack([B.peak(c), B.peak(-c)])
        between = (1 - share) * ends[0] + share * ends[1]
        if np.min([S.level(between) for S in parts], axis=0).max() > 1e-9 * np.abs(between).max():
            return True
    return False


def _read(value: Any, c: Floats) -> tuple[tuple[bool, bool, bool], Floats]:
    """Which of the FAULTS a value has, and its support function."""
    if value is None or value is sympy.S.EmptySet or (isinstance(value, list) and not value):
        return (True, False, False), np.full(len(c), -np.inf)
    if isinstance(value, sympy.Set):
        low, high = value.inf, value.sup
        gap = sympy.Interval.open(low, high).is_subset(value) is False
        loose = not (low.is_finite and high.is_finite and value.is_closed)
        return (False, gap, loose), np.where(c[:, 0] > 0, float(high), -float(low))
    union = isinstance(value, list | tuple) and any(isinstance(v, ConvexSet) for v in value)
    if not (union or isinstance(value, ConvexSet)):
        if np.isnan(point := real_array(value, "the value of H")).any():
            return _read(None, c)
        if np.isinf(point).any():
            return (False, False, True), np.full(len(c), np.inf)
    parts = [as_set(part, "the value of H", c.shape[1]) for part in (value if union else [value])]
    return (False, _has_gap(parts, c), False), np.array([S.support(c) for S in parts]).max(axis=0)


class _Probe:
    """Gives the support function of H at points, and notes the first value with each fault."""

    def __init__(self, H: SetValuedMap) -> None:
        self.H, self.c, self.faults = H, directions(H.dim, 16), ["", "", ""]

    def _value(self, x: Floats) -> Any:
        if not isinstance(self.H, IntervalMap):
            try:
                return self.H.function(frozen(x.copy()))
            except OverflowError:
                return np.inf + x
        low, high = (end(x) for end in self.H.ends)
        return None if low > high else Box(low, high) if np.isfinite(high - low) else low + high

    def _one(self, x: Floats, far: bool) -> Floats:
        value = self._value(x)
        found, h = _read(value, self.c)
        # Far out, floats may overflow, and rounding may close up an interval.
        if not (far and (isinstance(value, np.ndarray | float) or np.abs(x).max() > 1e8)):
            for k in np.flatnonzero(found):
                self.faults[k] = self.faults[k] or f"H({show(x).strip('()')}) {FAULTS[k]}"
        return h

    def __call__(self, X: Floats, far: bool = False) -> Floats:
        H = self.H
        if isinstance(H, PerturbedMap):
            with suppress(OverflowError):
                if np.isfinite(centres := H.f(X)).all() or far:
                    return centres @ self.c.T + H.spread.support(self.c)
        supports = [self._one(x, far) for x in X.reshape(-1, H.dim)]
        return np.reshape(supports, (*X.shape[:-1], -1))


def _check_growth(h: _Probe, guarded: Batched, domain: Box) -> Finding:
    """Follow the largest ratio of |H(x)| to 1 + |x| over shells that reach out to MAX_RADIUS."""
    unit = max(1.0, np.abs(domain.bounds).max())
    radii = unit * np.geomspace(1, MAX_RADIUS, 10 * 8).reshape(10, 8)
    rays = directions(h.H.dim, 8)
    if h.H.dim == 2:  # so that no ray is special
        rays = np.vstack([rays, rays @ np.array([[0.96, 0.28], [-0.28, 0.96]])])

    def measure_ratios(radii: Floats) -> Floats:
        sizes = np.abs(guarded(radii[..., None, None] * rays)).max(axis=(-2, -1))
        ratios: Floats = sizes / (1 + radii)
        return ratios

    ratios = measure_ratios(radii)
    peaks = ratios.max(axis=1)
    if not (is_finite := np.isfinite(ratios.ravel())).all():
        first = is_finite.argmin()  # approach the radius at which the values overflow
        low = radii.flat[first - 1] if first else unit / 1e6
        peaks = np.append(measure_ratios(np.geomspace(low, radii.flat[first], 200)), np.inf)
        peaks[0] = ratios.ravel()[: max(first, 1)].min() if first else peaks[0]
    if (met := is_bounded(peaks)) is False:
        largest = peaks[np.isfinite(peaks)].max()
        return sampled(f"‖H(x)‖/(1 + ‖x‖) keeps growing, and reaches {largest:.3g}")
    if met or (h.faults[0] and not is_finite.all()):
        return sampled("")
    if not is_finite.all():
        return undecided("Far out, the values overflow or are undefined.")
    return undecided(f"‖H(x)‖/(1 + ‖x‖) is still rising slowly at ‖x‖ = {radii.max():.1g}.")


def probe(H: SetValuedMap, domain: Box) -> list[Finding]:
    """A finding for each clause of `check_marchaud`."""
    h, nodes = _Probe(H), NODES.get(H.dim, 5)
    spacing = (domain.high - domain.low) / (nodes - 1)
    if H.dim in NODES:
        index = np.indices([nodes] * H.dim).reshape(H.dim, -1).T
    else:
        index = probe_rng().integers(nodes, size=(max(8, 512 // H.dim), H.dim))
    X = domain.low + index[np.argsort(np.abs(index - nodes // 2).sum(axis=1))] * spacing
    drawn = probe_rng(2).uniform(domain.low, domain.high, (DRAWS, H.dim))
    guarded = guard_evaluation(partial(h, far=True), (len(h.c),))
    with np.errstate(all="ignore"):
        isolated = sampled(find_isolated_fault(h, X, spacing))
        points = np.vstack([X, drawn])
        values = np.nan_to_num(h(points), posinf=0, neginf=0)
        is_rigid = isinstance(H, PerturbedMap)
        bounded, closed = check_singularities(guarded, points, values, domain, is_rigid)
        growth = select_worst([bounded, _check_growth(h, guarded, domain)])
    continuity = select_worst([isolated, closed])
    if any(h.faults) and not continuity.met:  # supports say little about the limits of such values
        continuity = undecided("The values must first be compact and convex.")
    scope = (
        f"No counterexample found in {format_box(*domain.bounds)}, from {len(X) + DRAWS} points "
        f"refined locally, or at sparser points out to ‖x‖ = {MAX_RADIUS:.0e}. "
        f"{describe_resolution(DRAWS, 'that box')}"
    )
    findings = *map(sampled, h.faults), growth, continuity
    return [each._replace(text=scope) if each.met else each for each in findings]
