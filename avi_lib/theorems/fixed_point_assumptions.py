"""(AF1)-(AF3), the assumptions of Theorem 5, for a metric that comes from a norm."""

from functools import partial
from typing import Any

import numpy as np

from avi_lib.arrays import ROUNDOFF, Floats
from avi_lib.geometry.affine import Attractor
from avi_lib.geometry.inclusion import equilibria
from avi_lib.geometry.maps import AffineMap, PerturbedMap, SetValuedMap, require_map
from avi_lib.geometry.metric import diameter
from avi_lib.geometry.norms import EUCLIDEAN, Norm, require_norm
from avi_lib.geometry.points import directions, show
from avi_lib.models.abstract import modulus
from avi_lib.search.growth import is_bounded
from avi_lib.search.optimization import maximize
from avi_lib.search.rounding import guard_evaluation
from avi_lib.theorems.marchaud import MARCHAUD, check_marchaud
from avi_lib.theorems.set_contraction import (
    ACCURACY,
    approach_fixed_point,
    check_set_contraction,
    reach,
)
from avi_lib.verdict import Claim, Verdict, conclude, conjunction

AF1 = Claim("(AF1)", "T is a Marchaud map of bounded diameter, and contracts for some metric.")
AF2 = Claim("(AF2)", "‖x − y‖ is at most a constant times the metric.")
FIRST = Claim(
    "(AF3) first alternative",
    "Some compact set of fixed points has a bounded open neighbourhood that no solution leaves.",
)
SECOND = Claim("(AF3) second alternative", "The fixed points are the global attractor.")
DIAMETER = Claim("bounded diameter", "diam(Tx) is at most a constant.")
ASSUMPTIONS = Claim("(AF1)–(AF3)", "T meets the assumptions of Theorem 5.")

MAX_PROBED_DIM = 4  # above this, a search for jumps is slow and sees little
DIAMETER_RADII = 10.0 ** np.arange(0, 60, 2)  # relative to the size of Tx


def check_diameter(T: SetValuedMap, norm: Norm, centre: Floats | float = 0.0) -> Verdict:
    """Exact for f(x) + spread. Otherwise it looks for growth on ever larger spheres."""
    if isinstance(T, PerturbedMap):
        width = diameter(T.spread, norm)
        return conclude(DIAMETER, True, "exact", quantity="diameter", measured=width)
    z, axes = centre + np.zeros(T.dim), np.eye(T.dim)
    radii = (reach(T, z, norm) or 1.0) * DIAMETER_RADII
    X = z + radii[:, None, None] * directions(T.dim, 16)
    supports = guard_evaluation(
        partial(T.compute_supports, c=np.vstack([axes, -axes])), (2 * T.dim,)
    )
    with np.errstate(all="ignore"):
        high, low = np.split(supports(X), 2, axis=2)
        widths = norm(high + low).max(axis=1)
        rounding = 1e3 * ROUNDOFF * (norm(high) + norm(X)).max(axis=1)
    is_lost = ~(widths > rounding) & (rounding > 1e-3 * radii[0])
    count = max(1, int(np.append(is_lost, True).argmax()))
    met = is_bounded(np.where(widths > rounding, widths, 0)[:count])
    reached = f"the diameter reaches {widths[:count].max():.3g}"
    return conclude(
        DIAMETER,
        met,
        "sampled",
        scope=f"No growth found on spheres with radii up to {radii[count - 1]:.1g}.",
        detail=f"On ever larger spheres {reached}.",
    )


def check_second_alternative(T: SetValuedMap, norm: Norm, contracts: Verdict) -> Verdict:
    """It follows from contraction on the line and for a function. An affine map is measured."""
    if contracts.outcome != "holds":
        return conclude(SECOND, None, "sampled", detail="It is examined only for a contraction.")
    if T.dim == 1 or (isinstance(T, PerturbedMap) and not diameter(T.spread, norm)):
        detail = "It holds for every contraction that is single-valued or acts on the line."
        return conclude(SECOND, True, contracts.evidence, detail=detail, scope=contracts.scope)
    if not isinstance(T, AffineMap):
        return conclude(SECOND, None, "sampled", detail="The attractor of this map is not known.")
    spread = T.spread - np.mean(T.spread.bounds, axis=0)  # a shift moves both sets alike
    H = AffineMap(T.A, 0, spread).minus_identity()
    F, attractor = equilibria(H), Attractor(H)

    def measure_excess(c: Floats) -> Floats:
        excess: Floats = (attractor.support(c) - F.support(c)) / norm.dual(c)
        return excess

    c = directions(T.dim, 32)
    c = np.vstack([c, c @ H.A])  # for a box, these include F's normals
    c, beyond = maximize(measure_excess, c[np.argsort(-measure_excess(c))[:2]], np.array(0.1), 12)
    accuracy = ACCURACY * diameter(F, norm)
    return conclude(
        SECOND,
        bool(beyond.max() <= accuracy),
        "sampled",
        scope=f"No excess over the fixed points found above {accuracy:.1g}.",
        quantity="reach of the attractor beyond the fixed points",
        measured=max(beyond.max(), 0),
        bound=accuracy,
        witness=f"the direction {show(c[beyond.argmax()])}",
    )


def check_fixed_point_assumptions(T: SetValuedMap, alpha: float, norm: Norm = EUCLIDEAN) -> Verdict:
    """Check (AF1)-(AF3), given the modulus and the norm in which T is claimed to contract.

    The verdict has one clause for each. For (AF3) it is the first alternative, which every
    contraction in a norm meets. `check_limit_points` examines the second.
    """
    alpha, norm = modulus(alpha), require_norm(norm, require_map(T, "T").dim)
    origin = np.zeros(T.dim)
    centre = approach_fixed_point(T, origin, norm)
    contracts = check_set_contraction(T, alpha, norm, np.array([centre, origin]))
    inherited: dict[str, Any] = {"evidence": contracts.evidence, "scope": contracts.scope}
    if contracts.outcome == "holds":
        marchaud = conclude(MARCHAUD, True, detail="It follows from contraction.", **inherited)
    elif T.dim > MAX_PROBED_DIM:
        marchaud = conclude(MARCHAUD, None, "sampled", detail="It would follow from contraction.")
    else:
        marchaud = check_marchaud(T)
    af1 = conjunction(AF1, [marchaud, check_diameter(T, norm, centre), contracts])
    af2 = conclude(AF2, True, "exact", detail="The metric comes from a norm.")
    if contracts.outcome == "holds":
        least = reach(T, origin, norm) / (1 - alpha)
        detail = f"Any open ball about 0 with a radius above {least:.5g} will do."
        af3 = conclude(FIRST, True, detail=detail, **inherited)
    else:
        af3 = conclude(FIRST, None, "sampled", detail="It is examined only for a contraction.")
    return conjunction(ASSUMPTIONS, [af1, af2, af3])
