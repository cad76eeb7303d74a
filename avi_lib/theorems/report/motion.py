"""Whether a run settles, keeps moving or diverges.

A *swing* is how far apart the highest and lowest values of a state are, in a window of time.
Windows are equal in ODE time, so that small steps cannot pass for rest. Every step is seen, so
that a cycle cannot hide between two records.
"""

from typing import Literal, NamedTuple

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats
from avi_lib.simulation.observers import Observer
from avi_lib.simulation.recursion import Tape
from avi_lib.simulation.schedule import Schedule
from avi_lib.simulation.settling import explain_short_run
from avi_lib.theorems.error_condition import split_peaks
from avi_lib.theorems.trial import Trial

Motion = Literal["settles", "keeps moving", "diverges", "too early to tell"]
UNDECIDED: Motion = "too early to tell"
GRAVITY: tuple[Motion, ...] = "settles", UNDECIDED, "keeps moving", "diverges"

STILL = 1e-11  # a swing this small beside the range of the values is put down to rounding
DEVIATIONS = 10  # the standard deviations that the swing of a jitter may span


class Finding(NamedTuple):
    motion: Motion
    reason: str


class Swings(Observer):
    """Keeps the extremes of each state in the last four eighths of a run, and how rough it is."""

    def __init__(self, n_states: int, n_paths: int) -> None:
        self.low = np.full((4, n_states, n_paths), np.inf)
        self.high = -self.low
        self.roughness, self.velocity = np.zeros((2, n_states, n_paths))

    def begin(self, schedule: Schedule) -> None:
        self.edges = schedule.evenly_spaced(9)[0][4:]

    def observe(self, tape: Tape, paths: range) -> None:
        tile, edges = slice(paths.start, paths.stop), (self.edges - tape.first).clip(0, len(tape.a))
        for window in np.flatnonzero(np.diff(edges)):
            first, stop = edges[window : window + 2]
            J, where = tape.J[first : stop + 1], (window, slice(None), tile)
            self.low[where] = np.minimum(self.low[where], J.min(axis=0))
            self.high[where] = np.maximum(self.high[where], J.max(axis=0))
            if window >= 2:
                k = slice(first if window == 3 else stop - 1, stop)
                velocity = tape.TJ[k] - tape.J[k] + tape.error[k] + tape.noise[k]
                if window == 3:
                    jumps = np.diff(velocity, axis=0, prepend=self.velocity[None, :, tile])
                    self.roughness[:, tile] += np.tensordot(tape.size[k], jumps**2 / 2, 1)
                self.velocity[:, tile] = velocity[-1]

    def swing(self, first: int, stop: int) -> Floats:
        """Over these windows together, by state and path."""
        return np.asarray(self.high[first:stop].max(axis=0) - self.low[first:stop].min(axis=0))

    def jitter(self, rate: float) -> Floats:
        """The swing that randomness explains, in a direction that forgets at this rate.

        Independent pushes of variance σ² give a variance of aσ² / (2 rate). Half the mean squared
        jump of the velocity estimates σ², whether the pushes are noise or errors.
        """
        return np.asarray(DEVIATIONS * np.sqrt(self.roughness / np.diff(self.edges)[3] / 2 / rate))


def measure_stillness(trial: Trial) -> Floats:
    """Return, by path, the largest swing that rounding explains. An offset adds only its own."""
    J = np.nan_to_num(trial.run.final / trial.weights, posinf=0, neginf=0)
    extent = np.ptp(J, axis=1) + np.nan_to_num(trial.peak("error", since=0.5), posinf=0)
    stillness: Floats = STILL * extent + 16 * ROUNDOFF * np.abs(J).max(axis=1)
    return stillness


def _loses_errors(trial: Trial, epsilon: float) -> bool:
    """Return whether errors of size epsilon, times the step size, are nearly lost in rounding J."""
    J = trial.run.final / trial.weights
    is_fit = trial.options.get("approximation") is not None
    negligible = max(2 * is_fit * trial.measured_errors.rounding, 1e-9 * np.ptp(J))
    move = epsilon * trial.peak("step size", since=0.9)
    return bool(epsilon > negligible and move < 200 * ROUNDOFF * np.abs(J).max())


