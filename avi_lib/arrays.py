"""Array types, and the conversion of users' arguments with errors that name them."""

import math
from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Index = int | np.uint64  # compiled code need not test an unsigned one for being negative

ROUNDOFF = 2.0**-53  # the largest relative error of one floating-point operation
MAX_ENTRIES = 250_000_000  # of one array that an argument asks for: 2 GB
CACHE_LINES = 128  # bytes: processors fetch their lines in pairs


def frozen[AnyArray: NDArray[Any]](array: AnyArray) -> AnyArray:
    """The same array, made read-only."""
    array.setflags(write=False)
    return array


def aligned_zeros(*shape: int, dtype: DTypeLike = float) -> NDArray[Any]:
    """Zeros on cache lines of their own.

    Vector instructions read those fastest, and a thread that writes to them slows no other.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    padded = np.zeros(size + 2 * CACHE_LINES, np.uint8)
    return padded[-padded.ctypes.data % CACHE_LINES :][:size].view(dtype).reshape(shape)


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """A copy in `aligned_zeros`."""
    copy = aligned_zeros(*array.shape, dtype=array.dtype)
    copy[:] = array
    return copy


def real_array(value: ArrayLike, name: str) -> Floats:
    """A float copy of `value`, so that later changes to either leave the other alone."""
    try:
        if value is None or isinstance(value, str) or np.iscomplexobj(value):
            raise TypeError(f"got {value!r}")
        return np.array(value, dtype=float, order="C")
    except (TypeError, ValueError) as cause:
        raise TypeError(f"{name} must be a number or an array of real numbers: {cause}") from None


def finite_array(value: ArrayLike, name: str) -> Floats:
    """A float copy of `value`, which must hold no NaN and no infinity."""
    array = real_array(value, name)
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name}{index or ''} is {array[tuple(index)]}; it must be finite")
    return array


def to_dense(value: Any) -> Any:
    """Return a SciPy sparse matrix as an array, and anything else unchanged."""
    if not hasattr(value, "toarray"):
        return value
    require_entries(math.prod(value.shape), f"a sparse matrix of shape {value.shape}, made dense,")
    return value.toarray()


def require_entries(entry_count: float, description: str) -> None:
    """Raise ValueError if an array of this size would exceed MAX_ENTRIES."""
    if entry_count > MAX_ENTRIES:
        raise ValueError(
            f"{description} needs {entry_count:.3g} numbers; the limit is {MAX_ENTRIES:.3g}"
        )


def per_state(value: ArrayLike, n_states: int, name: str) -> Floats:
    """A finite vector with one entry a state. A single number is repeated."""
    array = finite_array(value, name)
    if array.shape not in ((), (n_states,)):
        raise ValueError(
            f"{name} has shape {array.shape}; it must be one number, "
            f"or one for each of the {n_states} states"
        )
    return np.full(n_states, array)


def number(value: float, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """One finite number in [low, high]."""
    if type(value) is float and low <= value <= high and math.isfinite(value):
        return value
    array = finite_array(value, name)
    if array.ndim:
        raise TypeError(f"{name} must be a single number, not an array of shape {array.shape}")
    if not low <= array <= high:
        raise ValueError(f"{name} is {value}; it must lie in [{low:g}, {high:g}]")
    return float(array)


def positive(value: float, name: str) -> float:
    """One finite number above zero."""
    if number(value, name) <= 0:
        raise ValueError(f"{name} is {value}; it must be positive")
    return float(value)


def count(value: float, name: str, low: int = 1, high: float = math.inf) -> int:
    """A whole number from `low` to `high`. A float such as 1e5 will do."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole:
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < low:
        raise ValueError(f"{name} is {value}; it must be at least {low}")
    if value > high:
        raise ValueError(f"{name} is {value:,}; the limit is {int(high):,}")
    return int(value)


def instance[Kind](value: Any, kind: type[Kind], name: str) -> Kind:
    """A value of this class."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be of the class {kind.__name__}, not {type(value).__name__}")
    return value


def flag(value: Any, name: str) -> bool:
    """True or False, and nothing that merely acts like them."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(value: Any, options: Collection[str], name: str) -> str:
    """One of some names."""
    if not (isinstance(value, str) and value in options):
        raise ValueError(f"{name} is {value!r}; it must be one of {list(options)}")
    return value
