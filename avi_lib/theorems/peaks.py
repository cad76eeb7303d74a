"""An observer that measures every step of every path, and keeps the peaks by window of ODE time."""

from abc import abstractmethod
from collections import defaultdict

import numpy as np

from avi_lib.arrays import Floats
from avi_lib.simulation.observers import Observer
from avi_lib.simulation.recursion import Tape
from avi_lib.simulation.schedule import Schedule
from avi_lib.verdict import Claim, Verdict, conclude

WINDOWS = 400


def length(vectors: Floats) -> Floats:
    """The Euclidean norms of a history that is indexed [step, state, path]."""
    norms: Floats = np.sqrt(np.einsum("ksp,ksp->kp", vectors, vectors))
    return norms


def excess(left: Floats, right: Floats | float) -> Floats:
    """By how much an inequality fails. Where a side has overflowed, it is NaN and says nothing."""
    gap = left - right
    return np.where(np.isfinite(gap), gap, np.nan)


class Peaks(Observer):
    """A subclass says what to measure. Peaks skip NaN, so look at `Run.overflowed` as well."""

    @abstractmethod
    def measure(self, tape: Tape, paths: range) -> dict[str, Floats]:
        """Some named quantities, each indexed [step, path]."""

    def begin(self, schedule: Schedule) -> None:
        self.steps, self.times = schedule.evenly_spaced(WINDOWS + 1)
        self.tiles: dict[int, dict[str, Floats]] = {}

    def observe(self, tape: Tape, paths: range) -> None:
        if tape.first == 0:
            shape = len(self.steps) - 1, len(paths)
            self.tiles[paths.start] = defaultdict(lambda: np.full(shape, -np.inf))
        edges = (self.steps - tape.first).clip(0, len(tape.a))
        windows = np.flatnonzero(np.diff(edges))
        for name, values in self.measure(tape, paths).items():
            peaks = self.tiles[paths.start][name]
            peaks[windows] = np.fmax(peaks[windows], np.fmax.reduceat(values, edges[windows]))

    def __getitem__(self, name: str) -> Floats:
        """The peaks of one quantity, indexed [window, path]."""
        return np.hstack([self.tiles[first][name] for first in sorted(self.tiles)])

    def late(self, name: str) -> Floats:
        """Each path's peak over the windows that cover the last quarter of the ODE time."""
        first = np.searchsorted(self.times[1:], 0.75 * self.times[-1])
        peaks: Floats = self[name][first:].max(axis=0)
        return peaks

    def series(self, *names: str) -> dict[str, Floats]:
        """The peaks over all paths, and under "time" the end of each window."""
        return {"time": self.times[1:]} | {name: self[name].max(axis=1) for name in names}

    def breach(self, name: str) -> str:
        """Where this `excess` is first positive, or nothing."""
        for window, path in np.argwhere(self[name] > 0)[:1]:
            return f"it fails on path {path}, before n = {self.steps[window + 1] + 1}"
        return ""

    def check(self, claim: Claim, name: str) -> Verdict:
        """The verdict on an inequality that every step must meet, from its `excess`."""
        witness, seen = self.breach(name), bool(np.isfinite(self[name]).any(axis=0).all())
        return conclude(claim, False if witness else seen or None, "pathwise", witness=witness)
