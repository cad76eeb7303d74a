"""Theorems 2 and 3 as printed, tested exactly on curves that the iterates can be made to follow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from avi_lib.arrays import instance, number
from avi_lib.geometry.piecewise import Formula
from avi_lib.simulation.step_sizes import n
from avi_lib.theorems.error_condition import AV3, AV3_P
from avi_lib.theorems.hypotheses import AV1
from avi_lib.theorems.identities import check_at_most
from avi_lib.theorems.noise_condition import AV5
from avi_lib.theorems.step_condition import check_av4
from avi_lib.verdict import Claim, Verdict, conclude

t = sympy.Symbol("t", real=True)

CONVERGES = Claim("Theorem 2, as printed: convergence", "Jₙ converges to a point.")
AT_REST = Claim("Theorem 2, as printed: residual", "Every limit point has ‖TJ − J‖ ≤ ε.")
CONVERGES_P = Claim("Theorem 3, as printed: convergence", CONVERGES.statement)
AT_REST_P = Claim(
    "Theorem 3, as printed: residual", "Every limit point has ‖TJ − J‖ ≤ ε in the weighted p-norm."
)
RECURS = Claim("recurrence", "The errors can make the iterates follow the curve again and again.")

SMOOTH_OPERATIONS = (
    sympy.Add,
    sympy.Mul,
    sympy.exp,
    sympy.sin,
    sympy.cos,
    sympy.sinh,
    sympy.cosh,
    sympy.tanh,
    sympy.atan,
)


def _is_smooth(f: sympy.Expr, duration: sympy.Expr) -> bool:
    """Return whether f is shown to have a continuous derivative for t from 0 to `duration`."""
    if not f.has(t) or f == t:
        return True
    is_power = f.is_Pow and f.exp.is_integer and f.exp.is_nonnegative
    if (f.is_Pow or isinstance(f, sympy.log)) and not is_power:
        base = f.args[0]
        share = 1 / (1 + sympy.Dummy(nonnegative=True))  # covers (0, 1]
        inside = sympy.factor(base.subs(t, duration * share))
        if not (base.is_positive or (inside.is_positive and base.subs(t, 0).is_positive)):
            return False
    elif not (is_power or isinstance(f, SMOOTH_OPERATIONS)):
        return False
    return all(_is_smooth(part, duration) for part in f.args)


def _peak(f: sympy.Expr, duration: sympy.Expr) -> sympy.Expr:
    """The largest |f(t)| for t from 0 to `duration`."""
    if not f.has(t):
        return abs(f)
    omega = sympy.sqrt(sympy.cancel(sympy.expand(-f.diff(t, 2) / f, trig=True)))
    if omega.is_number and omega.is_positive and omega * duration >= sympy.pi:  # a whole sine wave
        return sympy.sqrt(sympy.expand((f**2 + (f.diff(t) / omega) ** 2).subs(t, 0)))
    turns = sympy.solveset(f.diff(t), t, sympy.Interval(0, duration))
    if not (turns.is_empty or isinstance(turns, sympy.FiniteSet)):
        raise ValueError(f"SymPy cannot find where {f} is largest")
    peak = sympy.Max(*(abs(sympy.simplify(f.subs(t, at))) for at in (0, duration, *turns)))
    grid = np.linspace(0, float(duration), 1001)[:, None]  # solveset can lose solutions
    if np.abs(Formula(f, (t,)).evaluate_precisely(grid)).max() > float(peak) * (1 + 1e-12):
        raise ValueError(f"SymPy cannot find where {f} is largest")
    return peak


@dataclass(frozen=True)
class Orbit:
    """A curve J(t), for the operator TJ = GJ and the plain max-norm. Every number must be exact.

    Args:
        G: A SymPy matrix.
        J: A SymPy column in the symbol `t`. It must be smooth: no ``Min``, ``Abs`` or pole.
        duration: The curve runs from t = 0 to this time.
        weights: If given, errors and residuals are measured in the 2-norm with these weights, and
            the checks are about Theorem 3.
    """

    G: sympy.Matrix
    J: sympy.Matrix
    duration: sympy.Expr
    weights: sympy.Matrix | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name == "weights" and value is None:
                continue
            try:
                single = name == "duration"
                exact = sympy.sympify(value, strict=True) if single else sympy.Matrix(value)
            except TypeError, ValueError, NotImplementedError:
                raise TypeError(f"{name} must be made of exact numbers, not {value!r}") from None
            if exact.has(sympy.Float) or exact.free_symbols - ({t} if name == "J" else set()):
                raise ValueError(f"{name} must be exact, and only J may hold a symbol, avi_lib.t")
            vars(self)[name] = exact
        if self.G.shape != (len(self.J),) * 2 or self.J.cols != 1:
            raise ValueError(f"G has shape {self.G.shape}, which does not fit J {self.J.shape}")
        if not self.duration.is_positive:
            raise ValueError(f"duration is {self.duration}; it must be positive and finite")
        if rough := [entry for entry in self.J if not _is_smooth(entry, self.duration)]:
            raise ValueError(
                f"J holds {rough[0]}, which may have a kink, a jump or a pole; "
                "use smooth functions, and one Orbit for each smooth piece"
            )
        omega = self.weights
        if omega is not None and (len(omega) != len(self.J) or min(omega) <= 0):
            raise ValueError(f"weights must be {len(self.J)} positive numbers, not {list(omega)}")

    @cached_property
    def residual(self) -> sympy.Matrix:
        """TJ - J along the curve."""
        return self.G * self.J - self.J

    @cached_property
    def error(self) -> sympy.Matrix:
        """The error that keeps a solution on the curve, which is dJ/dt - (TJ - J)."""
        return sympy.simplify(self.J.diff(t) - self.residual)

    @cached_property
    def closed(self) -> bool:
        """Whether the curve ends where it starts."""
        gap = sympy.simplify(self.J.subs(t, self.duration) - self.J.subs(t, 0))
        return bool(gap.is_zero_matrix)

    def peak(self, vector: sympy.Matrix) -> Any:
        """The largest norm of a vector along the curve."""
        if self.weights is None:
            return sympy.Max(*(_peak(entry, self.duration) for entry in vector))
        square = sum(omega * entry**2 for omega, entry in zip(self.weights, vector, strict=True))
        return sympy.sqrt(_peak(sympy.simplify(square), self.duration))

    def claim(self, in_max_norm: Claim, in_p_norm: Claim) -> Claim:
        """The version of a claim that suits the norm."""
        return in_max_norm if self.weights is None else in_p_norm

    def hypotheses(self, epsilon: Any) -> list[Verdict]:
        """Those of the theorem, for steps 1/(n + 1) and no noise, and that the curve can recur."""
        alpha = max(sum(map(abs, row)) for row in self.G.tolist())
        rests = self.peak(self.residual.subs(t, 0)) <= epsilon
        reasons = {"The curve is closed.": self.closed, "It starts at an equilibrium.": rests}
        how = next((reason for reason, true in reasons.items() if true), "")
        small = self.claim(AV3, AV3_P)
        return [
            conclude(AV1, bool(alpha < 1) or None, "exact", quantity="α", measured=alpha),
            check_at_most(small, "largest error", self.peak(self.error), epsilon, evidence="exact"),
            check_av4(1 / (n + 1)),
            conclude(AV5, True, "exact", detail="There is no noise."),
            conclude(RECURS, bool(how) or None, "exact", detail=how),
        ]


def _require(orbit: Orbit, epsilon: Any) -> None:
    instance(orbit, Orbit, "orbit")
    number(epsilon, "epsilon", low=0)


def check_convergence(orbit: Orbit, epsilon: Any) -> Verdict:
    """Every point of the orbit is a limit point, so the run converges only if it stands still."""
    _require(orbit, epsilon)
    spread = orbit.peak(orbit.J - orbit.J.subs(t, 0))
    return check_at_most(
        orbit.claim(CONVERGES, CONVERGES_P),
        "distance between two limit points",
        spread,
        0,
        hypotheses=orbit.hypotheses(epsilon),
        witness=f"J(t) = {list(orbit.J)}",
    )


def check_equilibrium(orbit: Orbit, epsilon: Any) -> Verdict:
    """Every point of the orbit is a limit point, so each should have a residual of at most ε."""
    _require(orbit, epsilon)
    residual = orbit.peak(orbit.residual)
    # An open curve is only part of the limit set, so it can refute the claim but not confirm it.
    met = False if residual > epsilon else orbit.closed or None
    return conclude(
        orbit.claim(AT_REST, AT_REST_P),
        met,
        "exact",
        orbit.hypotheses(epsilon),
        quantity="largest residual of a limit point",
        measured=residual,
        bound=epsilon,
        witness=f"J(t) = {list(orbit.J)}",
    )
