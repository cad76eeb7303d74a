"""Answers by search, for an H and a V that we can only call.

An optimiser looks for the points where V rises fastest. Such a point is only a suspect. The clause
is refuted when a solution from there bears that out, and it is inconclusive when the solution is
too close to call.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from avi_lib.arrays import Floats, Mask
from avi_lib.geometry.candidates import Candidate, DistanceTo
from avi_lib.geometry.convex import ConvexSet
from avi_lib.geometry.piecewise import Formula
from avi_lib.geometry.points import Batched, directions, show
from avi_lib.geometry.regions import onto_edge
from avi_lib.search.optimization import maximize, select_local_maxima
from avi_lib.search.rounding import guard_evaluation, is_true_plateau
from avi_lib.theorems.findings import Finding, sampled, select_worst, undecided
from avi_lib.theorems.lyapunov.boundary import BoundarySearch
from avi_lib.theorems.lyapunov.candidate_search import REMOTE, CandidateSearch
from avi_lib.theorems.lyapunov.climbing import Ascent, Steepest, ignore_distance
from avi_lib.theorems.lyapunov.problem import Method
from avi_lib.theorems.lyapunov.rest_points import check_motion, search_rest_points
from avi_lib.theorems.lyapunov.sample import EDGE_OFFSET, Sample, Zone

START_COUNT = 6  # of the optimiser, for each zone and objective
ITERATION_COUNT = 20


def _is_finite(X: Floats) -> Mask:
    return np.asarray(np.isfinite(X).all(axis=1))


def _find_suspects(
    ascent: Ascent,
    X: Floats,
    seen: Steepest,
    is_feasible: Callable[[Floats], Mask],
    project: Batched,
) -> Floats:
    """Return the points, among X and the optimiser's results, at which f may fail to fall.

    It maximises both the cosine, which ignores slow regions, and the rate, which sees a flow that
    slows down before it reverses.
    """

    def optimize(score: Callable[[Steepest], Floats]) -> Floats:
        def evaluate(X: Floats) -> Floats:
            scores = np.full(len(X), np.nan)
            if len(valid := np.flatnonzero(is_feasible(X))):
                scores[valid] = score(ascent.find_steepest(X[valid]))
            return scores

        starts = X[select_local_maxima(X / ascent.width, score(seen), START_COUNT)]
        steps = (ascent.clearance(starts) + ascent.size)[:, None] * ascent.width / 30
        return maximize(evaluate, starts, steps, ITERATION_COUNT, project)[0]

    best = np.vstack([optimize(Steepest.bound_cosine), optimize(Steepest.bound_rate)])
    X = np.vstack([best, X[np.argsort(-seen.cosine - seen.tolerance)[:4]]])
    seen = ascent.find_steepest(X)
    suspects: Floats = X[seen.cosine + seen.tolerance > 0]
    return suspects


class Sampled(Method):
    """The last resort. Each pass states its scope."""

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.problem.Lambda, self.problem.U, self.problem.form)

    @cached_property
    def candidate(self) -> CandidateSearch:
        V, value = self.problem.V, self.problem.value
        value(self.sample.drawn[:2])  # so that a fault in the user's function is not guarded
        precise = guarded = guard_evaluation(value)
        if isinstance(value, Formula):
            precise = value.evaluate_precisely
        elif isinstance(V, DistanceTo):
            precise = V.precisely
        return CandidateSearch(guarded, precise, self.sample)

    @property
    def is_rough(self) -> bool:
        return isinstance(self.problem.V, Candidate) and self.problem.V.rough

    @cached_property
    def ascent(self) -> Ascent:
        V, precise, sample = self.candidate.V, self.candidate.precise, self.sample
        return Ascent(
            self.problem.H, V, precise, sample.width, sample.measure_distance, sample.size
        )

    def _follow_suspects(self, ascent: Ascent, X: Floats, name: str) -> Finding:
        """Decide whether f falls along the steepest solutions from these points."""
        if not len(X):
            return sampled("")
        seen = ascent.find_steepest(X)
        rises, tolerance = ascent.bound_rises(X)
        if not self.is_rough and (rises.least > 0).any():
            i, k = np.argwhere(rises.least > 0)[0]
            start = f"from {show(X[i])} with velocity {show(seen.velocity[i])}"
            amount = f"{rises.least[i, k]:.2g} in time {rises.time[i, k]:.2g}"
            return sampled(f"{start}, {name} rises by {amount}")
        is_level = rises.is_level.any(axis=1)
        is_resolved = (seen.slope == 0) | (seen.is_tangent & rises.is_level[:, 2])
        for x in X[is_level & is_resolved & (not self.is_rough)]:
            if is_true_plateau(ascent.precise, x, self.sample.probes):
                return sampled(f"{name} stays level along a solution from {show(x)}")
        falls = np.where(
            seen.cosine > tolerance, rises.most[:, 0] < 0, (rises.most < 0).any(axis=1)
        )
        falls &= ~rises.is_level[:, 2]
        if not falls.all():
            return undecided(f"Near {show(X[~falls][0])}, {name} is too nearly level to tell.")
        return sampled("")

    def _find_rest(self, X: Floats, slowness: Floats, zone: Zone) -> Finding:
        """Look for a rest point, from the points of X that are locally slowest."""
        sample = self.sample

        def measure_scales(X: Floats) -> Floats:
            distance = np.where(sample.is_in_zone(X, zone), sample.measure_distance(X), np.nan)
            return distance[:, None] * sample.width

        slowness = slowness / sample.measure_distance(X)
        starts = X[select_local_maxima(X / sample.width, -slowness, START_COUNT)]
        return search_rest_points(self.problem.H, starts, measure_scales, REMOTE * sample.width)

    def _search_zone(self, zone: Zone) -> tuple[Finding, Finding]:
        """Return whether V falls in a zone, and whether it holds no rest point."""
        is_feasible = partial(self.sample.is_in_zone, zone=zone)
        if not len(X := zone.points[is_feasible(zone.points)]):
            return sampled(""), sampled("")
        seen = self.ascent.find_steepest(X)
        suspects = _find_suspects(self.ascent, X, seen, is_feasible, self.sample.project)
        rest = self._find_rest(X, seen.slowness, zone)
        findings = [self._follow_suspects(self.ascent, suspects, "V"), rest]
        if not (is_defined := np.isfinite(seen.cosine + seen.speed)).all():
            findings.append(undecided(f"H or V is not finite near {show(X[~is_defined][0])}."))
        return select_worst(findings), rest

    def _search_optional_zone(self, zone: Zone) -> tuple[Finding, Finding]:
        """The same beyond U, where the user's function may be undefined."""
        try:
            return self._search_zone(zone)
        except ArithmeticError, ValueError:
            return undecided("H raises an error far from Λ."), sampled("")

    @cached_property
    def _search(self) -> tuple[Finding, Finding, float]:
        """Whether V falls, whether no solution rests, and the distance that the search covered.

        A zone beyond U that cannot be decided narrows the scope.
        """
        sample = self.sample
        main = [self._search_zone(zone) for zone in sample.main_zones]
        far = [self._search_optional_zone(zone) for zone in sample.far_zones]
        near = [self._search_optional_zone(zone) for zone in sample.near_zones]
        passed = next((k for k, (falls, _) in enumerate(far) if not falls.met), len(far))
        high = sample.far_zones[passed - 1].high if passed else 0.0
        low = sample.near_zones[0].low if near and near[0][0].met else 0.0
        required = [falls for falls, _ in main + far[:1]]
        failures = [falls for falls, _ in far + near if falls.met is False]
        falls = select_worst([sampled("", sample.describe_scope(low, high)), *required, *failures])
        return falls, select_worst(rest for _, rest in main + far + near), high

    def falls(self) -> Finding:
        return self._search[0]

    @cached_property
    def invariance(self) -> Finding:
        """Whether Lambda is invariant. This search needs no sample of U."""
        search = BoundarySearch(self.problem.H, self.problem.Lambda, self.sample.width)
        return search.check_invariance()

    def attracts(self) -> Finding:
        """Lambda attracts if V falls and confines solutions. It must also be invariant."""
        falls, rest, distance = self._search
        if not (worst := select_worst([self.invariance, rest])).met:
            return worst
        if not falls.met:
            return undecided("Attraction is shown through V, which is not known to fall.")
        if not self.candidate.has_bounded_sublevel_sets(distance):
            return undecided("V has an unbounded sublevel set, in which a solution could escape.")
        return sampled("", f"{falls.text} {worst.text}")

    @cached_property
    def _edge_ascent(self) -> Ascent:
        level = self.problem.U.level
        return Ascent(self.problem.H, level, level, self.sample.width, ignore_distance, 0)

    def _find_edge_suspects(self, offset: float) -> Floats:
        project = partial(onto_edge, self.problem.U, width=self.sample.width, offset=offset)
        X = project(self.sample.edge)
        X = X[_is_finite(X)]
        seen = self._edge_ascent.find_steepest(X)
        return _find_suspects(self._edge_ascent, X, seen, _is_finite, project)

    def inward(self) -> Finding:
        X = self._find_edge_suspects(0)
        finding = self._follow_suspects(self._edge_ascent, X, "the distance outside")
        motion = (check_motion(self.problem.H, x, self.sample.width / 1e6, True) for x in X)
        count = len(self.sample.edge)
        scope = f"No counterexample found from {count} boundary points of C, refined locally."
        findings = [sampled("", scope), finding, *motion]
        if isinstance(C := self.problem.U, ConvexSet):  # finite differences blur its vertices
            exits = BoundarySearch(self.problem.H, C, self.sample.width).check_trapping("C")
            findings += [exits] * (exits.met is False)
        return select_worst(findings)

    def invariant(self) -> Finding:
        """A solution that only approaches the boundary of the open set U does not leave it."""
        sample, ascent = self.sample, self._edge_ascent
        offset = -max(EDGE_OFFSET, 32 * sample.rounding)
        X = self._find_edge_suspects(offset)
        if not len(X):
            return sampled("", sample.describe_scope())
        seen = ascent.find_steepest(X)
        rises, tolerance = ascent.bound_rises(X)
        level = ascent.f(X)[:, None]
        if (leaves := (level < 0) & (level + rises.least > 0)).any():
            i, k = np.argwhere(leaves)[0]
            return sampled(
                f"a solution leaves U near {show(X[i])}, within time {rises.time[i, k]:.2g}"
            )
        # A speed that halves with the distance to the boundary never carries a solution across.
        inner = ascent.find_steepest(onto_edge(self.problem.U, X, sample.width, 2 * offset))
        is_vanishing = inner.cosine * inner.speed > 1.5 * seen.cosine * seen.speed
        is_outward = (seen.cosine > tolerance) & ~is_vanishing
        is_outward &= ~(rises.most[:, 0] < 0)  # no solution need follow the velocity at one point
        if is_outward.any():
            return undecided(f"A velocity points out at {show(X[is_outward][0])}, but barely.")
        return sampled("", sample.describe_scope())

    def zero_set(self) -> Finding:
        return self.candidate.check_zeros()

    def non_negative(self) -> Finding:
        return self.candidate.check_sign()

    @cached_property
    def _continuity(self) -> Finding:
        finding = self.candidate.check_continuity()
        return finding._replace(met=finding.met or None) if self.is_rough else finding

    def continuous(self) -> Finding:
        return self._continuity

    def upper(self) -> Finding:
        """Floats cannot tell to which side of a jump its own point belongs."""
        if self._continuity.met is False:
            return undecided(
                "V is not continuous, so this clause or the other on V's limits fails."
            )
        return self._continuity

    lower = upper

    def never_rises(self) -> Finding:
        sample, V = self.sample, self.candidate
        size = max(sample.size, sample.margin)
        ascent = Ascent(self.problem.H, V.V, V.precise, sample.width, ignore_distance, size - 1)
        seen = ascent.find_steepest(sample.core)
        X = sample.core[np.argsort(-seen.cosine * seen.slope * seen.speed)[:START_COUNT]]
        rises = ascent.bound_rises(X)[0]
        nearby = V.V(X[:, None] + sample.margin * sample.width * directions(sample.U.dim, 8))
        tolerance = np.ptp(nearby, axis=1, keepdims=True)  # what moving Λ by the margin changes
        if not self.is_rough and (rises.least > tolerance).any():
            i, k = np.argwhere(rises.least > tolerance)[0]
            amount = f"{rises.least[i, k]:.2g} in time {rises.time[i, k]:.2g}"
            return sampled(f"from {show(X[i])}, V rises by {amount}")
        return sampled("", sample.describe_scope())
