"""Find each student's notebook in whatever a course website exported."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from course.errors import CourseError
from course.tables import Student

MOST_BYTES = 50 << 20


class File(NamedTuple):
    """A submitted file. It has no content if it is too large or could not be read."""

    path: str
    content: bytes

    @property
    def is_notebook(self) -> bool:
        renamed = self.content[:20].lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{")
        return self.path.lower().endswith(".ipynb") or (renamed and b'"nbformat"' in self.content)


def _is_litter(path: str) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in PurePosixPath(path).parts)


def _read(path: str, opener: Callable[[], IO[bytes]], depth: int) -> Iterator[File]:
    """The file or, if a student zipped their work, the files inside it."""
    try:
        with opener() as stream:
            content = stream.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            content = b""
        if depth and path.lower().endswith(".zip"):
            yield from _members(io.BytesIO(content), f"{path}/", depth - 1)
            return
    except OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error:
        content = b""
    file = File(path, content)
    yield file if file.is_notebook else File(path, b"")


def _members(source: Path | IO[bytes], prefix: str, depth: int) -> Iterator[File]:
    """Nothing is extracted, so a name in the archive cannot choose where to write."""
    with zipfile.ZipFile(source) as archive:
        for member in archive.infolist():
            name = member.filename.replace("\\", "/")
            if not name.endswith("/") and not _is_litter(name):
                yield from _read(prefix + name, partial(archive.open, member), depth)


def read_files(source: Path) -> list[File]:
    """Every file in a folder or a zip."""
    if source.is_dir():
        paths = {path.relative_to(source).as_posix(): path for path in sorted(source.rglob("*"))}
        return [
            file
            for name, path in paths.items()
            if path.is_file() and not path.is_symlink() and not _is_litter(name)
            for file in _read(name, partial(io.FileIO, path), 1)
        ]
    try:
        return list(_members(source, "", 1))
    except (OSError, zipfile.BadZipFile) as error:
        raise CourseError(f"the submissions at {source} must be a folder or a zip") from error


def owners(path: str, roster: list[Student], set_name: str) -> list[Student]:
    """The students whose id is a whole word of the path, and not part of a longer id there."""
    # The set's name, the extension and a copy's number, as in "work (2)", name nobody.
    text = re.sub(rf"{re.escape(set_name.lower())}(-\d\b)?|\(\d\)|\.ipynb", "/", path.lower())
    spans = [
        (match.span(), student)
        for student in roster
        for zeros in ["0*" if student.id.isdecimal() else ""]
        for match in re.finditer(rf"(?<![^\W_]){zeros}{re.escape(student.key)}(?![^\W_])", text)
    ]
    whole = (
        student
        for (start, end), student in spans
        if not any(a <= start and end <= b and b - a > end - start for (a, b), _ in spans)
    )
    return list(dict.fromkeys(whole))


def collect(
    source: Path, roster: list[Student], set_name: str
) -> tuple[dict[Student, list[File]], list[tuple[str, str]]]:
    """Each student's files, and the path of each file that needs attention, with the reason."""
    files: dict[Student, list[File]] = {student: [] for student in roster}
    problems = []
    for file in read_files(source):
        named = owners(file.path, roster, set_name)
        if len(named) == 1:
            files[named[0]].append(file)
        else:
            ids = " and ".join(student.id for student in named) or "no id in the roster"
            problems.append((file.path, f"unmatched: names {ids}"))
    for student, own in files.items():
        notebooks = [file for file in own if file.is_notebook]
        if len(notebooks) > 1:
            problems += [(file.path, f"duplicate: from {student.id}") for file in notebooks]
    return files, problems
