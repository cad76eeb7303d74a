"""The directive `claims-index`: a table of every verdict that the executed chapters display."""

import html
import json
import re
from collections import defaultdict

from docutils import nodes
from docutils.parsers.rst import Directive
from print_cards import badge, tex
from sphinx.application import Sphinx
from sphinx.errors import ExtensionError

from avi_lib.card import COLOURS

Claim = tuple[str, str]  # its label and its statement
Check = dict[str, str]


class ClaimsIndex(nodes.General, nodes.Element):
    """Stands in for the table until every chapter has been read."""


class ClaimsIndexDirective(Directive):
    def run(self) -> list[nodes.Node]:
        return [ClaimsIndex()]


def collect(app: Sphinx, tree: nodes.document) -> None:
    """Note the page's verdicts, and give each card an anchor."""
    verdicts = app.env.metadata[app.env.docname]["verdicts"] = []
    for output in tree.findall(nodes.raw):
        if found := re.search(r'data-verdict="([^"]*)"', output.astext()):
            anchor = f"verdict-{len(verdicts) + 1}"
            output[:] = [nodes.Text(f'<div id="{anchor}">{output.astext()}</div>')]
            verdicts.append(json.loads(html.unescape(found[1])) | {"anchor": anchor})


def reading_order(claim: Claim) -> list[list[str | int]]:
    """A key that puts (9) before (15), and ignores case."""
    return [
        [int(piece) if k % 2 else piece for k, piece in enumerate(re.split(r"(\d+)", text.lower()))]
        for text in claim
    ]


def _row(label: str, statement: str, checks: list[Check]) -> str:
    items = "".join(
        f'<li><span class="outcome {check["outcome"].replace(" ", "-")}">{check["outcome"]}</span> '
        f'<a href="{check["uri"]}#{check["anchor"]}">{html.escape(check["case"])}</a> '
        f"({check['evidence']})</li>"
        for check in checks
    )
    claim = f"<b>{html.escape(label)}</b><br>{html.escape(statement)}"
    return f"<tr><td>{claim}</td><td><ul>{items}</ul></td></tr>"


def as_html(claims: dict[Claim, list[Check]]) -> str:
    rows = "".join(_row(*claim, checks) for claim, checks in claims.items())
    return (
        '<table class="table claims tex2jax_ignore mathjax_ignore">'
        f"<thead><tr><th>Claim</th><th>Checks</th></tr></thead><tbody>{rows}</tbody></table>"
    )


def as_latex(claims: dict[Claim, list[Check]]) -> str:
    lines = []
    for (label, statement), checks in claims.items():
        lines.append(rf"\begin{{bookclaim}}{{{tex(label)}}}{{{tex(statement)}}}")
        for check in checks:
            outcome = badge(check["outcome"], COLOURS[check["outcome"]])
            case = tex(f"{check['case']} ({check['evidence']})")
            lines.append(rf"\bookcheck{{{outcome}}}{{{check['page']}:{check['anchor']}}}{{{case}}}")
        lines.append(r"\end{bookclaim}")
    return "\n".join(lines)


def render(app: Sphinx, tree: nodes.document, here: str) -> None:
    for placeholder in list(tree.findall(ClaimsIndex)):
        found: dict[Claim, list[Check]] = defaultdict(list)
        for page in app.env.collect_relations():  # in the order of the table of contents
            for verdict in app.env.metadata[page].get("verdicts", []):
                place = {"page": page, "uri": app.builder.get_relative_uri(here, page)}
                check = verdict | place | {"case": verdict["case"] or "in general"}
                found[verdict["label"], verdict["statement"]].append(check)
        if not found:
            raise ExtensionError("no chapter displayed a verdict, so the claims index is empty")
        claims = {claim: found[claim] for claim in sorted(found, key=reading_order)}
        total = sum(map(len, claims.values()))
        placeholder.replace_self(
            [
                nodes.paragraph(text=f"This build made {total} checks of {len(claims)} claims."),
                nodes.raw("", as_html(claims), format="html"),
                nodes.raw("", as_latex(claims), format="latex"),
            ]
        )


def setup(app: Sphinx) -> None:
    app.add_directive("claims-index", ClaimsIndexDirective)
    app.connect("doctree-read", collect)
    app.connect("doctree-resolved", render)
