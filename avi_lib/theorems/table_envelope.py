"""A bound on the error of every entry of a learnt table, at every step of every path."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import ROUNDOFF, Floats, Ints, finite_array
from avi_lib.compiled import kernel
from avi_lib.models.mdp import MDP
from avi_lib.simulation.tabular import learnt
from avi_lib.simulation.walks import Transitions

CHECKPOINTS = np.unique(np.geomspace(1, 1e12, 241).round().astype(np.int64))


@kernel(inline=True, allocates=False)
def next_entry(W: float, b: float, size: float, noise: float, ahead: float) -> tuple[float, float]:
    """The visited entry's averaged noise W, and the bound b on the rest of its error.

    `noise` is the temporal difference at Q*. `ahead` bounds γ times the error in the next maximum.
    """
    return W + size * (noise - W), abs(1 - size) * b + size * ahead


class Tracks(NamedTuple):
    """What is known of some paths. The first four arrays are indexed [path, state, action]."""

    W: Floats
    b: Floats
    distance: Floats
    time: Floats  # the sum of the entry's own step sizes
    peaks: Floats  # the largest distance and envelope, by [which, path, checkpoint]
    crossed: Ints  # by path: the first n at which an entry is outside its envelope, or -1


@kernel()
def _advance(
    tracks: Tracks, block: Transitions, Q: Floats, V: Floats, gap: Floats, gamma: float
) -> None:
    for i in range(len(block.paths)):
        W, b, distance = tracks.W[i], tracks.b[i], tracks.distance[i]
        mark = np.searchsorted(CHECKPOINTS, block.n[0] + 1)
        for k, n in enumerate(block.n):
            s, a, r, size = (
                block.state[i, k],
                block.action[i, k],
                block.reward[i, k],
                block.size[i, k],
            )
            future = ahead = 0.0
            if not block.ends[i, k]:
                to = block.next_state[i, k]
                future = gamma * V[to]
                for other in range(Q.shape[1]):
                    ahead = max(ahead, gamma * (b[to, other] + abs(W[to, other]) - gap[to, other]))
            terms = abs(r) + abs(future) + ahead + abs(Q[s, a]) + abs(W[s, a]) + b[s, a]
            W[s, a], b[s, a] = next_entry(W[s, a], b[s, a], size, r + future - Q[s, a], ahead)
            b[s, a] += 16 * ROUNDOFF * (1 + size) * terms
            tracks.time[i, s, a] += size
            error = block.value[i, k] - Q[s, a]
            distance[s, a] = abs(error)
            if abs(error - W[s, a]) > b[s, a] and np.isfinite(error) and tracks.crossed[i] < 0:
                tracks.crossed[i] = n + 1
            if mark < len(CHECKPOINTS) and n + 1 == CHECKPOINTS[mark]:
                tracks.peaks[0, i, mark] = distance.max()
                tracks.peaks[1, i, mark] = (b + np.abs(W)).max()
                mark += 1


class TableEnvelope:
    """An observer that tests |Q_n - Q* - W_n| <= b_n at every update.

    The inequality is true with any table in place of Q*, so the solver's error cannot break it.
    """

    def __init__(self, mdp: MDP, optimum: Floats, start: ArrayLike | None) -> None:
        self.gamma, self.learnt = mdp.gamma, learnt(mdp)
        self.V = mdp.sign * (mdp.sign * optimum).max(axis=1)
        self.gap = np.abs(self.V[:, None] - optimum) * (1 - 8 * ROUNDOFF)
        self.Q, self.start = np.where(self.learnt, optimum, 0.0), 0 if start is None else start
        self.tiles: dict[int, Tracks] = {}

    def distance(self, table: Any) -> Floats:
        """The error of each entry of one table or of a stack of them, by [path, state, action]."""
        tables = np.reshape(table, (-1, *self.Q.shape)) if np.ndim(table) else [[[table]]]
        return np.abs(np.where(self.learnt, tables - self.Q, 0.0))

    def __call__(self, block: Transitions) -> None:
        paths = block.paths
        if paths[0] not in self.tiles:
            first = self.distance(finite_array(self.start, "start"))
            b = first[paths if len(first) > 1 else np.zeros_like(paths)]
            peaks, crossed = np.zeros((2, len(b), len(CHECKPOINTS))), np.full(len(b), -1)
            self.tiles[paths[0]] = Tracks(np.zeros(b.shape), b, b.copy(), 0 * b, peaks, crossed)
        _advance(self.tiles[paths[0]], block, self.Q, self.V, self.gap, self.gamma)

    @property
    def least_time(self) -> float:
        """The ODE time of the entry that has learnt least."""
        return float(min(tile.time[:, self.learnt].min() for tile in self.tiles.values()))

    def result(self, n_steps: int) -> tuple[float, str, dict[str, Floats]]:
        """The highest final envelope, the first crossing, and curves by [path, checkpoint]."""
        tiles = [self.tiles[first] for first in sorted(self.tiles)]
        final = np.max([(tile.b + np.abs(tile.W)).max() for tile in tiles])
        crossed = np.concatenate([tile.crossed for tile in tiles])
        crossings = (
            f"path {i} leaves its envelope at n = {n}" for i, n in enumerate(crossed) if n > 0
        )
        steps = CHECKPOINTS[n_steps >= CHECKPOINTS]
        peaks = np.concatenate([tile.peaks for tile in tiles], axis=1)[..., : len(steps)]
        series = {"steps": 1.0 * steps, "distance": peaks[0], "envelope": peaks[1]}
        return float(final), next(crossings, ""), series
