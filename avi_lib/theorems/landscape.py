"""A function to descend and a direction to follow, given as formulas and evaluated as arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy

from avi_lib.arrays import Floats
from avi_lib.geometry.piecewise import Formula
from avi_lib.simulation.callbacks import Step
from avi_lib.simulation.step_sizes import n


def _formula(value: Any, name: str, allowed: set[sympy.Symbol]) -> sympy.Expr:
    if not isinstance(value, sympy.Expr | int | float):
        raise TypeError(f"{name} must be a SymPy formula, not {value!r}")
    if sympy.sympify(value).has(sympy.nan):
        raise ValueError(f"{name} holds NaN")
    if unknown := sympy.sympify(value).free_symbols - allowed:
        raise ValueError(f"{name} contains {unknown.pop()}, which is not one of the variables")
    return sympy.sympify(value)


class Landscape:
    """f, its gradient and the mean direction. Each takes v with the variable on the first axis."""

    def __init__(
        self,
        f: sympy.Expr,
        variables: Sequence[sympy.Symbol],
        direction: Sequence[sympy.Expr] | None,
    ) -> None:
        given = list(variables) if np.iterable(variables) else [variables]
        symbols = {each for each in given if isinstance(each, sympy.Symbol)} - {n}
        if not 0 < len(symbols) == len(given):
            raise ValueError(f"variables must be distinct SymPy symbols other than n, not {given}")
        real = {each: sympy.Dummy(real=True) for each in given}  # f must be defined everywhere
        self.formula, self.dimension = _formula(f, "f", symbols).xreplace(real), len(real)
        self.values = Formula(self.formula, tuple(real.values()))  # with the variable last
        gradient = [self.formula.diff(each) for each in real.values()]
        if direction is None:
            mean = [-each for each in gradient]
        else:
            entries = list(direction) if np.iterable(direction) else [direction]
            mean = [_formula(each, "direction", symbols | {n}).xreplace(real) for each in entries]
        if len(mean) != len(real):
            raise ValueError(f"direction has {len(mean)} entries, for {len(real)} variables")
        self._f, self._gradient, self._mean = (
            sympy.lambdify([n, *real.values()], formulas, ["scipy", "numpy"], cse=True)
            for formulas in ([self.formula], gradient, mean)
        )

    @staticmethod
    def _stack(entries: list[Any], v: Floats) -> Floats:
        stacked = np.empty((len(entries), *v.shape[1:]))
        for i, entry in enumerate(entries):  # a constant entry is one number
            stacked[i] = entry
        return stacked

    def f(self, v: Floats) -> Floats:
        value: Floats = self._stack(self._f(0, *v), v)[0]
        return value

    def gradient(self, v: Floats) -> Floats:
        return self._stack(self._gradient(0, *v), v)

    def direction(self, v: Floats, index: Floats | int) -> Floats:
        return self._stack(self._mean(1.0 * index, *v), v)

    def operator(self, v: Floats, step: Step) -> Floats:
        """The T for which Tv - v is the mean direction."""
        return v + self.direction(v, step.n)
