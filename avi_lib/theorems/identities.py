"""Checks of one inequality between numbers, and of one identity between formulas."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from numbers import Rational
from typing import Any

import numpy as np
import sympy

from avi_lib.arrays import ROUNDOFF
from avi_lib.verdict import Claim, Evidence, Verdict, conclude

TRIAL_VALUES = sympy.sympify(
    "0, 1, -1, 2, -2, 3, -3, 4, 7, -12, 1/3, -5/2, 22/7, 101, -1000, I, 2 - I"
)
TRIAL_COUNT = 60
DIGITS = 30


def _is_exact(value: Any) -> bool:
    symbolic = isinstance(value, sympy.Basic | sympy.MatrixBase)
    return not value.has(sympy.Float) if symbolic else isinstance(value, Rational)


def check_at_most(
    claim: Claim,
    quantity: str,
    measured: Any,
    bound: Any,
    *,
    evidence: Evidence | None = None,
    hypotheses: Iterable[Verdict] = (),
    detail: str = "",
    witness: str = "",
    scope: str = "Only the computed value below was compared with its bound.",
) -> Verdict:
    """Check a claim which says that one number is at most another. NaN never is.

    The evidence is exact if both are integers, fractions or SymPy numbers without floats.
    Otherwise it is sampled, unless you say that it is pathwise, and `scope` says what the number
    covers. A float that exceeds its bound by only a few rounding errors is inconclusive.

    Example:
        >>> check_at_most(Claim("Archimedes", "π ≤ 22/7"), "π", sympy.pi, sympy.Rational(22, 7))
        Archimedes: holds (exact)
          π ≤ 22/7
          π: pi ≈ 3.1416; allowed: 22/7 ≈ 3.1429.
    """
    exact = _is_exact(measured) and _is_exact(bound)
    if evidence == "exact" and not exact:
        raise ValueError("exact evidence needs exact numbers, not floats")
    met = sympy.simplify(bound - measured).is_nonnegative if exact else bool(measured <= bound)
    if not (exact or met) and measured - bound < 8 * ROUNDOFF * abs(bound):
        met = None
        detail = "The two numbers differ only by rounding."
    findings = {"quantity": quantity, "measured": measured, "bound": bound, "detail": detail}
    kind = evidence or ("exact" if exact else "sampled")
    return conclude(claim, met, kind, hypotheses, witness=witness, scope=scope, **findings)


def _list_substitutions(symbols: list[Any]) -> Iterator[dict[Any, Any]]:
    """Yield exact values for the symbols, each of which meets its symbol's assumptions."""
    admissible = [
        [
            value
            for value in TRIAL_VALUES
            if all(getattr(value, f"is_{name}") == fact for name, fact in each.assumptions0.items())
        ]
        for each in symbols
    ]
    rng = np.random.default_rng(0)
    for k in range(TRIAL_COUNT if all(admissible) else 0):
        values = (
            own[k if k < len(own) and i == 0 else rng.integers(len(own))]
            for i, own in enumerate(admissible)
        )
        yield dict(zip(symbols, values, strict=True))
        if not symbols:
            return


def _is_nonzero(value: Any) -> bool:
    """Return whether evaluations to DIGITS and to twice as many agree on a nonzero value."""
    with suppress(ArithmeticError, TypeError, ValueError):
        low, high = (value.evalf(n, strict=True, maxn=1000) for n in (DIGITS, 2 * DIGITS))
        return bool(high.is_finite and abs(high - low) < abs(high) / 10 ** (DIGITS // 2))
    return False


def _find_counterexample(difference: Any) -> str:
    symbols = sorted(difference.free_symbols, key=str)
    for values in _list_substitutions(symbols):
        with suppress(ArithmeticError, TypeError, ValueError):
            if _is_nonzero(value := difference.subs(values)):
                point = ", ".join(f"{symbol} = {each}" for symbol, each in values.items())
                return f"the sides differ by {value.evalf(5)}" + (point and f" at {point}")
    return ""


def _is_zero(difference: Any) -> bool:
    """Return whether SymPy rewrites the difference to 0."""
    forms = difference, difference.rewrite(sympy.Piecewise), difference.rewrite(sympy.exp).expand()
    return any(sympy.simplify(form) == 0 for form in (*forms, sympy.sqrtdenest(difference)))


def check_identity(claim: Claim, left: Any, right: Any) -> Verdict:
    """Check that two expressions, or two matrices, are equal for all values of their symbols.

    It holds if SymPy simplifies the difference to 0. It is refuted by values of the symbols at
    which the difference is not 0. If neither is found, it is inconclusive.
    """
    sides = sympy.Matrix([left]), sympy.Matrix([right])
    if not all(map(_is_exact, sides)):
        raise ValueError("an identity needs exact numbers: use sympy.Rational for the floats")
    symbols = sides[0].free_symbols | sides[1].free_symbols
    if len({*map(str, symbols)}) < len(symbols):
        raise ValueError("left and right hold different symbols with one name: define each once")
    open_entries = [entry for entry in sides[0] - sides[1] if not _is_zero(entry)]
    if witness := next(filter(None, map(_find_counterexample, open_entries)), ""):
        return conclude(claim, False, "exact", witness=witness)
    detail = "SymPy cannot simplify the difference to 0, and no counterexample was found."
    return conclude(claim, not open_entries or None, "exact", detail=detail * bool(open_entries))