def _runaway(trial: Trial, long_enough: bool) -> str:
    """How the distance to J* grows, if it shows no sign of levelling off."""
    distance = trial.series["distance"]
    peaks = split_peaks(distance, trial.series["time"])
    if not len(peaks) or peaks[-1] <= 1.5 * distance[: len(distance) // 2].max():
        return ""
    rises = np.diff(peaks)
    steady = rises.min() > 0 and rises[-1] >= 0.95 * rises[0]
    explosive = peaks[-1] > (100 if long_enough else 1e6) * peaks[0] > 0 and rises[-1] > 0
    if not (explosive or (steady and long_enough)):
        return ""
    return (
        f"In the second half of the run the distance to J* grows from {peaks[0]:.3g} to "
        f"{peaks[-1]:.3g}, and is not slowing down."
    )


def _path(
    eighths: Floats, spans: Floats, still: float, jitter: float, epsilon: float, shrinking: bool
) -> Finding:
    """Judge one path by its swings in four eighths, and in two quarters and their union."""
    third, last, half = spans
    moves = f"It moves by {last:.3g} in the last quarter of the run"
    if last <= still:
        return Finding("settles", "In the last quarter of the run it is still, up to rounding.")
    if (eighths[1:] <= eighths[:-1] / 2).all() and eighths[-1] <= epsilon / 100:
        return Finding("settles", f"{moves}, and its movement is dying out geometrically.")
    if last <= jitter and shrinking:
        rough = f"{moves}, which jitter from step to step can explain."
        if half <= epsilon / 4:
            return Finding("settles", f"{rough} A smaller cycle would be hidden.")
        return Finding(UNDECIDED, f"{rough} That could hide a cycle: run on to smaller steps.")
    alike = min(third, last) >= (0.5 if last <= jitter else 0.8) * max(third, last)
    both = f"{moves}, and by {third:.3g} in the quarter before"
    if alike and half <= 1.4 * max(third, last):
        return Finding("keeps moving", f"{both}, over much the same ground.")
    return Finding(UNDECIDED, f"{both}. It has neither stopped nor repeated itself: run longer.")


def find_motion(
    trial: Trial, swings: Swings, *, bounded: bool, modulus: float, shrinking: bool
) -> Finding:
    """What the run does, or the gravest thing that any of its paths does.

    Args:
        trial: The run.
        swings: Its observer.
        bounded: Whether the theory proves that the iterates are bounded.
        modulus: That of a contraction whose fixed point they provably approach, or else 1.
        shrinking: Whether the step sizes tend to 0.
    """
    run, nu, time = trial.run, trial.weights[:, None], trial.run.times[-1]
    if run.overflowed.any():
        first = run.overflow_step[run.overflowed].min()
        cause = "the values overflowed, or a function returned NaN"
        hint = " Steps above 1 can do that." * (trial.peak("step size", since=0) > 1)
        return Finding("diverges", f"At step {first:,} {cause}.{hint}")
    long_enough = not explain_short_run(trial.time_constants if trial.alpha < 1 else time)
    if not bounded and (growth := _runaway(trial, long_enough)):
        return Finding("diverges", growth)
    if not long_enough or len(swings.edges) < 5:
        return Finding(
            UNDECIDED, "The run is too short. It may look still only because it is slow."
        )

    windows = (0, 1), (1, 2), (2, 3), (3, 4), (0, 2), (2, 4), (0, 4)
    spans = np.array([(swings.swing(*window) / nu).max(axis=0) for window in windows]).T
    if not explain_short_run((1 - modulus) * time) and trial.peak("step size", since=0.25) <= 1:
        moves = f"It moves by {spans[:, 5].max():.3g} in the last quarter of the run."
        return Finding("settles", f"The theory proves that it converges. {moves}")
    if (run.iterates == run.iterates[:, :1]).all() and not spans.any():
        return Finding(UNDECIDED, "It starts at a fixed point, which may repel. Try another start.")
    still = measure_stillness(trial)
    jitter = (swings.jitter(1 - trial.alpha if trial.alpha < 1 else 4 / time) / nu).max(axis=0)
    epsilon = trial.peak("error", since=0.5)
    paths = zip(spans[:, :4], spans[:, 4:], still, jitter, strict=True)
    findings = [_path(*path, epsilon, shrinking) for path in paths]
    gravest = max(findings, key=lambda finding: GRAVITY.index(finding.motion))
    if gravest.motion == "settles" and _loses_errors(trial, epsilon):
        return Finding(UNDECIDED, "The values are so large that rounding could hide a cycle.")
    return gravest
