"""Under (AV4) and (AV5), and while the iterates are bounded, Σ a(n) M_{n+1} converges."""

from typing import Any

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats, positive
from avi_lib.models.mdp import MDP
from avi_lib.simulation.callbacks import Function
from avi_lib.simulation.recursion import Tape
from avi_lib.simulation.schedule import Schedule
from avi_lib.simulation.step_sizes import step_size_of
from avi_lib.simulation.value_iteration import approximate_value_iteration
from avi_lib.theorems.noise_condition import NoiseCondition
from avi_lib.theorems.peaks import Peaks, length
from avi_lib.theorems.step_condition import check_av4
from avi_lib.verdict import Claim, Theorem, Verdict, conclude

NOISE_SUM = Theorem("The noise sum converges", "Σ a(n) Mₙ₊₁ converges almost surely.")
BOUNDED = Claim("Bounded iterates", "‖xₙ‖ never exceeds the given radius.")

FALSE_ALARM = 1e-6
LATE_SHARE = 0.1  # if the second half of the steps adds more to the variation, the run is too short


class NoiseSum(Peaks):
    """Follows how far the sum moves in the second half of the steps, and Σ a(n)² |M|²."""

    def __init__(self, radius: float) -> None:
        self.radius = radius * (1 + 64 * ROUNDOFF)
        self.totals: dict[tuple[str, int], Floats] = {}

    def begin(self, schedule: Schedule) -> None:
        super().begin(schedule)
        self.half = schedule.n_steps // 2

    def _running(self, name: str, paths: range, terms: Floats) -> Floats:
        sums: Floats = self.totals.get((name, paths.start), 0) + terms.cumsum(axis=0)
        self.totals[name, paths.start] = sums[-1].copy()
        return sums

    def measure(self, tape: Tape, paths: range) -> dict[str, Floats]:
        kicks = tape.a[..., None] * tape.noise
        late = kicks * (tape.first + np.arange(len(kicks)) >= self.half)[:, None, None]
        size = length(tape.J)
        return {
            "outside": np.fmax(size[:-1], size[1:]).clip(max=2 * self.radius) - self.radius,
            "move": length(self._running("move", paths, late)),
            "variation": self._running("variation", paths, length(kicks) ** 2),
            "late variation": self._running("late variation", paths, length(late) ** 2),
        }


def check_noise_sum(operator: MDP | Function, radius: float, **options: Any) -> Verdict:
    """Run `approximate_value_iteration` with these `options`, and see the noise sum settle.

    The iterates must stay within `radius` of 0, in the Euclidean norm. Let Q be the mean over the
    paths of Σ a(n)² ‖M‖² in the second half of the steps. By Kolmogorov's inequality, the sum then
    moves by more than 2√Q with probability at most 1/4. The check counts the paths where it does.
    """
    from scipy.stats import binom  # slow to import

    watch = NoiseSum(positive(radius, "radius"))
    noise = NoiseCondition(operator, options)
    options["observers"] = [watch, noise, *options.get("observers", ())]
    run = approximate_value_iteration(operator, **options)
    hypotheses = [
        check_av4(step_size_of(options)),
        noise.check(run),
        watch.check(BOUNDED, "outside"),
    ]
    Q, whole = (watch[name].max(axis=0).mean() for name in ("late variation", "variation"))
    reach, n_paths = 2 * np.sqrt(max(Q, 0)), len(run.final)
    moved = int((watch["move"].max(axis=0) > reach).sum())
    allowed = int(binom.isf(FALSE_ALARM, n_paths, 1 / 4))
    telling = allowed < n_paths and LATE_SHARE * whole >= Q and not run.overflowed.any()
    return conclude(
        NOISE_SUM,
        moved <= allowed if telling else None,
        "sampled",
        hypotheses,
        scope=f"No excess movement in {n_paths} paths of {run.steps[-1]:,} steps.",
        quantity=f"paths, of {n_paths}, on which it moves over {reach:.2g} in the second half",
        measured=moved,
        bound=allowed,
        detail="" if telling else "The run has too few paths, or too few steps.",
        run=run,
    )
