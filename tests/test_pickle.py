"""What a process pool must be able to send."""

import pickle

import numpy as np
import pytest
import sympy

import avi_lib as avi

x = sympy.Symbol("x")
FOREST, UNIT = avi.examples.forest(0.5), avi.Box(-1, 1)


def copy_through_pickle(value):
    return pickle.loads(pickle.dumps(value))


def compute_interval(state, action, J):
    return J[0] / 2, J[0] / 2 + 1


@pytest.mark.parametrize(
    "H",
    [
        avi.AffineMap(-1, spread=UNIT),
        avi.IntervalMap(-x - 1, sympy.Abs(x)),
        avi.PerturbedMap(np.sin, UNIT),
        avi.SetValuedMap(np.sin, 1),
        avi.IntervalDP(compute_interval, 1, [0], minimize=True),
        avi.perturbed_bellman(FOREST, 1),
    ],
)
def test_map_keeps_its_values(H):
    point = np.full(H.dim, 0.7)
    for original in (H, H.minus_identity()):
        assert avi.hausdorff(copy_through_pickle(original)(point), original(point)) == 0


def test_traces_keep_their_checks():
    projection = avi.Projection(UNIT, avi.Box(-2, 2))
    options = {"noise": avi.BoundedNoise(9), "n_steps": 99}
    runs = avi.projective_scheme(avi.IntervalMap(-x), 0, projection, **options)
    assert repr(avi.check_spacing(copy_through_pickle(runs))) == repr(avi.check_spacing(runs))


def test_mean_fields_keep_their_fixed_points():
    td = avi.td_mean_field(avi.examples.random_walk(), np.arange(7))
    for field in (td, avi.mean_field([[1]], [-2], [1])):
        np.testing.assert_array_equal(copy_through_pickle(field).fixed_point, field.fixed_point)


def test_results_print_the_same():
    for result in (avi.report(FOREST, error=1, n_steps=50), avi.check_fit(FOREST, error=1)):
        assert repr(copy_through_pickle(result)) == repr(result)


def test_error_in_a_file_keeps_its_line(tmp_path):
    path = tmp_path / "model.csv"
    path.write_text("state,action,next_state,probability,reward\na,b,a,one,0\n", encoding="utf-8")
    with pytest.raises(ValueError, match="line 2") as caught:
        avi.read_mdp(path, 0.5)
    assert str(copy_through_pickle(caught.value)) == str(caught.value)
