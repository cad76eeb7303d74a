"""Exact answers for an affine inclusion, where V depends only on a quadratic norm or a max-norm.

The level sets of V are then balls about one centre. The outward speed at a boundary point is
radius * (a term from A) + (a term from the inputs), and by symmetry the second can be taken as not
negative. So if V fails to fall anywhere, it fails just outside Lambda, whatever U is.
"""

from functools import cached_property
from typing import Any

import numpy as np
import sympy

from avi_lib.arrays import ROUNDOFF
from avi_lib.geometry.affine import is_attractor_of
from avi_lib.geometry.candidates import DistanceTo, Radial, quadratic, radial
from avi_lib.geometry.convex import ConvexSet
from avi_lib.geometry.maps import AffineMap
from avi_lib.geometry.matrices import decide_hurwitz, is_negative, to_fractions, to_matrix
from avi_lib.geometry.points import show
from avi_lib.geometry.shapes import Ball
from avi_lib.theorems.findings import Finding, exact, sampled
from avi_lib.theorems.lyapunov.containment import check_equality
from avi_lib.theorems.lyapunov.invariance import (
    SOLVER_TOLERANCE,
    check_invariance,
    ellipsoid,
    is_typed,
)
from avi_lib.theorems.lyapunov.problem import Method

LEVEL = "V stays level along some solution"
ROUNDED = sampled("", "No violation beyond the rounding of the floats in V.")


def _combine_passes(*findings: Finding) -> Finding:
    """Return the pass with the weakest evidence, or the last finding if that is no pass."""
    rounded = (each for each in findings if each.evidence != "exact")
    return next(rounded, findings[-1]) if findings[-1].met else findings[-1]


def _check_strictness_in_max_norm(H: AffineMap, ball: Ball) -> Finding:
    """V stays level if some coordinates only just balance each other, and have signs under which
    every one pushes the others outwards.
    """
    nu, A = to_fractions(ball.norm.weights + 0 * ball.centre), to_fractions(H.A)
    is_exact = is_typed(AffineMap(H.A), Ball(0 * ball.centre, 1, ball.norm))
    rates = np.array([sum(abs(row[row != 0]) * nu[row != 0]) for row in A]) + 2 * np.diag(A) * nu
    tight = rates >= (0 if is_exact else 8 * H.dim * ROUNDOFF) * np.diag(A) * nu
    while (leaking := tight & H.A[:, ~tight].any(axis=1)).any():
        tight &= ~leaking
    pushes = np.sign(H.A - np.diag(np.diag(H.A)))[tight][:, tight].astype(int)
    balance = sympy.Matrix(pushes - np.diag(np.abs(pushes).sum(axis=1)))
    if not tight.any() or balance.to_DM().rank() == len(pushes):
        return exact("")
    return exact(LEVEL) if is_exact else sampled(f"{LEVEL}, up to the rounding of A")


def _check_strictness_in_quadratic_norm(H: AffineMap, ball: Ball) -> Finding | None:
    """By LaSalle's argument, V stays level only along a solution on which its derivative is 0."""
    (_, P, _), A = ellipsoid(ball), to_matrix(H.A)
    Q = A.T * P + P * A
    if not is_typed(AffineMap(H.A), Ball(0 * ball.centre, 1, ball.norm)):
        plain = ball.norm.plain(np.eye(H.dim))
        rate = np.abs(plain.T @ H.A @ np.linalg.inv(plain.T)).max()
        margin = sympy.Rational(SOLVER_TOLERANCE * rate)
        return exact("") if is_negative(Q + margin * P, strictly=True) else None
    if is_negative(Q, strictly=True):
        return exact("")
    if check_invariance(H, Ball(ball.centre, 0)) != exact(""):  # there are inputs
        return None
    rank = sympy.Matrix.vstack(*(Q * A**k for k in range(H.dim))).rank()
    return exact(LEVEL * (rank < H.dim))


def _falls_outside(H: AffineMap, ball: Ball, extent: float) -> Finding | None:
    held = check_invariance(H, ball, extent)
    if held and held.met and not ball.radius:  # the speeds are then proportional to the radius
        around = check_invariance(AffineMap(H.A), Ball(0 * ball.centre, 1, ball.norm))
        held = around and _combine_passes(held, around)
    if held and held.met is False:
        return held._replace(text=f"{held.text}, so V rises along a solution beside that point")
    if not (held and held.met and ball.norm.p in (2, np.inf)):
        return None
    is_quadratic = ball.norm.p == 2
    check = _check_strictness_in_quadratic_norm if is_quadratic else _check_strictness_in_max_norm
    strict = check(H, ball)
    return strict and _combine_passes(held, strict)


