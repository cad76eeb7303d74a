"""The class's own copy of each released master, against which submissions are graded."""

from dataclasses import dataclass, replace
from pathlib import Path

from nbgrader.utils import is_solution

from course.errors import CourseError
from course.masters import Master, Notebook, is_given, label
from course.storage import read_json, write_format, write_json


@dataclass(frozen=True)
class MasterRecord:
    """A recorded master.

    Attributes:
        master: The master that grading uses.
        masters_directory: The directory from which it was read, or "" if that is unknown.
        revision: How many times the instructor has replaced it.
    """

    master: Master
    masters_directory: str
    revision: int = 0

    def revise(self, master: Master, masters_directory: str) -> MasterRecord:
        """Return the next revision, which still recognises the notebooks that students hold."""
        if not has_changed(self.master.notebook, master.notebook):
            return replace(self, masters_directory=masters_directory)
        handouts = (*self.master.earlier_handouts, self.master.released(0))
        revised = replace(master, earlier_handouts=handouts)
        return MasterRecord(revised, masters_directory, self.revision + 1)


def get_record_path(class_directory: Path, set_name: str) -> Path:
    """Return a path outside release/, which students may be given: a record holds solutions."""
    return class_directory / "records" / f"{set_name}.json"


def save_record(class_directory: Path, record: MasterRecord) -> None:
    write_format(class_directory)
    fields = vars(record) | {"master": vars(record.master)}
    write_json(get_record_path(class_directory, record.master.name), fields)


def load_record(class_directory: Path, set_name: str) -> MasterRecord:
    fields = read_json(get_record_path(class_directory, set_name))
    return MasterRecord(Master(**fields.pop("master")), **fields)


def _list_contents(notebook: Notebook) -> list[tuple[str, str, str, float | None]]:
    return [
        (cell.cell_type, label(cell), cell.source, cell.metadata.get("nbgrader", {}).get("points"))
        for cell in notebook.cells
    ]


def has_changed(old: Notebook, new: Notebook) -> bool:
    """Compare the cells' sources and points. Running a notebook does not change it."""
    return _list_contents(old) != _list_contents(new)


def _describe_problems(master: Master) -> set[tuple[str, str]]:
    cells = master.seeded(0).cells
    answers = {(label(cell), cell.cell_type) for cell in cells if is_solution(cell)}
    return answers | {(label(cell), cell.source) for cell in cells if is_given(cell)}


def check_same_problems(released: Master, edited: Master) -> None:
    """Refuse a master that could change students' numbers, or that has other answer cells."""
    differences = _describe_problems(released) ^ _describe_problems(edited)
    if differences:
        names = ", ".join(sorted({name for name, _ in differences}))
        raise CourseError(
            f"{released.name} cannot be regraded with this master, which changes {names}. Students "
            "would be graded on problems that they were not given. Restore those cells, and make "
            "the correction in the test cells"
        )
