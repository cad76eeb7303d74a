import html
import json
import re
from fractions import Fraction

import numpy as np
import pytest
import sympy

import avi_lib as avi
from avi_lib.verdict import Theorem, conclude

CLAIM = avi.Claim("Lemma", "It is small.")
MET, FAILS, UNKNOWN = (conclude(avi.Claim("(H)", ""), met, "exact") for met in (True, False, None))


@pytest.mark.parametrize(
    ("hypotheses", "outcomes"),
    [
        ([MET], ["holds", "refuted", "inconclusive"]),
        ([MET, UNKNOWN], ["inconclusive"] * 3),
        ([UNKNOWN, FAILS], ["not applicable"] * 3),
    ],
)
def test_outcome_table(hypotheses, outcomes):
    verdicts = [conclude(CLAIM, met, "exact", hypotheses) for met in (True, False, None)]
    assert [verdict.outcome for verdict in verdicts] == outcomes


def test_not_applicable_shows_the_evidence_of_the_failure_and_no_bound():
    verdict = conclude(CLAIM, True, "pathwise", [MET, FAILS], bound=1)
    assert (verdict.evidence, verdict.bound) == ("exact", None)


def test_expect_fails_on_any_other_outcome_or_hypothesis():
    verdict = conclude(CLAIM, True, "exact", [FAILS])
    assert verdict.expect("not applicable", "a case", failing="(H)").case == "a case"
    with pytest.raises(AssertionError, match="expected 'holds'"):
        verdict.expect("holds")
    with pytest.raises(AssertionError, match="expected only"):
        verdict.expect("not applicable", failing="(K)")
    with pytest.raises(ValueError, match="outcome must be"):
        verdict.expect("true")


def test_verdict_has_no_truth_value():
    with pytest.raises(TypeError, match="expect"):
        bool(FAILS)


@pytest.mark.parametrize(
    ("measured", "bound", "outcome", "evidence"),
    [
        (Fraction(1, 3), Fraction(1, 3), "holds", "exact"),
        (1 + sympy.exp(-100), 1, "refuted", "exact"),
        (0.5, 1, "holds", "sampled"),
        (np.nan, np.inf, "refuted", "sampled"),
    ],
)
def test_at_most(measured, bound, outcome, evidence):
    verdict = avi.check_at_most(CLAIM, "size", measured, bound)
    assert (verdict.outcome, verdict.evidence) == (outcome, evidence)
    assert "size: " in repr(verdict)


def test_identity():
    x = sympy.Symbol("x")
    avi.check_identity(CLAIM, sympy.sin(2 * x), 2 * sympy.sin(x) * sympy.cos(x)).expect("holds")
    avi.check_identity(CLAIM, sympy.Matrix([x, x]), sympy.Matrix([x, -x])).expect("refuted")


def test_floats_are_never_exact():
    with pytest.raises(ValueError, match="exact numbers"):
        avi.check_identity(CLAIM, 0.5, 0.5)
    with pytest.raises(ValueError, match="exact numbers"):
        avi.check_at_most(CLAIM, "size", 0.5, 1, evidence="exact")


def test_labels_stay_text_in_a_card():
    label = '<script>"$x$"</script>'
    verdict = avi.check_contraction(avi.MDP([[1]], [-1], 1, states=[label]))
    card = verdict.expect("refuted", label)._repr_html_()
    assert "<script>" not in card
    assert json.loads(html.unescape(re.search('data-verdict="(.*?)"', card)[1]))["case"] == label


def test_sampled_pass_needs_a_scope_and_shows_it_in_the_headline():
    with pytest.raises(ValueError, match="scope"):
        conclude(CLAIM, True, "sampled")
    searched = conclude(avi.Claim("(H)", ""), True, "sampled", scope="No counterexample in <U>.")
    verdict = conclude(CLAIM, True, "exact", [searched])
    assert (verdict.evidence, verdict.scope) == ("sampled", "(H): No counterexample in <U>.")
    assert verdict.scope in repr(verdict).splitlines()[0]
    assert html.escape(verdict.scope) in verdict._repr_html_().partition("</div>")[0]


def test_sample_refutes_no_theorem():
    theorem, searched = Theorem(*CLAIM), conclude(avi.Claim("(H)", ""), True, "sampled", scope="U")
    assert "(H)" in conclude(theorem, False, "pathwise", [searched]).expect("inconclusive").detail
    conclude(theorem, False, "sampled", [MET]).expect("inconclusive")
    conclude(theorem, False, "pathwise", [MET]).expect("refuted")
    conclude(CLAIM, False, "pathwise", [searched]).expect("refuted")


def test_rounding_refutes_no_inequality():
    avi.check_at_most(CLAIM, "sum", 0.1 + 0.2, 0.3).expect("inconclusive")
