"""Running all the tiles: threads, the progress bar and Ctrl-C."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import cache
from typing import Any, Protocol

import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from avi_lib.arrays import Mask, count
from avi_lib.compiled import CORES
from avi_lib.simulation.observers import Observer
from avi_lib.simulation.recursion import advance
from avi_lib.simulation.tiles import Recursion, Tile, split

PROGRESS_DELAY = 2.0  # seconds before the bar appears

_libraries = cache(ThreadpoolController)


class Runnable(Protocol):
    """Some paths that advance together."""

    done: int  # steps so far, over all of them

    def run(self, observers: Sequence[Any], halt: Mask, report: Callable[[], None] = ...) -> None:
        """Advance to the end, unless `halt` is set."""


def thread_count(n_threads: int | None) -> int:
    """An `n_threads` argument. The default is one for each core."""
    return CORES if n_threads is None else count(n_threads, "n_threads")


def open_progress_bar(total: int) -> Any:
    """Return a bar that shows only in a terminal or a notebook, where it can be redrawn."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    is_terminal = getattr(sys.stderr, "isatty", bool)()
    options = {} if is_notebook or is_terminal else {"disable": True}  # else TQDM_DISABLE decides
    return tqdm(
        total=total, unit=" steps", unit_scale=True, delay=PROGRESS_DELAY, leave=False, **options
    )


def simulate(problem: Recursion, observers: Sequence[Observer], n_threads: int) -> None:
    """Run the recursion on every path."""
    n_paths, n_states = problem.start.shape
    shares, compiled = split(n_paths, n_states, problem.vectorized), problem.loop is not advance
    spare_thread = compiled and 2 * len(shares) <= n_threads
    tiles = [Tile(problem, paths, spare_thread) for paths in shares]
    run_tiles(tiles, observers, n_paths * problem.schedule.n_steps, n_threads, compiled)


def run_tiles(
    tiles: Sequence[Runnable], observers: Sequence[Any], total: int, n_threads: int, compiled: bool
) -> None:
    """Take `total` steps in all. An exception or Ctrl-C stops every tile at its next step."""
    halt = np.zeros(1, dtype=bool)
    with (
        _libraries().limit(limits=1, user_api="blas"),  # its threads could change the last bit
        open_progress_bar(total) as bar,
    ):

        def report() -> None:
            bar.update(sum(tile.done for tile in tiles) - bar.n)

        if not compiled:  # Python holds one lock, so threads would only slow it down
            for tile in tiles:
                tile.run(observers, halt, report)
            return
        tiles[0].run(observers, ~halt)  # takes no step, but compiles where Ctrl-C can stop it
        pool = ThreadPoolExecutor(n_threads)
        try:
            waiting = {pool.submit(tile.run, observers, halt) for tile in tiles}
            while waiting:
                finished, waiting = wait(waiting, timeout=0.1, return_when=FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                report()
        finally:
            halt[0] = True
            pool.shutdown(cancel_futures=True)
