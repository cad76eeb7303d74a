"""Whatever an instructor does, in whatever order, every change of a mark is printed."""

import itertools
import random
import re
from pathlib import Path

import pytest

STUDENTS = "s1", "s2", "s3", "s4"
ITEMS = {"q1": "q1-test", "q2": "q2-proof", "adjustment": "adjustment", "total": "total"}
ACTIONS = ["grade"] * 3 + ["late", "resubmit", "mark", "edit master", "regrade"] * 2 + ["again"]


def read_marks(classroom):
    rows = classroom.read_gradebook()
    return {(id, item): rows[id][column] or "none" for id in rows for column, item in ITEMS.items()}


def parse_changes(output):
    return {
        (student, item): new
        for student, changes in re.findall(r"(?m)^Marks of (\w+): (.*)", output)
        for item, new in re.findall(r"([\w-]+) \S+ -> ([^,]+)", changes)
    }


def run_interrupted(classroom, options, write_count):
    """Interrupt grading after `write_count` writes. Return the output, and whether it ended."""
    replace, counter = Path.replace, itertools.count()

    def replace_or_interrupt(path, target):
        if next(counter) >= write_count:
            raise KeyboardInterrupt
        return replace(path, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", replace_or_interrupt)
        try:
            return classroom.grade(*options), True
        except KeyboardInterrupt:
            return classroom.capsys.readouterr().out, False


@pytest.mark.parametrize("seed", range(8))
def test_no_mark_changes_without_a_printed_line(version_1_class, seed):
    classroom, rng = version_1_class, random.Random(seed)
    marks = read_marks(classroom)
    classroom.grade("--masters", classroom.masters)
    # The model: each student's factor in the export and in late work, and the factor that passes.
    exported, late = {"s1": 2, "s2": 3}, {"s3": 2}
    classroom.grade_late("s3")
    edited_factor, graded_factor, test_source = 2, 2, "sum([number, number])"

    for step in range(40):
        action, student, factor = rng.choice(ACTIONS), rng.choice(STUDENTS), rng.choice([2, 3])
        proof = rng.choice(["By definition.", f"Attempt {step}.", "YOUR ANSWER HERE"])
        options = {"regrade": ["--regrade"], "again": ["--again"]}.get(action, [])
        if action == "resubmit":
            classroom.submit(student, factor, proof)
            exported[student] = factor
            continue
        if action == "mark":
            item = rng.choice(["q1-test", "q2-proof", "adjustment"])
            classroom.enter_mark(student, item, rng.choice(["", 0, 1, 1.5]))
            continue
        if action == "edit master":
            classroom.edit_master("q1-test", test_source, f"{factor} * number")
            edited_factor, test_source = factor, f"{factor} * number"
            continue
        if action == "late":
            classroom.submit(student, factor, proof, path=classroom.late / f"{student}.ipynb")
            options, late[student] = ["--student", student, "--submissions", classroom.late], factor
        if action == "regrade":
            graded_factor = edited_factor

        # Late work and a regrade take effect by the third write, which the model relies on.
        write_count = rng.randrange(3, 16) if rng.random() < 0.4 else 1000
        output, has_finished = run_interrupted(classroom, options, write_count)
        announced = parse_changes(output)
        before, marks = marks, read_marks(classroom)
        changed = {key: mark for key, mark in marks.items() if mark != before[key]}
        assert changed.items() <= announced.items(), (step, action)
        if not has_finished:
            continue
        assert announced.items() <= marks.items(), (step, action)
        for id, submitted in ({student: factor} if action == "late" else exported | late).items():
            expected = "2" if submitted == graded_factor else "0"
            assert classroom.get_row(id, "automatic") == (expected,), (step, action, id)


@pytest.mark.parametrize("write_count", range(16))
def test_undoing_an_interrupted_change_is_printed(version_1_class, write_count):
    classroom = version_1_class
    classroom.grade()
    classroom.enter_mark("s1", "q2-proof", 1)
    run_interrupted(classroom, [], write_count)
    is_shown = "1 out of 3" in (classroom.grades / "feedback" / "s1.html").read_text("utf-8")
    classroom.enter_mark("s1", "q2-proof", 3)
    output = classroom.grade()
    assert not is_shown or "Marks of s1: q2-proof 1 -> 3" in output
    assert classroom.get_row("s1", "q2") == ("3",)
