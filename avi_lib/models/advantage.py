"""Advantages Q(s, a) - J(s), each with a bound on its rounding error.

Every certificate of the solver rests on these. They are computed from the differences
J(s') - J(s), so the rounding error scales with how much J varies and not with its size.
The bound is for the model whose probabilities are divided by their exact sum.
"""

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats, Index
from avi_lib.compiled import kernel
from avi_lib.models.rows import Rows

# A sum of k terms rounds k - 1 times. Renormalising the row, the other products and sums, and
# adding the bound to the advantage round fewer than this many times more.
OTHER_ROUNDINGS = 16
UNDERFLOW = 1e-290  # above anything that underflow can lose


@kernel(inline=True, allocates=False)
def _difference(x: float, y: float) -> float:
    """x - y, in a kernel of its own so that a caller's regrouping cannot split it."""
    return x - y


@kernel(reorder=True, inline=True, allocates=False)
def _dense_drift(rows: Rows, row: Index, here: float, J: Floats) -> tuple[float, float]:
    start, drift, size = np.uint64(rows.start[row]), 0.0, 0.0
    for j in range(np.uint64(len(J))):
        term = rows.probability[start + j] * _difference(J[j], here)
        drift, size = drift + term, size + abs(term)
    return drift, size


@kernel(inline=True, allocates=False)
def _drift(rows: Rows, row: Index, here: float, J: Floats) -> tuple[float, float]:
    """The sum of p (J(s') - here) over a row, and the sum of the terms' sizes."""
    if rows.dense:
        return _dense_drift(rows, row, here, J)
    drift, size = 0.0, 0.0
    for j in range(np.uint64(rows.start[row]), np.uint64(rows.start[row + np.uint64(1)])):
        term = rows.probability[j] * (J[rows.successor[j]] - here)
        drift, size = drift + term, size + abs(term)
    return drift, size


@kernel(inline=True, allocates=False)
def advantage(rows: Rows, row: Index, s: Index, J: Floats) -> tuple[float, float]:
    """Q(s, row) - J(s), and a bound on its rounding error."""
    i = np.uint64(row)
    drift, size = _drift(rows, i, J[s], J)
    reward, leak = rows.reward[i], (1 - rows.gamma + rows.gamma * rows.ending[i]) * J[s]
    roundings = rows.start[i + np.uint64(1)] - rows.start[i] + OTHER_ROUNDINGS
    error = roundings * ROUNDOFF * (abs(reward) + size + abs(leak)) + UNDERFLOW
    return reward + rows.gamma * drift - leak, error


@kernel()
def advantages(rows: Rows, J: Floats) -> tuple[Floats, Floats]:
    """The advantage of every row, and the bounds on their rounding errors."""
    value, error = np.empty(len(rows.reward)), np.empty(len(rows.reward))
    for s in range(len(J)):
        for row in range(rows.first[s], rows.first[s + 1]):
            value[row], error[row] = advantage(rows, row, s, J)
    return value, error
