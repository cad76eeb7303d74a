"""The one call: run AVI on a user's model, and set what the theory promises beside what it did."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import count
from avi_lib.models.mdp import MDP, require_mdp
from avi_lib.models.solve import Solution, solve
from avi_lib.seed import SEED
from avi_lib.simulation.disturbances import SwitchingError
from avi_lib.simulation.schedule import Schedule
from avi_lib.simulation.settling import SETTLING_TIME
from avi_lib.simulation.value_iteration import approximate_value_iteration
from avi_lib.theorems.envelope import Envelope
from avi_lib.theorems.hypotheses import check_av1
from avi_lib.theorems.measured_errors import FitVerdict, judge_fit, trivial_bound
from avi_lib.theorems.report import defaults, promise
from avi_lib.theorems.report.horizon import steps_to_reach
from avi_lib.theorems.report.motion import (
    UNDECIDED,
    Finding,
    Swings,
    find_motion,
    measure_stillness,
)
from avi_lib.theorems.report.result import Report
from avi_lib.theorems.report.wording import Grounds
from avi_lib.theorems.trial import Trial, error_radius, watch
from avi_lib.verdict import Verdict

MOST_ENTRIES = 10_000_000  # paths times states: the observers keep about 20 numbers for each


def report(
    mdp: MDP,
    approximation: Any = None,
    *,
    features: ArrayLike | None = None,
    error: Any = None,
    noise: Any = None,
    step_size: Any = None,
    start: ArrayLike | None = None,
    n_steps: int | None = None,
    n_paths: int = 1,
    seed: int = SEED,
) -> Report:
    """Say whether Theorem 2 covers this iteration, what it promises, and what one run does.

    The model is solved exactly for comparison, so it must be one that `solve` accepts.

    Args:
        mdp: The model.
        approximation: A function of TJ; or an array of features, one row a state, for a fit by
            least squares; or a scikit-learn regressor. Those two fits leave out terminal states.
        features: The inputs of the regressor, one row a state. Alone, they mean least squares.
        error: Instead of an approximation, as in `approximate_value_iteration`.
        noise: As there.
        step_size: One schedule for all states. The default is ``(1 + n / m) ** -0.6``, with m just
            large enough for the run to show its limit, if it can.
        start: J_0. The default is 0.
        n_steps: The default is at most 100,000, 10,000 with a Python function, and 1000 with an
            estimator. It is less for a large model, and 40 for an ensemble or a network.
        n_paths: The number of paths. Paths times states may be at most 10,000,000.
        seed: For the noise, and for a regressor.

    Example:
        >>> from avi_lib import examples
        >>> result = report(examples.forest(gamma=0.9), error=0.1)
        >>> result.guaranteed, round(result.distance_bound, 6), result.motion
        (True, 1.0, 'settles')
    """
    if require_mdp(mdp).terminal.all():
        raise ValueError("every state of mdp is terminal, so there is nothing to iterate")
    if (n_paths := count(n_paths, "n_paths")) * mdp.n_states > MOST_ENTRIES:
        raise ValueError(f"n_paths times the number of states may be at most {MOST_ENTRIES:,}")
    if step_size is not None and (np.iterable(step_size) or _by_state(step_size, mdp.n_states)):
        raise ValueError("step_size must be one schedule for all states, as in (AV4)")
    n_steps = None if n_steps is None else count(n_steps, "n_steps")
    fit = defaults.as_approximation(mdp, approximation, features)
    options: dict[str, Any] = {"approximation": fit, "error": error, "noise": noise, "start": start}
    options |= {"n_paths": n_paths, "seed": seed}
    approximate_value_iteration(mdp, n_steps=1, **options)  # refuses bad options before long work

    (av1, certificate), solution = check_av1(mdp), solve(mdp)
    n_steps = n_steps or defaults.affordable_steps(mdp, options)
    if step_size is None:
        step_size = defaults.brisk_steps(certificate.modulus, n_steps)
    swings = Swings(mdp.n_states, n_paths)
    options |= {"n_steps": n_steps, "step_size": step_size, "observers": [swings]}
    options["approximation"] = defaults.guarded(fit, solution.values)
    trial = watch(mdp, av1, certificate, Envelope(solution, certificate), options)
    with np.errstate(over="ignore", invalid="ignore"):
        verdict = judge_fit(trial, trivial_bound(mdp, certificate))
        return _assess(trial, swings, solution, verdict)


def _by_state(step_size: Any, n_states: int) -> bool:
    return next(Schedule(step_size, 1, n_states).blocks(1)).size.ndim > 1


def _obstacle(needed: list[Verdict], av3: Verdict, motion: Finding, overflowed: bool) -> str:
    """Why no bound follows, or nothing."""
    if failed := [each.claim.label for each in (*needed, av3) if each.outcome == "refuted"]:
        return f"{' and '.join(sorted(failed))} fail{'s' * (len(failed) == 1)}"
    if overflowed:
        return "the values did not stay finite"
    if av3.evidence != "exact" and (av3.outcome != "holds" or motion.motion == "diverges"):
        return "the run shows no level that the errors stay below"
    return ""


def _switches(trial: Trial) -> bool:
    """Whether the errors are known to take turns for ever, so that the run cannot converge."""
    rule, free = trial.error, ~trial.mdp.terminal
    return isinstance(rule, SwitchingError) and bool((np.ptp(rule.values, axis=0) * free).any())


def _assess(trial: Trial, swings: Swings, solution: Solution, verdict: FitVerdict) -> Report:
    alpha, nu, run = trial.alpha, trial.weights, trial.run
    av1, _, av3, av4, av5 = verdicts = promise.hypotheses(verdict)
    spared = av4.outcome != "holds" and promise.spares_av4(trial)
    needed = [av1, av5] if spared else [av1, av4, av5]
    unproved = [v.claim.label for v in needed if (v.outcome, v.evidence) != ("holds", "exact")]
    guaranteed = not unproved and (av3.outcome, av3.evidence) == ("holds", "exact")
    stability = promise.stability(trial, solution, av4, unproved)

    bounded, shrinking = guaranteed or stability.modulus < 1, promise.steps_shrink(trial)
    motion = find_motion(
        trial, swings, bounded=bounded, modulus=stability.modulus, shrinking=shrinking
    )
    if motion.motion == "settles" and _switches(trial):
        motion = Finding(UNDECIDED, "It looks still, but its errors will go on switching.")

    radius = loss_bound = None
    overflowed = bool(run.overflowed.any())
    epsilon = math.inf if overflowed and callable(trial.error) else verdict.epsilon
    if not (obstacle := _obstacle(needed, av3, motion, overflowed)):
        radius = error_radius(epsilon if av3.measured is None else av3.measured, alpha)
        loss_bound = 2 * alpha * radius / (1 - alpha)
    gaps = np.nan_to_num(np.abs(run.final - solution.values) / nu, nan=np.inf)
    path, farthest = map(int, np.unravel_index(gaps.argmax(), gaps.shape))
    moves = np.nan_to_num(swings.swing(0, 4)[:, : len(run.iterates)] / nu[:, None], nan=np.inf)
    state, mover = map(int, np.unravel_index(moves.argmax(), moves.shape))
    moving = moves.max() > measure_stillness(trial).max()
    step_size, n_steps = trial.options["step_size"], int(run.steps[-1])
    schedule = Schedule(step_size, n_steps, len(nu))
    return Report(
        hypotheses={each.claim.label: each for each in verdicts},
        epsilon=epsilon,
        window=(int(steps_to_reach(trial.time(0.5), step_size, schedule)), n_steps),
        guaranteed=guaranteed and not obstacle,
        distance=trial.final_distance,
        distance_bound=radius,
        loss=promise.greedy_loss(solution, run.final[path], nu),
        loss_bound=loss_bound,
        value_range=float(np.ptp(solution.values / nu)),
        motion=motion.motion,
        steps_needed=(
            steps_to_reach(SETTLING_TIME / (1 - alpha), step_size, schedule)
            if alpha < 1
            else math.nan
        ),
        step_size=step_size,
        verdict=verdict,
        run=run,
        solution=solution,
        weights=nu,
        _grounds=Grounds(
            alpha,
            obstacle,
            unproved,
            spared,
            stability,
            promise.worst_loss(solution, nu) if loss_bound else math.nan,
            trial.final_envelope,
            farthest,
            (state, mover) if moving else (farthest, 0),
            motion.reason,
        ),
    )
