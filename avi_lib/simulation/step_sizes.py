"""Step sizes as formulas in the symbol `n`, about which SymPy can reason."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import sympy

from avi_lib.arrays import number
from avi_lib.simulation.schedule import Formula, default_step_size

n = sympy.Symbol("n", integer=True, nonnegative=True)
DEFAULT_STEP_SIZE = default_step_size(n)


def step_size_of(options: Mapping[str, Any]) -> Any:
    """The step size of a run with these options."""
    return options.get("step_size", DEFAULT_STEP_SIZE)


def as_expression(step_size: Any) -> sympy.Expr | None:
    """A number or a formula as an expression in `n`. A user's function has none."""
    if isinstance(step_size, sympy.Expr):
        if len(symbols := step_size.free_symbols) > 1:
            raise ValueError(f"step_size {step_size} may contain n and no other symbol")
        return step_size.subs(dict.fromkeys(symbols, n))
    if step_size is default_step_size:
        return DEFAULT_STEP_SIZE
    return None if callable(step_size) else sympy.Float(number(step_size, "step_size"), 17)


@lru_cache(maxsize=64)
def lambdified(expression: sympy.Expr) -> Formula:
    """The expression as a function of an array of n."""
    formula: Formula = sympy.lambdify(n, expression, ["scipy", "numpy"])
    return formula
