"""Which states can reach the end, and where a policy can stay for ever."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, dijkstra

from avi_lib.arrays import Ints, Mask
from avi_lib.compiled import kernel
from avi_lib.models.rows import Rows, groups, offsets


class _Moves(NamedTuple):
    """The transitions that lead to another state, and their rows listed by that state."""

    row: Ints
    to: Ints
    arrivals: Ints
    arrival_starts: Ints


def _list_moves(rows: Rows) -> _Moves:
    row = groups(rows.start)
    moves = rows.successor != rows.owner[row]
    row, to = row[moves], rows.successor[moves].astype(np.int64)
    by_target = np.argsort(to, kind="stable")
    return _Moves(row, to, row[by_target], offsets(to[by_target], rows.n_states))


def end_components(rows: Rows, allowed: Mask) -> tuple[Ints, Mask]:
    """The largest sets of states within which the allowed rows can circle for ever.

    Returns:
        A label for each state, shared within a set, and flags for the rows that stay in their set.
    """
    S, owner = rows.n_states, rows.owner
    row, to, arrivals, arrival_starts = _list_moves(rows)
    moving = np.bincount(row, minlength=len(owner)) > 0
    inside = allowed & (rows.ending == 0)
    while True:
        exits = np.bincount(owner[inside & moving], minlength=S)
        _peel(inside, exits, owner, arrivals, arrival_starts)
        edges = inside[row]
        graph = sp.csr_array((np.ones(edges.sum()), (owner[row[edges]], to[edges])), shape=(S, S))
        label = connected_components(graph, connection="strong")[1].astype(np.int64)
        crossing = row[edges & (label[to] != label[owner[row]])]
        if not len(crossing):
            return label, inside
        inside[crossing] = False


@kernel()
def _peel(inside: Mask, exits: Ints, owner: Ints, arrivals: Ints, starts: Ints) -> None:
    """Drop every row that can enter a state with no way out, and so on, in linear time."""
    stuck = [s for s in range(len(exits)) if exits[s] == 0]
    while stuck:
        s = stuck.pop()
        for row in arrivals[starts[s] : starts[s + 1]]:
            if inside[row]:
                inside[row] = False
                exits[owner[row]] -= 1
                if exits[owner[row]] == 0:
                    stuck.append(owner[row])


def route(rows: Rows, allowed: Mask, goal: Mask) -> Ints:
    """For each state, the row that starts a likely way to take a goal row; negative if none does.

    The way uses allowed rows only. It is a shortest path, where a move of probability p has
    length 1 - log p.
    """
    S, R, row = rows.n_states, len(rows.reward), groups(rows.start)
    usable, goals = allowed[row], np.flatnonzero(goal)
    # Nodes are rows, then states. Edges run backwards: successor -> row -> its owner.
    tails = np.concatenate([R + rows.successor[usable].astype(np.int64), np.arange(R)])
    heads = np.concatenate([row[usable], R + rows.owner])
    lengths = np.concatenate([1e-9 - np.log(rows.probability[usable]), np.ones(R)])
    graph = sp.csr_array((lengths, (tails, heads)), shape=(R + S, R + S))
    if not len(goals):
        return np.full(S, -1)
    came_from: Ints = dijkstra(graph, indices=goals, min_only=True, return_predecessors=True)[1]
    return came_from[R:].astype(np.int64)


def find_ending_rows(rows: Rows, allowed: Mask) -> Mask:
    """Return the allowed rows after which allowed rows can end the episode with probability 1."""
    owner, moves, usable = rows.owner, _list_moves(rows), allowed.copy()
    progresses = (np.bincount(moves.row, minlength=len(owner)) > 0) | (rows.ending > 0)
    usable &= progresses
    while True:
        exits = np.bincount(owner[usable], minlength=rows.n_states)
        _peel(usable, exits, owner, moves.arrivals, moves.arrival_starts)
        is_trapped = (route(rows, usable, usable & (rows.ending > 0)) < 0)[owner]
        if not (usable & is_trapped).any():
            return usable
        usable &= ~is_trapped


def endless(chain: Rows) -> Mask:
    """The states of a Markov chain from which the episode cannot end."""
    return route(chain, np.ones(chain.n_states, dtype=bool), chain.ending > 0) < 0
