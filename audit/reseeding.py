"""Run the chapters on other random numbers, and compare their verdicts."""

from collections.abc import Sequence
from itertools import islice, product

from audit.chapters import CHAPTERS, Execution, execute, side_by_side


def objection(usual: Execution, other: Execution) -> str:
    """Why the run on another seed does not confirm the usual one, or nothing."""
    if other.error:
        return f"{other.error} in {other.place}"
    return "" if other.verdicts == usual.verdicts else "the verdicts differ"


def reseed(chapters: Sequence[str], n_seeds: int, jobs: int) -> bool:
    """Print a line for each chapter. True if seeds 1 to `n_seeds` give the verdicts of seed 0."""
    seeds, objections = range(n_seeds + 1), 0
    runs = side_by_side(
        lambda job: execute(CHAPTERS[job[0]], AVI_SEED=str(job[1])), product(chapters, seeds), jobs
    )
    for name in chapters:
        usual, *others = each = list(islice(runs, len(seeds)))
        changed = sum(other.shown != usual.shown for other in others)
        print(f"{name}: {len(usual.verdicts)} verdicts; {changed} seeds change what it shows")
        for seed, run in enumerate(each):
            if reason := objection(usual, run):
                objections += 1
                print(f"    FAILS with AVI_SEED={seed}: {reason}")
        print(end="", flush=True)
    print(f"{objections} of {len(chapters) * len(seeds)} runs failed or changed a verdict.")
    return not objections
