"""Where the transition table stands in a CSV file: its header, its columns and its rows."""

import csv
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, product
from operator import itemgetter
from typing import NamedTuple, TextIO
from unicodedata import normalize

# The names of each column, in lower case, without spaces or punctuation.
NAMES = {
    "state": ("state", "idstatefrom", "fromstate", "statefrom", "currentstate"),
    "action": ("action", "idaction"),
    "next_state": ("nextstate", "idstateto", "tostate", "stateto"),
    "probability": ("probability", "prob"),
    "reward": ("reward", "cost"),
    "terminated": ("terminated", "isterminated", "done", "isdone", "terminal", "isterminal"),
}
REQUIRED = tuple(NAMES)[:5]
DELIMITERS = ",;\t|"
SAMPLE_SIZE = 16
HEADER_LINES = 100  # the header must be among this many lines


class LineError(ValueError):
    """A fault on one line of a file."""

    def __init__(self, line: int, cause: object) -> None:
        super().__init__(line, str(cause))  # pickle calls the class with these arguments

    def __str__(self) -> str:
        return "line {}: {}".format(*self.args)


class Header(NamedTuple):
    line: int  # its last, if a cell holds a line break
    delimiter: str
    names: list[str]  # of every cell, spelt as in NAMES
    titles: list[str]  # of every cell, as in the file

    def places(self, column: str) -> list[int]:
        return [i for i, name in enumerate(self.names) if name in NAMES[column]]

    @property
    def missing(self) -> list[str]:
        return [column for column in REQUIRED if not self.places(column)]


def text_lines(file: TextIO) -> Iterator[str]:
    """The lines, with each accented letter in one of the forms that look alike."""
    done = 0
    try:
        for done, text in enumerate(file, 1):  # noqa: B007
            yield normalize("NFC", text)
    except UnicodeDecodeError as cause:
        raise LineError(
            done + 1 + cause.object.count(b"\n", 0, cause.start),
            f"this is not {cause.encoding} text. Save the file as CSV in UTF-8, "
            "or pass its encoding, such as encoding='cp1252' or encoding='utf-16'",
        ) from None


def simplify_title(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def refuse_workbook(signature: bytes) -> None:
    """Raise if a file that starts with these bytes is a ZIP archive or a compound file."""
    if signature.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError(
            "the file is an Excel or OpenDocument workbook, or another archive, and not CSV text. "
            "Open it and save the sheet as CSV UTF-8"
        )


def _candidates(head: list[str]) -> Iterator[Header]:
    for i, delimiter in product(range(len(head)), DELIMITERS):
        reader = csv.reader(head[i:], delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):  # then this is no header
            titles = [cell.strip() for cell in next(reader)]
            yield Header(i + reader.line_num, delimiter, list(map(simplify_title, titles)), titles)


def find_header(lines: Iterator[str], ignored: Container[str]) -> tuple[Header, Iterator[str]]:
    """The first row that names every column, which shows the delimiter too, and the lines after.

    The columns whose names are `ignored` are renamed as comments.
    """
    head, nearest = list(islice(lines, HEADER_LINES)), Header(1, ",", [], [])
    for header in _candidates(head):
        header.names[:] = ["comment" if name in ignored else name for name in header.names]
        if not header.missing:
            return _unambiguous(header), chain(head[header.line :], lines)
        nearest = min(nearest, header, key=lambda each: len(each.missing))
    needs = f"the columns {', '.join(REQUIRED)}, separated by commas, semicolons, tabs or bars"
    if len(nearest.missing) == len(REQUIRED):
        raise ValueError(f"no header in the first {HEADER_LINES} lines; one must name {needs}")
    raise LineError(
        nearest.line, f"the header lacks {' and '.join(nearest.missing)}; it must name {needs}"
    )


def _unambiguous(header: Header) -> Header:
    for column in NAMES:
        if len(places := header.places(column)) > 1:
            first, second = (f"{i + 1} ({header.names[i]})" for i in places[:2])
            cause = f"columns {first} and {second} both give the {column}; rename or remove one"
            raise LineError(header.line, cause)
    if {"terminal", "isterminal"} & set(header.names):
        raise LineError(
            header.line,
            "the column 'terminal' could describe the state or the next state. If it marks moves "
            "that end the episode, call it 'terminated'; otherwise remove it and pass terminal=",
        )
    return header


def records(
    lines: Iterable[str], header: Header, samples: dict[int, set[str]]
) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The line on which each row starts, and its cells in the order of NAMES.

    It adds the first distinct cells of some other columns to `samples`, by column index.
    """
    places = [i for column in NAMES for i in header.places(column)]
    pick, needed = itemgetter(*places), max(places) + 1
    # A stray delimiter pushes the last cell out of its row. An ignored column could hide that,
    # so if one comes last, rows must be exactly as long as the header.
    exact = any(header.names[needed:])
    width = len(header.names) if exact else needed
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                if len(cells) != width and (
                    exact or len(cells) < width or "".join(cells[width:]).strip()
                ):
                    raise LineError(line, _misfit(cells, width))
                for i, sample in samples.items():
                    if len(sample) < SAMPLE_SIZE:
                        sample.add(cells[i])
                yield line, pick(cells)
            line = header.line + reader.line_num + 1
    except csv.Error as cause:
        raise LineError(line, f"{cause}; is a quotation mark unmatched?") from None


def _misfit(cells: list[str], width: int) -> str:
    hint = "; a cell that holds the delimiter needs quotation marks" * (len(cells) > width)
    return f"the header names {width} columns, but the row {cells!r:.80} has {len(cells)}{hint}"
