"""Run the families, and classify each verdict against the known truth."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

import avi_lib as avi
from audit.soundness.problem import VARIANTS, Family, Problem

RESULTS = "right", "inconclusive", "outside scope", "WRONG", "CRASHED"
MIN_DECIDED_SHARE = 0.9
NUMBER = r"-?[\d.]+(?:e[-+]?\d+)?"


class Case(NamedTuple):
    family: str
    seed: int
    is_true: bool
    variant: str


def load_families() -> dict[str, Family]:
    """Return each function `generate_<name>` in the package `families`, by "module.name"."""
    paths = sorted(Path(__file__).parent.glob("families/[a-z]*.py"))
    return {
        f"{path.stem}.{name.removeprefix('generate_')}": function
        for path in paths
        for name, function in vars(import_module(f"audit.soundness.families.{path.stem}")).items()
        if name.startswith("generate_")
    }


def is_outside_scope(problem: Problem, scope: str) -> bool:
    """Return whether the text that a user reads admits that it could miss this violation."""
    if problem.bias is not None and (found := re.search(rf"bias above ({NUMBER}) σ", scope)):
        return problem.bias <= float(found[1])
    intervals = np.array(re.findall(rf"\[({NUMBER}), ({NUMBER})\]", scope), dtype=float)
    share = re.search(rf"less than ({NUMBER})%", scope)
    if problem.violation is None or not len(intervals) or not share:
        return False
    low, high = intervals[: problem.violation.dim].T
    overlap = np.minimum(high, problem.violation.high) - np.maximum(low, problem.violation.low)
    return bool(100 * np.prod(overlap.clip(min=0) / (high - low)) < float(share[1]))


def classify_verdict(verdict: avi.Verdict, problem: Problem, is_true: bool) -> str:
    """Return one of the RESULTS."""
    if verdict.outcome == "inconclusive":
        return "inconclusive"
    if (verdict.outcome == "holds") == is_true:
        return "right"
    is_excused = not is_true and is_outside_scope(problem, verdict.scope)
    return "outside scope" if is_excused else "WRONG"


def run_case(case: Case) -> tuple[str, str]:
    """Return the result, and the verdict or the exception as text."""
    rng = np.random.default_rng([zlib.crc32(case.family.encode()), case.seed, case.is_true])
    try:
        problem = load_families()[case.family](rng, case.is_true, case.variant)
        verdict = problem.check()
    except Exception as error:
        return "CRASHED", repr(error)
    return classify_verdict(verdict, problem, case.is_true), repr(verdict)


def list_cases(families: list[str], seeds: range) -> Iterator[Case]:
    return map(Case._make, product(families, seeds, (True, False), VARIANTS))


def measure_soundness(cases: list[Case], job_count: int, verbose: bool) -> bool:
    """Print a table by family. Return whether nothing is wrong and enough is decided."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with ProcessPoolExecutor(job_count) as pool:
        for case, (result, text) in zip(cases, pool.map(run_case, cases), strict=True):
            counts[case.family][result] += 1
            if result.isupper() or (verbose and result != "right"):
                print(f"{result}: {case}\n{text}\n", flush=True)
    counts["total"] = total = sum(counts.values(), Counter())
    print(f"{'':44}" + "".join(f"{result:>14}" for result in RESULTS))
    for family, row in counts.items():
        print(f"{family:44}" + "".join(f"{row[result]:14}" for result in RESULTS))
    share = total["right"] / len(cases)
    print(f"{share:.1%} of {len(cases)} problems were decided correctly.")
    return not total["WRONG"] + total["CRASHED"] and share >= MIN_DECIDED_SHARE
