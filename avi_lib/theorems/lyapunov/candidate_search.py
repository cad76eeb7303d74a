"""Searches that concern V alone: its sign, its zeros, its jumps, and its growth far away."""

from dataclasses import dataclass

import numpy as np

from avi_lib.arrays import Floats
from avi_lib.geometry.points import Batched, directions, show
from avi_lib.search.growth import is_bounded
from avi_lib.search.optimization import maximize, select_local_maxima
from avi_lib.search.rounding import estimate_noise, is_true_plateau
from avi_lib.search.singularities import locate_singularities
from avi_lib.theorems.findings import Finding, sampled, select_worst, undecided
from avi_lib.theorems.lyapunov.sample import Sample, Zone

SEGMENT_COUNT = 48
REMOTE = 0.02  # at this distance from Lambda, a positive V is expected to be well above 0
SPHERE_RADII = 10.0 ** np.arange(9)


@dataclass(frozen=True, eq=False)
class CandidateSearch:
    V: Batched
    precise: Batched  # V again, or a slower and more accurate form of it
    sample: Sample

    def _minimize(self, X: Floats, zone: Zone | None, iteration_count: int) -> Floats:
        """Return local minimisers of V within a zone, or anywhere, from the lowest up."""
        sample = self.sample

        def evaluate(X: Floats) -> Floats:
            values = np.full(len(X), np.nan)
            is_valid = sample.is_in_zone(X, zone) if zone else np.isfinite(X).all(axis=1)
            values[is_valid] = -self.V(X[is_valid])
            return values

        starts = X[select_local_maxima(X / sample.width, evaluate(X), 6)]
        steps = np.abs(sample.measure_distance(starts))[:, None].clip(min=0.01) * sample.width / 10
        X, values = maximize(evaluate, starts, steps, iteration_count)
        return X[np.argsort(-values)]

    def _estimate_error(self, x: Floats) -> float:
        """Return how much V can change near x through the rounding of x and within V."""
        offsets = 8 * np.spacing(np.abs(x) + self.sample.width) * directions(len(x), 2 * len(x))
        variation = np.abs(self.precise(x + offsets) - self.precise(x[None])).max()
        noise = estimate_noise(self.V, x[None], self.sample.width / 100)[0]
        return float(variation + 8 * noise)

    def _judge_minimum(self, x: Floats) -> Finding:
        """Decide whether V is positive at a point outside Lambda."""
        value, error = self.precise(x[None])[0], self._estimate_error(x)
        is_remote = self.sample.measure_distance(x[None])[0] >= REMOTE
        if value > (error if is_remote else 0):
            return sampled("")
        # Near Lambda, rounding can absorb the higher-order terms that keep V positive.
        is_zero = value == 0 and (is_remote or error == 0)
        if (is_zero and is_true_plateau(self.precise, x, self.sample.probes)) or value < -error:
            return sampled(f"V is {show(value)} at {show(x)}, outside Λ")
        return undecided(f"At {show(x)}, outside Λ, V is within rounding of 0.")

    def check_zeros(self) -> Finding:
        """V must be 0 on Lambda, up to its change over the margin, and positive elsewhere."""
        sample, (whole, hugging) = self.sample, self.sample.main_zones
        x = sample.core[np.abs(self.V(sample.core)).argmax()]
        nearby = self.V(x + sample.margin * sample.width * directions(len(x), 8))
        value = self.precise(x[None])[0]
        if not abs(value) <= np.ptp(np.append(nearby, value)) + self._estimate_error(x):
            return sampled(f"V is {show(value)} at {show(x)}, in Λ")
        X = np.vstack([whole.points, hugging.points])
        X = X[sample.is_in_zone(X, whole)]
        if (is_undefined := np.isnan(self.V(X))).any():
            return undecided(f"V is undefined at {show(X[is_undefined][0])}.")
        minima = [self._minimize(X, whole._replace(low=REMOTE), 150), self._minimize(X, whole, 15)]
        findings = map(self._judge_minimum, np.vstack(minima))
        return select_worst([sampled("", sample.describe_scope()), *findings])

    def check_sign(self) -> Finding:
        sample = self.sample
        X = np.vstack([sample.core, sample.drawn, *(zone.points for zone in sample.far_zones)])
        for x in np.vstack([X[np.nan_to_num(self.V(X)).argmin()], self._minimize(X, None, 30)]):
            if (value := self.precise(x[None])[0]) < 0 and value < -self._estimate_error(x):
                return sampled(f"V is {show(value)} at {show(x)}")
        return sampled("", sample.describe_scope())

    def check_continuity(self) -> Finding:
        """Subdivide chords of U, chords through Lambda and, under (A3c), longer ones."""
        sample = self.sample
        first, second = sample.drawn[: 2 * SEGMENT_COUNT].reshape(2, SEGMENT_COUNT, -1)
        rim = np.resize(np.random.default_rng(0).permutation(sample.edge), first.shape)
        centres = [(first + rim) / 2, np.resize(sample.core, (8, sample.U.dim))]
        radii = [(first - rim) / 2, (first - second)[:8] / 4]
        for zone in sample.far_zones:
            centres.append(zone.points[-4:] / 2 + sample.centre / 2)
            radii.append(zone.points[-4:] / 2 - sample.centre / 2)
        findings = [sampled("", sample.describe_scope())]
        segments = np.array([np.vstack(centres), np.vstack(radii)])
        windows = locate_singularities(self.V, *segments)
        is_suspect = [window.kind not in ("regular", "cusp") for window in windows]
        if any(is_suspect) and self.precise is not self.V:
            windows = locate_singularities(self.precise, *segments[:, is_suspect])
        for x, _, kind in windows:
            if kind in ("regular", "cusp") or not sample.is_in_domain(x[None])[0]:
                continue
            if kind != "unresolved":
                findings.append(sampled(f"V has a {kind} at {show(x)}"))
            elif sample.measure_distance(x[None])[0] < 1:
                findings.append(undecided(f"V may have a jump at {show(x)}."))
        return select_worst(findings)

    def _find_extreme(self, radius: float, sign: int) -> float:
        """Return the largest value of V on a sphere around Lambda, or with sign -1 the least."""
        sample = self.sample

        def evaluate(c: Floats) -> Floats:
            return sign * self.V(sample.centre + radius * sample.width * c)

        def normalize(c: Floats) -> Floats:
            return c / np.linalg.norm(c, axis=1, keepdims=True)

        c = directions(sample.U.dim, 64)
        starts = c[select_local_maxima(c, evaluate(c).clip(min=-1e308), 2)]
        values = maximize(evaluate, starts, np.array(0.1), 80 * (len(c) > 2), normalize)[1]
        return float(sign * values.max()) if len(values) else np.nan

    def has_bounded_sublevel_sets(self, distance: float) -> bool:
        """Return whether V seems to confine each solution, as far as this distance from Lambda.

        It does if its minimum on ever larger spheres is unbounded, or else exceeds its maximum on
        the spheres before.
        """
        minima = np.array([self._find_extreme(radius, -1) for radius in SPHERE_RADII])
        if minima[-1] == np.inf or is_bounded(minima) is False:
            return True
        inner = SPHERE_RADII[max(distance / 10, 1) >= SPHERE_RADII]
        return all(self._find_extreme(radius, 1) < np.nanmax(minima) for radius in inner)
