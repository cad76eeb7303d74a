"""(AV5): given the past, the noise has mean zero and variance at most K (1 + |J|^2).

A built-in rule is judged by its definition. A function is tested on every draw of the run, and is
then probed: it is called many times at a few values of J and n, some far beyond the run.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats
from avi_lib.search.growth import is_bounded
from avi_lib.seed import probe_rng
from avi_lib.simulation.callbacks import Step, takes_step
from avi_lib.simulation.observers import Observer
from avi_lib.simulation.record import Run
from avi_lib.simulation.recursion import Tape
from avi_lib.simulation.sampling import Sampling
from avi_lib.theorems.findings import Finding, exact, sampled, select_worst, undecided
from avi_lib.theorems.martingale import MartingaleTest
from avi_lib.theorems.probes import LATE_STEPS, ROUNDING_UNITS, Probe, TailGenerator
from avi_lib.theorems.sampling_noise import check_sampling_noise
from avi_lib.verdict import Claim, Verdict

AV5 = Claim("(AV5)", "The noise has mean zero, and variance at most K(1 + ‖Jₙ‖²).")

DRAWS = 2000  # at each probe of the mean
LONG_DRAWS = 30_000  # at the end of the run, or fewer if they would exceed MAX_ENTRIES
MAX_ENTRIES = 4_000_000
GROWTH_DRAWS = 400  # at each probe of the variance
FAR_SIZES = 10.0 ** np.arange(0, 64, 8)  # of J, relative to its size in the run
LARGEST_SHARE = 0.15  # if one draw holds more of the sum of squares, the sample says little
UNRESOLVED = "A few huge draws dominate the sample, or a rare one may be missing from it."


class Sample(NamedTuple):
    """The noise, drawn again and again from the same past."""

    draws: Floats  # by draw and by state
    is_random: bool  # whether drawing it used the generator

    @property
    def is_constant(self) -> bool:
        """Whether some state got the same nonzero value every time."""
        return bool(((np.ptp(self.draws, axis=0) == 0) & (self.draws[0] != 0)).any())

    @property
    def is_dominated(self) -> bool:
        squares = (self.draws - self.draws.mean(axis=0)) ** 2
        is_even = squares.max(axis=0) <= LARGEST_SHARE * squares.sum(axis=0)
        return not (is_even & np.isfinite(squares).all(axis=0)).all()


def draw_sample(probe: Probe, J: Floats, step: Step, count: int = DRAWS) -> Sample:
    """Draw the noise many times, at this J and this step."""
    before = step.rng.bit_generator.state
    draws = probe.draw(J, [step] * count)
    return Sample(draws, step.rng.bit_generator.state != before)


def _measure_sizes(draws: Floats) -> Floats:
    """Return the root mean square of draws[..., draw, state], without overflow."""
    scale = np.abs(draws).max(axis=(-2, -1), keepdims=True).clip(min=1e-300)
    sizes: Floats = scale[..., 0, 0] * np.sqrt(((draws / scale) ** 2).mean(axis=(-2, -1)))
    return sizes


def _check_growth(sizes: Floats, is_reproducible: bool, variable: str, witness: str) -> Finding:
    met = is_bounded(sizes**2, 0.1 if is_reproducible else 0.5)
    if met is None:
        return undecided(
            f"The variance may grow too fast with {variable}, or is undefined far out."
        )
    return sampled("" if met else witness)


class NoiseCondition(Observer):
    """Add it to the observers of a run with these options, and then call `check`."""

    def __init__(self, operator: Any, options: Mapping[str, Any]) -> None:
        self.operator = operator
        self.options = options
        self.noise: Any = options.get("noise")
        self.test = MartingaleTest()

    def observe(self, tape: Tape, paths: range) -> None:
        if callable(self.noise):
            self.add_draws(paths.start, tape.first, tape.noise, tape.J[:-1], tape.TJ)

    def add_draws(self, tile: int, first: int, noise: Floats, J: Floats, TJ: Floats) -> None:
        """Add steps of a tile, each array indexed [step, state, path]."""
        sizes = (np.abs(J) + np.abs(TJ)).max(axis=1, keepdims=True)
        is_rounding = np.abs(noise).max(axis=1, keepdims=True) < ROUNDING_UNITS * ROUNDOFF * sizes
        self.test.add_draws(tile, first, np.where(is_rounding, 0, noise), TJ - J)

    def _draw_samples(self, probe: Probe) -> list[Sample]:
        """Draw at the end of the run, at its start, at distant values of J, and at a late step."""
        last = probe.schedule.n_steps - 1
        *earlier, step = probe.make_steps({0, last // 10, last})
        count = max(DRAWS, min(LONG_DRAWS, MAX_ENTRIES // probe.state_count))
        start = probe.run.iterates[0, 0]
        samples = [draw_sample(probe, probe.last_point, step, count)]
        samples += [draw_sample(probe, start, each) for each in earlier]
        for factor in (1e2, -1e2, 1e5, -1e5):
            try:
                far = draw_sample(probe, factor * self._choose_direction(probe), step)
            except ArithmeticError, ValueError:
                continue
            samples += [far] * bool(np.isfinite(far.draws).all())
        with suppress(Exception):  # a table of values ends with the run
            late = draw_sample(
                probe, start, probe.make_late_steps(LATE_STEPS[-1], 1, probe_rng(2))[0]
            )
            samples += [late] * bool(np.isfinite(late.draws).all())
        return samples

    @staticmethod
    def _has_unseen_draws(probe: Probe, sample: Sample) -> bool:
        """Return whether extreme uniform numbers give draws far larger than those of the sample."""
        step = probe.make_steps([probe.schedule.n_steps - 1])[0]
        with suppress(Exception):  # the function needs a real generator
            rng: Any = TailGenerator(probe_rng(), factor=0)
            steps = [step._replace(rng=rng)] * GROWTH_DRAWS
            extremes = probe.draw(probe.last_point, steps)
            return bool(np.abs(extremes).max() > 100 * np.abs(sample.draws).max())
        return False

    @staticmethod
    def _choose_direction(probe: Probe) -> Floats:
        """Return a J with entries of both signs, as large as those of the run."""
        size = np.abs([probe.run.iterates[0, 0], probe.last_point]).max()
        direction: Floats = (size or 1) * np.cos(np.arange(probe.state_count))
        return direction

    def check_mean(self, run: Run) -> Finding:
        """Decide whether the mean of the noise, given the past, is 0."""
        if isinstance(self.noise, Sampling):
            return check_sampling_noise(self.operator, run)
        if self.noise is None:
            return Finding(True, "exact", "There is no noise.")
        if not callable(self.noise):
            remark = Finding(True, "exact", f"The noise is {type(self.noise).__name__}.")
            return remark if self.noise.centred else exact("its mean is not zero")
        probe = Probe(self.operator, self.options, run, "noise")
        with np.errstate(all="ignore"):
            samples = self._draw_samples(probe)
            if self._has_unseen_draws(probe, samples[0]):
                return undecided(UNRESOLVED)
            return self._test_mean(samples)

    def _test_mean(self, samples: list[Sample]) -> Finding:
        tests = [MartingaleTest() for _ in samples]
        for test, sample in zip(tests, samples, strict=True):
            if not sample.is_constant:
                test.add_draws(0, 0, sample.draws[..., None], 0 * sample.draws[..., None])
        if any(each.is_constant and each.is_random for each in samples):
            return undecided(UNRESOLVED)
        largest = np.abs(np.nan_to_num(samples[0].draws)).max(axis=0)
        faults = [test.find_fault(largest) for test in (self.test, *tests) if test.tiles]
        if witness := next(filter(None, faults), ""):
            return sampled(witness)
        if any(each.is_constant for each in samples):
            if not takes_step(self.noise):
                return sampled("it is a function of J alone, and is not 0")
            return undecided("At a fixed step the noise never varies. Draw it from step.rng.")
        if any(each.is_dominated for each in samples):
            return undecided(UNRESOLVED)
        bias = min(self.test.bound_bias() or math.inf, tests[0].bound_bias())
        count = self.test.draw_count + sum(test.draw_count for test in tests)
        scope = f"No bias above {bias + 5e-4:.3f} σ, and no serial correlation, in {count:,} draws."
        return sampled("", scope)

    def _check_variance(self, run: Run) -> Finding:
        """Follow the variance as n grows at a fixed J, and as J grows at a fixed n."""
        probe = Probe(self.operator, self.options, run, "noise")
        is_reproducible, findings = probe.is_stateless(), []
        step, direction = (
            probe.make_steps([probe.schedule.n_steps - 1])[0],
            self._choose_direction(probe),
        )

        def measure_ratio(J: Floats) -> float:
            try:
                draws = probe.draw(J, [step._replace(rng=probe_rng())] * GROWTH_DRAWS)
            except ArithmeticError, ValueError:
                return math.nan
            return float(_measure_sizes(draws) / np.abs(J).max())

        for J in (direction, -direction):
            ratios = np.array([measure_ratio(size * J) for size in FAR_SIZES])
            if not np.isfinite(ratios[1]):  # approach the size at which the values overflow
                ratios = np.array([measure_ratio(size * J) for size in np.geomspace(1, 1e8, 40)])
            ratios /= np.nanmax(ratios[:1]) or 1
            findings.append(
                _check_growth(ratios, is_reproducible, "J", "the variance outgrows 1 + ‖J‖²")
            )
        late = probe.draw_late(probe.last_point, GROWTH_DRAWS)
        last = run.steps[-1] if late is None or not is_reproducible else LATE_STEPS[-1]
        if late is not None:
            witness = f"at a fixed J, the variance keeps growing up to n = {LATE_STEPS[-1]:.0e}"
            findings.append(_check_growth(_measure_sizes(late), is_reproducible, "n", witness))
        if last == run.steps[-1] and self.test.has_growing_variance():
            findings.append(undecided("The variance grows throughout the run."))
        scope = f"No excess variance up to n = {last:.0e}."
        return select_worst([sampled("", scope), *findings])

    def check(self, run: Run) -> Verdict:
        """Return the verdict on (AV5)."""
        mean = self.check_mean(run)
        if not callable(self.noise) or mean.met is False:
            return mean.on(AV5)
        with np.errstate(all="ignore"):
            variance = self._check_variance(run)
        both = sampled("", f"{mean.text} {variance.text}")
        return select_worst([both, mean, variance]).on(AV5)
