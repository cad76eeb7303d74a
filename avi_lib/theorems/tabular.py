"""The slides' convergence of TD(0) and of Q-learning, with the hypotheses that they need."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from avi_lib.models.bellman import q_factors
from avi_lib.models.chains import action_probabilities, following, uniform
from avi_lib.models.long_run import closed_sets
from avi_lib.models.mdp import MDP, require_mdp
from avi_lib.models.solve import solve
from avi_lib.simulation.record import Run
from avi_lib.simulation.schedule import components
from avi_lib.simulation.settling import explain_short_run
from avi_lib.simulation.step_sizes import as_expression, step_size_of
from avi_lib.simulation.tabular import EXPLORATION, learnt, q_learning, td
from avi_lib.theorems.hypotheses import check_av1
from avi_lib.theorems.series import is_exp_log
from avi_lib.theorems.step_condition import check_av4
from avi_lib.theorems.table_envelope import TableEnvelope
from avi_lib.theorems.trial import read_slack
from avi_lib.verdict import Claim, Theorem, Verdict, conclude

TD = Theorem("Convergence of TD(0)", "Vₙ tends to the policy's values almost surely.")
Q_LEARNING = Theorem("Convergence of Q-learning", "Qₙ tends to Q* almost surely.")
VISITS = Claim("Visits", "Every entry is visited often enough for its own steps to inherit (AV4).")


def check_visits(mdp: MDP, options: Mapping[str, Any]) -> Verdict:
    """Decide from the model's graph whether every entry is visited often enough."""
    chain = following(mdp, uniform(mdp), options.get("exploring_starts", False))
    for closed in closed_sets(chain.graph, np.append(chain.restart, 0)):
        if len(lost := np.setdiff1d(np.flatnonzero(~mdp.terminal), closed)):
            others = f" and {len(lost) - 1} more" * (len(lost) > 1)
            witness = f"a path can miss state {mdp.states[lost[0]]!r}{others} from some time on"
            return conclude(VISITS, False, "exact", witness=witness)
    if options.get("exploration", EXPLORATION) == 0 and learnt(mdp).sum(axis=1).max() > 1:
        return conclude(VISITS, None, "exact", detail="Greedy actions need not try every pair.")
    if options.get("clock") == "global" and not _settles(step_size_of(options)):
        return conclude(VISITS, None, "exact", detail="The steps may be large only between visits.")
    return conclude(VISITS, True, "exact", detail="Every state leads to every other.")


def _settles(step_size: Any) -> bool:
    """Whether the steps are known to be monotone in the end."""
    a = as_expression(components(step_size)[0])
    return a is not None and is_exp_log(a)


def check_table(
    claim: Claim, mdp: MDP, learn: Callable[..., Run], slack: float | None, **options: Any
) -> Verdict:
    """Check the hypotheses on the model, and the envelope on a run of `learn`."""
    slack = read_slack(slack)
    contracts, (_, alpha) = check_av1(require_mdp(mdp))
    try:
        optimum = q_factors(mdp, solve(mdp).values)
    except ValueError:  # there is no Q* to compare with
        if contracts.outcome == "holds":
            raise
        return conclude(claim, None, "exact", [contracts], run=learn(mdp, **options))
    envelope = TableEnvelope(mdp, optimum, options.get("start"))
    run = learn(mdp, **options | {"observers": [envelope, *options.get("observers", ())]})
    allowance, crossing, series = envelope.result(run.steps[-1])
    distance = envelope.distance(run.final).max()
    initial_error = envelope.distance(envelope.start).max()
    slack = max(initial_error, envelope.distance(0).max()) / 4 if slack is None else slack
    reason = explain_short_run((1 - alpha) * envelope.least_time, allowance, slack, initial_error)
    settled = distance <= allowance and not reason
    steps = check_av4(step_size_of(options))
    return conclude(
        claim,
        False if crossing else True if settled else None,
        "pathwise",
        [contracts, steps, check_visits(mdp, options)],
        quantity="largest final error",
        measured=distance,
        bound=allowance,
        detail=reason or "That is the highest final envelope.",
        witness=crossing,
        run=run,
        series=series,
    )


def check_q_learning(mdp: MDP, *, slack: float | None = None, **options: Any) -> Verdict:
    """Run `q_learning` with these `options`, and check the hypotheses and the distance to Q*.

    The claim holds if no entry of any path ever leaves its envelope, and every envelope ends below
    `slack`. By default that is a quarter of the distance to Q* from the start, or from 0 if that is
    larger. A higher envelope is inconclusive. Distances are in the plain max-norm.
    """
    return check_table(Q_LEARNING, mdp, q_learning, slack, **options)


def check_td(
    mdp: MDP, policy: Any = None, *, slack: float | None = None, **options: Any
) -> Verdict:
    """Run `td`, and judge it as `check_q_learning` does, against the policy's values."""
    model = require_mdp(mdp).under(action_probabilities(mdp, policy))
    return check_table(TD, model, td, slack, **options)
