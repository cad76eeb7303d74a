"""If H is monotone and contracts, the fixed point of T is the best value of any policy."""

import itertools
import math
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, count
from avi_lib.geometry.norms import Norm, max_norm, positive_weights
from avi_lib.geometry.points import batched
from avi_lib.models.abstract import AbstractDP, modulus
from avi_lib.models.solve import RELATIVE_TOLERANCE
from avi_lib.search.rounding import guard_evaluation
from avi_lib.search.slopes import (
    SOLVER_ERROR,
    Criterion,
    Decrease,
    Lipschitz,
    SlopeResult,
    SlopeSearch,
)
from avi_lib.seed import SEED
from avi_lib.theorems.set_contraction import conclude_slope
from avi_lib.verdict import Claim, Theorem, Verdict, conclude

MONOTONE = Claim("monotonicity", "If J ≤ K, then H(x, u, J) ≤ H(x, u, K).")
CONTRACTS = Claim("contraction", "|H(x, u, J) − H(x, u, K)| ≤ α ν(x) ‖J − K‖.")
OPTIMAL = Theorem(
    "Abstract dynamic programming",
    "The fixed point of T is the best value of any policy, and a greedy policy attains it.",
)


EVALUATIONS_PER_SAMPLE = 5
MAX_SWEEPS = 200


def _approach_fixed_point(dp: AbstractDP, nu: Floats) -> Floats:
    """Apply T from 0, for as long as the steps shrink."""
    J, previous = np.zeros(dp.n_states), math.inf
    for _ in range(MAX_SWEEPS):
        TJ = dp(J)
        if not 0 < (step := float(max_norm(TJ - J, nu))) < previous:
            break
        J, previous = TJ, step
    return J


def check_hypotheses(dp: AbstractDP, alpha: float, nu: Floats, n_samples: int) -> list[Verdict]:
    """Search for a decrease of H, and for a steep slope, around the fixed point and around 0."""
    weight, norm = nu[[x for x, _ in dp.pairs]], Norm(math.inf, nu)
    J = _approach_fixed_point(dp, nu)
    gaps = np.abs(dp.q_factors(J) - J[[x for x, _ in dp.pairs]]) / weight
    magnitude = float(norm(J))
    gaps = gaps[gaps > 1e-9 * magnitude]  # what the actions that are not optimal lose
    scale = min(gaps.min(initial=math.inf) / (1 - alpha), magnitude or math.inf)
    scale = 1.0 if scale == math.inf else scale
    error = SOLVER_ERROR * max(
        scale, min(np.median(gaps) / (1 - alpha), 100 * scale) if len(gaps) else 0
    )
    centres, budget = np.array([J, 0 * J]), EVALUATIONS_PER_SAMPLE * n_samples

    @cache  # the two searches start from the same points
    def evaluate(point: bytes) -> Floats:
        scaled: Floats = dp.q_factors(np.frombuffer(point)) / weight
        return scaled

    f = guard_evaluation(
        batched(lambda J: evaluate(J.tobytes()), "H", weight.shape, False), weight.shape
    )

    def search(criterion: Criterion, bound: float) -> SlopeResult:
        return SlopeSearch(f, criterion, centres, scale, budget, error).check_bound(bound)

    decrease, slope = search(Decrease(norm), 0), search(Lipschitz(norm, Norm(math.inf)), alpha)
    return [
        conclude_slope(
            MONOTONE, decrease._replace(slope=max(0.0, decrease.slope)), "steepest fall", 0
        ),
        conclude_slope(CONTRACTS, slope, "steepest slope", alpha),
    ]


def _rivals(dp: AbstractDP, greedy: list[Any], most: int, rng: Generator) -> tuple[list[Any], str]:
    """Every policy, or else random changes to the greedy one, of a few actions or of many."""
    if (total := math.prod(map(len, dp.actions))) <= most:
        return list(itertools.product(*dp.actions)), f"None of the {total} policies does better."
    rivals = [
        [
            own[rng.integers(len(own))] if rng.random() < share else u
            for u, own in zip(greedy, dp.actions, strict=True)
        ]
        for share in np.geomspace(1 / dp.n_states, 1, most)
    ]
    return rivals, f"None of {most} random policies does better."


def check_abstract_dp(
    dp: AbstractDP,
    alpha: float,
    weights: ArrayLike = 1.0,
    *,
    n_samples: int = 400,
    n_policies: int = 32,
    seed: int = SEED,
) -> Verdict:
    """Search for a counterexample to each hypothesis, and test J* against `n_policies` policies.

    Each search evaluates H at about five times `n_samples` vectors.

    The theorem is proved, so if only its conclusion fails, the sample has missed a failure of a
    hypothesis. The verdict is then inconclusive.
    """
    if not isinstance(dp, AbstractDP):
        raise TypeError(f"dp must be an AbstractDP, not {dp!r}")
    alpha, nu = modulus(alpha), positive_weights(weights, dp.n_states)
    rng, most = np.random.default_rng(count(seed, "seed", low=0)), count(n_policies, "n_policies")
    hypotheses = check_hypotheses(dp, alpha, nu, count(n_samples, "n_samples", low=4))
    try:
        optimum = dp.fixed_point(alpha, nu)
        rivals, scope = _rivals(dp, greedy := dp.greedy(optimum), most, rng)
        values = np.array([dp.under(mu).fixed_point(alpha, nu) for mu in [greedy, *rivals]])
    except ValueError as reason:
        return conclude(OPTIMAL, None, "sampled", hypotheses, detail=f"No answer: {reason}.")
    best = values.min(axis=0) if dp.minimize else values.max(axis=0)
    gap = max_norm([best - optimum, values[0] - optimum], nu).max()
    tolerance = 2 * RELATIVE_TOLERANCE * max_norm(values, nu).max()  # that of two fixed points
    findings = {"quantity": "largest gap", "measured": gap, "bound": tolerance}
    return conclude(
        OPTIMAL, bool(gap <= tolerance) or None, "sampled", hypotheses, scope=scope, **findings
    )
