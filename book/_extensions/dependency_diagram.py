"""The directive `dependency-diagram`: a table of results, with a picture of it drawn above.

The columns are the result (a link), its status, the results that it uses (separated by
semicolons), and its place in the picture as "row column". The last column is not shown.
What follows a colon in a name is a gloss, which a use may omit if that leaves no doubt.
"""

from html import escape
from textwrap import wrap
from typing import Any, ClassVar, NamedTuple

from docutils import nodes
from docutils.parsers.rst import directives
from print_cards import tex
from sphinx.application import Sphinx
from sphinx.errors import ExtensionError
from sphinx.util.docutils import SphinxDirective

from avi_lib.card import COLOURS

# In pixels on a phone, where four columns fill the screen.
COLUMN, ROW, WIDTH, HEIGHT, LINE, COLUMNS = 90, 84, 84, 48, 13, 4
STATUS = {
    "assumed": COLOURS["not applicable"],
    "holds": COLOURS["holds"],
    "corrected": COLOURS["refuted"],
    "cited": COLOURS["inconclusive"],
}
Point = tuple[float, float]


class Result(NamedTuple):
    name: str
    uri: str
    status: str
    uses: list[str]
    row: float
    column: float

    @property
    def centre(self) -> Point:
        return (self.column + 0.5) * COLUMN, self.row * ROW + HEIGHT / 2 + 2

    def lines(self) -> list[tuple[str, float, bool]]:
        """Each line of the box, its height, and whether it is bold."""
        title, _, gloss = self.name.partition(": ")
        bold = wrap(title, 13)
        texts = [*bold, *wrap(gloss), self.status]
        top = self.centre[1] - LINE * (len(texts) - 1) / 2
        return [(text, top + LINE * k, k < len(bold)) for k, text in enumerate(texts)]


def arrows(results: list[Result]) -> list[list[Point]]:
    """Each arrow drops straight down, then curves to its box: a start, and a Bézier's 4 points."""
    titles = [result.name.partition(": ")[0] for result in results]
    named = {t: result for t, result in zip(titles, results, strict=True) if titles.count(t) == 1}
    named |= {result.name: result for result in results}
    found = []
    for result in results:
        if result.status not in STATUS:
            raise ExtensionError(f"the status of {result.name} must be one of {list(STATUS)}")
        if unknown := set(result.uses) - set(named):
            raise ExtensionError(f"{result.name} uses {unknown}, which its table does not list")
        used = sorted((named[name] for name in result.uses), key=lambda source: source.column)
        for k, source in enumerate(used):
            passed = (other for other in results if source.row < other.row < result.row)
            if source.row >= result.row or any(abs(o.column - source.column) < 0.6 for o in passed):
                raise ExtensionError(f"no clear way down from {source.name} to {result.name}")
            (x0, y0), (x1, y1) = source.centre, result.centre
            x1 += (k - (len(used) - 1) / 2) * WIDTH / 4
            bend, tip = y1 - ROW + HEIGHT / 2, y1 - HEIGHT / 2 - 6
            middle = (bend + tip) / 2
            found.append([(x0, y0 + HEIGHT / 2), (x0, bend), (x0, middle), (x1, middle), (x1, tip)])
    return found


def as_svg(results: list[Result], description: str) -> str:
    shapes = [
        '<path class="arrow" d="M{},{} L{},{} C{},{} {},{} {},{}"/>'.format(*sum(points, ()))
        + '<path class="head" d="M{},{} h3 l-3,6 l-3,-6 z"/>'.format(*points[-1])
        for points in arrows(results)
    ]
    for result in results:
        x, y = result.centre
        words = "".join(
            f'<text x="{x}" y="{height}" font-weight="{700 if bold else 400}">{escape(text)}</text>'
            for text, height, bold in result.lines()
        )
        shapes.append(
            f'<a href="{escape(result.uri)}" aria-label="{escape(result.name)}, {result.status}">'
            f'<rect x="{x - WIDTH / 2}" y="{y - HEIGHT / 2}" width="{WIDTH}" height="{HEIGHT}" '
            f'rx="4" color="{STATUS[result.status]}"/>{words}</a>'
        )
    height = max(result.row for result in results) * ROW + HEIGHT + 4
    return (
        f'<svg class="dependencies" viewBox="0 0 {COLUMNS * COLUMN} {height}" role="group" '
        f'aria-label="{escape(description)}">{"".join(shapes)}</svg>'
    )


def as_tikz(results: list[Result]) -> str:
    shapes = [
        r"\bookarrow{{({},{}) -- ({},{}) .. controls ({},{}) and ({},{}) .. ({},{})}}".format(
            *sum(points, ())
        )
        for points in arrows(results)
    ]
    for result in results:
        (x, y), colour = result.centre, STATUS[result.status][1:].upper()
        label = result.uri[1:].replace("#", ":") if "#" in result.uri else f"{result.uri[1:]}::doc"
        words = r"\\".join(
            rf"\hyperref[{label}]{{\textbf{{{tex(text)}}}}}" if bold else tex(text)
            for text, _, bold in result.lines()
        )
        shapes.append(rf"\bookresult{{{x},{y}}}{{{WIDTH}}}{{{HEIGHT}}}{{{colour}}}{{{words}}}")
    return "\n".join(["", r"\begin{bookdiagram}", *shapes, r"\end{bookdiagram}", ""])


class DependencyDiagram(SphinxDirective):
    has_content = True
    option_spec: ClassVar[dict[str, Any]] = {"alt": directives.unchanged_required}

    def run(self) -> list[nodes.Node]:
        (table,) = self.parse_content_to_nodes()
        places = [row.pop().astext() for row in list(table.findall(nodes.row))]
        column = list(table.findall(nodes.colspec))[-1]
        column.parent["cols"] -= 1
        column.parent.remove(column)
        return [nodes.container("", table, places=places[1:], alt=self.options["alt"])]


def _result(row: nodes.row, place: str) -> Result:
    name, status, uses = (cell.astext() for cell in row.children)
    link = row.next_node(nodes.reference)
    uri = link["refuri"] if link else ""  # Sphinx has reported the broken link
    return Result(name, uri, status, uses.split("; ") if uses else [], *map(float, place.split()))


def draw(app: Sphinx, tree: nodes.document, here: str) -> None:
    """By now Sphinx has resolved the table's links, so the boxes can share them."""
    for diagram in [node for node in tree.findall(nodes.container) if "places" in node]:
        rows = diagram.next_node(nodes.tbody).children
        results = [_result(*each) for each in zip(rows, diagram["places"], strict=True)]
        diagram.insert(0, nodes.raw("", as_svg(results, diagram["alt"]), format="html"))
        diagram.insert(0, nodes.raw("", as_tikz(results), format="latex"))


def setup(app: Sphinx) -> None:
    app.add_directive("dependency-diagram", DependencyDiagram)
    app.connect("doctree-resolved", draw)
