"""What makes a list of outcomes a model, and the messages for one that is not."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from avi_lib.arrays import Floats, Ints, Mask, finite_array
from avi_lib.models.labels import Labels, state_mask
from avi_lib.models.outcomes import Outcomes
from avi_lib.models.rows import accurate_sums

SUM_TOLERANCE = 1e-6  # admits rows that were stored in single precision
SINGLE_ROUNDOFF = 2.0**-24


def switch(value: bool, name: str) -> bool:
    """True or False, and nothing that merely counts as one."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def action_mask(available: Any, shape: tuple[int, int]) -> Mask:
    """The flags available[s, a]. The default is every action in every state."""
    if available is None:
        return np.ones(shape, dtype=bool)
    if isinstance(available, np.ndarray) and available.dtype == bool and available.shape == shape:
        return np.array(available, order="C")
    flags = finite_array(available, "available")
    if flags.shape != shape or not np.isin(flags, (0, 1)).all():
        raise ValueError(f"available must be an array of True and False with shape {shape}")
    return flags.astype(bool)


def distributions(weights: Floats, name: str) -> Floats:
    """Weights whose last axis sums to 1 within the tolerance, renormalised."""
    totals = weights.sum(axis=-1, keepdims=True)
    wrong = (np.abs(totals[..., 0] - 1) > SUM_TOLERANCE) | (weights < 0).any(axis=-1)
    if wrong.any():
        index = np.argwhere(wrong)[0].tolist()
        raise ValueError(f"{name}{index or ''} must be non-negative and sum to 1")
    normalised: Floats = weights / totals
    return normalised


def start_distribution(initial: Any, states: Labels, terminal: Mask) -> Floats:
    """From one state or from probabilities. The default is uniform off the terminal states."""
    if initial is None:
        weights = np.ones(len(states)) if terminal.all() else 1.0 * ~terminal
        return weights / float(weights.sum())
    if isinstance(initial, Hashable) and (not isinstance(initial, tuple) or initial in states):
        return state_mask(initial, states, "initial").astype(float)
    weights = finite_array(initial, "initial")
    if weights.shape != (len(states),):
        raise ValueError(f"initial must be one state or {len(states)} probabilities")
    return distributions(weights, "initial")


def _allowance(probability: Floats, terms: Ints) -> Floats | float:
    """How far from 1 a sum of so many terms may be. Single precision rounds with every term."""
    long = terms.max(initial=0) * SINGLE_ROUNDOFF > SUM_TOLERANCE
    if long and (probability.clip(0, 1).astype(np.float32) == probability).all():
        tolerance: Floats = np.clip(terms * SINGLE_ROUNDOFF, SUM_TOLERANCE, 1e-4)
        return tolerance
    return SUM_TOLERANCE


def normalised(
    outcomes: Outcomes, used: Mask, states: Labels, actions: Labels, tolerance: float
) -> Outcomes:
    """The outcomes of the pairs in use, checked, with each pair's probabilities renormalised."""

    def place(pair: int) -> str:
        return f"state {states[pair // len(actions)]!r}, action {actions[pair % len(actions)]!r}"

    outcomes = outcomes.select(used.ravel()[outcomes.pair] & (outcomes.probability != 0))
    pair, probability, next_state, reward, _ = outcomes
    for i in np.flatnonzero(~(np.isfinite(probability) & (probability > 0)))[:1]:
        raise ValueError(
            f"{place(pair[i])}: the probability of moving to {states[next_state[i]]!r} "
            f"is {probability[i]}"
        )
    hint = ". To rule an action out, use available="
    for i in np.flatnonzero(~np.isfinite(reward))[:1]:
        raise ValueError(f"{place(pair[i])}: the reward is {reward[i]}{hint}")
    starts = outcomes.starts
    listed, terms = pair[starts[:-1]], np.diff(starts)
    if len(listed) < np.count_nonzero(used):
        empty = used.flatten()
        empty[listed] = False
        raise ValueError(f"{place(int(empty.argmax()))}: the probabilities sum to 0, not 1{hint}")
    totals = accurate_sums(probability, starts, 0.0)
    allowance = _allowance(probability, terms) if tolerance == SUM_TOLERANCE else tolerance + 1e-12
    if not (is_close := np.abs(totals - 1) <= allowance).all():
        i = is_close.argmin()
        miss = abs(totals[i] - 1)
        raise ValueError(
            f"{place(listed[i])}: the probabilities sum to {totals[i]:.9g}, not 1"
            + f". If they are rounded, pass sum_tolerance={2 * miss:.1g}" * bool(miss < 0.021)
        )
    return outcomes._replace(probability=probability / totals.repeat(terms))
