"""Running the loop on one tile of paths, block after block."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, pairwise
from typing import Any

import numpy as np
from numba.extending import is_jitted

from avi_lib.arrays import Floats, Ints, Mask, aligned_zeros
from avi_lib.models.mdp import MDP
from avi_lib.models.q_operator import QFactors
from avi_lib.simulation import recursion
from avi_lib.simulation.callbacks import CallbackError, CompiledPart, PythonPart, over_paths
from avi_lib.simulation.disturbances import Disturbance
from avi_lib.simulation.observers import Observer
from avi_lib.simulation.parts import Drawn, bellman_part
from avi_lib.simulation.recursion import Part, Tape
from avi_lib.simulation.sampling import Sampling, Simulator, sampling_part, simulator
from avi_lib.simulation.schedule import Schedule

WIDTH = 128  # paths in a tile, about
STEP_ENTRIES = 2**21  # entries of one step of a tile, about
BLOCK_ENTRIES = 2**18  # entries of one history on a tape, about
BLOCK_STEPS = 2**14  # at most, so that a narrow tape stays in the cache
BLOCK_CALLS = 2**10  # calls of a Python function in a block, about


@dataclass(frozen=True)
class Recursion:
    """The checked arguments of a run."""

    rules: dict[str, Any]  # by role: operator; error or approximation; noise; projection
    schedule: Schedule
    start: Floats  # by path and state
    terminal: Ints
    seed: int
    vectorized: bool

    def interpreted(self, rule: Any) -> bool:
        return callable(rule) and (self.vectorized or not is_jitted(rule))

    @cached_property
    def simulator(self) -> Simulator:
        """The tables of a `Sampling` noise, which all tiles share."""
        return simulator(self.rules["operator"], self.rules["noise"])

    @property
    def loop(self) -> recursion.Loop:
        if any(map(self.interpreted, self.rules.values())):
            return recursion.advance
        if any(map(callable, self.rules.values())):
            return recursion.advance_uncached
        return recursion.advance_built_in


def split(n_paths: int, n_states: int, vectorized: bool = False) -> list[range]:
    """The paths of each tile. The machine has no say in this, so it cannot change the numbers."""
    width = max(1, min(n_paths if vectorized else WIDTH, STEP_ENTRIES // n_states))
    group = 1 if vectorized else 2  # a Python function gains from few calls, and not from threads
    n_tiles = min(n_paths, group * -(-n_paths // (group * width)))
    unit = 8 if min(width, n_paths // n_tiles) >= 16 else 1  # whole cache lines
    starts = [n_paths * i // n_tiles // unit * unit for i in range(n_tiles)]
    return [range(*ends) for ends in pairwise([*starts, n_paths])]


class Tile:
    """Some paths of a run, with their own random numbers and their own copies of its parts."""

    def __init__(self, problem: Recursion, paths: range, spare_thread: bool = False) -> None:
        self.problem, self.paths, self.spare_thread, self.done = problem, paths, spare_thread, 0
        self.seeds = np.random.SeedSequence((problem.seed, paths.start)).spawn(len(problem.rules))

    def _part(self, role: str, rng: np.random.Generator) -> Part:
        problem, rule = self.problem, self.problem.rules[role]
        if isinstance(rule, MDP | QFactors):
            return bellman_part(rule, len(self.paths))
        if isinstance(rule, Sampling):
            return sampling_part(problem.rules["operator"], problem.simulator, len(self.paths), rng)
        if not callable(rule):
            return Drawn(rule is not None and rule.grows)
        is_sampled = isinstance(problem.rules["noise"], Sampling)
        if problem.interpreted(rule):
            S = problem.schedule.n_states
            return PythonPart(rule, role, S, self.paths, rng, problem.vectorized, is_sampled)
        return CompiledPart(over_paths(rule, role, is_sampled), rng, np.full(2, -1))

    def _advance(self, parts: Sequence[Part], tape: Tape, halt: Mask) -> None:
        try:
            self.problem.loop(parts[0], parts[1], parts[2], parts[3], tape, halt)
        except Exception as cause:
            for role, part in zip(self.problem.rules, parts, strict=True):
                if isinstance(part, CompiledPart) and part.place[0] >= 0:
                    place = f"step {part.place[0]} of path {self.paths[part.place[1]]}"
                    raise CallbackError(
                        f"the {role} function, at {place}, raised {cause!r}"
                    ) from cause
            raise

    def _tapes(self, rngs: Sequence[np.random.Generator], n_rooms: int) -> Iterator[Tape]:
        """Every block, with its disturbances drawn. The tapes take turns in `n_rooms` buffers."""
        problem, width, S = self.problem, len(self.paths), self.problem.schedule.n_states
        length = min(BLOCK_STEPS, BLOCK_ENTRIES // (S * width))
        if problem.loop is recursion.advance:
            length = min(length, BLOCK_CALLS // (1 if problem.vectorized else width))
        length = max(1, min(length, problem.schedule.n_steps))
        J, rooms = aligned_zeros(length + 1, S, width), aligned_zeros(n_rooms, 3, length, S, width)
        for (first, size, t), terms in zip(problem.schedule.blocks(length), cycle(rooms)):
            k = len(size)
            for rule, rng, term in zip(problem.rules.values(), rngs, terms, strict=False):
                if isinstance(rule, Disturbance) and (rule.varies or first == 0):
                    rule.draw(t[:-1], rng, term[:k])
            if first == 0:
                rooms[1:] = terms
            a = np.broadcast_to(size.reshape(k, -1), (k, S))
            TJ, error, noise = terms[:, :k]
            yield Tape(first, size, a, t, J[: k + 1], TJ, error, noise, problem.terminal)

    def run(
        self, observers: Sequence[Observer], halt: Mask, report: Callable[[], None] = lambda: None
    ) -> None:
        """Advance the paths to the end, and `report` after each block."""
        problem, paths = self.problem, self.paths
        rngs = [np.random.Generator(np.random.SFC64(seed)) for seed in self.seeds]
        parts = [self._part(role, rng) for role, rng in zip(problem.rules, rngs, strict=True)]
        overlaps = self.spare_thread and not halt[0]
        tapes = _one_ahead(self._tapes(rngs, 2)) if overlaps else self._tapes(rngs, 1)
        J = problem.start[paths.start : paths.stop].T
        for tape in tapes:
            tape.J[0] = J
            with np.errstate(over="ignore", invalid="ignore"):
                self._advance(parts, tape, halt)
                if halt[0]:
                    return
                for observer in observers:
                    observer.observe(tape, paths)
            J, self.done = tape.J[-1], (tape.first + len(tape.a)) * len(paths)
            report()


def _one_ahead(tapes: Iterator[Tape]) -> Iterator[Tape]:
    """The same tapes. Another thread makes each while the one before it is in use."""
    with ThreadPoolExecutor(1) as pool:
        tape = next(tapes, None)
        while tape is not None:
            following = pool.submit(next, tapes, None)
            yield tape
            tape = following.result()
