"""Upgrade a set from format version 1, which kept no copy of the master or of the submissions."""

import copy
import csv
import re
import zipfile
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import nbformat
from nbgrader.utils import is_solution

from course.assemble import Unreadable, assemble
from course.autograde import Result
from course.errors import CourseError
from course.ledger import LedgerRow, make_entry, save_ledger
from course.masters import Cell, Master, Notebook, is_proof, label
from course.records import MasterRecord, has_changed, save_record
from course.release import ReleaseRecord
from course.reports import load_entered_marks
from course.results import ResultStore, compute_digest, get_submission_digest, hash_master
from course.tables import Student, key

# The public masters that version 1 was published with, for sets released before an edit to them.
PUBLISHED_MASTERS = Path(__file__).with_name("version_1_masters.zip")
STUB = re.compile(r"(?m)^([ \t]*)# YOUR CODE HERE\n[ \t]*(raise NotImplementedError\(\))")
NO_FILE_FAULT = "no file in this batch, so the earlier marks stand"


def _load_published_master(set_name: str) -> Master | None:
    path = zipfile.Path(PUBLISHED_MASTERS, f"{set_name}.ipynb")
    return Master(set_name, nbformat.reads(path.read_text("utf-8"), 4)) if path.exists() else None


def load_handout(class_directory: Path, set_name: str) -> Notebook | None:
    """Return one of the released notebooks, with the seed 0."""
    paths = sorted((class_directory / "release" / set_name).rglob(f"{set_name}.ipynb"))
    return Master(set_name, nbformat.read(paths[0], 4)).seeded(0) if paths else None


def _index_answers(handout: Notebook) -> dict[str, tuple[str, float | None]]:
    """Return what defines each answer cell: its stub or, for a proof, its question and points."""
    return {
        label(cell): (
            (above if is_proof(cell) else cell).source,
            cell.metadata.nbgrader.get("points"),
        )
        for above, cell in pairwise(handout.cells)
        if is_solution(cell)
    }


def _restore_answer(stub: Cell, handout: Notebook, current: Master | None) -> Cell:
    """Return the current master's solution if it answers the same question, or else a blank."""
    name = label(stub)
    if current and _index_answers(current.released(0)).get(name) == _index_answers(handout)[name]:
        return next(cell for cell in current.notebook.cells if label(cell) == name)
    cell = copy.deepcopy(stub)
    cell.source = STUB.sub(r"\1# BEGIN SOLUTION\n\1\2\n\1# END SOLUTION", cell.source)
    if is_proof(cell):
        cell.source = "The model proof and the rubric were not recorded."
    return cell


def _rebuild_master(name: str, handout: Notebook, result: Result, current: Master | None) -> Master:
    """Join the handout's answer cells with the master's other cells, which a result holds."""
    cells = [copy.deepcopy(cell) for cell in result.cells if "part" not in cell.metadata]
    for cell in cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
        if label(cell) == "seed":
            cell.source = re.sub(r"seed=\d+, hidden=\d+", "seed=0", cell.source)
    index = 0
    for cell in handout.cells:
        identities = [label(each) or each.source for each in cells]
        if is_solution(cell):
            cells.insert(index, _restore_answer(cell, handout, current))
            index += 1
        elif (label(cell) or cell.source) in identities[index:]:
            index = identities.index(label(cell) or cell.source, index) + 1
        elif not label(cell) and index < len(cells) and not label(cells[index]):
            index += 1  # The prose was edited between the release and the grading.
    return Master(name, nbformat.from_dict({**handout, "cells": cells}))


def _recover_master(
    release: ReleaseRecord, handout: Notebook | None, results: list[Result], current: Master | None
) -> Master:
    """Return the master that graded most of `results` or, with none, that made `handout`."""
    candidates = [each for each in (current, _load_published_master(release.name)) if each]
    if results:
        hashes = Counter(result.inputs.split()[0] for result in results if result.inputs)
        commonest = max(hashes, key=hashes.__getitem__, default="")
        for master in candidates:
            if hash_master(master, release) == commonest:
                return master
        result = next(result for result in results if result.inputs.startswith(commonest))
        if handout := handout or (candidates and candidates[0].released(0)):
            return _rebuild_master(release.name, handout, result, current)
    for master in candidates:
        if handout is None or not has_changed(handout, master.released(0)):
            return master
    raise CourseError(
        f"{release.name} was released from another master, and the class has no copy of its hidden "
        "tests. Give that master once, with MASTERS=. If you have corrected the master since, "
        f"adopt it with: make assignments SET={release.name} REPLACE=1"
    )


def _build_ledger(master: Master, grades_directory: Path) -> dict[str, LedgerRow]:
    """Attach each entered mark to the stored answer, and take totals from the last gradebook."""
    store = ResultStore(grades_directory)
    entered = load_entered_marks(master, grades_directory)
    path = store.directory / "gradebook.last"
    ledger = {}
    for row in csv.DictReader(path.read_text("utf-8-sig").splitlines() if path.exists() else []):
        student = Student(row["id"], row["name"])
        result, marks = store.load(student.key)[0], entered.get(student.key, {})
        _, reported = make_entry(master, student, result, marks, LedgerRow(student.id))
        total = float(row["total"]) if row["total"] else None
        ledger[key(student.id)] = replace(reported, marks=reported.marks | {"total": total})
    return ledger


def migrate_set(
    class_directory: Path, release: ReleaseRecord, current: Master | None, masters_directory: str
) -> MasterRecord:
    """Add the set's ledger and master record. No version 1 file is modified."""
    grades_directory = class_directory / "grades" / release.name
    results = ResultStore(grades_directory).load_graded()
    handout = load_handout(class_directory, release.name)
    master = _recover_master(release, handout, list(results.values()), current)
    source = masters_directory if master is current else ""
    if handout and has_changed(handout, master.released(0)):
        master = replace(master, earlier_handouts=(handout,))
    if ledger := _build_ledger(master, grades_directory):
        save_ledger(grades_directory, ledger)
    record = MasterRecord(master, source)
    save_record(class_directory, record)
    where = f"in {source}" if source else "that was in use at the time"
    print(f"Upgraded {release.name} to format version 2, and recorded the master {where}.")
    if len({result.inputs.split()[0] for result in results.values() if result.inputs}) > 1:
        print("Some students were graded with another master. To grade all alike, use AGAIN=1.")
    return record


def _list_own_sources(cells: list[Cell]) -> list[str]:
    return [cell.source for cell in cells if "part" in cell.metadata]


def identify_submission(master: Master, result: Result, contents: list[bytes]) -> Result | None:
    """Return the version 1 result with its digest, if one of `contents` earned it."""
    if result.inputs:
        return result if get_submission_digest(result) in map(compute_digest, contents) else None
    for content in contents:  # Version 1 erased the digest of a student absent from a batch.
        try:
            cells, _ = assemble(master, content, 0, 0)
        except Unreadable:
            continue
        if _list_own_sources(cells) == _list_own_sources(result.cells):
            faults = [fault for fault in result.faults if fault != NO_FILE_FAULT]
            return replace(result, faults=faults, inputs=f"unknown {compute_digest(content)}")
    return None
