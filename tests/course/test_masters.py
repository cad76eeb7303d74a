"""What must hold of every master, including any that an instructor adds."""

import re
from pathlib import Path

import pytest

from course.kernel import Limits
from course.masters import MARKER, is_proof, read_master
from course.release import ReleaseRecord
from course.tables import Student
from course.trial import blank_faults, solution_faults

ROOT = Path(__file__).parents[2]
PATHS = [*ROOT.glob("assignments/source/*/*.ipynb"), *ROOT.glob("tests/course/masters/*/*.ipynb")]
PRIVATE = re.compile(r"(?s)BEGIN (SOLUTION|HIDDEN TESTS)(.*?)END \1")


@pytest.fixture(params=sorted(PATHS), ids=lambda path: path.stem)
def master(request):
    assert request.param.stem == request.param.parent.name
    return read_master(request.param)


@pytest.mark.grading
@pytest.mark.parametrize("student", [Student("ada", ""), Student("ben", "")], ids=lambda s: s.id)
def test_solutions_get_full_marks(master, student):
    issue = ReleaseRecord(master.name, True, b"a secret for the tests")
    assert not solution_faults(master, issue.seed(student), issue.hidden(student), Limits())


@pytest.mark.grading
def test_blank_gets_no_marks(master):
    assert not blank_faults(master, Limits())


def test_release_holds_no_solution_hidden_test_or_rubric(master):
    for whole, released in zip(master.notebook.cells, master.released(1).cells, strict=True):
        assert not MARKER.search(released.source)
        assert not released.get("outputs")
        if is_proof(whole):
            assert released.source == "YOUR ANSWER HERE"
        private = {s for _, text in PRIVATE.findall(whole.source) for s in text.splitlines()}
        public = set(PRIVATE.sub("", whole.source).splitlines())
        assert not (private - public) & set(released.source.splitlines())
