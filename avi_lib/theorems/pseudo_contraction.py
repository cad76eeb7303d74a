"""Convergence with a pseudo-contraction, for steps that may differ by component."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy
from numpy.typing import ArrayLike

from avi_lib.arrays import ROUNDOFF, Floats, number, per_state, positive
from avi_lib.compiled import kernel
from avi_lib.geometry.norms import Norm, positive_weights
from avi_lib.geometry.points import batched
from avi_lib.models.mdp import MDP
from avi_lib.search.cloud import Cloud
from avi_lib.search.rounding import guard_evaluation
from avi_lib.simulation.callbacks import Function
from avi_lib.simulation.disturbances import Disturbance
from avi_lib.simulation.recursion import Tape
from avi_lib.simulation.schedule import Schedule, components
from avi_lib.simulation.settling import explain_short_run
from avi_lib.simulation.step_sizes import n, step_size_of
from avi_lib.simulation.value_iteration import approximate_value_iteration, as_error
from avi_lib.theorems.error_condition import MeasuredErrors
from avi_lib.theorems.noise_condition import NoiseCondition
from avi_lib.theorems.off_path import judge_off_path
from avi_lib.theorems.peaks import Peaks, excess
from avi_lib.theorems.probes import LATE_STEPS, Probe
from avi_lib.theorems.series import nonnegative, vanishes
from avi_lib.theorems.step_condition import check_av4
from avi_lib.verdict import Claim, Theorem, Verdict, conclude

PSEUDO_CONTRACTION = Theorem("Pseudo-contraction, corrected", "With γ < 1, vₙ → v* almost surely.")
STEPS = Claim("Assumption 1", "The steps of each component meet (AV4).")
NOISE = Claim("Assumption 2", "The noise has mean zero, and variance at most A + B‖vₙ‖².")
PULL = Claim("Assumption 3", "‖Tₙvₙ − v*‖ ≤ γ‖vₙ − v*‖.")
FADING = Claim("Assumption 4", "‖ξₙ‖ ≤ θₙ(‖vₙ‖ + 1), and θₙ → 0.")
MODULUS = Claim("γ < 1", "The factor in assumption 3 is below 1.")

ROUNDING = 64 * ROUNDOFF
TARGET_ERROR = 1e-9  # relative, of a fixed point that a solver computed


@kernel()
def envelopes(a: Floats, push: Floats, M: Floats, gamma: float, b: Floats, W: Floats) -> Floats:
    """Advance b and W, and return b + |W| after each step. `push` is a|ξ|, plus rounding."""
    history, envelope = np.empty_like(M), b + np.abs(W)
    for path in range(M.shape[2]):
        for k in range(len(M)):
            radius = envelope[:, path].max()
            for i in range(len(b)):
                b[i, path] *= abs(1 - a[k, i])
                b[i, path] += a[k, i] * gamma * radius + push[k, i, path] + 8 * ROUNDOFF * radius
                W[i, path] += a[k, i] * (M[k, i, path] - W[i, path])
                history[k, i, path] = envelope[i, path] = b[i, path] + abs(W[i, path])
    return history


class Watch(Peaks):
    """Measures assumptions 3 and 4 and the envelope, with each component divided by its weight."""

    def __init__(
        self, fixed_point: ArrayLike, gamma: float, theta: Any, weights: ArrayLike, tolerance: float
    ) -> None:
        self.given, self.gamma = (fixed_point, weights), gamma
        self.tolerance = tolerance
        self.theta = sympy.lambdify(n, theta, ["scipy", "numpy"])
        self.state: dict[int, tuple[Floats, Floats]] = {}

    def begin(self, schedule: Schedule) -> None:
        super().begin(schedule)
        sizes = (steps.size.sum(axis=0) for steps in schedule.blocks(schedule.n_steps))
        self.least_time = float(np.min(sum(sizes)))  # that of the slowest component
        self.nu = positive_weights(self.given[1], schedule.n_states)[:, None]
        self.target = per_state(self.given[0], schedule.n_states, "fixed_point")[:, None] / self.nu

    def measure(self, tape: Tape, paths: range) -> dict[str, Floats]:
        v, Tv, xi, M = (each / self.nu for each in (tape.J, tape.TJ, tape.error, tape.noise))
        gaps, xi, a = np.abs(v - self.target), np.abs(xi), tape.a[..., None]
        distance, size = gaps.max(axis=1), np.abs(v[:-1]).max(axis=1)
        scale = size + np.abs(self.target).max()
        # Granted to assumption 3, and so to the envelope.
        slack = np.maximum(ROUNDING * scale, np.minimum(TARGET_ERROR * scale, self.tolerance / 1e4))
        push = a * (xi + slack[:, None] + ROUNDING * (xi + np.abs(M)))
        push += 8 * ROUNDOFF * scale[:, None]
        b, W = self.state.setdefault(paths.start, (gaps[0].copy(), np.zeros_like(v[0])))
        envelope = envelopes(np.array(tape.a), push, M, self.gamma, b, W)
        theta = np.reshape(self.theta(tape.first + np.arange(len(a), dtype=float)), (-1, 1))
        pulled = np.abs(Tv - self.target).max(axis=1)
        return {
            "distance": distance[1:],
            "envelope": envelope.max(axis=1),
            "crossing": excess(gaps[1:], envelope).max(axis=1),
            "pull": excess(pulled, self.gamma * distance[:-1] + slack),
            "clear pull": excess(pulled, self.gamma * distance[:-1] + 2 * TARGET_ERROR * scale),
            "fading": excess(xi.max(axis=1), theta * (size + 1) * (1 + ROUNDING) + slack),
        }


def _formula(theta: Any) -> sympy.Expr:
    formula = theta if isinstance(theta, sympy.Expr) else sympy.Float(number(theta, "theta"))
    if formula.free_symbols - {n} or nonnegative(formula) is False:
        raise ValueError(f"theta is {theta}; it must be a formula in n, finite and not negative")
    return formula


def _check_steps(step_size: Any) -> Verdict:
    verdicts = [check_av4(rule) for rule in components(step_size)]
    for outcome in ("refuted", "inconclusive"):
        for i, verdict in enumerate(verdicts):
            if verdict.outcome == outcome:
                place = f"Component {i}, counting from 0: " * (len(verdicts) > 1)
                return replace(verdict, claim=STEPS, detail=place + verdict.detail)
    return replace(verdicts[0], claim=STEPS)


def _check_pull(watch: Watch, probe: Probe) -> Verdict:
    """Assumption 3 on the paths, and at points that the noise could have reached."""
    on_paths = watch.check(PULL, "pull")
    if on_paths.outcome == "refuted" and not watch.breach("clear pull"):
        return conclude(PULL, None, "pathwise", detail="fixed_point may be slightly inaccurate.")
    if on_paths.outcome != "holds" or probe.options.get("noise") is None:
        return on_paths
    norm, target = Norm(np.inf, watch.nu[:, 0]), (watch.target * watch.nu)[:, 0]
    step = probe.make_steps([min(1, probe.schedule.n_steps - 1)])
    T = batched(lambda v: probe.apply_operator(v, step)[0], "operator", target.shape, False)

    def measure_excess(V: Floats) -> Floats:
        V = V * probe.is_free
        change = norm(guard_evaluation(T, target.shape)(V) - target)
        ratios: Floats = (change - 2 * TARGET_ERROR * (norm(V) + norm(target))) / norm(V - target)
        return ratios - watch.gamma

    scale = max(float(norm(probe.run.iterates[0, 0] - target)), watch.tolerance)
    cloud = Cloud(target[None], norm, scale, count=int(np.clip(20_000 // len(target), 8, 400)))
    return judge_off_path(on_paths, cloud, measure_excess, probe.options["noise"])


def _check_late_errors(watch: Watch, probe: Probe) -> Verdict | None:
    """Return a verdict if the errors exceed their bound at steps beyond the run."""
    error, norm = as_error(probe.options.get("error")), Norm(np.inf, watch.nu[:, 0])
    if isinstance(error, Disturbance) and (error.reach * probe.is_free).any():
        return conclude(FADING, False, "exact", witness="the errors do not tend to 0")
    errors = MeasuredErrors(np.zeros(1), np.zeros(1), norm, probe)
    bound = watch.theta(float(LATE_STEPS[-1])) * (norm(probe.last_point) + 1)
    if errors.late_peaks is None or errors.late_peaks[-1] <= 2 * bound + errors.rounding:
        return None
    reason = f"The errors can exceed their bound near n = {LATE_STEPS[-1]:.0e}."
    return conclude(FADING, False if errors.ignores_iterate else None, "sampled", detail=reason)


def _check_fading(watch: Watch, theta: sympy.Expr, probe: Probe) -> Verdict:
    if watch.breach("fading"):
        return watch.check(FADING, "fading")
    if limit := vanishes(theta):
        late = _check_late_errors(watch, probe)
        return watch.check(FADING, "fading") if late is None else late
    detail = "θₙ does not tend to 0." if limit is False else "SymPy cannot find the limit of θₙ."
    return conclude(FADING, limit, "exact", detail=detail)


def check_pseudo_contraction(
    operator: MDP | Function,
    fixed_point: ArrayLike,
    gamma: float,
    *,
    tolerance: float,
    theta: Any = 0,
    weights: ArrayLike = 1.0,
    **options: Any,
) -> Verdict:
    """Run `approximate_value_iteration` with these `options`, and check that it reaches v*.

    The option `error` is the vanishing term, and `theta` is a formula in `n` that bounds it. The
    norm is the max-norm with these `weights`. The claim holds if no component ever leaves its
    envelope, and the envelopes end within `tolerance`. If they end wider, it is inconclusive.
    """
    if options.get("projection") is not None:
        raise ValueError("the pseudo-contraction theorem has no projection")
    gamma, tolerance = number(gamma, "gamma", low=0), positive(tolerance, "tolerance")
    watch = Watch(fixed_point, gamma, theta := _formula(theta), weights, tolerance)
    noise = NoiseCondition(operator, options)
    options["observers"] = [watch, noise, *options.get("observers", ())]
    run = approximate_value_iteration(operator, **options)
    probe = Probe(operator, options, run, "error")
    hypotheses = [
        _check_steps(step_size_of(options)),
        replace(noise.check(run), claim=NOISE),
        _check_pull(watch, probe),
        _check_fading(watch, theta, probe),
        conclude(MODULUS, gamma < 1, "exact", quantity="γ", measured=gamma),
    ]
    distance, envelope = (
        np.inf if run.overflowed.any() else float(watch[name][-1].max())
        for name in ("distance", "envelope")
    )
    crossing = watch.breach("crossing")
    initial_error = np.abs(run.iterates[:, 0] / watch.nu.T - watch.target.T).max()
    reason = explain_short_run((1 - gamma) * watch.least_time, envelope, tolerance, initial_error)
    return conclude(
        PSEUDO_CONTRACTION,
        False if crossing else None if reason else True,
        "pathwise",
        hypotheses,
        quantity="largest ‖vₙ − v*‖ near the end",
        measured=distance,
        bound=envelope,
        detail=reason or f"That is the envelope. The tolerance for it is {tolerance:.2g}.",
        witness=crossing and f"the envelope is no bound, since {crossing}",
        run=run,
        series=watch.series("distance", "envelope"),
    )
