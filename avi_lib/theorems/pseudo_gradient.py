"""Convergence with a pseudo-gradient: v += a(n) g, where g points downhill on average."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy.optimize import least_squares

from avi_lib.arrays import Floats, positive
from avi_lib.simulation.settling import explain_short_run
from avi_lib.simulation.value_iteration import approximate_value_iteration
from avi_lib.theorems.descent import Constants, Descent
from avi_lib.theorems.landscape import Landscape
from avi_lib.verdict import Theorem, Verdict, conclude

VALUES = Theorem("Pseudo-gradient, result 1", "f(vₙ) converges almost surely.")
GRADIENTS = Theorem("Pseudo-gradient, result 2", "∇f(vₙ) → 0 almost surely.")
LIMIT_POINTS = Theorem(
    "Pseudo-gradient, result 3", "Almost surely, every limit point is stationary."
)

SOLVED = 1e-6  # a point counts as stationary if its gradient is this share of L times the tolerance


class Conclusions(NamedTuple):
    """The three verdicts of `check_pseudo_gradient`. They share one run."""

    values: Verdict
    gradients: Verdict
    limit_points: Verdict


def _to_stationary(
    landscape: Landscape, v: Floats, L: float, tolerance: float, reach: float
) -> float:
    """The distance from v to a stationary point, or infinity if none is found within `reach`.

    The limit stops a root finder that only runs down an endless slope.
    """
    if not np.isfinite(slope := np.linalg.norm(landscape.gradient(v))):
        return np.inf
    unit = max(slope / L, 1e9 * np.spacing(np.abs(v).max()), 1e-300)
    root = least_squares(
        lambda u: landscape.gradient(v + unit * u) / (L * unit),
        0 * v,
        method="lm",
        max_nfev=50 * (len(v) + 1),
    )
    distance, residual = unit * np.linalg.norm(root.x), unit * np.linalg.norm(root.fun)
    is_solved = residual <= SOLVED * tolerance + 64 * np.spacing(np.abs(v).max())
    return float(distance) if is_solved and distance <= reach else np.inf


def check_pseudo_gradient(
    f: sympy.Expr,
    variables: Sequence[sympy.Symbol],
    direction: Sequence[sympy.Expr] | None = None,
    *,
    L: float,
    c: float,
    K1: float,
    K2: float,
    tolerance: float,
    **options: Any,
) -> Conclusions:
    """Run ``v += a(n) * (direction + noise)``, and check five assumptions and three results.

    `f` is a formula in the `variables`. So is each entry of `direction`, the mean of g, which may
    also contain `n`. By default it is -∇f. `L` is the Lipschitz constant of ∇f, and `c`, `K1` and
    `K2` are the constants of assumptions 3 and 4. The `options` go to
    `approximate_value_iteration`, and must include `start`. A result holds if its measure is within
    `tolerance` on every path. Otherwise it is inconclusive, since a longer run might get there.
    """
    landscape, tolerance = Landscape(f, variables, direction), positive(tolerance, "tolerance")
    watch = Descent(landscape, Constants.checked(L, c, K1, K2))
    options = watch.options(options)
    run = approximate_value_iteration(landscape.operator, **options)
    with np.errstate(all="ignore"):
        hypotheses = watch.hypotheses(run, tolerance)
        reach = 2 * np.abs(np.nan_to_num(run.final - watch.start)).max() + 100 * tolerance
        ends = [_to_stationary(landscape, v, L, tolerance, reach) for v in run.final]
        first, last = np.linalg.norm(landscape.gradient(watch.start)), watch.late("gradient").max()
    reason = explain_short_run(c * L * run.times[-1], allowance=last, initial_error=first)
    scope = f"Within the tolerance at the end of {len(run.final)} paths of {run.steps[-1]:,} steps."
    measures = {
        VALUES: ("range of f(vₙ) in the last quarter", watch.late("f") + watch.late("-f")),
        GRADIENTS: ("largest ‖∇f(vₙ)‖ in the last quarter", watch.late("gradient")),
        LIMIT_POINTS: ("distance from the last iterate to a stationary point", np.array(ends)),
    }
    verdicts = []
    for claim, (quantity, by_path) in measures.items():
        worst = float(np.where(run.overflowed | ~np.isfinite(by_path), np.inf, by_path).max())
        found: dict[str, Any] = {
            "quantity": quantity,
            "measured": worst,
            "bound": tolerance,
            "run": run,
        }
        met = (worst <= tolerance and not reason) or None
        verdicts.append(
            conclude(claim, met, "sampled", hypotheses, scope=scope, detail=reason, **found)
        )
    return Conclusions(*verdicts)
