"""The sets B and C of the projective scheme: (Ca), (Cb), and that C is inward directing."""

from typing import Any

from avi_lib.geometry.maps import SetValuedMap, require_map
from avi_lib.geometry.regions import as_shape
from avi_lib.theorems.lyapunov.conditions import Examiner, open_set, regularity
from avi_lib.theorems.lyapunov.containment import inside
from avi_lib.theorems.lyapunov.problem import Problem
from avi_lib.verdict import Claim, Verdict, conjunction

LEVEL_SETS = Claim(
    "(Ca), (Cb) and Proposition 1",
    "The sets Λ, B, C and U are nested, and solutions from the boundary of C stay inside it.",
)
AROUND = Claim("(Ca) Λ lies in B", "Λ lies in the closure of B.")
NESTED = Claim("(Ca) B lies in C", "The closure of B lies in C.")
WITHIN = Claim("(Cb) C lies in U", "The closure of C lies in U.")
INWARD = Claim("C is inward directing", "Solutions from the boundary of C are in C ever after.")


def check_level_sets(H: SetValuedMap, Lambda: Any, B: Any, C: Any, U: Any = None) -> Verdict:
    """Check that two open sets can serve the projective scheme. `sublevel` makes them from a V.

    Without U, as under (A3c), there is no (Cb).
    """
    H = require_map(H).match_dimension(Lambda)
    Lambda = as_shape(Lambda, "Lambda", H.dim)
    B, C = open_set(B, "B", H.dim), open_set(C, "C", H.dim)
    clauses = [inside(Lambda, B, strictly=False).on(AROUND), inside(B, C, strictly=True).on(NESTED)]
    if U is not None:
        clauses.append(inside(C, open_set(U, "U", H.dim), strictly=True).on(WITHIN))
    examiner = Examiner(Problem(H, None, C.level, Lambda, C, "A3b"))
    clauses.append(examiner.ask("inward").on(INWARD))
    return conjunction(LEVEL_SETS, clauses, [regularity(H)])
