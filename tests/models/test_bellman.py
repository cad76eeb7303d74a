import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import make_episodic, random_arrays

import avi_lib as avi


@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(2, 11), st.integers(1, 3), st.integers(1, 11)),
    stack=st.sampled_from([(), (1,), (7,), (3, 20)]),
    minimize=st.booleans(),
    ends=st.booleans(),
)
def test_operator_matches_its_equation(seed, shape, stack, minimize, ends):
    P, R = random_arrays(seed, *shape)
    rng = np.random.default_rng(seed)
    available = (rng.random(R.shape) < 0.5) | (np.arange(shape[1]) == 0)
    mdp = make_episodic(P, R, 0.9, available=available, minimize=minimize, terminal=[0] * ends)
    J = rng.normal(size=(*stack, len(P))) * ~mdp.terminal
    Q = np.where(available, R + 0.9 * np.einsum("sat,...t->...sa", P, J), np.nan)
    TJ = (np.nanmin if minimize else np.nanmax)(Q, axis=-1) * ~mdp.terminal
    assert_allclose(avi.bellman(mdp, J), TJ, atol=1e-13)
    if not stack:
        assert_allclose(avi.bellman(mdp.under(avi.greedy(mdp, J)), J), TJ, atol=1e-13)


def test_maximum_does_not_hide_nan():
    assert np.isnan(avi.bellman(avi.examples.forest(), [0, 0, np.nan])).all()


def test_wrong_length_is_refused():
    with pytest.raises(ValueError, match=r"J has shape \(2,\)"):
        avi.bellman(avi.examples.forest(), [0, 0])
