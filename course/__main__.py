"""The commands behind `make assignments`, `make check-assignments` and `make grade`."""

import argparse
import io
import sys
from dataclasses import replace
from pathlib import Path

from course.batch import Batch
from course.errors import CourseError
from course.kernel import Limits
from course.migration import load_handout
from course.records import MasterRecord, check_same_problems, has_changed, save_record
from course.release import issued, release
from course.results import ResultStore
from course.selection import Request
from course.sets import ProblemSet, find_sets
from course.storage import check_format
from course.tables import Student, key, read_roster
from course.trial import blank_faults, solution_faults


def positive(text: str) -> int:
    if int(text) <= 0:
        raise ValueError(text)
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m course", description="See docs/instructors.md.")
    add = parser.add_argument
    add("command", choices=["release", "check", "grade"])
    add("--set", help="one problem set, such as ps1")
    add("--class", dest="class_directory", type=Path, default="assignments", help="its directory")
    add("--masters", type=Path, help="default: where the set was released from")
    add("--roster", type=Path, help="default: roster.csv in the class directory")
    add("--common", action="store_true", help="release one version, even with a roster")
    add("--replace", action="store_true", help="release again, from the edited master")
    add("--submissions", type=Path, help="a directory or a zip")
    add("--student", help="grade this id again, and no other")
    add("--file", help="grade this file of the submissions, in place of its student's others")
    add("--again", action="store_true", help="grade unchanged submissions again")
    add("--regrade", action="store_true", help="grade everyone again, with the edited master")
    add("--confirm", action="store_true", help="keep the student's marks for changed answers")
    add("--timeout", type=positive, default=Limits.seconds, help="seconds for each cell")
    add("--memory", type=positive, default=Limits.megabytes, help="megabytes for each submission")
    add("--jobs", type=positive, default=2, help="submissions to run at once")
    return parser


def _load_roster(options: argparse.Namespace, *, required: bool) -> list[Student] | None:
    path = options.roster or options.class_directory / "roster.csv"
    return read_roster(path) if required or options.roster or path.exists() else None


def _revise_release(problem_set: ProblemSet) -> MasterRecord:
    """Return the record for REPLACE=1, which never changes the master of a graded set."""
    master, directory = problem_set.read_source()
    is_graded = bool(ResultStore(problem_set.grades_directory).load_graded())
    if not is_graded and not problem_set.is_recorded:
        handout = load_handout(problem_set.class_directory, master.name)  # from format version 1
        return MasterRecord(
            replace(master, earlier_handouts=[handout] if handout else []), directory
        )
    record = problem_set.open_record()
    if is_graded and has_changed(record.master.notebook, master.notebook):
        raise CourseError(
            f"{master.name} has been graded. Adopt the edited master with: "
            f"make grade SET={master.name} REGRADE=1"
        )
    return record.revise(master, directory)


def _release(problem_sets: list[ProblemSet], options: argparse.Namespace) -> None:
    if options.replace and len(problem_sets) > 1:
        raise CourseError("say which set REPLACE=1 is for, with SET=")
    roster = None if options.common else _load_roster(options, required=False)
    what = f"a notebook for each student ({len(roster)})" if roster else "one common notebook"
    for problem_set in problem_sets:
        overwrite = options.replace or not problem_set.is_released
        if overwrite:
            record = _revise_release(problem_set)
        else:
            record = problem_set.open_record()
            problem_set.report_edit(record, "make assignments", "REPLACE")
        directory = release(record, options.class_directory, roster, overwrite=overwrite)
        print(f"There is {what} in {directory}")


def _check(problem_sets: list[ProblemSet], options: argparse.Namespace) -> None:
    roster = _load_roster(options, required=False) or [Student("anyone", "")]
    limits, faults = Limits(options.timeout, options.memory), []
    for problem_set in problem_sets:
        seeds = issued(options.class_directory, problem_set.name)
        master, directory = problem_set.read_source()
        print(f"Checking the master of {master.name} in {directory}")
        if problem_set.is_recorded:
            problem_set.report_edit(problem_set.open_record(), "make assignments", "REPLACE")
        faults += [f"{master.name}: {fault}" for fault in blank_faults(master, limits)]
        for student in roster:
            found = solution_faults(master, seeds.seed(student), seeds.hidden(student), limits)
            faults += [f"{master.name}, {student.id}: {fault}" for fault in found]
            print(f"{master.name}, {student.id}: {'fails' if found else 'full marks'}", flush=True)
    if faults:
        raise CourseError("\n".join(faults))


def _make_request(
    problem_set: ProblemSet, student: Student | None, options: argparse.Namespace
) -> Request:
    exports = problem_set.find_exports()
    if len(exports) > 1 and not options.submissions:
        raise CourseError(f"both {exports[0]} and {exports[1]} exist. Choose one with SUBMISSIONS=")
    source = options.submissions or next(iter(exports), None)
    origin = str(source.resolve()) if source else ""
    is_export = origin in (str(path.resolve()) for path in exports)
    return Request(
        source,
        origin="" if is_export else origin,
        student=student,
        file=options.file,
        is_choice=bool(options.file or (student and options.submissions)),
        again=options.again or bool(student and not options.confirm),
        confirm=options.confirm,
    )


def _check_grade_options(set_count: int, options: argparse.Namespace) -> None:
    for name in ("submissions", "file", "regrade", "confirm"):
        if getattr(options, name) and set_count > 1:
            raise CourseError(f"say which set {name.upper()}= is for, with SET=")
    if options.confirm and not options.student:
        raise CourseError("say whose marks CONFIRM=1 is for, with STUDENT=")
    if options.regrade and (options.student or options.file):
        raise CourseError("REGRADE=1 applies to the whole class. Leave out STUDENT= and FILE=")


def _grade(problem_sets: list[ProblemSet], options: argparse.Namespace) -> None:
    _check_grade_options(len(problem_sets), options)
    roster = _load_roster(options, required=True) or []
    student = next((each for each in roster if each.key == key(options.student or "")), None)
    if options.student and not student:
        raise CourseError(f"STUDENT={options.student} is not an id in the roster")
    due = [
        each
        for each in problem_sets
        if options.submissions or each.find_exports() or each.grades_directory.exists()
    ]
    if not due:
        name = problem_sets[0].name if options.set else "<set>"
        path = options.class_directory / "submitted" / name
        raise CourseError(f"found no submissions in {path} or {path}.zip. Or give SUBMISSIONS=")
    for problem_set in due:
        request = _make_request(problem_set, student, options)
        record = problem_set.open_record()
        if options.regrade:
            master, directory = problem_set.read_source(must_be_known=True)
            check_same_problems(record.master, master)
            record = record.revise(master, directory)
        else:
            problem_set.report_edit(record, "make grade", "REGRADE")
        seeds = issued(options.class_directory, problem_set.name)
        limits = Limits(options.timeout, options.memory)
        batch = Batch(record, seeds, roster, problem_set.grades_directory, limits)
        files, problems = batch.collect_files(request)
        if options.regrade:
            print(f"Regrading {problem_set.name} with the master in {record.masters_directory}")
            save_record(options.class_directory, record)
        batch.grade(request, files, problems, options.jobs)


def main(arguments: list[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    command = {"release": _release, "check": _check, "grade": _grade}[options.command]
    try:
        check_format(options.class_directory)
        command(find_sets(options.class_directory, options.masters, options.set), options)
    except (CourseError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name may be in any encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    main()
