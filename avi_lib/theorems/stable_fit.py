"""A fit that stretches by less than 1 / α is safe: AT contracts, to a point near J*."""

import copy
import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats, Ints, count, real_array
from avi_lib.geometry.norms import max_norm
from avi_lib.models.bellman import bellman
from avi_lib.models.mdp import MDP
from avi_lib.models.solve import solve
from avi_lib.seed import SEED, probe_rng
from avi_lib.simulation.callbacks import Function, Step, takes_step
from avi_lib.simulation.linear_fits import Aggregation, LinearFit
from avi_lib.simulation.value_iteration import approximate_value_iteration
from avi_lib.theorems.hypotheses import check_av1
from avi_lib.verdict import Claim, Evidence, Theorem, Verdict, conclude

STABLE_FIT = Theorem(
    "A stable fit", "AT has a fixed point, and it is within ‖AJ* − J*‖/(1 − αL) of J*."
)
SMALL_STRETCH = Claim("αL < 1", "A stretches distances by at most L, and αL < 1.")

MOST_STEPS = 100_000
ROUNDING = 1e-9  # the relative error that a fit in floating point may have
PROBE_COUNT = 48

Operator = Callable[[Floats], Floats]


def as_operator(mdp: MDP, approximation: Function, seed: int) -> Operator:
    """One seeded copy of A, as a function of a vector. Terminal entries stay 0, as in a run."""
    if not callable(approximation) or isinstance(approximation, type):
        raise TypeError(f"approximation must be a function of TJ, not {approximation!r}")
    fit, rng = copy.deepcopy(approximation), np.random.default_rng(count(seed, "seed", low=0))
    with_step = takes_step(fit)

    def A(y: Floats) -> Floats:
        result = fit(y.copy(), Step(0, 0.0, 1.0, y, rng)) if with_step else fit(y.copy())
        values = real_array(result, "the result of approximation")
        if values.shape != y.shape:
            raise ValueError(f"approximation returned shape {values.shape}, not {y.shape}")
        return np.where(mdp.terminal, 0.0, values)

    return A


def looks_linear(A: Operator, J: Floats) -> bool:
    """Whether A respects sums and multiples of J and of random vectors, small and large."""
    rng, size = probe_rng(), max_norm(J) or 1
    scales = np.resize(10.0 ** np.arange(-6, 10, 2), PROBE_COUNT)[:, None]
    offsets = size * scales * rng.normal(size=(PROBE_COUNT, len(J)))
    probes = J, *(offsets + J * (rng.random((PROBE_COUNT, 1)) < 0.5))
    return all(
        max_norm(A(x - 3 * y) - A(x) + 3 * A(y)) <= ROUNDING * (max_norm(x) + max_norm(y))
        for x, y in pairwise(probes)
    )


def stretch(A: Operator, nu: Floats, states: Ints) -> float:
    """L for a linear A: the norm of its matrix, whose columns are taken one at a time."""
    reach = np.zeros_like(nu)
    for s in states:
        reach += np.abs(A(np.where(np.arange(len(nu)) == s, nu, 0)))
    return float(max_norm(reach, nu))


def check_stretch(mdp: MDP, approximation: Function, A: Operator, J: Floats) -> Verdict:
    """A fit that is not built in is first probed for linearity, near J too."""
    (nu, alpha), built_in = check_av1(mdp)[1], isinstance(approximation, LinearFit)
    if not (built_in or looks_linear(A, J)):
        return conclude(SMALL_STRETCH, None, "sampled", detail="A is not linear, so L is unknown.")
    if isinstance(approximation, Aggregation):  # no entry is negative, so ν is stretched the most
        L = float(max_norm(A(nu * ~mdp.terminal), nu))
    else:
        L = stretch(A, nu, np.flatnonzero(~mdp.terminal))
    is_average = isinstance(approximation, Aggregation) and mdp.gamma < 1 and not mdp.terminal.any()
    error = ROUNDING + len(nu) * ROUNDOFF * getattr(approximation, "condition_number", 1) ** 2
    met = True if is_average else None if abs(alpha * L - 1) < error * L else alpha * L < 1
    evidence: Evidence = "exact" if is_average else "certified" if built_in else "sampled"
    scope = f"No departure from linearity found at {PROBE_COUNT} pairs of vectors."
    findings: dict[str, Any] = {"quantity": "αL", "measured": alpha * L, "bound": 1}
    return conclude(SMALL_STRETCH, met, evidence, scope=scope, **findings)


def check_stable_fit(mdp: MDP, approximation: Function, *, seed: int = SEED) -> Verdict:
    """Find how much a linear fit stretches. If AT then contracts, test its fixed point's distance.

    The fixed point is ``verdict.run.final[0]``. Finding L takes one fit for each state, except for
    an `Aggregation`. A fit that is not linear is inconclusive: use `check_fit`.
    """
    av1, (nu, _) = check_av1(mdp)
    A = as_operator(mdp, approximation, seed)
    if av1.outcome != "holds":
        return conclude(STABLE_FIT, None, "sampled", [av1])
    solution = solve(mdp)
    small = check_stretch(mdp, approximation, A, solution.values)
    if small.outcome != "holds":
        return conclude(STABLE_FIT, None, "sampled", [av1, small])

    beta = small.measured
    steps = min(math.ceil(math.log(ROUNDING / 4) / (beta - 1)), MOST_STEPS)
    run = approximate_value_iteration(mdp, approximation=A, step_size=1, n_steps=steps, n_paths=1)
    J, optimum = run.final[0], solution.values
    radius = max_norm(A(optimum) - optimum, nu) / (1 - beta)
    # How far J can be from the fixed point, and what the solver and rounding can add.
    unsettled = max_norm(A(bellman(mdp, J)) - J, nu) / (1 - beta)
    rounding = (2 * solution.error_bound + ROUNDING * max_norm(optimum, nu)) / (1 - beta)
    distance, bound = float(max_norm(J - optimum, nu)), float(radius + unsettled + rounding)
    settled = unsettled <= radius / 100 + rounding
    return conclude(
        STABLE_FIT,
        distance <= bound if settled else None,
        "sampled",
        [av1, small],
        scope=f"The fixed point was found by {steps} steps from 0.",
        quantity="distance of the fixed point from J*",
        measured=distance,
        bound=bound,
        detail=f"αL is {beta:.5g}." if settled else f"{steps} steps did not settle.",
        run=run,
    )
