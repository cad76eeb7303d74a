"""A model as a list of outcomes."""

from typing import NamedTuple

import numpy as np

from avi_lib.arrays import Floats, Ints, Mask

# A model keeps several arrays with an entry for every state and action, available or not.
MAX_STATES = 10**7
MAX_PAIRS = 5 * 10**7


def require_size(n_states: int, n_actions: int, name: str) -> None:
    """Refuse a model that is too large, before anything of its size is allocated."""
    if n_states > MAX_STATES:
        raise ValueError(f"{name} asks for {n_states:,} states; the limit is {MAX_STATES:,}")
    if n_states * n_actions > MAX_PAIRS:
        raise ValueError(
            f"{name} asks for {n_states:,} states times {n_actions:,} actions; the limit is "
            f"{MAX_PAIRS:,} pairs, since every state keeps a place for every action"
        )


class Outcomes(NamedTuple):
    """Everything that can follow an action: five arrays with one entry an outcome."""

    pair: Ints  # state * n_actions + action, in increasing order
    probability: Floats
    next_state: Ints
    reward: Floats
    ends: Mask  # the episode ends here, whatever the next state is

    def select(self, which: Mask | Ints) -> Outcomes:
        """The outcomes that a mask or an index picks."""
        return Outcomes._make(column[which] for column in self)

    @property
    def starts(self) -> Ints:
        """Where the outcomes of each listed pair start, and where the last ones stop."""
        return np.flatnonzero(np.diff(self.pair, prepend=-1, append=-2))


class Table(NamedTuple):
    """Outcomes that are not validated yet."""

    outcomes: Outcomes
    n_states: int
    n_actions: int

    @property
    def listed(self) -> Mask:
        """Flags [s, a] for the pairs that have an outcome."""
        flags = np.zeros((self.n_states, self.n_actions), dtype=bool)
        flags.flat[self.outcomes.pair] = True
        return flags
