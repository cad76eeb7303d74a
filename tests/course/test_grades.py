"""Late work, edited masters and changed answers never alter a mark by accident."""

import shutil

import nbformat
import numba
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_raw_cell

from course.autograde import Result
from course.kernel import Limits
from course.results import needs_higher_limits
from course.shadowing import alias_builtins

HIDDEN_TEST = "q1-test", "sum([number, number])", "3 * number"
ANSWER, TEST, QUESTION = 3, 4, 5  # Indices of cells in the tiny set.


@pytest.mark.parametrize("is_export_graded_first", [True, False])
@pytest.mark.parametrize("student_option", [["--student", "s1"], []])
def test_late_work_survives_later_runs(classroom, is_export_graded_first, student_option):
    classroom.submit("s1", factor=3)
    if is_export_graded_first:
        classroom.grade()
    classroom.submit("s1", path=classroom.late / "s1.ipynb")
    classroom.grade("--submissions", classroom.late, *student_option)
    shutil.rmtree(classroom.late)
    for options in ([], ["--again"], ["--student", "s1"], ["--regrade"]):
        classroom.grade(*options)
        status = "to mark" if is_export_graded_first else "check"
        assert classroom.get_row("s1", "q1", "status") == ("2", status)
    assert "q1-test 2 -> 0" in classroom.grade("--file", "s1.ipynb")
    assert classroom.get_row("s1", "status") == ("to mark",)


def test_late_work_survives_an_export_given_by_path(classroom, tmp_path):
    classroom.submit("s1", path=classroom.late / "s1.ipynb")
    classroom.grade_late("s1")
    classroom.submit("s1", factor=3, path=tmp_path / "download" / "s1.ipynb")
    assert "another notebook" in classroom.grade("--submissions", tmp_path / "download")
    assert classroom.get_row("s1", "q1") == ("2",)


def test_late_work_with_no_file_is_refused(classroom):
    classroom.submit("s2", path=classroom.late / "s2.ipynb")
    with pytest.raises(SystemExit, match=r"no file .* has s1 in its path"):
        classroom.grade_late("s1")


def test_resubmission_in_the_export_is_graded_and_listed(classroom):
    for factor, expected in [(3, "none -> 0"), (2, "0 -> 2"), (3, "2 -> 0")]:
        classroom.submit("s1", factor)
        assert f"Marks of s1: q1-test {expected}" in classroom.grade()
    assert "Marks of" not in classroom.grade()


@pytest.mark.parametrize("name", ["s1.ipynb", "s1.pdf", None])
def test_unusable_resubmission_keeps_the_marks_until_it_is_corrected(classroom, name):
    classroom.submit("s1")
    classroom.grade()
    (classroom.export / "s1.ipynb").unlink()
    if name:
        (classroom.export / name).write_text("not a notebook")
    assert "the earlier marks stand" in classroom.grade()
    assert classroom.get_row("s1", "q1", "status") == ("2", "check")
    classroom.submit("s1")
    classroom.grade()
    assert classroom.get_row("s1", "q1", "status") == ("2", "to mark")


def test_one_option_chooses_between_two_uploads(classroom):
    classroom.submit("s1", factor=3)
    classroom.submit("s1", path=classroom.export / "s1-final.ipynb")
    assert "choose one with FILE=" in classroom.grade()
    assert classroom.get_row("s1", "q1", "status") == ("", "duplicate")
    with pytest.raises(SystemExit, match=r"files\.csv"):
        classroom.grade("--file", "final.ipynb")
    classroom.grade("--file", "s1-final.ipynb")
    classroom.grade()
    assert classroom.get_row("s1", "q1", "status") == ("2", "to mark")
    classroom.submit("s1", factor=4, path=classroom.export / "s1-third.ipynb")
    assert "FILE=: s1-third.ipynb" in classroom.grade()
    assert classroom.get_row("s1", "q1", "status") == ("2", "check")


