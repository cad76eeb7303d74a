"""The Bellman operator, equation (3) of the paper:

    (TJ)(s) = max over a of  r(s, a) + gamma E[J(s') | s, a],

where an outcome that ends the episode adds nothing to the expectation.
"""

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, Index, per_state, real_array
from avi_lib.compiled import kernel
from avi_lib.models.mdp import MDP, require_mdp
from avi_lib.models.rows import Rows


def bellman(mdp: MDP, J: ArrayLike) -> Floats:
    """TJ, for one vector or for a stack of them with the state on the last axis.

    For the operator of a policy, pass ``mdp.under(policy)``.
    """
    S, values = require_mdp(mdp).n_states, real_array(J, "J")
    if values.shape[-1:] != (S,):
        raise ValueError(f"J has shape {values.shape}, but the model has {S} states")
    tile = np.ascontiguousarray(values.reshape(-1, S).T)
    TJ = np.empty_like(tile)
    if tile.shape[1] == 1:
        backup_one(mdp.rows, mdp.sign, tile, TJ)
    else:
        backup_many(mdp.rows, mdp.sign, tile, np.zeros(tile.shape[1]), TJ)
    TJ[:, np.isnan(tile).any(axis=0)] = np.nan  # a maximum could hide it
    return TJ.T.reshape(values.shape)


def q_factors(mdp: MDP, J: ArrayLike) -> Floats:
    """``Q[s, a] = r(s, a) + gamma E[J(s')]``. An unavailable action gets the worst infinity."""
    values = per_state(J, require_mdp(mdp).n_states, "J")
    Q = mdp.R + mdp.gamma * (mdp.P @ values).reshape(mdp.R.shape)
    return np.where(mdp.available | mdp.terminal[:, None], Q, -mdp.sign * np.inf)


@kernel(reorder=True, inline=True, allocates=False)
def _dense_expectation(rows: Rows, row: Index, J: Floats) -> float:
    total, start = 0.0, np.uint64(rows.start[row])
    for j in range(np.uint64(len(J))):
        total += rows.probability[start + j] * J[j]
    return total


@kernel(inline=True, allocates=False)
def expectation(rows: Rows, row: Index, J: Floats) -> float:
    """E[J(s')] after one row. Sparse rows are too short to gain from a regrouped sum."""
    if rows.dense:
        return _dense_expectation(rows, row, J)
    total, i = 0.0, np.uint64(row)
    for j in range(np.uint64(rows.start[i]), np.uint64(rows.start[i + np.uint64(1)])):
        total += rows.probability[j] * J[rows.successor[j]]
    return total


@kernel(inline=True, allocates=False)
def backup_one(rows: Rows, sign: float, J: Floats, out: Floats) -> None:
    """Write TJ to `out`, for J[state, path] with a single path."""
    for s in range(len(J)):
        best = -np.inf
        for row in range(rows.first[s], rows.first[s + 1]):
            Q = rows.reward[row] + sign * rows.gamma * expectation(rows, row, J[:, 0])
            best = max(best, Q)
        out[s, 0] = sign * best


@kernel(reorder=True, allocates=False)
def backup_many(rows: Rows, sign: float, J: Floats, partial: Floats, out: Floats) -> None:
    """Write TJ to `out`, for J[state, path]. `partial` is work space, all zero between rows.

    The inner loops run over paths, so that they vectorise, and take four successors at a time.
    """
    to, p, paths, discount = rows.successor, rows.probability, range(J.shape[1]), sign * rows.gamma
    for s in range(len(J)):
        for i in paths:
            out[s, i] = -np.inf
        for row in range(rows.first[s], rows.first[s + 1]):
            j, stop, reward = rows.start[row], rows.start[row + 1], rows.reward[row]
            while stop - j >= 4:
                a, b, c, d = to[j], to[j + 1], to[j + 2], to[j + 3]
                pa, pb, pc, pd = p[j], p[j + 1], p[j + 2], p[j + 3]
                for i in paths:
                    partial[i] += pa * J[a, i] + pb * J[b, i] + pc * J[c, i] + pd * J[d, i]
                j += 4
            while stop - j > 1:
                a, pa = to[j], p[j]
                for i in paths:
                    partial[i] += pa * J[a, i]
                j += 1
            a, pa = (to[j], p[j]) if j < stop else (np.uint32(s), 0.0)
            for i in paths:
                Q = reward + discount * (partial[i] + pa * J[a, i])
                out[s, i] = Q if out[s, i] < Q else out[s, i]
                partial[i] = 0
        if sign < 0:
            for i in paths:
                out[s, i] = -out[s, i]


@kernel(reorder=True)
def backup_dense(rows: Rows, sign: float, J: Floats, expected: Floats, out: Floats) -> None:
    """`backup_many` for dense rows, whose expectations are one matrix product."""
    np.dot(rows.probability.reshape(-1, len(J)), J, expected)
    paths, discount = range(J.shape[1]), sign * rows.gamma
    for s in range(len(J)):
        first, last = rows.first[s], rows.first[s + 1] - 1
        for a in range(first, last + 1, 2):  # two rows at a time, to halve the writes
            b = min(a + 1, last)
            ra, rb = rows.reward[a], rows.reward[b]
            for i in paths:
                Qa, Qb = ra + discount * expected[a, i], rb + discount * expected[b, i]
                Q = Qa if Qb < Qa else Qb
                out[s, i] = Q if a == first or out[s, i] < Q else out[s, i]
        if sign < 0:
            for i in paths:
                out[s, i] = -out[s, i]
