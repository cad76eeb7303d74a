"""The two tables that an instructor writes: the roster and the marks."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from course.errors import CourseError

SUMMARY = re.compile(r"(?i)((grand |sub)?totals?|sum|count|average|mean)( students)?:?( \d+)?")


class Student(NamedTuple):
    id: str
    name: str

    @property
    def key(self) -> str:
        return key(self.id)


class Mark(NamedTuple):
    value: float | None
    comment: str


def key(identifier: str) -> str:
    """An id without what spreadsheets and websites change: its case and its leading zeros."""
    return str(int(identifier)) if identifier.isdecimal() else identifier.lower()


class Row(NamedTuple):
    """A row below the header.

    Attributes:
        location: The file and the line, for messages.
        fields: The text by column name, with "" for a column that the row lacks.
        cells: The column names and texts that the row has, in order.
        delimiter: The file's delimiter.
    """

    location: str
    fields: dict[str, str]
    cells: list[tuple[str, str]]
    delimiter: str


def _is_data(row: list[str], header: list[str], required: set[str]) -> bool:
    """Whether a row above the header is data, as after a sort, and not a title."""
    fields = dict(zip(header, row, strict=False))
    if sum(map(bool, row)) < 2 or not all(map(fields.get, required)):
        return False
    return bool(re.fullmatch(r"\S*\d\S*" if required == {"id"} else r"\S+", fields["id"]))


def _read_rows(path: Path, required: set[str], optional: set[str]) -> list[Row]:
    """Return the rows below the header, which also tells the delimiter, without its repeats."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise CourseError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'") from error
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        lines = [
            (reader.line_num, [field.strip().lstrip("\ufeff") for field in row]) for row in reader
        ]
        headers = ([field.lower() for field in row] for _, row in lines)
        if found := next(((k, h) for k, h in enumerate(headers) if required <= set(h)), None):
            break
    else:
        names = ", ".join(sorted(required))
        raise CourseError(f"{path} must be CSV UTF-8, with a header row that names: {names}")
    start, header = found
    for name in required | optional:
        if header.count(name) > 1:
            raise CourseError(f"{path} has two columns called {name!r}. Rename one")
    for line, row in lines[:start]:
        if _is_data(row, header, required):
            raise CourseError(f"{path}, line {line} is above the header row. Move the header up")
    rows, last = [], lines[start][0]
    for line, row in lines[start + 1 :]:
        location, last = f"{path}, line {last + 1}", line
        if any(row[len(header) :]):
            raise CourseError(f"{location} has more fields than the header. Quote any with a comma")
        if any(field.count(delimiter) >= len(header) - 1 for field in row if "\n" in field):
            raise CourseError(f"{location} has a quotation mark that swallows the rows below it")
        titles = [field.lower() for field in row]
        is_header = titles[header.index("id") :][:1] == ["id"] or {*titles} <= {*header}
        if is_header and required <= set(titles):
            if any(
                title in header and title != header[k] for k, title in enumerate(titles) if title
            ):
                raise CourseError(f"{location} is a header with another order of columns. Use one")
        elif any(row):
            cells = list(zip(header, row, strict=False))
            fields = dict.fromkeys(required | optional, "") | dict(cells)
            rows.append(Row(location, fields, cells, delimiter))
    return rows


def _is_summary(student: Student) -> bool:
    """Whether the row is a total, such as "Total,30", and not a student whose id is "sum"."""
    if SUMMARY.fullmatch(student.id):
        return not student.name or student.name[0].isdigit()
    return bool(SUMMARY.fullmatch(student.name) and re.fullmatch(r"\d{0,3}", student.id))


def read_roster(path: Path) -> list[Student]:
    """The students, from the columns ``id`` and, if there is one, ``name``."""
    if not path.is_file():
        raise CourseError(f"there is no roster at {path}. Write a CSV with the columns id, name")
    students: dict[str, Student] = {}
    for location, row, _, _ in _read_rows(path, {"id"}, {"name"}):
        student = Student(row["id"], " ".join(row["name"].split()))
        if _is_summary(student):
            print(f"{location} is a summary row, and is not read as a student.")
            continue
        if not re.fullmatch(r"(?a)[^\W_][\w.@-]{0,99}", student.id):
            raise CourseError(
                f"{location}: the id {student.id!r} must be letters, digits and . _ @ -"
            )
        if re.fullmatch(r"\d+\.\d+", student.id):
            raise CourseError(f"{location}: the id {student.id!r} is a decimal. Format ids as text")
        if students.setdefault(student.key, student) is not student:
            raise CourseError(f"{location}: the id {student.id!r} is used twice")
    if not students:
        raise CourseError(f"{path} lists no students")
    return list(students.values())


