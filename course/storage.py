"""Atomic writes to the class directory, and the version of its format."""

import json
from pathlib import Path
from typing import Any

from nbformat import from_dict

from course.errors import CourseError

FORMAT_VERSION = 2


def write_bytes(path: Path, content: bytes) -> None:
    """Replace the file atomically, so that an interruption leaves the old one intact."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    draft.write_bytes(content)
    draft.replace(path)


def write_json(path: Path, value: object) -> None:
    write_bytes(path, json.dumps(value).encode())


def read_json(path: Path) -> Any:
    """Return the file's value, with attribute access to the keys of its objects."""
    try:
        return from_dict(json.loads(path.read_bytes()))
    except ValueError as error:
        raise CourseError(f"{path} is corrupt. Restore it from a backup") from error


def check_format(class_directory: Path) -> None:
    """Refuse a directory in a later format. A directory with no format.json is in version 1."""
    path = class_directory / "format.json"
    version = read_json(path).get("version") if path.exists() else 1
    if version not in range(1, FORMAT_VERSION + 1):
        raise CourseError(
            f"{class_directory} is in format version {version}, and this release reads versions "
            f"up to {FORMAT_VERSION}. Update your copy of the book"
        )


def write_format(class_directory: Path) -> None:
    write_json(class_directory / "format.json", {"version": FORMAT_VERSION})
