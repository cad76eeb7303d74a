import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import line, random_arrays, watched

import avi_lib as avi
from avi_lib.simulation import record

HALF = avi.examples.one_state(0.5)
run_avi = avi.approximate_value_iteration


def test_closed_form_with_summable_steps():
    run = run_avi(HALF, start=1, step_size=2 / (avi.n + 2) ** 2, n_steps=500, n_paths=3)
    assert_allclose(run.iterates[2, :, 0], (run.steps + 2) / (2 * run.steps + 2))


def test_seed_fixes_the_numbers_for_any_number_of_threads():
    mdp = avi.MDP(*random_arrays(0, 120, 3), 0.9)
    options = {"noise": avi.GaussianNoise(1), "n_steps": 30, "n_paths": 300}
    one, three = (run_avi(mdp, n_threads=n, **options) for n in (1, 3))
    assert_array_equal(one.iterates, three.iterates)
    assert not np.isin(run_avi(mdp, seed=1, **options).final, one.final).any()


@pytest.mark.parametrize("error", [1, lambda J: 1])
def test_terminal_entries_stay_zero(error):
    options = {"error": error, "noise": avi.GrowingNoise(1), "n_steps": 50, "n_paths": 4}
    _, seen = watched(avi.examples.random_walk(), start=1, **options)
    for history in (seen.J, seen.error, seen.noise):
        assert not history[..., [0, -1]].any()
        assert history[..., 1:-1].all()


def test_each_path_may_have_its_own_start_which_is_left_alone():
    start = np.array([[1.0], [2.0], [4.0]])
    run = run_avi(HALF, start=start, step_size=1, n_steps=2, n_paths=3)
    assert (run.final.ravel().tolist(), start.ravel().tolist()) == ([0.25, 0.5, 1], [1, 2, 4])


def test_record_is_a_sample_of_what_observers_see():
    options = {"error": avi.RandomError(1), "n_steps": 5000, "n_paths": 70, "n_records": 21}
    run, seen = watched(avi.examples.forest(), **options)
    assert_array_equal(seen.n, np.arange(5000))
    assert_array_equal(run.iterates[:, :-1], seen.J[:, run.steps[:-1]])
    assert_array_equal(run.errors, seen.error[:, run.steps[:-1]])
    assert_array_equal(run.iterates[:, -1], seen.J_next[:, -1])
    assert_array_equal(run.final, seen.J_next[:, -1])
    late = run.times - np.linspace(0, run.times[-1], 21)
    assert (late >= 0).all()
    assert (late <= seen.size[run.steps - 1, 0]).all()  # within one step of an even grid


def test_every_step_can_be_recorded():
    assert_array_equal(run_avi(HALF, n_steps=50, n_paths=1).steps, np.arange(51))


@pytest.mark.parametrize(("cap", "shape"), [(500_000, (3, 101, 100)), (50_000, (1, 30, 100))])
def test_record_drops_paths_before_steps(monkeypatch, cap, shape):
    monkeypatch.setattr(record, "RECORD_BYTES", cap)
    run = run_avi(line(100, 0.9), step_size=0.5, n_steps=100, n_paths=40)
    assert (run.iterates.shape, run.final.shape) == (shape, (40, 100))
    assert sum(array.nbytes for array in (run.iterates, run.errors, run.steps, run.times)) <= cap


@pytest.mark.parametrize(("operator", "step_size"), [(HALF, 6), (lambda J: -2 * J, 1)])
def test_overflow_is_flagged_and_other_paths_go_on(operator, step_size):
    start = [[1], [0], [2.0**500]]  # each step doubles the size, and 2^1024 overflows
    run = run_avi(operator, start=start, step_size=step_size, n_steps=2000, n_paths=3)
    assert run.overflow_step.tolist() == [1024, -1, 524]
    assert run.overflowed.tolist() == [True, False, True]
    assert run.final[1] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mdp": np.eye(2)}, "mdp, must be an MDP"),
        ({"mdp": np.sin}, "start is needed"),
        ({"start": [1, 2]}, r"start has shape \(2,\)"),
        ({"start": np.nan}, "start is nan"),
        ({"error": [1, 2]}, "error has 2 entries"),
        ({"error": 1, "approximation": np.round}, "not both"),
        ({"approximation": 1}, "approximation must be"),
        ({"noise": 0.1}, "GaussianNoise"),
        ({"noise": avi.GaussianNoise}, "call it"),
        ({"n_steps": 0}, "n_steps is 0"),
        ({"n_paths": 2.5}, "n_paths must be"),
        ({"seed": -1}, "seed is -1"),
        ({"observers": [1]}, "observers must be"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run_avi(**{"mdp": HALF} | options)


@pytest.mark.parametrize("how", ["plain", "vectorized", "compiled"])
def test_projection_follows_each_step_and_spares_terminal_states(how):
    def project(J):
        return np.maximum(J, 3.0)

    run = avi.approximate_value_iteration(
        avi.examples.stay_or_stop(),
        projection=numba.njit(project) if how == "compiled" else project,
        vectorized=how == "vectorized",
        start=4.25,
        step_size=0.5,
        n_steps=4,
        n_paths=3,
    )
    assert run.iterates[2].T.tolist() == [[4.25, 3.75, 3.25, 3, 3], [0] * 5]


def test_printed_run_says_when_much_of_its_start_remains():
    slow = avi.approximate_value_iteration(avi.examples.one_state(0.999), start=1, n_paths=1)
    assert f"About {slow.final.item():.0%} of the initial error" in repr(slow)
    assert "remain" not in repr(avi.approximate_value_iteration(avi.examples.forest(), n_paths=1))


@pytest.mark.parametrize("run", [avi.approximate_value_iteration, avi.q_learning])
@pytest.mark.parametrize(
    ("name", "value"), [("n_paths", 10**12), ("n_paths", 10**6), ("n_steps", 10**15)]
)
def test_oversized_request_is_refused_by_name(run, name, value):
    with pytest.raises(ValueError, match=f"{name}.*limit"):
        run(avi.examples.ring(1000, 0.9), **{name: value})
