"""Stacks of points and of directions in R^d. The coordinate is on the last axis."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, finite_array, flag, frozen, real_array
from avi_lib.seed import probe_rng

Batched = Callable[[Floats], Floats]  # a function of a stack of points


def as_points(value: ArrayLike, dim: int, name: str) -> Floats:
    """One point, or a stack. On the line, plain numbers are points."""
    array = finite_array(value, name)
    if dim == 1 and array.ndim < 3 and array.shape[-1:] != (1,):
        return array[..., None]
    if array.shape[-1:] != (dim,):
        raise ValueError(f"{name} has shape {array.shape}; its last axis must have length {dim}")
    return array


def as_vector(value: ArrayLike, name: str) -> Floats:
    """One read-only point, of any dimension."""
    vector = np.atleast_1d(finite_array(value, name))
    if vector.ndim > 1 or not vector.size:
        raise ValueError(f"{name} has shape {vector.shape}; it must be a number or a vector")
    return frozen(vector)


def batched(function: Any, name: str, shape: tuple[int, ...], vectorized: bool) -> Batched:
    """A user's function of one point, made to take a stack. Each result has this `shape`."""
    if not callable(function):
        raise TypeError(f"{name} must be a function of a point, not {function!r}")
    return partial(_evaluate_stack, function, name, shape, flag(vectorized, "vectorized"))


def _evaluate_stack(
    function: Any, name: str, shape: tuple[int, ...], vectorized: bool, X: Floats
) -> Floats:
    if not len(flat := frozen(X.reshape(-1, X.shape[-1]).copy())):
        return np.empty(X.shape[:-1] + shape)
    if vectorized:
        values = real_array(function(flat.T), f"the result of {name}").T
    else:
        values = real_array([function(x) for x in flat], f"the results of {name}")
    if values.size != len(flat) * math.prod(shape) or values.shape[:1] != (len(flat),):
        expected = f"{shape[0]} numbers" if shape else "one number"
        raise ValueError(f"{name} must give {expected} for each point")
    return values.reshape(X.shape[:-1] + shape)


def dot(x: Floats, y: Floats) -> Floats:
    """The inner products of two stacks."""
    product: Floats = np.einsum("...i,...i->...", x, y)
    return product


@cache
def directions(dim: int, n: int) -> Floats:
    """About n unit vectors, spread over the sphere. They include the axes, both ways."""
    if dim == 2:
        angle = np.linspace(0, 2 * np.pi, 8 * -(-n // 8), endpoint=False)
        return frozen(np.stack([np.cos(angle), np.sin(angle)], axis=1).round(15))
    normal = probe_rng().normal(size=(n // 2 if dim > 1 else 0, dim))
    half = np.vstack([np.eye(dim), normal / np.linalg.norm(normal, axis=1, keepdims=True)])
    return frozen(np.vstack([half, -half]))


def gradient(f: Batched, X: Floats, step: Floats | float) -> Floats:
    """Central differences. `step` may differ by point and coordinate."""
    step = (X + step) - X  # so that rounding does not change it
    offsets = step[..., None] * np.eye(X.shape[-1])
    return (f(X[..., None, :] + offsets) - f(X[..., None, :] - offsets)) / (2 * step)


def show(x: ArrayLike) -> str:
    """A point, as a witness names it."""
    values = np.ravel(np.asarray(x, dtype=float)) + 0.0
    entries = [f"{value:.3f}" if 100 < abs(value) < 1e12 else f"{value:.5g}" for value in values]
    return entries[0] if len(entries) == 1 else f"({', '.join(entries)})"
