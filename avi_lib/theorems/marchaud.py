"""(A1): H is a Marchaud map."""

from contextlib import suppress

import numpy as np

from avi_lib.geometry import piecewise
from avi_lib.geometry.convex import ConvexSet
from avi_lib.geometry.maps import AffineMap, IntervalMap, SetValuedMap, require_map
from avi_lib.geometry.shapes import Box, as_set
from avi_lib.theorems.findings import Finding, exact
from avi_lib.theorems.marchaud_probe import probe
from avi_lib.verdict import Claim, Verdict, conjunction

MARCHAUD = Claim(
    "(A1)",
    "H is Marchaud: upper semicontinuous, with non-empty compact convex values that grow at most "
    "linearly.",
)
CLAUSES = (
    Claim("non-empty", "Each H(x) holds a point."),
    Claim("convex", "Each H(x) is convex."),
    Claim("compact", "Each H(x) is closed and bounded."),
    Claim("linear growth", "No point of H(x) is longer than K(1 + ‖x‖)."),
    Claim("upper semicontinuous", "If xₙ → x, yₙ → y and yₙ is in H(xₙ), then y is in H(x)."),
)


def on_line(H: IntervalMap) -> list[Finding]:
    """The clauses for a piecewise rational map, by the signs on each piece."""
    pieces, ends = piecewise.cut([H.low, H.high, H.high - H.low]), ((H.low, -1), (H.high, 1))
    for pole in (piecewise.poles(H.low, pieces) + piecewise.poles(H.high, pieces))[:1]:
        unknown = Finding(None, "exact", "A map with a pole is not examined further.")
        return [unknown, exact(""), unknown, exact(f"H is unbounded near {pole}"), unknown]
    empty = (f"H({p}) is empty" for p in pieces if piecewise.sign_at(H.high - H.low, p) < 0)
    fast = (
        f"far out, H(x) holds {formula}"
        for p in (pieces[0], pieces[-1])
        for formula in (piecewise.branch(end, p) for end, _ in ends)
        if np.subtract(*(part.degree() for part in piecewise.quotient(formula))) > 1
    )
    jumps = [
        f"H({pieces[i]}) misses a limit from the {'left' if j < i else 'right'}"
        for i, j in piecewise.sides(pieces)
        for end, outwards in ends
        if piecewise.jump(end, pieces[i], pieces[j]) == outwards
        and piecewise.sign_at(H.high - H.low, pieces[j]) >= 0
    ]
    return [*map(exact, (next(empty, ""), "", "", next(fast, ""), next(iter(jumps), "")))]


def _settle(H: SetValuedMap, domain: Box) -> list[Finding]:
    if isinstance(H, AffineMap):
        return [exact("")] * len(CLAUSES)
    with suppress(piecewise.NotPiecewise):
        if isinstance(H, IntervalMap):
            return on_line(H)
    return probe(H, domain)


def check_marchaud(H: SetValuedMap, within: ConvexSet | None = None) -> Verdict:
    """Check each property of a Marchaud map. The verdict's `clauses` say which fails, and where.

    The evidence is exact for an `AffineMap`, and for a piecewise rational `IntervalMap`. Any other
    map is searched on the box around `within`, by default [-4, 4] in each coordinate, and far out.
    To describe a faulty value, its function may then also return None, a list of convex sets for
    their union or, on the line, a SymPy set.
    """
    reach = np.full(require_map(H).dim, 4.0)
    domain = Box(*as_set(Box(-reach, reach) if within is None else within, "within", H.dim).bounds)
    findings = _settle(H, domain)
    return conjunction(MARCHAUD, map(Finding.on, findings, CLAUSES, strict=True))
