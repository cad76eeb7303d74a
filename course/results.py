"""Each student's stored result, and a copy of the notebook that earned it."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from course.autograde import Result
from course.kernel import Limits
from course.masters import Master
from course.release import ReleaseRecord
from course.storage import read_json, write_bytes, write_json


@dataclass(frozen=True)
class History:
    """Where a student's graded notebook came from. The defaults describe a version 1 result.

    Attributes:
        origin: The path of its submissions, "" for the default export, or None if unknown.
        is_pinned: Whether the instructor chose it, so that other origins cannot replace it.
        revision: The revision of the master record that graded it.
        seen: The digest of every notebook that has been found for this student.
        dismissed: The digests that had been seen when it was accepted.
        notices: By origin, why a file there was not graded.
    """

    origin: str | None = None
    is_pinned: bool = True
    revision: int = 0
    seen: list[str] = field(default_factory=list)
    dismissed: list[str] = field(default_factory=list)
    notices: dict[str, str] = field(default_factory=dict)


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def hash_master(master: Master, release: ReleaseRecord) -> str:
    """Return the first word of `Result.inputs`."""
    return compute_digest(json.dumps([master.notebook, release.record]).encode())


def get_submission_digest(result: Result) -> str:
    """Return the second word of `Result.inputs`, or "" if version 1 erased it."""
    return result.inputs.split()[1] if result.inputs else ""


def needs_higher_limits(result: Result, limits: Limits) -> bool:
    """Whether the submission exceeded limits of which `limits` raises one and lowers none."""
    match = re.search(r"seconds=([\d.]+), megabytes=(\d+)", result.inputs)
    if not match or not any("ran out of" in fault for fault in result.faults):
        return False
    increases = limits.seconds - float(match[1]), limits.megabytes - int(match[2])
    return min(increases) >= 0 < max(increases)


@dataclass(frozen=True)
class ResultStore:
    """The results in one set's grades directory, by student key."""

    grades_directory: Path

    @property
    def directory(self) -> Path:
        return self.grades_directory / "results"

    def load(self, key: str) -> tuple[Result, History]:
        path = self.directory / f"{key}.json"
        if not path.exists():
            return Result("not graded"), History()
        fields = read_json(path)
        history = History(**fields.pop("history", {}))
        return Result(**fields), history

    def load_graded(self) -> dict[str, Result]:
        results = {path.stem: self.load(path.stem)[0] for path in self.directory.glob("*.json")}
        return {key: results[key] for key in sorted(results) if results[key].state == "graded"}

    def save(self, key: str, result: Result, history: History) -> None:
        write_json(self.directory / f"{key}.json", vars(result) | {"history": vars(history)})

    def load_submission(self, key: str, digest: str) -> bytes | None:
        path = self.directory / "notebooks" / key / f"{digest}.ipynb"
        return path.read_bytes() if path.exists() else None

    def save_submission(self, key: str, content: bytes) -> None:
        path = self.directory / "notebooks" / key / f"{compute_digest(content)}.ipynb"
        if not path.exists():
            write_bytes(path, content)
