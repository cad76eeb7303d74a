import math

import numpy as np
import pytest
import sympy
from sympy import Eq, Piecewise, Rational, sign

import avi_lib as avi

x, DISC = sympy.Symbol("x"), avi.Ball([0, 0], 1)
USC = "upper semicontinuous"
FORMULAS = [
    (avi.IntervalMap(-x - 1, -x + 1), []),
    (avi.IntervalMap(sign(x) - x).filled(), []),
    (avi.IntervalMap(-sign(3 * x - 1)).filled(), []),
    (avi.IntervalMap(x**3 / (1 + x**2)), []),
    (avi.IntervalMap(sign(x)), [USC]),
    (avi.IntervalMap(sign(x**2 - 2) / 100 - x), [USC]),
    (avi.IntervalMap(0, Piecewise((0, Eq(x, 1)), (1, True))), [USC]),
    (avi.IntervalMap(-(x**2)), ["linear growth"]),
    (avi.IntervalMap(sympy.Abs(x), sympy.Max(Rational(1, 2), 2 * sympy.Abs(x) - 1)), ["non-empty"]),
]


@pytest.mark.parametrize(("H", "failing"), FORMULAS)
def test_formulas_are_exact_and_the_probe_agrees(H, failing):
    def hidden(point):
        low, high = (end(point) for end in H.ends)
        return avi.Box(low, high) if low <= high else None

    verdict = avi.check_marchaud(H)
    assert (verdict.evidence, verdict.failing) == ("exact", failing)
    verdict = avi.check_marchaud(avi.SetValuedMap(hidden, 1))
    assert (verdict.evidence, verdict.failing) == ("sampled", failing)
    verdict.expect("refuted" if failing else "holds")


@pytest.mark.parametrize(
    ("function", "dim", "failing"),
    [
        (lambda x: np.cbrt(x), 1, []),
        (lambda x: x * np.sin(x), 1, []),
        (lambda x: avi.Ball(-x, abs(x[0])), 2, []),
        (lambda x: [avi.Box(0, 2), avi.Box(1, 3)], 1, []),
        (lambda x: np.tanh(x), 7, []),
        (lambda x: [avi.Box(-1, -1), avi.Box(1, 1)], 1, ["convex"]),
        (lambda x: sympy.FiniteSet(-1, 1), 1, ["convex"]),
        (lambda x: sympy.Interval.open(0, 1), 1, ["compact"]),
        (lambda x: 1 / x if x[0] else 0, 1, ["linear growth", USC]),
        (lambda x: DISC + (x[0] + 2 * x[1] > 0.123), 2, [USC]),
        (lambda x: np.exp(x[0]) * np.ones(2), 2, ["linear growth"]),
        (lambda x: math.exp(-x[0]), 1, ["linear growth"]),
    ],
)
def test_black_boxes(function, dim, failing):
    verdict = avi.check_marchaud(avi.SetValuedMap(function, dim))
    assert verdict.failing == failing
    verdict.expect("refuted" if failing else "holds")


def test_slow_superlinear_growth_is_not_passed():
    avi.check_marchaud(avi.SetValuedMap(lambda x: x * np.log1p(x**2), 1)).expect("refuted")


@pytest.mark.parametrize("f", [-1 / x, 1 / (x**2 - 2), Piecewise((1 / (x - 5), x > 5), (0, True))])
def test_poles_are_refuted(f):
    avi.check_marchaud(avi.IntervalMap(f)).expect("refuted", failing="linear growth")
    avi.check_lyapunov(avi.IntervalMap(f), x**2, 0, avi.Box(-3, 3)).expect("not applicable")


@pytest.mark.parametrize("f", [sympy.exp(x) / (1 + sympy.exp(x)), sympy.log(1 + sympy.exp(x))])
def test_overflow_in_a_formula_refutes_nothing(f):
    avi.check_marchaud(avi.IntervalMap(f)).expect("inconclusive")
