"""A master notebook, the rules that it must follow, and the version that a student gets."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from nbgrader.nbgraderformat import MetadataValidator
from nbgrader.nbgraderformat.common import SchemaMismatchError
from nbgrader.preprocessors import ClearHiddenTests, ClearOutput, ClearSolutions, LockCells
from nbgrader.utils import is_grade, is_solution

from course.errors import CourseError

Notebook = Any
Cell = Any

SEED = re.compile(r"Instances\(seed=(\d+)\)")
RUBRIC = re.compile(r"(?s)=== BEGIN MARK SCHEME ===(.*)=== END MARK SCHEME ===")
MARKER = re.compile(r"(?i)\b(BEGIN|END) +(SOLUTION|HIDDEN TEST|MARK SCHEME)")


def label(cell: Cell) -> str:
    """The cell's nbgrader id, or nothing if it has none."""
    return str(cell.metadata.get("nbgrader", {}).get("grade_id", ""))


def question(name: str) -> str:
    return name.partition("-")[0]


def is_test(cell: Cell) -> bool:
    return bool(is_grade(cell) and not is_solution(cell))


def is_proof(cell: Cell) -> bool:
    return bool(is_grade(cell) and is_solution(cell))


def is_given(cell: Cell) -> bool:
    """Whether the cell defines the instance, and so runs again before each test."""
    named = label(cell) in ("seed", "setup") or label(cell).endswith("-given")
    return named and cell.cell_type == "code" and not is_solution(cell)


@dataclass(frozen=True)
class Master:
    """A problem set with its solutions, hidden tests and rubrics.

    Attributes:
        name: The set's name.
        notebook: The master notebook.
        earlier_handouts: The released notebooks of its earlier revisions, with the seed 0.
    """

    name: str
    notebook: Notebook
    earlier_handouts: Sequence[Notebook] = ()

    @property
    def points(self) -> dict[str, float]:
        """What each test and each proof is worth."""
        graded = filter(is_grade, self.notebook.cells)
        return {label(cell): float(cell.metadata.nbgrader.points) for cell in graded}

    @property
    def earlier_points(self) -> list[dict[str, float]]:
        return [Master(self.name, handout).points for handout in self.earlier_handouts]

    @property
    def proofs(self) -> list[str]:
        return [label(cell) for cell in self.notebook.cells if is_proof(cell)]

    def seeded(self, seed: int, hidden: int | None = None) -> Notebook:
        """A copy that draws one student's instances."""
        notebook = copy.deepcopy(self.notebook)
        cell = next(cell for cell in notebook.cells if label(cell) == "seed")
        rest = "" if hidden is None else f", hidden={hidden}"
        cell.source = SEED.sub(f"Instances(seed={seed}{rest})", cell.source)
        return notebook

    def released(self, seed: int) -> Notebook:
        """What one student gets. Clearing a proof clears its rubric too."""
        notebook = self.seeded(seed)
        for step in (LockCells, ClearSolutions, ClearHiddenTests, ClearOutput):
            notebook, _ = step().preprocess(notebook, {})
        notebook.metadata["problem_set"] = self.name
        return notebook


def _check_cells(notebook: Notebook) -> None:
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    if not code or label(code[0]) != "seed" or not SEED.search(code[0].source):
        raise ValueError("the first code cell must have the id 'seed' and call Instances(seed=0)")
    for cell in code:
        if not label(cell):
            raise ValueError(f"this code cell has no grade_id: {cell.source[:60]!r}")
    for cell in filter(is_proof, notebook.cells):
        rubric = RUBRIC.search(cell.source)
        marks = re.findall(r"(?m)^- (\d+(?:\.\d+)?):", rubric[1]) if rubric else []
        if abs(sum(map(float, marks)) - cell.metadata.nbgrader.points) > 1e-9:
            raise ValueError(f"{label(cell)} needs a rubric whose marks add up to its points")
        if cell.cell_type != "markdown" or "BEGIN SOLUTION" in cell.source or "attachments" in cell:
            raise ValueError(f"{label(cell)} must be Markdown, with no solution marks or images")


def read_master(path: Path) -> Master:
    """Read a master, and refuse one that would leak an answer or could not be graded."""
    try:
        notebook = nbformat.read(path, 4)
        MetadataValidator().validate_nb(notebook)
        _check_cells(notebook)
        master = Master(path.stem, notebook)
        for cell, whole in zip(master.released(0).cells, notebook.cells, strict=True):
            pairs = ((f"BEGIN {kind}", f"END {kind}") for kind in ("SOLUTION", "HIDDEN TESTS"))
            unpaired = any(whole.source.count(a) != whole.source.count(b) for a, b in pairs)
            if unpaired or MARKER.search(cell.source):
                raise ValueError(f"a BEGIN or END line is wrong in {cell.source[:60]!r}")
    except (ValueError, RuntimeError, nbformat.ValidationError, SchemaMismatchError) as error:
        raise CourseError(f"{path}: {str(error).splitlines()[0]}") from error
    return master
