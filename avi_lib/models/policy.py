"""Policy improvement, with the bounds on TJ - J that certify a discounted solution."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats, Ints
from avi_lib.compiled import CORES, kernel
from avi_lib.models.advantage import UNDERFLOW, advantage
from avi_lib.models.rows import Rows

THREAD_ROWS = 10**5  # fewer rows than this do not pay for a thread


class _Round(NamedTuple):
    """What one improvement reads, and then what it writes."""

    J: Floats
    rise: float  # no Q-factor is more than this above its ceiling
    chain: Rows
    at: Ints
    chosen: Ints
    residual: Floats
    ceiling: Floats  # by row


class Policy:
    """A policy that is being improved. It starts greedy for J = 0.

    The row of state s is ``chosen[s]`` in the model, and ``at[s]`` in `chain`, which is either the
    model itself or a copy of those rows.
    """

    def __init__(self, rows: Rows) -> None:
        self.rows, self.chosen = rows, _richest(rows)
        self.residual, self._J = rows.reward[self.chosen], np.zeros(rows.n_states)
        self._ceiling, self._rise, self._held = rows.reward.copy(), 0.0, np.full(rows.n_states, -1)
        self.drop_copy()

    def drop_copy(self) -> None:
        """Read the model itself from now on, so that `chosen` may be edited."""
        self.chain, self.at = self.rows, self.chosen

    def refresh(self) -> float:
        """Bring the copy up to date. Returns the share of states that have changed their row.

        Sparse rows are read faster side by side. Dense ones are not worth copying.
        """
        rows, changed = self.rows, np.flatnonzero(self.chosen != self._held)
        self._held = self.chosen.copy()
        if not rows.dense and (
            self.chain is rows or not _patch(self.chain, rows, self.chosen, changed)
        ):
            self.chain, self.at = rows.under(self.chosen, writable=True), np.arange(rows.n_states)
        return len(changed) / rows.n_states

    def improve(self, J: Floats) -> tuple[float, float, float]:
        """Become greedy for J, and keep TJ - J as `residual`. A copy must be up to date.

        Returns:
            low, high with low <= T_policy J - J <= TJ - J <= high, and the largest rounding error.
        """
        self._rise = _further_rise(self._rise, self.rows.gamma, self._J, J)
        arrays = self.chain, self.at, self.chosen, self.residual, self._ceiling
        share = partial(_improve, self.rows, _Round(J, self._rise, *arrays))
        if (n := min(CORES, len(self._ceiling) // THREAD_ROWS)) <= 1:
            return share((0, len(J)))
        with ThreadPoolExecutor(n) as pool:
            ends = pairwise(len(J) * i // n for i in range(n + 1))
            low, high, rounding = zip(*pool.map(share, ends), strict=True)
        return min(low), max(high), max(rounding)


@kernel(inline=True, allocates=False)
def _sum_above(x: float, y: float) -> float:
    """At least x + y, even if each was itself rounded a few times."""
    return x + y + 8 * ROUNDOFF * (abs(x) + abs(y)) + UNDERFLOW


@kernel(allocates=False)
def _further_rise(rise: float, gamma: float, before: Floats, J: Floats) -> float:
    """Move `before` on to J. No Q-factor rises by more than gamma times the most that J does."""
    most = 0.0
    for s in range(len(J)):
        most, before[s] = max(most, J[s] - before[s]), J[s]
    return _sum_above(rise, gamma * most)


@kernel(allocates=False)
def _improve(rows: Rows, round_: _Round, states: tuple[int, int]) -> tuple[float, float, float]:
    """Most rows need not be summed, because their ceilings show that they cannot win."""
    J, rise, chain, at, chosen, residual, ceiling = round_
    low, high, rounding, one = np.inf, -np.inf, 0.0, np.uint64(1)
    for s in range(np.uint64(states[0]), np.uint64(states[1])):
        held, base, lift = np.uint64(chosen[s]), _sum_above(J[s], -rise), _sum_above(rise, -J[s])
        best, error = advantage(chain, at[s], s, J)
        high, ceiling[held] = max(high, best + error), _sum_above(best + error, base)
        beaten = -_sum_above(error - best, lift)  # at most the held row's Q-factor, less the rise
        for row in range(np.uint64(rows.first[s]), np.uint64(rows.first[s + one])):
            if (ceiling[row] <= beaten) | (row == held):
                continue
            value, its_error = advantage(rows, row, s, J)
            high, ceiling[row] = max(high, value + its_error), _sum_above(value + its_error, base)
            if value - its_error > best + error:
                chosen[s], best, error = row, value, its_error
                beaten = -_sum_above(error - best, lift)
        residual[s], low, rounding = best, min(low, best - error), max(rounding, error)
    return low, high, rounding


@kernel(allocates=False)
def _patch(chain: Rows, rows: Rows, chosen: Ints, states: Ints) -> bool:
    """Copy the rows of these states into the chain. Gives up at one of another length."""
    for s in states:
        row = chosen[s]
        here, there = chain.start[s], rows.start[row]
        if chain.start[s + 1] - here != rows.start[row + 1] - there:
            return False
        chain.reward[s], chain.ending[s] = rows.reward[row], rows.ending[row]
        for j in range(chain.start[s + 1] - here):
            chain.successor[here + j] = rows.successor[there + j]
            chain.probability[here + j] = rows.probability[there + j]
    return True


@kernel()
def _richest(rows: Rows) -> Ints:
    chosen = np.empty(len(rows.first) - 1, np.int64)
    for s in range(len(chosen)):
        best, most = np.uint64(rows.first[s]), -np.inf
        for row in range(best, np.uint64(rows.first[s + 1])):
            if rows.reward[row] > most:
                best, most = np.uint64(row), rows.reward[row]
        chosen[s] = best
    return chosen


@kernel(allocates=False)
def absorbs(rows: Rows, policy: Ints) -> bool:
    """Whether the policy stays in some state for ever."""
    for s, row in enumerate(policy):
        j = rows.start[row]
        if rows.start[row + 1] == j + 1 and rows.successor[j] == s and rows.ending[row] == 0:
            return True
    return False
