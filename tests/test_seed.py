import os
import subprocess
import sys

import pytest

import avi_lib as avi
from avi_lib.seed import read_seed

DRAW = """
import avi_lib as avi
options = {"noise": avi.GaussianNoise(1), "n_steps": 5, "n_paths": 1}
for given in ({}, {"seed": 3}):
    run = avi.approximate_value_iteration(avi.examples.one_state(), **options, **given)
    print(run.final.item())
"""


def final(seed):
    options = {"noise": avi.GaussianNoise(1), "n_steps": 5, "n_paths": 1, "seed": seed}
    return avi.approximate_value_iteration(avi.examples.one_state(), **options).final.item()


def test_the_variable_sets_the_default_seed_and_an_argument_overrides_it():
    printed = subprocess.check_output(
        [sys.executable, "-c", DRAW], env=os.environ | {"AVI_SEED": "7"}, text=True
    )
    assert list(map(float, printed.split())) == [final(7), final(3)]
    assert final(7) != final(0)


@pytest.mark.parametrize("text", ["-1", "1.5", "seven"])
def test_a_bad_value_is_named(text):
    with pytest.raises(ValueError, match=f"AVI_SEED must be a whole number.*{text}"):
        read_seed(text)
