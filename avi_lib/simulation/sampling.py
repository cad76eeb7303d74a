"""The sampled Bellman operator of equation (6), as a part of the loop in `recursion`.

The part is the noise: the sampled backup, less the exact one that is already on the tape.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from avi_lib.arrays import Floats, Ints, aligned_zeros, count
from avi_lib.compiled import kernel
from avi_lib.models.alias import AliasTable, Indices, draw, outcome_table
from avi_lib.models.mdp import MDP
from avi_lib.models.q_operator import QFactors, best_values
from avi_lib.simulation.recursion import Part, Tape

MAX_SAMPLES = 10**9


@dataclass(frozen=True)
class Sampling:
    """The noise that turns (5) into (6): each expectation in T becomes a mean of fresh samples.

    Every step draws `n_samples` outcomes for each state and action, all independently. An outcome
    brings its own reward. Observers see the exact ``TJ``, and the sampled value less that as
    ``noise``. An `approximation` is fitted to the sampled values, as in fitted value iteration,
    and the error is its misfit to them.

    With several actions its mean need not be zero, and the iterates approach the fixed point of
    `MeanOperator` and not J*. On `QFactors` its mean is zero.
    """

    n_samples: int = 1

    def __post_init__(self) -> None:
        vars(self)["n_samples"] = count(self.n_samples, "n_samples", high=MAX_SAMPLES)


class Simulator(NamedTuple):
    """What it takes to draw outcomes for any pair. State s owns pairs[first[s]:first[s + 1]]."""

    first: Ints
    pairs: Ints
    sign: float
    table: AliasTable
    reward: Floats  # by outcome
    discount: Floats  # by outcome: gamma, or 0 if it ends the episode
    next_state: Indices  # by outcome
    n_samples: int


@kernel(allocates=False)
def sample_backup(sim: Simulator, pair: int, V: Floats, rng: Generator, out: Floats) -> None:
    """Write to out[path] the mean of r + gamma V(s') over fresh outcomes of one pair."""
    first, size = sim.table.start[pair], sim.table.start[pair + 1] - sim.table.start[pair]
    if size <= 1:  # nothing is random, and a terminal state has no outcome at all
        for i in range(len(out)):
            out[i] = (
                sim.reward[first] + sim.discount[first] * V[sim.next_state[first], i]
                if size
                else 0.0
            )
        return
    share = 1 / sim.n_samples
    for i in range(len(out)):
        total = 0.0
        for _ in range(sim.n_samples):
            j = draw(sim.table, pair, rng.random())
            total += sim.reward[j] + sim.discount[j] * V[sim.next_state[j], i]
        out[i] = total * share


class SampledValues(NamedTuple):
    """The best of the sampled backups in each state, less TJ."""

    sim: Simulator
    rng: Generator
    Q: Floats  # work space, by path

    def evaluate(self, tape: Tape, k: int, out: Floats) -> None:
        sim, Q, J, paths = self.sim, self.Q, tape.J[k], range(len(self.Q))
        for s in range(len(out)):
            for i in paths:
                out[s, i] = -np.inf
            for row in range(sim.first[s], sim.first[s + 1]):
                sample_backup(sim, sim.pairs[row], J, self.rng, Q)
                for i in paths:
                    out[s, i] = max(out[s, i], sim.sign * Q[i])
            for i in paths:
                out[s, i] = sim.sign * out[s, i] - tape.TJ[k, s, i]


class SampledQFactors(NamedTuple):
    """The sampled backup of each pair, less the exact one."""

    sim: Simulator
    rng: Generator
    V: Floats  # work space, by state and path

    def evaluate(self, tape: Tape, k: int, out: Floats) -> None:
        sim = self.sim
        best_values(sim.first, sim.pairs, sim.sign, tape.J[k], self.V)
        for pair in sim.pairs:
            sample_backup(sim, pair, self.V, self.rng, out[pair])
            for i in range(out.shape[1]):
                out[pair, i] -= tape.TJ[k, pair, i]


def simulator(model: MDP | QFactors, sampling: Sampling) -> Simulator:
    mdp = model.mdp if isinstance(model, QFactors) else model
    _, _, next_state, reward, ends = mdp.outcomes
    outcomes = reward, np.where(ends, 0.0, mdp.gamma), next_state.astype(np.uint32)
    layout = mdp.rows.first, mdp.row_pairs, mdp.sign
    return Simulator(*layout, outcome_table(mdp), *outcomes, sampling.n_samples)


def sampling_part(model: MDP | QFactors, sim: Simulator, width: int, rng: Generator) -> Part:
    if isinstance(model, QFactors):
        return SampledQFactors(sim, rng, aligned_zeros(model.mdp.n_states, width))
    return SampledValues(sim, rng, aligned_zeros(width))
