"""Local maximisation without derivatives, from many starting points at once."""

import numpy as np
from scipy.spatial import KDTree

from avi_lib.arrays import Floats, Ints
from avi_lib.geometry.points import Batched
from avi_lib.seed import probe_rng

TRIAL_COUNT = 3  # random moves for each point and iteration, each tried in both directions
MAX_STALLS = 8  # consecutive iterations without an improvement


def select_local_maxima(X: Floats, values: Floats, count: int) -> Ints:
    """Return the indices of the best `count` points that no near neighbour exceeds.

    The best points overall tend to share one peak. These lie on different peaks.
    """
    if not len(valid := np.flatnonzero(values > -np.inf)):
        return valid
    neighbour_count = min(len(valid), 2 * X.shape[1] + 6)
    neighbours = KDTree(X[valid]).query(X[valid], range(1, neighbour_count + 1))[1]
    peaks = valid[values[valid] >= values[valid][neighbours].max(axis=1)]
    best: Ints = peaks[np.argsort(-values[peaks], kind="stable")[:count]]
    return best


def maximize(
    objective: Batched,
    X: Floats,
    steps: Floats,
    iteration_count: int,
    project: Batched = np.positive,
) -> tuple[Floats, Floats]:
    """Improve each row of X by a random pattern search. Return the points and their values.

    Args:
        objective: A function of a stack of points. NaN marks a point as infeasible.
        X: The starting points.
        steps: The initial size of a move, broadcast against X. It adapts for each point.
        iteration_count: The most iterations, each of 2 * TRIAL_COUNT + 1 evaluations a point.
        project: Maps a stack of trial points into the feasible set.
    """
    rng = probe_rng(4)
    X = X.copy()
    values = np.fmax(objective(X), -np.inf) if len(X) else np.empty(0)
    steps = steps + np.zeros_like(X)
    momentum = np.zeros_like(X)  # follows a narrow ridge, on which random moves fail
    stalls = np.zeros(len(X))
    for _ in range(iteration_count):
        if not len(active := np.flatnonzero(stalls < MAX_STALLS)):
            break
        moves = steps[active, None] * rng.normal(size=(len(active), TRIAL_COUNT, X.shape[1]))
        moves = np.hstack([moves, -moves, momentum[active, None]])
        trials = project((X[active, None] + moves).reshape(-1, X.shape[1]))
        trial_values = np.fmax(objective(trials), -np.inf)
        best = trial_values.reshape(len(active), -1).argmax(axis=1)
        best += moves.shape[1] * np.arange(len(active))
        improved = trial_values[best] > values[active]
        moved, best = active[improved], best[improved]
        momentum[active[~improved]] /= 2
        momentum[moved] += trials[best] - X[moved]
        X[moved] = trials[best]
        values[moved] = trial_values[best]
        steps[active] *= np.where(improved, 1.1, 0.3)[:, None]
        stalls[active] = np.where(improved, 0, stalls[active] + 1)
    return X, values
