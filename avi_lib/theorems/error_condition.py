"""(AV3): the limsup of the norm of the errors is at most ε.

A built-in rule is judged by its definition. A function is judged by the second half of the run and,
if it keeps no state, by probes far beyond the run.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats
from avi_lib.geometry.piecewise import typed
from avi_lib.search.growth import is_bounded
from avi_lib.simulation.callbacks import takes_step
from avi_lib.simulation.estimators import EstimatorFit
from avi_lib.theorems.probes import LATE_STEPS, TAIL_FACTOR, Probe
from avi_lib.verdict import Claim, Verdict, conclude

AV3 = Claim("(AV3)", "limsup ‖εₙ‖ ≤ ε almost surely.")
AV3_P = Claim("(AV3) in the p-norm", "limsup ‖εₙ‖ ≤ ε almost surely, in the weighted p-norm.")

PIECES = 10  # independent peaks rise through this many with probability 1 / 10!, or 3e-7
PROBE_DRAWS = 400
NORM_ROUNDING = 32 * ROUNDOFF  # relative, of a computed norm


def check_known_errors(claim: Claim, limsup: float, epsilon: float) -> Verdict:
    """Compare the limsup of the errors' norm, which is known up to rounding, with ε."""
    findings: dict[str, Any] = {"quantity": "limsup ‖εₙ‖", "measured": limsup, "bound": epsilon}
    is_close = abs(limsup - epsilon) <= NORM_ROUNDING * epsilon
    if not is_close or limsup == epsilon or typed(limsup, epsilon):
        return conclude(claim, bool(limsup <= epsilon), "exact", **findings)
    return conclude(claim, True, "sampled", scope="The errors equal ε up to rounding.", **findings)


def split_peaks(values: Floats, time: Floats) -> Floats:
    """Return the peaks in PIECES parts of a run's second half. Too short a run has none."""
    late = values[time > time[-1] / 2]
    pieces = np.array_split(late, PIECES) if len(late) >= PIECES else []
    return np.array([piece.max() for piece in pieces])


def _bound_remaining_peak(peaks: Floats) -> float:
    """Return a cautious estimate of the limit of peaks that were taken at LATE_STEPS.

    A fall that halves from one scale to the next is soon over. Any other may go on for long.
    """
    earlier, last = -np.diff(peaks)[-2:]
    return float(peaks[-1] - max(last, 0) * (5 if last < earlier / 2 else 50))


