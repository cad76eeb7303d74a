"""What to do about the columns of a file that `read_mdp` does not read."""

import re
import warnings
from itertools import chain

from avi_lib.models.csv_cells import FLAGS
from avi_lib.models.csv_rows import NAMES, Header, LineError

# These match titles in lower case, without spaces or punctuation.
COMMENT = re.compile(r".*(comment|note|remark|description).*|(unnamed\d*|index|id|row|line)?")
MODEL_TERM = re.compile(
    r"done|termin|^(is|episode)?end(s|ed)?$|absorb|final|finish|reward|cost|penalt|bonus|payoff"
    r"|prob|availab|allowed|legal|initial"
)
DISCOUNT = re.compile(r"gamma|γ|discount")
NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,/%\se+-]*")
ZERO = re.compile(r"|false|no|-?0([.,]0*)?")
FINAL_STATUSES = {"terminal", "terminated", "done", "absorbing"}


def list_unknown_columns(header: Header) -> list[int]:
    """Return the indices of the columns that are neither read nor evidently comments."""
    known = set(chain(*NAMES.values()))
    return [
        i for i, name in enumerate(header.names) if not (name in known or COMMENT.fullmatch(name))
    ]


def _is_model_data(name: str, values: set[str]) -> bool:
    """Return whether a column of these distinct cells, not all zero, looks like part of a model."""
    if DISCOUNT.search(name):
        return len(values - {""}) > 1
    is_flag = values <= {"", *FLAGS} and not values <= {"1", "1.0"}
    is_quantity = all(value in FLAGS or NUMBER.fullmatch(value) for value in values - {""})
    return is_flag or bool(values & FINAL_STATUSES or (MODEL_TERM.search(name) and is_quantity))


def check_unknown_columns(header: Header, samples: dict[int, set[str]]) -> None:
    """Refuse a column that looks like part of the model, and warn about any other that has data."""
    for i, cells in samples.items():
        title, values = header.titles[i], {cell.strip().lower() for cell in cells}
        if all(map(ZERO.fullmatch, values)):
            continue
        remedy = f"pass ignore_columns=[{title!r}]"
        if _is_model_data(header.names[i], values):
            raise LineError(
                header.line,
                f"the column {title!r} is unknown, and could change the model. If it marks the "
                "transitions that end the episode, call it 'terminated'. If it is part of the "
                f"reward, add it to that column. If it does not matter, {remedy}",
            )
        warnings.warn(f"the column {title!r} is not read. To confirm that, {remedy}", stacklevel=3)
