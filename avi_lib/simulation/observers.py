"""Observers see every step of every path, including those that a run does not record."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

import numpy as np

from avi_lib.arrays import Floats, Ints
from avi_lib.simulation.recursion import Tape
from avi_lib.simulation.schedule import Schedule


class Block(NamedTuple):
    """Consecutive steps of some paths. Each path's blocks arrive in order.

    The last five arrays are indexed [path, step, state], and satisfy
    ``J_next = J + size * (TJ - J + error + noise)``, unless a projection moved it.

    Attributes:
        paths: The numbers of the paths.
        n: The numbers of the steps.
        t: Their ODE times.
        size: Their sizes a(n), indexed [step, state].
        J: The iterates J_n.
        TJ: The exact operator applied to them.
        error: The errors epsilon_n.
        noise: The noise M_{n+1}.
        J_next: The iterates J_{n+1}.
    """

    paths: Ints
    n: Ints
    t: Floats
    size: Floats
    J: Floats
    TJ: Floats
    error: Floats
    noise: Floats
    J_next: Floats


class Observer(ABC):
    """An observer that reads the loop's own tape, from several threads at once."""

    def begin(self, schedule: Schedule) -> None:  # noqa: B027
        """Called once, before the first step."""

    @abstractmethod
    def observe(self, tape: Tape, paths: range) -> None:
        """Read a filled tape. It is overwritten afterwards."""


class FunctionObserver(Observer):
    """A user's function of a `Block`. It gets copies, which it may keep, and one call at a time."""

    def __init__(self, function: Callable[[Block], object], lock: Lock) -> None:
        if not callable(function):
            raise TypeError(f"observers must be functions of a Block, not {function!r}")
        self.function, self.lock = function, lock

    def observe(self, tape: Tape, paths: range) -> None:
        histories = tape.J[:-1], tape.TJ, tape.error, tape.noise, tape.J[1:]
        n = tape.first + np.arange(len(tape.a))
        arrays = (history.transpose(2, 0, 1).copy() for history in histories)
        block = Block(np.array(paths), n, tape.t[:-1], tape.a, *arrays)
        with self.lock:
            self.function(block)
