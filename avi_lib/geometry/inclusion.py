"""Solutions, reachable sets and attractors of a differential inclusion  dx/dt in H(x)."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import expm

from avi_lib.arrays import Floats, count, number, positive
from avi_lib.geometry import affine
from avi_lib.geometry.convex import ConvexSet
from avi_lib.geometry.maps import AffineMap, SetValuedMap, require_map, select
from avi_lib.geometry.points import as_points, directions
from avi_lib.geometry.shapes import as_set
from avi_lib.seed import SEED, probe_rng

MAX_ENTRIES = 25_000_000  # of a stored solution: 200 MB
SOLUTIONS = 256  # that stand in for all of them


def euler(
    velocity: Callable[[Floats, float], Floats], X: Floats, step: Any, n_steps: int
) -> Iterator[Floats]:
    """The corners of Euler's polygons, from X itself. `step` may differ by polygon."""
    yield X
    for k in range(n_steps):
        X = X + step * velocity(X, k * step)
        yield X


def even_times(until: float, step: float) -> Floats:
    """Times from 0 to `until`, at most `step` apart."""
    n_steps = math.ceil(positive(until, "until") / positive(step, "step") * (1 - 1e-12))
    if n_steps > MAX_ENTRIES:
        raise ValueError(f"until / step is {n_steps:.3g}; the limit is {MAX_ENTRIES:.3g}")
    return np.linspace(0, until, n_steps + 1)


def solution(
    H: SetValuedMap,
    start: ArrayLike,
    until: float,
    selection: Any = "smallest",
    *,
    step: float = 0.01,
    seed: int = SEED,
) -> tuple[Floats, Floats]:
    """Euler's approximation of one solution from each start. It may take at most 200 MB.

    Args:
        H: The map.
        start: One point, or a stack of them.
        until: The last time.
        selection: Which velocity to take from H(x). ``"smallest"`` takes the shortest, and a `Norm`
            the shortest in that norm. The other rules take the one that reaches furthest in some
            direction: a fixed vector, a function ``(x, t) -> direction``, ``"outward"`` for x
            itself, or ``"random"`` for a fresh direction at each step.
        step: The largest step of time.
        seed: For the random rule.

    Returns:
        The times, and the points, indexed [start, time, coordinate] or [time, coordinate].
    """
    rule, X = select(H, selection), as_points(start, H.dim, "start")
    times, rng = even_times(until, step), np.random.default_rng(count(seed, "seed", low=0))
    if X.size * len(times) > MAX_ENTRIES:
        raise ValueError("the solutions would exceed 200 MB: use fewer starts or a larger step")
    corners = euler(lambda X, t: rule(X, t, rng), X.reshape(-1, H.dim), times[1], len(times) - 1)
    return times, np.stack(list(corners), axis=1).reshape(*X.shape[:-1], len(times), H.dim)


@dataclass(frozen=True, eq=False)
class InnerApproximation:
    """Points that solutions were seen to reach, up to Euler's error. The true set may be larger.

    Attributes:
        points: One point a row.
    """

    points: Floats

    def __repr__(self) -> str:
        return f"InnerApproximation({len(self.points)} points)"


def _explore(H: SetValuedMap, start: ConvexSet, until: float, step: float) -> InnerApproximation:
    """Each solution pushes in one direction, and then in another for the last part of its time."""
    rng, times = probe_rng(), even_times(until, step)
    c = directions(H.dim, SOLUTIONS // 4)
    first, last = c[np.arange(SOLUTIONS) % len(c)], c[rng.integers(len(c), size=SOLUTIONS)]
    switch = until - np.geomspace(min(0.1, until / 10), min(10, until), SOLUTIONS)[:, None]
    switch[: len(c)] = np.inf
    depth = np.ones((SOLUTIONS, 1))
    depth[1 + len(c) :: 2], depth[1 + len(c) :: 4] = rng.random(depth[1 + len(c) :: 2].shape), 0
    middle = start.peak(c).mean(axis=0)
    starts, first = middle + depth * (start.peak(first) - middle), depth * first  # some wait inside

    def velocity(X: Floats, t: float) -> Floats:
        return H.peak(X, np.where(t < switch, first, last)[:, None])[:, 0]

    for X in euler(velocity, starts, times[1], len(times) - 1):
        if not np.abs(X).max() < 1e100:
            raise ValueError("a solution runs off to infinity, or the step is too large for H")
    return InnerApproximation(X)


def reachable(
    H: SetValuedMap, start: ConvexSet | ArrayLike, time: float, *, step: float = 0.01
) -> ConvexSet | InnerApproximation:
    """Where solutions from a point, or from a convex set, can be at this time.

    For an `AffineMap` this is a convex set, whose support function is right to about seven digits.
    For any other map it is an `InnerApproximation`, from Euler's method with this `step`.
    """
    first, time = as_set(start, "start", require_map(H).dim), number(time, "time", low=0)
    positive(step, "step")
    if not isinstance(H, AffineMap):
        return _explore(H, first, time, step) if time else first
    if np.linalg.eigvals(H.A).real.max() * time > 600:
        raise ValueError(f"at time {time:g} the solutions are too large for double precision")
    moved: ConvexSet = expm(H.A * time) @ first
    return moved + affine.driven(H, time)


def attractor(
    H: SetValuedMap, within: ConvexSet | None = None, *, until: float = 30.0, step: float = 0.01
) -> ConvexSet | InnerApproximation:
    """The points that solutions can keep coming back to, however long they run.

    For an `AffineMap` this is the global attractor, as a convex set. For any other map it is an
    `InnerApproximation`: where solutions from `within` are at the time `until`, which
    must be long enough for them to forget their starts.
    """
    if isinstance(H := require_map(H), AffineMap):
        if np.linalg.eigvals(H.A).real.max() > -1e-12 * np.abs(H.A).max() or not H.A.any():
            raise ValueError(
                "A has an eigenvalue whose real part is not negative: nothing attracts"
            )
        return affine.Attractor(H)
    if within is None:
        raise ValueError("within is needed, as the set to start from, unless H is an AffineMap")
    return _explore(H, as_set(within, "within", H.dim), until, step)


def equilibria(H: AffineMap) -> ConvexSet:
    """The points x of an affine inclusion with 0 in H(x)."""
    if not isinstance(H, AffineMap):
        raise TypeError(
            f"H must be an AffineMap, not {H!r}; test one point by H(x).distance(0 * x)"
        )
    return affine.resting(H)
