"""Write a set's gradebook, feedback and proofs page, after printing every mark that changes."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from course import pages
from course.gradebook import Entry, gradebook, marks_sheet
from course.ledger import LedgerRow, describe_changes, load_ledger, make_entry, save_ledger
from course.masters import Master
from course.results import ResultStore
from course.storage import write_bytes
from course.tables import Mark, Student, read_marks


def load_entered_marks(master: Master, grades_directory: Path) -> dict[str, dict[str, Mark]]:
    return read_marks(grades_directory / "marks.csv", master.points, master.earlier_points)


def _write_gradebook(grades_directory: Path, entries: list[Entry]) -> None:
    path = grades_directory / "gradebook.csv"
    last = grades_directory / "results" / "gradebook.last"
    if path.exists() and not (last.exists() and last.read_bytes() == path.read_bytes()):
        backup = path.with_stem(f"gradebook-edited-{datetime.now():%Y%m%d-%H%M%S-%f}")
        write_bytes(backup, path.read_bytes())
        print(f"Warning: the gradebook was edited, and is kept as {backup}. Marks go in marks.csv.")
    write_bytes(path, gradebook(entries))
    write_bytes(last, gradebook(entries))
    counts = Counter(entry.status for entry in entries)
    print(f"Wrote {path}: {', '.join(f'{n} {status}' for status, n in counts.items())}.")


def _announce_changes(
    grades_directory: Path, old_ledger: dict[str, LedgerRow], ledger: dict[str, LedgerRow]
) -> None:
    """Print each changed mark, and save the new marks as pending in case of an interrupt."""
    interim = {}
    for key, row in ledger.items():
        old = old_ledger.get(key, replace(row, marks={}))
        changes = (describe_changes(marks, row.marks) for marks in [old.marks, *old.pending])
        for text in dict.fromkeys(filter(None, changes)):
            print(f"Marks of {row.id}: {text}", flush=True)
        interim[key] = replace(old, marked=row.marked, pending=[*old.pending, row.marks])
    save_ledger(grades_directory, interim)


def write_reports(
    master: Master, roster: list[Student], grades_directory: Path, confirmed: Student | None
) -> None:
    """Report on everyone. The marks entered for `confirmed` apply to their changed answers too."""
    sheet = grades_directory / "marks.csv"
    if not sheet.exists():  # from here on it is the instructor's, and is only read
        write_bytes(sheet, marks_sheet(master, roster))
    entered = load_entered_marks(master, grades_directory)
    for key in sorted(entered.keys() - {student.key for student in roster}):
        print(f"Warning: {sheet} has marks for {key!r}, who is not in the roster.")

    old_ledger = load_ledger(grades_directory)
    ledger = {key: replace(row, marks={}, pending=[]) for key, row in old_ledger.items()}
    entries = []
    for student in roster:
        result, history = ResultStore(grades_directory).load(student.key)
        last = old_ledger.get(student.key, LedgerRow(student.id))
        last = replace(last, marked={}) if student == confirmed else last
        marks = entered.get(student.key, {})
        entry, ledger[student.key] = make_entry(master, student, result, marks, last)
        entries.append(replace(entry, notices=list(history.notices.values())))

    _announce_changes(grades_directory, old_ledger, ledger)
    for entry in entries:
        for note in entry.stale_notes:
            print(f"{entry.student.id}: {note}")
        path = grades_directory / "feedback" / f"{entry.student.id}.html"
        write_bytes(path, pages.feedback(entry))
    write_bytes(grades_directory / "proofs.html", pages.proofs(master, entries))
    _write_gradebook(grades_directory, entries)
    save_ledger(grades_directory, ledger)
