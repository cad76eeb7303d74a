"""(AV4): the step sizes sum to infinity, and their squares do not."""

from typing import Any

from avi_lib.simulation.schedule import components
from avi_lib.simulation.step_sizes import as_expression
from avi_lib.theorems.series import every, nonnegative, summable
from avi_lib.verdict import Claim, Verdict, conclude

AV4 = Claim("(AV4)", "Σ a(n) is infinite and Σ a(n)² is finite.")

WORDS = {True: "finite", False: "infinite", None: "undecided"}


def check_av4(step_size: Any) -> Verdict:
    """Decide (AV4) exactly, for a number or a formula in `n`.

    The formula may use powers, ``exp``, ``log``, ``Min``, ``Max``, ``Piecewise``, and ``Mod`` or
    ``(-1)**n`` with a period of up to 24. What SymPy cannot decide is inconclusive. So is a Python
    function, because no finite table of its values says whether a series converges.

    Example:
        >>> from avi_lib import n
        >>> check_av4(1 / (n + 1)).outcome, check_av4((n + 1) ** -0.5).outcome
        ('holds', 'refuted')
    """
    formulas = {as_expression(rule) for rule in components(step_size)}
    if not formulas:
        raise ValueError("step_size is empty")
    if None in formulas:
        detail = "SymPy cannot read a function: write the step size as a formula in n."
        return conclude(AV4, None, "exact", detail=detail)
    if len(formulas) > 1:
        return conclude(AV4, False, "exact", witness="the states have different step sizes")
    a: Any = formulas.pop()
    factor, shape = a.as_coeff_Mul()
    a = shape if factor.is_positive else a  # so that multiples of one formula are decided once
    if (signed := nonnegative(a)) is False:
        return conclude(AV4, False, "exact", witness="some a(n) is negative or undefined")
    total, squares = summable(a), summable(a**2)
    detail = f"SymPy finds Σ a(n) {WORDS[total]} and Σ a(n)² {WORDS[squares]}."
    detail += "" if signed else " It cannot tell whether a(n) ≥ 0 for all n."
    met = every([signed, None if total is None else not total, squares])
    return conclude(AV4, met, "exact", detail=detail)
