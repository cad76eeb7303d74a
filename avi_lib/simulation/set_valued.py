"""Set-valued stochastic approximation, recursion (7), and AVI as an instance of it."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from avi_lib.arrays import Floats, number
from avi_lib.geometry.maps import AffineMap, PerturbedMap, SetValuedMap, select
from avi_lib.geometry.points import as_points
from avi_lib.geometry.shapes import Box
from avi_lib.models.bellman import bellman
from avi_lib.models.contraction import contraction
from avi_lib.models.mdp import MDP
from avi_lib.simulation.callbacks import Function, Step
from avi_lib.simulation.record import Run
from avi_lib.simulation.value_iteration import approximate_value_iteration

DENSE_STATES = 500  # above this, a matrix for the operator would be wasteful


def perturbed_bellman(mdp: MDP, epsilon: float) -> PerturbedMap:
    """The paper's T̃J = TJ + the ball of radius ε in the norm of (AV1).

    AVI's inclusion is ``perturbed_bellman(mdp, epsilon).minus_identity()``. A model with one action
    and at most 500 states gives an `AffineMap`. Terminal entries take no error.
    """
    reach = number(epsilon, "epsilon", low=0) * contraction(mdp).weights * ~mdp.terminal
    if mdp.n_actions == 1 and mdp.n_states <= DENSE_STATES:
        return AffineMap(mdp.gamma * mdp.P.toarray(), mdp.R[:, 0], Box(-reach, reach))
    return PerturbedMap(partial(_apply_bellman, mdp), Box(-reach, reach), vectorized=True)


def _apply_bellman(mdp: MDP, J: Floats) -> Floats:
    return bellman(mdp, J.T).T


def as_operator(H: SetValuedMap, selection: Any, name: str = "selection") -> Function:
    """x -> x + y, with y selected from H(x), on a tile x[coordinate, path]."""
    rule = select(H, selection, name)

    def operator(x: Floats, step: Step) -> Floats:
        if (live := np.isfinite(x).all(axis=0)).all():
            return x + rule(x.T, step.t, step.rng).T
        moved = np.full_like(x, np.nan)
        moved[:, live] = operator(x[:, live], step) if live.any() else 0
        return moved

    return operator


def set_valued_iteration(
    H: SetValuedMap,
    start: ArrayLike,
    selection: Any = "smallest",
    *,
    n_steps: int = 10_000,
    n_paths: int = 16,
    **options: Any,
) -> Run:
    """Run ``x += a(n) * (y + noise)``, where `selection` takes y from H(x) as in `solution`.

    The other options are those of `approximate_value_iteration`. Functions among them are called
    with many paths at once, as ``x[coordinate, path]``. An observer finds y as ``TJ - J``.

    Example:
        >>> H = AffineMap(-1, spread=Box(-2, 2))
        >>> set_valued_iteration(H, 0, selection=[1], n_steps=500, n_paths=1).final.round(6)
        array([[2.]])
    """
    operator = as_operator(H, selection)
    first = as_points(start, H.dim, "start")
    return approximate_value_iteration(
        operator, start=first, n_steps=n_steps, n_paths=n_paths, vectorized=True, **options
    )
