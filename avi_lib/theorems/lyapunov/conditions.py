"""(A3a), (A3b) and (A3c), clause by clause."""

from contextlib import suppress
from typing import Any

import numpy as np

from avi_lib.arrays import choice
from avi_lib.geometry.candidates import as_candidate, evaluator
from avi_lib.geometry.maps import AffineMap, IntervalMap, SetValuedMap, require_map
from avi_lib.geometry.piecewise import NotPiecewise
from avi_lib.geometry.regions import Shape, as_shape
from avi_lib.geometry.shapes import Box
from avi_lib.theorems import marchaud
from avi_lib.theorems.findings import Finding, assumed, exact, undecided
from avi_lib.theorems.lyapunov.affine import Affine
from avi_lib.theorems.lyapunov.containment import inside
from avi_lib.theorems.lyapunov.line import Line
from avi_lib.theorems.lyapunov.problem import Problem
from avi_lib.theorems.lyapunov.sampled import Sampled
from avi_lib.verdict import Claim, Verdict, conjunction

FORMS = {
    "A3a": Claim("(A3a)", "A continuous V is 0 only on Λ, and falls in an invariant open set U."),
    "A3b": Claim("(A3b)", "A semicontinuous V is 0 only on Λ, and falls on the closure of U."),
    "A3c": Claim(
        "(A3c)", "V falls everywhere outside the global attractor, and never rises on it."
    ),
}
INVARIANT = Claim("(i) U is invariant", "No solution leaves U."), "invariant"
ZEROS = Claim("(ii) V vanishes just on Λ", "V is 0 on Λ and positive elsewhere."), "zero_set"
FALLING = "V falls strictly along each solution, while it is outside Λ."
CLOSED = Claim("(iv) sublevel sets are closed", "Each set {V ≤ r} is closed."), "lower"
CONTINUOUS = Claim("(iii) V is continuous", "V is continuous.")
CLAUSES = {
    "A3a": [
        INVARIANT,
        ZEROS,
        (CONTINUOUS, "continuous"),
        (Claim("(iii) V falls", FALLING), "falls"),
    ],
    "A3b": [
        INVARIANT,
        ZEROS,
        (Claim("(iii) V is upper semicontinuous", "Each set {V < r} is open."), "upper"),
        (Claim("(iii) V falls", FALLING), "falls"),
        CLOSED,
    ],
    "A3c": [
        (
            Claim("(i) Λ attracts globally", "Λ is invariant, and attracts every solution."),
            "attracts",
        ),
        (Claim("(ii) V is not negative", "V ≥ 0."), "non_negative"),
        (Claim("(ii) V is upper semicontinuous", "Each set {V < r} is open."), "upper"),
        (Claim("(ii) V falls", FALLING), "falls"),
        (Claim("(iii) V never rises on Λ", "No solution from Λ raises V."), "never_rises"),
        CLOSED,
    ],
}
NEIGHBOURHOOD = Claim("Λ lies in U", "U is a neighbourhood of Λ.")
REGULAR = Claim("H is upper semicontinuous", "So solutions exist, at least for a while.")


class Examiner:
    """Puts each question to the methods in turn, the strongest first."""

    def __init__(self, problem: Problem) -> None:
        self.methods, self.last = (Line(problem), Affine(problem)), Sampled(problem)

    def ask(self, question: str) -> Finding:
        for method in self.methods:
            with suppress(NotPiecewise):
                if isinstance(finding := getattr(method, question)(), Finding):
                    return finding
        with np.errstate(all="ignore"):
            if obstacle := self.last.sample.find_obstacle():
                if question == "attracts" and self.last.invariance.met is False:
                    return self.last.invariance
                return undecided(obstacle)
            return Finding(*getattr(self.last, question)())


def regularity(H: SetValuedMap) -> Verdict:
    """The part of (A1) that a check relies on. It needs no bound on growth."""
    finding = exact("") if isinstance(H, AffineMap) else assumed("check_marchaud can probe it.")
    with suppress(NotPiecewise):
        if isinstance(H, IntervalMap):
            empty, _, _, growth, jumps = marchaud.on_line(H)
            finding = {True: jumps, False: empty, None: growth}[empty.met]  # None: it has a pole
    return finding.on(REGULAR)


def open_set(value: Any, name: str, dim: int) -> Shape:
    shape = as_shape(value, name, dim)
    if not np.less(*shape.bounds).all():
        raise ValueError(f"{name} is flat, so it has no interior")
    return shape


def _around(Lambda: Shape) -> Box:
    low, high = Lambda.bounds
    return Box(
        low - (reach := 2 * ((high - low).max() or max(1, 1e-9 * abs(low).max()))), high + reach
    )


def check_lyapunov(
    H: SetValuedMap,
    V: Any,
    Lambda: Any,
    U: Any = None,
    *,
    form: str = "A3a",
    vectorized: bool = False,
) -> Verdict:
    """Check a Lyapunov condition for dx/dt in H(x). The verdict has one for each of its `clauses`.

    Args:
        H: The map.
        V: A `DistanceTo`, a `Norm`, a function of one point, or a ``sympy.Lambda``. A bare SymPy
            expression will do if its symbols are x, y and z, or are numbered as in x1 and x2.
        Lambda: A point, a convex set, or a `sublevel` set. Under (A3c) it is the attractor.
        U: A convex set or a `sublevel` set, whose interior is meant. (A3c) has none, and a search
            is then densest there. Its default is a box around Lambda.
        form: ``"A3a"``, ``"A3b"`` or ``"A3c"``.
        vectorized: Call V with many points at once, as ``x[coordinate, point]``.
    """
    choice(form, FORMS, "form")
    H = require_map(H).match_dimension(Lambda)
    V, Lambda = as_candidate(V, H.dim), as_shape(Lambda, "Lambda", H.dim)
    if U is None and form != "A3c":
        raise ValueError(f"({form}) needs the neighbourhood U; for a global check, pass form='A3c'")
    U = open_set(_around(Lambda) if U is None else U, "U", H.dim)
    examiner = Examiner(Problem(H, V, evaluator(V, vectorized), Lambda, U, form))
    clauses = [] if form == "A3c" else [inside(Lambda, U, strictly=True).on(NEIGHBOURHOOD)]
    clauses += [examiner.ask(question).on(clause) for clause, question in CLAUSES[form]]
    if form != "A3a" and clauses[-1].outcome == "inconclusive":  # the two halves imply continuity
        clauses.append(examiner.ask("continuous").on(CONTINUOUS))
    return conjunction(FORMS[form], clauses, [regularity(H)])
