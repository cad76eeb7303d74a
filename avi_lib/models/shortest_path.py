"""Undiscounted problems: the best expected total reward.

A set of states among which a policy can wander for ever at no reward shares one value. Each such
set is merged into one state, with a new action that stops for nothing. The model is solved if,
after that, every state can reach the end and every remaining cycle loses reward on average.

A small residual certifies nothing here. The certificate is a pair of vectors L and U, checked
with rounding: L < T_policy L for a policy that ends, and TU < U. Then L <= J_policy <= J* <= U.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from avi_lib.arrays import Floats, Ints, Mask, frozen
from avi_lib.models.advantage import UNDERFLOW, advantages
from avi_lib.models.discounted import Certified
from avi_lib.models.graph import end_components, route
from avi_lib.models.iteration import PrecisionError
from avi_lib.models.labels import Labels
from avi_lib.models.proper_policies import EndlessPolicyError, optimize_policy, policy_iteration
from avi_lib.models.rows import Rows, offsets
from avi_lib.models.ties import break_ties


class _Merged(NamedTuple):
    rows: Rows
    label: Ints  # the merged state of each state
    free: Mask  # the original rows that wander inside a merged state
    source: Ints  # the original row behind each row; a free one stands for stopping


def _merge_free_cycles(rows: Rows) -> _Merged:
    label, free = end_components(rows, rows.reward == 0)
    # Number merged states in the order of the model, which sweeps can exploit.
    label = np.argsort(np.argsort(np.unique(label, return_index=True)[1]))[label]
    merged_owner = label[rows.owner]
    stops = np.flatnonzero(free)[np.unique(merged_owner[free], return_index=True)[1]]
    source = np.concatenate([np.flatnonzero(~free), stops])
    source = source[np.argsort(merged_owner[source], kind="stable")]
    taken = rows.take(source, offsets(merged_owner[source], int(label.max()) + 1))
    taken = taken.end_rows(free[source])
    merged = taken._replace(successor=frozen(label[taken.successor].astype(np.uint32)))
    return _Merged(merged, label, free, source)


def _unmerge(rows: Rows, merged: _Merged, policy: Ints) -> Ints:
    """Inside a merged state, walk for free to the state whose row was chosen."""
    chosen = np.zeros(len(rows.reward), dtype=bool)
    chosen[merged.source[policy]] = True
    return route(rows, merged.free, chosen)


def _ceiling(rows: Rows, gains: Floats, policy: Ints, margin: float) -> float:
    """A bound on the total of `gains` under any policy: the top of an e with gains + Pe < e."""
    e, _ = policy_iteration(rows.paying(gains + margin), policy)
    value, error = advantages(rows.paying(gains), e)
    if not (value + error < 0).all():
        raise PrecisionError("the episodes are too long to certify the values in double precision")
    return float(e.max())


def _choose_margin(value: Floats, error: Floats) -> float:
    return float((np.abs(value) + error).max()) / 1024 + 1024 * UNDERFLOW


def _bound_shortfall(chain: Rows, J: Floats) -> float:
    """Return a bound on J - J_policy, which is minus the policy's total of J's advantages."""
    value, error = advantages(chain, J)
    return _ceiling(chain, error - value, np.arange(len(J)), _choose_margin(value, error))


def _error_bound(rows: Rows, J: Floats, policy: Ints) -> float:
    """J* - J is the best total of J's advantages."""
    value, error = advantages(rows, J)
    above = _ceiling(rows, value + error, policy, _choose_margin(value[policy], error[policy]))
    return max(above, _bound_shortfall(rows.under(policy), J))


def _prefer_short_episodes(rows: Rows, solution: Certified, tolerance: float) -> Certified:
    """Break ties, unless near ties would add up to a loss above the tolerance."""
    J, policy, bound = solution
    quickest, is_cycling = break_ties(rows, J, policy)
    if (quickest != policy).any():
        with suppress(EndlessPolicyError, PrecisionError):
            shortfall = _bound_shortfall(rows.under(quickest).end_rows(is_cycling), J)
            if shortfall <= tolerance:
                return J, quickest, max(bound, shortfall)
    return solution


def solve_shortest_path(
    rows: Rows, states: Labels, tolerance: Callable[[float], float]
) -> Certified:
    """Solve the model, or say which state puts it outside the class that can be solved."""
    _, paying = end_components(rows, rows.reward >= 0)
    for s in rows.owner[paying & (rows.reward > 0)][:1]:
        raise ValueError(
            f"the value of state {states[s]!r} is infinite: with gamma = 1, "
            "a policy can return to it and gain for ever"
        )
    merged = _merge_free_cycles(rows)
    model = merged.rows
    way_out = route(model, np.ones(len(model.reward), dtype=bool), model.ending > 0)
    for s in np.flatnonzero(way_out[merged.label] < 0)[:1]:
        raise ValueError(
            f"the value of state {states[s]!r} is infinite or undefined: with gamma = 1, "
            "no policy ends the episode from there, and its rewards never stop"
        )
    try:
        J, policy = optimize_policy(model, way_out)
        bound = _error_bound(model, J, policy)
    except EndlessPolicyError as found:
        state = states[int(np.argmax(merged.label == found.args[0]))]
        raise ValueError(
            f"the value of state {state!r} is infinite or undefined: with gamma = 1, a policy can "
            "go round a cycle from there whose average loss is zero, negative or within rounding"
        ) from None
    solution = J[merged.label], _unmerge(rows, merged, policy), bound
    return _prefer_short_episodes(rows, solution, tolerance(np.abs(J).max()))
