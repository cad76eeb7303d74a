"""The command behind `make soundness`."""

import argparse
import os
import sys

from audit.soundness.scoring import list_cases, load_families, measure_soundness


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m audit.soundness", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="run the families whose name contains one")
    parser.add_argument("--seeds", type=int, default=5, help="each gives 10 problems a family")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="number of processes")
    parser.add_argument("--verbose", action="store_true", help="print undecided verdicts too")
    arguments = parser.parse_args()
    patterns = arguments.patterns or [""]
    families = [name for name in load_families() if any(each in name for each in patterns)]
    if not families:
        parser.error(f"no family matches {patterns}")
    if min(arguments.seeds, arguments.jobs) < 1 or arguments.first_seed < 0:
        parser.error("--seeds and --jobs must be at least 1, and --first-seed at least 0")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    cases = list(list_cases(families, seeds))
    sys.exit(not measure_soundness(cases, arguments.jobs, arguments.verbose))


if __name__ == "__main__":
    main()
