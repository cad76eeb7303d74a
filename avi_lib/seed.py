"""The default seed of everything that the library draws."""

import os

import numpy as np


def read_seed(text: str) -> int:
    """The value of the environment variable AVI_SEED."""
    if not text.strip().isdecimal():
        raise ValueError(f"AVI_SEED must be a whole number of at least 0, not {text!r}")
    return int(text)


SEED = read_seed(os.environ.get("AVI_SEED") or "0")


def probe_rng(stream: int = 0) -> np.random.Generator:
    """For the sample points of a check that takes no seed. Each stream is independent."""
    return np.random.default_rng([stream, SEED])
