"""What the last reports showed, so that changed marks and changed answers are noticed."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from course.assemble import find_loose_text
from course.autograde import Result
from course.gradebook import Entry
from course.masters import Master, question
from course.results import compute_digest
from course.storage import read_json, write_json
from course.tables import Mark, Student

Marks = dict[str, float | None]


@dataclass(frozen=True)
class LedgerRow:
    """One student's reported state. Each dictionary is indexed by item.

    Attributes:
        id: The id in the roster.
        marks: The marks that were reported, and the total.
        answers: The digest of each answer that was reported.
        marked: Each mark in marks.csv, with the digest of the answer for which it was entered.
        pending: The marks of each interrupted run since, which some reports may show.
    """

    id: str
    marks: Marks = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)
    marked: dict[str, tuple[float, str]] = field(default_factory=dict)
    pending: list[Marks] = field(default_factory=list)


def _get_path(grades_directory: Path) -> Path:
    return grades_directory / "results" / "reported" / "ledger.json"


def load_ledger(grades_directory: Path) -> dict[str, LedgerRow]:
    path = _get_path(grades_directory)
    rows = read_json(path) if path.exists() else {}
    return {key: LedgerRow(**row) for key, row in rows.items()}


def save_ledger(grades_directory: Path, ledger: dict[str, LedgerRow]) -> None:
    write_json(_get_path(grades_directory), {key: vars(row) for key, row in ledger.items()})


def hash_answer(master: Master, result: Result, item: str) -> str:
    """Hash what an entered mark depends on: the item's points and the student's answer."""
    own = [cell for cell in result.cells if "part" in cell.metadata]
    if item in master.proofs:
        cells = [cell for cell in own if cell.metadata.part == item] + find_loose_text(own, item)
    else:
        code = (cell for cell in own if cell.cell_type == "code")
        cells = [cell for cell in code if question(cell.metadata.part) == question(item)]
    contents = [(cell.source.strip(), cell.get("attachments")) for cell in cells]
    is_graded = result.state == "graded"
    return compute_digest(json.dumps([master.points[item], is_graded, contents]).encode())


def make_entry(
    master: Master, student: Student, result: Result, entered: dict[str, Mark], last: LedgerRow
) -> tuple[Entry, LedgerRow]:
    """Join the result with the entered marks, withholding those whose answers have changed.

    A new mark belongs to the answer that was last reported, since the instructor read that one.
    """
    answers = {item: hash_answer(master, result, item) for item in master.points}
    marked = {}
    for item, mark in entered.items():
        if item in answers and mark.value is not None:
            value, digest = last.marked.get(item, (None, ""))
            reported = last.answers.get(item, answers[item])
            marked[item] = mark.value, digest if value == mark.value else reported
    stale = {item: value for item, (value, digest) in marked.items() if digest != answers[item]}
    current = {item: mark for item, mark in entered.items() if item not in stale}
    entry = Entry(master, student, result, current, stale)
    marks = {item: entry.mark(item) for item in [*master.points, "adjustment"]}
    return entry, LedgerRow(student.id, marks | {"total": entry.total}, answers, marked)


def _format_mark(mark: float | None) -> str:
    return "none" if mark is None else f"{round(mark, 6):g}"


def describe_changes(old: Marks, new: Marks) -> str:
    """Return, for example, "q1-test 0 -> 3, total 4 -> 7", or "" if nothing has changed."""
    pairs = {item: (_format_mark(old.get(item)), _format_mark(new.get(item))) for item in new | old}
    return ", ".join(f"{item} {a} -> {b}" for item, (a, b) in pairs.items() if a != b)
