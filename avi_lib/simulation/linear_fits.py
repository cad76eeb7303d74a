"""Linear approximation operators: the paper's A, as a fixed matrix that is never formed."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.linalg import orth, pinv

from avi_lib.arrays import Floats, finite_array, frozen, per_state, to_dense


def feature_matrix(features: ArrayLike) -> Floats:
    """One row of features a state. A vector is a single feature."""
    matrix = finite_array(to_dense(features), "features")
    if matrix.ndim not in (1, 2) or not matrix.size:
        raise ValueError(f"features has shape {matrix.shape}; it must have one row for each state")
    return frozen(matrix.reshape(len(matrix), -1))


def fit_weights(weights: ArrayLike, n_states: int) -> Floats:
    """How much each state counts in a fit. A state with weight 0 is left out."""
    vector = per_state(weights, n_states, "weights")
    if vector.min() < 0:
        raise ValueError(f"weights[{vector.argmin()}] is {vector.min()}; it must not be negative")
    if not vector.any():
        raise ValueError("weights are all 0; at least one state must count in the fit")
    return frozen(vector)


def targets(y: ArrayLike, n_states: int, name: str) -> Floats:
    """The values to be fitted, with the state on the first axis."""
    values = np.asarray(y, dtype=float)
    if values.shape[:1] != (n_states,):
        raise ValueError(f"{name} describes {n_states} states, but TJ has shape {values.shape}")
    return values


class LinearFit:
    """An operator with no state, which every path can share."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class Aggregation(LinearFit):
    """Replace each value by the mean over its group of states.

    Args:
        groups: The label of each state's group.
        weights: How much each state counts in its group's mean.

    Example:
        >>> Aggregation(["a", "b", "b"])([1, 2, 4])
        array([1., 3., 3.])
    """

    def __init__(self, groups: ArrayLike, weights: ArrayLike = 1.0) -> None:
        labels = np.asarray(groups)
        if labels.ndim != 1 or not labels.size:
            raise ValueError(f"groups has shape {labels.shape}; it must give each state one label")
        if labels.dtype.kind == "f":
            finite_array(labels, "groups")
        names, self._group = np.unique(labels, return_inverse=True)
        omega = fit_weights(weights, len(labels))
        total = np.bincount(self._group, omega)
        for name in names[total == 0][:1].tolist():
            raise ValueError(f"weights are 0 throughout group {name!r}, so it has no mean")
        where = self._group, np.arange(len(labels))
        self._mean = sp.csr_array((omega / total[self._group], where))

    def __call__(self, y: ArrayLike) -> Floats:
        means: Floats = self._mean @ targets(y, len(self._group), "groups")
        return means[self._group]


class LeastSquares(LinearFit):
    """The combination of the features that is closest in the weighted 2-norm.

    No constant feature is added. The features may be dependent. If weights of 0 leave several
    fits equally close, the shortest is returned.

    Args:
        features: ``features[s, k]``, or a vector for a single feature.
        weights: How much each state's squared error counts.

    Example:
        >>> LeastSquares([1, 2])([1, 1])
        array([0.6, 1.2])
    """

    def __init__(self, features: ArrayLike, weights: ArrayLike = 1.0) -> None:
        matrix = feature_matrix(features)
        root = np.sqrt(fit_weights(weights, len(matrix)))
        size = np.abs(matrix).max(axis=0)
        self._basis = orth(matrix / np.where(size > 0, size, 1))  # units must not decide the rank
        weighted = root[:, None] * self._basis
        inverse = pinv(weighted)
        self._coefficients = inverse * root
        # How much rounding in the weighted problem is amplified.
        self.condition_number = np.linalg.norm(weighted) * np.linalg.norm(inverse)

    def __call__(self, y: ArrayLike) -> Floats:
        fit: Floats = self._basis @ (self._coefficients @ targets(y, len(self._basis), "features"))
        return fit
