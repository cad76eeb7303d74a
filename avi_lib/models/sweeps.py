"""Gauss-Seidel value iteration: each state is updated in place, after the states it leads to."""

from typing import NamedTuple

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats, Index, Ints
from avi_lib.compiled import kernel
from avi_lib.models.bellman import expectation
from avi_lib.models.rows import Rows

FULL_SWEEPS = 2  # after these, actions are compared only once a period
PERIOD = 4
TURN = 16  # once in this many sweeps the other direction is tried, and kept if it does more


class Sweeps(NamedTuple):
    """A model made ready for sweeps."""

    order: Ints  # the states, as a sweep visits them
    shift: Ints  # for each, the number of a row in the model minus its number here
    rows: Rows  # in that order, with the discount and self-loops folded in, and no `ending`

    def run(self, J: Floats, policy: Ints, target: float, sweeps: int) -> bool:
        """Move J and `policy` on. True if a sweep over all rows changed J by at most `target`."""
        x, held = J[self.order], policy[self.order] - self.shift
        settled = _settle(self.rows, x, held, target, sweeps)
        J[self.order], policy[self.order] = x, held + self.shift
        return settled


def prepare(rows: Rows) -> Sweeps:
    """Values spread backwards from the best rewards, so the states are visited in that order."""
    if rows.dense:  # every state leads to every other
        order = np.arange(rows.n_states)
    else:
        order = _backwards(rows, np.argsort(-_promise(rows), kind="stable"))
    return Sweeps(order, *_fold(rows, order))


def sweep_budget(rows: Rows) -> int:
    """About as many sweeps as cost the same as solving one linear system."""
    return max(2, (1_000_000 + 6000 * rows.n_states) // (len(rows.successor) + len(rows.reward)))


@kernel()
def _promise(rows: Rows) -> Floats:
    """The most that each state could earn by repeating the reward of one of its rows."""
    promise = np.full(len(rows.first) - 1, -np.inf)
    for s in range(len(promise)):
        for row in range(np.uint64(rows.first[s]), np.uint64(rows.first[s + 1])):
            leak = 1 - rows.gamma + rows.gamma * rows.ending[row]
            promise[s] = max(promise[s], rows.reward[row] / max(leak, ROUNDOFF))
    return promise


@kernel()
def _backwards(rows: Rows, roots: Ints) -> Ints:
    """Breadth-first search against each row's likeliest move, from each of `roots` in turn.

    SciPy's search takes one root, and a model can need as many as it has states.
    """
    S, R = len(roots), len(rows.reward)
    last, earlier, owner = np.full(S, -1), np.empty(R, np.int64), np.empty(R, np.int64)
    for s in range(S):  # link the rows that lead to the same state
        for row in range(np.uint64(rows.first[s]), np.uint64(rows.first[s + 1])):
            to, most = np.uint32(s), 0.0
            for j in range(np.uint64(rows.start[row]), np.uint64(rows.start[row + np.uint64(1)])):
                if rows.probability[j] > most and rows.successor[j] != s:
                    to, most = rows.successor[j], rows.probability[j]
            earlier[row], last[to], owner[row] = last[to], row, s
    order, seen, done, found = np.empty(S, np.int64), np.zeros(S, np.bool_), 0, 0
    for root in roots:
        if not seen[root]:
            order[found], seen[root], found = root, True, found + 1
        while done < found:
            link, done = last[order[done]], done + 1
            while link >= 0:
                if not seen[owner[link]]:
                    order[found], seen[owner[link]], found = owner[link], True, found + 1
                link = earlier[link]
    return order


@kernel(inline=True, allocates=False)
def leaving(rows: Rows, row: Index, s: int) -> float:
    """1 - gamma P(s | s, row), without cancellation."""
    i = np.uint64(row)
    moves = rows.ending[i]
    for j in range(np.uint64(rows.start[i]), np.uint64(rows.start[i + np.uint64(1)])):
        moves += rows.probability[j] if rows.successor[j] != s else 0.0
    return float(1 - rows.gamma + rows.gamma * moves)


@kernel()
def _fold(rows: Rows, order: Ints) -> tuple[Ints, Rows]:
    """Solve each row's equation for its own state, unless that row never leaves it."""
    S, R, place = len(order), len(rows.reward), np.empty(len(order), np.uint32)
    for i in range(S):
        place[order[i]] = i
    shift, first = np.empty(S, np.int64), np.zeros(S + 1, np.int64)
    start = np.zeros(R + 1, np.int64)
    successor, weight = np.empty(len(rows.successor), np.uint32), np.empty(len(rows.successor))
    reward, new, entry, one = np.empty(R), np.uint64(0), np.uint64(0), np.uint64(1)
    for i, s in enumerate(order):
        shift[i] = rows.first[s] - first[i]
        for row in range(np.uint64(rows.first[s]), np.uint64(rows.first[s + 1])):
            rate = leaving(rows, row, s)
            stay, loop = (1 / rate, 0.0) if rate > 0 else (1.0, 1.0)
            for j in range(np.uint64(rows.start[row]), np.uint64(rows.start[row + one])):
                to = rows.successor[j]
                scale = rows.gamma * stay if to != s else loop
                successor[entry], weight[entry] = place[to], scale * rows.probability[j]
                entry += one
            reward[new], start[new + one] = rows.reward[row] * stay, entry
            new += one
        first[i + 1] = new
    return shift, Rows(first, start, successor, weight, np.empty(0), reward, 1.0, rows.dense)


@kernel(allocates=False)
def _settle(rows: Rows, J: Floats, policy: Ints, target: float, sweeps: int) -> bool:
    change, progress, backwards = np.inf, 0.0, False
    for sweep in range(sweeps):
        chooses = sweep < FULL_SWEEPS or sweep % PERIOD == 0 or change <= target
        before, turns = progress, sweep % TURN == 1
        change, progress = _sweep(rows, J, policy, chooses, backwards != turns)
        if change <= target and chooses:
            return True
        backwards ^= turns and progress > before
    return False


@kernel(allocates=False)
def _sweep(
    rows: Rows, J: Floats, policy: Ints, chooses: bool, backwards: bool
) -> tuple[float, float]:
    """The largest change in J, and the total.

    A state changes its row only for a gain that rounding cannot explain, or ties would cycle.
    """
    largest, total = 0.0, 0.0
    for i in range(len(J)):
        s = np.uint64(len(J) - 1 - i if backwards else i)
        held = np.uint64(policy[s])
        best = rows.reward[held] + expectation(rows, held, J)
        if chooses:
            bar = best + 8 * ROUNDOFF * (abs(best) + abs(rows.reward[held]))
            for row in range(np.uint64(rows.first[s]), np.uint64(rows.first[s + np.uint64(1)])):
                Q = rows.reward[row] + expectation(rows, row, J)
                if bar < Q:
                    policy[s], best, bar = row, Q, Q
        change, J[s] = abs(best - J[s]), best
        largest, total = max(largest, change), total + change
    return largest, total
