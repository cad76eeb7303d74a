"""One student's line in the gradebook: the automatic marks, joined with the instructor's."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from course.autograde import Result
from course.masters import Master, question
from course.tables import Mark, Student, as_csv


def _sum(values: Iterable[float | None]) -> float | None:
    """A sum with an unknown term is unknown, and never a smaller number."""
    terms = list(values)
    return None if None in terms else sum(term or 0 for term in terms)


@dataclass(frozen=True)
class Entry:
    """One student's marks. `stale` holds entered marks whose answers have since changed."""

    master: Master
    student: Student
    result: Result
    entered: dict[str, Mark]
    stale: dict[str, float] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def mark(self, item: str) -> float | None:
        """The instructor's mark for a test, a proof or the adjustment, or else the grader's."""
        if item in self.stale:
            return None
        value = self.entered[item].value if item in self.entered else None
        return self.result.marks.get(item) if value is None else value

    @property
    def questions(self) -> dict[str, float | None]:
        items = self.master.points
        return {
            name: _sum(self.mark(item) for item in items if question(item) == name)
            for name in map(question, items)
        }

    @property
    def total(self) -> float | None:
        return _sum([*self.questions.values(), self.mark("adjustment") or 0])

    @property
    def status(self) -> str:
        if self.result.state != "graded":
            return self.result.state
        if self.result.faults or self.notices:
            return "check"
        return "to mark" if self.total is None else "ok"

    @property
    def stale_notes(self) -> list[str]:
        return [
            f"{item} has changed since you gave it {value:g}. Enter another mark, or keep that "
            f"one with STUDENT={self.student.id} CONFIRM=1"
            for item, value in self.stale.items()
        ]

    def row(self) -> dict[str, str | float | None]:
        tests = [item for item in self.master.points if item not in self.master.proofs]
        waiting = [
            f"{item} is not marked"
            for item in self.master.proofs
            if self.mark(item) is None and item not in self.stale and self.result.state == "graded"
        ]
        return {
            "id": self.student.id,
            "name": self.student.name,
            "status": self.status,
            **self.questions,
            "adjustment": self.mark("adjustment"),
            "total": self.total,
            "out_of": sum(self.master.points.values()),
            "automatic": _sum(map(self.result.marks.get, tests)),
            "notes": "; ".join(self.result.faults + self.notices + self.stale_notes + waiting),
        }


def gradebook(entries: list[Entry]) -> bytes:
    rows = [entry.row() for entry in entries]
    return as_csv([rows[0].keys(), *(row.values() for row in rows)])


def marks_sheet(master: Master, roster: list[Student]) -> bytes:
    """An empty row for each student's proofs and adjustment, in the order of the proofs page."""
    rows = (
        (student.id, student.name, item, master.points.get(item), None, None)
        for item in [*master.proofs, "adjustment"]
        for student in roster
    )
    return as_csv([("id", "name", "item", "out_of", "mark", "comment"), *rows])
