import numpy as np
import pytest

from avi_lib.geometry.matrices import certify_hurwitz, decide_hurwitz, is_hurwitz, to_matrix


@pytest.mark.parametrize("seed", range(30))
def test_both_methods_agree_with_well_separated_eigenvalues(seed):
    rng = np.random.default_rng(seed)
    dim = 1 + seed % 6
    A = rng.integers(-3, 4, (dim, dim)) - (1.5 + seed % 3) * np.eye(dim) - 1 / 64 * np.eye(dim)
    expected = bool(np.linalg.eigvals(A).real.max() < 0)
    assert is_hurwitz(to_matrix(A)) is expected
    assert certify_hurwitz(A, 0 * A) is expected


@pytest.mark.parametrize("dim", [3, 5, 8])
@pytest.mark.parametrize("sign", [-1, 0, 1])
def test_jordan_block_is_decided_exactly_and_never_certified_wrongly(sign, dim):
    S = np.tril(np.ones((dim, dim)))
    A = S @ (sign * 2.0**-20 * np.eye(dim) + np.eye(dim, k=1)) @ np.linalg.inv(S).round()
    assert decide_hurwitz(A) == (sign < 0, True)
    assert certify_hurwitz(A, 0 * A) in (None, sign < 0)
