"""Breaking ties between equally good actions at gamma = 1, where waiting can tie with leaving.

Among the tied actions, the policy takes those that end the episode soonest on average. Where none
is sure to end it, the policy heads for a cycle without rewards whose value is 0.
"""

from contextlib import suppress

import numpy as np

from avi_lib.arrays import Floats, Ints, Mask
from avi_lib.models.advantage import advantages
from avi_lib.models.graph import end_components, find_ending_rows, route
from avi_lib.models.iteration import PrecisionError
from avi_lib.models.proper_policies import EndlessPolicyError, optimize_policy
from avi_lib.models.rows import Rows, offsets

TIE_TOLERANCE = 1e-12  # relative to the largest |J(s)|


def _minimize_duration(rows: Rows, allowed: Mask) -> Ints:
    """Return the allowed rows of least expected duration. A state with none gets a negative one."""
    has_choice = np.bincount(rows.owner[allowed], minlength=rows.n_states) > 0
    placeholders = np.isin(np.arange(len(allowed)), rows.first[:-1][~has_choice])
    source = np.flatnonzero(allowed | placeholders)
    timed = rows.take(source, offsets(rows.owner[source], rows.n_states))
    timed = timed.end_rows(placeholders[source]).paying(np.full(len(source), -1.0))
    policy = route(timed, np.ones(len(source), dtype=bool), timed.ending > 0)
    with suppress(EndlessPolicyError, PrecisionError):  # durations beyond double precision
        policy = optimize_policy(timed, policy)[1]
    return np.where(has_choice, source[policy], -1)


def break_ties(rows: Rows, J: Floats, default: Ints) -> tuple[Ints, Mask]:
    """Return a row of each state that is greedy for J, and the states where it cycles for ever.

    A state from which no greedy policy ends or reaches such a cycle keeps its `default` row.
    """
    owner, tolerance = rows.owner, TIE_TOLERANCE * np.abs(J).max()
    value, error = advantages(rows, J)
    is_tied = value + error + tolerance >= np.maximum.reduceat(value, rows.first[:-1])[owner]
    if np.count_nonzero(is_tied) == rows.n_states:
        return np.flatnonzero(is_tied), np.zeros(rows.n_states, dtype=bool)
    policy = _minimize_duration(rows, find_ending_rows(rows, is_tied))
    if (policy >= 0).all():
        return policy, policy < 0
    is_idle = (rows.reward == 0) & ((np.abs(J) <= tolerance) & (policy < 0))[owner]
    goal = end_components(rows, is_tied & is_idle)[1]
    is_cycling = np.bincount(owner[goal], minlength=rows.n_states) > 0
    goal[policy[policy >= 0]] = True
    goal |= is_tied & (rows.ending > 0) & ((policy < 0) & ~is_cycling)[owner]
    policy = route(rows, is_tied, goal)
    return np.where(policy < 0, default, policy), is_cycling
