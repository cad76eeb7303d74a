"""The five assumptions of the pseudo-gradient theorem, as hypotheses of a run."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats, finite_array, positive
from avi_lib.geometry.norms import EUCLIDEAN
from avi_lib.geometry.points import show
from avi_lib.search.cloud import Cloud
from avi_lib.search.rounding import estimate_noise
from avi_lib.search.slopes import RELATIVE_TOLERANCE, Lipschitz, SlopeSearch
from avi_lib.simulation.disturbances import Disturbance
from avi_lib.simulation.record import Run
from avi_lib.simulation.recursion import Tape
from avi_lib.simulation.step_sizes import step_size_of
from avi_lib.theorems.findings import sampled, select_worst, undecided
from avi_lib.theorems.landscape import Landscape
from avi_lib.theorems.noise_condition import UNRESOLVED, NoiseCondition, draw_sample
from avi_lib.theorems.off_path import judge_off_path
from avi_lib.theorems.peaks import Peaks, excess, length
from avi_lib.theorems.probes import Probe
from avi_lib.theorems.set_contraction import conclude_slope
from avi_lib.theorems.step_condition import check_av4
from avi_lib.verdict import Claim, Verdict, conclude

FLOOR = Claim("Assumption 1", "f ≥ 0.")
SMOOTH = Claim("Assumption 2", "∇f is Lipschitz, with constant L.")
DOWNHILL = Claim("Assumption 3", "c‖∇f(vₙ)‖² ≤ −∇f(vₙ)·E[gₙ].")
MOMENT = Claim("Assumption 4", "E‖gₙ‖² ≤ K₁ + K₂‖∇f(vₙ)‖².")
STEPS = Claim("Assumption 5", "The steps meet (AV4).")
CENTRED = Claim("Centred noise", "The given direction is the mean of gₙ.")

ROUNDING = 64 * ROUNDOFF
POINT_COUNT = 2000  # off the paths, in a box and again on other scales
SLOPE_BUDGET = 80_000
PROBES = 6  # recorded steps at which a noise function is drawn again
MOMENT_DRAWS = 5000
STANDARD_ERRORS = 7  # a normal mean strays further with probability 3e-12


class Constants(NamedTuple):
    L: float
    c: float
    K1: float
    K2: float

    @classmethod
    def checked(cls, *values: float) -> Self:
        return cls(*map(positive, values, cls._fields, strict=True))


class Descent(Peaks):
    """Follows f and its gradient, and the inequalities that each step must meet."""

    def __init__(self, landscape: Landscape, constants: Constants) -> None:
        self.landscape, self.constants = landscape, constants

    def options(self, given: dict[str, Any]) -> dict[str, Any]:
        """The options of the run. The formulas take all paths at once, unless the noise cannot."""
        for name in ("error", "approximation", "projection"):
            if given.get(name) is not None:
                raise ValueError(f"the pseudo-gradient theorem has no {name}")
        if "start" not in given:
            raise TypeError("start is needed: the point from which to descend")
        start, d = finite_array(given["start"], "start"), self.landscape.dimension
        if start.shape[-1:] not in ((), (d,)):
            raise ValueError(f"start has shape {start.shape}, but there are {d} variables")
        self.start = (start * np.ones(d)).reshape(-1, d)[0]
        options = {"vectorized": not callable(given.get("noise"))} | given
        self.noise = NoiseCondition(self.landscape.operator, options)
        observers = [self, self.noise, *given.get("observers", ())]
        return options | {"start": start * np.ones(d), "observers": observers}

    def _measure_excesses(self, v: Floats, index: Floats) -> dict[str, Floats]:
        """Return ‖∇f‖, and by how much assumptions 3 and 4 fail, for v[step, variable, path].

        A built-in noise has a known variance. That of a function is tested apart.
        """
        (L, c, K1, K2), points = self.constants, v.swapaxes(0, 1)
        gradient = self.landscape.gradient(points).swapaxes(0, 1)
        mean = self.landscape.direction(points, index).swapaxes(0, 1)
        slope, speed = length(gradient), length(mean)
        error = ROUNDING * L * (length(v) + np.abs(self.start).max()) + RELATIVE_TOLERANCE * slope
        mean_error = np.sqrt(K2) * error + RELATIVE_TOLERANCE * speed
        fall = -(gradient * mean).sum(axis=1) + error * speed + mean_error * slope
        noise = self.noise.noise
        variance = noise.compute_variance(v).sum(axis=1) if isinstance(noise, Disturbance) else 0
        moment = (speed - mean_error).clip(min=0) ** 2 + variance * (1 - RELATIVE_TOLERANCE)
        return {
            "gradient": slope,
            "uphill": excess(c * (slope - error).clip(min=0) ** 2, fall),
            "moment": excess(moment, K1 + K2 * (slope + error) ** 2),
        }

    def measure(self, tape: Tape, paths: range) -> dict[str, Floats]:
        f = self.landscape.f(tape.J[1:].swapaxes(0, 1))
        measures = self._measure_excesses(
            tape.J, tape.first + np.arange(len(tape.J), dtype=float)[:, None]
        )
        excesses = {name: measures[name][:-1] for name in ("uphill", "moment")}
        return {"f": f, "-f": -f, "gradient": measures["gradient"][1:], **excesses}

    def _check_floor(self, cloud: Cloud) -> Verdict:
        """Minimise f. A negative value is evaluated again in higher precision."""
        f = self.landscape.values
        if self.landscape.formula.is_nonnegative:
            return conclude(FLOOR, True, "exact")
        # The second objective sees a narrow cone in which f turns negative only far away.
        objectives = lambda V: -f(V), lambda V: -f(V) / (1 + cloud.measure_distances(V) ** 2)
        minima = np.vstack([cloud.maximize(each, iteration_count=60)[0] for each in objectives])
        values = f.evaluate_precisely(minima)
        errors = (
            8 * estimate_noise(f, minima, cloud.scale)
            + ROUNDING * self.constants.L * cloud.scale**2
        )
        findings = [sampled("", cloud.describe_scope())]
        findings += [sampled(f"f is {show(f(v))} at {show(v)}") for v in minima[values < -errors]]
        if not self.landscape.formula.is_real and np.isnan(f(cloud.points)).any():
            findings.append(undecided("f is undefined at some points."))
        return select_worst(findings).on(FLOOR)

    def _check_smoothness(self, cloud: Cloud) -> Verdict:
        def compute_gradients(V: Floats) -> Floats:
            return np.moveaxis(self.landscape.gradient(np.moveaxis(V, -1, 0)), 0, -1)

        criterion, L = Lipschitz(EUCLIDEAN, EUCLIDEAN), self.constants.L
        error = 1e-13 * L * cloud.scale  # what cancellation in the formula can explain
        search = SlopeSearch(
            compute_gradients, criterion, cloud.centres, cloud.scale, SLOPE_BUDGET, error
        )
        return conclude_slope(SMOOTH, search.check_bound(L), "largest slope of ∇f found", L)

    def _check_everywhere(self, claim: Claim, name: str, cloud: Cloud) -> Verdict:
        """Check one of the excesses on the paths, and where the noise could have taken them."""

        def measure_excess(V: Floats) -> Floats:
            measures = self._measure_excesses(V.T[None], np.ones((1, 1)))
            scale = measures["gradient"] ** 2 + (self.constants.L * cloud.scale) ** 2
            relative: Floats = (measures[name] / scale)[0]
            return relative

        return judge_off_path(self.check(claim, name), cloud, measure_excess, self.noise.noise)

    def _check_drawn_moment(self, run: Run) -> Verdict:
        """Assumption 4 for a noise function, on the nearest and the farthest path."""
        probe = Probe(self.landscape.operator, self.noise.options, run, "noise")
        records = np.unique(np.geomspace(1, len(run.steps) - 1, PROBES).round().astype(int) - 1)
        steps = probe.make_steps(run.steps[records].tolist())
        (_, _, K1, K2), findings, resolution = self.constants, [], 0.0
        for points, step in zip(run.iterates.swapaxes(0, 1)[records], steps, strict=True):
            points = points[np.isfinite(points).all(axis=1)]
            order = np.linalg.norm(self.landscape.gradient(points.T), axis=0).argsort()
            for v in points[sorted({*order[:1], *order[-1:]})]:
                sample = draw_sample(probe, v, step, MOMENT_DRAWS)
                mean, gradient = self.landscape.direction(v, step.n), self.landscape.gradient(v)
                room = (K1 + K2 * gradient @ gradient) * (1 + RELATIVE_TOLERANCE) - mean @ mean
                squares = (sample.draws**2).sum(axis=1)
                error = STANDARD_ERRORS * squares.std() / MOMENT_DRAWS**0.5
                error += sample.is_random * 0.01 * squares.mean()  # for events that no draw met
                resolution = max(resolution, 2 * error / (squares.mean() or np.inf))
                if squares.mean() - error > max(room, 0):
                    witness = f"the mean of ‖gₙ‖² is larger at {show(v)} (significance level 1e-9)"
                    findings.append(sampled(witness))
                elif sample.is_dominated:
                    findings.append(undecided(UNRESOLVED))
        scope = f"No variance more than {resolution:.0%} too large, at {len(steps)} steps."
        return select_worst([sampled("", scope), *findings]).on(MOMENT)

    def hypotheses(self, run: Run, tolerance: float) -> list[Verdict]:
        """The five assumptions, and that the noise adds nothing to the mean direction."""
        slope = np.nan_to_num(np.linalg.norm(self.landscape.gradient(self.start)), posinf=0)
        scale = max(slope, tolerance) / self.constants.L
        ends = run.final[np.abs(run.final - self.start).max(axis=1) < 1e6 * scale][:1]
        cloud = Cloud(np.array([self.start, *ends]), EUCLIDEAN, scale, POINT_COUNT)
        moment = self._check_everywhere(MOMENT, "moment", cloud)
        if callable(self.noise.noise) and moment.outcome == "holds":
            moment = self._check_drawn_moment(run)
        return [
            self._check_floor(cloud),
            self._check_smoothness(cloud),
            self._check_everywhere(DOWNHILL, "uphill", cloud),
            moment,
            replace(check_av4(step_size_of(self.noise.options)), claim=STEPS),
            self.noise.check_mean(run).on(CENTRED),
        ]
