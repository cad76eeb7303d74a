"""Plant one fault at a time in a copy of the library, and see whether a chapter objects."""

import shutil
import tomllib
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from audit.chapters import CHAPTERS, ROOT, Execution, execute, side_by_side


class Fault(NamedTuple):
    """One plausible slip: in `file`, the text `right` becomes `wrong`."""

    name: str
    chapter: str  # the one that must catch it
    file: str  # within avi_lib
    right: str
    wrong: str

    def planted(self, source: str) -> str:
        if (found := source.count(self.right)) != 1:
            raise ValueError(
                f"{self.name}: {self.file} holds {self.right!r} {found} times, not once"
            )
        return source.replace(self.right, self.wrong)


def listed_faults() -> list[Fault]:
    """The faults in the folder `faults`, where each file is named after its chapter."""
    return [
        Fault(chapter=path.stem, **entry)
        for path in sorted(Path(__file__).parent.glob("faults/*.toml"))
        for entry in tomllib.loads(path.read_text(encoding="utf-8"))["fault"]
    ]


def run_on_copy(chapter: Path, fault: Fault) -> Execution:
    """Run a chapter on a new copy of the library with the fault, in which nothing is compiled."""
    with TemporaryDirectory() as folder:
        copy = Path(folder, "avi_lib")
        shutil.copytree(ROOT / "avi_lib", copy, ignore=shutil.ignore_patterns("__pycache__"))
        source = (copy / fault.file).read_text(encoding="utf-8")
        (copy / fault.file).write_text(fault.planted(source), encoding="utf-8")
        return execute(chapter, PYTHONPATH=folder, NUMBA_CACHE_DIR=f"{folder}/cache")


def judgement(execution: Execution) -> str:
    """Only a failed check counts. A crash shows nothing about the checks."""
    return {"AssertionError": "caught", "": "MISSED"}.get(execution.error, "CRASHED")


def plant(faults: Sequence[Fault], jobs: int) -> bool:
    """Print what becomes of each fault. True if all are caught, and their chapters pass without."""
    chapters = sorted({fault.chapter for fault in faults})
    controls = side_by_side(lambda name: execute(CHAPTERS[name]), chapters, jobs)
    for name, control in zip(chapters, controls, strict=True):
        if control.error:
            print(f"{name} fails with no fault planted: {control.error} in {control.place}")
            return False
    caught = 0
    runs = side_by_side(lambda fault: run_on_copy(CHAPTERS[fault.chapter], fault), faults, jobs)
    for fault, run in zip(faults, runs, strict=True):
        caught += judgement(run) == "caught"
        print(f"{judgement(run):7} {fault.chapter}: {fault.name}", flush=True)
        if run.error:
            print(f"        {run.error} in {run.place}", flush=True)
    print(f"The chapters caught {caught} of {len(faults)} faults.")
    return caught == len(faults)
