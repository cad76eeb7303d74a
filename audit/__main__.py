"""The commands behind `make faults` and `make seeds`."""

import argparse
import os
import sys

from audit.chapters import CHAPTERS
from audit.planting import listed_faults, plant
from audit.reseeding import reseed


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m audit", description=__doc__)
    parser.add_argument("test", choices=["faults", "seeds"])
    parser.add_argument("chapters", nargs="*", help="such as error-bound; the default is all")
    parser.add_argument("--named", default="", help="only the faults with this text in their name")
    parser.add_argument("--seeds", type=int, default=10, help="how many, besides 0")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="kernels at a time")
    given = parser.parse_args()
    chapters = given.chapters or list(CHAPTERS)
    if unknown := set(chapters) - set(CHAPTERS):
        parser.error(f"there is no chapter {min(unknown)}; choose from {', '.join(CHAPTERS)}")
    if min(given.seeds, given.jobs) < 1:
        parser.error("--seeds and --jobs must be at least 1")
    if given.test == "seeds":
        sys.exit(not reseed(chapters, given.seeds, given.jobs))
    faults = [f for f in listed_faults() if f.chapter in chapters and given.named in f.name]
    if not faults:
        parser.error("no listed fault matches")
    sys.exit(not plant(faults, given.jobs))


if __name__ == "__main__":
    main()
