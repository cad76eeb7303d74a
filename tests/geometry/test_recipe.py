import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

import avi_lib as avi

UNIT, X = avi.Box(-1, 1), np.linspace(-4, 4, 9)


@pytest.mark.parametrize("affine", [True, False])
@pytest.mark.parametrize(
    ("rate", "g", "factor"),
    [
        (1, lambda t: 2 - np.exp(-t), 1),
        (1, lambda t: 4 - 3 * np.exp(-t), 4 / 3),
        (0.5, lambda t: 2 - np.exp(-t), 4 * 6**0.5 / 9),
    ],
)
def test_linear_pull(rate, g, factor, affine):
    H = avi.AffineMap(-rate, spread=UNIT)
    H = H if affine else avi.PerturbedMap(lambda x: -rate * x, UNIT, vectorized=True)
    V = avi.LyapunovRecipe(H, UNIT * (1 / rate), g, step=0.002, until=2)
    expected = factor * np.maximum(abs(X) - 1 / rate, 0)
    assert_allclose(V(X), expected, rtol=1e-5 if affine else 1e-3, atol=1e-12)


def test_constant_speed():
    H = avi.IntervalMap(-sympy.sign(sympy.Symbol("x"))).filled()
    V = avi.LyapunovRecipe(H, 0, lambda t: 2 - 1 / (1 + t))
    assert_allclose(V([0.5, 3.5, -7]), [0.5, 4, 9])


def test_check_of_the_recipe_says_when_the_horizon_is_short():
    H = avi.AffineMap(-1, spread=UNIT)
    avi.check_recipe(avi.LyapunovRecipe(H, UNIT), [-4, 3]).expect("holds")
    avi.check_recipe(avi.LyapunovRecipe(H, UNIT, until=1), [-4, 3]).expect("inconclusive")
    verdict = avi.check_recipe(avi.LyapunovRecipe(H, UNIT * 0.5), [-4, 3])
    assert verdict.failing == ["the basin holds the starts", "no solution leaves Λ"]


def test_weight_that_stops_rising_is_named():
    shear = avi.AffineMap([[-1, 4], [0, -1]])
    V = avi.LyapunovRecipe(shear, [0, 0], lambda t: 1 + np.minimum(t, 0.5), until=7, step=0.02)
    avi.check_recipe(V, [0, 1]).expect("not applicable", failing="g rises strictly")
    avi.check_recipe(avi.LyapunovRecipe(shear, [0, 0], until=45, step=0.05), [0, 1]).expect("holds")


def test_weight_must_increase():
    with pytest.raises(ValueError, match="increasing"):
        avi.LyapunovRecipe(avi.AffineMap(-1), 0, lambda t: np.exp(-t))
