"""Whether a quantity stays bounded, judged from its peaks on ever larger scales."""

import numpy as np

from avi_lib.arrays import Floats

TAIL_LENGTH = 4  # the number of scales that decide
OVERFLOW_FACTOR = 1e30  # growth by this factor explains an overflow on the next scale


def is_bounded(peaks: Floats, tolerance: float = 0.1) -> bool | None:
    """Classify non-negative peaks, taken on scales that increase geometrically.

    Returns:
        True if the last peak exceeds the earlier ones by at most the relative `tolerance`. False
        if the last ones grow at least as fast as a logarithm, or explode. Otherwise None.
    """
    if not (is_finite := np.isfinite(peaks)).all():
        finite = peaks[: is_finite.argmin()]
        explodes = len(finite) > 1 and finite[-1] > OVERFLOW_FACTOR * finite[0] > 0
        return False if explodes and finite[-1] > finite[-2] else None
    if len(peaks) < TAIL_LENGTH:
        return None
    tail = peaks[-TAIL_LENGTH:]
    if tail[-2:].max() <= (1 + tolerance) * peaks[:-2].max():
        return True
    rises = np.diff(tail)
    is_steady = rises.min() > 0 and rises[-1] >= 0.9 * rises[0]
    return False if is_steady and tail[-1] > (1 + 2 * tolerance) * tail[0] else None
