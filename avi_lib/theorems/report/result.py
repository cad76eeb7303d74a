"""What `report` returns."""

from dataclasses import dataclass
from typing import Any

lazy from matplotlib.figure import Figure

from avi_lib.arrays import Floats
from avi_lib.models.solve import Solution
from avi_lib.simulation.record import Run
from avi_lib.theorems.measured_errors import FitVerdict
from avi_lib.theorems.report import page, wording
from avi_lib.theorems.report.motion import Motion
from avi_lib.verdict import Verdict


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `report` returns. Print it, or let a notebook display it.

    Sizes are in the max-norm with the `weights` of (AV1), or with weights 1 if that fails.

    Attributes:
        hypotheses: A verdict for each of (AV1) to (AV5), by label.
        epsilon: The largest error in the `window`.
        window: The first and last step of the second half of the run, in ODE time.
        guaranteed: Whether ε is proved, and so is every other hypothesis that the bounds need.
        distance: The final distance to J*, on the farthest path.
        distance_bound: ε / (1 - α), with the proved ε if there is one. None if no bound follows.
        loss: The loss of the policy that is greedy for the end of that path. It is infinite if
            that policy never ends and has no finite value, and NaN if it could not be evaluated.
        loss_bound: 2αε / (1 - α)², or None.
        value_range: The largest entry of J* less the smallest, each over its weight.
        motion: ``"settles"``, ``"keeps moving"``, ``"diverges"`` or ``"too early to tell"``.
        steps_needed: The first n at which (1 - α) t reaches 10. It is infinite if that is beyond
            1e300, and NaN if it is unknown.
        step_size: The step sizes that were used.
        verdict: What `check_fit` says of this run, with the envelope tested at every step.
        run: The run.
        solution: J* and an optimal policy.
        weights: The weights of the norm.
    """

    hypotheses: dict[str, Verdict]
    epsilon: float
    window: tuple[int, int]
    guaranteed: bool
    distance: float
    distance_bound: float | None
    loss: float
    loss_bound: float | None
    value_range: float
    motion: Motion
    steps_needed: float
    step_size: Any
    verdict: FitVerdict
    run: Run
    solution: Solution
    weights: Floats
    _grounds: wording.Grounds

    @property
    def bound_label(self) -> str:
        kind = "guaranteed" if self.guaranteed else "conditional"
        return "bound" if self.distance_bound is None else f"{kind} bound"

    def plot(self) -> Figure:
        """Draw the distance to J*, the errors, and the state that moves most."""
        from avi_lib.report_plot import draw

        return draw(self, self._grounds.restless)

    def __repr__(self) -> str:
        return page.as_text(wording.write(self, self._grounds))

    def _repr_html_(self) -> str:
        return page.as_html(wording.write(self, self._grounds))
