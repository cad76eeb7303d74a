"""The ODE behind a linear stochastic approximation, computed from the model with no simulation."""

import warnings
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import expm, lstsq, solve_continuous_lyapunov
from threadpoolctl import threadpool_limits

from avi_lib.arrays import ROUNDOFF, Floats, Ints
from avi_lib.models.chains import Chain, linear_problem, td_problem
from avi_lib.models.long_run import DENSE_STATES, closed_classes, halving_time, reachable
from avi_lib.models.mdp import MDP


class MatrixTerms(NamedTuple):
    """A(y) and b(y), as tables by state. A move y starts in `state[y]`."""

    state: Ints
    matrices: Floats
    vectors: Floats

    def average(self, weight: Floats) -> tuple[Floats, Floats]:
        """Return the means of A(y) and b(y), with a weight by move."""
        d = np.bincount(self.state, weight, len(self.vectors))
        return np.tensordot(d, self.matrices, 1), d @ self.vectors

    def compute_drifts(self, w: Floats) -> Floats:
        """Return A(y) w + b(y), by move."""
        drifts: Floats = (self.matrices @ w + self.vectors)[self.state]
        return drifts

    def bound_entries(self) -> tuple[Floats, Floats]:
        return np.abs(self.matrices).max(axis=0), np.abs(self.vectors).max(axis=0)

    def bound_norms(self) -> tuple[float, float]:
        norms = np.linalg.norm(self.matrices, 2, axis=(1, 2))
        return norms.max(), np.linalg.norm(self.vectors, axis=1).max()


class TDTerms(NamedTuple):
    """A(y) = outer(x, change) and b(y) = reward x, by move. The methods are as in `MatrixTerms`."""

    x: Floats
    change: Floats
    reward: Floats

    def average(self, weight: Floats) -> tuple[Floats, Floats]:
        return (weight * self.x.T) @ self.change, (weight * self.reward) @ self.x

    def compute_drifts(self, w: Floats) -> Floats:
        drifts: Floats = (self.reward + self.change @ w)[:, None] * self.x
        return drifts

    def bound_entries(self) -> tuple[Floats, Floats]:
        x, change = np.abs(self.x).max(axis=0), np.abs(self.change).max(axis=0)
        return np.outer(x, change), x * np.abs(self.reward).max()

    def bound_norms(self) -> tuple[float, float]:
        size = np.linalg.norm(self.x, axis=1)
        return (size * np.linalg.norm(self.change, axis=1)).max(), (size * abs(self.reward)).max()


def _solve_equilibrium(A: Floats, b: Floats, magnitudes: Floats) -> Floats:
    """Solve A w = -b. `magnitudes` bounds the terms of which each entry of A is the sum."""
    rows = magnitudes.max(axis=1, keepdims=True, initial=1e-300)
    columns = (magnitudes / rows).max(axis=0, initial=1e-300)
    if len(A) and np.linalg.svdvals(A / rows / columns).min() <= 100 * ROUNDOFF:
        raise ValueError("A is singular, so the ODE has no single equilibrium")
    return np.asarray(np.linalg.solve(A / rows, -b / rows[:, 0]), dtype=float)


def _split_weight_space(X: Floats) -> tuple[Floats, Floats]:
    """Return weights whose values X @ w are orthonormal, and a basis of those with X @ w = 0.

    The columns are scaled first, so that their units do not decide the rank.
    """
    size = np.abs(X).max(axis=0)
    size = np.where(size > 0, size, 1)
    _, s, Vt = np.linalg.svd(X / size, full_matrices=len(X) < len(size))
    rank = (s > s[0] * max(X.shape) * 2 * ROUNDOFF).sum()
    return (Vt[:rank] / size).T / s[:rank], (Vt[rank:] / size).T


