"""What a run keeps: a thinned history of some paths, and the end of all of them."""

import math
from dataclasses import dataclass

import numpy as np

from avi_lib.arrays import Floats, Ints, Mask
from avi_lib.compiled import kernel
from avi_lib.models.contraction import ImproperPolicyError, contraction
from avi_lib.models.iteration import PrecisionError
from avi_lib.models.mdp import MDP
from avi_lib.simulation.observers import Observer
from avi_lib.simulation.recursion import Tape
from avi_lib.simulation.schedule import Schedule
from avi_lib.simulation.settling import explain_short_run

RECORD_BYTES = 200_000_000
MAX_PATHS = 10**7
MAX_CERTIFIED_STATES = 10_000  # at gamma = 1, printing a run finds the modulus up to this size


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What `approximate_value_iteration` and the learning algorithms return.

    Printing it says so if the run is too short to have forgotten its start.

    Q-learning has [state, action] in place of [state], and linear methods have [weight].

    Attributes:
        final: The last iterate of every path, indexed [path, state].
        iterates: The recorded iterates of the first paths, indexed [path, record, state].
        errors: The errors at the same steps, except the last, where none is drawn. They are 0
            for the learning algorithms.
        steps: The number n of each recorded step, from 0 to ``n_steps``.
        times: The ODE time of each recorded step.
        overflow_step: For every path, the first n at which J_n is not finite, or -1.
        visits: For a learning algorithm, how often each path left each state, or each pair in
            Q-learning. Otherwise None.
    """

    final: Floats
    iterates: Floats
    errors: Floats
    steps: Ints
    times: Floats
    overflow_step: Ints
    visits: Ints | None = None
    _model: MDP | None = None

    @property
    def overflowed(self) -> Mask:
        """Which paths reached infinity or NaN."""
        return self.overflow_step >= 0

    def _describe_initial_error(self) -> str:
        """Return a line on how much of the initial error can remain, unless that is negligible."""
        mdp = self._model
        if mdp is None or (mdp.gamma == 1 and mdp.n_states > MAX_CERTIFIED_STATES):
            return ""
        try:
            alpha = contraction(mdp).modulus
        except ImproperPolicyError, PrecisionError:
            return ""
        time_constants = (1 - alpha) * self.times[-1]
        if not explain_short_run(time_constants):
            return ""
        percentage = float(f"{100 * math.exp(-time_constants):.2g}")
        return (
            f"\nAbout {percentage:g}% of the initial error can remain: "
            f"(1 − α)t is only {time_constants:.3g}. Use more steps, or larger ones."
        )

    def __repr__(self) -> str:
        n_paths, *shape = self.final.shape
        size = f"states={shape[0]}" if self.visits is None else f"shape={tuple(shape)}"
        return (
            f"Run(paths={n_paths}, {size}, steps={self.steps[-1]}, "
            f"time={self.times[-1]:.4g}, overflowed={self.overflowed.sum()})"
            f"{self._describe_initial_error()}"
        )


def empty_run(
    schedule: Schedule, n_paths: int, n_records: int, size: int, with_errors: bool
) -> Run:
    """Room for iterates with `size` entries. To fit RECORD_BYTES it drops paths, and then steps."""
    room, width = RECORD_BYTES // 8, size * (1 + with_errors)  # each step also takes its n and t
    steps, times = schedule.evenly_spaced(max(2, min(n_records, room // (width + 2))))
    kept = min(n_paths, max(1, (room // len(steps) - 2) // width))
    iterates, shape = np.empty((kept, len(steps), size)), (kept, len(steps) - 1, size)
    errors = np.empty(shape) if with_errors else np.broadcast_to(0.0, shape)
    return Run(np.empty((n_paths, size)), iterates, errors, steps, times, np.full(n_paths, -1))


@kernel(allocates=False)
def _keep(history: Floats, steps: Ints, record: Floats, first: int) -> None:
    """Copy some steps of history[step, state, path] to record[path, first:, state]."""
    for j, k in enumerate(steps):
        now = history[k]
        for i in range(len(record)):
            kept = record[i, first + j]
            for s in range(len(kept)):
                kept[s] = now[s, i]


class Recorder(Observer):
    """Fills in a `Run` from the tapes of the recursion."""

    def __init__(self, schedule: Schedule, n_paths: int, n_records: int) -> None:
        self.run = empty_run(schedule, n_paths, n_records, schedule.n_states, with_errors=True)

    def observe(self, tape: Tape, paths: range) -> None:
        run, stop, tile = self.run, tape.first + len(tape.a), slice(paths.start, paths.stop)
        kept = len(run.iterates[tile])
        low, high = run.steps.searchsorted((tape.first, stop))
        if kept and low < high:
            k = run.steps[low:high] - tape.first
            _keep(tape.J, k, run.iterates[tile], low)
            _keep(tape.error, k, run.errors[tile], low)
        if stop == run.steps[-1]:
            run.final[tile] = tape.J[-1].T
            run.iterates[tile, -1] = run.final[tile][:kept]
        if not np.isfinite(tape.J[-1]).all():  # an entry that is not finite never recovers
            lost, flags = ~np.isfinite(tape.J).min(axis=1), run.overflow_step[tile]
            new = lost[-1] & (flags < 0)
            flags[new] = tape.first + lost.argmax(axis=0)[new]
