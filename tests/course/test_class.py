"""A class from release to feedback, through the commands that an instructor types."""

import copy
import csv
import os
import subprocess
import zipfile
from pathlib import Path
from shutil import copytree

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from course.masters import is_proof, label, read_master

pytestmark = pytest.mark.grading

ROOT = Path(__file__).parents[2]
MASTERS = Path(__file__).with_name("masters")
SET = "ps0-example"
NAMES = {"right": "=1+1", "other": "<script>alert(1)</script>", "wrong": "Zoë O'Neil, Jr."}
IDS = [*NAMES, "blank", "copier", "loop", "crash", "untidy", "corrupt", "twice", "absent"]

OTHER_ANSWERS = {  # ties go the other way, numba compiles for longer than the limit, and it warns
    "q1-answer": """
import os, time, warnings
from numba.core import event
assert "COURSE_TOKEN" not in os.environ and not os.path.exists("Makefile")
with event.trigger_event("numba:compiler_lock"):
    time.sleep(6)
def improve(P, R, gamma, J):
    warnings.warn("harmless")
    return 2 - (R + gamma * P @ J)[:, ::-1].argmax(axis=1)""",
    "q2-answer": "weights = [3 * scale, 3.01]\nprint = 0",
}
WRONG_ANSWERS = {
    "q1-answer": "from avi_lib import greedy as mine\n"
    "def improve(P, R, gamma, J): return mine(avi.MDP(P, R, gamma), J)",
    "q2-answer": "A = 0 * A\nweights = [1, 1]",
    "q3-predict": "predicted = discount**4 / (1 - discount)",
    "q3-measure": "def error_after(gamma, steps): return 2",
}


