"""The outcomes of a model that is given as nested dictionaries or lists."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from avi_lib.arrays import Mask
from avi_lib.models.labels import Labels, as_labels, state_mask
from avi_lib.models.outcomes import MAX_PAIRS, Outcomes, Table, require_size

FORM = "the transition table must list (probability, next state, reward, ends) at [s][a]"

type Transition = tuple[Any, Hashable, Any, Any]  # probability, next state, reward, terminated


class LabelledTable(NamedTuple):
    table: Table
    states: Labels
    actions: Labels
    terminal: Mask


def _iterate_items(entries: Any) -> Iterator[tuple[Any, Any]]:
    return iter(entries.items()) if isinstance(entries, Mapping) else enumerate(entries)


def read_numbered_table(table: Any) -> Table:
    """Read ``table[s][a] = [(probability, next state, reward, terminated), ...]``.

    States and actions are numbered from 0. A terminated outcome may name the next state -1.
    """
    listed = (
        (s, a, *outcome)
        for s, actions in _iterate_items(table)
        for a, outcomes in _iterate_items(actions)
        for outcome in outcomes
    )
    try:
        columns: Any = np.fromiter(listed, dtype=np.dtype((float, 6)))
    except (OverflowError, TypeError, ValueError) as cause:
        raise ValueError(f"{FORM}: {cause}") from None
    if not len(columns):
        raise ValueError(FORM)
    s, a, probability, next_state, reward, ends = columns.T
    if not np.isin(ends, (0, 1)).all():
        raise ValueError("the transition table must give terminated as True or False")
    next_state = np.where((next_state == -1) & (ends == 1), s, next_state)
    S = len(table)
    for noun, numbers, size in (
        ("state", s, S),
        ("state", next_state, S),
        ("action", a, MAX_PAIRS),
    ):
        known = (numbers >= 0) & (numbers < size) & (numbers == np.floor(numbers))
        if not known.all():
            raise ValueError(
                f"the transition table names {noun} {numbers[~known][0]:g}, "
                f"but its {noun}s must be 0 to {size - 1}"
            )
    require_size(S, A := int(a.max()) + 1, "the transition table")
    pair = (s * A + a).astype(np.int64)
    outcomes = Outcomes(pair, probability, next_state.astype(np.int64), reward, ends == 1)
    return Table(outcomes.select(np.argsort(pair, kind="stable")), S, A)


def _flatten_rewards(rewards: Any, keys: tuple[Hashable, ...] = ()) -> dict[tuple[Any, ...], Real]:
    """Return the nonzero rewards, by (state,), (state, action) or (state, action, next state)."""
    if keys and isinstance(rewards, Real):
        return {keys: rewards} if rewards else {}
    if len(keys) == 3 or not isinstance(rewards, Mapping):
        expected = "a number" if len(keys) == 3 else "a dictionary, nested as the table is"
        raise TypeError(f"{_format_entry('rewards', keys)} must be {expected}, not {rewards!r:.60}")
    nested = (_flatten_rewards(value, (*keys, key)) for key, value in rewards.items())
    return {path: reward for each in nested for path, reward in each.items()}


def _format_entry(name: str, keys: Iterable[Hashable]) -> str:
    return name + "".join(f"[{key!r}]" for key in keys)


def _list_transitions(table: Any, rewards: Any) -> dict[Any, dict[Any, list[Transition]]]:
    """Return either form of table as ``{state: {action: [transition, ...]}}``."""
    reward_of = {} if rewards is None else _flatten_rewards(rewards)
    unused = dict(reward_of)

    def find_reward(*keys: Hashable) -> Real | int:
        path = next((keys[:k] for k in (3, 2, 1) if keys[:k] in reward_of), ())
        unused.pop(path, None)
        return reward_of.get(path, 0)

    def convert(s: Hashable, a: Hashable, outcomes: Any) -> list[Transition]:
        if isinstance(outcomes, Mapping):
            return [(p, to, find_reward(s, a, to), False) for to, p in outcomes.items()]
        if rewards is not None:
            raise ValueError("it is no dictionary, so rewards must be None")
        return [(p, to, reward, done) for p, to, reward, done in outcomes]

    listed: dict[Any, dict[Any, list[Transition]]] = {}
    keys: list[Hashable] = []
    try:
        for s, actions in _iterate_items(table):
            keys, listed[s] = [s], {}
            for a, outcomes in _iterate_items({} if actions is None else actions):
                keys = [s, a]
                listed[s][a] = convert(s, a, outcomes)
    except (TypeError, ValueError) as cause:
        raise ValueError(
            f"{_format_entry('table', keys)}: {cause}. Each table[state][action] must be "
            "{next_state: probability} or [(probability, next_state, reward, done), ...]"
        ) from None
    if unused:
        raise ValueError(
            f"{_format_entry('rewards', next(iter(unused)))} matches no transition of the table. "
            "Check its spelling. A reward for reaching a terminal state belongs on each "
            "transition into it, as rewards[state][action][terminal_state]"
        )
    return listed


def _order_labels(labels: Iterable[Hashable], name: str) -> Labels:
    """Integers are sorted. Other labels keep the order of their first appearance."""
    distinct: list[Any] = list(dict.fromkeys(labels))
    if all(isinstance(label, Integral) for label in distinct):
        distinct = sorted(map(int, distinct))
    is_numbered = distinct == list(range(len(distinct)))
    return as_labels(None if is_numbered else distinct, len(distinct), name)


def read_labelled_table(table: Any, rewards: Any, terminal: Any) -> LabelledTable:
    """Read the arguments of `MDP.from_transitions`."""
    listed = _list_transitions(table, rewards)
    moves = [
        (s, a, to, done)
        for s, actions in listed.items()
        for a, transitions in actions.items()
        for _, to, _, done in transitions
    ]
    entered = (to for _, _, to, done in moves if to in listed or not (done and to in (-1, None)))
    states = _order_labels([*listed, *entered], "states")
    actions = _order_labels((a for _, a, _, _ in moves), "actions")
    is_terminal = state_mask(terminal, states, "terminal")
    state_index = {label: i for i, label in enumerate(states)}
    action_index = {label: i for i, label in enumerate(actions)}
    for s, a, to, done in moves:
        if not (to in listed or done or is_terminal[state_index[to]]):
            raise ValueError(
                f"{_format_entry('table', (s, a))} leads to {to!r}, which has no entry of its own. "
                f"Check its spelling, or pass terminal=[{to!r}] if the episode ends there"
            )
    numbered = read_numbered_table(
        [
            {
                action_index[a]: [(p, state_index.get(to, -1), *rest) for p, to, *rest in outcomes]
                for a, outcomes in listed.get(s, {}).items()
                if outcomes
            }
            for s in states
        ]
    )
    return LabelledTable(numbered, states, actions, is_terminal | ~numbered.listed.any(axis=1))
