"""The three update rules that the trajectory loop can run."""

from typing import Any, NamedTuple

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats
from avi_lib.compiled import kernel
from avi_lib.models.alias import Indices

BELOW_ONE = 1 - ROUNDOFF


class Table(NamedTuple):
    """ε-greedy Q-learning, on x[path, pair]. With one action it is TD(0). It always maximises."""

    reward: Floats  # by move
    gamma: float
    first: Indices  # state s may take pairs[first[s]] to pairs[first[s + 1] - 1]
    pairs: Indices
    exploration: float
    first_exploration: float  # at the start of an episode
    greedy: Indices  # by path and state: a pair with the largest Q-factor
    best: Floats  # that Q-factor, and 0 for the end
    rival: Floats  # at least the Q-factor of every other pair of the state

    def choose(self, Q: Floats, i: int, state: int, fresh: bool, u: float) -> tuple[int, float]:
        epsilon = self.first_exploration if fresh else self.exploration
        if u < epsilon:
            first, stop = self.first[state], self.first[np.uint32(state + 1)]
            j, u = _pick(u / epsilon, stop - first)
            return self.pairs[first + j], u
        u = min((u - epsilon) / (1 - epsilon), BELOW_ONE)
        if self.best[i, state] > self.rival[i, state]:
            return self.greedy[i, state], u
        return _break_tie(self, Q, i, state, u)

    def learn(
        self, Q: Floats, i: int, state: int, pair: int, move: int, successor: int, a: float
    ) -> Any:
        delta = self.reward[move] + self.gamma * self.best[i, successor] - Q[i, pair]
        Q[i, pair] = value = Q[i, pair] + a * delta
        best, rival, leads = (
            self.best[i, state],
            self.rival[i, state],
            pair == self.greedy[i, state],
        )
        best, rival = value if leads else best, rival if leads else max(rival, value)
        self.best[i, state], self.rival[i, state] = best, rival
        if not best > rival:
            rank(self, Q, i, state)
        return value


@kernel(inline=True, allocates=False)
def _pick(u: float, options: int) -> tuple[Any, float]:
    """One of 0, ..., options - 1, and what is left of u: a uniform number independent of it."""
    position = min(u, BELOW_ONE) * np.int64(options)
    whole = np.int64(position)
    return np.uint32(whole), float(position - whole)


@kernel(inline=True, allocates=False)
def _break_tie(table: Table, Q: Floats, i: int, state: int, u: float) -> tuple[int, float]:
    """A random pair among the best of a state. NaN counts as one of the best."""
    first, stop, best, ties = table.first[state], table.first[state + 1], table.best[i, state], 0
    for j in range(first, stop):
        ties += not Q[i, table.pairs[j]] < best
    chosen, u = _pick(u, ties)
    for j in range(first, stop):
        ties -= not Q[i, table.pairs[j]] < best
        if ties == chosen:
            return table.pairs[j], u
    return table.greedy[i, state], u


@kernel(inline=True, allocates=False)
def rank(table: Table, Q: Floats, i: int, state: int) -> None:
    """Find the two largest Q-factors of a state."""
    first, stop = np.uint64(table.first[state]), np.uint64(table.first[state + 1])
    greedy, best, rival = table.pairs[first], -np.inf, -np.inf
    for j in range(first, stop):
        pair = table.pairs[j]
        value = Q[i, pair]
        greedy = pair if value > best else greedy
        best, rival = max(best, value), max(rival, min(best, value))
    table.greedy[i, state], table.best[i, state], table.rival[i, state] = greedy, best, rival


@kernel(allocates=False)
def rank_all(table: Table, Q: Floats) -> None:
    for i in range(len(Q)):
        for state in range(len(table.first) - 1):
            rank(table, Q, i, state)


class LinearTD(NamedTuple):
    """w += a ratio (r + gamma x'·w - x·w) x. The policy is part of the chain."""

    reward: Floats  # by move
    ratio: Floats  # by move
    gamma: float
    features: Floats  # by state, and 0 for the end
    safe: float  # a shorter step cannot take a finite weight to infinity

    def choose(self, w: Floats, i: int, state: int, fresh: bool, u: float) -> tuple[int, float]:
        return state, u

    def learn(
        self, w: Floats, i: int, state: int, situation: int, move: int, successor: int, a: float
    ) -> float:
        x, gamma, delta, zero = self.features, self.gamma, self.reward[move], 0.0
        for j in range(w.shape[1]):
            delta += (gamma * x[successor, j] - x[state, j]) * w[i, j]
        step = a * self.ratio[move] * delta
        for j in range(w.shape[1]):
            w[i, j] += step * x[state, j]
        if not abs(step) < self.safe:
            for j in range(w.shape[1]):
                zero += 0 * w[i, j]
        return zero


class Affine(NamedTuple):
    """w += a (A[y] w + b[y])."""

    A: Floats
    b: Floats
    drift: Floats  # work space

    def choose(self, w: Floats, i: int, state: int, fresh: bool, u: float) -> tuple[int, float]:
        return state, u

    def learn(
        self, w: Floats, i: int, y: int, situation: int, move: int, successor: int, a: float
    ) -> float:
        zero = 0.0
        for j in range(w.shape[1]):
            drift = self.b[y, j]
            for k in range(w.shape[1]):
                drift += self.A[y, j, k] * w[i, k]
            self.drift[j] = drift
        for j in range(w.shape[1]):
            w[i, j] += a * self.drift[j]
            zero += 0 * w[i, j]
        return zero
