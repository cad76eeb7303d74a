"""Test models, and answers found without the library's own algorithms."""

import itertools
from fractions import Fraction

import numpy as np
import scipy.sparse as sp

import avi_lib as avi


def random_arrays(seed, S, A, successors=None):
    """P[s, a, s'] and R[s, a]. Each row has `successors` entries, or all of them."""
    rng = np.random.default_rng(seed)
    P = rng.random((S, A, S))
    if successors:
        P *= np.sort(P)[..., [-min(successors, S)]] <= P
    return P / P.sum(axis=2, keepdims=True), rng.normal(size=(S, A))


def make_episodic(P, R, gamma, terminal, **options):
    """Return the model, with the rewards of its terminal states set to 0."""
    R = np.array(R, dtype=float)
    R[[] if terminal is None else terminal] = 0
    return avi.MDP(P, R, gamma, terminal=terminal, **options)


def grid(side, gamma, terminal=(), jumps=None, step=0.0, wall=0.0):
    """A square grid with four moves. `jumps` maps a cell to its forced (next cell, reward)."""
    S = side * side
    P, R = np.zeros((S, 4, S)), np.zeros((S, 4))
    for s, (a, (down, right)) in itertools.product(
        range(S), enumerate([(-1, 0), (0, 1), (1, 0), (0, -1)])
    ):
        row, column = s // side + down, s % side + right
        inside = 0 <= row < side and 0 <= column < side
        to, R[s, a] = (jumps or {}).get(s, (row * side + column, step) if inside else (s, wall))
        P[s, a, to] = 1
    return avi.MDP(P, R, gamma, terminal=terminal)


def line(S, gamma):
    """Each state pays -1 and moves right. The last absorbs."""
    to = np.minimum(np.arange(S) + 1, S - 1)
    return avi.MDP(sp.csr_array((np.ones(S), (np.arange(S), to))), -1.0 * (to != range(S)), gamma)


def exact_linear_solve(A, b):
    rows = [[*row, value] for row, value in zip(A, b, strict=True)]
    for i in range(len(rows)):
        k = next(k for k in range(i, len(rows)) if rows[k][i])
        rows[i], rows[k] = rows[k], rows[i]
        pivot = rows[i] = [x / rows[i][i] for x in rows[i]]
        rows = [
            row if row is pivot else [x - row[i] * y for x, y in zip(row, pivot, strict=True)]
            for row in rows
        ]
    return [row[-1] for row in rows]


def exact_policy_values(mdp, policy):
    """The values of a policy on the stored model, in rational arithmetic."""
    S = mdp.n_states
    A = [[Fraction(s == t) for t in range(S)] for s in range(S)]
    b = [Fraction(0)] * S
    for s in np.flatnonzero(~mdp.terminal):
        mine = mdp.outcomes.select(mdp.outcomes.pair == s * mdp.n_actions + policy[s])
        total = sum(map(Fraction, mine.probability))
        for _, p, to, reward, ends in zip(*mine, strict=True):
            b[s] += Fraction(p) / total * Fraction(reward)
            A[s][to] -= Fraction(mdp.gamma) * Fraction(p) / total * (not ends)
    return exact_linear_solve(A, b)


def exact_optimal_values(mdp):
    """The best value of each state over every deterministic policy."""
    policies = itertools.product(*(np.flatnonzero(row) for row in mdp.available))
    values = [exact_policy_values(mdp, policy) for policy in policies]
    return [(min if mdp.minimize else max)(column) for column in zip(*values, strict=True)]


def watched(mdp, **options):
    """A run, and one Block with all its steps on all its paths, as an observer saw them."""
    blocks = []
    run = avi.approximate_value_iteration(mdp, observers=[blocks.append], **options)
    tiles = [
        [block for block in blocks if block.paths[0] == first]
        for first in sorted({block.paths[0] for block in blocks})
    ]
    clock = [np.concatenate([block[i] for block in tiles[0]]) for i in range(1, 4)]
    histories = [
        np.concatenate([np.concatenate([block[i] for block in tile], axis=1) for tile in tiles])
        for i in range(4, 9)
    ]
    return run, avi.Block(np.concatenate([tile[0].paths for tile in tiles]), *clock, *histories)
