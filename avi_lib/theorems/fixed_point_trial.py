"""One run of (24), with the envelopes that the corrected Theorem 5 sets at every step.

Each envelope is built from the averaged noise W and the recursion `next_bound`, as for Theorem 2.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import ROUNDOFF, Floats, per_state
from avi_lib.geometry.maps import SetValuedMap, require_map
from avi_lib.geometry.norms import Norm, require_norm
from avi_lib.geometry.points import as_points
from avi_lib.models.abstract import modulus
from avi_lib.simulation.fixed_point import fixed_point_iteration, is_nearest
from avi_lib.simulation.observers import Block
from avi_lib.simulation.set_valued import as_operator
from avi_lib.simulation.settling import explain_short_run
from avi_lib.simulation.step_sizes import step_size_of
from avi_lib.theorems import envelope
from avi_lib.theorems.noise_condition import NoiseCondition
from avi_lib.theorems.set_contraction import (
    ACCURACY,
    approach_fixed_point,
    check_set_contraction,
    reach,
)
from avi_lib.theorems.step_condition import check_av4
from avi_lib.verdict import Claim, Verdict, conclude

next_bound = inspect.unwrap(envelope.next_bound)  # uncompiled, so that it takes arrays


class Bound(NamedTuple):
    """measure(x_n) <= b_n + margin |W_n|, where b follows `next_bound` with this push."""

    measure: Callable[[Floats], Floats]
    push: Callable[[Floats, Floats], Floats]  # of |W_n| and a(n)
    margin: float
    head_start: float = 1.0  # b_0 is this times measure(x_0)


@dataclass
class Watch:
    """An observer that holds every path to a `Bound`. Its series are by step, over all paths."""

    bound: Bound
    alpha: float
    norm: Norm
    floor: float  # how far off a measurement can be, apart from the rounding of x
    tiles: dict[int, tuple[Floats, Floats]] = field(default_factory=dict)  # the latest W and b
    peaks: dict[int, Floats] = field(default_factory=dict)  # by the block's first step
    crossing: str = ""

    def measure(self, X: Floats) -> Floats:
        values, live = np.full(X.shape[:-1], np.inf), np.isfinite(X).all(axis=-1)
        if live.any():
            values[live] = self.bound.measure(X[live])
        return values

    def rounding(self, a: Floats) -> Floats:
        """The relative error that builds up when each step of size a rounds x."""
        error: Floats = 8 * ROUNDOFF * (1 + 1 / ((1 - self.alpha) * a.clip(min=1e-6)))
        return error

    def __call__(self, block: Block) -> None:
        tile, a, x = block.paths[0], block.size[:, 0], block.J[:, 0]
        W, b = self.tiles.get(tile) or (0 * x, self.bound.head_start * self.measure(x))
        averaged = [W]
        for k in range(len(a)):
            averaged.append(W := W + a[k] * (block.noise[:, k] - W))
        w = self.norm(averaged)
        push = self.bound.push(w[:-1], a[:, None])
        bounds = [b := next_bound(b, a[k], self.alpha, push[k]) for k in range(len(a))]
        self.tiles[tile] = W, b
        measured, limit = self.measure(block.J_next).T, bounds + self.bound.margin * w[1:]
        limit += (
            self.floor + ACCURACY * limit + self.rounding(a[:, None]) * self.norm(block.J_next).T
        )
        for k, i in np.argwhere((measured > limit) & np.isfinite(measured))[:1]:
            place = f"path {block.paths[i]} leaves its envelope at n = {block.n[k] + 1}"
            self.crossing = self.crossing or place
        peaks = np.stack([block.t + a, measured.max(axis=1), limit.max(axis=1)])
        self.peaks[block.n[0]] = np.maximum(peaks, self.peaks.get(block.n[0], peaks))


class FixedPointTrial:
    """The checked arguments of a run of (24). `reach` is r(z) at the centre z."""

    def __init__(
        self,
        T: SetValuedMap,
        alpha: float,
        norm: Norm,
        start: ArrayLike,
        selection: Any,
        centre: ArrayLike | None,
        options: dict[str, Any],
    ) -> None:
        self.T, self.alpha = require_map(T, "T"), modulus(alpha)
        self.norm, self.start = require_norm(norm, T.dim), as_points(start, T.dim, "start")
        self.selection, self.nearest, self.options = selection, is_nearest(selection), options
        for name in ("error", "approximation", "projection"):
            if options.get(name) is not None:
                raise ValueError(f"this check is about recursion (24), which has no {name}")
        first = self.start.reshape(-1, T.dim)[0]
        fixed_point = approach_fixed_point(T, first, norm)
        self.centre = fixed_point if centre is None else per_state(centre, T.dim, "centre")
        self.contracts = check_set_contraction(T, self.alpha, norm, np.array([fixed_point, first]))
        self.reach = reach(T, self.centre, norm)

    def judge(
        self, claim: Claim, quantity: str, bound: Bound, limit: float, slack: float, *more: Verdict
    ) -> Verdict:
        """Run (24). The claim is that the measure ends below `limit`, given `more` hypotheses."""
        floor = ACCURACY * self.reach + 100 * ROUNDOFF * self.norm(self.start).max()
        watch = Watch(bound, self.alpha, self.norm, floor)
        operator = as_operator(
            self.T.minus_identity(), self.norm if self.nearest else self.selection
        )
        noise = NoiseCondition(operator, self.options | {"vectorized": True})
        options = self.options | {"observers": [watch, noise, *self.options.get("observers", ())]}
        run = fixed_point_iteration(self.T, self.start, self.selection, norm=self.norm, **options)
        time, measured, highest = np.hstack([watch.peaks[n] for n in sorted(watch.peaks)])
        allowance = max(highest[-1] - limit, 0)
        hypotheses = [
            self.contracts,
            check_av4(step_size_of(self.options)),
            noise.check(run),
            *more,
        ]
        reason = explain_short_run((1 - self.alpha) * time[-1], allowance, slack)
        if run.overflowed.any():
            reason = f"Path {run.overflowed.argmax()} overflows."
        return conclude(
            claim,
            False if watch.crossing else None if reason else True,
            "pathwise",
            hypotheses,
            quantity=quantity,
            measured=measured[-1],
            bound=limit + allowance,
            detail=reason or f"That is {limit:.5g}, plus {allowance:.2g} for a finite run.",
            witness=watch.crossing,
            run=run,
            series={"time": time, "measured": measured, "envelope": highest},
        )
