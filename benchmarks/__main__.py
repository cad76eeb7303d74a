"""Print the table of docs/performance.md. Every answer is checked in the same run."""

import platform
import statistics
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

import avi_lib as avi
from benchmarks import peers, problems
from benchmarks.problems import Problem
from benchmarks.timing import best_seconds

TOL = 1e-8
Row = tuple[str, dict[str, float]]  # the work, and the seconds that each library took


def solve_row(name: str, problem: Problem, gamma: float) -> Row:
    mdp, rivals = problem.mdp(gamma), peers.solvers(problem, gamma, TOL)
    ours = avi.solve(mdp, TOL).values
    agreeing = {peer: call for peer, call in rivals.items() if max(abs(call() - ours)) <= 2 * TOL}
    if not agreeing:
        raise AssertionError(f"no peer agrees with our values on {name}")
    calls = {"avi_lib": lambda: avi.solve(mdp, TOL), **agreeing}
    return f"solve {name}, γ = {gamma}", best_seconds(calls)


def avi_row(name: str, problem: Problem, n_paths: int, n_steps: int) -> Row:
    mdp, noise = problem.mdp(0.9), avi.GaussianNoise(1)
    options = {"error": 0.05, "noise": noise, "n_paths": n_paths, "n_steps": n_steps}
    calls = {
        "avi_lib": lambda: avi.approximate_value_iteration(mdp, **options).final,
        "JAX": peers.jax_avi(problem, 0.9, 0.05, n_paths, n_steps),
    }
    # The mean over states forgets at the rate 1 - γ, so its variance is about a / (2 (1 - γ) S).
    spread = np.sqrt(2 * n_steps**-0.6 / (0.2 * mdp.n_states * n_paths))
    if abs(calls["avi_lib"]().mean() - calls["JAX"]().mean()) > 6 * spread:
        raise AssertionError(f"JAX disagrees with our run on {name}")
    return f"AVI {name}, {n_paths} × {n_steps:,} steps", best_seconds(calls)


def _require_agreement(ours: Any, theirs: Any, name: str) -> None:
    """One number for each path, whose law both share: six standard errors, by our own spread."""
    if abs(ours.mean() - theirs.mean()) > 6 * ours.std() * np.sqrt(1 / len(ours) + 1 / len(theirs)):
        raise AssertionError(f"JAX disagrees with our run on {name}")


def q_learning_row(name: str, problem: Problem, n_paths: int, n_steps: int) -> Row:
    learn = partial(avi.q_learning, problem.mdp(0.9), n_steps=n_steps)
    calls = {
        "avi_lib": lambda: learn(n_paths=n_paths),
        "JAX": peers.jax_q_learning(problem, 0.9, 0.2, n_paths, n_steps),
    }
    # A tiny head start for the earlier actions breaks ties as the peer does.
    start = np.broadcast_to(-1e-12 * np.arange(problem.R.shape[1]), problem.R.shape)
    alike = learn(clock="global", start=start, n_paths=64).final
    _require_agreement(alike.mean(axis=(1, 2)), calls["JAX"]().mean(axis=(1, 2)), name)
    return f"Q-learning {name}, {n_paths} × {n_steps:,} steps", best_seconds(calls)


def linear_td_row(name: str, problem: Problem, n_paths: int, n_steps: int) -> Row:
    X = problems.features(len(problem.R))
    learn = partial(avi.linear_td, problem.mdp(0.9), X, n_steps=n_steps)
    calls = {
        "avi_lib": lambda: learn(n_paths=n_paths),
        "JAX": peers.jax_linear_td(problem, 0.9, X, n_paths, n_steps),
    }
    _require_agreement(learn(n_paths=64).final[:, 0], calls["JAX"]()[:, 0], name)
    return f"linear TD {name}, {n_paths} × {n_steps:,} steps", best_seconds(calls)


def learning_rows() -> Iterator[Row]:
    yield q_learning_row("garnet 500", problems.garnet(500), 1, 10**6)
    yield q_learning_row("dense 20 × 4", problems.dense(20, 4), 256, 10**5)
    yield linear_td_row("garnet 500", problems.garnet(500, 1), 1, 10**6)
    yield linear_td_row("dense 20 × 1", problems.dense(20, 1), 256, 10**5)


def rows() -> Iterator[Row]:
    for name, problem in {
        "dense 500 × 10": problems.dense(500, 10),
        "garnet 10,000": problems.garnet(10**4),
        "garnet 100,000": problems.garnet(10**5),
        "grid 100 × 100": problems.slippery_grid(100),
        "Taxi": problems.toy_text("Taxi-v4"),
        "FrozenLake 8 × 8": problems.toy_text("FrozenLake8x8-v1"),
    }.items():
        yield from (solve_row(name, problem, gamma) for gamma in (0.95, 0.999))
    yield avi_row("dense 2 × 1", problems.dense(2, 1), 1, 10**6)
    yield avi_row("dense 20 × 4", problems.dense(20, 4), 256, 10**4)
    yield avi_row("garnet 500", problems.garnet(500), 32, 2000)
    yield from learning_rows()


def other_rows() -> Iterator[Row]:
    """Sizes, discounts and orders of the states on which no threshold was tuned."""
    yield solve_row("dense 850 × 6", problems.dense(850, 6), 0.97)
    yield solve_row("garnet 33,000 × 9", problems.garnet(33_000, 9), 0.97)
    yield solve_row("shuffled grid 130 × 130", problems.shuffled(problems.slippery_grid(130)), 0.97)
    yield solve_row("shuffled Taxi", problems.shuffled(problems.toy_text("Taxi-v4")), 0.97)
    yield avi_row("garnet 130", problems.garnet(130, 3), 100, 3000)
    yield q_learning_row("garnet 60", problems.garnet(60, 3), 50, 200_000)


def print_table(table: Iterator[Row]) -> None:
    print("| Work | avi_lib, ms | Fastest peer | Its ms | Ratio |\n|---|--:|---|--:|--:|")
    ratios = []
    for work, seconds in table:
        ours, peer = seconds.pop("avi_lib"), min(seconds, key=seconds.__getitem__)
        ratios.append(seconds[peer] / ours)
        times = f"{ours * 1e3:.3g} | {peer} | {seconds[peer] * 1e3:.3g}"
        print(f"| {work} | {times} | {ratios[-1]:.1f} |", flush=True)
    print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.1f}\n")


def main() -> None:
    print_table(rows())
    print_table(other_rows())
    packages = (f"{name} {version(name)}" for name in ("numba", "jax", "quantecon"))
    print(f"Python {platform.python_version()}", *packages, sep=", ")


if __name__ == "__main__":
    main()
