"""Ways to move J towards J*. None needs to be trusted: the certificates judge the result."""

from collections.abc import Callable
from functools import cache

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import gcrotmk, splu

from avi_lib.arrays import ROUNDOFF, Floats, Ints
from avi_lib.compiled import kernel
from avi_lib.models.advantage import advantages
from avi_lib.models.bellman import expectation
from avi_lib.models.rows import Rows, groups
from avi_lib.models.sweeps import leaving

DIRECT_STATES = 300  # up to here, LU factors are cheap however much they fill in
CYCLE = 20  # Krylov iterations between restarts


class PrecisionError(ValueError):
    """Double precision cannot certify what was asked for."""


@kernel()
def follow(
    rows: Rows, policy: Ints, J: Floats, residual: Floats, target: float, sweeps: int
) -> float:
    """Move J towards a policy's values, up to a constant, until a sweep varies by at most `target`.

    The correction solves x = residual + gamma (Px - mean x), in place. Taking the mean away removes
    the slowest direction, so a chain that mixes settles in a few sweeps at any discount.
    Returns the factor by which a sweep cut the variation, on average.
    """
    residual = residual - residual.mean()
    x = residual.copy()
    span, mean = _relax(rows, policy, residual, x, 0.0)
    initial, done = span, 0
    while done < sweeps and target < span < 4 * initial:
        (span, mean), done = _relax(rows, policy, residual, x, mean), done + 1
    if span < 4 * initial or span <= target:  # on a chain that does not mix, x may diverge
        J += x
    return float((span / initial) ** (1 / done)) if done else 0.0


@kernel(allocates=False)
def _relax(
    rows: Rows, policy: Ints, residual: Floats, x: Floats, mean: float
) -> tuple[float, float]:
    low, high, share = np.inf, -np.inf, 1 / len(x)
    for s in range(len(x)):
        change = residual[s] - x[s] + rows.gamma * expectation(rows, policy[s], x)
        change -= rows.gamma * mean
        x[s], mean = x[s] + change, mean + share * change
        low, high = min(low, change), max(high, change)
    return high - low, mean


@kernel()
def extrapolate(
    rows: Rows, policy: Ints, J: Floats, residual: Floats, target: float, sweeps: int
) -> float:
    """`follow` for episodes that end, where the change does not even out.

    If the chain mixes, the change soon keeps its shape and shrinks by a fixed ratio, and the rest
    is a geometric series. Returns the factor by which a sweep cut the departure from that.
    """
    change, following = residual.copy(), np.empty(len(J))
    ratio, departure, initial, done = 0.0, np.inf, np.abs(change).max(), 0
    while done < sweeps and departure > (1 - ratio) * target:
        for s in range(len(J)):
            following[s] = rows.gamma * expectation(rows, policy[s], change)
            J[s] += change[s]
        ratio = following.sum() / change.sum()
        ratio, departure = min(ratio, rows.gamma) if ratio > 0 else 0.0, 0.0
        for s in range(len(J)):
            departure = max(departure, abs(following[s] - ratio * change[s]))
        change, following, done = following, change, done + 1
    J += change / (1 - ratio) if departure < (1 - ratio) * np.abs(change).max() else change
    return float((departure / initial) ** (1 / done))


@kernel()
def _diagonal(chain: Rows) -> Floats:
    return np.array([leaving(chain, s, s) for s in range(len(chain.reward))])


def _krylov_budget(matrix: sp.csr_array) -> int:
    """About as many Krylov cycles as cost the same as LU factors.

    Elimination fills in a block about as wide as the band of the matrix, once the states are in a
    good order. A few hubs, which it leaves to the end, do not count.
    """
    if (S := int(matrix.shape[0])) <= DIRECT_STATES:
        return 0
    links = sp.csr_array(abs(matrix) + abs(matrix.T))
    ordinary = np.diff(links.indptr) < 10 * S**0.5
    links = links[ordinary][:, ordinary]
    if not links.nnz:  # a dense chain
        return S // (10 * CYCLE)
    place = np.argsort(reverse_cuthill_mckee(links, symmetric_mode=True))
    width = int(np.abs(place[groups(links.indptr)] - place[links.indices]).max())
    return width**3 // (10 * CYCLE * (int(matrix.nnz) + CYCLE * S))


def _linear_solver(chain: Rows) -> Callable[[Floats], Floats]:
    """b -> (I - gamma P)^-1 b.

    Well-connected chains fill their LU factors in, but a Krylov method settles them quickly.
    Chains that stall it, such as lines and grids, have sparse factors.
    """
    S, state = chain.n_states, groups(chain.start)
    moves = chain.gamma * chain.probability * (chain.successor != state)
    moving = sp.csr_array((moves, (state, chain.successor)), shape=(S, S))
    matrix = sp.csr_array(sp.diags_array(_diagonal(chain)) - moving)
    factors, cycles = cache(lambda: splu(matrix.tocsc())), _krylov_budget(matrix)
    subspace: list[tuple[Floats, Floats]] = []  # the slow directions, kept from one b to the next

    def solve(b: Floats) -> Floats:
        x: Floats
        if cycles and not factors.cache_info().currsize:
            scale = float(np.abs(b).max() or 1.0)
            with np.errstate(all="ignore"):
                x, stalled = gcrotmk(
                    matrix, b / scale, rtol=1e-6, maxiter=min(cycles, S), m=CYCLE, k=5, CU=subspace
                )
            if not stalled:
                return x * scale
        try:
            x = factors().solve(b)
        except RuntimeError as singular:
            raise PrecisionError("a policy's episodes are too long to evaluate") from singular
        return x

    return solve


def evaluate(chain: Rows, guess: Floats, target: float = 0.0) -> Floats:
    """The values of a Markov chain, refined until the residuals reach `target` or rounding."""
    solve, J = _linear_solver(chain), guess
    for _ in range(4):
        residual = advantages(chain, J)[0]
        if np.abs(residual).max() <= target:
            break
        correction = solve(residual)
        J = J + correction
        if np.abs(correction).max() <= 4 * ROUNDOFF * np.abs(J).max():
            break
    return J
