"""(AV1), as a hypothesis of a run."""

import numpy as np

from avi_lib.models.contraction import Contraction, ImproperPolicyError, contraction
from avi_lib.models.mdp import MDP
from avi_lib.verdict import Claim, Verdict, conclude

AV1 = Claim("(AV1)", "T is a contraction in some weighted max-norm.")


def check_av1(mdp: MDP) -> tuple[Verdict, Contraction]:
    """The verdict and the certificate. If T does not contract, it still stretches by at most 1."""
    try:
        certificate = contraction(mdp)
    except ImproperPolicyError as reason:
        verdict = conclude(AV1, False, "exact", witness=str(reason))
        return verdict, Contraction(np.ones(mdp.n_states), 1.0)
    return conclude(AV1, True, "exact", quantity="α", measured=certificate.modulus), certificate
