"""How a verdict is shown: as plain text, and as an HTML card that suits light and dark pages."""

import json
from html import escape
from numbers import Rational
from typing import Any

import sympy

lazy from avi_lib.verdict import Verdict

COLOURS = {
    "holds": "#007a59",
    "refuted": "#b84a00",
    "not applicable": "#0072b2",
    "inconclusive": "#6b6b6b",
}
MARKS = {"holds": "✓", "refuted": "✗"}


def number(value: Any) -> str:
    """Five digits, after the exact value if that is short."""
    if isinstance(value, Rational) and value.denominator == 1:
        return str(value)
    digits = f"{float(value):.5g}"
    if isinstance(value, Rational | sympy.Expr) and len(str(value)) <= 24 and digits != "inf":
        return f"{value} {'=' if sympy.Rational(digits) == value else '≈'} {digits}"
    return digits


def findings(verdict: Verdict) -> list[str]:
    lines = []
    if verdict.measured is not None:
        allowed = "" if verdict.bound is None else f"; allowed: {number(verdict.bound)}"
        lines.append(f"{verdict.quantity}: {number(verdict.measured)}{allowed}.")
    witness = verdict.witness and f"Witness: {verdict.witness}."
    return [line for line in (*lines, verdict.detail, witness) if line]


def _hypothesis(verdict: Verdict, shown: str = "") -> str:
    """One line for a hypothesis or a clause. It omits a scope that is already `shown`."""
    mark = "·" if verdict.evidence == "assumed" else MARKS.get(verdict.outcome, "?")
    why = findings(verdict) + [_hypothesis(c) for c in verdict.clauses if c.outcome != "holds"]
    why += [verdict.scope] * (verdict.scope not in shown)
    return f"{mark} {verdict.claim.label} ({verdict.evidence}). {' '.join(why)}".rstrip()


def _describe_evidence(verdict: Verdict) -> str:
    return f"({verdict.evidence})" + (verdict.scope and f". {verdict.scope}")


def _title(verdict: Verdict) -> str:
    return verdict.claim.label + (verdict.case and f" · {verdict.case}")


def as_text(verdict: Verdict) -> str:
    head = f"{_title(verdict)}: {verdict.outcome} {_describe_evidence(verdict)}"
    parts = (_hypothesis(each, verdict.scope) for each in verdict.clauses + verdict.hypotheses)
    body = verdict.claim.statement, *findings(verdict), *parts
    return "\n  ".join((head, *body))


def as_html(verdict: Verdict) -> str:
    """The card. Its attribute data-verdict holds the headline as JSON, for tools that index it."""
    colour = COLOURS[verdict.outcome]
    facts = {name: getattr(verdict, name) for name in ("case", "outcome", "evidence")}
    data = escape(json.dumps(verdict.claim._asdict() | facts))
    parts = verdict.clauses + verdict.hypotheses
    met = [each for each in parts if each.outcome == "holds" and each.evidence != "assumed"]
    unmet = [each for each in parts if each not in met]
    body = "".join(
        f"<div>{escape(line)}</div>" for line in (*findings(verdict), *map(_hypothesis, unmet))
    )
    if met:
        labels = escape("; ".join(each.claim.label for each in met))
        lines = "".join(f"<div>{escape(_hypothesis(each, verdict.scope))}</div>" for each in met)
        body += f"<details><summary>Met: {labels}</summary>{lines}</details>"
    return (
        f'<div class="verdict tex2jax_ignore mathjax_ignore" data-verdict="{data}" '
        f'style="border-left:5px solid {colour};background:{colour}14;padding:.6em .9em;'
        'margin:.4em 0;font-size:.92em;line-height:1.55;overflow-wrap:anywhere">'
        f'<div><span style="background:{colour};color:#fff;border-radius:3px;padding:.1em .5em;'
        f'font-weight:600;white-space:nowrap">{verdict.outcome}</span> '
        f"<b>{escape(_title(verdict))}</b> {escape(_describe_evidence(verdict))}</div>"
        f"<div><i>{escape(verdict.claim.statement)}</i></div>{body}</div>"
    )
