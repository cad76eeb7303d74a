"""The sets of an affine inclusion  dx/dt in Ax + b + spread,  in any dimension.

An input u, applied s time units ago, has moved x by exp(As) u. So what can be reached is a sum of
images of the spread. We hold the input constant on short stretches of time. Every point of the
result can then truly be reached, and its support function falls short by about 1e-7, relatively.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import expm

from avi_lib.arrays import Floats
from avi_lib.geometry.convex import ConvexSet, Images, Sum
from avi_lib.geometry.maps import AffineMap

FINENESS = 1500  # stretches in each doubling of s, while the inputs still have their full effect
TURN = 0.002  # the most radians that the solutions may spin through in a stretch
MAX_HALVINGS = 16


def _image(matrix: Floats, base: ConvexSet) -> ConvexSet:
    return Images(matrix[None], base)


def step_matrix(A: Floats, duration: ArrayLike) -> Floats:
    """For each duration, the matrix that takes the stacked (x, u) to where dx/dt = Ax + u leads."""
    d = len(A)
    generator = np.block([[A, np.eye(d)], [np.zeros((d, 2 * d))]])
    matrices: Floats = expm(np.multiply.outer(duration, generator))[..., :d, :]
    return matrices


def held(H: AffineMap, duration: float) -> ConvexSet:
    """Where one input, held for this long, can take x from 0."""
    return _image(step_matrix(H.A, duration)[:, H.dim :], H.spread + H.b)


def _stretches(H: AffineMap, duration: float, effect: float) -> ConvexSet:
    """`held`, with the input free to change often. The shortfall is quadratic in the stretch."""
    turns = np.abs(np.linalg.eigvals(H.A).imag).max() * duration / TURN
    halvings = min(math.ceil(math.log2(1 + max(FINENESS, turns) * effect**0.4)), MAX_HALVINGS)
    reached = held(H, duration / 2**halvings)
    for k in range(halvings, 0, -1):  # twice as long: the same again, and the earlier half moves on
        reached = Images(np.stack([np.eye(H.dim), expm(H.A * duration / 2**k)]), reached)
    return reached


def driven(H: AffineMap, time: float) -> ConvexSet:
    """Everything that can be reached from 0 at this time, which may be infinite."""
    edge, parts = 0.0, list[ConvexSet]()
    while not parts or edge < time:
        effect = min(np.abs(flow := expm(H.A * edge)).sum(axis=1).max(), 1)
        if effect < 1e-9 and time == math.inf:
            return Sum((*parts, _image(flow, resting(H))))
        end = min(time, max(2 * edge, 1 / (np.abs(H.A).sum(axis=1).max() or 1)))
        parts.append(_image(flow, _stretches(H, end - edge, effect)))
        edge = end
    return Sum(tuple(parts))


def resting(H: AffineMap) -> ConvexSet:
    """The points that some constant input holds still."""
    if np.linalg.matrix_rank(H.A) < H.dim:
        raise ValueError("A is singular, so the equilibria are empty or unbounded")
    return _image(np.linalg.inv(-H.A).astype(float), H.spread + H.b)


class Attractor(Sum):
    """The global attractor, which remembers its inclusion."""

    def __init__(self, H: AffineMap) -> None:
        super().__init__((driven(H, math.inf),))
        self.H = H


def is_attractor_of(H: object, K: object) -> bool:
    """Return whether K is the set that `attractor(H)` computed."""
    return isinstance(K, Attractor) and K.H is H
