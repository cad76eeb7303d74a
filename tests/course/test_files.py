"""The instructor's files and the website's export, as people save them. No kernel runs here."""

import io
import json
import subprocess
import zipfile
from pathlib import Path

import nbformat
import pytest

from course.__main__ import main
from course.assemble import Unreadable, assemble
from course.collect import collect, owners
from course.errors import CourseError
from course.masters import label, read_master
from course.records import MasterRecord
from course.release import issued, release
from course.tables import Mark, Student, read_marks, read_roster

EXAMPLE = Path(__file__).with_name("masters") / "ps0-example" / "ps0-example.ipynb"
MASTER = read_master(EXAMPLE)
RECORD = MasterRecord(MASTER, "")
ADA, BEN = Student("ada", "Ada"), Student("007", "Bén")


def saved(folder, text, encoding="utf-8"):
    (folder / "table.csv").write_bytes(text.encode(encoding))
    return folder / "table.csv"


@pytest.mark.parametrize(
    "text",
    [
        "id,name\nada,Ada\n007,Bén",
        "\ufeffName;Email;ID\r\nAda;a,b;ada\r\n;;\r\nBén;;007\r\n",
        'Class list\n\nid\tname\n ada \t"Ada"\n007\tBén\n',
        "id,name\nada,Ada\n\ufeffID,Name\n007,Bén\nTotal,2",
        "id,name\nada,Ada\nSubtotal,\n007,Bén\n,Total\n2,Total\nTotal: 2,\nCount,2 students",
    ],
)
def test_roster_as_spreadsheets_save_it(tmp_path, text):
    assert read_roster(saved(tmp_path, text)) == [ADA, BEN]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("student\nada", "header row"),
        ("id,id\na,b", "two columns"),
        ("id\n", "no students"),
        ("id\n007\n7", "line 3.*twice"),
        ("id\n../ada", "line 2.*letters"),
        ("id\n1.23E+11", "line 2.*letters"),
        ("id,name\nada,Smith, Ada", "line 2.*more fields"),
        ('id,name\nada,"Ada\nben,Ben\n', "line 2.*quotation"),
        ("id,name\nada,Ada\nname,id\nBen,ben", "line 3.*another order"),
        ("s1,Student 1\nid,name\ns2,Student 2", "line 1.*above the header"),
        ("id,name\nada,é", "CSV UTF-8"),
    ],
)
def test_ambiguous_roster_is_refused(tmp_path, text, message):
    with pytest.raises(CourseError, match=message):
        read_roster(saved(tmp_path, text, "cp1252"))


def test_student_whose_id_is_a_summary_word_is_kept(tmp_path):
    assert read_roster(saved(tmp_path, "id,name\nsum,Student 1")) == [Student("sum", "Student 1")]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("q4-proof,3,2,5", "decimal comma"),
        ("q4-proof,3,2,5,", "decimal comma"),
        ("q4-proof,3,2,5 Good", "decimal comma"),
        ("adjustment,,-1,5", "decimal comma"),
        ("q4-proof,2", "ends before the mark"),
        ("q4-proof,2,5", "not out of 2"),
        ("q4-proof,2,,", "not out of 2"),
        ("adjustment,-1,,", "not out of -1"),
        ("q4-proof,3,,2", "comment is a number"),
    ],
)
def test_misaligned_mark_is_refused(tmp_path, row, message):
    path = saved(tmp_path, f"id,name,item,out_of,mark,comment\ns1,Student 1,{row}")
    with pytest.raises(CourseError, match=f"line 2.*{message}"):
        read_marks(path, MASTER.points)


@pytest.mark.parametrize("fields", ['3,"2,5",', "3,2.5", ",2.5,", "6,2.5,"])
def test_unambiguous_mark_is_read(tmp_path, fields):
    path = saved(tmp_path, f"id,name,item,out_of,mark,comment\ns1,Student 1,q4-proof,{fields}")
    marks = read_marks(path, MASTER.points, earlier_points=[{"q4-proof": 6}])
    assert marks == {"s1": {"q4-proof": Mark(2.5, "")}}


def test_marks_sorted_above_the_header_are_refused(tmp_path):
    with pytest.raises(CourseError, match=r"line 1.*above the header"):
        read_marks(saved(tmp_path, "ada,q4-proof,2\nid,item,mark\n"), MASTER.points)


def test_marks_after_a_european_spreadsheet(tmp_path):
    text = "id;item;mark;comment\n7;q4-proof;2,5;Good\nADA;Adjustment;−1\nada;q4-proof;;\n"
    marks = read_marks(saved(tmp_path, text), MASTER.points)
    assert marks == {BEN.key: {"q4-proof": Mark(2.5, "Good")}, "ada": {"adjustment": Mark(-1, "")}}


@pytest.mark.parametrize(
    "row",
    ["a,q4-proof,4", "a,q4-proof,2/3", "a,adjustment,nan", "a,q9,1", ",q4-proof,1", "b,q4-proof,2"],
)
def test_doubtful_mark_is_refused_with_its_line(tmp_path, row):
    with pytest.raises(CourseError, match="line 3"):
        read_marks(saved(tmp_path, f"id,item,mark\nb,q4-proof,1\n{row}"), MASTER.points)


