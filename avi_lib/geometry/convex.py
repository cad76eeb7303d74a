"""Compact convex sets, known by their support functions h(c) = max of c . x over the set."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull, QhullError

from avi_lib.arrays import Floats, finite_array, frozen, number
from avi_lib.geometry.nearest import nearest
from avi_lib.geometry.norms import EUCLIDEAN, Norm, require_norm
from avi_lib.geometry.points import as_points, directions, dot

MAX_VERTICES = 1024  # a set with more is treated as if it were curved
PLANES = 256  # in `level`, about this many supporting planes stand in for a set in the plane


class ConvexSet(ABC):
    """A non-empty compact convex set. Each method takes one point or direction, or a stack.

    Sets can be added to each other and to vectors, scaled by a number, and mapped by
    ``matrix @ set``.

    Attributes:
        dim: The dimension of the space.
    """

    dim: int
    __array_ufunc__ = None  # so that an array on the left leaves the operation to us

    @abstractmethod
    def peak(self, c: Floats) -> Floats:
        """`extreme`, for directions that are already checked."""

    @property
    def vertices(self) -> Floats | None:
        """Points whose hull is the set, if there are few enough."""
        return None

    def extreme(self, direction: ArrayLike) -> Floats:
        """A point of the set that reaches furthest in this direction."""
        return self.peak(as_points(direction, self.dim, "direction"))

    def support(self, direction: ArrayLike) -> Floats:
        """The largest ``direction . x`` over the set."""
        c = as_points(direction, self.dim, "direction")
        return dot(c, self.peak(c))

    def separate(self, X: Floats, norm: Norm) -> tuple[Floats, Floats]:
        """The nearest points, and the directions in which X is furthest beyond the set."""
        pairs = np.array([nearest(self.peak, x, norm) for x in X.reshape(-1, self.dim)])
        points, outward = np.moveaxis(pairs.reshape(*X.shape[:-1], 2, self.dim), -2, 0)
        return points, outward

    def project(self, x: ArrayLike, norm: Norm = EUCLIDEAN) -> Floats:
        """A point of the set nearest to x. On a curved set it is found to about seven digits."""
        return self.separate(as_points(x, self.dim, "x"), require_norm(norm))[0]

    def distance(self, x: ArrayLike, norm: Norm = EUCLIDEAN) -> Floats:
        """The distance from x to the set."""
        return require_norm(norm)(as_points(x, self.dim, "x") - self.project(x, norm))

    @cached_property
    def planes(self) -> tuple[Floats, Floats]:
        """Unit normals and their supports. Up to three dimensions they hold a polytope's facets."""
        c = directions(self.dim, PLANES * min(self.dim - 1, 4))
        corners = self.peak(c) if self.vertices is None else self.vertices
        if self.dim in (2, 3):
            try:
                c = np.vstack([c, np.unique(ConvexHull(corners).equations[:, :-1], axis=0)])
            except QhullError:  # the set is flat, so its own plane matters most
                axes = np.linalg.svd(corners - corners[0], full_matrices=len(corners) < 3)[2]
                c = np.vstack([c, axes, -axes])
        return c, self.support(c)

    def level(self, X: Floats, norm: Norm = EUCLIDEAN) -> Floats:
        """A quick signed distance: negative inside, and positive only outside."""
        c, h = self.planes
        scale, flat = norm.dual(c), X.reshape(-1, self.dim)
        c, h, chunks = c.T / scale, h / scale, np.array_split(flat, len(flat) // 64 + 1)
        levels = [(chunk @ c - h).max(axis=1, initial=-np.inf) for chunk in chunks]
        return np.concatenate(levels).reshape(X.shape[:-1])

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The corners of the smallest box that holds the set."""
        return frozen(-self.support(-np.eye(self.dim))), frozen(self.support(np.eye(self.dim)))

    def shifted(self, offset: Floats) -> ConvexSet:
        return Shifted(self, offset)

    def __add__(self, other: Any) -> ConvexSet:
        if isinstance(other, ConvexSet):
            same_space(self, other)
            return Sum((self, other))
        offset = finite_array(other, "the offset")
        if offset.shape not in ((), (self.dim,)):
            raise ValueError(f"cannot add shape {offset.shape} to a set in dimension {self.dim}")
        return self.shifted(np.full(self.dim, offset))

    def __rmatmul__(self, matrix: ArrayLike) -> ConvexSet:
        M = finite_array(matrix, "the matrix")
        if M.ndim != 2 or M.shape[1] != self.dim:
            raise ValueError(f"a matrix of shape {M.shape} cannot map dimension {self.dim}")
        return Images(M[None], self)

    def __mul__(self, factor: float) -> ConvexSet:
        return self.__rmatmul__(number(factor, "the factor") * np.eye(self.dim))

    def __neg__(self) -> ConvexSet:
        return self * -1

    def __sub__(self, other: Any) -> ConvexSet:
        return self + (-other if isinstance(other, ConvexSet) else np.negative(other))

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        return f"ConvexSet(dim={self.dim})"


def same_space(A: Any, B: Any) -> None:
    """Raise unless these are convex sets of one dimension."""
    for name, each in {"A": A, "B": B}.items():
        if not isinstance(each, ConvexSet):
            raise TypeError(f"{name} must be a convex set, such as a Ball or a Box, not {each!r}")
    if A.dim != B.dim:
        raise ValueError(f"the sets have different dimensions: {A.dim} and {B.dim}")


class Shifted(ConvexSet):
    def __init__(self, base: ConvexSet, offset: Floats) -> None:
        self.base, self.offset, self.dim = base, offset, base.dim

    def peak(self, c: Floats) -> Floats:
        return self.base.peak(c) + self.offset

    @property
    def vertices(self) -> Floats | None:
        return None if (corners := self.base.vertices) is None else corners + self.offset

    def shifted(self, offset: Floats) -> ConvexSet:
        return Shifted(self.base, self.offset + offset)


class Sum(ConvexSet):
    """Every sum of one point from each part."""

    def __init__(self, parts: tuple[ConvexSet, ...]) -> None:
        self.parts, self.dim = parts, parts[0].dim

    def peak(self, c: Floats) -> Floats:
        return sum((part.peak(c) for part in self.parts), np.zeros(self.dim))

    @property
    def vertices(self) -> Floats | None:
        sums = np.zeros((1, self.dim))
        for corners in (part.vertices for part in self.parts):
            if corners is None or len(corners) * len(sums) > MAX_VERTICES:
                return None
            sums = (sums[:, None] + corners).reshape(-1, self.dim)
        return sums


class Images(ConvexSet):
    """The sum of the images of one set under a stack of matrices."""

    def __init__(self, matrices: Floats, base: ConvexSet) -> None:
        self.matrices, self.base, self.dim = matrices, base, matrices.shape[1]

    def peak(self, c: Floats) -> Floats:
        flat = c.reshape(-1, self.dim).T  # with the coordinate first, NumPy's inner loops are long
        points = self.base.peak(np.hstack([M.T @ flat for M in self.matrices]).T).T
        parts = zip(self.matrices, np.hsplit(points, len(self.matrices)), strict=True)
        total: Floats = np.sum([M @ part for M, part in parts], axis=0).T
        return total.reshape(c.shape)

    @property
    def vertices(self) -> Floats | None:
        corners = self.base.vertices if len(self.matrices) == 1 else None
        return None if corners is None else corners @ self.matrices[0].T
