"""Definiteness and stability of a matrix, decided without trusting computed eigenvalues.

The eigenvalues of a Jordan block of size d move by the d-th root of a rounding error, so their
computed signs mean little.
"""

import warnings
from fractions import Fraction
from itertools import zip_longest
from typing import Any

import numpy as np
import sympy
from scipy.linalg import matrix_balance, solve_continuous_lyapunov

from avi_lib.arrays import ROUNDOFF, Floats
from avi_lib.geometry import piecewise

MAX_EXACT_DIM = 24  # above this, a characteristic polynomial in fractions takes seconds


def to_fractions(array: Any) -> Any:
    """Return an array of Python's fractions, reading each float as `piecewise.fraction` does."""
    values, indices = np.unique(array, return_inverse=True)
    exact = [Fraction(str(piecewise.fraction(value))) for value in values]
    return np.array(exact, dtype=object)[indices].reshape(np.shape(array))


def to_matrix(array: Any) -> Any:
    return sympy.Matrix(to_fractions(array))


def _compute_coefficients(M: Any) -> list[Any]:
    """Return those of det(sI - M), from the highest power down."""
    return list(M.to_DM().to_field().charpoly())


def is_negative(M: Any, *, strictly: bool) -> bool:
    """Return whether a symmetric rational matrix is negative definite, or else semidefinite."""
    return all(c > 0 if strictly else c >= 0 for c in _compute_coefficients(M))


def is_hurwitz(M: Any) -> bool:
    """Return whether the eigenvalues of a rational matrix have negative real parts (Routh)."""
    coefficients = _compute_coefficients(M)
    upper, lower = coefficients[::2], coefficients[1::2]
    while lower:
        if lower[0] <= 0:
            return False
        pairs = zip_longest(upper[1:], lower[1:], fillvalue=0)
        upper, lower = lower, [a - upper[0] / lower[0] * b for a, b in pairs]
    return True


def _bound_eigenvalues(M: Floats, error: Floats) -> tuple[Floats, float]:
    """Return the eigenvalues of a symmetric matrix scaled to a unit diagonal, and their error.

    The scaling is a congruence, so it preserves their signs.
    """
    scale = np.sqrt(np.abs(np.diag(M)))
    scale = np.outer(*[np.where(scale > 0, scale, 1)] * 2)
    error = (error + 4 * len(M) * ROUNDOFF * np.abs(M)) / scale
    return np.linalg.eigvalsh(M / scale), float(np.linalg.norm(error))


def _apply_inertia_theorem(A: Floats, error: Floats, P: Floats) -> bool | None:
    """If AᵀP + PA is negative definite, then A is Hurwitz exactly when P is positive definite."""
    product_error = np.abs(P) @ (error + 2 * len(A) * ROUNDOFF * np.abs(A))
    rates, margin = _bound_eigenvalues(A.T @ P + P @ A, product_error + product_error.T)
    if not rates.max() < -margin:
        return None
    weights, margin = _bound_eigenvalues(P, 0 * P)
    return None if abs(weights.min()) <= margin else bool(weights.min() > 0)


def certify_hurwitz(A: Floats, error: Floats) -> bool | None:
    """Return whether every matrix within `error` of A, by entry, is Hurwitz, or none is.

    It returns None if it cannot show either.
    """
    if _apply_inertia_theorem(A, error, np.eye(len(A))):
        return True
    balanced, (scale, _) = matrix_balance(A, permute=False, separate=True)
    size = np.abs(balanced).max() or 1
    A, error = balanced / size, error * scale / scale[:, None] / size
    # An eigenvalue to the right of the shift shows instability, even if another lies on the axis.
    for shift in (0, 0.382 * max(np.linalg.eigvals(A).real.max(), 0)):
        shifted = A - shift * np.eye(len(A))
        with warnings.catch_warnings(action="ignore"):  # the solution is only a proposal
            P = solve_continuous_lyapunov(shifted.T, -np.eye(len(A)))
        if np.abs(P).max() < 1e100:
            answer = _apply_inertia_theorem(shifted, error, (P + P.T) / 2)
            if answer is False or (answer and not shift):
                return answer
    return None


def decide_hurwitz(A: Floats) -> tuple[bool | None, bool]:
    """Return whether a matrix of a user's floats is Hurwitz, and whether the answer is exact."""
    if len(A) <= MAX_EXACT_DIM and piecewise.typed(A):
        return is_hurwitz(to_matrix(A)), True
    return certify_hurwitz(A, 16 * ROUNDOFF * np.abs(A)), False
