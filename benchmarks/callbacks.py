"""A user's Python operator, against their own loop: `python -m benchmarks.callbacks`."""

from functools import partial
from typing import Any

import numpy as np

import avi_lib as avi
from benchmarks.timing import best_seconds

ERROR, N_STEPS = 0.1, 10_000


def plain_loop(T: Any, n_states: int, n_paths: int) -> None:
    """What a user would write first."""
    rng = np.random.default_rng(0)
    for _ in range(n_paths):
        J = np.zeros(n_states)
        for n in range(N_STEPS):
            J = J + (n + 1) ** -0.6 * (T(J) - J + ERROR + rng.normal(size=n_states))


def tuned_loop(T: Any, n_states: int, n_paths: int) -> None:
    """All the paths at once, in place, with the fastest generator."""
    rng, (J, noise) = np.random.Generator(np.random.SFC64(0)), np.zeros((2, n_states, n_paths))
    for n in range(N_STEPS):
        step = T(J)
        step -= J
        step += ERROR
        step += rng.standard_normal(out=noise)
        step *= (n + 1) ** -0.6
        J += step


def time_ratio(n_states: int, n_paths: int, vectorized: bool) -> float:
    """Our time over the loop's. Ours also records a history."""
    P = np.full((n_states, n_states), 0.5 / n_states)

    def T(J: Any) -> Any:
        return P @ J + 1

    options = {"error": ERROR, "noise": avi.GaussianNoise(1), "start": np.zeros(n_states)}
    options |= {"n_steps": N_STEPS, "n_paths": n_paths, "vectorized": vectorized}
    own = partial(tuned_loop if vectorized else plain_loop, T, n_states, n_paths)
    seconds = best_seconds(
        {"ours": partial(avi.approximate_value_iteration, T, **options), "own": own}
    )
    return seconds["ours"] / seconds["own"]


def main() -> None:
    print("| Operator | States | Paths | Our time over the loop's |\n|---|--:|--:|--:|")
    for kind, sizes in {
        "plain": [(2, 1), (50, 1), (2, 16)],
        "batched": [(2, 256), (20, 256), (200, 32)],
    }.items():
        for n_states, n_paths in sizes:
            ratio = time_ratio(n_states, n_paths, vectorized=kind == "batched")
            print(f"| {kind} | {n_states} | {n_paths} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
