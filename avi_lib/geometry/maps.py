"""Set-valued maps from R^d to itself, and selections from them."""

from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import sympy
from numpy.random import Generator
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, choice, count, finite_array, frozen, per_state
from avi_lib.geometry import piecewise
from avi_lib.geometry.convex import ConvexSet
from avi_lib.geometry.norms import EUCLIDEAN, Norm
from avi_lib.geometry.points import as_points, batched, dot, show
from avi_lib.geometry.shapes import Box, as_set

MAX_INFERRED_DIM = 64


class SetValuedMap:
    """A map H whose values are convex sets. ``H(x)`` is the set at one point.

    Args:
        function: Takes one read-only vector, and returns a convex set or a single point.
        dim: The length of that vector.
    """

    def __init__(self, function: Callable[[Floats], Any], dim: int) -> None:
        if not callable(function):
            raise TypeError(f"function must take a point and return a set, not be {function!r}")
        self.function, self.dim = function, count(dim, "dim")

    def __call__(self, x: ArrayLike) -> ConvexSet:
        point = frozen(as_points(x, self.dim, "x"))
        if point.ndim > 1:
            raise ValueError(f"x has shape {point.shape}, but H takes one point")
        return as_set(self.function(point), "the value of H", self.dim)

    def peak(self, X: Floats, c: Floats) -> Floats:
        """The points of H(X[i]) that reach furthest in the directions c[i, k]."""
        return np.array([self(x).peak(own) for x, own in zip(X, c, strict=True)]).reshape(c.shape)

    def compute_supports(self, X: Floats, c: Floats) -> Floats:
        """Return the support function of H at a stack of points, in each of the directions c."""
        flat = X.reshape(-1, self.dim)
        supports = dot(c, self.peak(flat, np.broadcast_to(c, (len(flat), *c.shape))))
        return supports.reshape(*X.shape[:-1], len(c))

    def smallest(self, X: Floats, norm: Norm = EUCLIDEAN) -> Floats:
        """The point of each H(X[i]) that has the least norm."""
        return np.array([self(x).separate(0 * x, norm)[0] for x in X]).reshape(X.shape)

    def minus_identity(self) -> SetValuedMap:
        """The map x -> H(x) - x. Its equilibria are the fixed points of H."""
        return SetValuedMap(self._subtract_point, self.dim)

    def _subtract_point(self, x: Floats) -> ConvexSet:
        return self(x) - x

    def match_dimension(self, points: Any) -> SetValuedMap:
        """This map in the dimension of a set or a point, if its own dimension is left open."""
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}(dim={self.dim})"


class PerturbedMap(SetValuedMap):
    """H(x) = f(x) + spread, for a function f and one convex set.

    A spread of 0 makes H single-valued. It does not fix the dimension, which is then the smallest
    that f accepts, or that of the point x or the set Lambda with which H is used.

    With ``vectorized=True``, f is called on many points at once, as ``x[coordinate, point]``.
    """

    def __init__(self, f: Any, spread: ConvexSet | ArrayLike, *, vectorized: bool = False) -> None:
        self._arguments = (f, vectorized) if isinstance(spread, Real) and spread == 0 else None
        if self._arguments:
            spread = np.zeros(_infer_dimension(f, vectorized))
        self.spread = as_set(spread, "spread")
        self.f = batched(f, "f", (self.spread.dim,), vectorized)
        super().__init__(self._moved, self.spread.dim)

    def match_dimension(self, points: Any) -> SetValuedMap:
        dim = getattr(points, "dim", None) or np.size(points)
        if not self._arguments or dim <= self.dim:
            return self
        f, vectorized = self._arguments
        return PerturbedMap(f, np.zeros(dim), vectorized=vectorized)

    def __call__(self, x: ArrayLike) -> ConvexSet:
        return SetValuedMap.__call__(self.match_dimension(x), x)

    def _moved(self, x: Floats) -> Any:
        return self.spread + centre if np.isfinite(centre := self.f(x)).all() else centre

    def peak(self, X: Floats, c: Floats) -> Floats:
        return self.f(X)[:, None] + self.spread.peak(c)

    def smallest(self, X: Floats, norm: Norm = EUCLIDEAN) -> Floats:
        drift = self.f(X)
        return drift + self.spread.separate(-drift, norm)[0]

    def minus_identity(self) -> PerturbedMap:
        return PerturbedMap(self._subtract_points, self.spread, vectorized=True)

    def _subtract_points(self, x: Floats) -> Floats:
        return self.f(x.T).T - x


def _infer_dimension(f: Any, vectorized: bool) -> int:
    """Return the smallest d for which f maps d numbers to d numbers, or 1 if none is found."""
    for dim in range(1, MAX_INFERRED_DIM + 1):
        with suppress(Exception), np.errstate(all="ignore"):
            batched(f, "f", (dim,), vectorized)(np.full((1, dim), 0.5))
            return dim
    return 1


