"""Approximate value iteration, equation (5) of the paper."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, Mask, count, finite_array, flag, require_entries
from avi_lib.models.mdp import MDP
from avi_lib.models.q_operator import QFactors
from avi_lib.seed import SEED
from avi_lib.simulation.callbacks import Function
from avi_lib.simulation.disturbances import ConstantError, Disturbance
from avi_lib.simulation.observers import Block, FunctionObserver, Observer
from avi_lib.simulation.record import MAX_PATHS, Recorder, Run
from avi_lib.simulation.sampling import Sampling
from avi_lib.simulation.schedule import default_step_size, schedule_for
from avi_lib.simulation.threads import simulate, thread_count
from avi_lib.simulation.tiles import Recursion


def approximate_value_iteration(
    mdp: MDP | QFactors | Function,
    *,
    error: Disturbance | Function | ArrayLike | None = None,
    approximation: Function | None = None,
    noise: Disturbance | Sampling | Function | None = None,
    projection: Function | None = None,
    step_size: Any = default_step_size,
    start: ArrayLike | None = None,
    n_steps: int = 100_000,
    n_paths: int = 256,
    seed: int = SEED,
    observers: Iterable[Callable[[Block], object] | Observer] = (),
    n_records: int = 1001,
    vectorized: bool = False,
    n_threads: int | None = None,
) -> Run:
    """Run ``J += a(n) * (TJ - J + error + noise)`` on independent paths.

    Each function below is called as ``f(J)``, or as ``f(J, step)`` if it needs a `Step`, with one
    read-only vector. One compiled by ``numba.njit`` runs compiled. A callable object is copied for
    each path, so it may keep state. Terminal entries stay 0. A path that overflows is flagged in
    the result, and the others go on.

    Args:
        mdp: A model, its `QFactors`, or any operator as a function, which then needs `start`.
        error: A number, a vector, a built-in rule or a function.
        approximation: The paper's A, a function of TJ, instead of `error`. The error is then
            ``A(TJ) - TJ``. With `Sampling`, the sampled values take the place of TJ in both.
        noise: A built-in noise or a function. `Sampling` samples the model's transitions.
        projection: A function that is applied to J after each step, as in the paper's (8).
        step_size: A formula in `n`, a number, or a function of an array of n; or one of those for
            each state. The default is ``(n + 1) ** -0.6``.
        start: J_0: a number, a vector, or one vector for each path. The default is 0.
        n_steps: The number of steps on each path, at most 10¹⁰.
        n_paths: The number of paths, at most 10⁷. Paths times states may be at most 2.5 × 10⁸.
        seed: The same seed and arguments give the same numbers, for any number of threads.
        observers: Functions that are shown every step of every path, a `Block` at a time.
        n_records: How many steps to record, evenly in ODE time. More than `n_steps` records them
            all. The record is capped at 200 MB: it drops paths first, and then steps.
        vectorized: Call the functions with many paths at once, as ``J[state, path]``.
        n_threads: The default is one for each core. Plain Python functions run on one thread.

    Raises:
        CallbackError: One of the functions raised an exception. It names the step and the path.

    Example:
        >>> from avi_lib import examples
        >>> approximate_value_iteration(examples.one_state(0.5), error=1, n_paths=1).final.round(6)
        array([[2.]])
    """
    n_steps, n_paths = count(n_steps, "n_steps"), count(n_paths, "n_paths", high=MAX_PATHS)
    J, terminal = _start(mdp, start, n_paths)
    if not (projection is None or callable(projection)):
        raise TypeError(f"projection must be a function of J, not {projection!r}")
    if isinstance(noise, Sampling) and callable(mdp):
        raise TypeError("noise=Sampling(...) draws from a model, so mdp cannot be a function")
    disturbances = _disturbances(error, approximation, noise, len(terminal))
    rules = {"operator": mdp, **disturbances, "projection": projection}
    threads = thread_count(n_threads)
    seed, n_records, lock = count(seed, "seed", low=0), count(n_records, "n_records", low=2), Lock()
    if not isinstance(observers, Iterable):
        raise TypeError(f"observers must be a list of functions, not {observers!r}")
    watching = [o if isinstance(o, Observer) else FunctionObserver(o, lock) for o in observers]
    schedule = schedule_for(step_size, n_steps, len(terminal))
    for observer in watching:
        observer.begin(schedule)
    recorder = Recorder(schedule, n_paths, n_records)
    problem = Recursion(
        rules, schedule, J, np.flatnonzero(terminal), seed, flag(vectorized, "vectorized")
    )
    simulate(problem, [recorder, *watching], threads)
    model = mdp.mdp if isinstance(mdp, QFactors) else mdp
    return replace(recorder.run, _model=model if isinstance(model, MDP) else None)


def _start(
    mdp: MDP | QFactors | Function, start: ArrayLike | None, n_paths: int
) -> tuple[Floats, Mask]:
    """J_0 by path and state, and the flags of the terminal states."""
    if not (isinstance(mdp, MDP | QFactors) or callable(mdp)):
        raise TypeError(
            f"the operator, mdp, must be an MDP or a function J -> TJ, not {type(mdp).__name__}"
        )
    if callable(mdp) and start is None:
        raise ValueError("start is needed when the operator is a function, to fix the length of J")
    J = finite_array(0 if start is None else start, "start")
    terminal = np.zeros(J.shape[-1:] or 1, dtype=bool) if callable(mdp) else mdp.terminal
    S = len(terminal)
    require_entries(n_paths * S, f"n_paths={n_paths:,}, with {S:,} states,")
    if J.shape not in ((), (S,), (n_paths, S)) or not S:
        raise ValueError(
            f"start has shape {J.shape}; with {S} states and n_paths={n_paths} "
            f"it must be one number, {(S,)} or {(n_paths, S)}"
        )
    return np.broadcast_to(np.where(terminal, 0.0, J), (n_paths, S)), terminal


def as_error(error: Any) -> Disturbance | Function | None:
    """An `error` argument, with a bare number or vector read as a constant error."""
    is_rule = error is None or callable(error) or isinstance(error, Disturbance)
    return error if is_rule else ConstantError(error)


def _disturbances(error: Any, approximation: Any, noise: Any, n_states: int) -> dict[str, Any]:
    if error is not None and approximation is not None:
        raise ValueError("pass error or approximation, not both: A sets the error to A(TJ) - TJ")
    if not (approximation is None or callable(approximation)):
        raise TypeError(f"approximation must be a function of TJ, not {approximation!r}")
    if not (noise is None or callable(noise) or isinstance(noise, Disturbance | Sampling)):
        raise TypeError(f"noise must be a function or, say, GaussianNoise(0.1), not {noise!r}")
    first = (
        {"error": as_error(error)} if approximation is None else {"approximation": approximation}
    )
    rules = first | {"noise": noise}
    for role, rule in rules.items():
        if isinstance(rule, type):
            raise TypeError(f"{role} is the class {rule.__name__}; call it to make an instance")
        if isinstance(rule, Disturbance) and len(rule.reach) not in (1, n_states):
            raise ValueError(f"{role} has {len(rule.reach)} entries, but J has {n_states}")
    return rules
