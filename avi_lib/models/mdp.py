"""A finite Markov decision process."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, Ints, Mask, finite_array, frozen, number
from avi_lib.models import validation
from avi_lib.models.array_input import (
    AXES,
    depends_on_next_state,
    read_arrays,
    reorder_axes,
)
from avi_lib.models.environments import read_environment
from avi_lib.models.labels import Labels, as_labels, positions, state_mask
from avi_lib.models.outcomes import Outcomes, Table
from avi_lib.models.rows import Rows, accurate_sums, offsets
from avi_lib.models.table_input import read_labelled_table
from avi_lib.models.terminal_rewards import list_terminal_outcomes, refuse_terminal_rewards


@dataclass(frozen=True, init=False, repr=False, eq=False)
class MDP:
    """A finite Markov decision process. It copies its input and cannot be changed.

    It may have at most 10 million states, and 50 million states times actions.

    Args:
        P: ``P[s, a, s']``, or a SciPy sparse matrix with row ``s * n_actions + a``.
            With one action, ``P[s, s']`` will do.
        R: Rewards ``R[s]``, ``R[s, a]`` or ``R[s, a, s']``, or a matrix shaped like a sparse P.
        gamma: The discount factor, in [0, 1].
        available: Flags ``available[s, a]``. P and R are ignored where the flag is false.
        initial: The start state, or a distribution. The default is uniform on non-terminal states.
        terminal: States where the episode ends. They are worth 0, and their P is ignored.
            Their R must be 0, or the same as in all other states, such as a cost for each step.
            With ``gamma=1``, a state that absorbs with no reward is terminal too.
        states: Labels for the states. `terminal` and `initial` then refer to these.
        actions: Labels for the actions.
        minimize: Read R as costs, and minimise.
        axes: The order of the axes of P, and of R if it has three. For pymdptoolbox's arrays, or
            its lists of sparse matrices, pass ``("action", "state", "next_state")``.
        sum_tolerance: How far from 1 a row of P may sum, at most 0.1. It is then rescaled. Under
            the default, long rows in single precision may miss by their rounding, up to 1e-4.

    Example:
        >>> MDP([[0.5, 0.5], [0, 1]], [1, 0], gamma=0.9)
        MDP(2 states, 1 action, gamma=0.9)
    """

    outcomes: Outcomes
    gamma: float
    available: Mask
    initial: Floats
    terminal: Mask
    states: Labels
    actions: Labels
    minimize: bool

    def __init__(
        self,
        P: Any,
        R: Any,
        gamma: float,
        *,
        available: ArrayLike | None = None,
        initial: Any = None,
        terminal: Any = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        minimize: bool = False,
        axes: tuple[str, ...] = AXES,
        sum_tolerance: float = validation.SUM_TOLERANCE,
    ) -> None:
        tolerance = number(sum_tolerance, "sum_tolerance", 0, 0.1)
        gamma = number(gamma, "gamma", 0, 1)
        minimize = validation.switch(minimize, "minimize")
        P, R = reorder_axes(P, R, axes)
        _, S, A = table = P if isinstance(P, Table) else read_arrays(P, R)
        states, actions = as_labels(states, S, "states"), as_labels(actions, A, "actions")
        allowed = validation.action_mask(available, (S, A))
        ended = state_mask(terminal, states, "terminal")
        for s in np.flatnonzero(~allowed.any(axis=1) & ~ended)[:1]:
            raise ValueError(f"state {states[s]!r} has no available action and is not terminal")
        used = allowed & ~ended[:, None]
        outcomes = validation.normalised(table.outcomes, used, states, actions, tolerance)
        if ended.any():
            unpaid = list_terminal_outcomes(table, R, ended, allowed)
            is_by_transition = R is None or depends_on_next_state(R, S, A)
            refuse_terminal_rewards(unpaid, outcomes, states, A, is_by_transition)

        state = outcomes.pair // A
        idle = (outcomes.next_state == state) & (outcomes.reward == 0)
        ended |= np.bincount(state[~(idle & (outcomes.ends | (gamma == 1)))], minlength=S) == 0
        outcomes = outcomes._replace(ends=outcomes.ends | ended[outcomes.next_state])
        vars(self).update(
            outcomes=Outcomes._make(map(frozen, outcomes.select(~ended[state]))),
            gamma=gamma,
            available=frozen(allowed),
            initial=frozen(validation.start_distribution(initial, states, ended)),
            terminal=frozen(ended),
            states=states,
            actions=actions,
            minimize=minimize,
        )

    @classmethod
    def from_gymnasium(cls, env: Any, gamma: float) -> MDP:
        """The model of an environment that lists its transitions, such as FrozenLake or Taxi.

        It reads the table ``P`` of the outermost layer that has one, and the start distribution
        ``initial_state_distrib`` or ``isd``. An outcome marked ``terminated`` ends the episode, and
        may name the next state -1. Time limits are ignored, and a ``RewardWrapper`` is applied.

        Any other wrapper, and a subclass that overrides ``step`` or ``reset``, must change nothing.
        To test that, a copy of it is run on every outcome of the table, and on 32 random episodes
        of up to 4096 steps. A change that needs a rarer history than those can be missed.

        Raises:
            TypeError: The environment has no table.
            ValueError: The table is faulty, or a layer changes what it lists.
        """
        table, initial = read_environment(env)
        return cls(table, None, gamma, available=table.listed, initial=initial)

    @classmethod
    def from_transitions(
        cls,
        table: Any,
        gamma: float,
        rewards: Any = None,
        *,
        initial: Any = None,
        terminal: Any = None,
        minimize: bool = False,
        sum_tolerance: float = validation.SUM_TOLERANCE,
    ) -> MDP:
        """The model of nested dictionaries or lists. Their keys label the states and the actions.

        Integer labels are sorted, and others keep their order. A state with no action is terminal.
        The keyword arguments are those of `MDP`.

        Args:
            table: ``table[s][a]`` is either ``{next_state: probability}``, or
                ``[(probability, next_state, reward, done), ...]`` as in Gymnasium.
            gamma: The discount factor, in [0, 1].
            rewards: For the first form, ``rewards[s][a][s']``, which is 0 where
                absent. A number in place of a dictionary applies to all the transitions below it.

        Raises:
            ValueError: The table is faulty, or a reward matches no transition.

        Example:
            >>> table = {"home": {"walk": {"home": 0.5, "work": 0.5}}, "work": {}}
            >>> MDP.from_transitions(table, 1, rewards={"home": {"walk": {"work": 10}}}).R
            array([[5.],
                   [0.]])
        """
        labelled = read_labelled_table(table, rewards, terminal)
        return cls(
            labelled.table,
            None,
            gamma,
            available=labelled.table.listed,
            initial=initial,
            terminal=labelled.terminal,
            states=labelled.states,
            actions=labelled.actions,
            minimize=minimize,
            sum_tolerance=sum_tolerance,
        )

    def under(self, policy: Any) -> MDP:
        """The one-action model that follows a policy: an action a state, or ``policy[s, a]``.

        Its Bellman operator is the policy's, and solving it evaluates the policy.
        Actions are given by position, as `solve` returns them, or by labels that are not numbers.
        """
        pair, probability = self.outcomes[:2]
        weight = self.action_probabilities(policy).ravel()[pair]
        mixed = self.outcomes._replace(
            pair=pair // self.n_actions, probability=probability * weight
        )
        return MDP(
            Table(mixed, self.n_states, 1),
            None,
            self.gamma,
            initial=self.initial,
            terminal=self.terminal,
            states=self.states,
            minimize=self.minimize,
        )

    def action_probabilities(self, policy: Any) -> Floats:
        if np.shape(policy) == (self.n_states,):
            named = any(isinstance(action, str) for action in policy)
            chosen = positions(policy, self.actions if named else range(self.n_actions), "policy")
            weights = 1.0 * (chosen[:, None] == np.arange(self.n_actions))
        elif np.shape(policy) == self.available.shape:
            weights = finite_array(policy, "policy")
            weights[self.terminal] = 1 / self.n_actions
        else:
            raise ValueError(
                f"policy has shape {np.shape(policy)}; it must be {(self.n_states,)} for actions "
                f"or {self.available.shape} for their probabilities"
            )
        for s, a in np.argwhere((weights > 0) & ~self.available & ~self.terminal[:, None])[:1]:
            raise ValueError(
                f"policy takes action {self.actions[a]!r} in state {self.states[s]!r}, "
                "where it is not available"
            )
        return validation.distributions(weights, "policy")

    @property
    def n_states(self) -> int:
        """The number of states, terminal ones included."""
        return len(self.states)

    @property
    def n_actions(self) -> int:
        """The number of actions."""
        return len(self.actions)

    @property
    def P(self) -> sp.csr_array:
        """The chance of going on to each state, as a sparse matrix with row ``s * n_actions + a``.

        A row falls short of 1 by the chance that the episode ends.
        """
        pair, probability, next_state, _, _ = self.outcomes.select(~self.outcomes.ends)
        shape = self.available.size, self.n_states
        return sp.csr_array((probability, (pair, next_state)), shape=shape)

    @cached_property
    def R(self) -> Floats:
        """The expected reward ``R[s, a]``. It is 0 for terminal states and unavailable actions."""
        pair, probability, _, reward, _ = self.outcomes
        starts, R = self.outcomes.starts, np.zeros(self.available.shape)
        mean, first = accurate_sums(probability * reward, starts, 0.0), starts[:-1]
        varies = np.minimum.reduceat(reward, first) < np.maximum.reduceat(reward, first)
        R.ravel()[pair[first]] = np.where(varies, mean, reward[first])
        return frozen(R)

    @property
    def sign(self) -> float:
        return -1.0 if self.minimize else 1.0

    @cached_property
    def row_pairs(self) -> Ints:
        """The pair behind each of `rows`. A terminal state has one row, which ends at once."""
        listed = self.available & ~self.terminal[:, None]
        listed[self.terminal, self.available[self.terminal].argmax(axis=1)] = True
        return frozen(np.flatnonzero(listed))

    @cached_property
    def rows(self) -> Rows:
        pairs, S = self.row_pairs, self.n_states
        pair, probability, next_state, _, ends = self.outcomes
        row = np.searchsorted(pairs, pair)
        ending = accurate_sums(probability[ends], offsets(row[ends], len(pairs)), 0.0)
        ending[self.terminal[pairs // self.n_actions]] = 1
        start, successor = offsets(row[~ends], len(pairs)), next_state[~ends].astype(np.uint32)
        dense = (np.diff(start) == S).all() and (successor.reshape(-1, S) == np.arange(S)).all()
        first, reward = offsets(pairs // self.n_actions, S), self.sign * self.R.ravel()[pairs]
        arrays = first, start, successor, probability[~ends], ending, reward
        return Rows(*arrays, self.gamma, bool(dense)).read_only()

    @cached_property
    def row_defect(self) -> float:
        """How far from 1 the stored probabilities of a pair can sum, in exact arithmetic."""
        defects = accurate_sums(self.outcomes.probability.copy(), self.outcomes.starts, -1.0)
        return float(np.abs(defects).max(initial=0))

    def __deepcopy__(self, memo: dict[int, Any]) -> MDP:
        return self

    def __repr__(self) -> str:
        sizes = (self.n_states, "state"), (self.n_actions, "action")
        states, actions = (f"{size} {noun}{'s' * (size != 1)}" for size, noun in sizes)
        return f"MDP({states}, {actions}, gamma={self.gamma}{', minimize=True' * self.minimize})"


def require_mdp(mdp: MDP) -> MDP:
    """The argument, if it is a model."""
    if not isinstance(mdp, MDP):
        raise TypeError(f"mdp must be an MDP, not {type(mdp).__name__}")
    return mdp