class AffineMap(PerturbedMap):
    """H(x) = Ax + b + spread. Without a spread it is single-valued.

    Example:
        >>> AffineMap(-1, spread=Box(-0.5, 0.5))(2)
        Box([-2.5], [-1.5])
    """

    def __init__(self, A: ArrayLike, b: ArrayLike = 0.0, spread: ConvexSet | None = None) -> None:
        self.A = frozen(np.atleast_2d(finite_array(A, "A")))
        if self.A.shape != (d := len(self.A), d):
            raise ValueError(f"A has shape {self.A.shape}; it must be a square matrix")
        self.b = frozen(per_state(b, d, "b"))
        super().__init__(
            np.positive, as_set(np.zeros(d) if spread is None else spread, "spread", d)
        )
        self.f = self._apply_matrix

    def _apply_matrix(self, X: Floats) -> Floats:
        return X @ self.A.T + self.b

    def minus_identity(self) -> AffineMap:
        A = self.A.copy()  # in fractions, so that 0.9 - 1 is the float that reads as -1/10
        np.fill_diagonal(A, [float(piecewise.fraction(entry) - 1) for entry in np.diag(A)])
        return AffineMap(A, self.b, self.spread)


class IntervalMap(SetValuedMap):
    """H(x) = [low(x), high(x)] on the line, for SymPy expressions in one symbol.

    Checks are exact if both are piecewise polynomial or rational, written with ``Piecewise``,
    ``Abs``, ``sign``, ``Max`` and ``Min``. Without `high` the map is single-valued.
    """

    def __init__(self, low: Any, high: Any = None) -> None:
        if len({str(s) for end in (low, high) for s in getattr(end, "free_symbols", ())}) > 1:
            raise TypeError(
                "low and high must be SymPy expressions in one symbol, the same in both"
            )
        self.low = piecewise.in_x(low, "low")
        self.high = self.low if high is None else piecewise.in_x(high, "high")
        self.ends = piecewise.Formula(self.low), piecewise.Formula(self.high)
        super().__init__(self._make_interval, 1)

    def _make_interval(self, x: Floats) -> Box:
        return Box(*self._at(x))

    def _at(self, X: Floats) -> tuple[Floats, Floats]:
        low, high = (end(X)[..., None] for end in self.ends)
        for point in X[low - high > 1e-12 * np.abs(low)][:1]:
            raise ValueError(f"low exceeds high at x = {show(point)}, so H is empty there")
        return np.minimum(low, high), high

    def peak(self, X: Floats, c: Floats) -> Floats:
        low, high = self._at(X[:, None])
        return np.where(c > 0, high, np.where(c < 0, low, (low + high) / 2))

    def smallest(self, X: Floats, norm: Norm = EUCLIDEAN) -> Floats:
        return np.clip(0 * X, *self._at(X))

    def minus_identity(self) -> IntervalMap:
        return IntervalMap(self.low - piecewise.x, self.high - piecewise.x)

    def filled(self) -> IntervalMap:
        """The map with its jumps filled in, which makes it upper semicontinuous.

        Example:
            >>> IntervalMap(sympy.sign(sympy.Symbol("x"))).filled()(0)
            Box([-1.0], [1.0])
        """
        ends = []
        try:
            pieces = piecewise.cut([self.low, self.high])
        except piecewise.NotPiecewise:
            raise ValueError("only a piecewise rational map can be filled") from None
        for end, side in ((self.low, -1), (self.high, 1)):
            for i, j in piecewise.sides(pieces):
                if piecewise.jump(end, pieces[i], pieces[j]) == side:
                    limit = sympy.cancel(piecewise.branch(end, pieces[j]))
                    end = sympy.Piecewise((limit, _only(pieces, i)), (end, True))
            ends.append(end)
        return IntervalMap(*ends)


def as_interval_map(H: SetValuedMap) -> IntervalMap | None:
    """H in SymPy's terms, if it is a map on the line whose formula is known."""
    if isinstance(H, AffineMap) and H.dim == 1:
        line = piecewise.read_coordinate(H.A[0, 0]) * piecewise.x + piecewise.read_coordinate(
            H.b[0]
        )
        return IntervalMap(*(line + piecewise.read_coordinate(end[0]) for end in H.spread.bounds))
    return H if isinstance(H, IntervalMap) else None


def _only(pieces: list[piecewise.Point], i: int) -> Any:
    """A condition with rational coefficients that holds at this point alone."""
    x, point = piecewise.x, pieces[i]
    if point.value.is_Rational:
        return sympy.Eq(x, point.value)
    between = (x > pieces[i - 1].value) & (x < pieces[i + 1].value)
    return sympy.Eq(point.minimal.as_expr(), 0) & between


def require_map(H: Any, name: str = "H") -> SetValuedMap:
    """The argument, if it is a set-valued map."""
    if not isinstance(H, SetValuedMap):
        raise TypeError(f"{name} must be a map, such as SetValuedMap(function, dim), not {H!r}")
    return H


Selection = Callable[[Floats, float, Generator], Floats]  # (points, time, rng) -> velocities


def select(H: SetValuedMap, rule: Any, name: str = "selection") -> Selection:
    """The selection that a user's rule names. `solution` lists the rules."""
    dim = require_map(H).dim

    def furthest(direction: Selection) -> Selection:
        return lambda X, t, rng: H.peak(X, direction(X, t, rng)[:, None])[:, 0]

    if isinstance(rule, str):
        named = {
            "smallest": select(H, EUCLIDEAN),
            "random": furthest(lambda X, t, rng: rng.normal(size=X.shape)),
            "outward": furthest(lambda X, t, rng: X),
        }
        return named[choice(rule, named, name)]
    if isinstance(rule, Norm):
        return lambda X, t, rng: H.smallest(X, rule)
    if callable(rule):
        return furthest(lambda X, t, _: batched(lambda x: rule(x, t), name, (dim,), False)(X))
    c = per_state(rule, dim, name)
    return furthest(lambda X, t, rng: c + 0 * X)
