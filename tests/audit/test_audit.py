import ast
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from audit.chapters import CHAPTERS, ROOT, Execution, execute
from audit.planting import Fault, judgement, listed_faults, run_on_copy
from audit.reseeding import objection

FAULTS = listed_faults()


@pytest.fixture
def chapter(tmp_path):
    def write(*cells):
        nbformat.write(new_notebook(cells=list(map(new_code_cell, cells))), tmp_path / "c.ipynb")
        return tmp_path / "c.ipynb"

    return write


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: f"{fault.chapter}: {fault.name}")
def test_each_fault_still_fits_the_library(fault):
    source = (ROOT / "avi_lib" / fault.file).read_text(encoding="utf-8")
    assert ast.dump(ast.parse(fault.planted(source))) != ast.dump(ast.parse(source))


@pytest.mark.parametrize("name", CHAPTERS)
def test_each_chapter_has_a_fault_in_the_code_that_it_shows(name):
    code = "\n".join(
        c.source for c in nbformat.read(CHAPTERS[name], 4).cells if c.cell_type == "code"
    )
    own, shown, names = [f for f in FAULTS if f.chapter == name], "", {}
    for node in ast.parse(code).body:
        if isinstance(node, ast.Import | ast.ImportFrom) and "avi_lib" in ast.unparse(node):
            exec(ast.unparse(node), names)
    for call in re.findall(r"(?m)^avi\.Source\([^)]*\)", code):
        shown += eval(call, names).text
    assert own
    assert not shown or any(" ".join(f.right.split()) in " ".join(shown.split()) for f in own)


@pytest.mark.parametrize(
    ("wrong", "expected"),
    [("2.0**-52", "caught"), ("0.5**53", "MISSED"), ("2.0**-bits", "CRASHED")],
)
def test_only_a_failed_check_counts_as_caught(chapter, wrong, expected):
    notebook = chapter("from avi_lib.arrays import ROUNDOFF", "assert 1 + ROUNDOFF == 1")
    run = run_on_copy(notebook, Fault("rounding", "c", "arrays.py", "2.0**-53", wrong))
    assert judgement(run) == expected


def test_a_fault_that_fits_twice_is_refused():
    with pytest.raises(ValueError, match="2 times"):
        Fault("twice", "c", "f.py", "x", "y").planted("x + x")


def test_a_verdict_that_changes_with_the_seed_is_noticed(chapter):
    notebook = chapter(
        "import avi_lib as avi",
        "avi.check_at_most(avi.Claim('few', 'At most 1.'), 'n', avi.SEED, 1)",
    )
    usual, other = (execute(notebook, AVI_SEED=seed) for seed in "02")
    assert usual.verdicts == [("few", "At most 1.", "holds")]
    assert objection(usual, usual) == ""
    assert objection(usual, other) == "the verdicts differ"
    assert "ValueError" in objection(usual, Execution(usual.outputs, "ValueError"))
