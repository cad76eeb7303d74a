"""An assumption about the iterates must also hold on the paths that a run did not draw."""

from typing import Any

import numpy as np

from avi_lib.geometry.points import Batched, show
from avi_lib.search.cloud import Cloud
from avi_lib.simulation.disturbances import GaussianNoise
from avi_lib.verdict import Verdict, conclude


def judge_off_path(on_paths: Verdict, cloud: Cloud, measure_excess: Batched, noise: Any) -> Verdict:
    """Return `on_paths`, unless the inequality fails at a point that the noise may reach.

    Normal noise reaches every open set at the first step. For other noise that is unknown.
    `measure_excess` is positive where the inequality fails by more than rounding.
    """
    if on_paths.outcome != "holds" or noise is None:
        return on_paths
    with np.errstate(all="ignore"):
        X, excesses = cloud.maximize(measure_excess, iteration_count=20)
    if not (excesses > 0).any():
        return on_paths
    point = show(X[excesses.argmax()][:6])
    if isinstance(noise, GaussianNoise) and noise.sd.all():
        witness = f"it fails at {point}, near which normal noise can take a path"
        return conclude(on_paths.claim, False, "sampled", witness=witness)
    detail = f"It holds on these paths, but fails at {point}, which others may reach."
    return conclude(on_paths.claim, None, "sampled", detail=detail)
