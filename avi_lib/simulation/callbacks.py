"""A user's functions as parts of the loop in `recursion`."""

import copy
import inspect
import math
from annotationlib import Format
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.random import Generator

from avi_lib.arrays import Floats, Ints, frozen, real_array
from avi_lib.simulation.recursion import Tape

Function = Callable[..., Any]
FLOAT = np.dtype(float)


class Step(NamedTuple):
    """What a function ``f(J, step)`` is told about the current step.

    Attributes:
        n: The number of the step, from 0.
        t: The ODE time: the sum of the earlier step sizes.
        size: The step size a(n).
        TJ: The exact operator applied to J. The operator itself gets None.
        rng: The generator to draw from, so that ``seed`` fixes the run.
    """

    n: int
    t: float
    size: Any
    TJ: Any
    rng: Generator


class CallbackError(RuntimeError):
    """A user's function raised an exception, which is this one's ``__cause__``."""


def takes_step(function: Function) -> bool:
    """Whether to call ``function(J, step)`` and not ``function(J)``."""
    try:
        # An annotation may name a type that exists only for the type checker.
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    except ValueError:  # a function written in C
        return False
    return any(
        p.kind <= p.POSITIONAL_OR_KEYWORD and (p.default is p.empty or p.name == "step")
        for p in list(signature.parameters.values())[1:2]
    )


def _shapes(role: str, shape: tuple[int, ...]) -> set[tuple[int, ...]]:
    """What a function may return. One number from an operator is more likely a slip."""
    spreads = role in ("error", "noise")
    column = (shape[0], *[1] * (len(shape) - 1))
    return {shape, column, ()} if spreads or np.prod(shape) == 1 else {shape}


class PythonPart:
    """A plain function, called for each path that is still finite, or once for the whole tile."""

    def __init__(
        self,
        function: Function,
        role: str,
        n_states: int,
        paths: range,
        rng: Generator,
        vectorized: bool,
        is_sampled: bool,
    ) -> None:
        self.fits_samples = is_sampled and role == "approximation"
        self.role, self.paths, self.rng, self.vectorized = role, paths, rng, vectorized
        self.with_step = takes_step(function)
        self.functions = [copy.deepcopy(function) for _ in (paths[:1] if vectorized else paths)]
        self.shape = (n_states, len(paths)) if vectorized else (n_states,)
        self.shapes = _shapes(role, self.shape)
        self.weights = np.full(n_states, 0.5 / n_states)  # the weighted sum is finite if x is

    def evaluate(self, tape: Tape, k: int, out: Floats) -> None:
        role, view = self.role, self._view
        given = out if role == "projection" else (tape.TJ if role == "approximation" else tape.J)[k]
        if self.fits_samples:
            given = given + tape.noise[k]
        inputs, target, n = view(given, copy=True), view(out, copy=False), tape.first + k
        sums = [0] if self.vectorized else inputs.dot(self.weights).tolist()
        if self.with_step:
            exact = [None] * len(sums) if role == "operator" else view(tape.TJ[k], copy=True)
            t, size = tape.t[k], tape.size[k]
            size = size[:, None] if self.vectorized and size.ndim else size
        for i, function in enumerate(self.functions):
            if not math.isfinite(sums[i]):
                target[i] = np.nan
                continue
            try:
                if self.with_step:
                    value = function(inputs[i], Step(n, t, size, exact[i], self.rng))
                else:
                    value = function(inputs[i])
            except Exception as cause:
                raise CallbackError(f"{self._place(n, i)} raised {cause!r}") from cause
            if type(value) is not np.ndarray or value.dtype != FLOAT or value.shape != self.shape:
                value = self._checked(value, self._place(n, i))
            target[i] = value
        if self.role == "approximation":
            out -= given
        elif self.role == "projection":
            out[tape.terminal] = 0

    def _view(self, x: Floats, copy: bool) -> Floats:
        """x[state, path] with one entry for each call. A copy is read-only."""
        calls = x[None] if self.vectorized else x.T
        return frozen(calls.copy()) if copy else calls

    def _place(self, n: int, i: int) -> str:
        first, last = self.paths[0], self.paths[-1]
        paths = f"paths {first} to {last}" if self.vectorized else f"path {first + i}"
        return f"the {self.role} function, at step {n} of {paths},"

    def _checked(self, value: Any, place: str) -> Floats:
        array = real_array(value, f"the result of {place}")
        if array.shape not in self.shapes:
            raise ValueError(f"{place} returned shape {array.shape}, not {self.shape}")
        return array


class CompiledPart(NamedTuple):
    """A function that the user compiled with numba."""

    over_paths: Function
    rng: Generator
    place: Ints  # the step and the path of the tile during a call, and -1 between calls

    def evaluate(self, tape: Tape, k: int, out: Floats) -> None:
        self.over_paths(tape, k, out, self.rng, self.place)


@lru_cache(maxsize=32)
def over_paths(function: Function, role: str, is_sampled: bool) -> Function:
    """The compiled counterpart of `PythonPart.evaluate`. The function gets copies."""
    call = function if takes_step(function) else numba.njit(lambda J, step: function(J))
    is_operator, approximates = role == "operator", role == "approximation"
    spreads, projects = () in _shapes(role, (2,)), role == "projection"

    def evaluate(tape: Tape, k: int, out: Floats, rng: Generator, place: Ints) -> None:
        for i in range(out.shape[1]):
            x = (tape.TJ if approximates else tape.J)[k + projects, :, i].copy()
            if approximates and is_sampled:
                x += tape.noise[k, :, i]
            if not np.isfinite(x).all():
                out[:, i] = np.nan
                continue
            targets = x.copy() if approximates else x  # the function may write to x
            TJ = None if is_operator else tape.TJ[k, :, i].copy()
            place[0], place[1] = tape.first + k, i
            value = np.asarray(call(x, Step(tape.first + k, tape.t[k], tape.size[k], TJ, rng)))
            if value.ndim > 1 or (value.size != len(x) and (value.ndim or not spreads)):
                raise ValueError("the result has the wrong shape")
            out[:, i] = value.ravel()
            if approximates:
                out[:, i] -= targets
            if projects:
                out[tape.terminal, i] = 0
        place[0] = -1

    # Reference counting is off in the loop, and functions compiled from there would inherit that.
    compiled: Function = numba.njit(nogil=True, _nrt=True)(evaluate)
    return compiled
