"""A model from a CSV table of transitions."""

import os
from array import array
from collections.abc import Hashable, Iterable
from contextlib import AbstractContextManager, nullcontext
from io import BufferedReader
from typing import Any, NamedTuple, TextIO
from unicodedata import normalize

import numpy as np

from avi_lib.arrays import Floats, Ints, Mask, number
from avi_lib.models.csv_cells import Numbers, flag, labels_of
from avi_lib.models.csv_checks import exits, rescaled
from avi_lib.models.csv_rows import (
    Header,
    LineError,
    find_header,
    records,
    refuse_workbook,
    simplify_title,
    text_lines,
)
from avi_lib.models.csv_unknown_columns import check_unknown_columns, list_unknown_columns
from avi_lib.models.labels import Labels, as_labels, state_mask
from avi_lib.models.mdp import MDP
from avi_lib.models.outcomes import Outcomes, Table, require_size
from avi_lib.models.validation import SUM_TOLERANCE, switch


class _Columns(NamedTuple):
    """The rows of a file. A state or an action is a position in the list of its texts."""

    line: Ints
    moves: Ints  # the state and the next state
    action: Ints
    probability: Floats
    reward: Floats
    ends: Mask
    state_texts: list[str]
    action_texts: list[str]


def read_mdp(
    path: str | os.PathLike[str] | TextIO,
    gamma: float,
    *,
    initial: Any = None,
    terminal: Any = None,
    states: Iterable[Hashable] | None = None,
    actions: Iterable[Hashable] | None = None,
    minimize: bool = False,
    decimal: str | None = None,
    sum_tolerance: float = SUM_TOLERANCE,
    encoding: str = "utf-8-sig",
    ignore_columns: Iterable[str] = (),
) -> MDP:
    """Read a CSV file with the columns state, action, next_state, probability and reward.

    An action is available in the states that list it.

    Args:
        path: The file, or an open text stream.
        gamma: The discount factor, in [0, 1].
        initial: The start state, or a distribution. The default is uniform on non-terminal states.
        terminal: States where the episode ends. They need no rows.
        states: Every state's label, in the order wanted. Each matches the cells that read
            ``str(label)``. The default is increasing order for integers, else the file's order.
        actions: The same for the actions.
        minimize: Read the rewards as costs, and minimise. A column named cost requires it.
        decimal: The decimal mark, "." or ",". Needed only for numbers such as 1,250.
        sum_tolerance: How far from 1 an action's probabilities may sum. They are then rescaled.
            The default is 1e-6, and the most is 0.1.
        encoding: The file's encoding. The default is UTF-8, with or without a byte-order mark.
        ignore_columns: The titles of columns that are no part of the model.

    Raises:
        ValueError: The file is faulty or ambiguous. The message names the line and the cause.

    Example:
        >>> from io import StringIO
        >>> read_mdp(StringIO("state,action,next_state,probability,reward\\nA,go,A,1,5"), 0.9)
        MDP(1 state, 1 action, gamma=0.9)
    """
    gamma, tolerance = number(gamma, "gamma", 0, 1), number(sum_tolerance, "sum_tolerance", 0, 0.1)
    if not isinstance(decimal, str | None) or decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    minimize = switch(minimize, "minimize")
    states = None if states is None else as_labels(states, None, "states")
    actions = None if actions is None else as_labels(actions, None, "actions")
    titles = [ignore_columns] if isinstance(ignore_columns, str) else ignore_columns
    ignored = {simplify_title(str(title)) for title in as_labels(titles, None, "ignore_columns")}
    file: AbstractContextManager[TextIO]
    if isinstance(path, str | os.PathLike):
        file = open(path, encoding=encoding, newline="")  # noqa: SIM115
    elif hasattr(path, "encoding"):
        file = nullcontext(path)
    else:
        raise TypeError(f"path must be a file name or a text stream, not {type(path).__name__}")
    with file as stream:
        if isinstance(buffer := getattr(stream, "buffer", None), BufferedReader):
            refuse_workbook(buffer.peek())
        header, lines = find_header(text_lines(stream), ignored)
        if absent := ignored - set(map(simplify_title, header.titles)):
            raise LineError(
                header.line, f"ignore_columns names {min(absent)!r}, which is no column"
            )
        if "cost" in header.names and not minimize:
            raise LineError(header.line, "the file lists costs; pass minimize=True")
        samples: dict[int, set[str]] = {i: set() for i in list_unknown_columns(header)}
        rows = _columns(records(lines, header, samples), header, Numbers(decimal))
    check_unknown_columns(header, samples)

    states, moves = _labelled(rows.state_texts, rows.moves, rows.line, states, "state")
    actions, action = _labelled(rows.action_texts, rows.action, rows.line, actions, "action")
    S, A = len(states), len(actions)
    require_size(S, A, "the file")
    pair, next_state = moves[:, 0] * A + action, moves[:, 1]
    order = np.argsort(pair, kind="stable")
    outcomes = Outcomes(pair, rows.probability, next_state, rows.reward, rows.ends).select(order)
    line, ended = rows.line[order], state_mask(terminal, states, "terminal")
    del rows, moves, action, pair, next_state, order

    ended |= exits(outcomes, line, ended, states, A)
    outcomes = rescaled(outcomes, line, ended, tolerance, states, actions)
    table = Table(outcomes, S, A)
    return MDP(
        table,
        None,
        gamma,
        available=table.listed,
        initial=initial,
        terminal=ended,
        states=states,
        actions=actions,
        minimize=minimize,
    )


