"""Running the trajectory loop: its arguments, its tiles of paths, and what observers see."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, Ints, Mask, aligned, count, finite_array, require_entries
from avi_lib.models.alias import AliasTable, alias_table
from avi_lib.models.chains import Chain
from avi_lib.models.mdp import MDP
from avi_lib.seed import SEED
from avi_lib.simulation.clocks import shared_sizes, visit_clock, wind
from avi_lib.simulation.record import MAX_PATHS, Run, empty_run
from avi_lib.simulation.schedule import Schedule, default_step_size, single_schedule
from avi_lib.simulation.threads import run_tiles, thread_count
from avi_lib.simulation.trajectory import DRAWS, Learner, Trail, Walkers, World, walk

WIDTH = 16  # paths in a tile, at most
BLOCK_STEPS = 2**16  # steps in a block, over all the paths of a tile


class Transitions(NamedTuple):
    """Consecutive steps of some learning paths. Each path's blocks arrive in order.

    All but the first two arrays are indexed [path, step].

    Attributes:
        paths: The numbers of the paths.
        n: The numbers of the steps.
        state: The state before the step.
        action: The position of the action.
        reward: The reward.
        next_state: The state after the step.
        ends: Whether the episode ended.
        size: The step size.
        value: The visited entry of the table after its update. It is 0 for linear methods.
    """

    paths: Ints
    n: Ints
    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints
    ends: Mask
    size: Floats
    value: Floats


Watcher = Callable[[Transitions], object]


class Algorithm(NamedTuple):
    """What sets one learning algorithm apart."""

    mdp: MDP
    chain: Chain
    moves: AliasTable  # one group for each situation
    shape: tuple[int, ...]  # of an iterate
    learner: Callable[[Floats], Learner]  # made for each tile from its start, which it may edit
    by_visits: bool = False
    sign: float = 1.0  # the learner holds the iterate times this
    contracting_model: MDP | None = None  # whose modulus bounds how fast the start is forgotten


@dataclass
class Walk:
    """Some paths of a run, with their own random numbers and their own learner."""

    algorithm: Algorithm
    world: World
    schedule: Schedule
    shared: Floats | None  # the visit clock's table, if that clock is in use
    start: Floats
    result: Run
    visits: Ints
    seed: int
    paths: range
    done: int = 0

    def run(
        self, observers: Sequence[Watcher], halt: Mask, report: Callable[[], None] = lambda: None
    ) -> None:
        """Advance the paths to the end, and write them into the result."""
        algorithm, result, width = self.algorithm, self.result, len(self.paths)
        tile, length = slice(self.paths.start, self.paths.stop), BLOCK_STEPS // width
        rng = np.random.Generator(np.random.SFC64((self.seed, self.paths.start)))
        x = aligned(algorithm.sign * self.start[tile]).reshape(width, -1)
        learner, visits = algorithm.learner(x), aligned(self.visits[tile])
        state = aligned(np.full(width, self.world.end, np.uint32))
        u = np.empty(min(BLOCK_STEPS, DRAWS * width * self.schedule.n_steps))
        kept = result.iterates[tile]
        walkers = Walkers(x, state, visits, result.overflow_step[tile], u, result.steps, kept)
        clock = None if self.shared is None else visit_clock(self.shared, *visits.shape)
        trail = Trail(np.empty((length, width), np.uint32), *np.empty((2, length, width)))
        used, seen = len(u), trail if observers else None
        for first, sizes, _ in self.schedule.blocks(length):
            k, block = 0, (first, sizes.ravel())
            while k < len(sizes):
                if used + DRAWS * width > len(u):
                    rng.random(out=u)
                    used = 0
                k, used = walk(learner, self.world, walkers, clock, seen, *block, (k, used), halt)
                if halt[0]:
                    return
                clock, self.done = clock and wind(clock, self.schedule, visits), (first + k) * width
            for observer in observers:
                observer(self._transitions(trail, first, k))
            report()
        result.final[tile], self.visits[tile] = algorithm.sign * x + 0.0, visits
        if algorithm.sign < 0:
            kept[:, :-1] = 0.0 - kept[:, :-1]
        kept[:, -1] = result.final[tile][: len(kept)]

    def _transitions(self, trail: Trail, first: int, length: int) -> Transitions:
        mdp, move = self.algorithm.mdp, trail.move[:length].T.astype(np.int64, order="C")
        pair, _, next_state, reward, ends = mdp.outcomes
        state, action = np.divmod(pair[move], mdp.n_actions)
        numbers = np.array(self.paths), first + np.arange(length)
        size, value = trail.size[:length].T.copy(), trail.value[:length].T.copy()
        value *= self.algorithm.sign
        seen = state, action, reward[move], next_state[move], ends[move]
        return Transitions._make((*numbers, *seen, size, value))


def follow(
    algorithm: Algorithm,
    *,
    step_size: Any = default_step_size,
    start: ArrayLike | None = None,
    n_steps: int = 100_000,
    n_paths: int = 256,
    seed: int = SEED,
    observers: Iterable[Watcher] = (),
    n_records: int = 201,
    n_threads: int | None = None,
) -> Run:
    """Run an algorithm on independent trajectories. `q_learning` describes the options."""
    n_steps, n_paths = count(n_steps, "n_steps"), count(n_paths, "n_paths", high=MAX_PATHS)
    seed, n_records = count(seed, "seed", low=0), count(n_records, "n_records", low=2)
    threads, shape, chain = thread_count(n_threads), algorithm.shape, algorithm.chain
    size = max(math.prod(shape), chain.n_states)
    require_entries(n_paths * size, f"n_paths={n_paths:,}, with {size:,} entries a path,")
    x, lock = starts(start, shape, n_paths), Lock()
    watchers = [_in_turn(observer, lock) for observer in observers]
    schedule = single_schedule(step_size, n_steps)
    restart = alias_table(chain.restart, np.array([0, chain.n_states]))
    world = World(algorithm.moves, chain.successor.astype(np.uint32), restart, chain.n_states)
    run = empty_run(schedule, n_paths, n_records, x[0].size, with_errors=False)
    visits = np.zeros((n_paths, len(algorithm.moves.start) - 1), dtype=np.int64)
    shared = shared_sizes(schedule) if algorithm.by_visits else None
    common = algorithm, world, schedule, shared, x, run, visits
    width = math.ceil(n_paths / (2 * math.ceil(n_paths / (2 * WIDTH))))  # so that tiles pair off
    tiles = [Walk(*common, seed, range(n_paths)[i : i + width]) for i in range(0, n_paths, width)]
    run_tiles(tiles, watchers, n_paths * n_steps, threads, compiled=True)
    histories = {name: getattr(run, name) for name in ("final", "iterates", "errors")}
    shaped = {name: array.reshape(array.shape[:-1] + shape) for name, array in histories.items()}
    visits = visits.reshape(n_paths, chain.n_states, *shape[1:])
    return replace(run, **shaped, visits=visits, _model=algorithm.contracting_model)


def starts(start: ArrayLike | None, shape: tuple[int, ...], n_paths: int) -> Floats:
    """The first iterate of every path."""
    x = finite_array(0 if start is None else start, "start")
    if x.shape not in ((), shape, (n_paths, *shape)):
        raise ValueError(
            f"start has shape {x.shape}; it must be one number, {shape} or {(n_paths, *shape)}"
        )
    return np.broadcast_to(x, (n_paths, *shape))


def _in_turn(observer: Watcher, lock: Lock) -> Watcher:
    """The observer, called by one thread at a time."""
    if not callable(observer):
        raise TypeError(f"observers must be functions of Transitions, not {observer!r}")

    def call(block: Transitions) -> None:
        with lock:
            observer(block)

    return call