@pytest.mark.parametrize(
    ("path", "ids"),
    [
        ("lee_LATE_0042_991_ps1-bellman-1.ipynb", ["42"]),
        ("Ann Lee_ann.lee_assignsubmission_file_/work (1).ipynb", ["ann", "ann.lee"]),
        ("ann.lee/ps1-bellman (1).ipynb", ["ann.lee"]),
        ("joanna_142.ipynb", []),
        ("1/ps1-bellman.ipynb", ["1"]),
    ],
)
def test_an_id_must_be_a_whole_word(path, ids):
    roster = [Student(id, "") for id in ("1", "42", "ann", "ann.lee", "bellman")]
    assert [student.id for student in owners(path, roster, "ps1-bellman")] == ids


def test_a_students_own_zip_is_opened_and_litter_is_ignored(tmp_path):
    inner = io.BytesIO()
    with zipfile.ZipFile(inner, "w") as archive:
        for name in ("work.ipynb", "__MACOSX/._work.ipynb", ".ipynb_checkpoints/work.ipynb"):
            archive.writestr(name, name)
    (tmp_path / "ada.zip").write_bytes(inner.getvalue())
    (tmp_path / "007.zip").write_bytes(b"not a zip")
    files, problems = collect(tmp_path, [ADA, BEN], "ps1")
    assert files == {ADA: [("ada.zip/work.ipynb", b"work.ipynb")], BEN: [("007.zip", b"")]}
    assert not problems


@pytest.mark.parametrize(
    "content",
    [b"%PDF", b"[]", b'{"cells": [1]}', b'{"cells": []}', b'{"cells": [{"cell_type": "code"}]}'],
)
def test_what_is_not_a_notebook_is_unreadable(content):
    with pytest.raises(Unreadable):
        assemble(MASTER, content, 1, 2)


def test_another_sets_notebook_is_unreadable():
    notebook = MASTER.released(1)
    notebook.metadata.problem_set = "ps2"
    with pytest.raises(Unreadable, match="is for ps2"):
        assemble(MASTER, json.dumps(notebook).encode(), 1, 2)


def test_answers_are_found_when_an_editor_drops_the_metadata():
    notebook = MASTER.seeded(1)
    for cell in notebook.cells:
        cell.metadata = {}
    cells, faults = assemble(MASTER, json.dumps(notebook).encode(), 1, 2)
    assert not faults
    assert [cell.source for cell in cells] == [cell.source for cell in MASTER.seeded(1, 2).cells]


@pytest.mark.parametrize("where", [-2, -1])
def test_a_proof_written_in_or_under_its_question_is_found(where):
    notebook = MASTER.released(1)
    if where == -2:
        notebook.cells[where].source += "Mine."
    else:
        notebook.cells.insert(where, nbformat.v4.new_markdown_cell("Mine."))
    cells, _ = assemble(MASTER, json.dumps(notebook).encode(), 1, 2)
    assert [cell.metadata.part for cell in cells if "Mine." in cell.source] == ["q4-proof"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("seed", "seed=0", "0"),
        ("q1-test", "BEGIN HIDDEN TESTS", "BEGIN HIDDEN TEST"),
        ("q1-test", "HIDDEN TESTS", "hidden tests"),
        ("q1-answer", "# END SOLUTION", ""),
        ("setup", "import avi_lib as avi", "# BEGIN SOLUTION\n# END SOLUTION"),
        ("q4-proof", "- 2:", "- 1:"),
    ],
)
def test_faulty_master_is_refused(tmp_path, name, old, new):
    notebook = MASTER.seeded(0)
    cell = next(cell for cell in notebook.cells if label(cell) == name)
    cell.source = cell.source.replace(old, new)
    nbformat.write(notebook, tmp_path / "ps.ipynb")
    with pytest.raises(CourseError, match=r"ps\.ipynb"):
        read_master(tmp_path / "ps.ipynb")


def test_released_numbers_never_change_unnoticed(tmp_path):
    where = release(RECORD, tmp_path, [ADA])
    first = (where / "ada" / EXAMPLE.name).read_bytes()
    release(RECORD, tmp_path, [BEN, ADA])
    assert (where / "ada" / EXAMPLE.name).read_bytes() == first
    assert (where / "007" / EXAMPLE.name).read_bytes() != first
    with pytest.raises(CourseError, match="own numbers"):
        release(RECORD, tmp_path, None)
    (tmp_path / "secret.txt").write_text("not the secret that it was")
    with pytest.raises(CourseError, match="another secret"):
        issued(tmp_path, MASTER.name)
    (tmp_path / "secret.txt").unlink()
    with pytest.raises(CourseError, match="missing"):
        release(RECORD, tmp_path, [ADA])


def test_without_a_roster_there_is_one_common_version(tmp_path):
    main(["release", "--class", str(tmp_path), "--masters", str(EXAMPLE.parents[1])])
    assert list(tmp_path.rglob("*.ipynb")) == [tmp_path / "release" / MASTER.name / EXAMPLE.name]
    issue = issued(tmp_path, MASTER.name)
    assert issue.seed(ADA) == issue.seed(BEN) == 0 != issue.hidden(ADA)


def test_git_ignores_a_class_but_not_the_masters(tmp_path):
    private = ["secret.txt", "roster.csv", "release/a", "submitted/a.zip", "grades/a/marks.csv"]
    paths = [f"assignments/{name}" for name in [*private, "source/a/a.ipynb"]]
    (tmp_path / ".gitignore").write_bytes((EXAMPLE.parents[4] / ".gitignore").read_bytes())
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    ignored = subprocess.check_output(["git", "check-ignore", *paths], cwd=tmp_path, text=True)
    assert ignored.split() == paths[:-1]
