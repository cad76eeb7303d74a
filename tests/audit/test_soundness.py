"""A quick sample of `make soundness`, and tests of its scoring."""

import pytest

import avi_lib as avi
from audit.soundness.problem import VARIANTS, Problem
from audit.soundness.scoring import Case, classify_verdict, load_families, run_case
from avi_lib.verdict import conclude

CLAIM = avi.Claim("claim", "")
BOX_SCOPE = "No counterexample found in [-4, 4]². One that fills less than 1% of it can be missed."


def test_no_verdict_is_wrong_on_one_problem_of_each_family():
    cases = [
        Case(family, seed=0, is_true=i % 3 == 0, variant=VARIANTS[i % len(VARIANTS)])
        for i, family in enumerate(load_families())
    ]
    results = dict(zip(cases, map(run_case, cases), strict=True))
    assert not {case: text for case, (result, text) in results.items() if result.isupper()}
    assert sum(result == "right" for result, _ in results.values()) >= 0.8 * len(cases)


@pytest.mark.parametrize(
    ("scope", "violation", "expected"),
    [
        (BOX_SCOPE, {}, "WRONG"),
        (BOX_SCOPE, {"violation": avi.Box([0, 0], [1, 1])}, "WRONG"),
        (BOX_SCOPE, {"violation": avi.Box([0, 0], [0.5, 0.5])}, "outside scope"),
        (BOX_SCOPE, {"violation": avi.Box([5, 0], [9, 4])}, "outside scope"),
        ("No bias above 0.05 σ.", {"bias": 0.06}, "WRONG"),
        ("No bias above 0.05 σ.", {"bias": 0.04}, "outside scope"),
    ],
)
def test_only_the_stated_scope_excuses_a_false_pass(scope, violation, expected):
    verdict = conclude(CLAIM, True, "sampled", scope=scope)
    assert classify_verdict(verdict, Problem(None, **violation), is_true=False) == expected


def test_nothing_excuses_the_refutation_of_a_true_claim():
    problem = Problem(None, violation=avi.Box(9, 9))
    assert classify_verdict(conclude(CLAIM, False, "sampled"), problem, is_true=True) == "WRONG"
