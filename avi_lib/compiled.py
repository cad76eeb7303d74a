"""How the library's kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

CORES = int(numba.config.NUMBA_NUM_THREADS)  # that this process may use


def _hash_sources() -> str:
    """Hash every module of the library: a kernel may inline code or constants from any of them."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


_SOURCE_HASH = _hash_sources()


def kernel(
    *, reorder: bool = False, inline: bool = False, allocates: bool = True
) -> Callable[[Function], Function]:
    """Compile a function with numba, without the GIL, and cache it on disk.

    `reorder` lets the compiler regroup sums and fuse multiplications with additions.
    NaN and infinity keep their meaning either way. A kernel that `allocates` no array can skip
    reference counting, which otherwise takes most of the time on small models.
    """

    def compile_(function: Function) -> Function:
        # numba notices edits to a function's own file only, and would serve a stale caller of a
        # kernel edited elsewhere. It names cache files after __qualname__, so the hash goes there.
        function.__qualname__ += f"_{_SOURCE_HASH}"
        compiled = numba.njit(
            nogil=True,
            error_model="numpy",
            fastmath={"reassoc", "contract"} if reorder else False,
            forceinline=inline,
            _nrt=allocates,
        )(function)
        with suppress(RuntimeError):  # neither the package nor the user's cache can be written to
            compiled.enable_caching()
        return cast(Function, compiled)

    return compile_