def _number(text: str, location: str) -> float | None:
    """A comma may be the decimal mark. Three decimals could be thousands, so they are refused."""
    plain = text.replace("−", "-").replace(",", ".")
    if plain and not re.fullmatch(r"[+-]?(\d+|\d*\.\d\d?)", plain):
        raise CourseError(
            f"{location}: the mark {text!r} must be a number with at most two decimals"
        )
    return float(plain) if plain else None


def _check_alignment(row: Row, allowed_out_of: set[float]) -> None:
    """Refuse a row in which a missing or an extra delimiter may have moved the mark."""
    columns = [name for name, _ in row.cells]
    mark, out_of = row.fields["mark"], row.fields["out_of"]
    if "mark" not in columns:
        raise CourseError(f"{row.location} ends before the mark column. Add the missing fields")
    if mark and not (row.fields["id"] and row.fields["item"]):
        raise CourseError(f"{row.location}: the mark needs an id and an item. Delete any total row")
    if out_of and _number(out_of, row.location) not in allowed_out_of:
        raise CourseError(
            f"{row.location}: {row.fields['item']!r} is not out of {out_of}. Put the mark in the "
            "mark column, and correct out_of or leave it empty"
        )
    column, text = (*row.cells, ("", ""))[columns.index("mark") + 1]
    is_split = row.delimiter == "," and column != "out_of" and re.fullmatch(r"[+−-]?\d+", mark)
    if is_split and column not in ("id", "item") and re.match(r"\d+($|\s)", text):
        raise CourseError(
            f"{row.location}: '{mark},{text}' may be one mark with a decimal comma. Write the mark "
            f"with a point, or begin the {column} with a word"
        )
    if not mark and re.fullmatch(r"[+−-]?\d*[.,]?\d+", row.fields["comment"]):
        raise CourseError(f"{row.location}: the comment is a number. Move it to the mark column")


def read_marks(
    path: Path, points: Mapping[str, float], earlier_points: Sequence[Mapping[str, float]] = ()
) -> dict[str, dict[str, Mark]]:
    """The marks and comments that have been entered, by student's key and by item.

    The `out_of` column must agree with `points` or with one of `earlier_points`.
    """
    marks: dict[str, dict[str, Mark]] = {}
    rows = _read_rows(path, {"id", "item", "mark"}, {"comment", "out_of"}) if path.exists() else []
    for parsed in rows:
        location, row = parsed.location, parsed.fields
        item = {name.lower(): name for name in points}.get(row["item"].lower(), row["item"].lower())
        _check_alignment(parsed, {each[item] for each in (points, *earlier_points) if item in each})
        mark = Mark(_number(row["mark"], location), row["comment"])
        if mark == (None, ""):
            continue
        if not row["id"]:
            raise CourseError(f"{location}: the comment has no id. Fill it in on every row")
        if item != "adjustment" and item not in points:
            raise CourseError(
                f"{location}: {item!r} must be one of adjustment, {', '.join(points)}"
            )
        if item in points and not 0 <= (mark.value or 0) <= points[item]:
            raise CourseError(
                f"{location}: the mark {row['mark']} is outside 0 to {points[item]:g}"
            )
        if marks.setdefault(key(row["id"]), {}).setdefault(item, mark) is not mark:
            raise CourseError(f"{location}: {row['id']} has a second mark for {item}. Keep one")
    return marks


def as_csv(rows: Iterable[Iterable[str | float | None]]) -> bytes:
    """A table that a spreadsheet opens as UTF-8, and in which it finds no formula."""

    def field(value: str | float | None) -> str:
        if isinstance(value, str):
            return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
        return "" if value is None else f"{round(value, 6):g}"

    text = io.StringIO()
    csv.writer(text).writerows([field(value) for value in row] for row in rows)
    return text.getvalue().encode("utf-8-sig", errors="replace")
