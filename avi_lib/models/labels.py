"""The names of states and actions, and the arguments that refer to them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from avi_lib.arrays import Ints, Mask
from avi_lib.models.outcomes import MAX_PAIRS

Labels = Sequence[Hashable]


class _Names(tuple[Hashable, ...]):
    """Labels that remember where they stand, so that a look-up takes constant time."""

    @cached_property
    def places(self) -> dict[Hashable, int]:
        return dict(zip(self, range(len(self)), strict=True))

    @cached_property
    def numbered(self) -> bool:
        """Whether a position could be mistaken for a label, such as 7 or "007"."""
        return any(x.isdigit() if isinstance(x, str) else isinstance(x, Integral) for x in self)


def as_labels(labels: Iterable[Hashable] | None, size: int | None, name: str) -> Labels:
    """Distinct labels, `size` of them if that is known. The default is 0, 1, 2, ..."""
    if labels is None:
        return range(size or 0)
    given = labels.tolist() if isinstance(labels, np.ndarray) else labels
    most = MAX_PAIRS if size is None else size
    try:
        names = given if isinstance(given, range | _Names) else _Names(islice(given, most + 1))
        repeats = isinstance(names, _Names) and len(names.places) < len(names)
    except TypeError as cause:
        raise TypeError(f"{name} must list labels, such as strings or tuples: {cause}") from None
    if len(names) > most or size not in (None, len(names)):
        found = f"more than {most}" if len(names) > most else len(names)
        has = "" if size is None else f", but the model has {size} {name}"
        raise ValueError(f"{name} has {found} labels{has}")
    if repeats:
        raise ValueError(f"{name} repeats the label {Counter(names).most_common(1)[0][0]!r}")
    return names


def _position(label: Any, labels: range | _Names, name: str) -> int:
    try:
        if isinstance(labels, _Names):
            if label in labels.places or labels.numbered:
                return labels.places[label]
            labels = range(len(labels))
        if label == int(label):
            return labels.index(int(label))
    except LookupError, OverflowError, TypeError, ValueError:
        pass
    raise ValueError(f"{name} names {label!r}, which is not in the model")


def positions(wanted: Iterable[Hashable], labels: Labels, name: str) -> Ints:
    """Where each wanted label stands. If no label is a number, a position is accepted too."""
    known = labels if isinstance(labels, range | _Names) else _Names(labels)
    given = wanted.tolist() if isinstance(wanted, np.ndarray) else wanted
    return np.array([_position(label, known, name) for label in given], dtype=np.int64)


def state_mask(chosen: Any, states: Labels, name: str) -> Mask:
    """One flag a state, from None, one state, a collection of states, or such flags."""
    mask = np.zeros(len(states), dtype=bool)
    if chosen is None:
        return mask
    one = not isinstance(chosen, Iterable) or isinstance(chosen, str)
    if one or (isinstance(chosen, tuple) and chosen in states):
        chosen = [chosen]
    entries = chosen if isinstance(chosen, range | np.ndarray) else list(chosen)
    if isinstance(entries, range) or not any(isinstance(x, bool | np.bool_) for x in entries):
        mask[positions(entries, states, name)] = True
    elif len(entries) == len(states):
        mask[:] = entries
    else:
        raise ValueError(f"{name} has {len(entries)} flags, but there are {len(states)} states")
    return mask