class Affine(Method):
    """Its answers about V alone hold for any H."""

    @cached_property
    def radial(self) -> Radial | None:
        return radial(self.problem.V)

    @cached_property
    def extent(self) -> float:
        return float(np.ptp(self.problem.U.bounds, axis=0).max())

    def _match_attractor(self, K: ConvexSet) -> Finding | None:
        """Decide whether a set that was read off V is Lambda."""
        same = check_equality(K, self.problem.Lambda, self.extent)
        is_rounded = self.radial and self.radial.is_rounded
        return _combine_passes(ROUNDED, same) if same and is_rounded else same

    @cached_property
    def ball(self) -> tuple[Ball, Finding] | None:
        """Lambda as a ball outside which V grows with the radius, and the evidence for that."""
        V, Lambda = self.radial, self.problem.Lambda
        if V is None or not isinstance(Lambda, ConvexSet):
            return None
        reach = float(V.ball.norm(Lambda.peak(np.ones(Lambda.dim)) - V.ball.centre))
        if isinstance(Lambda, Ball) and Lambda.norm == V.ball.norm:
            reach = Lambda.radius
        for ball in (V.ball, Ball(V.ball.centre, max(reach, V.ball.radius), V.ball.norm)):
            if (same := self._match_attractor(ball)) and same.met:
                return ball, same
        return None

    def invariant(self) -> Finding | None:
        H = self.problem.H
        return check_invariance(H, self.problem.U) if isinstance(H, AffineMap) else None

    def inward(self) -> Finding | None:
        H, C = self.problem.H, self.problem.U
        if not (isinstance(H, AffineMap) and isinstance(C, Ball)):
            return None
        if (held := check_invariance(H, C)) and held.met is False:
            return held
        smaller = _falls_outside(H, Ball(C.centre, C.radius * (1 - 2**-20), C.norm), self.extent)
        return smaller if smaller == exact("") else None

    def zero_set(self) -> Finding | None:
        V, form = self.problem.V, self.radial
        if quadratic(V) and not (form and form.least == 0):
            return exact("this quadratic is negative somewhere, or its zeros are unbounded or none")
        zeros = V.target if isinstance(V, DistanceTo) else form and form.ball
        same = self._match_attractor(zeros) if zeros else None
        if zeros is None or same is None or same.met:
            return same
        low, high = map(show, zeros.bounds)
        return same._replace(text=f"V is 0 on another set, which spans {low} to {high}")

    def non_negative(self) -> Finding | None:
        if isinstance(self.problem.V, DistanceTo):
            return exact("")
        if (V := self.radial) is None or V.least < 0:
            return V and exact(f"V is {float(V.least):.5g} at {show(V.ball.centre)}")
        return ROUNDED if V.is_rounded and V.least == 0 else exact("")

    def upper(self) -> Finding | None:
        V = self.problem.V
        return exact("") if isinstance(V, DistanceTo) or quadratic(V) else None

    lower = upper

    def _check_invariance(self, H: AffineMap, K: Any) -> Finding | None:
        return exact("") if is_attractor_of(H, K) else check_invariance(H, K, self.extent)

    @cached_property
    def _falling(self) -> Finding | None:
        H, V, Lambda = self.problem.H, self.problem.V, self.problem.Lambda
        if not isinstance(H, AffineMap):
            return None
        if self.ball:
            falling = _falls_outside(H, self.ball[0], self.extent)
            return falling and _combine_passes(self.ball[1], falling)
        # Two solutions with the same input may draw together. Let one of them stay in Lambda.
        if isinstance(V, DistanceTo) and V.target is Lambda:
            held = self._check_invariance(H, Lambda)
            together = _falls_outside(AffineMap(H.A), Ball(np.zeros(H.dim), 0, V.norm), 1)
            if held and held.met and together and together.met:
                return _combine_passes(held, together)
        return None

    def falls(self) -> Finding | None:
        return self._falling

    def attracts(self) -> Finding | None:
        """A point that attracts is invariant. For a larger set, that is left to the search."""
        H, Lambda = self.problem.H, self.problem.Lambda
        if not isinstance(H, AffineMap):
            return None
        is_stable, is_exact = decide_hurwitz(H.A)
        if is_stable is False:
            witness = "A has an eigenvalue whose real part is not negative"
            return Finding(False, "exact" if is_exact else "certified", witness)
        is_point = np.array_equal(*Lambda.bounds)
        if is_point and self._falling and self._falling.met:
            return self._falling
        if is_stable and (is_point or is_attractor_of(H, Lambda)):
            stable = Finding(True, "exact" if is_exact else "certified")
            held = self._check_invariance(H, Lambda)
            return held and _combine_passes(stable, held)
        return None

    def never_rises(self) -> Finding | None:
        H, V = self.problem.H, self.problem.V
        level = V.target if isinstance(V, DistanceTo) else self.ball and self.radial
        level = level.ball if isinstance(level, Radial) else level
        if not (isinstance(H, AffineMap) and level and (held := self._check_invariance(H, level))):
            return None
        same = self._match_attractor(level)
        if held.met is False and (self.ball or (same and same.met)):
            return held._replace(text=f"{held.text}, and V then rises")
        return _combine_passes(same, held) if same and same.met else None