def _columns(
    rows: Iterable[tuple[int, tuple[str, ...]]], header: Header, numbers: Numbers
) -> _Columns:
    states: dict[str, int] = {}
    actions: dict[str, int] = {}
    whole, real = array("q"), array("d")
    for line, (state, action, to, chance, reward, *ends) in rows:
        probability = numbers.read(chance, "probability", line)
        if not 0 <= probability <= 1 + SUM_TOLERANCE:
            hint = "; a percentage needs its % sign" * (1 < probability <= 100)
            raise LineError(line, f"the probability {chance!r} is not between 0 and 1{hint}")
        real.fromlist([probability, numbers.read(reward, "reward", line)])
        s = states.setdefault(state.strip(), len(states))
        s_next = states.setdefault(to.strip(), len(states))
        a = actions.setdefault(action.strip(), len(actions))
        whole.fromlist([line, s, s_next, a, flag(ends[0], line) if ends else False])
    if not whole:
        raise LineError(header.line, "no transitions follow the header")
    numbers.confirm(header.delimiter)
    i, x = np.asarray(whole).reshape(-1, 5), np.asarray(real).reshape(-1, 2)
    return _Columns(
        i[:, 0], i[:, 1:3], i[:, 3], x[:, 0], x[:, 1], i[:, 4] > 0, [*states], [*actions]
    )


def _labelled(
    texts: list[str], codes: Ints, line: Ints, given: Labels | None, noun: str
) -> tuple[Labels, Ints]:
    """The labels in the model's order, and the codes as positions among them."""
    by_row = codes.reshape(len(line), -1)
    first_line = np.full(len(texts), line[-1])
    for column in by_row.T:
        np.minimum.at(first_line, column, line)
    if given is not None:
        require_size(len(given), 1, f"{noun}s")
        place = {normalize("NFC", str(label).strip()): i for i, label in enumerate(given)}
        if len(place) < len(given):
            raise ValueError(f"{noun}s has two labels that are written alike")
        for text, where in zip(texts, first_line, strict=True):
            if text not in place:
                raise LineError(where, f"the {noun} {text!r} is not in {noun}s=")
        return given, np.array([place[text] for text in texts])[codes]
    found: list[Any] = labels_of(texts, first_line.tolist(), noun)
    if all(isinstance(label, int) for label in found):
        order = np.array(sorted(range(len(found)), key=found.__getitem__))
    else:  # by the first row of its own; states without rows come last
        own_line = np.full(len(texts), line[-1] + 1)
        np.minimum.at(own_line, by_row[:, 0], line)
        order = np.argsort(own_line, kind="stable")
    labels = as_labels([found[i] for i in order.tolist()], None, f"{noun}s")
    return labels, np.argsort(order)[codes]
