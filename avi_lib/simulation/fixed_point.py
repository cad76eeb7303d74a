"""The paper's search for a fixed point of a set-valued map, equation (24)."""

from typing import Any

from numpy.typing import ArrayLike

from avi_lib.geometry.maps import SetValuedMap, require_map
from avi_lib.geometry.norms import EUCLIDEAN, Norm, require_norm
from avi_lib.simulation.record import Run
from avi_lib.simulation.set_valued import set_valued_iteration

NAMED = "nearest", "random", "outward"


def is_nearest(selection: Any) -> bool:
    """Whether this is the nearest-point selection."""
    if isinstance(selection, Norm) or (isinstance(selection, str) and selection not in NAMED):
        raise ValueError(f"selection is {selection!r}; the named rules are {list(NAMED)}")
    return isinstance(selection, str) and selection == "nearest"


def fixed_point_iteration(
    T: SetValuedMap,
    start: ArrayLike,
    selection: Any = "nearest",
    *,
    norm: Norm = EUCLIDEAN,
    **options: Any,
) -> Run:
    """Run ``x += a(n) * (u - x + noise)``, where `selection` takes u from Tx.

    Args:
        T: The map.
        start: One point, or one for each path.
        selection: ``"nearest"`` takes a point of Tx nearest to x. The other rules take the point
            that reaches furthest in some direction: a fresh one at each step for ``"random"``,
            x itself for ``"outward"``, a fixed vector, or an adversary's ``(x, t) -> direction``.
        norm: What "nearest" means. It should be the norm in which T contracts.
        options: Those of `set_valued_iteration`, such as ``noise``, ``step_size`` and ``n_paths``.
    """
    norm = require_norm(norm, require_map(T, "T").dim)
    rule = norm if is_nearest(selection) else selection
    return set_valued_iteration(T.minus_identity(), start, rule, **options)
