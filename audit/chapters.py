"""Running a chapter in a kernel of its own, and reading what it displayed."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

ROOT = Path(__file__).parents[1]
CHAPTERS = {path.stem: path for path in sorted(ROOT.glob("book/*/*.ipynb"))}
CELL_SECONDS = 300
SHOWN = "text/plain", "text/html", "image/png"

# As in the build, a warning fails its cell. Chapters run side by side, so each gets one thread.
ENVIRONMENT = {
    "PYTHONWARNINGS": "error::RuntimeWarning,error::UserWarning",
    "TQDM_DISABLE": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


class Execution(NamedTuple):
    """What a chapter did, up to its first failure."""

    outputs: list[Any]
    error: str = ""  # the name of the exception
    place: str = ""  # its cell, and the start of its message

    @property
    def verdicts(self) -> list[tuple[str, str, str]]:
        """The label, statement and outcome of each card. A case's name may hold a drawn number."""
        pages = "".join(output.get("text/html", "") for output in self.outputs)
        cards = (json.loads(unescape(x)) for x in re.findall(r'data-verdict="([^"]*)"', pages))
        return [(card["label"], card["statement"], card["outcome"]) for card in cards]

    @property
    def shown(self) -> list[str]:
        """Every figure and every text, to tell whether two runs drew the same numbers."""
        return [output.get(kind, "") for output in self.outputs for kind in SHOWN]


def execute(chapter: Path, **environment: str) -> Execution:
    """Run the notebook with these variables added to the environment."""
    notebook, error, place = nbformat.read(chapter, 4), "", ""
    client = NotebookClient(notebook, timeout=CELL_SECONDS, kernel_name="python3")
    client.km = client.create_kernel_manager()
    client.km.transport = "ipc"  # kernels that start together can pick the same TCP port
    try:
        with TemporaryDirectory() as sockets:
            client.km.ip = f"{sockets}/kernel"
            client.execute(cwd=chapter.parent, env=os.environ | ENVIRONMENT | environment)
    except CellExecutionError as failure:
        cell = max(i for i, cell in enumerate(notebook.cells) if cell.get("outputs"))
        error, place = failure.ename, f"cell {cell}: {' '.join(failure.evalue.split())[:160]}"
    except (CellTimeoutError, DeadKernelError) as failure:
        error = type(failure).__name__
    outputs = [out for cell in notebook.cells for out in cell.get("outputs", [])]
    return Execution([o.get("data", {"text/plain": o.get("text")}) for o in outputs], error, place)


def side_by_side[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], n: int
) -> Iterator[Result]:
    """The results in order, with `n` jobs at a time."""
    with ThreadPoolExecutor(n) as pool:
        yield from pool.map(work, jobs)
