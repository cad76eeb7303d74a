"""What a formula in n does for large n, decided exactly or not at all.

SymPy's limits are reliable for formulas built from powers, exp and log. Others are first reduced
to that form where possible: periodic ones by taking each residue of n in turn, and Min, Max and
Piecewise by taking the branch that applies in the end. Every test returns None if it cannot tell.
"""

import math
from collections.abc import Iterable
from functools import lru_cache

import sympy
from sympy.core.relational import Relational

from avi_lib.simulation.step_sizes import n

LONGEST_PERIOD = 24
FIRST_TERMS = 32  # these are examined one by one if the sign of a formula is not evident

x = sympy.Dummy("x", positive=True)
SCALES = x, sympy.log(x), sympy.log(sympy.log(x)), sympy.log(sympy.log(sympy.log(x)))


def every(answers: Iterable[bool | None]) -> bool | None:
    """False if one answer is False, and otherwise None if one is unknown."""
    found = set(answers)
    return False if False in found else None if None in found else True


def _fraction(value: sympy.Float) -> sympy.Rational:
    """The simple fraction that this float stands for, such as 1/3, or else its decimal digits."""
    decimal = sympy.Rational(repr(float(value)))
    simple = decimal.limit_denominator(1000)
    return simple if float(simple) == float(value) else decimal


def _residues(term: sympy.Expr) -> list[sympy.Expr]:
    """The term at n = r, r + p, r + 2p, ... for each r, where p is the period of Mod and (-1)^n."""
    term = term.xreplace({f: _fraction(f) for f in term.atoms(sympy.Float)})
    periods = [int(mod.args[1]) for mod in term.atoms(sympy.Mod) if mod.args[1].is_Integer]
    period = math.lcm(*periods, *(2 for power in term.atoms(sympy.Pow) if power.base == -1))
    period = period if period <= LONGEST_PERIOD else 1
    return [term.subs(n, period * n + r) for r in range(period)]


def is_exp_log(term: sympy.Expr) -> bool:
    """Whether it is built from powers, exp and log, and so is monotone in the end."""
    kinds = sympy.Add, sympy.Mul, sympy.Pow, sympy.exp, sympy.log, sympy.Atom
    powers = (power for power in term.atoms(sympy.Pow) if power.exp.free_symbols)
    known = all(isinstance(part, kinds) for part in sympy.preorder_traversal(term))
    return known and all(power.base.is_positive for power in powers)


def _limit(term: sympy.Expr) -> sympy.Expr:
    """The limit as x grows, or NaN."""
    try:
        value = sympy.limit(term, x, sympy.oo) if is_exp_log(term) else sympy.nan
    except NotImplementedError, sympy.PoleError:
        return sympy.nan
    return value if value.is_comparable else sympy.nan


def _settled(relation: Relational) -> sympy.Basic:
    """Whether the relation holds for all large x. The limit of d + 1/d has the sign of d."""
    gap = relation.lhs - relation.rhs
    sign = _limit(gap + 1 / gap)
    return relation if sign is sympy.nan else relation.func(sign, 0)


def _tail(term: sympy.Expr) -> sympy.Expr:
    """A formula in x that agrees with the term for all large n."""
    term = term.subs(n, x).rewrite(sympy.Min, sympy.Max, sympy.Piecewise)
    return term.replace(lambda part: isinstance(part, Relational), _settled)


def converges(size: sympy.Expr) -> bool | None:
    """Whether Σ size converges. Compare with 1/x^p; if p = 1, with 1/(x log(x)^p); and so on."""
    if size.is_zero:
        return True
    for scale in SCALES:
        p = _limit(-sympy.log(size) / sympy.log(scale))
        if p != 1:
            return None if p is sympy.nan else bool(p > 1)
        size *= scale
        if _limit(size).is_extended_positive:
            return False
    return None


@lru_cache(maxsize=256)
def summable(term: sympy.Expr) -> bool | None:
    """Whether a series of non-negative terms converges."""
    return every(converges(_tail(part)) for part in _residues(term))


@lru_cache(maxsize=256)
def vanishes(term: sympy.Expr) -> bool | None:
    """Whether the term tends to 0."""
    return every(_limit(_tail(part)).is_zero for part in _residues(term))


def _exceeds(term: sympy.Expr, level: sympy.Expr) -> bool:
    if isinstance(term, sympy.log):
        return _exceeds(term.args[0], sympy.exp(level))
    return bool((term - sympy.ceiling(level)).is_positive)


def _in_two_parts(term: sympy.Expr) -> bool:
    """Whether a term that changes its formula at some n is shown non-negative, part by part."""
    if not isinstance(term, sympy.Piecewise):
        return False
    (head, until), *rest = term.args
    if not (isinstance(until, sympy.Lt | sympy.Le) and until.lhs == n and until.rhs.is_positive):
        return False
    first = sympy.ceiling(until.rhs) if isinstance(until, sympy.Lt) else sympy.floor(until.rhs) + 1
    return bool(
        _never_negative(head) and _never_negative(sympy.Piecewise(*rest).subs(n, n + first))
    )


def _never_negative(term: sympy.Expr) -> bool | None:
    if any(each.args[-1].cond != sympy.true for each in term.atoms(sympy.Piecewise)):
        return None  # it may be undefined where no branch applies
    if term.is_nonnegative or _in_two_parts(term):
        return True
    first = (term.subs(n, k) for k in range(FIRST_TERMS))
    early = every(value is not sympy.nan and value.is_nonnegative for value in first)
    if early is False or _settled(sympy.Lt(_tail(term), 0, evaluate=False)) == sympy.true:
        return False
    rest = term.subs(n, n + FIRST_TERMS)
    logs = [each for each in rest.atoms(sympy.log) if _exceeds(each, sympy.S.Zero)]
    rest = rest.xreplace({each: sympy.Dummy(positive=True) for each in logs})
    return early if rest.is_nonnegative or sympy.factor(rest).is_nonnegative else None


@lru_cache(maxsize=256)
def nonnegative(term: sympy.Expr) -> bool | None:
    """Whether every term, from n = 0 on, is a finite number and not negative."""
    return every(map(_never_negative, _residues(term)))
