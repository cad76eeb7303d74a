"""Abstract dynamic programming: the Bellman operators of section 7, built from a function H.

    T_μ J(x) = H(x, μ(x), J),        TJ(x) = the best H(x, u, J) over the actions u at x.

Nothing here assumes that H is monotone or contracts. `check_abstract_dp` examines both.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import (
    ROUNDOFF,
    Floats,
    count,
    finite_array,
    flag,
    frozen,
    number,
    per_state,
    positive,
)
from avi_lib.geometry.maps import SetValuedMap
from avi_lib.geometry.norms import max_norm, positive_weights
from avi_lib.geometry.shapes import Box
from avi_lib.models.iteration import PrecisionError
from avi_lib.models.outcomes import MAX_STATES
from avi_lib.models.solve import RELATIVE_TOLERANCE

Aggregator = Callable[[int, Any, Floats], Any]
Actions = Iterable[Any] | Callable[[int], Iterable[Any]]


def modulus(alpha: float) -> float:
    """The claimed modulus of a contraction."""
    if number(alpha, "alpha", 0, 1) == 1:
        raise ValueError("alpha is 1; the modulus of a contraction must be below 1")
    return float(alpha)


def _by_state(actions: Actions, n_states: int) -> tuple[tuple[Any, ...], ...]:
    lists = [actions(x) for x in range(n_states)] if callable(actions) else [actions]
    if not all(np.iterable(own) and not isinstance(own, str) for own in lists):
        raise TypeError("actions must be a list, such as range(2), or a function x -> such a list")
    by_state = tuple(map(tuple, lists))
    if not all(by_state):
        raise ValueError(f"actions is empty at state {by_state.index(())}")
    return by_state if callable(actions) else by_state * n_states


class AbstractDP:
    """A problem given by a function ``H(x, u, J)``. Call it on J to get TJ.

    Args:
        H: Takes a state's number, an action and a read-only vector, and returns a number.
        n_states: The states are numbered from 0.
        actions: The actions of every state, or a function that lists those of a given state.
        minimize: True for costs, as in section 7, and False for rewards.

    Example:
        >>> dp = AbstractDP(lambda x, u, J: u + J[x] / 2, 1, actions=[1, 3], minimize=True)
        >>> dp([10]), dp.greedy([10])
        (array([6.]), [1])
    """

    def __init__(self, H: Aggregator, n_states: int, actions: Actions, *, minimize: bool) -> None:
        if not callable(H):
            raise TypeError(f"H must be a function of (x, u, J), not {H!r}")
        self.H, self.n_states, self.minimize = (
            H,
            count(n_states, "n_states", high=MAX_STATES),
            flag(minimize, "minimize"),
        )
        self.actions = _by_state(actions, self.n_states)
        self.pairs = [(x, u) for x, own in enumerate(self.actions) for u in own]
        self._starts = np.cumsum([0, *map(len, self.actions[:-1])])

    def q_factors(self, J: ArrayLike) -> Floats:
        """H(x, u, J) for each state and action, in the order of the list `pairs`."""
        J, q = frozen(per_state(J, self.n_states, "J")), []
        for x, u in self.pairs:
            value = self.H(x, u, J)
            if not (isinstance(value, float) and math.isfinite(value)):
                value = number(value, f"H({x}, {u!r}, J)")
            q.append(value)
        return np.array(q)

    def __call__(self, J: ArrayLike) -> Floats:
        best = np.minimum if self.minimize else np.maximum
        TJ: Floats = best.reduceat(self.q_factors(J), self._starts)
        return TJ

    def greedy(self, J: ArrayLike) -> list[Any]:
        """For each state, the first action that attains TJ."""
        best = np.argmin if self.minimize else np.argmax
        by_state = np.split(self.q_factors(J), self._starts[1:])
        return [own[best(q)] for own, q in zip(self.actions, by_state, strict=True)]

    def under(self, policy: Iterable[Any]) -> AbstractDP:
        """The problem with only these actions, one a state. Its operator is T_μ."""
        if not np.iterable(policy) or len(mu := list(policy)) != self.n_states:
            raise ValueError(f"policy must list one action for each of the {self.n_states} states")
        for x, u in enumerate(mu):
            if not any(u is own or np.array_equal(u, own) for own in self.actions[x]):
                raise ValueError(f"policy[{x}] is {u!r}, which is not an action of that state")
        return AbstractDP(self.H, self.n_states, lambda x: [mu[x]], minimize=self.minimize)

    def fixed_point(
        self, alpha: float, weights: ArrayLike = 1.0, *, tol: float | None = None
    ) -> Floats:
        """The solution of J = TJ, if T is an `alpha`-contraction in this weighted max-norm.

        Value iteration stops when the residual over 1 - α, which bounds the error in that norm, is
        below `tol`. The default is 1e-9 times the norm of the answer.

        Raises:
            ValueError: The residual falls more slowly than `alpha` says, or rounding stops it.
        """
        alpha, nu = modulus(alpha), positive_weights(weights, self.n_states)
        tol = None if tol is None else positive(tol, "tol")
        J, promised = np.zeros(self.n_states), math.inf
        while True:
            TJ = self(J)
            residual, size = float(max_norm(TJ - J, nu)), float(max_norm(TJ, nu))
            if residual <= (1 - alpha) * (tol or RELATIVE_TOLERANCE * size):
                return TJ
            if residual > 2 * promised:  # the factor leaves room for rounding
                if residual < 1e3 * ROUNDOFF * size / (1 - alpha):
                    raise PrecisionError(
                        f"rounding holds the residual at {residual:.2g}; raise tol"
                    )
                raise ValueError(
                    f"the residual is still {residual:.3g}, so T is no contraction of modulus "
                    f"alpha={alpha:g}; if H itself is only that accurate, pass a larger tol"
                )
            J, promised = TJ, alpha * (residual if promised == math.inf else promised)

    def __repr__(self) -> str:
        return f"AbstractDP({self.n_states} states, minimize={self.minimize})"


class IntervalDP(SetValuedMap):
    """A problem whose ``H(x, u, J)`` is an interval, returned as a pair ``(low, high)``.

    TJ holds every result of taking one number from each interval, and then the best action in
    each state. That is the box from ``low(J)`` to ``high(J)``. The arguments are as for
    `AbstractDP`.

    Attributes:
        low: The `AbstractDP` of the lower ends.
        high: That of the upper ends.
    """

    def __init__(self, H: Aggregator, n_states: int, actions: Actions, *, minimize: bool) -> None:
        whole = AbstractDP(H, n_states, actions, minimize=minimize)

        def end(side: int) -> AbstractDP:
            own = whole.actions.__getitem__
            return AbstractDP(partial(_evaluate_end, H, side), n_states, own, minimize=minimize)

        self.low, self.high = end(0), end(1)
        super().__init__(self._make_box, n_states)

    def _make_box(self, J: Floats) -> Box:
        return Box(self.low(J), self.high(J))


def _evaluate_end(H: Aggregator, side: int, x: int, u: Any, J: Floats) -> float:
    ends = finite_array(H(x, u, J), name := f"H({x}, {u!r}, J)")
    if ends.shape != (2,) or ends[0] > ends[1]:
        raise ValueError(f"{name} is {ends.tolist()}; it must be a pair (low, high), in that order")
    return float(ends[side])
