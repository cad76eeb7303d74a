"""The mean of the sampled Bellman operator, computed exactly:

    (T̄J)(s) = E[max over a of  the mean of r + gamma J(s') over m draws for (s, a)].

A *batch* is one result of those m draws, in no order. T̄ is the Bellman operator of a player who
sees every action's batch before choosing. So policy iteration finds its fixed point.
"""

import math
from functools import cached_property
from itertools import chain, combinations_with_replacement

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaln

from avi_lib.arrays import ROUNDOFF, Floats, Ints, Mask, count, frozen, real_array
from avi_lib.compiled import kernel
from avi_lib.models.contraction import Contraction, contraction
from avi_lib.models.iteration import PrecisionError
from avi_lib.models.mdp import MDP, require_mdp
from avi_lib.models.outcomes import Table
from avi_lib.models.rows import offsets
from avi_lib.models.solve import solve

MOST_DRAWS = 20_000_000  # in all the batches of a model
MOST_POLICIES = 100


class MeanOperator:
    """The mean T̄ of the operator that `Sampling` applies. Call it as you would `bellman`.

    It lists every way in which the samples can fall, so it suits few samples or few successors.

    Raises:
        ValueError: That list would hold more than 20 million draws.

    Example:
        >>> twins = MDP(np.full((2, 2, 2), 0.5), R=[1, 0], gamma=0.5)
        >>> MeanOperator(twins).fixed_point.round(6)
        array([1.75, 0.75])
    """

    def __init__(self, mdp: MDP, n_samples: int = 1) -> None:
        self.mdp, self.n_samples = require_mdp(mdp), count(n_samples, "n_samples")
        pair, self._chance, self._shares = _batches(mdp, self.n_samples)
        state, self._action = np.divmod(pair, mdp.n_actions)
        self._first = offsets(state, mdp.n_states)
        _, _, next_state, reward, ends = mdp.outcomes
        entries = mdp.gamma * ~ends, next_state, np.arange(len(ends) + 1)
        onward = sp.csr_array(entries, shape=(len(ends), mdp.n_states))
        self._reward, self._onward = (mdp.sign * self._shares @ x for x in (reward, onward))
        most, m = np.diff(self._first).max(initial=1), self.n_samples  # batches of a state
        terms = most * (mdp.n_actions + 1) + 4 * m * math.log(m * most) + 16
        self.rounding = 2 * terms * ROUNDOFF  # of T̄J, relative to the size of J and the rewards

    def __call__(self, J: ArrayLike) -> Floats:
        """T̄J, for one vector or for a stack of them with the state on the last axis."""
        S, values = self.mdp.n_states, real_array(J, "J")
        if values.shape[-1:] != (S,):
            raise ValueError(f"J has shape {values.shape}, but the model has {S} states")
        stack, size = values.reshape(-1, S), max(1, 2**20 // (len(self._chance) + 1))
        for low in range(0, len(stack), size):  # a few vectors at a time, in place
            stack[low : low + size] = self._backup(stack[low : low + size])[0]
        return values

    def _backup(self, J: Floats) -> tuple[Floats, Floats]:
        """T̄J for a stack, and for its last vector the chance that each batch is drawn and wins."""
        batches = self._reward, self._first, self._action, self._chance
        best, wins = _expected_best(self._onward @ J.T, *batches, self.mdp.available)
        return self.mdp.sign * best.T + 0.0, wins

    @cached_property
    def contraction(self) -> Contraction:
        """The weights and the modulus of T̄. At gamma = 1 they are not those of T."""
        mdp, plain = self.mdp, contraction(self.mdp)
        if mdp.gamma < 1:
            return plain
        paying_one = mdp.outcomes._replace(reward=np.ones(len(mdp.outcomes.pair)))
        table = Table(paying_one, mdp.n_states, mdp.n_actions)
        timed = MDP(table, None, 1, available=mdp.available, terminal=mdp.terminal)
        longest = MeanOperator(timed, self.n_samples)
        nu = np.where(mdp.terminal, 1.0, longest._iterate_policies())
        modulus = float(((longest(nu) - 1 + self.rounding * nu.max()) / nu).max(initial=0))
        if modulus >= 1:
            raise PrecisionError("episodes can be made too long to certify a modulus below 1")
        return Contraction(frozen(nu), modulus)

    @cached_property
    def fixed_point(self) -> Floats:
        """J̄, where (6) ends up if there are no errors. At gamma = 1 every policy must be proper."""
        contraction(self.mdp)
        return frozen(self._iterate_policies())

    @property
    def error_bound(self) -> float:
        """How far `fixed_point` can be from the true one in any state, rounding included."""
        (nu, alpha), J = self.contraction, self.fixed_point
        size = np.abs(J).max() + np.abs(self.mdp.outcomes.reward).max(initial=0)
        return float(
            ((np.abs(self(J) - J) + self.rounding * size) / nu).max() * nu.max() / (1 - alpha)
        )

    def _iterate_policies(self) -> Floats:
        mdp, J = self.mdp, solve(self.mdp).values
        state = mdp.outcomes.pair // mdp.n_actions
        for _ in range(MOST_POLICIES):
            used = self._backup(J[None])[1] @ self._shares
            table = Table(mdp.outcomes._replace(pair=state, probability=used), mdp.n_states, 1)
            better = solve(MDP(table, None, mdp.gamma, terminal=mdp.terminal))
            J, gain = better.values, (mdp.sign * (better.values - J)).max()
            if gain <= 2 * better.error_bound:
                return J
        raise PrecisionError(f"the values still improve after {MOST_POLICIES} policies")


def _batches(mdp: MDP, m: int) -> tuple[Ints, Floats, sp.csr_array]:
    """Each batch's pair, its chance, and the share of its draws that fall on each outcome."""
    pair, probability = mdp.outcomes[:2]
    start = offsets(pair, mdp.available.size)
    sizes, repeats = np.unique(np.diff(start)[np.diff(start) > 0], return_counts=True)
    draws = sum(
        m * r * math.comb(m + k - 1, m)
        for k, r in zip(sizes.tolist(), repeats.tolist(), strict=True)
    )
    if draws > MOST_DRAWS:
        raise ValueError(
            f"n_samples is {m}: with up to {sizes[-1]} outcomes for an action, "
            "the samples can fall in too many ways to list"
        )
    blocks = [sp.csr_array((0, len(pair)))]
    for k in sizes:
        picks = np.fromiter(chain.from_iterable(combinations_with_replacement(range(k), m)), int)
        drawn = (start[:-1][np.diff(start) == k, None] + picks).ravel()
        entries = np.ones(len(drawn)), drawn, np.arange(0, len(drawn) + 1, m)
        blocks.append(sp.csr_array(entries, shape=(len(drawn) // m, len(pair))))
        blocks[-1].sum_duplicates()
    counts = sp.vstack(blocks, format="csr")
    owner = pair[counts.indices[counts.indptr[:-1]]]
    counts, owner = counts[np.argsort(owner, kind="stable")], np.sort(owner)
    terms = counts.data * np.log(probability[counts.indices]) - gammaln(counts.data + 1)
    chance = np.exp(gammaln(m + 1) + np.add.reduceat(terms, counts.indptr[:-1]))  # multinomial
    return owner, chance / np.bincount(owner, chance)[owner], counts / m


@kernel()
def _expected_best(
    onward: Floats, reward: Floats, first: Ints, action: Ints, chance: Floats, available: Mask
) -> tuple[Floats, Floats]:
    """Visit a state's batches from the worst up. One wins if every other action's has been passed.

    `onward` and the first result have a column for each vector.
    """
    best, wins = np.zeros((len(available), onward.shape[1])), np.zeros(len(chance))
    worth, passed = np.empty(len(chance)), np.empty(available.shape[1])
    for s in range(len(available)):
        order = np.arange(first[s], first[s + 1]).astype(np.uint64)
        for i in range(onward.shape[1]):
            for j in order:
                worth[j] = reward[j] + onward[j, i]
            if not _mend(order, worth):
                order[:] = order[np.argsort(worth[order], kind="mergesort")]
            for a in range(len(passed)):
                passed[a] = not available[s, a]
            total = 0.0
            for j in order:
                win, own = chance[j], np.uint64(action[j])
                for a in range(np.uint64(len(passed))):
                    win *= 1.0 if a == own else passed[a]
                passed[own], wins[j] = passed[own] + chance[j], win
                total += win * worth[j]
            best[s, i] = total
    return best, wins


@kernel(inline=True, allocates=False)
def _mend(order: NDArray[np.uint64], worth: Floats) -> bool:
    """Sort by insertion, since one step of a run changes the order little. Gives up if not."""
    moves = 16 * len(order)
    for i in range(1, len(order)):
        j, k = order[i], i
        while k and worth[order[k - 1]] > worth[j]:
            order[k], k = order[k - 1], k - 1
        order[k], moves = j, moves - (i - k)
        if moves < 0:
            return False
    return True
