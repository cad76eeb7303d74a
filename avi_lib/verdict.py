"""What a check returns: a claim, its outcome, and the kind of evidence behind it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

from avi_lib import card
from avi_lib.arrays import Floats
lazy from avi_lib.simulation.record import Run

Outcome = Literal["holds", "refuted", "not applicable", "inconclusive"]
Evidence = Literal["exact", "certified", "pathwise", "sampled", "assumed"]


class Claim(NamedTuple):
    """A statement, under the label that its source gives it."""

    label: str
    statement: str


class Theorem(Claim):
    """A claim that the book proves, so that no sample can refute it."""

    __slots__ = ()


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """The result of checking one claim on one instance. It has no truth value: use `expect`.

    Attributes:
        claim: What was checked.
        outcome: ``"holds"``, ``"refuted"``, ``"inconclusive"``, or ``"not applicable"`` if a
            hypothesis fails.
        evidence: ``"exact"``, ``"certified"``, ``"pathwise"`` or ``"sampled"``. A precondition that
            the check does not test is ``"assumed"``.
        quantity: The name of what was measured.
        measured: Its value.
        bound: What the claim allows.
        detail: Where the bound comes from, or why the check could not tell.
        witness: Where a refuted claim fails.
        hypotheses: A verdict for each hypothesis of the claim.
        clauses: A verdict for each clause, if the claim has several.
        case: The name of the instance, if `expect` was given one.
        run: The simulation behind the verdict, if there was one.
        series: Curves from that simulation, by name, for plotting.
        scope: What the searches and statistical tests behind the outcome covered. It is empty if
            nothing was sampled. A counterexample outside the scope would not have been found.
    """

    claim: Claim
    outcome: Outcome
    evidence: Evidence
    quantity: str = ""
    measured: Any = None
    bound: Any = None
    detail: str = ""
    witness: str = ""
    hypotheses: tuple[Verdict, ...] = ()
    clauses: tuple[Verdict, ...] = ()
    case: str = ""
    run: Run | None = None
    series: Mapping[str, Floats] = field(default_factory=dict)
    scope: str = ""

    @property
    def failing(self) -> list[str]:
        """The labels of the hypotheses that fail or, if none does, of the clauses that fail."""
        parts = self.hypotheses if self.outcome == "not applicable" else self.clauses
        return [each.claim.label for each in parts if each.outcome == "refuted"]

    def expect(self, outcome: Outcome, case: str = "", *, failing: str | None = None) -> Verdict:
        """Raise AssertionError unless this is the outcome. Return the verdict, to be displayed.

        Args:
            outcome: The outcome that the text predicts.
            case: A name for the instance, which the card shows.
            failing: The label of the one hypothesis or clause that should fail.
        """
        if outcome not in get_args(Outcome):
            raise ValueError(f"outcome must be one of {get_args(Outcome)}, not {outcome!r}")
        if self.outcome != outcome:
            raise AssertionError(f"expected {outcome!r}, but the verdict is:\n{self!r}")
        if failing is not None and self.failing != [failing]:
            raise AssertionError(f"expected only {failing} to fail, but the verdict is:\n{self!r}")
        return replace(self, case=case or self.case)

    def __bool__(self) -> bool:
        raise TypeError("a Verdict has four outcomes: call .expect(...) or read .outcome")

    def __repr__(self) -> str:
        return card.as_text(self)

    def _repr_html_(self) -> str:
        return card.as_html(self)


def conclude(
    claim: Claim,
    met: bool | None,
    evidence: Evidence,
    hypotheses: Iterable[Verdict] = (),
    *,
    scope: str = "",
    **findings: Any,
) -> Verdict:
    """The verdict on a claim whose conclusion is met, is not met, or cannot be told (None).

    Every check ends here, so these rules hold for all of them:

    - A sampled pass needs a `scope`, to which those of its sampled hypotheses are added.
    - A result that rests on a sampled hypothesis is not exact.
    - A `Theorem` is refuted only if neither its hypotheses nor its failure rest on a sample.
    """
    if evidence not in get_args(Evidence):
        raise ValueError(f"evidence must be one of {get_args(Evidence)}, not {evidence!r}")
    premises = tuple(hypotheses)
    outcomes = {premise.outcome for premise in premises}
    unproved = [each for each in premises if each.evidence in ("sampled", "assumed")]
    outcome: Outcome = "holds" if met else "refuted"
    scope = scope if met and evidence == "sampled" else ""
    if "refuted" in outcomes:  # the claim then sets no bound, and the evidence is the failure's
        kinds = (premise.evidence for premise in premises if premise.outcome == "refuted")
        outcome, evidence = "not applicable", min(kinds, key=get_args(Evidence).index)
        findings |= {"bound": None, "detail": ""}
    elif met is None or outcomes - {"holds"}:
        outcome = "inconclusive"
    elif not met and isinstance(claim, Theorem) and (unproved or evidence == "sampled"):
        outcome = "inconclusive"
        findings["detail"] = _explain_failure(findings.get("witness", ""), unproved)
    elif met and evidence == "sampled" and not scope:
        raise ValueError(f"a sampled pass of {claim.label} needs a scope")
    if outcome in ("holds", "refuted"):
        scopes = (f"{each.claim.label}: {each.scope}" for each in unproved if each.scope)
        scope = " ".join(filter(None, (scope, *scopes)))
        evidence = "sampled" if scope and evidence != "pathwise" else evidence
    else:
        scope = ""
    if outcome != "refuted":
        findings["witness"] = ""
    return Verdict(Claim(*claim), outcome, evidence, hypotheses=premises, scope=scope, **findings)


def _explain_failure(witness: str, unproved: list[Verdict]) -> str:
    failure = f"The conclusion fails here{witness and f': {witness}'}. The theorem is proved, so"
    if not unproved:
        return f"{failure} this is chance or a numerical error."
    labels = " or ".join(each.claim.label for each in unproved)
    return f"{failure} the likely cause is a violation of {labels} that the sample missed."


def conjunction(
    claim: Claim, clauses: Iterable[Verdict], hypotheses: Iterable[Verdict] = (), **findings: Any
) -> Verdict:
    """The verdict on a claim that says all of these clauses.

    A refutation has the evidence of its strongest clause. Otherwise it is that of the weakest.
    """
    parts, rank = tuple(clauses), get_args(Evidence).index
    if failed := [part.evidence for part in parts if part.outcome == "refuted"]:
        return conclude(claim, False, min(failed, key=rank), hypotheses, clauses=parts, **findings)
    weakest = max((part.evidence for part in parts), key=rank)
    met = all(part.outcome == "holds" for part in parts) or None
    scopes = dict.fromkeys(part.scope for part in parts if part.scope)
    scope = " ".join(own for own in scopes if sum(own in other for other in scopes) == 1)
    return conclude(claim, met, weakest, hypotheses, clauses=parts, scope=scope, **findings)
