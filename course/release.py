"""The course's secret, the seeds that follow from it, and the students' notebooks."""

import hmac
import secrets
from dataclasses import dataclass, field
from pathlib import Path

import nbformat

from course.errors import CourseError
from course.records import MasterRecord, save_record
from course.storage import read_json, write_bytes, write_json
from course.tables import Student


@dataclass(frozen=True)
class ReleaseRecord:
    """How one set was handed out: with each student's own numbers, or in one common version."""

    name: str
    personal: bool
    secret: bytes = field(repr=False)

    def _number(self, *words: str) -> int:
        digest = hmac.digest(self.secret, "\0".join([self.name, *words]).encode(), "sha256")
        return int.from_bytes(digest[:8])

    def seed(self, student: Student) -> int:
        return self._number("own", student.key) if self.personal else 0

    def hidden(self, student: Student) -> int:
        return self._number("hidden", student.key)

    @property
    def record(self) -> dict[str, int]:
        """Enough to notice a change of secret, and nothing that reveals it."""
        return {"personal": self.personal, "fingerprint": self._number("fingerprint")}


def get_release_path(class_directory: Path, name: str) -> Path:
    return class_directory / "release" / name / "release.json"


def _secret(class_directory: Path) -> bytes:
    path = class_directory / "secret.txt"
    if not path.exists():
        if any(class_directory.glob("release/*/release.json")):
            raise CourseError(f"{path} is missing. Restore it: the released numbers depend on it")
        class_directory.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(secrets.token_hex(32) + "\n", encoding="utf-8")
        print(f"Made the course's secret, {path}. Keep a private copy: grading needs it.")
    secret = path.read_bytes().strip()
    if len(secret) < 16:
        raise CourseError(f"the secret in {path} must have at least 16 characters")
    return secret


def issued(class_directory: Path, name: str) -> ReleaseRecord:
    """How the set was released, provided that the secret is still the same."""
    if not get_release_path(class_directory, name).exists():
        raise CourseError(f"{name} has not been released. Run: make assignments SET={name}")
    record = read_json(get_release_path(class_directory, name))
    seeds = ReleaseRecord(name, record["personal"], _secret(class_directory))
    if seeds.record != record:
        raise CourseError(
            f"{name} was released with another secret. Restore {class_directory}/secret.txt"
        )
    return seeds


def release(
    record: MasterRecord,
    class_directory: Path,
    roster: list[Student] | None,
    *,
    overwrite: bool = False,
) -> Path:
    """Record the master, and write the notebooks that are missing or, if `overwrite`, all."""
    master = record.master
    seeds = ReleaseRecord(master.name, roster is not None, _secret(class_directory))
    release_path = get_release_path(class_directory, master.name)
    if release_path.exists() and issued(class_directory, master.name) != seeds:
        was = "in one common version" if seeds.personal else "with each student's own numbers"
        raise CourseError(
            f"{master.name} was released {was}, and will be graded so. If you have not handed it "
            f"out, delete {release_path.parent}. Otherwise choose another set with SET="
        )
    save_record(class_directory, record)
    seed_by_id = {student.id: seeds.seed(student) for student in roster} if roster else {"": 0}
    for subdirectory, seed in seed_by_id.items():
        path = release_path.parent / subdirectory / f"{master.name}.ipynb"
        if overwrite or not path.exists():
            write_bytes(path, f"{nbformat.writes(master.released(seed))}\n".encode())
    write_json(release_path, seeds.record)
    return release_path.parent