class MeanField:
    """The ODE ``dw/dt = A w + b``, as `mean_field` and `td_mean_field` return it.

    Attributes:
        d: The stationary distribution of the states. If there are several, it is the expected
            long-run distribution from the given start.
        A: The mean of A(y) under it.
        b: The mean of b(y).
        K: The largest Euclidean norm of an A(y) or a b(y).
    """

    def __init__(
        self, chain: Chain, terms: MatrixTerms | TDTerms, features: Floats | None = None
    ) -> None:
        self.chain, self.P, self.terms = chain, chain.P, terms
        self.classes, self.d = closed_classes(self.P, chain.restart), np.zeros(chain.n_states)
        for each in self.classes:
            self.d[each.states] = each.chance * each.d
        self.A, self.b = self.means(self.d)
        self.K = max(terms.bound_norms())
        self.recurrent = np.concatenate([each.states for each in self.classes])
        self.features = None if features is None else features[self.recurrent]

    def __repr__(self) -> str:
        return f"MeanField(d={self.d},\nA={self.A},\nb={self.b})"

    def means(self, distribution: Floats) -> tuple[Floats, Floats]:
        """The means of A(y) and b(y), when the state has this distribution."""
        return self.terms.average(distribution[self.chain.state] * self.chain.probability)

    @property
    def is_redundant(self) -> bool:
        """Whether the features are linearly dependent on the recurrent states, up to rounding."""
        return self.features is not None and bool(_split_weight_space(self.features)[1].size)

    @cached_property
    def accuracy(self) -> float:
        """About the error of `d`, in the 1-norm: its residual times the chain's mixing time."""
        errors = [len(self.d) * ROUNDOFF]
        for each in self.classes:
            signs = np.sign(np.random.default_rng(0).normal(size=(len(each.d), 2)))
            residual = np.abs(each.d @ each.P - each.d).sum() + ROUNDOFF
            errors.append(residual * np.abs(each.poisson(signs)).max())
        return 64 * float(max(errors))

    @property
    def fixed_point(self) -> Floats:
        """The equilibrium ``-inv(A) @ b``. It raises ValueError if A is singular to rounding.

        Dependent features, as in tile coding, give many equilibria with the same values on the
        recurrent states. The shortest is returned.
        """
        terms, weight = self.terms, self.d[self.chain.state] * self.chain.probability
        if self.features is None or isinstance(terms, MatrixTerms):
            return _solve_equilibrium(self.A, self.b, terms.bound_entries()[0])
        basis, null = _split_weight_space(self.features)
        reduced = TDTerms(terms.x @ basis, terms.change @ basis, terms.reward)
        magnitudes = TDTerms(*map(np.abs, reduced)).average(weight)[0]
        w = basis @ _solve_equilibrium(*reduced.average(weight), magnitudes)
        shortest: Floats = w - null @ lstsq(null, w)[0] if null.size else w
        return shortest

    def mixing(self) -> tuple[float, float] | None:
        """C and rho: from every start, the means at step t are within ``C * rho**t`` of A and b.

        None if the chain does not forget its start, or can reach more than 500 states.
        """
        live = np.flatnonzero(reachable(self.P, self.chain.restart))
        if len(live) > DENSE_STATES:
            return None
        m = halving_time(self.P[live][:, live].toarray(), self.d[live])
        # If Y_0 is a move, it fixes the state at step 1. That costs a factor 1 / rho <= 2.
        return None if m is None else (8 * self.K, 2 ** (-1 / m))

    def noise(self) -> Floats:
        """The long-run covariance of g(Y) = A(Y) w* + b(Y), summed over the closed classes.

        If h solves Poisson's equation for g, then g + h(next state) - h(state) is a martingale
        difference with the same long-run sums as g.
        """
        state, successor, probability, restart = self.chain
        g, total = self.terms.compute_drifts(self.fixed_point), np.zeros(self.A.shape)
        expected = np.zeros((len(restart), len(self.b)))
        np.add.at(expected, state, probability[:, None] * g)
        for each in self.classes:
            h, d = np.zeros((len(restart) + 1, len(self.b))), np.zeros(len(restart))
            h[each.states], d[each.states] = each.poisson(expected[each.states]), each.d
            h[-1] = restart @ h[:-1]
            difference = g + h[successor] - h[state]
            total += (d[state] * probability * difference.T) @ difference
        return total

    def covariances(self, steps: Ints, times: Floats) -> Floats:
        """The covariance of the iterates at a run's records, in the normal approximation.

        Under a constant step a it relaxes to a Σ, where A Σ + Σ Aᵀ + noise = 0. Between two records
        we hold a at its mean.
        """
        with warnings.catch_warnings(action="ignore"):  # of an A that is nearly singular
            unit = solve_continuous_lyapunov(self.A, -self.noise())
        result = [np.zeros(self.A.shape)]
        with threadpool_limits(1, "blas"):  # threads make small exponentials ten times slower
            for length, duration in zip(np.diff(steps), np.diff(times), strict=True):
                flow, level = expm(duration * self.A), duration / length * unit
                result.append(level + flow @ (result[-1] - level) @ flow.T)
        return np.array(result)


def mean_field(P: Any, A: ArrayLike, b: ArrayLike, *, initial: Any = None) -> MeanField:
    """The ODE of `linear_stochastic_approximation` with these arguments."""
    _, chain, matrices, vectors = linear_problem(P, A, b, initial)
    return MeanField(chain, MatrixTerms(chain.state, matrices, vectors))


def td_mean_field(
    mdp: MDP,
    features: ArrayLike,
    policy: Any = None,
    behavior: Any = None,
    *,
    exploring_starts: bool = False,
) -> MeanField:
    """The ODE of `linear_td` with these arguments. Its `fixed_point` is the TD fixed point.

    Example:
        >>> coin = MDP([[0.5, 0.5], [0.5, 0.5]], [1, 0], gamma=0.5)
        >>> td_mean_field(coin, features=[1, 2]).fixed_point * 11
        array([4.])
    """
    chain, X, ratio = td_problem(mdp, features, policy, behavior, exploring_starts)
    change = mdp.gamma * X[chain.successor] - X[chain.state]
    terms = TDTerms(ratio[:, None] * X[chain.state], change, mdp.outcomes.reward)
    return MeanField(chain, terms, X)
