"""The sentences in which a search states what it covered."""

import math

from avi_lib.arrays import Floats

SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
MAX_LISTED_DIM = 4
MISS_PROBABILITY = 1e-8


def format_box(low: Floats, high: Floats) -> str:
    """Return a product of intervals, with enough digits to tell their ends apart.

    Example:
        >>> import numpy as np
        >>> format_box(np.array([-4, -4]), np.array([4, 4]))
        '[-4, 4]²'
    """
    intervals = []
    for start, end in zip(low + 0.0, high + 0.0, strict=True):
        ratio = max(abs(start), abs(end)) / (end - start) if end > start else 1
        digits = 3 + max(0, math.ceil(math.log10(ratio)))
        intervals.append(f"[{start:.{digits}g}, {end:.{digits}g}]")
    if len(set(intervals)) == 1:
        return intervals[0] + (str(len(low)).translate(SUPERSCRIPTS) if len(low) > 1 else "")
    return " × ".join(intervals[:MAX_LISTED_DIM] + ["…"] * (len(low) > MAX_LISTED_DIM))


def describe_resolution(point_count: int, region: str) -> str:
    """State the share of a region that `point_count` uniform points miss with MISS_PROBABILITY."""
    share = 1 - MISS_PROBABILITY ** (1 / point_count)
    return f"One that fills less than {math.ceil(100 * share)}% of {region} can be missed."