@dataclass(frozen=True, eq=False)
class MeasuredErrors:
    """The errors that a function made in a run.

    Attributes:
        sizes: Their largest norm in each window of ODE time.
        time: The end of each window.
        norm: That norm, of a stack of vectors.
        probe: The function.
    """

    sizes: Floats
    time: Floats
    norm: Callable[[Floats], Floats]
    probe: Probe

    @cached_property
    def rounding(self) -> float:
        """The norm of the rounding error in a difference such as A(TJ) - TJ."""
        run = self.probe.run
        late = np.abs(run.iterates[:, len(run.steps) // 2 :]).max(axis=(0, 1))
        size = np.fmax(late, np.abs(run.final).max(axis=0))
        return float(8 * ROUNDOFF * self.norm(np.nan_to_num(size, posinf=0)))

    @cached_property
    def can_probe(self) -> bool:
        function = self.probe.options.get(self.probe.role)
        is_estimator = isinstance(getattr(function, "fit", function), EstimatorFit)  # slow
        if not callable(function) or is_estimator:
            return False
        return (self.probe.role == "error" or takes_step(function)) and self.probe.is_stateless()

    def _probe_peaks(self, J: Floats, in_tails: bool) -> Floats | None:
        draws = self.probe.draw_late(J, PROBE_DRAWS, in_tails=in_tails) if self.can_probe else None
        return None if draws is None else self.norm(draws).max(axis=1)

    @cached_property
    def late_peaks(self) -> Floats | None:
        """The largest possible errors that the probes find near each of LATE_STEPS."""
        with np.errstate(all="ignore"):
            return self._probe_peaks(self.probe.last_point, in_tails=True)

    @cached_property
    def ignores_iterate(self) -> bool:
        """Whether the probes find the same errors at another J, so that they predict the run's."""
        J = self.probe.last_point
        other = 1.37 * J + (np.abs(J).max() or 1) * np.cos(np.arange(len(J))) / 10
        with np.errstate(all="ignore"):
            peaks = self._probe_peaks(other, in_tails=True)
        late = self.late_peaks
        return peaks is not None and late is not None and np.array_equal(peaks, late)

    def _describe_scope(self, statement: str) -> str:
        probes = f", or in probes up to n = {LATE_STEPS[-1]:.0e}" * (self.late_peaks is not None)
        return f"{statement} in the second half of the {self.probe.run.steps[-1]:,} steps{probes}."

    def _persists_in_run(self, limit: float) -> bool:
        """Return whether the errors exceed `limit` throughout the second half, without falling."""
        if (
            not len(excess := split_peaks(self.sizes, self.time) - limit)
            or self.probe.run.overflowed.any()
        ):
            return False
        falls = -np.diff(excess)
        if (falls > 0).all():  # then they must be about to stop
            return bool(falls[-1] < falls[-2] / 2 and falls[-1] < excess[-1] / 100)
        third, last = excess[: PIECES // 2].max(), excess[PIECES // 2 :].max()
        return bool(min(third, last) > 0 and last >= 0.95 * third)

    def check_limsup(self, claim: Claim, epsilon: float, is_settled: bool) -> Verdict:
        """Compare with ε. Errors that depend on J refute it only if the run `is_settled`."""
        limit = epsilon * (1 + NORM_ROUNDING) + self.rounding
        largest = self.sizes[self.time >= self.time[-1] / 2].max()
        late, met, detail, witness = self.late_peaks, None, "", ""
        is_late_large = late is not None and not late[-1] <= limit
        persists = late is not None and _bound_remaining_peak(late) > limit
        rises = np.diff(split_peaks(self.sizes, self.time))
        if late is None and len(rises):  # then only a steady rise in the run can give a warning
            is_late_large = bool(rises.min() > self.rounding and rises[-1] >= 0.9 * rises[0])
        if largest <= limit and not is_late_large:
            met = True
        elif persists and self.ignores_iterate:
            met = False
            witness = (
                f"near n = {LATE_STEPS[-1]:.0e} the errors can still exceed ε, and do not fall"
            )
        elif (persists or late is None) and is_settled and self._persists_in_run(limit):
            met = False
            witness = "the errors exceed ε throughout the second half of the run, and do not fall"
        elif largest <= limit:
            detail = "The errors may exceed ε at steps beyond the run."
        else:
            detail = "The errors exceed ε, but they may still fall below it."
        return conclude(
            claim,
            met,
            "sampled",
            scope=self._describe_scope("No error above ε"),
            quantity="largest ‖εₙ‖ in the second half of the run",
            measured=largest,
            bound=epsilon,
            detail=detail,
            witness=witness,
        )

    def _explain_growth(self) -> str:
        """Return why the errors may be unbounded, or ""."""
        peaks, is_last = split_peaks(self.sizes, self.time), self.time > 0.75 * self.time[-1]
        if self.probe.run.overflowed.any():
            return "A path overflowed."
        if not len(peaks):
            return "The run has too few steps to show a trend."
        rises, floor = np.diff(peaks), 128 * self.rounding
        is_steady = rises.min() > floor and rises[-1] > rises[0] / 3
        is_rising = peaks[-3:].min() > 1.5 * max(peaks[:3].max(), self.sizes[0]) + floor
        has_jumped = self.sizes[is_last].max() > 2 * self.sizes[~is_last].max(initial=0) + floor
        if is_steady or is_rising or has_jumped:
            digits = 3 if peaks[-1] > 1.01 * peaks[0] else 9
            first, last = (f"{peak:.{digits}g}" for peak in peaks[[0, -1]])
            return f"The errors are still growing: from {first} to {last}."
        if (late := self.late_peaks) is None:
            return ""
        if not is_bounded(late + floor):
            return f"The errors keep growing with n, to {late[-1]:.3g} at n = {LATE_STEPS[-1]:.0e}."
        usual = self._probe_peaks(self.probe.last_point, in_tails=False)
        usual_peak = max(self.sizes.max(), 0 if usual is None else usual[-1])
        has_tails = late[-1] > TAIL_FACTOR / 30 * usual_peak + floor
        return "Rare errors are far larger than those of the run, and may be unbounded." * bool(
            has_tails
        )

    def check_bounded(self) -> Verdict:
        """(AV3) with no ε to test. Growth within the run may stop later, so it refutes nothing."""
        late = self.late_peaks
        if late is not None and is_bounded(late) is False and self.ignores_iterate:
            witness = f"the errors keep growing up to n = {LATE_STEPS[-1]:.0e}"
            return conclude(AV3, False, "sampled", witness=witness)
        reason = self._explain_growth()
        scope = self._describe_scope("No growth of the errors")
        return conclude(AV3, None if reason else True, "sampled", detail=reason, scope=scope)
