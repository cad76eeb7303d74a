"""Decide whether a notebook that has been found replaces the one that was graded."""

from dataclasses import dataclass
from pathlib import Path

from course.results import History
from course.tables import Student


@dataclass(frozen=True)
class Request:
    """What one `make grade` asks for.

    Attributes:
        source: The directory or zip of submissions, or None if there is none.
        origin: Its absolute path, or "" if it is the default export.
        student: The only student to grade.
        file: The path within `source` of the only file to grade.
        is_choice: Whether the instructor has named this student's submission.
        again: Whether to run unchanged submissions.
        confirm: Whether the student's entered marks also apply to their changed answers.
    """

    source: Path | None
    origin: str = ""
    student: Student | None = None
    file: str | None = None
    is_choice: bool = False
    again: bool = False
    confirm: bool = False


def find_candidates(graded: str, found: set[str], history: History, request: Request) -> set[str]:
    """Return the digests in `found` that compete with the digest `graded`."""
    if request.is_choice:
        return found - {graded}
    may_revert = request.origin == history.origin and len(found) == 1 and not history.is_pinned
    return found - {graded} - set([] if may_revert else history.dismissed)


def may_replace(history: History, request: Request) -> bool:
    """Late work replaces the export. The export never replaces late work."""
    if request.is_choice or request.origin == history.origin:
        return True
    return bool(request.origin) and not history.is_pinned
