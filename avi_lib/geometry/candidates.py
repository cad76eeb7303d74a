"""Candidates for a Lyapunov function, in the forms that a user may give them."""

import math
import re
from abc import ABC, abstractmethod
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sympy
from numpy.typing import ArrayLike

from avi_lib.arrays import ROUNDOFF, Floats, flag
from avi_lib.geometry import piecewise
from avi_lib.geometry.convex import ConvexSet
from avi_lib.geometry.matrices import is_negative
from avi_lib.geometry.norms import EUCLIDEAN, Norm, require_norm
from avi_lib.geometry.points import Batched, as_points, batched
from avi_lib.geometry.shapes import Ball, Box, as_set


class Candidate(ABC):
    """A function V that takes one point or a stack of them."""

    dim: int
    rough = False  # its own error could make it seem to rise

    @abstractmethod
    def on_stack(self, X: Floats) -> Floats:
        """V at points that are already checked."""

    def __call__(self, x: ArrayLike) -> Floats:
        return self.on_stack(as_points(x, self.dim, "x"))


class DistanceTo(Candidate):
    """V(x) = the distance from x to a point or a convex set. Call it on a point or a stack.

    The norm is by default a ball's own, and otherwise Euclidean. A set other than a box, or a ball
    in its own norm, is replaced by some hundreds of its supporting planes. The set's own
    ``distance`` is slower and more accurate.

    Example:
        >>> DistanceTo(Ball([0, 0], 1, Norm(np.inf)))([[3, 2], [0.5, 0]])
        array([2., 0.])
    """

    def __init__(self, target: ConvexSet | ArrayLike, norm: Norm | None = None) -> None:
        self.target = as_set(target, "target")
        self.norm = require_norm(getattr(target, "norm", EUCLIDEAN) if norm is None else norm)
        self.dim = self.target.dim

    def on_stack(self, X: Floats) -> Floats:
        return np.maximum(self.target.level(X, self.norm), 0)

    def precisely(self, X: Floats) -> Floats:
        """The distance to the set itself, and not to its supporting planes."""
        return self.norm(X - self.target.separate(X, self.norm)[0])

    def __repr__(self) -> str:
        return f"DistanceTo({self.target}, {self.norm})"


def order_symbols(V: Any) -> list[Any]:
    """Return the symbols of V as coordinates, if their order is evident or irrelevant."""
    symbols = sorted(V.free_symbols, key=lambda symbol: (len(symbol.name), symbol.name))
    names = [symbol.name for symbol in symbols]
    is_numbered = all(re.fullmatch(r"\D+\d+", name) for name in names)
    is_numbered &= len({name.rstrip("0123456789") for name in names}) == 1
    is_evident = len(set(names)) == len(names) and (is_numbered or names == [*"xyz"][: len(names)])
    swaps = ({first: second, second: first} for first, second in pairwise(symbols))
    if not (is_evident or all(V.xreplace(swap) == V for swap in swaps)):
        raise ValueError(
            f"V does not say which of {', '.join(names)} is which coordinate: "
            f"pass sympy.Lambda(({', '.join(names)}), V), with the symbols in the right order"
        )
    return symbols


def as_candidate(V: Any, dim: int) -> Any:
    """V with a norm read as a distance to 0, and a SymPy expression as a Lambda."""
    if isinstance(V, Norm):
        return DistanceTo(np.zeros(dim), V)
    if isinstance(V, sympy.Expr) and not isinstance(V, sympy.Lambda):
        symbols = order_symbols(V) or sympy.symbols(f"x:{dim}")
        V = sympy.Lambda(tuple(symbols), V)
    if isinstance(V, sympy.Lambda) and (len(V.variables) != dim or V.free_symbols):
        raise ValueError(f"V needs one symbol for each of {dim} coordinates: use sympy.Lambda")
    if isinstance(V, Candidate) and V.dim != dim:
        raise ValueError(f"V has dimension {V.dim}, not {dim}")
    return V


def evaluator(V: Any, vectorized: bool) -> Batched:
    """A candidate as a function of a stack."""
    flag(vectorized, "vectorized")
    if isinstance(V, sympy.Lambda):
        return piecewise.Formula(V.expr, V.variables)
    return V.on_stack if isinstance(V, Candidate) else batched(V, "V", (), vectorized)


