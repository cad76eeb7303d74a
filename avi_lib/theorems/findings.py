"""What one method finds out about one clause of a claim."""

from collections.abc import Iterable
from typing import NamedTuple

from avi_lib.verdict import Claim, Evidence, Verdict, conclude


class Finding(NamedTuple):
    met: bool | None
    evidence: Evidence
    text: str = ""  # the witness of a failure, the scope of a sampled pass, or else a remark

    def on(self, claim: Claim) -> Verdict:
        is_scope = self.met and self.evidence == "sampled"
        name = "witness" if self.met is False else "scope" if is_scope else "detail"
        return conclude(claim, self.met, self.evidence, (), **{name: self.text})


def exact(witness: str) -> Finding:
    """The clause holds exactly when there is no witness against it."""
    return Finding(not witness, "exact", witness)


def sampled(witness: str, scope: str = "") -> Finding:
    """A search found this witness, or else found none within `scope`."""
    return Finding(not witness, "sampled", witness or scope)


def accept_rounding(quantity: str, tolerance: float) -> Finding:
    """A clause that the given floats miss, but by no more than their rounding can explain."""
    return sampled("", f"No {quantity} above {tolerance:.1g}, which rounding in the data explains.")


def undecided(reason: str) -> Finding:
    return Finding(None, "sampled", reason)


def assumed(reason: str) -> Finding:
    return Finding(True, "assumed", reason)


def select_worst(findings: Iterable[Finding]) -> Finding:
    """Return the first failure, or else the first undecided finding, or else the first."""
    return min(findings, key=lambda finding: [False, None, True].index(finding.met))
