"""The compact form of a model that the compiled kernels read."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from avi_lib.arrays import Floats, Ints, Mask, frozen
from avi_lib.compiled import kernel


class Rows(NamedTuple):
    """One row for each available action. Rewards are always maximised here.

    A row lists the outcomes that go on. The others make up its chance of `ending`.
    """

    first: Ints  # state s owns the rows first[s] to first[s + 1] - 1
    start: Ints  # row i owns the entries start[i] to start[i + 1] - 1
    successor: NDArray[np.uint32]  # by entry
    probability: Floats  # by entry
    ending: Floats  # by row
    reward: Floats  # by row
    gamma: float
    dense: bool  # every row lists every state, in order

    @property
    def n_states(self) -> int:
        return len(self.first) - 1

    @property
    def owner(self) -> Ints:
        """The state of each row."""
        return groups(self.first)

    def paying(self, reward: Floats) -> Rows:
        """The same transitions with other rewards."""
        return self._replace(reward=frozen(reward))

    def take(self, chosen: Ints, first: Ints, writable: bool = False) -> Rows:
        """The chosen rows, shared out among the states as `first` says."""
        start, successor, probability = _gather(self, chosen)
        arrays = first, start, successor, probability, self.ending[chosen], self.reward[chosen]
        taken = Rows(*arrays, self.gamma, self.dense)
        return taken if writable else taken.read_only()

    def end_rows(self, is_ending: Mask) -> Rows:
        """Return the same rows, of which the flagged ones end the episode at once."""
        lengths = np.diff(self.start)
        kept = np.repeat(~is_ending, lengths)
        return self._replace(
            start=np.append(0, np.cumsum(lengths * ~is_ending)),
            successor=self.successor[kept],
            probability=self.probability[kept],
            ending=np.where(is_ending, 1.0, self.ending),
            dense=False,
        ).read_only()

    def read_only(self) -> Rows:
        """The same rows. Kernels are compiled once if every array has the same flags."""
        return Rows._make(frozen(x) if isinstance(x, np.ndarray) else x for x in self)

    def under(self, policy: Ints, writable: bool = False) -> Rows:
        """The Markov chain of a policy, which names one row for each state."""
        return self.take(policy, np.arange(self.n_states + 1), writable)


def offsets(group: Ints, n_groups: int) -> Ints:
    """Where each group starts in the sorted array `group`, and where the last one stops."""
    return np.searchsorted(group, np.arange(n_groups + 1))


def groups(starts: Ints) -> Ints:
    """The inverse of `offsets`."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


@kernel()
def _gather(rows: Rows, chosen: Ints) -> tuple[Ints, NDArray[np.uint32], Floats]:
    start = np.zeros(len(chosen) + 1, np.int64)
    for i, row in enumerate(chosen):
        start[i + 1] = start[i] + rows.start[row + 1] - rows.start[row]
    successor, probability = np.empty(start[-1], np.uint32), np.empty(start[-1])
    for i, row in enumerate(chosen):
        here, there = np.uint64(start[i]), np.uint64(rows.start[row])
        for j in range(np.uint64(start[i + 1] - start[i])):
            successor[here + j] = rows.successor[there + j]
            probability[here + j] = rows.probability[there + j]
    return start, successor, probability


@kernel()
def accurate_sums(terms: Floats, starts: Ints, initial: float) -> Floats:
    """`initial` plus each group of terms, with the rounding of every addition carried along."""
    sums = np.empty(len(starts) - 1)
    for i in range(len(sums)):
        total, lost = initial, 0.0
        for term in terms[starts[i] : starts[i + 1]]:
            rounded = total + term
            taken = rounded - total
            total, lost = rounded, lost + ((total - (rounded - taken)) + (term - taken))
        sums[i] = total + lost
    return sums
