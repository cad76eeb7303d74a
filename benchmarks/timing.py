"""How calls are compared."""

import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

REPEATS = 7


def best_seconds(calls: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """The best of some repeats, taken in turns so that a slow spell affects everyone."""
    rounds = [[timeit.timeit(call, number=1) for call in calls.values()] for _ in range(REPEATS)]
    return dict(zip(calls, np.min(rounds, axis=0), strict=True))
