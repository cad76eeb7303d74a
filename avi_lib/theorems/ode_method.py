"""The slides' ODE approach, corrected: a linear recursion under a Markov chain tends to -A⁻¹b."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import expm

from avi_lib.arrays import Floats
from avi_lib.geometry.matrices import certify_hurwitz, decide_hurwitz, to_matrix
from avi_lib.geometry.norms import p_norm
from avi_lib.models.mdp import MDP
from avi_lib.simulation.linear import linear_stochastic_approximation, linear_td
from avi_lib.simulation.record import Run
from avi_lib.simulation.settling import explain_short_run
from avi_lib.simulation.step_sizes import step_size_of
from avi_lib.simulation.walks import starts
from avi_lib.theorems.mean_field import MatrixTerms, MeanField, mean_field, td_mean_field
from avi_lib.theorems.step_condition import check_av4
from avi_lib.theorems.trial import read_slack
from avi_lib.verdict import Claim, Theorem, Verdict, conclude

ODE_METHOD = Theorem(
    "The ODE approach, corrected",
    "If A is Hurwitz and the means mix from every start, then wₙ → −A⁻¹b almost surely.",
)
LINEAR_TD = Theorem(
    "Linear TD(0), corrected",
    "If A is Hurwitz and the chain mixes, then wₙ tends to the TD fixed point.",
)
HURWITZ = Claim("Stability", "Every eigenvalue of A has a negative real part.")
MIXING = Claim("Mixing", "From every start, the means of A(Yₙ) and b(Yₙ) tend to A and b.")

MAX_EXACT_WORK = 2_000_000  # products of fractions, to find the rank of the features
RISK = 1e-6  # that some path leaves the allowance, if the iterates were normal
LEFT_OF_START = 1e-3


def _has_dependent_columns(X: Floats) -> bool | None:
    """Decide it in fractions, unless X is too large."""
    if X.size * X.shape[1] > MAX_EXACT_WORK:
        return X.shape[1] > len(X) or None
    exact = to_matrix(X).to_DM()
    return bool((exact.transpose() * exact).rank() < X.shape[1])


def check_hurwitz(field: MeanField) -> Verdict:
    """Inconclusive if rounding could change the sign of an eigenvalue's real part."""
    terms, A = field.terms, field.A
    if field.features is not None and field.is_redundant and _has_dependent_columns(field.features):
        witness = "the features are linearly dependent on the recurrent states, so A is singular"
        if certify_hurwitz(A, field.accuracy * terms.bound_entries()[0]) is None:
            return conclude(HURWITZ, False, "exact", witness=witness)
    if isinstance(terms, MatrixTerms) and not np.ptp(terms.matrices[field.recurrent], axis=0).any():
        met, is_exact = decide_hurwitz(terms.matrices[field.recurrent[0]])
    else:
        met, is_exact = certify_hurwitz(A, field.accuracy * terms.bound_entries()[0]), False
    abscissa = np.linalg.eigvals(A).real.max()
    detail = f"The largest real part is {abscissa:.5g}." * bool(
        (abscissa < 0) == met or met is None
    )
    if met:
        is_definite = np.linalg.eigvalsh(A + A.T).max() < 0
        detail += f" A is {'' if is_definite else 'not '}negative definite."
    return conclude(HURWITZ, met, "exact" if is_exact else "certified", detail=detail.strip())


def _list_phase_gaps(field: MeanField) -> Iterator[tuple[str, float, float]]:
    """For A and b in each phase: the name, the mean's distance from it, and that as a share of the
    size of the entries.
    """
    for each in field.classes:
        for phase in each.phases():
            distribution = np.zeros(len(field.d))
            distribution[each.states] = phase
            means = field.means(distribution), (field.A, field.b), field.terms.bound_entries()
            for name, mean, limit, size in zip("Ab", *means, strict=True):
                gap = np.abs(mean - limit)
                yield name, float(np.linalg.norm(gap)), float((gap / (size + 1e-300)).max())


