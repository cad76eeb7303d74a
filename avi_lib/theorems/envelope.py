"""The envelope: a bound on the distance to J* that holds at every step of every path.

Let W average the noise, W += a (M - W), from W = 0. Let b start at |J_0 - J*| and follow
`next_bound`. Then |J_n - J*| <= b_n + |W_n|. All norms are the weighted max-norm of (AV1).
"""

from threading import Lock
from typing import NamedTuple

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats, Ints
from avi_lib.compiled import kernel
from avi_lib.models.contraction import Contraction
from avi_lib.models.solve import Solution
from avi_lib.simulation.observers import Observer
from avi_lib.simulation.recursion import Tape
from avi_lib.simulation.schedule import Schedule

WINDOWS = 400
SERIES = "distance", "envelope", "residual", "error", "averaged noise", "push", "step size"


@kernel(inline=True, allocates=False)
def next_bound(b: float, a: float, alpha: float, push: float) -> float:
    """b after a step of size a, where `push` is α|W| + |error|."""
    return (abs(1 - a) + alpha * a) * b + a * push


class _Constants(NamedTuple):
    scale: Floats  # 1 / weights
    alpha: float
    doubt: float  # how far the computed J* can be from the true one
    size: float  # of J* and the rewards
    rounding: float  # the rounding of one step, relative to the size of its terms


class _Paths(NamedTuple):
    """The state of one tile. The path is on the last axis."""

    optimum: Floats
    zero: Floats
    W: Floats
    b: Floats
    now: Floats  # the latest value of each of the SERIES
    steady: Floats  # one number: the b that errors of size 1 build up alone, with steps capped at 1
    crossed: Ints  # the first n at which the path was outside its envelope, or -1


@kernel(inline=True, allocates=False)
def _distance(x: Floats, y: Floats, scale: Floats, out: Floats) -> None:
    out[:] = 0
    for s in range(len(scale)):
        for i in range(len(out)):
            gap = abs(x[s, i] - y[s, i]) * scale[s]
            out[i] = gap if gap > out[i] else out[i]


@kernel(allocates=False)
def _follow(tape: Tape, low: int, high: int, c: _Constants, p: _Paths, peaks: Floats) -> None:
    """Advance the envelope over some steps of the tape, and raise `peaks` to what it meets."""
    distance, envelope, residual, error = p.now[0], p.now[1], p.now[2], p.now[3]
    w, push, paths = p.now[4], p.now[5], range(len(p.b))
    for k in range(low, high):
        a = tape.a[k, 0]
        _distance(tape.error[k], p.zero, c.scale, error)
        _distance(tape.TJ[k], tape.J[k], c.scale, residual)
        _distance(tape.J[k + 1], p.optimum, c.scale, distance)
        for i in paths:
            push[i] = c.alpha * w[i] + error[i]
        for s in range(len(p.W)):
            for i in paths:
                p.W[s, i] += a * (tape.noise[k, s, i] - p.W[s, i])
        _distance(p.W, p.zero, c.scale, w)
        rounding = c.rounding * (1 + a) / a if a else 0.0  # it acts as one more error
        for i in paths:
            push[i] += rounding * (c.size + envelope[i] + error[i] + w[i])
            p.b[i] = next_bound(p.b[i], a, c.alpha, push[i])
            envelope[i] = p.b[i] + w[i] + c.doubt
        for i in paths:
            if p.crossed[i] < 0 and distance[i] > envelope[i]:
                p.crossed[i] = tape.first + k + 1
        p.now[6] = a
        p.steady[0] = next_bound(p.steady[0], min(a, 1.0), c.alpha, 1.0)
        for q in range(len(peaks)):
            for i in paths:
                peaks[q, i] = p.now[q, i] if p.now[q, i] > peaks[q, i] else peaks[q, i]


class Envelope(Observer):
    """Follows every path, and keeps the peak of each of the SERIES in each window of ODE time."""

    def __init__(self, solution: Solution, certificate: Contraction) -> None:
        rows, scale = solution.mdp.rows, 1 / certificate.weights
        size = np.abs(solution.values).max() + np.abs(rows.reward).max()
        # A backup rounds once for each successor, and the rest of a step fewer than 16 times.
        roundings = np.diff(rows.start).max() + 16
        self.optimum, self.lock = solution.values, Lock()
        self.tiles: dict[int, _Paths] = {}
        self.constants = _Constants(
            scale,
            certificate.modulus,
            doubt=solution.error_bound * scale.max(),
            size=size * scale.max(),
            rounding=2 * roundings * ROUNDOFF * scale.max() / scale.min(),
        )

    def begin(self, schedule: Schedule) -> None:
        self.steps, self.times = schedule.evenly_spaced(WINDOWS + 1)
        self.peaks = np.zeros((len(SERIES), len(self.steps) - 1))

    def _start(self, J: Floats) -> _Paths:
        optimum, now = np.zeros_like(J) + self.optimum[:, None], np.zeros((len(SERIES), J.shape[1]))
        _distance(J, optimum, self.constants.scale, now[0])
        now[1] = now[0] + self.constants.doubt
        return _Paths(
            optimum, 0 * J, 0 * J, now[1].copy(), now, np.zeros(1), np.full(J.shape[1], -1)
        )

    def observe(self, tape: Tape, paths: range) -> None:
        if tape.first == 0:
            self.tiles[paths.start] = self._start(tape.J[0])
        tile, edges = self.tiles[paths.start], (self.steps - tape.first).clip(0, len(tape.a))
        for window in np.flatnonzero(np.diff(edges)):
            peaks = np.zeros_like(tile.now)
            _follow(tape, edges[window], edges[window + 1], self.constants, tile, peaks)
            with self.lock:
                np.maximum(self.peaks[:, window], peaks.max(axis=1), out=self.peaks[:, window])

    def by_path(self) -> tuple[Floats, Floats, Ints]:
        """Each path's last distance, its last envelope, and the n where it first crossed, or -1."""
        tiles = [self.tiles[first] for first in sorted(self.tiles)]
        last = np.concatenate([tile.now for tile in tiles], axis=1)
        return last[0], last[1], np.concatenate([tile.crossed for tile in tiles])
