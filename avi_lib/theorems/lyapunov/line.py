"""Exact answers on the line, where H and V are piecewise rational and H is upper semicontinuous.

On each piece, a solution can rest if low <= 0 <= high, move right if high > 0, and move left if
low < 0. It can cross an end of the piece only if that speed stays away from 0 there: a rational
function that vanishes does so at least linearly, and then the crossing would take for ever.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import sympy

from avi_lib.geometry.candidates import interval, on_line
from avi_lib.geometry.convex import ConvexSet
from avi_lib.geometry.maps import AffineMap, IntervalMap, as_interval_map
from avi_lib.geometry.piecewise import (
    NotPiecewise,
    Point,
    branch,
    cut,
    has_sliver,
    jump,
    poles,
    sides,
    sign_at,
    x,
)
from avi_lib.geometry.regions import Shape, SublevelInterval
from avi_lib.theorems.findings import Finding, exact
from avi_lib.theorems.lyapunov.invariance import SOLVER_TOLERANCE, is_typed
from avi_lib.theorems.lyapunov.problem import Method

WAYS = {-1: "left", 1: "right"}


def _outside(S: Shape) -> Any:
    """A function that is negative inside S, and positive outside."""
    if isinstance(S, SublevelInterval):
        return S.outside
    if not (isinstance(S, ConvexSet) and S.dim == 1):
        raise NotPiecewise
    low, high = interval(S)
    return sympy.Max(x - high, low - x)


class Line(Method):
    """Raises NotPiecewise for a question about anything outside its class."""

    blurred = False  # the latest cut has two points that only rounding separates

    @cached_property
    def H(self) -> IntervalMap:
        if (H := as_interval_map(self.problem.H)) is None:
            raise NotPiecewise
        return H

    @cached_property
    def V(self) -> Any:
        if self.problem.H.dim > 1 or (V := on_line(self.problem.V)) is None:
            raise NotPiecewise
        return V

    @cached_property
    def off_U(self) -> Any:
        return sympy.S(-1) if self.problem.form == "A3c" else _outside(self.problem.U)

    @cached_property
    def rounding(self) -> float:
        """The relative error that the positions of the pieces may carry."""
        given = self.problem.H, self.problem.Lambda
        is_exact = is_typed(*(each for each in given if isinstance(each, AffineMap | ConvexSet)))
        return 1e-14 if is_exact else SOLVER_TOLERANCE

    def _cut(self, *functions: Any, slopes: Iterable[Any] = ()) -> list[Point]:
        pieces = cut([*functions, *slopes, self.off_U, _outside(self.problem.Lambda)])
        if any(poles(f, pieces) for f in functions):
            raise NotPiecewise
        self.blurred = has_sliver(pieces, self.rounding)
        return pieces

    def _first(self, witnesses: Iterator[str]) -> Finding:
        """A witness between two points that only rounding separates is no witness."""
        if (witness := next(witnesses, "")) and self.blurred:
            raise NotPiecewise
        return exact(witness)

    def _off_Lambda(self, p: Point) -> bool:
        return sign_at(_outside(self.problem.Lambda), p) > 0

    def _speed(self, way: int) -> Any:
        return self.H.high if way > 0 else -self.H.low

    def _rests(self, p: Point) -> bool:
        return all(sign_at(self._speed(way), p) >= 0 for way in WAYS)

    def _crosses(self, way: int, end: Point, piece: Point) -> bool:
        """Whether a solution can move this way on the piece, right up to one of its ends."""
        return sign_at(self._speed(way), end, piece) > 0

    def _ends_of_U(self) -> Iterator[tuple[int, Point, Point]]:
        """The outward way at each end of U, the end, and the piece inside it."""
        P = cut([self.H.low, self.H.high, self.off_U])
        self.blurred = has_sliver(P, self.rounding)
        for i, j in sides(P):
            if sign_at(self.off_U, P[i]) == 0 > sign_at(self.off_U, P[j]):
                yield i - j, P[i], P[j]

    def invariant(self) -> Finding:
        ends = self._ends_of_U()
        return self._first(
            f"a solution leaves U at {end[1]}" for end in ends if self._crosses(*end)
        )

    def inward(self) -> Finding:
        return self._first(
            f"a solution from {end} need not move inwards"
            for way, end, _ in self._ends_of_U()
            if sign_at(self._speed(way), end) >= 0
        )

    def zero_set(self) -> Finding:
        return self._first(
            f"V({p}) is {('zero', 'positive', 'negative')[sign_at(self.V, p)]}, "
            f"{'outside' if self._off_Lambda(p) else 'in'} Λ"
            for p in self._cut(self.V)
            if sign_at(self.off_U, p) <= 0 and sign_at(self.V, p) != self._off_Lambda(p)
        )

    def non_negative(self) -> Finding:
        return self._first(
            f"V({p}) is negative" for p in self._cut(self.V) if sign_at(self.V, p) < 0
        )

    def _jumps(self, way: int) -> Finding:
        P, self.blurred = cut([self.V, self.off_U]), False
        for pole in poles(self.V, P):
            if sign_at(self.off_U, pole) <= 0:
                return exact(f"V is unbounded near {pole}")
        return self._first(
            f"V({P[i]}) is {'below' if way > 0 else 'above'} its limit from the {WAYS[j - i]}"
            for i, j in sides(P)
            if sign_at(self.off_U, P[j]) < 0 and jump(self.V, P[i], P[j]) == way
        )

    def upper(self) -> Finding:
        return self._jumps(1)

    def lower(self) -> Finding:
        return self._jumps(-1)

    def _climbs(self, on_Lambda: bool) -> Iterator[str]:
        """Solutions along which V rises or, outside Lambda, stays level."""
        slopes = {branch(self.V, p).diff(x) for p in cut([self.V])[::2]}
        P, closed = (
            self._cut(self.H.low, self.H.high, self.V, slopes=slopes),
            self.problem.form == "A3b",
        )
        counts = [self._off_Lambda(p) != on_Lambda and sign_at(self.off_U, p) < closed for p in P]
        fault = "rises" if on_Lambda else "does not fall"

        def bad_slope(way: int, p: Point) -> bool:
            return way * sign_at(branch(self.V, p).diff(x), p) >= on_Lambda

        for i, p in enumerate(P):
            for way in WAYS if counts[i] and i % 2 == 0 else ():
                if sign_at(self._speed(way), p) > 0 and bad_slope(way, p):
                    yield f"a solution moves {WAYS[way]} from {p}, and V {fault}"
            if counts[i] and not on_Lambda and self._rests(p):
                yield f"a solution rests at {p}"
        for i, j in sides(P):
            way, step = j - i, jump(self.V, P[i], P[j])
            if counts[i] and self._crosses(way, P[i], P[j]):
                if sign_at(self.off_U, P[j]) > 0:
                    yield f"a solution from {P[i]} leaves the set where V is defined"
                elif step > 0 or (step == 0 and bad_slope(way, P[j])):
                    yield f"a solution moves {WAYS[way]} from {P[i]}, and V {fault}"
            if counts[j] and step < 0 and self._crosses(-way, P[i], P[j]):
                yield f"a solution reaches {P[i]} from the {WAYS[way]}, and V jumps up"

    def falls(self) -> Finding:
        return self._first(self._climbs(on_Lambda=False))

    def never_rises(self) -> Finding:
        return self._first(self._climbs(on_Lambda=True))

    def _list_attractor_faults(self) -> Iterator[str]:
        off_Lambda = _outside(self.problem.Lambda)
        P = self._cut(self.H.low, self.H.high)
        ends = [i for i, p in enumerate(P) if sign_at(off_Lambda, p) == 0]
        for i, p in enumerate(P):
            if self._off_Lambda(p) and sign_at(self._speed(1 if i > ends[0] else -1), p) >= 0:
                yield f"a solution from {p} never approaches Λ"
        for end in (P[i] for i in ends if not self._rests(P[i])):
            yield f"no solution stays in Λ for all times, past and future, through its end {end}"

    def attracts(self) -> Finding:
        """Every velocity outside Lambda must point strictly towards it, and its ends must rest."""
        return self._first(self._list_attractor_faults())
