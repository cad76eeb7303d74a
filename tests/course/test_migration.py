"""A class directory in format version 1 opens with its marks and its students' numbers."""

import json
import shutil

import nbformat
import pytest

from course.migration import NO_FILE_FAULT, _load_published_master
from course.records import load_record
from course.release import issued
from course.tables import Student

COLUMNS = "q1", "q2", "adjustment", "total", "automatic"
EXPECTED_MARKS = {
    "s1": ("2", "3", "", "5", "2"),
    "s2": ("0.5", "1.5", "", "2", "0"),
    "s3": ("2", "2", "-1", "3", "2"),
    "s4": ("", "", "", "", ""),
}


def read_marks(classroom):
    return {student: classroom.get_row(student, *COLUMNS) for student in EXPECTED_MARKS}


def edit_whole_master(classroom):
    classroom.edit_master("q1-given", "100, 1000", "10, 100")
    classroom.edit_master("q1-test", "sum([number, number])", "3 * number")
    classroom.edit_master("text-2", "even", "a multiple of 3")


@pytest.mark.parametrize("master_state", ["unchanged", "edited", "forgotten"])
def test_marks_and_numbers_are_unchanged(version_1_class, master_state):
    classroom = version_1_class
    assert read_marks(classroom) == EXPECTED_MARKS
    handout = classroom.read_handout("s4")
    if master_state == "edited":
        edit_whole_master(classroom)
    options = [] if master_state == "forgotten" else ["--masters", classroom.masters]
    output = classroom.grade(*options) + classroom.grade("--again")
    assert output.count("Upgraded") == 1
    assert "Marks of" not in output
    assert read_marks(classroom) == EXPECTED_MARKS
    assert classroom.get_row("s1", "status") == ("ok",)
    assert json.loads((classroom.directory / "format.json").read_text()) == {"version": 2}

    shutil.rmtree(classroom.directory / "release" / "ps9-tiny" / "s4")
    classroom.run("release", "--set", "ps9")
    assert [c.source for c in classroom.read_handout("s4").cells] == [
        c.source for c in handout.cells
    ]
    classroom.submit("s4")
    classroom.grade()
    assert classroom.get_row("s4", "q1", "status") == ("2", "to mark")
    page = (classroom.grades / "proofs.html").read_text("utf-8")
    assert ("Uses the definition" in page) == (master_state == "unchanged")


def test_hidden_seeds_are_unchanged(version_1_class):
    stored = json.loads((version_1_class.grades / "results" / "s1.json").read_text())
    seeds, student = issued(version_1_class.directory, "ps9-tiny"), Student("S1", "")
    expected = f"Instances(seed={seeds.seed(student)}, hidden={seeds.hidden(student)})"
    assert expected in stored["cells"][0]["source"]


def test_entered_marks_belong_to_the_stored_proofs(version_1_class):
    version_1_class.submit("s3", proof="Another proof.", path=version_1_class.late / "s3.ipynb")
    assert "Marks of s3: q2-proof 2 -> none" in version_1_class.grade_late("s3")


def test_mark_entered_before_the_upgrade_is_listed(version_1_class):
    version_1_class.enter_mark("s1", "q2-proof", 1)
    assert "Marks of s1: total 5 -> 3" in version_1_class.grade()


def test_submission_is_recognised_without_its_digest(version_1_class):
    path = version_1_class.grades / "results" / "s1.json"
    fields = json.loads(path.read_text()) | {"inputs": "", "faults": [NO_FILE_FAULT]}
    path.write_text(json.dumps(fields))
    version_1_class.grade()
    assert version_1_class.get_row("s1", "status", "total") == ("ok", "5")


def test_ungraded_set_needs_the_master_that_was_released(version_1_class):
    classroom = version_1_class
    shutil.rmtree(classroom.grades)
    original = classroom.master_path.read_bytes()
    edit_whole_master(classroom)
    with pytest.raises(SystemExit, match="released from another master"):
        classroom.grade("--masters", classroom.masters)
    classroom.master_path.write_bytes(original)
    classroom.grade("--masters", classroom.masters)
    assert classroom.get_row("s1", "q1") == ("2",)


def test_ungraded_public_set_opens_after_its_master_is_edited(version_1_class):
    classroom, name = version_1_class, "ps3-lyapunov"
    classroom.run("release", "--set", name)
    shutil.rmtree(classroom.directory / "records")
    published = _load_published_master(name)
    for path in (classroom.directory / "release" / name).rglob("*.ipynb"):
        seed = issued(classroom.directory, name).seed(Student(path.parent.name, ""))
        nbformat.write(published.released(seed), path)
    assert "differs from the master that was released" in classroom.run("release", "--set", name)
    assert load_record(classroom.directory, name).master.notebook == published.notebook


def test_later_format_is_refused(version_1_class):
    (version_1_class.directory / "format.json").write_text('{"version": 3}')
    with pytest.raises(SystemExit, match=r"format version 3.*Update"):
        version_1_class.grade()
