"""Step sizes a(n), and the ODE time t_n = a(0) + ... + a(n - 1) that they define."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from avi_lib.arrays import Floats, Ints, count, frozen, real_array

MAX_STEPS = 10**10
CHUNK_ENTRIES = 2**16  # step sizes are evaluated this many at a time ...
KEPT_CHUNKS = 32  # ... and only this many chunks are kept, so memory does not grow with the run

Formula = Callable[[Floats], Any]


class Steps(NamedTuple):
    """Consecutive steps, starting with number `first`."""

    first: int
    size: Floats  # a(n) by step, or by step and state
    t: Floats  # one entry longer: it ends with the time after the last step


def default_step_size(n: Any) -> Any:
    """For an array of n, or for the symbol."""
    return (n + 1) ** -0.6


def components(step_size: Any) -> list[Any]:
    """The schedules in a `step_size` argument: one for all states, or one for each."""
    several = np.iterable(step_size) and not isinstance(step_size, str)
    return list(step_size) if several else [step_size]


def _formula(rule: Any) -> Formula:
    formula: Formula = rule
    if rule is not default_step_size:  # SymPy takes longer to import than a first run takes
        from avi_lib.simulation.step_sizes import as_expression, lambdified

        if (expression := as_expression(rule)) is not None:
            formula = lambdified(expression)
    return formula


def _tabulate(formula: Formula, index: Floats) -> Floats:
    """a(n) for each n, with n on the first axis."""
    try:
        sizes = real_array(formula(index), "step_size")
    except TypeError, ValueError:  # a formula with `if` or `math` takes one n at a time
        return real_array([formula(one) for one in index], "step_size")
    if len(index) not in sizes.shape:
        return np.broadcast_to(sizes, (len(index), *sizes.shape))
    return np.moveaxis(sizes, sizes.shape.index(len(index)), 0)


class Schedule:
    """The step sizes of one run, all checked before it starts.

    If they differ by state, ODE time advances by their mean.
    """

    def __init__(self, step_size: Any, n_steps: int, n_states: int) -> None:
        count(n_steps, "n_steps", high=MAX_STEPS)
        rules = components(step_size)
        if len(rules) not in (1, n_states):
            raise ValueError(
                f"step_size has {len(rules)} entries, but there are {n_states} states; "
                "for a table of sizes by step, pass lambda n: table[n.astype(int)]"
            )
        self.n_steps, self.n_states = n_steps, n_states
        self._formulas = [_formula(rule) for rule in rules]
        self._length = max(1, CHUNK_ENTRIES // self.sizes(0, 1).size)
        self._starts = [0.0]
        self._chunk = lru_cache(KEPT_CHUNKS)(self._evaluate)
        for i in range(-(-n_steps // self._length)):
            self._starts.append(float(self._chunk(i).t[-1]))
        self.total_time = self._starts[-1]

    def sizes(self, first: int, stop: int) -> Floats:
        """a(first), ..., a(stop - 1), evaluated afresh."""
        # Ask for neither 1 nor n_states values, so that the shape shows which axis is n.
        index = np.arange(first, stop, dtype=float)
        while len(index) in (1, self.n_states):
            index = np.append(index, first)
        with np.errstate(all="ignore"):
            tables = [_tabulate(formula, frozen(index)) for formula in self._formulas]
        sizes = (tables[0] if len(tables) == 1 else np.stack(tables, axis=1))[: stop - first]
        if sizes.shape[1:] not in ((), (self.n_states,)):
            raise ValueError(
                f"step_size gives shape {sizes.shape[1:]} for each n; it must give one number, "
                f"or one for each of the {self.n_states} states"
            )
        if not 0 <= sizes.min() <= sizes.max() < np.inf:
            where = tuple(np.argwhere(~(np.isfinite(sizes) & (sizes >= 0)))[0])
            raise ValueError(
                f"step_size is {sizes[where]} at n = {first + where[0]}; "
                "it must be finite and not negative, and n starts at 0"
            )
        return np.ascontiguousarray(sizes)

    def _evaluate(self, i: int) -> Steps:
        first = i * self._length
        sizes = self.sizes(first, min(first + self._length, self.n_steps))
        t = np.cumsum(np.append(self._starts[i], sizes if sizes.ndim == 1 else sizes.mean(axis=1)))
        return Steps(first, frozen(sizes), frozen(t))

    def blocks(self, length: int) -> Iterator[Steps]:
        """Every step in order, at most `length` at a time."""
        for first, sizes, t in map(self._chunk, range(len(self._starts) - 1)):
            for k in range(0, len(sizes), length):
                yield Steps(first + k, sizes[k : k + length], t[k : k + length + 1])

    def evenly_spaced(self, points: int) -> tuple[Ints, Floats]:
        """At most `points` values of n from 0 to n_steps, even in ODE time, and their times."""
        targets = np.linspace(0, self.total_time, min(points, self.n_steps + 1))[1:-1]
        steps, times = [np.array([0])], [np.array([0.0])]
        for first, sizes, t in self.blocks(self._length):
            due = targets[slice(*np.searchsorted(targets, t[[0, -1]], side="right"))]
            k = np.arange(len(sizes)) if points > self.n_steps else np.searchsorted(t, due)
            steps.append(first + k)
            times.append(t[k])
        chosen, where = np.unique(np.concatenate([*steps, [self.n_steps]]), return_index=True)
        return chosen, np.concatenate([*times, [self.total_time]])[where]


_last_schedule = lru_cache(maxsize=1)(Schedule)


def schedule_for(step_size: Any, n_steps: int, n_states: int) -> Schedule:
    """The last formula's schedule is kept, because on one path it costs as much as the run does.

    A user's function is evaluated afresh, since it may have changed.
    """
    if len(rules := components(step_size)) == 1:
        formula = _formula(rules[0])
        if formula is default_step_size or formula is not rules[0]:
            return _last_schedule(formula, n_steps, n_states)
    return Schedule(rules, n_steps, n_states)


def single_schedule(step_size: Any, n_steps: int) -> Schedule:
    """One schedule for all entries."""
    rule, *others = components(step_size) or [None]
    if others:
        raise ValueError("step_size must be one schedule, which all the entries share")
    return schedule_for(rule, n_steps, 1)
