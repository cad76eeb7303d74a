"""How many steps a schedule needs before a run shows its limit."""

import math
from typing import Any

import numpy as np
import sympy

from avi_lib.simulation.schedule import Schedule
from avi_lib.simulation.step_sizes import as_expression, n

FARTHEST = 1e300
POINTS = 200_000  # so that neighbours on the grid differ by less than 0.4%


def steps_to_reach(time: float, step_size: Any, schedule: Schedule) -> float:
    """The first n at which ODE time is at least `time`, or infinity if none is below FARTHEST.

    It is exact within the schedule. Beyond that a formula is summed by the trapezium rule, and a
    Python function, which need not be defined there, gives NaN.
    """
    time *= 1 - 1e-12  # so that rounding adds no step
    for first, _, t in schedule.blocks(schedule.n_steps):
        if t[-1] >= time:
            return float(first + t.searchsorted(time))
    if (formula := as_expression(step_size)) is None:
        return math.nan
    grid = np.unique(np.geomspace(schedule.n_steps, FARTHEST, POINTS).round())
    with np.errstate(all="ignore"):
        a = np.broadcast_to(sympy.lambdify(n, formula, ["scipy", "numpy"])(grid), grid.shape)
        a = np.where(a.real > 0, a.real, 0)
        # The steps from one point up to the next: the first, and the trapezium rule for the rest.
        stretches = a[:-1] + (np.diff(grid) - 1) * (a[:-1] + a[1:]) / 2
        t = schedule.total_time + np.append(0, np.cumsum(stretches))
    return float(np.ceil(np.interp(time, t, grid))) if t[-1] >= time else math.inf
