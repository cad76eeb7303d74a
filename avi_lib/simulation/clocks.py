"""The visit clock: an entry that has been updated k times next takes the step a(k).

Visit counts drift apart without limit, and a table of every a(k) would grow with the run. So one
shared table holds the first sizes, and an entry that outruns it gets a window of its own.
"""

from typing import Any, NamedTuple

import numpy as np

from avi_lib.arrays import Floats, Ints, frozen
from avi_lib.compiled import kernel
from avi_lib.models.alias import Indices
from avi_lib.simulation.schedule import Schedule

WINDOW = 2**13
SHARED_WINDOWS = 2**7


class VisitClock(NamedTuple):
    """The step sizes that the paths of one tile need next."""

    shared: Floats
    windows: Floats  # by slot
    slot: Indices  # by path and situation
    last: Indices  # by path: the situation whose window was spent last


@kernel(inline=True, allocates=False)
def tick(clock: VisitClock, i: int, situation: int, count: int) -> tuple[Any, bool]:
    """a(count) for a situation of path i, and whether that spends its window."""
    if count + 1 < len(clock.shared):
        return clock.shared[np.uint64(count)], False
    spent = (count + 1) % WINDOW == 0
    if spent:
        clock.last[i] = situation
    if count < len(clock.shared):
        return clock.shared[count], spent
    return clock.windows[clock.slot[i, situation], count % WINDOW], spent


def shared_sizes(schedule: Schedule) -> Floats:
    """The table that every path reads."""
    table = np.empty(min(schedule.n_steps, WINDOW * SHARED_WINDOWS))
    for first, size, _ in schedule.blocks(WINDOW):
        if first >= len(table):
            break
        table[first : first + len(size)] = size.ravel()
    return frozen(table)


def wind(clock: VisitClock, schedule: Schedule, visits: Ints) -> VisitClock:
    """Move on every spent window."""
    for i in np.flatnonzero(clock.last < visits.shape[1]):
        situation, clock.last[i] = clock.last[i], visits.shape[1]
        count = int(visits[i, situation])
        if count == schedule.n_steps:
            continue
        if count == len(clock.shared):
            clock.slot[i, situation] = len(clock.windows)
            clock = clock._replace(windows=np.vstack([clock.windows, np.zeros(WINDOW)]))
        ahead = schedule.sizes(count, min(count + WINDOW, schedule.n_steps)).ravel()
        clock.windows[clock.slot[i, situation], : len(ahead)] = ahead
    return clock


def visit_clock(shared: Floats, n_paths: int, n_situations: int) -> VisitClock:
    """A clock that has not ticked."""
    slot, none = np.zeros((n_paths, n_situations), np.uint32), np.full(n_paths, n_situations)
    return VisitClock(shared, np.empty((0, WINDOW)), slot, none.astype(np.uint32))
