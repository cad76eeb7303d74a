"""Grade a class. Results are stored, so a second run repeats only what has changed."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from course.autograde import Result, autograde
from course.collect import File, collect
from course.errors import CourseError
from course.kernel import Limits
from course.migration import identify_submission
from course.records import MasterRecord
from course.release import ReleaseRecord
from course.reports import load_entered_marks, write_reports
from course.results import (
    History,
    ResultStore,
    compute_digest,
    get_submission_digest,
    hash_master,
    needs_higher_limits,
)
from course.selection import Request, find_candidates, may_replace
from course.storage import write_bytes
from course.tables import Student, as_csv

RERUN = "rerun"  # The key of a notice that belongs to no origin.


def _index_notebooks(files: list[File]) -> dict[str, File]:
    return {compute_digest(f.content): f for f in files if f.is_notebook and f.content}


def _explain_refusal(files: list[File]) -> Result:
    """Return the result for files that hold no notebook, or several."""
    paths = ", ".join(file.path for file in [f for f in files if f.is_notebook] or files)
    if not files:
        return Result("missing", ["no submission was found"])
    if _index_notebooks(files):
        return Result("duplicate", [f"different notebooks, so choose one with FILE=: {paths}"])
    return Result("unreadable", [f"no readable notebook of at most 50 MB in: {paths}"])


def _set_notice(history: History, key: str, notice: str) -> History:
    notices = {**history.notices, key: notice}
    return replace(history, notices={key: text for key, text in notices.items() if text})


def _choose_files(files: dict[Student, list[File]], request: Request) -> dict[Student, list[File]]:
    """Return the files of the students that the request names."""
    chosen = {request.student: files[request.student]} if request.student else files
    if request.file:
        chosen = {s: own for s, own in chosen.items() if request.file in (f.path for f in own)}
        if not chosen:
            raise CourseError(
                f"FILE={request.file} is not a file of {'that' if request.student else 'a'} "
                f"student in {request.source}. Give the path as files.csv lists it"
            )
    elif request.student and request.is_choice and not files[request.student]:
        raise CourseError(f"no file in {request.source} has {request.student.id} in its path")
    return chosen


@dataclass(frozen=True)
class Batch:
    """One problem set of one class. All that it writes goes in `grades_directory`."""

    record: MasterRecord
    release: ReleaseRecord
    roster: list[Student]
    grades_directory: Path
    limits: Limits

    @property
    def _store(self) -> ResultStore:
        return ResultStore(self.grades_directory)

    def _run_notebook(self, student: Student, content: bytes) -> Result:
        master = self.record.master
        inputs = f"{hash_master(master, self.release)} {compute_digest(content)} {self.limits}"
        seeds = self.release.seed(student), self.release.hidden(student)
        try:
            return replace(autograde(master, content, *seeds, self.limits), inputs=inputs)
        except CourseError:
            raise
        except Exception as error:  # whatever one submission provokes, the others are graded
            return Result("not graded", [f"the grader failed: {error!r}"])

    def _accept(self, history: History, request: Request, revision: int) -> History:
        """Return the history of a notebook that has just been taken from the request's source."""
        stays_pinned = history.is_pinned and history.origin == request.origin
        is_pinned = request.is_choice or stays_pinned
        return History(request.origin, is_pinned, revision, history.seen, history.seen)

    def _consider_files(
        self,
        student: Student,
        stored: Result,
        history: History,
        files: list[File],
        request: Request,
    ) -> tuple[Result, History]:
        """Grade a new submission, if there is one. Marks are replaced only by other marks."""
        notebooks = _index_notebooks(files)
        accepted = self._accept(history, request, self.record.revision)
        if stored.state != "graded":
            if not files and history.origin not in (None, request.origin):
                return stored, history
            if len(notebooks) != 1:
                return _explain_refusal(files), History(request.origin, False, seen=history.seen)
            return self._run_notebook(student, notebooks.popitem()[1].content), accepted

        graded = get_submission_digest(stored)
        if request.is_choice and notebooks.keys() == {graded}:
            return stored, self._accept(history, request, history.revision)
        candidates = find_candidates(graded, set(notebooks), history, request)
        reason = ""
        if candidates and len(notebooks) == 1 and may_replace(history, request):
            result = self._run_notebook(student, notebooks.popitem()[1].content)
            if result.state == "graded":
                return result, accepted
            reason = "; ".join(result.faults)
        elif candidates:
            paths = ", ".join(sorted(notebooks[digest].path for digest in candidates))
            reason = f"there is another notebook, so choose one with FILE=: {paths}"
        elif not notebooks and (request.origin == history.origin or (files and request.origin)):
            reason = _explain_refusal(files).faults[0]
        notice = reason and f"the earlier marks stand: {reason}"
        return stored, _set_notice(history, request.origin, notice)

    def _rerun(self, student: Student, stored: Result, history: History) -> tuple[Result, History]:
        """Run the stored copy of the graded notebook again."""
        content = self._store.load_submission(student.key, get_submission_digest(stored))
        if content is None:
            reason = "its file was not found. Give it with STUDENT= and SUBMISSIONS="
        elif (result := self._run_notebook(student, content)).state == "graded":
            return result, _set_notice(replace(history, revision=self.record.revision), RERUN, "")
        else:
            reason = "; ".join(result.faults)
        return stored, _set_notice(history, RERUN, f"the notebook was not run again: {reason}")

    def _grade_student(self, student: Student, files: list[File], request: Request) -> str:
        stored, history = self._store.load(student.key)
        notebooks = _index_notebooks(files)
        for file in notebooks.values():
            self._store.save_submission(student.key, file.content)
        if stored.state == "graded" and history.origin is None:
            contents = [file.content for file in notebooks.values()]
            if identified := identify_submission(self.record.master, stored, contents):
                stored = identified
                history = replace(history, origin=request.origin, is_pinned=False)
        history = replace(history, seen=sorted({*history.seen, *notebooks}))

        chosen = [file for file in files if request.file in (None, file.path)]
        result = stored
        if request.source:
            result, history = self._consider_files(student, stored, history, chosen, request)
        if result is stored and stored.state == "graded":
            is_outdated = history.revision != self.record.revision
            if request.again or is_outdated or needs_higher_limits(stored, self.limits):
                result, history = self._rerun(student, stored, history)
        self._store.save(student.key, result, history)
        origin = f" from {history.origin}" if history.origin and result.state == "graded" else ""
        notes = [result.state + origin, *result.faults, *history.notices.values()]
        return f"{student.id}: {'; '.join(notes)}"

    def collect_files(
        self, request: Request
    ) -> tuple[dict[Student, list[File]], list[tuple[str, str]]]:
        """Return the files to grade and the problem files. Bad input fails here, before a write."""
        load_entered_marks(self.record.master, self.grades_directory)
        if request.source is None:
            return _choose_files({student: [] for student in self.roster}, request), []
        files, problems = collect(request.source, self.roster, self.record.master.name)
        return _choose_files(files, request), problems

    def grade(
        self,
        request: Request,
        files: dict[Student, list[File]],
        problems: list[tuple[str, str]],
        job_count: int,
    ) -> None:
        """Grade the students in `files`, and write the reports for everyone."""
        pool = ThreadPoolExecutor(job_count)
        try:
            for line in pool.map(lambda s: self._grade_student(s, files[s], request), files):
                print(line, flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
        write_bytes(self.grades_directory / "files.csv", as_csv([("file", "problem"), *problems]))
        for path, problem in problems:
            print(f"{path!r}: {problem}")
        confirmed = request.student if request.confirm else None
        write_reports(self.record.master, self.roster, self.grades_directory, confirmed)
