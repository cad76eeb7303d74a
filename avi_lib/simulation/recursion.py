"""Recursion (7) of the paper, written once:

    J[n + 1] = J[n] + a(n) (T J[n] - J[n] + error[n] + noise[n + 1]),

with an optional projection after the step, which makes it the projective scheme (8).

The loop works on a *tile* of paths, with the path on the last axis so that kernels vectorise.
Each of its four *parts* has a method ``evaluate(tape, k, out)``. If all four are NamedTuples,
numba compiles the loop together with those methods. Otherwise the same source runs as Python.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numba
from numba.extending import overload

from avi_lib.arrays import Floats, Ints, Mask
from avi_lib.compiled import kernel


class Tape(NamedTuple):
    """One block of steps on one tile. The four histories are indexed [step, state, path]."""

    first: int  # the number n of the block's first step
    size: Floats  # a(n) as the user gave it: by step, or by step and state
    a: Floats  # the same, always by step and state
    t: Floats
    J: Floats  # one step longer than the others
    TJ: Floats
    error: Floats
    noise: Floats
    terminal: Ints  # the states that stay at 0


class Part(Protocol):
    """The operator, the error, the noise or the projection."""

    def evaluate(self, tape: Tape, k: int, out: Floats) -> None:
        """Write this part's value at step k of the block to out[state, path]."""


def evaluate(part: Part, tape: Tape, k: int, out: Floats) -> None:
    part.evaluate(tape, k, out)


# Compiled code picks the method by the part's type.
overload(evaluate, strict=False, jit_options={"forceinline": True, "_nrt": False})(
    lambda part, tape, k, out: part.instance_class.evaluate
)


@kernel(inline=True, allocates=False)
def _update(tape: Tape, k: int, width: int) -> None:
    J, TJ, error, noise = tape.J, tape.TJ, tape.error, tape.noise
    for s in tape.terminal:
        for i in range(width):
            error[k, s, i] = noise[k, s, i] = 0
    for s in range(J.shape[1]):
        a = tape.a[k, s]
        for i in range(width):
            drift = TJ[k, s, i] - J[k, s, i] + error[k, s, i]
            J[k + 1, s, i] = J[k, s, i] + a * (drift + noise[k, s, i])


@kernel(inline=True, allocates=False)
def update(tape: Tape, k: int) -> None:
    if tape.J.shape[2] == 1:  # the compiler then drops the loops over paths
        _update(tape, k, 1)
    else:
        _update(tape, k, tape.J.shape[2])


def advance(
    operator: Part, error: Part, noise: Part, projection: Part, tape: Tape, halt: Mask
) -> None:
    """Fill the tape, unless another thread sets `halt`."""
    for k in range(len(tape.a)):
        if halt[0]:
            return
        evaluate(operator, tape, k, tape.TJ[k])
        evaluate(noise, tape, k, tape.noise[k])  # first, since a fit may see the sampled values
        evaluate(error, tape, k, tape.error[k])
        update(tape, k)
        evaluate(projection, tape, k, tape.J[k + 1])


Loop = Callable[[Part, Part, Part, Part, Tape, Mask], None]

advance_built_in: Loop = kernel(allocates=False)(advance)
# A disk cache must not mention a user's function, which the next process will not have.
advance_uncached: Loop = numba.njit(nogil=True, error_model="numpy")(advance)