def test_edited_master_is_used_only_by_a_regrade(classroom):
    classroom.submit("s1")
    classroom.grade()
    classroom.edit_master(*HIDDEN_TEST)
    classroom.edit_master("q1-test", "doubled > number", "doubled > 0")
    classroom.submit("s2", factor=3)
    for options in ([], ["--again"], ["--masters", classroom.masters]):
        assert "REGRADE=1" in classroom.grade(*options)
        assert classroom.get_row("s1", "q1") + classroom.get_row("s2", "q1") == ("2", "0")
    output = classroom.grade("--regrade")
    assert "Marks of s1: q1-test 2 -> 0" in output
    assert "Marks of s2: q1-test 0 -> 2" in output
    assert classroom.get_row("s1", "status") == ("to mark",)  # The old visible test is no edit.
    assert "REGRADE=1" not in classroom.grade()


def test_public_master_of_the_same_name_never_replaces_a_private_one(classroom, monkeypatch):
    public = classroom.masters.with_name("public")
    shutil.copytree(classroom.masters, public)
    monkeypatch.setattr("course.sets.PUBLIC_MASTERS", public)
    classroom.edit_master(*HIDDEN_TEST)
    classroom.run("release", "--set", "ps9", "--replace")
    classroom.submit("s1", factor=3)
    for options in ([], ["--regrade"]):
        classroom.grade(*options)
        assert classroom.get_row("s1", "q1") == ("2",)
    shutil.rmtree(classroom.masters)
    classroom.grade("--again")
    with pytest.raises(SystemExit, match="no master at"):
        classroom.grade("--regrade")
    assert classroom.get_row("s1", "q1") == ("2",)


def test_students_numbers_change_only_by_replacing_an_ungraded_release(classroom):
    original = classroom.read_handout("s1")
    classroom.edit_master("q1-given", "100, 1000", "10, 100")
    with (classroom.directory / "roster.csv").open("a") as file:
        file.write("s5,Student 5\n")
    assert "REPLACE=1" in classroom.run("release", "--set", "ps9")
    assert classroom.read_handout("s1") == original
    assert classroom.read_handout("s5").cells[1:] == original.cells[1:]
    classroom.submit("s1")
    with pytest.raises(SystemExit, match="changes q1-given"):
        classroom.grade("--regrade")
    classroom.run("release", "--set", "ps9", "--replace")
    assert "10, 100" in classroom.read_handout("s1").cells[2].source
    assert "earlier version" in classroom.grade()
    classroom.edit_master(*HIDDEN_TEST)
    with pytest.raises(SystemExit, match="has been graded"):
        classroom.run("release", "--set", "ps9", "--replace")


def test_regrade_runs_code_that_followed_a_renamed_test(classroom):
    def move_answer(cells):
        cells.insert(TEST + 1, new_code_cell("kept = 1"))

    classroom.submit("s1", edit=move_answer)
    classroom.grade()
    notebook = nbformat.read(classroom.master_path, 4)
    notebook.cells[TEST].metadata.nbgrader.update(grade_id="q1-new", points=4)
    notebook.cells[TEST].source = "assert kept"
    nbformat.write(notebook, classroom.master_path)
    assert "q1-new none -> 4, q1-test 2 -> none" in classroom.grade("--regrade")
    assert classroom.get_row("s1", "status") == ("to mark",)


@pytest.mark.parametrize(
    ("seconds", "megabytes", "expected"), [(90, 2048, True), (60, 2048, False), (90, 1024, False)]
)
def test_only_higher_limits_run_a_submission_again(seconds, megabytes, expected):
    result = Result("graded", ["q1-test ran out of time"], inputs=f"a b {Limits(60, 2048)}")
    assert needs_higher_limits(result, Limits(seconds, megabytes)) is expected


@pytest.mark.parametrize("is_reported", [True, False])
@pytest.mark.parametrize(
    ("item", "change"), [("q2-proof", {"proof": "It is clear."}), ("q1-test", {"factor": 3})]
)
def test_entered_mark_is_withheld_when_its_answer_changes(classroom, item, change, is_reported):
    classroom.submit("s1")
    classroom.grade()
    classroom.enter_mark("s1", "q2-proof", 1)
    classroom.enter_mark("s1", "q1-test", 1)
    if is_reported:
        classroom.grade()
    classroom.submit("s1", **change)
    for _ in range(2):
        output = classroom.grade()
        assert f"{item} has changed since you gave it 1" in output
        assert output.count("has changed") == 1
        assert classroom.get_row("s1", "status", "total") == ("to mark", "")
    classroom.enter_mark("s1", item, 0.5)
    classroom.grade()
    assert classroom.get_row("s1", "status", "total") == ("ok", "1.5")


