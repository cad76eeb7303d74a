"""A class of four students with one tiny problem set, graded without a Jupyter kernel.

version_1_class.zip holds the set's master, and a class directory that format version 1 wrote:
s1 and s2 were graded from the export, s3 then sent late work, s4 sent nothing, and marks were
entered. It must not be written again with later code.
"""

import csv
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_output

from course.__main__ import main
from course.masters import label

SET = "ps9-tiny"


@contextmanager
def start_fake_kernel(limits, deadline):
    namespace = {}

    def run_cell(cell):
        try:
            exec(cell.source, namespace)
        except Exception as error:
            name = type(error).__name__
            cell.outputs = [new_output("error", ename=name, evalue=str(error), traceback=[])]

    yield run_cell


@dataclass
class Classroom:
    """An instructor's actions on the class."""

    directory: Path
    masters: Path
    capsys: pytest.CaptureFixture

    def __post_init__(self):
        self.export = self.directory / "submitted" / SET
        self.late = self.directory / "late"
        self.grades = self.directory / "grades" / SET
        self.master_path = self.masters / SET / f"{SET}.ipynb"

    def run(self, command, *options):
        """Run a command without MASTERS=, and return what it printed."""
        main([command, "--class", str(self.directory), "--jobs", "1", *map(str, options)])
        return self.capsys.readouterr().out

    def grade(self, *options):
        return self.run("grade", "--set", "ps9", *options)

    def grade_late(self, student):
        return self.grade("--student", student, "--submissions", self.late)

    def read_handout(self, student):
        return nbformat.read(self.directory / "release" / SET / student / f"{SET}.ipynb", 4)

    def submit(self, student, factor=2, proof="By definition.", *, path=None, edit=None):
        """Write a submission, whose code is right if `factor` is 2."""
        notebook = self.read_handout(student)
        cells = {label(cell): cell for cell in notebook.cells}
        cells["q1-answer"].source = f"doubled = {factor} * number"
        cells["q2-proof"].source = proof
        if edit:
            edit(notebook.cells)
        path = path or self.export / f"{student}.ipynb"
        path.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(notebook, path)

    def edit_master(self, name, old, new):
        notebook = nbformat.read(self.master_path, 4)
        cell = next(cell for cell in notebook.cells if cell.id == name)
        assert old in cell.source
        cell.source = cell.source.replace(old, new)
        nbformat.write(notebook, self.master_path)

    def enter_mark(self, student, item, mark):
        path = self.grades / "marks.csv"
        rows = list(csv.reader(path.read_text("utf-8-sig").splitlines()))
        rows = [row for row in rows if (row[0], row[2]) != (student, item)]
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([*rows, (student, "", item, "", mark, "")])

    def read_gradebook(self):
        lines = (self.grades / "gradebook.csv").read_text("utf-8-sig").splitlines()
        return {row["id"]: row for row in csv.DictReader(lines)}

    def get_row(self, student, *columns):
        return tuple(self.read_gradebook()[student][column] for column in columns)


@pytest.fixture
def version_1_class(tmp_path, monkeypatch, capsys):
    shutil.unpack_archive(Path(__file__).with_name("version_1_class.zip"), tmp_path)
    monkeypatch.setattr("course.autograde.kernel", start_fake_kernel)
    return Classroom(tmp_path / "class", tmp_path / "masters", capsys)


@pytest.fixture
def classroom(version_1_class):
    """The same roster and master, just released."""
    for name in ("release", "submitted", "late", "grades"):
        shutil.rmtree(version_1_class.directory / name)
    version_1_class.run("release", "--masters", version_1_class.masters)
    return version_1_class
