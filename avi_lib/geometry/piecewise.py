"""Exact signs of piecewise rational functions on the line.

`cut` divides the line into open intervals and single points, on each of which every given function
is one formula of constant sign. Any question about signs is then a finite one.
"""

from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import mpmath
import numpy as np
import sympy
from sympy import Expr, Poly, Rational

x = sympy.Symbol("x", real=True)
DIGITS = 60


class NotPiecewise(Exception):
    """A function is not piecewise rational with rational coefficients, or it has a pole."""


def _as_typed(value: float, tolerance: float = 0.0) -> Fraction | None:
    """The number that a person would have typed to get this float, if there is one."""
    exact = Fraction(value)
    # Such as 2**-20 - 1. What cancellation leaves also has few bits, but is much smaller.
    if abs(exact.numerator) < 2**32 and exact.denominator <= 2**40:
        return exact
    simple = exact.limit_denominator(int(min(1e6, 1 + (1e10 / (abs(value) or 1)) ** 0.5)))
    if abs(float(simple) - value) <= tolerance * abs(value):
        return simple
    return Fraction(decimal) if float(decimal := f"{value:.13g}") == value else None


def typed(*arrays: Any) -> bool:
    """Whether every number is a simple fraction, or has few digits, and so carries no rounding."""
    return all(_as_typed(float(v)) is not None for array in arrays for v in np.unique(array))


def fraction(value: Any) -> Any:
    """A float as a fraction: a simple one such as 1/3, or a short decimal, if it rounds to one."""
    return Rational(_as_typed(float(value)) or Fraction(float(value)))


def read_coordinate(value: Any) -> Any:
    """`fraction`, for a number on the line, where a sum such as 0.1 + 0.2 is read as 3/10.

    The same end of an interval is often computed twice: once for Lambda, and once within V.
    """
    return Rational(_as_typed(float(value), 1e-14) or Fraction(float(value)))


def in_x(value: Any, name: str) -> Any:
    """A number, or a SymPy expression in one symbol, as an expression in `x` with no floats."""
    try:
        expression = sympy.sympify(value, strict=True)
    except sympy.SympifyError:
        expression = None
    if not isinstance(expression, Expr) or len(expression.free_symbols) > 1:
        raise TypeError(f"{name} must be a SymPy expression in one symbol, not {value!r}")
    if expression.has(sympy.nan):
        raise ValueError(f"{name} holds NaN")
    floats = {number: read_coordinate(number) for number in expression.atoms(sympy.Float)}
    return expression.xreplace(floats | dict.fromkeys(expression.free_symbols, x))


class Point(NamedTuple):
    """An algebraic number, with its minimal polynomial."""

    value: Any
    minimal: Poly

    def __str__(self) -> str:
        return str(self.value) if len(str(self.value)) < 20 else f"{float(self.value):.6g}"


def _rational(value: Any) -> Point:
    return Point(value, Poly(x - value, x, domain="QQ"))


@lru_cache(maxsize=4096)
def quotient(f: Expr) -> tuple[Poly, Poly]:
    """The numerator and denominator of a rational function, in lowest terms."""
    try:
        top, bottom = (Poly(part, x, domain="QQ") for part in sympy.fraction(sympy.cancel(f)))
    except sympy.polys.polyerrors.BasePolynomialError:
        raise NotPiecewise from None
    return top, bottom


def sign(f: Expr, point: Point) -> int:
    """The sign of a rational function at a point."""
    top, bottom = (part.rem(point.minimal).as_expr() for part in quotient(f))
    if bottom == 0:
        raise NotPiecewise
    return int(sympy.sign((top / bottom).subs(x, point.value).evalf(DIGITS, maxn=2000)))


def branch(f: Any, point: Point, switches: set[Expr] | None = None) -> Any:
    """The formula that f follows at a point. `switches` collects those whose signs chose it."""

    def sign_of(g: Expr) -> int:
        if switches is not None:
            switches.add(g)
        return sign(g, point)

    if f.is_Atom or not f.has(x):
        return f
    if isinstance(f, sympy.Piecewise):
        for value, condition in f.args:
            if branch(condition, point, switches):
                return branch(value, point, switches)
        raise NotPiecewise
    parts = [branch(part, point, switches) for part in f.args]
    if isinstance(f, sympy.core.relational.Relational):
        return f.func(sign_of(parts[0] - parts[1]), 0)
    if isinstance(f, sympy.Abs):
        return sign_of(parts[0]) * parts[0]
    if isinstance(f, sympy.sign | sympy.Heaviside):
        return f.func(sign_of(parts[0]), *parts[1:])
    if isinstance(f, sympy.Max | sympy.Min):
        best, losing = parts[0], -1 if isinstance(f, sympy.Max) else 1
        for part in parts[1:]:
            best = part if sign_of(best - part) == losing else best
        return best
    if isinstance(f, sympy.Function) and not isinstance(f, sympy.logic.boolalg.Boolean):
        raise NotPiecewise
    return f.func(*parts)


