import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import watched

import avi_lib as avi

CHAIN = avi.examples.two_state_chain()
run_avi = avi.approximate_value_iteration
plain_and_compiled = pytest.mark.parametrize(
    "wrap", [lambda f: f, numba.njit], ids=["plain", "jit"]
)


@plain_and_compiled
def test_step_describes_the_step(wrap):
    error = wrap(lambda J, step: step.TJ + step.n + 10 * step.t + 100 * step.size)
    _, seen = watched(CHAIN, error=error, step_size=0.25, n_steps=5, n_paths=2)
    assert_allclose(seen.error, seen.J[..., [1, 1]] / 2 + 3.5 * np.arange(5)[:, None] + 25)


@plain_and_compiled
def test_approximation_is_applied_to_the_backup(wrap):
    _, seen = watched(CHAIN, approximation=wrap(lambda y: np.floor(y)), start=7, n_steps=9)
    assert_allclose(seen.error, np.floor(seen.TJ) - seen.TJ)
    assert seen.error.any()


@plain_and_compiled
def test_exception_names_the_step_and_the_path(wrap):
    @wrap
    def operator(J, step):
        if step.n == 7 and J[0] == 3:
            raise KeyError("mine")
        return J

    with pytest.raises(avi.CallbackError, match="operator function, at step 7 of path 3") as caught:
        run_avi(operator, start=np.arange(5.0)[:, None], n_paths=5, n_steps=100)
    assert isinstance(caught.value.__cause__, KeyError)


@plain_and_compiled
def test_operator_must_return_a_whole_vector(wrap):
    with pytest.raises((ValueError, avi.CallbackError), match=r"step 0 of path 0.*shape"):
        run_avi(wrap(lambda J: J.max()), start=[1, 2], n_paths=1)


def test_function_that_forgets_to_return():
    with pytest.raises(TypeError, match=r"error function, at step 0.*None"):
        run_avi(CHAIN, error=lambda J: None)


def test_argument_is_one_read_only_vector_that_may_be_kept():
    kept = []
    run = run_avi(
        lambda J: kept.append(J) or J / 2, start=[8, 4], step_size=1, n_steps=3, n_paths=1
    )
    assert_allclose(kept, run.iterates[0, :-1])
    assert not kept[0].flags.writeable


def test_matrix_product_is_right_when_paths_equal_states():
    G = np.array([[0, 0.5], [0, 0.25]])
    for vectorized in (False, True):
        options = {"step_size": 1, "n_steps": 1, "n_paths": 4, "vectorized": vectorized}
        assert_allclose(run_avi(lambda J: G @ J, start=[1, 4], **options).final, [[2, 1]] * 4)


def test_ambiguous_batch_is_refused():
    with pytest.raises(ValueError, match=r"returned shape \(2,\), not \(2, 2\)"):
        run_avi(CHAIN, error=lambda J: np.ones(2), n_paths=2, vectorized=True)


def test_object_with_state_is_copied_for_each_path():
    class Counter:
        calls = 0

        def __call__(self, J):
            self.calls += 1
            return self.calls

    counter = Counter()
    _, seen = watched(CHAIN, error=counter, n_steps=3, n_paths=4)
    assert (seen.error[..., 0] == [1, 2, 3]).all()
    assert counter.calls == 0


def test_default_arguments_are_not_mistaken_for_the_step():
    run = run_avi(lambda J, c=0.5: c * J, start=1, step_size=1, n_steps=1, n_paths=1)
    assert run.final == 0.5


def test_annotation_may_name_a_type_that_is_not_imported():
    def compute_error(J: Missing, step: Missing) -> Missing:  # noqa: F821
        return 1

    options = {"error": compute_error, "step_size": 1, "n_steps": 1, "n_paths": 1}
    assert avi.approximate_value_iteration(avi.examples.one_state(0.5), **options).final == 1