def check_mixing(field: MeanField) -> Verdict:
    """A finite chain settles geometrically into its phases, so their means must be A and b."""
    gaps = list(_list_phase_gaps(field))
    name, gap, share = max(gaps, key=lambda each: each[2])
    is_ergodic = len(gaps) == 2  # one class, with one phase
    if not is_ergodic and share > 1000 * field.accuracy:
        witness = f"the mean of {name}(Yₙ) keeps returning to a distance {gap:.3g} from {name}"
        return conclude(MIXING, False, "certified", witness=witness)
    if not is_ergodic and share > field.accuracy:
        return conclude(MIXING, None, "certified", detail="The phases of the chain almost agree.")
    constants = field.mixing()
    detail = "The means are within {:.3g} × {:.6g}ⁿ.".format(*constants) if constants else ""
    scope = f"The phases of the chain agree to a relative {field.accuracy:.1g}."
    return conclude(MIXING, True, "exact" if is_ergodic else "sampled", detail=detail, scope=scope)


def normal_radius(covariance: Floats, n_paths: int) -> float:
    """A norm that any of so many centred normal vectors exceeds with probability at most RISK."""
    tail = 2 * np.linalg.norm(covariance, 2) * np.log(n_paths / RISK)
    return float(np.sqrt(max(np.trace(covariance), 0)) + np.sqrt(tail))


def doubt(field: MeanField, run: Run, distance: float, allowance: float, slack: float) -> str:
    """Why the run says too little about its limit, or nothing."""
    remaining = np.linalg.norm(np.nan_to_num(expm(run.times[-1] * field.A), nan=1e300), 2)
    if reason := explain_short_run(max(-np.log(max(remaining, 1e-300)), 0), allowance, slack):
        return reason
    return "" if distance <= allowance else "The normal approximation does not fit this run."


def check_limit(
    claim: Claim, field: MeanField, simulate: Callable[..., Run], slack: Any, **options: Any
) -> Verdict:
    """Check the hypotheses on the model, and the distance to -A⁻¹b on a run."""
    slack = read_slack(slack)
    run, stable, mixing = simulate(**options), check_hurwitz(field), check_mixing(field)
    hypotheses = check_av4(step_size_of(options)), stable, mixing
    if not stable.outcome == mixing.outcome == "holds":
        return conclude(claim, None, "sampled", hypotheses, run=run)
    try:
        limit = field.fixed_point
    except ValueError:
        return conclude(claim, None, "sampled", hypotheses, detail="A is nearly singular.", run=run)
    covariances = np.nan_to_num(field.covariances(run.steps, run.times))
    first = starts(options.get("start"), limit.shape, len(run.final))
    scale = max(p_norm(first - limit).max(), p_norm(limit).max())
    distance = np.inf if run.overflowed.any() else p_norm(run.final - limit).max()
    allowance = normal_radius(covariances[-1], len(run.final)) + LEFT_OF_START * scale
    reason = doubt(field, run, distance, allowance, scale / 4 if slack is None else slack)
    return conclude(
        claim,
        None if reason else True,
        "sampled",
        hypotheses,
        scope=f"All {len(run.final)} paths of {run.steps[-1]:,} steps end within the allowance.",
        quantity="largest final ‖wₙ − w*‖",
        measured=distance,
        bound=allowance,
        detail=reason,
        run=run,
        series={"spread": np.sqrt(np.einsum("kii->k", covariances).clip(min=0))},
    )


def check_ode_method(
    P: Any,
    A: ArrayLike,
    b: ArrayLike,
    *,
    initial: Any = None,
    slack: float | None = None,
    **options: Any,
) -> Verdict:
    """Run `linear_stochastic_approximation`, and check the hypotheses and the limit.

    The claim holds if every path ends within an allowance of -A⁻¹b. That is the radius which normal
    iterates would leave once in a million runs, plus a thousandth of the scale: the larger of the
    limit's norm and the distance from the start. An allowance above `slack`, by default a quarter
    of the scale, is inconclusive. So is a path outside it, which cannot refute a limit.
    """
    simulate = partial(linear_stochastic_approximation, P, A, b, initial=initial)
    return check_limit(ODE_METHOD, mean_field(P, A, b, initial=initial), simulate, slack, **options)


def check_linear_td(
    mdp: MDP,
    features: ArrayLike,
    policy: Any = None,
    behavior: Any = None,
    *,
    exploring_starts: bool = False,
    slack: float | None = None,
    **options: Any,
) -> Verdict:
    """Run `linear_td`, on or off policy, and judge it as `check_ode_method` does."""
    problem = mdp, features, policy, behavior
    field = td_mean_field(*problem, exploring_starts=exploring_starts)
    simulate = partial(linear_td, *problem, exploring_starts=exploring_starts)
    return check_limit(LINEAR_TD, field, simulate, slack, **options)
