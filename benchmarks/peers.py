"""Other libraries, each set up in its own favour. Only the function that each returns is timed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp
from quantecon.markov import DiscreteDP

from benchmarks.problems import Problem

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", 2)

Timed = Callable[[], Any]


def solvers(problem: Problem, gamma: float, tol: float) -> dict[str, Timed]:
    """Every method that is the fastest peer on some model like this one."""
    P, R = problem
    pairs = np.indices(R.shape).reshape(2, -1)
    model = DiscreteDP(R.ravel(), P, gamma, *pairs) if sp.issparse(P) else DiscreteDP(R, P, gamma)

    def quantecon(method: str, max_iter: int = 10**6, k: int = 20) -> Any:
        return model.solve(method, epsilon=2 * tol, max_iter=max_iter, k=k).v

    methods = {f"QuantEcon mpi, k={k}": partial(quantecon, "mpi", k=k) for k in (5, 20)}
    if problem.matrix[-1, -1] == 1:
        methods["QuantEcon vi"] = partial(quantecon, "vi")
    if len(R) <= 100:
        methods["QuantEcon pi"] = partial(quantecon, "pi", max_iter=250)
    return dict(methods)


def _padded(problem: Problem) -> tuple[Any, Any]:
    """Successors and their probabilities by [outcome, state, action], padded with zeros."""
    P, R = problem.matrix, problem.R
    place = np.arange(P.nnz) - np.repeat(P.indptr[:-1], np.diff(P.indptr))
    table = np.zeros((2, place.max() + 1, R.size))
    table[:, place, P.tocoo().row] = P.indices, P.data
    return table[0].astype(np.int32).reshape(-1, *R.shape), table[1].reshape(-1, *R.shape)


def _jax_bellman(problem: Problem, gamma: float) -> Callable[[Any], Any]:
    """The operator on J[state, path]."""
    P, R = problem
    if not sp.issparse(P):
        by_action = jax.numpy.asarray(P.swapaxes(0, 1))
        return lambda J: (R.T[..., None] + gamma * (by_action @ J)).max(axis=0)
    to, p = _padded(problem)
    p = p[..., None]
    return lambda J: (R[..., None] + gamma * sum(p[k] * J[to[k]] for k in range(len(p)))).max(
        axis=1
    )


def jax_avi(problem: Problem, gamma: float, error: float, n_paths: int, n_steps: int) -> Timed:
    """A compiled scan on two devices, with noise drawn in blocks. It records nothing."""
    T, devices = _jax_bellman(problem, gamma), min(2, n_paths)
    shape, block = (len(problem.R), n_paths // devices), 10_000 if n_paths == 1 else 10

    def step(J: Any, drawn: Any) -> Any:
        a, noise = drawn
        return J + a * (T(J) - J + error + noise), None

    def many_steps(J: Any, given: Any) -> Any:
        sizes, key = given
        return jax.lax.scan(step, J, (sizes, jax.random.normal(key, (block, *shape))))

    def final(key: Any) -> Any:
        sizes = jax.numpy.arange(1.0, n_steps + 1).reshape(-1, block) ** -0.6
        given = sizes, jax.random.split(key, len(sizes))
        return jax.lax.scan(many_steps, jax.numpy.zeros(shape), given)[0].T

    keys = jax.random.split(jax.random.key(0), devices)
    run, given = (jax.pmap(final), keys) if devices > 1 else (jax.jit(final), keys[0])
    return lambda: np.asarray(run(given)).reshape(n_paths, -1)


def _jax_sampler(problem: Problem) -> Callable[[Any, Any, Any], tuple[Any, Any]]:
    """The reward and the next state, from a state, an action and a uniform number."""
    to, p = (np.moveaxis(table, 0, -1) for table in _padded(problem))
    to, cdf, R = map(jax.numpy.asarray, (to, p.cumsum(axis=-1), problem.R))
    return lambda s, a, u: (R[s, a], to[s, a, (cdf[s, a] < u).sum()])


def _jax_trajectories(step: Any, draws: int, shape: Any, n_paths: int, n_steps: int) -> Timed:
    """A compiled scan on two devices. It records nothing, and its step sizes are a ready table."""
    block = 1000 if n_paths == 1 else 100
    sizes = jax.numpy.arange(1.0, n_steps + 1).reshape(-1, block) ** -0.6

    def many_steps(carry: Any, given: Any) -> Any:
        return jax.lax.scan(step, carry, (given[0], jax.random.uniform(given[1], (block, draws))))

    def final(key: Any) -> Any:
        start = jax.numpy.zeros(shape), jax.numpy.int32(0)
        return jax.lax.scan(many_steps, start, (sizes, jax.random.split(key, len(sizes))))[0][0]

    run, keys = jax.jit(final), jax.random.key(0)
    if n_paths > 1:
        run, keys = jax.pmap(jax.vmap(final)), jax.random.split(keys, (2, n_paths // 2))
    return lambda: np.asarray(run(keys)).reshape(n_paths, *shape)


def jax_q_learning(
    problem: Problem, gamma: float, exploration: float, n_paths: int, n_steps: int
) -> Timed:
    """On the global clock, with ties going to the first action. Both are cheaper than ours."""
    sample, A = _jax_sampler(problem), problem.R.shape[1]

    def step(carry: Any, drawn: Any) -> Any:
        (Q, s), (size, u) = carry, drawn
        at_random = (u[1] * (A / exploration)).astype(int)
        a = jax.numpy.where(u[1] < exploration, at_random, Q[s].argmax())
        reward, to = sample(s, a, u[0])
        return (Q.at[s, a].add(size * (reward + gamma * Q[to].max() - Q[s, a])), to), None

    return _jax_trajectories(step, 2, problem.R.shape, n_paths, n_steps)


def jax_linear_td(
    problem: Problem, gamma: float, features: Any, n_paths: int, n_steps: int
) -> Timed:
    """For a model with one action."""
    sample, X = _jax_sampler(problem), jax.numpy.asarray(features)

    def step(carry: Any, drawn: Any) -> Any:
        (w, s), (size, u) = carry, drawn
        reward, to = sample(s, 0, u[0])
        return (w + size * (reward + ((gamma * X[to] - X[s]) * w).sum()) * X[s], to), None

    return _jax_trajectories(step, 1, X.shape[1:], n_paths, n_steps)