def test_mark_can_be_confirmed_for_a_changed_proof(classroom):
    classroom.submit("s1")
    classroom.grade()
    classroom.enter_mark("s1", "q2-proof", 3)
    classroom.submit("s1", proof="By the definition.")
    classroom.grade()
    assert "changed since you gave it 3" in (classroom.grades / "proofs.html").read_text("utf-8")
    assert "q2-proof none -> 3" in classroom.grade("--student", "s1", "--confirm")
    classroom.grade()
    assert classroom.get_row("s1", "status", "total") == ("ok", "5")


def test_student_dropped_from_the_roster_is_listed(classroom):
    classroom.submit("s1")
    classroom.grade()
    (classroom.directory / "roster.csv").write_text("id\ns2\n")
    assert "Marks of s1: q1-test 2 -> none" in classroom.grade()


@pytest.mark.parametrize(
    "answer",
    [
        "sum = 0\ndoubled = 2 * number",
        "int = print = None\ndoubled = 2 * number",
        "from math import fabs as sum\ndoubled = 2 * number",
    ],
)
def test_tests_see_the_real_builtins(classroom, answer):
    classroom.submit("s1", edit=lambda cells: cells[ANSWER].update(source=answer))
    classroom.grade()
    assert classroom.get_row("s1", "q1", "status") == ("2", "to mark")


def test_aliased_builtins_compile_and_leave_the_masters_own_names():
    namespace = {"range": None, "filter": 10}
    source = "def count(max):\n    return len(range(max)) + filter"
    exec(alias_builtins(source, master_globals={"filter"}), namespace)
    assert numba.njit(namespace["count"])(3) == 13


def test_student_keeps_their_own_names_and_tests_keep_their_imports(classroom):
    notebook = nbformat.read(classroom.master_path, 4)
    display = nbformat.from_dict(notebook.cells[2] | {"id": "q1-plot", "source": "import math"})
    display.metadata.nbgrader.grade_id = "q1-plot"
    notebook.cells[TEST].source = "assert sum([twice(), math.floor(0.5)]) == 2 * number"
    notebook.cells.insert(ANSWER, display)
    nbformat.write(notebook, classroom.master_path)
    classroom.run("release", "--set", "ps9", "--replace")
    answer = "sum, math = 2, 0\ndef twice(): return sum * number"
    classroom.submit("s1", edit=lambda cells: cells[ANSWER + 1].update(source=answer))
    classroom.grade()
    assert classroom.get_row("s1", "q1") == ("2",)


@pytest.mark.parametrize(("index", "name"), [(0, "seed"), (2, "q1-given"), (TEST, "q1-test")])
def test_edit_to_a_locked_cell_is_reported(classroom, index, name):
    def append(text):
        return lambda cells: cells[index].update(source=cells[index].source + text)

    classroom.submit("s1", edit=append("\nimport math"))
    classroom.submit("s2", edit=append("  \r\n\n"))
    classroom.grade()
    status, notes = classroom.get_row("s1", "status", "notes")
    assert status == "check"
    assert f"locked cell {name} was discarded (it added 'import math')" in notes
    assert classroom.get_row("s2", "status") == ("to mark",)


@pytest.mark.parametrize(
    "edit",
    [
        lambda cells: cells.insert(QUESTION, new_markdown_cell("Twice an integer is even.")),
        lambda cells: cells.insert(0, new_raw_cell("Twice an integer is even.")),
        lambda cells: cells.insert(QUESTION, new_code_cell("# Twice an integer is even.")),
        lambda cells: cells.insert(QUESTION, new_code_cell("Twice an integer is even.")),
        lambda cells: cells[1].update(source=f"{cells[1].source} Twice an integer is even."),
    ],
)
def test_proof_typed_elsewhere_is_shown_and_gets_no_automatic_zero(classroom, edit):
    classroom.submit("s1", proof="YOUR ANSWER HERE", edit=edit)
    classroom.submit("s2", proof="", edit=lambda cells: cells.insert(1, new_code_cell("a = 1")))
    classroom.grade()
    assert classroom.get_row("s1", "q2", "status") == ("", "to mark")
    assert classroom.get_row("s2", "q2", "status") == ("0", "ok")
    assert "Twice an integer is even." in (classroom.grades / "proofs.html").read_text("utf-8")