def sign_at(f: Any, point: Point, side: Point | None = None) -> int:
    """The sign of f at a point, or that of its limit from the neighbouring piece `side`."""
    return sign(branch(f, side or point), point)


@lru_cache(maxsize=4096)
def _roots(f: Expr) -> frozenset[Point]:
    factors = (factor.monic() for part in quotient(f) for factor, _ in part.factor_list()[1])
    return frozenset(Point(root, factor) for factor in factors for root in factor.real_roots())


def _between(low: Any, high: Any) -> Point:
    """A simple fraction in the middle half of an interval."""
    a, b = (Fraction(str(sympy.N(end, DIGITS))) for end in (low, high))
    guesses = (((a + b) / 2).limit_denominator(2**k) for k in range(4 * DIGITS))
    return _rational(Rational(next(g for g in guesses if abs(2 * g - a - b) <= (b - a) / 2)))


def jump(f: Any, point: Point, side: Point) -> int:
    """The sign of f's limit from the neighbouring piece, minus its value at the point."""
    return sign(branch(f, side) - branch(f, point), point)


def sides(pieces: list[Point]) -> list[tuple[int, int]]:
    """The place of each single point, with the place of each of its two neighbours."""
    return [(i, j) for i in range(1, len(pieces), 2) for j in (i - 1, i + 1)]


def poles(f: Any, pieces: list[Point]) -> list[Point]:
    """The single points beside which f is unbounded."""
    bottoms = ((pieces[i], quotient(branch(f, pieces[j]))[1]) for i, j in sides(pieces))
    return [point for point, bottom in bottoms if bottom.rem(point.minimal).is_zero]


def has_sliver(pieces: list[Point], rounding: float) -> bool:
    """Whether two of the single points differ only by what this relative rounding explains."""
    ends = [sympy.N(point.value, 30) for point in pieces[1::2]]
    return any(b - a < rounding * max(abs(ends[0]), abs(ends[-1])) for a, b in pairwise(ends))


def cut(functions: list[Any]) -> list[Point]:
    """The pieces, from left to right. A piece at an even place is an open interval, named by a
    point inside it. A piece at an odd place is the single point between its neighbours.
    """
    breaks: set[Point] = set()
    while True:
        ends = sorted(breaks, key=lambda point: sympy.N(point.value, DIGITS)) or [_rational(0)]
        values = [ends[0].value - 2, *(point.value for point in ends), ends[-1].value + 2]
        inner = [_between(*pair) for pair in pairwise(values)]
        formulas, switches = set(), set[Expr]()
        for point in inner:
            formulas |= {branch(f, point, switches) for f in functions}
        if not (found := set().union(*map(_roots, formulas | switches)) - breaks):
            return [point for pair in zip(inner, ends, strict=False) for point in pair] + inner[-1:]
        breaks |= found


class Formula:
    """A SymPy expression as a function of a stack of points."""

    def __init__(self, expression: Any, symbols: Any = (x,)) -> None:
        self.expression = expression.xreplace(
            {root: sympy.N(root, DIGITS) for root in expression.atoms(sympy.CRootOf)}
        )
        self.symbols = symbols
        self._function = sympy.lambdify(symbols, self.expression, ["scipy", "numpy"])

    def __call__(self, X: Any) -> Any:
        with np.errstate(all="ignore"):  # NumPy evaluates the branches that are not taken too
            return self._function(*np.moveaxis(X, -1, 0)) + np.zeros(X.shape[:-1])

    @cached_property
    def _precise_function(self) -> Any:
        floats = {number: Rational(number) for number in self.expression.atoms(sympy.Float)}
        return sympy.lambdify(self.symbols, self.expression.xreplace(floats), "mpmath")

    def _evaluate_point(self, point: Any) -> float:
        try:
            return float(self._precise_function(*map(mpmath.mpf, point)))
        except ArithmeticError, NameError, TypeError, ValueError:  # undefined, or not in mpmath
            return float(self(point))

    def evaluate_precisely(self, X: Any) -> Any:
        """The same values, computed with DIGITS digits and rounded once."""
        with mpmath.workdps(DIGITS):
            values = [self._evaluate_point(point) for point in X.reshape(-1, X.shape[-1])]
        return np.reshape(values, X.shape[:-1])

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self.expression, self.symbols)
