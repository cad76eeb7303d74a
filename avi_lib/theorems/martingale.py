"""A test that a sequence is a martingale difference, from every draw.

If M has mean 0 given the past, so has φM for any φ that the past determines. The test sums φM for
several signs φ: 1, the parity of n, the signs of earlier draws, and the sign of the drift. It also
sums M over ranges of n. By Bernstein's inequality, with the observed second moments, such a sum
rarely exceeds z √(Σ (φM)²) + z² max |M| / 2.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from avi_lib.arrays import Floats
from avi_lib.compiled import kernel

SIGNIFICANCE = 1e-9  # of all the sums together
LAG_COUNT = 8
FAULTS = (
    "its mean is not 0",
    "its mean alternates with n",
    "its mean depends on the drift",
    "it is correlated with the past of other states",
    "it is correlated with the past of the next state",
    "it is correlated with its own recent average",
    *(f"it is correlated with its own value at lag {lag + 1}" for lag in range(LAG_COUNT)),
)
SIGN_COUNT = len(FAULTS)
RANGE_COUNT = 40  # the k-th range holds the steps with 2**k <= n + 1 < 2**(k + 1)


class Sums(NamedTuple):
    """The state of the test on one tile. Paths are added first, since they may share draws."""

    totals: Floats  # by statistic and state
    squares: Floats
    largest: Floats  # by state
    lags: Floats  # the latest draws, by n modulo LAG_COUNT, state and path
    average: Floats  # by state and path


@kernel()
def _accumulate(sums: Sums, first: int, noise: Floats, drift: Floats) -> None:
    _, state_count, path_count = noise.shape
    terms, previous_total = np.empty(SIGN_COUNT), np.empty(path_count)
    for k in range(len(noise)):
        n = first + k
        previous, range_index = sums.lags[(n - 1) % LAG_COUNT], SIGN_COUNT + int(np.log2(n + 1))
        previous_total[:] = previous.sum(axis=0)
        for s in range(state_count):
            terms[:] = 0
            for i in range(path_count):
                M = noise[k, s, i]
                terms[0] += M
                terms[1] += M * (1 - 2 * (n % 2))
                terms[2] += M * np.sign(drift[k, s, i])
                terms[3] += M * np.sign(previous_total[i] - previous[s, i])
                terms[4] += M * np.sign(previous[(s + 1) % state_count, i])
                terms[5] += M * np.sign(sums.average[s, i])
                for lag in range(LAG_COUNT):
                    terms[6 + lag] += M * np.sign(sums.lags[(n - 1 - lag) % LAG_COUNT, s, i])
                sums.average[s, i] += (M - sums.average[s, i]) / 16
            for j in range(SIGN_COUNT):
                sums.totals[j, s] += terms[j]
                sums.squares[j, s] += terms[j] ** 2
                sums.largest[s] = max(sums.largest[s], abs(terms[j]))
            sums.totals[range_index, s] += terms[0]
            sums.squares[range_index, s] += terms[0] ** 2
        sums.lags[n % LAG_COUNT] = noise[k]


class MartingaleTest:
    """Takes the draws of each tile in order. Different tiles may arrive on different threads."""

    def __init__(self) -> None:
        self.tiles: dict[int, Sums] = {}
        self.draw_counts: dict[int, int] = {}

    def add_draws(self, tile: int, first: int, noise: Floats, drift: Floats) -> None:
        """Add noise[step, state, path], from step `first` on. `drift` is known before each draw."""
        _, state_count, path_count = noise.shape
        if tile not in self.tiles:
            totals, squares = np.zeros((2, SIGN_COUNT + RANGE_COUNT, state_count))
            lags = np.zeros((LAG_COUNT, state_count, path_count))
            self.tiles[tile] = Sums(totals, squares, np.zeros(state_count), lags, lags[0].copy())
        finite = (np.nan_to_num(each, posinf=0, neginf=0).copy() for each in (noise, drift))
        _accumulate(self.tiles[tile], first, *finite)
        self.draw_counts[tile] = self.draw_counts.get(tile, 0) + len(noise) * path_count

    @property
    def draw_count(self) -> int:
        """In each state."""
        return sum(self.draw_counts.values())

    def _compute_limits(self, largest: Floats | float) -> tuple[Floats, Floats, Floats]:
        """Return the absolute sums, their second moments, and the limits that they should obey."""
        tiles = [self.tiles[tile] for tile in sorted(self.tiles)]
        totals = np.abs(np.sum([tile.totals for tile in tiles], axis=0))
        squares = np.sum([tile.squares for tile in tiles], axis=0)
        largest = np.maximum(largest, np.max([tile.largest for tile in tiles], axis=0))
        z = -ndtri(SIGNIFICANCE / (2 * totals.size))
        return totals, squares, z * np.sqrt(squares) + z**2 * largest / 2

    def find_fault(self, largest: Floats | float = 0.0) -> str:
        """Return how the test fails, or "". `largest` is the largest draw seen elsewhere."""
        totals, _, limits = self._compute_limits(largest)
        if not (totals > limits).any():
            return ""
        j, state = divmod(int(np.nan_to_num(totals / limits).argmax()), totals.shape[1])
        j = 0 if totals[0, state] > limits[0, state] else j
        fault = (
            FAULTS[j] if j < SIGN_COUNT else f"its mean is not 0 near n = {2 ** (j - SIGN_COUNT)}"
        )
        return (
            f"in entry {state}, {fault}, over {self.draw_count:,} draws "
            f"(significance level {SIGNIFICANCE:g})"
        )

    def bound_bias(self) -> float:
        """Return the largest mean, in standard deviations, that the draws do not rule out."""
        totals, squares, limits = (each[0] for each in self._compute_limits(0.0))
        is_noisy = squares > 0
        bounds = (totals + limits)[is_noisy] / np.sqrt(self.draw_count * squares[is_noisy])
        return float(bounds.max(initial=0))

    def has_growing_variance(self) -> bool:
        """Return whether the mean square rises by a tenth in each of the last full ranges of n."""
        squares = self._compute_limits(0.0)[1][SIGN_COUNT:].sum(axis=1)
        means = np.trim_zeros(squares / 2.0 ** np.arange(RANGE_COUNT), "b")[6:-1][-5:]
        return len(means) > 2 and bool((means[1:] > 1.1 * means[:-1]).all())
