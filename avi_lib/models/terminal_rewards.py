"""Refusing a reward on a terminal state, which some conventions pay and others do not."""

from typing import Any

import numpy as np

from avi_lib.arrays import Floats, Ints, Mask
from avi_lib.models.array_input import look_up_rewards
from avi_lib.models.labels import Labels
from avi_lib.models.outcomes import Outcomes, Table


def list_terminal_outcomes(table: Table, R: Any, terminal: Mask, available: Mask) -> Outcomes:
    """Return the outcomes of terminal states. With an array R, an empty row of P gets a self-loop.

    Unavailable actions are left out, unless a state has no other.
    """
    outcomes, S, A = table
    is_used = terminal[:, None] & (available | ~available.any(axis=1, keepdims=True))
    listed = outcomes.select(is_used.ravel()[outcomes.pair] & (outcomes.probability != 0))
    pair = np.setdiff1d(np.flatnonzero(is_used), listed.pair)
    if R is None or not len(pair):
        return listed
    reward = look_up_rewards(R, S, A, pair, pair // A)
    loops = Outcomes(pair, np.ones(len(pair)), pair // A, reward, np.ones(len(pair), dtype=bool))
    return Outcomes._make(map(np.concatenate, zip(listed, loops, strict=True)))


def _match_groups(groups: Ints, rewards: Floats, keys: Ints, values: Floats) -> Mask:
    """Return, for each key, whether its group is not empty and all its rewards equal the value."""
    size = max(groups.max(initial=0), keys.max(initial=0)) + 1
    low, high = np.full(size, np.inf), np.full(size, -np.inf)
    np.minimum.at(low, groups, rewards)
    np.maximum.at(high, groups, rewards)
    return np.asarray((low[keys] == values) & (high[keys] == values))


def refuse_terminal_rewards(
    unpaid: Outcomes, paid: Outcomes, states: Labels, A: int, is_by_transition: bool
) -> None:
    """Raise if an outcome of a terminal state has a reward that is particular to that state.

    A reward is not particular if all `paid` outcomes share it, or all those of the same action or,
    where rewards are given by transition, all those with the same next state.
    """
    unpaid = unpaid.select(np.isfinite(unpaid.reward) & (unpaid.reward != 0))
    if not len(unpaid.pair):
        return
    groupings = [(0 * paid.pair, 0 * unpaid.pair), (paid.pair % A, unpaid.pair % A)]
    groupings += [(paid.next_state, unpaid.next_state)] * is_by_transition
    matches = [_match_groups(group, paid.reward, key, unpaid.reward) for group, key in groupings]
    if not (is_shared := np.any(matches, axis=0)).all():
        i = is_shared.argmin()
        raise ValueError(
            f"the terminal state {states[unpaid.pair[i] // A]!r} has the reward "
            f"{unpaid.reward[i]:g}, but no action is taken there. If it is earned on arrival, add "
            "it to the reward R[s, a, s'] of each transition into that state, and set the state's "
            "own to 0. If it is the state's value, as in textbook grids, add gamma times it "
            "instead. If it is never earned, only set it to 0"
        )