def on_line(V: Any) -> Any:
    """A candidate of one variable as a SymPy expression, or None."""
    if isinstance(V, sympy.Lambda):
        return piecewise.in_x(V.expr, "V")
    if not isinstance(V, DistanceTo):
        return None
    (low, high), x = interval(V.target), piecewise.x
    return piecewise.read_coordinate(V.norm(1)) * sympy.Max(x - high, low - x, 0)


def interval(S: ConvexSet) -> tuple[Any, Any]:
    """The ends of a set on the line, as fractions."""
    if isinstance(S, Ball):
        centre = piecewise.read_coordinate(S.centre[0])
        radius = piecewise.read_coordinate(S.radius) / piecewise.read_coordinate(S.norm(1))
        return centre - radius, centre + radius
    low, high = (piecewise.read_coordinate(end[0]) for end in S.bounds)
    return low, high


class Radial(NamedTuple):
    """V grows strictly with the norm of x - centre outside a ball, and is constant on the ball."""

    ball: Ball
    least: Any  # that constant
    is_rounded: bool = False  # this is true only up to the rounding of the floats in V


def quadratic(V: Any) -> tuple[Any, bool] | None:
    """The polynomial q, and whether it is clipped, if V is q or max(0, q) with q of degree 2."""
    if not isinstance(V, sympy.Lambda):
        return None
    clipped = isinstance(V.expr, sympy.Max) and V.expr.args[0] == 0 and len(V.expr.args) == 2
    q = V.expr.args[1] if clipped else V.expr
    poly = q.xreplace({f: piecewise.fraction(f) for f in q.atoms(sympy.Float)}).as_poly(
        *V.variables
    )
    is_rational = poly is not None and all(c.is_Rational for c in poly.coeffs())
    return (poly, clipped) if is_rational and poly.total_degree() == 2 else None


def _propagate_rounding(f: Any, point: dict[Any, Any]) -> tuple[float, float]:
    """Return a polynomial's value at a point, and what the rounding of its floats can change."""
    if f.is_Atom:
        value = float(point.get(f, f))
        return value, 16 * ROUNDOFF * abs(value) * (f.is_Float and not piecewise.typed(value))
    factors = [f.base] * int(f.exp) if f.is_Pow and f.has(*point) else f.args
    values, errors = np.array([_propagate_rounding(part, point) for part in factors]).T
    if f.is_Add:
        return values.sum(), errors.sum()
    if not f.has(*point):
        return float(f), 0.0
    terms = reduce(
        np.convolve, np.stack([np.abs(values), errors], axis=1)
    )  # by order in the errors
    return values.prod(), terms[1:].sum()


def radial(V: Any) -> Radial | None:
    """V's ball, if V is a distance to a ball in that ball's norm, or a definite quadratic."""
    if isinstance(V, DistanceTo):
        S, (low, high) = V.target, V.target.bounds
        if isinstance(S, Ball) and S.norm == V.norm:
            return Radial(S, 0)
        ball = Ball((low + high) / 2, float(V.norm(high - low)) / 2, V.norm)
        cube = V.norm.p == math.inf and isinstance(S, Box)
        fits = not ball.radius or (cube and np.array_equal(ball.bounds, S.bounds))
        return Radial(ball, 0) if fits else None
    if (found := quadratic(V)) is None:
        return None
    (poly, clipped), zero = found, [0] * len(V.variables)
    P = sympy.hessian(poly.as_expr(), V.variables) / 2
    if not is_negative(-P, strictly=True):
        return None
    centre = -P.LUsolve(sympy.Matrix([poly.diff(v)(*zero) for v in V.variables])) / 2
    least, q = poly(*centre), V.expr.args[1] if clipped else V.expr
    if abs(least) <= _propagate_rounding(q, dict(zip(V.variables, centre, strict=True)))[1]:
        least = 0
    try:
        norm = Norm(2, np.array(P, dtype=float))
    except ValueError:  # it is singular to rounding
        return None
    ball = Ball([float(z) for z in centre], math.sqrt(max(-least, 0)) * clipped, norm)
    is_rounded = not piecewise.typed([float(each) for each in V.atoms(sympy.Float)])
    return Radial(ball, max(least, 0) if clipped else least, is_rounded)
