"""The notebook that is graded: the master's cells, with a student's answers in their places."""

import ast
import json
import re
from collections import defaultdict
from itertools import pairwise

from nbformat import from_dict
from nbformat.v4 import new_code_cell, new_markdown_cell
from nbgrader.utils import is_solution

from course.masters import SEED, Cell, Master, Notebook, is_given, is_proof, label


class Unreadable(Exception):
    """A submission in which nothing can be graded. The message says why."""


def read_cells(content: bytes, name: str) -> list[Cell]:
    """The type, text, labels and images of each cell. Nothing else in the file is trusted."""
    try:
        notebook, cells = json.loads(content), []
        for each in notebook["cells"]:
            make = new_code_cell if each["cell_type"] == "code" else new_markdown_cell
            cell = make("".join(each["source"]))
            cell.metadata["was"] = [label(from_dict({"metadata": {}} | each)), str(each.get("id"))]
            if make is new_markdown_cell and each.get("attachments"):
                cell["attachments"] = {
                    file: {kind: "".join(data) for kind, data in image.items()}
                    for file, image in each["attachments"].items()
                }
            cells.append(cell)
        submitted = notebook.get("metadata", {}).get("problem_set", name)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable("the file is corrupt, or is not a notebook") from error
    if submitted != name:
        raise Unreadable(f"the notebook is for {submitted}")
    return cells


Parts = dict[str, list[Cell]]


def _split_lines(source: str) -> list[str]:
    """Return the lines without the blank ones and the trailing spaces, which editors change."""
    return [line.rstrip() for line in source.splitlines() if line.strip()]


def _is_text(cell: Cell) -> bool:
    """Whether the cell could hold a proof: Markdown, comments, strings or invalid Python."""
    if cell.cell_type != "code":
        return True
    try:
        statements = ast.parse(re.sub(r"(?m)^[%!].*", "pass", cell.source)).body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return True
    return all(isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant) for s in statements)


def find_loose_text(cells: list[Cell], proof: str) -> list[Cell]:
    """Return the text that a student wrote outside the answer cells, except under `proof`."""
    return [cell for cell in cells if cell.metadata.get("loose") and cell.metadata.part != proof]


def _choose_handout(master: Master, cells: list[Cell], seed: int) -> Notebook:
    """Return the revision of the released notebook that is closest to the submitted cells."""
    earlier = (Master(master.name, each).seeded(seed) for each in master.earlier_handouts)
    sources = {cell.source for cell in cells}
    return min(
        [master.released(seed), *earlier],
        key=lambda handout: len(sources ^ {cell.source for cell in handout.cells}),
    )


def _sort(cells: list[Cell], blank: Notebook) -> tuple[Parts, Parts]:
    """By label: the copies of each released cell, and what the student wrote in it or after it."""
    labelled = {label(cell): cell for cell in blank.cells if label(cell)}
    prose = [cell for cell in blank.cells if not label(cell)]
    by_id = {cell.get("id"): label(cell) for cell in blank.cells}
    questions = [(a, label(b)) for a, b in pairwise(blank.cells) if is_proof(b) and a in prose]
    stripped = not any(cell.metadata.was[0] for cell in cells)  # some editors drop metadata
    copies: Parts = defaultdict(list)
    written: Parts = defaultdict(list)
    part = "seed"
    for cell in cells:
        name, identifier = cell.metadata.pop("was")
        name = by_id.get(identifier) if stripped else name
        if name in labelled:
            part, original = name, labelled[name]
            copies[name].append(cell)
            if not is_solution(original) or cell.source == original.source:
                continue
            if is_proof(original) and cell.cell_type == "code":
                cell = new_markdown_cell(cell.source)
        else:
            if cell.cell_type != "code":
                for asked, proof in questions:  # a proof may be written in or under its question
                    if identifier == asked.get("id") or cell.source.startswith(asked.source):
                        part = proof
                if any(_split_lines(cell.source) == _split_lines(each.source) for each in prose):
                    continue
            cell.metadata["loose"] = _is_text(cell)
        if cell.source.strip() or cell.get("attachments"):
            cell.metadata["part"] = part
            written[part].append(cell)
    return copies, written


def _describe_edit(name: str, cell: Cell, originals: list[Cell]) -> str:
    """Return the fault for a locked cell that matches none of `originals`, or else ""."""
    lines, *versions = (_split_lines(SEED.sub("", each.source)) for each in (cell, *originals))
    if lines in versions:
        return ""
    added = [line.strip() for line in lines if line not in versions[0]]
    example = f" (it added {added[0][:80]!r})" if added else ""
    return f"the edit to the locked cell {name} was discarded{example}"


def _find_faults(copies: Parts, handout: Notebook, master: Master, seed: int) -> list[str]:
    blank = {label(cell): cell for cell in handout.cells if label(cell)}
    faults = [f"{name} was deleted" for name in blank if not copies.get(name)]
    for name, cells in copies.items():
        if len(cells) > 1:
            faults.append(f"{name} was duplicated")
        if not is_solution(blank[name]):
            originals = [blank[name], *(c for c in master.notebook.cells if label(c) == name)]
            faults += filter(None, (_describe_edit(name, cell, originals) for cell in cells))
        elif blank[name].cell_type == "code" != cells[-1].cell_type:
            faults.append(f"{name} is no longer a code cell")
    current = {label(cell): cell.source for cell in master.seeded(seed).cells}
    if any(is_given(cell) and current.get(name) != cell.source for name, cell in blank.items()):
        faults.append("the notebook is an earlier version, whose numbers may differ")
    if any(SEED.findall(cell.source) != [str(seed)] for cell in copies.get("seed", [])):
        faults.append("the seed is not the one issued to this student")
    return faults


def assemble(
    master: Master, content: bytes, seed: int, hidden: int
) -> tuple[list[Cell], list[str]]:
    """The cells to run, and what was wrong with the submission.

    A student's cell has no nbgrader metadata afterwards. Its ``part`` is the label of the
    master's cell that it replaces or follows, and ``loose`` marks text outside the answer cells.
    """
    submitted = read_cells(content, master.name)
    handout = _choose_handout(master, submitted, seed)
    copies, written = _sort(submitted, handout)
    if not copies:
        raise Unreadable("the notebook has none of this set's cells")

    labels = {label(cell) for cell in master.notebook.cells}
    anchor = "seed"
    for name in filter(None, map(label, handout.cells)):
        if name in labels:
            anchor = name
        else:  # A regrade removed this cell. What the student wrote after it still runs.
            written[anchor] += written.pop(name, [])
    cells = []
    for cell in master.seeded(seed, hidden).cells:
        cells += [] if is_solution(cell) else [cell]
        cells += written[label(cell)]
    return cells, _find_faults(copies, handout, master, seed)
