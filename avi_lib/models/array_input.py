"""The outcomes of a model that is given as arrays P and R, dense or sparse."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from avi_lib.arrays import Floats, Ints, real_array
from avi_lib.models.outcomes import Outcomes, Table, require_size

AXES = ("state", "action", "next_state")


def _is_sparse_list(value: Any) -> bool:
    is_object_array = isinstance(value, np.ndarray) and value.dtype == object
    return (isinstance(value, list | tuple) or is_object_array) and any(map(sp.issparse, value))


def reorder_axes(P: Any, R: Any, axes: tuple[str, ...]) -> tuple[Any, Any]:
    """Return P and R in the order of AXES. Rewards with fewer than three axes are left alone."""
    if not isinstance(axes, tuple | list) or sorted(map(str, axes)) != sorted(AXES):
        raise ValueError(f"axes must be {AXES} in some order, not {axes!r}")
    if (axes := tuple(axes)) == AXES:
        return P, R

    def reorder(value: Any, name: str) -> Any:
        if _is_sparse_list(value) and axes[0] == "action":
            matrices = [sp.csr_array(each) for each in value]
            if len(shapes := {each.shape for each in matrices} | {matrices[0].shape[::-1]}) > 1:
                raise ValueError(f"{name} must list square matrices of one size, not {shapes}")
            matrices = [each if axes[1] == "state" else each.T for each in matrices]
            return sp.hstack(matrices).reshape(-1, matrices[0].shape[0])
        if isinstance(value, np.ndarray) and value.dtype == object:  # it holds dense matrices
            value = list(value)
        array = value if sp.issparse(value) else real_array(value, name)
        if array.ndim == 3:
            return array.transpose([axes.index(axis) for axis in AXES])
        if name == "P" or sp.issparse(value):
            raise ValueError(f"axes={axes} needs three axes, but {name} has shape {array.shape}")
        return array

    return reorder(P, "P"), reorder(R, "R")


def _refuse_other_orders(shape: tuple[int, ...], name: str) -> None:
    """Say how to transpose an array whose shape shows that the action is not its middle axis."""
    for order, axes in (("a, s, s'", (1, 0, 2)), ("s, s', a", (0, 2, 1))):
        if shape[axes[0]] == shape[axes[2]] != shape[axes[1]]:
            raise ValueError(
                f"{name} has shape {shape}, which looks like {name}[{order}]; "
                f"pass np.transpose({name}, {axes}) to get {name}[s, a, s'], "
                f"or axes={tuple(AXES[i] for i in axes)} if that is the order of both P and R"
            )


def _read_transitions(P: Any) -> sp.csr_array:
    """Return P as a sparse matrix with row s * n_actions + a."""
    if sp.issparse(P):
        if P.ndim != 2 or 0 in P.shape or P.shape[0] % P.shape[1]:
            raise ValueError(
                f"P has shape {P.shape}; a sparse P has one row for each state and action "
                "(row s * n_actions + a) and one column for each state"
            )
        require_size(P.shape[1], P.shape[0] // P.shape[1], "P")
        matrix = sp.csr_array(P, copy=True)
        matrix.data = real_array(matrix.data, "P")
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix
    if _is_sparse_list(P):
        raise TypeError(
            "P lists sparse matrices, which looks like P[a][s, s']; "
            "pass axes=('action', 'state', 'next_state')"
        )
    dense = real_array(P, "P")
    if dense.ndim == 3 and dense.shape[0] != dense.shape[2]:
        _refuse_other_orders(dense.shape, "P")
    if dense.ndim not in (2, 3) or dense.shape[0] != dense.shape[-1] or not dense.size:
        raise ValueError(
            f"P has shape {dense.shape}; it must be (n_states, n_actions, n_states), "
            "or (n_states, n_states) if there is one action"
        )
    return sp.csr_array(dense.reshape(-1, len(dense)))


def depends_on_next_state(R: Any, S: int, A: int) -> bool:
    """Return whether R has one reward for each transition."""
    return np.shape(R) not in ((S,), (S, A))


def look_up_rewards(R: Any, S: int, A: int, pair: Ints, next_state: Ints) -> Floats:
    """Return the rewards of these transitions, from R[s], R[s, a] or R[s, a, s']."""
    rewards: Any = R if sp.issparse(R) else real_array(R, "R")
    if rewards.shape not in ((S,), (S, A), (S, A, S), (S * A, S)):
        if sorted(rewards.shape) == sorted((S, A, S)):
            _refuse_other_orders(rewards.shape, "R")
        raise ValueError(
            f"R has shape {rewards.shape}; with {S} states and {A} actions "
            f"it must be {(S,)}, {(S, A)} or {(S, A, S)}"
            + "; R.T has the second of these"
            * (rewards.shape == (A, S))
        )
    if depends_on_next_state(rewards, S, A):
        by_move = rewards.reshape(S * A, S)
        by_move = sp.csr_array(by_move) if sp.issparse(R) else by_move
        return real_array(by_move[pair, next_state] if len(pair) else [], "R")
    by_pair = (rewards.toarray() if sp.issparse(R) else rewards).reshape(S, -1)
    return real_array(np.broadcast_to(by_pair, (S, A)).ravel()[pair], "R")


def read_arrays(P: Any, R: Any) -> Table:
    """Return the outcomes of P[s, a, s'], with their rewards."""
    matrix = _read_transitions(P)
    S, A = matrix.shape[1], matrix.shape[0] // matrix.shape[1]
    pair = np.repeat(np.arange(S * A), np.diff(matrix.indptr))
    next_state = matrix.indices.astype(np.int64)
    reward = look_up_rewards(R, S, A, pair, next_state)
    return Table(Outcomes(pair, matrix.data, next_state, reward, np.zeros(len(pair), bool)), S, A)
