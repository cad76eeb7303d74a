"""One run of approximate value iteration, watched by the envelope. Several checks start here."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from avi_lib.arrays import Floats, number
from avi_lib.geometry.norms import max_norm
from avi_lib.models.contraction import Contraction
from avi_lib.models.mdp import MDP
from avi_lib.models.q_operator import QFactors
from avi_lib.models.solve import solve
from avi_lib.simulation.record import Run
from avi_lib.simulation.settling import explain_short_run
from avi_lib.simulation.step_sizes import step_size_of
from avi_lib.simulation.value_iteration import approximate_value_iteration, as_error
from avi_lib.theorems.envelope import SERIES, Envelope
from avi_lib.theorems.error_condition import AV3, MeasuredErrors, check_known_errors
from avi_lib.theorems.hypotheses import check_av1
from avi_lib.theorems.noise_condition import NoiseCondition
from avi_lib.theorems.probes import Probe
from avi_lib.theorems.step_condition import check_av4
from avi_lib.verdict import Claim, Verdict, conclude


def error_radius(epsilon: float, alpha: float) -> float:
    """How far from J* errors of size ε can keep the iterates: ε / (1 - α)."""
    epsilon, alpha = number(epsilon, "epsilon", low=0), number(alpha, "alpha", 0, 1)
    return epsilon / (1 - alpha) if alpha < 1 else math.inf


def read_slack(slack: float | None) -> float | None:
    """The largest allowance that a caller accepts, or None for the check's own default."""
    return None if slack is None else number(slack, "slack", low=0)


@dataclass(frozen=True, eq=False)
class Trial:
    """A run, with what the envelope saw. Distances are in the norm of (AV1), over all paths."""

    mdp: MDP | QFactors
    options: dict[str, Any]
    av1: Verdict
    weights: Floats
    alpha: float
    run: Run
    series: dict[str, Floats]  # peaks by window of ODE time; "time" is where each window ends
    final_distance: float
    final_envelope: float
    steady: float  # how much of it errors of size 1 would build up, with no noise and from J*
    crossing: str  # the first path to leave its envelope, or nothing
    noise_condition: NoiseCondition

    @property
    def error(self) -> Any:
        """The run's approximation operator, or else its error rule."""
        return self.options.get("approximation") or as_error(self.options.get("error"))

    @property
    def time_constants(self) -> float:
        return float((1 - self.alpha) * self.run.times[-1])

    @cached_property
    def measured_errors(self) -> MeasuredErrors:
        norm = partial(max_norm, weights=self.weights)
        role = "error" if self.options.get("approximation") is None else "approximation"
        probe = Probe(self.mdp, self.options, self.run, role)
        return MeasuredErrors(self.series["error"], self.series["time"], norm, probe)

    @property
    def error_limsup(self) -> float:
        """The limsup of the norm of a built-in error."""
        sizes = 0 * self.weights if self.error is None else self.error.reach / self.weights
        return float(sizes[~self.mdp.terminal].max(initial=0))

    @cached_property
    def av4(self) -> Verdict:
        return check_av4(step_size_of(self.options))

    @cached_property
    def av5(self) -> Verdict:
        return self.noise_condition.check(self.run)

    def check_av3(self, epsilon: float) -> Verdict:
        if not callable(self.error):
            return check_known_errors(AV3, self.error_limsup, epsilon)
        is_settled = not explain_short_run(self.time_constants)
        return self.measured_errors.check_limsup(AV3, epsilon, is_settled)

    def hypotheses(self, epsilon: float) -> list[Verdict]:
        """(AV1), (AV3), (AV4) and (AV5). (AV2) follows from (AV1)."""
        return [self.av1, self.check_av3(number(epsilon, "epsilon", low=0)), self.av4, self.av5]

    def _window(self, share: float) -> int:
        """The window that holds this share of the way through the run, in ODE time."""
        return int(np.searchsorted(self.series["time"], share * self.series["time"][-1]))

    def time(self, share: float) -> float:
        """When that window starts."""
        return float(np.append(0, self.series["time"])[self._window(share)])

    def peak(self, name: str, since: float) -> float:
        """The largest value of a series, from the start of that window on."""
        return float(self.series[name][self._window(since) :].max())

    def allowance(self, epsilon: float) -> float:
        """The part of the final envelope that errors of size ε do not explain."""
        excess = self.final_envelope - epsilon * self.steady
        return math.inf if math.isnan(excess) else max(excess, 0.0)

    def check_distance(
        self, claim: Claim, epsilon: float, slack: float, hypotheses: Iterable[Verdict]
    ) -> Verdict:
        """Whether the paths keep to their envelopes, and end as near as errors of size ε allow."""
        radius, allowance = error_radius(epsilon, self.alpha), self.allowance(epsilon)
        return self.conclude(
            claim,
            hypotheses,
            met=self.final_distance <= radius + allowance,
            doubt=self.doubt(allowance, slack),
            detail=f"That is the radius {radius:.5g}, plus {allowance:.2g} for a finite run.",
            quantity="largest final distance",
            measured=self.final_distance,
            bound=radius + allowance,
        )

    def conclude(
        self,
        claim: Claim,
        hypotheses: Iterable[Verdict],
        *,
        met: bool,
        doubt: str,
        detail: str,
        **findings: Any,
    ) -> Verdict:
        """A path that leaves its envelope fails the claim. Otherwise a doubt leaves it open."""
        result = False if self.crossing else None if doubt else met
        findings |= {"run": self.run, "series": self.series, "witness": self.crossing}
        return conclude(claim, result, "pathwise", hypotheses, detail=doubt or detail, **findings)

    def doubt(self, allowance: float, slack: float) -> str:
        """Why the run says too little about its limit, or nothing."""
        for i in np.flatnonzero(self.run.overflowed)[:1]:
            return f"Path {i} is not finite at n = {self.run.overflow_step[i]}."
        return explain_short_run(self.time_constants, allowance, slack)


def run_trial(mdp: MDP, **options: Any) -> Trial:
    """Pass the options to `approximate_value_iteration`, and watch every step."""
    av1, certificate = check_av1(mdp)
    return watch(mdp, av1, certificate, Envelope(solve(mdp), certificate), options)


def watch(
    mdp: MDP | QFactors,
    av1: Verdict,
    certificate: Contraction,
    envelope: Envelope,
    options: dict[str, Any],
) -> Trial:
    """A trial with an envelope of the caller's own, in the norm of the certificate."""
    if options.get("projection") is not None:
        raise ValueError("this check is about recursion (5), which has no projection")
    noise_condition = NoiseCondition(mdp, options)
    options["observers"] = [envelope, noise_condition, *options.get("observers", ())]
    run = approximate_value_iteration(mdp, **options)
    distance, bound, crossed = envelope.by_path()
    by_overflow = run.overflowed & (crossed >= run.overflow_step)
    crossed[by_overflow] = -1  # the floats failed, not the claim
    crossings = [
        f"path {i} leaves its envelope at n = {crossed[i]}"
        for i in np.flatnonzero(crossed >= 0)[:1]
    ]
    series = dict(zip(SERIES, envelope.peaks, strict=True)) | {"time": envelope.times[1:]}
    if run.overflowed.any():  # a maximum skips NaN
        for name in ("distance", "residual"):
            series[name][envelope.steps[1:] >= run.overflow_step[run.overflowed].min()] = np.inf
    final = float(np.where(run.overflowed, np.inf, distance).max())
    last = final, float(bound.max()), float(envelope.tiles[0].steady[0])
    return Trial(
        mdp, options, av1, *certificate, run, series, *last, "".join(crossings), noise_condition
    )
