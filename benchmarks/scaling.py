"""CPU time and peak memory against the size of a model: `python -m benchmarks.scaling`.

Each figure comes from a fresh process. It needs Linux with glibc, to reset the peak.
"""

import ctypes
import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

import avi_lib as avi

SIZES = 10**5, 10**6
Job = Callable[[], Any]


def transitions(S: int, local: bool = False) -> tuple[Any, Any, Any]:
    """Next states, probabilities and rewards, for two actions with two outcomes each."""
    rng, shape = np.random.default_rng(0), (S, 2, 2)
    near = np.arange(S)[:, None, None] + [[-1, 1], [-2, 0]]
    to = near.clip(0, S - 1) if local else rng.integers(S, size=shape)
    return to, rng.dirichlet([5, 5], (S, 2)), -rng.random(shape)


def read(S: int, folder: str, label: str) -> Job:
    path = Path(folder, "model.csv")
    columns = (x.ravel() for x in transitions(S))
    with path.open("w") as file:
        file.write("state,action,next_state,probability,reward\n")
        for i, (to, p, r) in enumerate(zip(*columns, strict=True)):
            file.write(f"{label}{i // 4},{i // 2 % 2},{label}{to},{p},{r}\n")
    return lambda: avi.read_mdp(path, 0.95)


def gymnasium_table(S: int, folder: str) -> Job:
    to, p, r = (x.tolist() for x in transitions(S))
    table = [
        [list(zip(p[s][a], to[s][a], r[s][a], (False, False), strict=True)) for a in (0, 1)]
        for s in range(S)
    ]
    return lambda: avi.MDP.from_gymnasium(SimpleNamespace(P=table), 0.95)


def build(S: int, folder: str, gamma: float = 0.95, local: bool = False) -> Job:
    to, p, r = transitions(S, local)
    P = sp.csr_array((p.ravel(), to.ravel(), np.arange(0, 4 * S + 1, 2)), shape=(2 * S, S))
    r[0] *= not local  # a terminal state has no reward
    return lambda: avi.MDP(P, r[..., 0], gamma, terminal=[0] * local)


def solve(S: int, folder: str, **options: Any) -> Job:
    return partial(avi.solve, build(S, folder, **options)())


def look_up(S: int, folder: str) -> Job:
    names = [f"s{s}" for s in range(S)]
    solution = avi.solve(avi.MDP(sp.eye_array(S), np.ones(S), 0.5, states=names))
    return lambda: sum(map(solution.value, names))


WORK: dict[str, Callable[[int, str], Job]] = {
    "`read_mdp`, numbered states": partial(read, label=""),
    "`read_mdp`, named states": partial(read, label="s"),
    "`MDP.from_gymnasium`": gymnasium_table,
    "`MDP`, from a sparse matrix": build,
    "`solve`, random, γ = 0.95": solve,
    "`solve`, line, γ = 0.95": partial(solve, local=True),
    "`solve`, line, γ = 1": partial(solve, local=True, gamma=1),
    "`value` of every label": look_up,
}


def megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6


def measure(work: str, S: int) -> tuple[float, float]:
    """CPU seconds, and how far resident memory rose above where it stood."""
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        WORK[work](1000, folder)()  # loads the kernels
        job = WORK[work](S, folder)
        ctypes.CDLL(None).malloc_trim(0)  # or the job could reuse freed memory unseen
        Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM, the peak
        before, start = megabytes("VmRSS"), time.process_time()
        job()
        return time.process_time() - start, megabytes("VmHWM") - before


def main(only: str = "") -> None:
    print("| Work | 10⁵ states, s | 10⁶, s | Ratio | 10⁵ states, MB | 10⁶, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for work in (work for work in WORK if only in work):
            (t, m), (T, M) = (pool.submit(measure, work, S).result() for S in SIZES)
            print(f"| {work} | {t:.2g} | {T:.3g} | {T / t:.0f} | {m:.0f} | {M:.0f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
