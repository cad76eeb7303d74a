"""The weighted norms of the paper. Each acts on the last axis, so it takes a stack of vectors."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, finite_array, frozen, number, per_state, real_array


def positive_weights(weights: ArrayLike, n_states: int) -> Floats:
    """One positive weight a state."""
    vector = per_state(weights, n_states, "weights")
    if (vector <= 0).any():
        raise ValueError(f"weights[{vector.argmin()}] is {vector.min()}; weights must be positive")
    return vector


def max_norm(x: ArrayLike, weights: ArrayLike = 1.0) -> Floats:
    """The weighted max-norm: the largest ``|x[s]| / weights[s]``."""
    array = np.atleast_1d(real_array(x, "x"))
    return _length(array / positive_weights(weights, array.shape[-1]), math.inf)


def p_norm(x: ArrayLike, p: float = 2.0, weights: ArrayLike = 1.0) -> Floats:
    """The weighted p-norm: the p-th root of the sum of ``weights[s] * |x[s]| ** p``."""
    p, array = number(p, "p", low=1), np.atleast_1d(real_array(x, "x"))
    return _length(array, p, positive_weights(weights, array.shape[-1]))


def _length(x: Floats, p: float, omega: Floats | None = None) -> Floats:
    size = np.abs(x)
    largest: Floats = size.max(axis=-1)
    if p == math.inf:
        return largest
    unit = np.where((largest > 0) & np.isfinite(largest), largest, 1.0)  # powers cannot overflow
    omega = np.ones(size.shape[-1]) if omega is None else omega
    norm: Floats = unit * ((size / unit[..., None]) ** p @ omega) ** (1 / p)
    return norm


def _conjugate(p: float) -> float:
    return math.inf if p == 1 else 1.0 if p == math.inf else p / (p - 1)


def _peak(c: Floats, p: float) -> Floats:
    """A point u of the plain p-norm's unit ball with the largest c . u."""
    if p == math.inf:
        return np.sign(c)
    size = np.abs(c)
    if p == 1:
        return np.where(np.arange(c.shape[-1]) == size.argmax(axis=-1)[..., None], np.sign(c), 0.0)
    largest = size.max(axis=-1, keepdims=True)
    u = (size / np.where(largest > 0, largest, 1)) ** (1 / (p - 1))
    peak: Floats = np.sign(c) * u / np.maximum((u**p).sum(axis=-1, keepdims=True), 1) ** (1 / p)
    return peak


class Norm:
    """A norm, as a value to pass around. Call it on a vector, or on a stack of them.

    Args:
        p: At least 1, as in `p_norm`, or ``np.inf`` for `max_norm`.
        weights: One number, or one for each coordinate. With ``p=2``, a symmetric positive definite
            matrix P gives the square root of ``x @ P @ x``.

    Example:
        >>> float(Norm(np.inf, weights=[1, 4])([1, -8]))
        2.0
    """

    def __init__(self, p: float = 2.0, weights: ArrayLike = 1.0) -> None:
        self.p = math.inf if np.array_equal(p, math.inf) else number(p, "p", low=1)
        self.weights = frozen(w := finite_array(weights, "weights"))
        self._plain: Any
        self._back: Any
        if w.ndim < 2:
            positive_weights(w, w.size)
            self._plain = 1 / w if p == math.inf else w ** (1 / p)
            self._back = 1 / self._plain
            return
        symmetric = w.ndim == 2 and w.shape == w.T.shape and np.allclose(w, w.T, rtol=1e-12, atol=0)
        if p != 2 or not symmetric or np.linalg.eigvalsh(w).min() <= 0:
            raise ValueError(
                "a matrix of weights needs p=2, and must be symmetric positive definite"
            )
        self._plain = np.linalg.cholesky(w)
        self._back = np.linalg.inv(self._plain)

    def _times(self, x: ArrayLike, factor: Floats) -> Floats:
        array = np.atleast_1d(np.asarray(x, dtype=float))
        if factor.shape[:1] not in ((), array.shape[-1:]):
            raise ValueError(f"the norm has {len(factor)} weights, but x has shape {array.shape}")
        product: Floats = array @ factor if factor.ndim == 2 else array * factor
        return product

    def plain(self, x: ArrayLike) -> Floats:
        """x in the coordinates where this norm has no weights."""
        return self._times(x, self._plain)

    def __call__(self, x: ArrayLike) -> Floats:
        return _length(self.plain(x), self.p)

    def dual(self, c: ArrayLike) -> Floats:
        """The largest ``c . u`` over the unit ball."""
        return _length(self._times(c, self._back.T), _conjugate(self.p))

    def extreme(self, c: ArrayLike) -> Floats:
        """A point u of the unit ball where ``c . u`` is largest."""
        return self._times(_peak(self._times(c, self._back.T), self.p), self._back)

    def gradient(self, x: ArrayLike) -> Floats:
        """A direction c of dual norm 1 with ``c . x`` equal to the norm of x, or 0 at x = 0."""
        return self._times(_peak(self.plain(x), _conjugate(self.p)), self._plain.T)

    def __eq__(self, other: object) -> bool:
        return self is other or repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"Norm({self.p}, weights={self.weights.tolist()})"


EUCLIDEAN = Norm()


def require_norm(norm: Any, dim: int | None = None) -> Norm:
    """The argument, if it is a norm, and one on this space if `dim` is given."""
    if not isinstance(norm, Norm):
        raise TypeError(f"norm must be a Norm, such as Norm(np.inf), not {norm!r}")
    if dim is not None:
        norm.plain(np.zeros(dim))  # raises if the dimensions differ
    return norm
