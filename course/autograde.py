"""Run one submission, and go on past each cell that hangs or kills its kernel."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import Literal

from course.assemble import Unreadable, assemble, find_loose_text
from course.kernel import KernelLost, Limits, error_in, kernel
from course.masters import Cell, Master, is_given, is_test, label
from course.shadowing import alias_builtins, extract_imports, find_bound_names

Runner = Callable[[Cell], None]
State = Literal["graded", "missing", "duplicate", "unreadable", "not graded"]


@dataclass
class Result:
    """What became of one submission.

    Attributes:
        state: Whether it was graded, or why not.
        faults: What an instructor should look at.
        marks: By test. A proof appears only if it is blank, with no marks.
        messages: Why each failed test failed.
        cells: The cells that were run, with their outputs.
        inputs: The hashes of the master and of the submission, and the limits.
    """

    state: State
    faults: list[str] = field(default_factory=list)
    marks: dict[str, float] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    cells: list[Cell] = field(default_factory=list)
    inputs: str = ""


def _name(cell: Cell) -> str:
    return label(cell) or f"the student's code at {cell.metadata.part}"


def _protect_names(run: Runner, master_globals: set[str]) -> Runner:
    """Wrap `run`, so that the master's cells see the real builtins."""

    def run_protected(cell: Cell) -> None:
        source = cell.source
        try:
            cell.source = alias_builtins(source, master_globals) if label(cell) else source
            run(cell)
        finally:
            cell.source = source

    return run_protected


def _list_preamble(above: list[Cell]) -> list[Cell]:
    """Return copies of the given cells, and of the import statements of the display cells."""
    locked = (c for c in above if label(c) and c.cell_type == "code" and not is_test(c))
    preamble = list(map(copy.deepcopy, locked))
    for cell in preamble:
        cell.source = cell.source if is_given(cell) else extract_imports(cell.source)
    return [cell for cell in preamble if cell.source]


def _attempt(run: Runner, cell: Cell, above: list[Cell]) -> str:
    """Run a cell, and return its error. A test first gets its instance and its imports back."""
    for given in _list_preamble(above) if is_test(cell) else []:
        run(given)
        if error := error_in(given):
            return f"SetupError in {label(given)}: {error}"
    run(cell)
    return error_in(cell)


def _execute(
    cells: list[Cell], master_globals: set[str], limits: Limits
) -> tuple[dict[int, str], list[str]]:
    """The error of each code cell, by position, and the faults among them."""
    code = [k for k, cell in enumerate(cells) if cell.cell_type == "code"]
    errors: dict[int, str] = {}
    lost: dict[int, str] = {}
    deadline = monotonic() + limits.overall
    while len(errors) < len(code) and monotonic() < deadline:
        with kernel(limits, deadline) as run:
            for k in code:  # a new kernel needs the answers again, but not the finished tests
                if k in lost or (k in errors and is_test(cells[k])):
                    continue
                try:
                    errors[k] = _attempt(_protect_names(run, master_globals), cells[k], cells[:k])
                except KernelLost as how:
                    errors[k] = lost[k] = str(how)
                    break
    faults = []
    for k in code:
        kind = errors.get(k, "").partition(":")[0]
        if k not in errors:
            errors[k] = "not run"
            faults += ["the submission as a whole ran out of time"]
        elif k in lost:
            faults += [f"{_name(cells[k])} {lost[k]}"]
        elif kind.endswith("MemoryError"):
            faults += [f"{_name(cells[k])} ran out of memory"]
        elif kind.startswith("SetupError") or (kind and is_given(cells[k])):
            faults += [f"the instance could not be set up at {label(cells[k])}"]
    return errors, list(dict.fromkeys(faults))


def autograde(master: Master, content: bytes, seed: int, hidden: int, limits: Limits) -> Result:
    """Grade the bytes of a notebook on the instances that the two seeds give."""
    try:
        cells, faults = assemble(master, content, seed, hidden)
    except Unreadable as why:
        return Result("unreadable", [str(why)])
    sources = (cell.source for cell in master.notebook.cells if cell.cell_type == "code")
    master_globals = {name for source in sources for name in find_bound_names(source)}
    errors, more = _execute(cells, master_globals, limits)
    tests = {label(cells[k]): error for k, error in errors.items() if is_test(cells[k])}
    marks = {name: 0.0 if error else master.points[name] for name, error in tests.items()}
    attempted = {cell.metadata.get("part") for cell in cells}
    attempted |= {name for name in master.proofs if f"{name} was deleted" in faults}
    attempted |= {name for name in master.proofs if find_loose_text(cells, name)}
    marks |= {name: 0.0 for name in master.proofs if name not in attempted}
    messages = {name: error for name, error in tests.items() if error}
    return Result("graded", faults + more, marks, messages, cells)
