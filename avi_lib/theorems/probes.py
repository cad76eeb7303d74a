"""Calling a user's error or noise function after a run, at values of J and n of our choice.

A run sees only its own steps. The probes reach n = 1e15, and reuse the same random numbers at each
n, so that a slow trend shows without sampling error.
"""

import copy
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from avi_lib.arrays import ROUNDOFF, Floats, Mask
from avi_lib.models.bellman import bellman, q_factors
from avi_lib.models.mdp import MDP
from avi_lib.seed import probe_rng
from avi_lib.simulation.callbacks import Function, Step, takes_step
from avi_lib.simulation.record import Run
from avi_lib.simulation.schedule import Schedule
from avi_lib.simulation.step_sizes import step_size_of

LATE_STEPS = 10**6, 10**9, 10**12, 10**15
TIME_SPACING = (math.sqrt(5) - 1) / 2  # of consecutive probes, so that no period divides it
ROUNDING_UNITS = 64  # an error or a noise this many rounding units of J and TJ in size counts as 0
TAIL_FACTOR = 1000
TWO_SIDED = {"normal", "standard_normal", "multivariate_normal", "laplace", "logistic", "gumbel"}
TWO_SIDED |= {"standard_t", "standard_cauchy"}
ONE_SIDED = {"exponential", "standard_exponential", "gamma", "standard_gamma", "chisquare"}
ONE_SIDED |= {"lognormal", "pareto", "poisson", "geometric", "rayleigh", "weibull"}


@dataclass(frozen=True)
class TailGenerator:
    """A generator that returns rare but possible values.

    `random` and `uniform` often come very near the ends of their range. The unbounded distributions
    go `factor` times their spread into a tail.
    """

    rng: Generator
    factor: float = TAIL_FACTOR

    def random(self, size: Any = None) -> Any:
        u, end = self.rng.random(size), self.rng.random(size) < 0.5
        return np.where(self.rng.random(size) < 0.5, u, np.abs(end - 1e-12 * u))[()]

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        shape = np.broadcast(low, high).shape if size is None else size
        return low + np.subtract(high, low) * self.random(shape)

    def __getattr__(self, name: str) -> Any:
        method = getattr(self.rng, name)

        def draw(*args: Any, **kwargs: Any) -> Any:
            value = method(*args, **kwargs)
            spread = value - method(*args, **kwargs)
            return value + self.factor * (spread if name in TWO_SIDED else abs(spread))

        return draw if name in TWO_SIDED | ONE_SIDED else method


@dataclass(frozen=True, eq=False)
class Probe:
    """The function `options[role]` of a finished run. Terminal entries of its values are 0.

    The value of an approximation is its error.
    """

    operator: Any
    options: Mapping[str, Any]
    run: Run
    role: str

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule(step_size_of(self.options), int(self.run.steps[-1]), self.state_count)

    @property
    def state_count(self) -> int:
        return int(self.run.final.shape[1])

    @property
    def is_free(self) -> Mask:
        return ~np.asarray(getattr(self.operator, "terminal", np.zeros(self.state_count, bool)))

    @property
    def last_point(self) -> Floats:
        """The end of the first path, or its start if it overflowed."""
        point: Floats = self.run.iterates[0, 0] if self.run.overflowed[0] else self.run.final[0]
        return point

    def make_steps(self, numbers: Iterable[int]) -> list[Step]:
        """Return these steps of the run, in increasing order, with a fresh generator."""
        rng, numbers = probe_rng(), sorted(numbers)
        return [
            Step(n, t[n - first], sizes[n - first], None, rng)
            for first, sizes, t in self.schedule.blocks(self.schedule.n_steps)
            for n in numbers
            if 0 <= n - first < len(sizes)
        ]

    def make_late_steps(self, first: int, count: int, rng: Any) -> list[Step]:
        """Return steps beyond the run. Their ODE times grow like the square root of n."""
        first += self.schedule.n_steps // first * first
        sizes = self.schedule.sizes(first, first + count)
        times = self.schedule.total_time + math.sqrt(first) + TIME_SPACING * np.arange(count)
        return [Step(first + k, times[k], sizes[k], None, rng) for k in range(count)]

    def _reshape(self, x: Any) -> Any:
        return x.reshape(-1, 1) if self.options.get("vectorized") and np.ndim(x) else x

    def _call(self, function: Function, J: Floats, TJ: Any, steps: list[Step]) -> Floats:
        function = copy.deepcopy(getattr(function, "py_func", function))
        J, TJ, with_step = self._reshape(J.copy()), self._reshape(TJ), takes_step(function)
        J.setflags(write=False)
        values = np.empty((len(steps), *J.shape))
        for k, (n, t, size, _, rng) in enumerate(steps):
            step = Step(n, t, self._reshape(size), TJ, rng)
            values[k] = function(J, step) if with_step else function(J)
        return values.reshape(len(steps), -1)

    def apply_operator(self, J: Floats, steps: list[Step]) -> Floats:
        """Return TJ at each of these steps."""
        if callable(self.operator):
            return self._call(self.operator, J, None, steps)
        if isinstance(self.operator, MDP):
            return np.tile(bellman(self.operator, J), (len(steps), 1))
        Q = self.operator  # on Q-factors
        TQ = q_factors(Q.mdp, Q.values(J)).ravel()
        return np.tile(np.where(Q.terminal, 0.0, TQ), (len(steps), 1))

    def draw(self, J: Floats, steps: list[Step]) -> Floats:
        """Return the values of a fresh copy of the function, as [step, state]."""
        J = np.where(self.is_free, J, 0.0)
        TJ = self.apply_operator(J, [steps[0]._replace(rng=probe_rng(1))])[0]
        if self.role == "approximation":
            values: Floats = self._call(self.options[self.role], TJ, TJ, steps) - TJ
        else:
            values = self._call(self.options[self.role], J, TJ, steps)
        rounding = ROUNDING_UNITS * ROUNDOFF * (np.abs(J).max() + np.abs(TJ).max())
        values[:, ~self.is_free | (np.abs(values).max(axis=0) < rounding)] = 0
        return values

    def draw_late(self, J: Floats, count: int, *, in_tails: bool = False) -> Floats | None:
        """Return the values at `count` steps from each of LATE_STEPS, as [scale, step, state].

        Return None if the function or the step size fails there, as a table of values does.
        """
        try:
            generators = (
                TailGenerator(probe_rng()) if in_tails else probe_rng() for _ in LATE_STEPS
            )
            steps = map(self.make_late_steps, LATE_STEPS, [count] * 4, generators, strict=True)
            return np.array([self.draw(J, each) for each in steps])
        except Exception:
            return None

    def is_stateless(self) -> bool:
        """Return whether the function's value is fixed by J, the step and the step's generator."""
        first, again = (self.make_steps([0]) for _ in range(2))
        try:
            values = self.draw(self.last_point, first + again)
        except Exception:
            return False
        return np.array_equal(values[0], values[1], equal_nan=True)