def make(folder, target, *options):
    command = ["make", target, f"CLASS={folder}", f"MASTERS={MASTERS}", "TIMEOUT=5", *options]
    environment = os.environ | {"COURSE_TOKEN": "private"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def book(folder):
    return {row["id"]: row for row in table(folder / "grades" / SET / "gradebook.csv")}


def released(folder, student):
    return nbformat.read(folder / "release" / SET / student / f"{SET}.ipynb", 4)


def solved(folder, student, answers=()):
    master = read_master(MASTERS / SET / f"{SET}.ipynb").notebook
    notebook, answers = released(folder, student), dict(answers)
    for cell, whole in zip(notebook.cells, master.cells, strict=True):
        if cell.metadata.get("nbgrader", {}).get("solution"):
            proof = "Since $a<b$, <img src=x onerror=alert(1)>."
            cell.source = answers.get(label(cell), proof if is_proof(cell) else whole.source)
    return notebook


def untidy(notebook):
    """One answer deleted, one written again in a new cell, one doubled, and a test gutted."""
    cells = {label(cell): cell for cell in notebook.cells}
    at = notebook.cells.index
    notebook.cells.remove(cells["q2-answer"])
    cells["q2-test"].source = "pass"
    notebook.cells[at(cells["q3-predict"])] = new_code_cell(cells["q3-predict"].source)
    notebook.cells.insert(at(cells["q1-answer"]), copy.deepcopy(cells["q1-answer"]))
    notebook.cells[at(cells["q1-answer"])].id = "copy"
    cells["q4-proof"].source = "YOUR ANSWER HERE"
    notebook.cells += [new_markdown_cell("A proof in a new cell."), new_code_cell("exit()")]
    return notebook


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a class")
    with (folder / "roster.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "name"), *((id, NAMES.get(id, id)) for id in IDS)])
    (folder / "secret.txt").write_text("a secret for the tests")
    make(folder, "assignments")

    scope = {}  # the right student's numbers, as a friend would copy them
    for cell in solved(folder, "right").cells:
        if label(cell) in ("seed", "setup", "q2-given", "q2-answer", "q3-given", "q3-predict"):
            exec(cell.source, scope)
    seed = scope["work"].seed
    copied = {
        "q2-answer": f"work = Instances({seed})\nweights = {scope['weights']}",
        "q3-predict": f"predicted = {scope['predicted']}",
    }
    endless = "def improve(*args):\n    while True:\n        print('.' * 999)"
    deadly = {
        "q2-answer": "import os\nos.abort()",
        "q3-predict": "predicted = np.ones(2**29).sum()",
    }
    notebooks = {
        "Some One_right_assignsubmission_file_/final (2).ipynb": solved(folder, "right"),
        "oneother_OTHER_1234_work.ipynb.txt": solved(folder, "other", OTHER_ANSWERS),
        "wrong.ipynb": solved(folder, "wrong", WRONG_ANSWERS),
        "blank.ipynb": released(folder, "blank"),
        "copier.ipynb": solved(folder, "right", copied),
        "loop.ipynb": solved(folder, "loop", {"q1-answer": endless}),
        "crash.ipynb": solved(folder, "crash", deadly),
        "untidy.ipynb": untidy(solved(folder, "untidy")),
        "twice-1.ipynb": solved(folder, "twice"),
        "twice-2.ipynb": released(folder, "twice"),
        "nameless.ipynb": solved(folder, "absent"),
    }
    (folder / "submitted").mkdir()
    with zipfile.ZipFile(folder / "submitted" / f"{SET}.zip", "w") as archive:
        for name, notebook in notebooks.items():
            archive.writestr(name, nbformat.writes(notebook))
        archive.writestr("corrupt.ipynb", nbformat.writes(released(folder, "corrupt"))[:900])
    make(folder, "grade")
    return folder


@pytest.mark.parametrize(
    ("student", "status", "marks", "notes"),
    [
        ("right", "to mark", "3,2,2,", []),
        ("other", "to mark", "3,2,2,", []),
        ("wrong", "to mark", "0,0,0,", []),
        ("blank", "ok", "0,0,0,0", []),
        ("copier", "check", "3,0,1,", ["seed is not the one issued"]),
        ("loop", "check", "0,2,2,", ["q1-test ran out of time"]),
        ("crash", "check", "3,0,1,", ["q2-answer killed the", "q3-predict ran out of memory"]),
        ("untidy", "check", "3,0,2,", ["q2-answer was deleted", "q1-answer was duplicated"]),
        ("corrupt", "unreadable", ",,,", ["corrupt"]),
        ("twice", "duplicate", ",,,", ["twice-1.ipynb, twice-2.ipynb"]),
        ("absent", "missing", ",,,", ["no submission"]),
    ],
)
def test_each_student_gets_what_they_deserve(folder, student, status, marks, notes):
    row = book(folder)[student]
    assert (row["status"], ",".join(row[f"q{k}"] for k in "1234")) == (status, marks), row
    assert all(note in row["notes"] for note in notes), row
    assert row["total"] == ("0" if student == "blank" else "")


def test_unmatched_and_duplicate_files_are_listed(folder):
    listed = {row["file"] for row in table(folder / "grades" / SET / "files.csv")}
    assert listed == {"nameless.ipynb", "twice-1.ipynb", "twice-2.ipynb"}


def test_names_stay_text_and_feedback_keeps_the_secrets(folder):
    assert book(folder)["right"]["name"] == "'=1+1"
    assert book(folder)["wrong"]["name"] == NAMES["wrong"]
    pages = {p.stem: p.read_text("utf-8") for p in folder.glob("grades/*/feedback/*.html")}
    assert set(pages) == set(IDS)
    assert "may not call greedy" in pages["wrong"]
    assert "&lt;script&gt;alert(1)" in pages["other"]
    for text in ("<script>alert", "<img src=x", "work.fresh", "hidden=", "Applies the contraction"):
        assert not any(text in page for page in pages.values()), text
    assert not any("argmax" in pages[student] for student in ("blank", "wrong"))
    proofs = (folder / "grades" / SET / "proofs.html").read_text("utf-8")
    assert "Applies the contraction" in proofs
    assert "A proof in a new cell." in proofs


def test_marks_survive_regrading_everyone_or_one(folder, tmp_path):
    copytree(folder, tmp_path, dirs_exist_ok=True)
    grades = tmp_path / "grades" / SET
    sheet = (grades / "marks.csv").read_text("utf-8-sig")
    sheet = sheet.replace("'=1+1,q4-proof,3,,", "'=1+1,q4-proof,3,2.5,Why <1?")
    sheet = sheet.replace("'=1+1,adjustment,,,", "'=1+1,adjustment,,-1,Late")
    (grades / "marks.csv").write_text(sheet, "utf-8")
    (grades / "gradebook.csv").write_text("marks typed in the wrong file")
    make(tmp_path, "grade")
    before = book(tmp_path)
    assert (before["right"]["status"], before["right"]["total"]) == ("ok", "8.5")
    assert "Why &lt;1?" in (grades / "feedback" / "right.html").read_text("utf-8")
    (kept,) = grades.glob("gradebook-edited-*.csv")
    assert kept.read_text() == "marks typed in the wrong file"

    (tmp_path / "late").mkdir()
    nbformat.write(solved(folder, "absent"), tmp_path / "late" / "absent.ipynb")
    make(tmp_path, "grade", "STUDENT=absent", f"SUBMISSIONS={tmp_path / 'late'}")
    after = book(tmp_path)
    assert after.pop("absent")["automatic"] == "7"
    assert after == {student: row for student, row in before.items() if student != "absent"}

    make(tmp_path, "grade", f"SUBMISSIONS={tmp_path / 'late'}")
    assert book(tmp_path)["right"]["total"] == "8.5"
    make(tmp_path, "grade", "SET=ps0", "FILE=twice-1.ipynb")
    make(tmp_path, "grade", "SET=ps0", "REGRADE=1")
    assert book(tmp_path)["absent"]["automatic"] == book(tmp_path)["twice"]["automatic"] == "7"
    assert (grades / "marks.csv").read_text("utf-8") == sheet
