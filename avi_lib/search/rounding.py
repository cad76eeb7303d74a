"""Telling a feature of a function from an artefact of its floating-point evaluation."""

import numpy as np

from avi_lib.arrays import Floats, Mask
from avi_lib.geometry.points import Batched
from avi_lib.seed import probe_rng

NOISE_SPACINGS = np.array([1e-4, 1e-6, 1e-8, 1e-10])  # relative to the function's length scale
SINGLE_TO_DOUBLE = 2**29  # the ratio of the rounding units of float32 and float64
MIN_NORMAL = 1e-290  # smaller values may have lost digits to underflow


def guard_evaluation(f: Batched, shape: tuple[int, ...] = ()) -> Batched:
    """Return f with NaN, of this `shape`, wherever it raises an arithmetic or a domain error.

    A search visits points far from those that the user had in mind.
    """

    def evaluate(X: Floats) -> Floats:
        try:
            return f(X)
        except ArithmeticError, ValueError:
            if X.size == X.shape[-1]:
                return np.full(X.shape[:-1] + shape, np.nan)
        halves = np.array_split(X.reshape(-1, X.shape[-1]), 2)
        return np.concatenate([evaluate(half) for half in halves]).reshape(X.shape[:-1] + shape)

    return evaluate


def is_single_precision(values: Floats) -> Mask:
    """Return where a value is a float32. One that was computed in float64 rarely is."""
    return np.asarray(values.clip(-1e38, 1e38).astype(np.float32) == values)


def estimate_noise(f: Batched, X: Floats, lengths: Floats | float) -> Floats:
    """Return the size of the rounding errors of f near each row of X, by component.

    At spacings far below the length scale, the fourth differences of a smooth function consist of
    rounding errors, including those of cancellation inside f. A kink or a jump affects at most 4
    of 9 consecutive differences, so it does not affect their median.
    """
    rng, spacings = probe_rng(5), np.multiply.outer(np.arange(-6, 7), NOISE_SPACINGS)
    first = lengths * rng.uniform(0.5, 1, X.shape)
    second = first * np.resize([1, -0.7, 0.4], X.shape[1])  # in case f is level along the first
    offsets = np.concatenate([np.multiply.outer(spacings, each) for each in (first, second)], 1)
    differences = np.abs(np.diff(f(X + offsets), 4, axis=0))
    noise: Floats = np.median(differences, axis=0).max(axis=0)
    return noise


def is_true_plateau(f: Batched, inside: Floats, probes: Floats) -> bool:
    """Return whether f is constant near `inside` by its definition, and not through rounding.

    Bisection towards a probe with another value finds the edge of the plateau. Beyond a true edge,
    f moves away at once. Beyond an edge made by rounding, it stays one rounding unit away.
    """
    level = f(inside[None])[0]
    others = probes[np.abs(f(probes) - level) > 0]
    if not len(others):
        return True
    outside = others[0]
    start, way = inside, outside - inside
    for _ in range(70):
        middle = (inside + outside) / 2
        if f(middle[None])[0] == level:
            inside = middle
        else:
            outside = middle
    step = (outside - start) / 100 + 1e-12 * way + 64 * np.sign(way) * np.spacing(np.abs(outside))
    first, later = np.abs(f(np.array([outside, outside + step])) - level)
    return bool(later > max(100 * first, MIN_NORMAL))
