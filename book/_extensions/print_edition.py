"""Rearrange the book for the PDF. The macros that this writes are defined in print_edition.sty."""

import re
from pathlib import Path
from statistics import fmean
from typing import Any

import print_cards
from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.transforms.post_transforms import SphinxPostTransform

STYLE = Path(__file__).with_suffix(".sty")
BOXES = ("important", "error", "tip")  # any other admonition is a proof, a solution or a note


def latex(code: str) -> nodes.raw:
    return nodes.raw("", code, format="latex")


def containers(tree: nodes.Element, kind: str) -> list[nodes.container]:
    """MyST-NB's containers of one kind."""
    return [node for node in tree.findall(nodes.container) if node.get("nb_element") == kind]


def page_of(node: nodes.Element) -> str:
    while "docname" not in node:
        node = node.parent
    return node["docname"]


def print_outputs(tree: nodes.Element) -> None:
    """A card becomes a box. A slider's still takes its description, if it has no caption."""
    for bundle in containers(tree, "mime_bundle"):
        forms = {form["mime_type"]: form for form in bundle.children}
        html = forms["text/html"].astext() if "text/html" in forms else ""
        if box := print_cards.as_latex(html, page_of(bundle)):
            bundle.replace_self(latex(box))
        elif html.startswith('<div class="slider '):
            still, figure = forms["image/png"].children, bundle.parent
            if isinstance(figure, nodes.figure):
                bundle.replace_self(still)
            else:
                figure = nodes.figure("", *still, nodes.caption(text=forms["text/plain"].astext()))
                bundle.replace_self(figure)
            for caption in figure.findall(nodes.caption):
                caption += nodes.emphasis(text=" This is one frame. The site has the slider.")


def unfold_cells(tree: nodes.Element) -> None:
    """Plotting code is left out. Other folded code is printed, and says what it is."""
    for cell in containers(tree, "cell_code"):
        if cell.get("hide_mode") == "input":
            cell.remove(cell[0])
        elif cell.get("hide_mode"):
            title = cell["prompt_show"].removeprefix("Show ").replace("{type}", "content")
            cell.insert(0, latex(rf"\booklead{{{print_cards.tex(title.capitalize())}}}"))


def title_boxes(tree: nodes.Element) -> None:
    """Sphinx would print every admonition as the same note, whatever its class."""
    for box in list(tree.findall(nodes.admonition)):
        kind = next((name for name in BOXES if name in box["classes"]), "note")
        title, *body = box.children
        heading = latex(f"\\begin{{bookbox}}{{{kind}}}{{"), *title.children, latex("}")
        opening = nodes.inline("", "", latex("\n"), *heading, latex("\n"))
        box.replace_self(nodes.container("", opening, *body, latex("\\end{bookbox}\n")))


def _printed_length(cell: nodes.entry) -> int:
    """Roughly: a TeX command prints one symbol, and a link gains its page number."""
    text = re.sub(r"\\[A-Za-z]+ ?|[{}^_]", lambda found: "x" * (len(found[0]) > 1), cell.astext())
    links = cell.findall(lambda node: isinstance(node, nodes.reference | addnodes.pending_xref))
    return len(text) + len(" (page 100)") * len(list(links))


def fit_tables(tree: nodes.Element) -> None:
    """Share the page's width by how much each column holds, and let tables run over pages."""
    for table in tree.findall(nodes.table):
        table["classes"] += ["longtable", "colwidths-given"]
        columns = zip(*(row.children for row in table.findall(nodes.row)), strict=True)
        for spec, cells in zip(table.findall(nodes.colspec), columns, strict=True):
            lengths = [_printed_length(cell) for cell in cells]
            spec["colwidth"] = round((fmean(lengths) + max(lengths) + 12) ** 0.8)
        for paragraph in list(table.findall(nodes.paragraph)):
            if not paragraph.children:  # an empty cell would add a blank line to its row
                paragraph.parent.remove(paragraph)


def keep_tags(tree: nodes.Element) -> None:
    """Sphinx sets a formula in `split`, where the paper's own equation numbers are an error."""
    for formula in list(tree.findall(nodes.math_block)):
        if r"\tag" in (code := formula.astext().strip()):
            formula.replace_self(latex(f"\\begin{{equation*}}\n{code}\n\\end{{equation*}}\n"))


def divide_into_parts(tree: nodes.Element, captions: list[str]) -> None:
    """Lift the chapters out of the first page, which Sphinx would take for the title page."""
    first_page = tree.next_node(nodes.section)
    parts = [
        part
        for part in first_page.children
        if isinstance(part, nodes.compound) and part.next_node(addnodes.start_of_file)
    ]
    book = nodes.section("", first_page[0].deepcopy())
    first_page.replace_self(book)
    book["ids"] = []  # replace_self copied them
    first_page[0].replace_self(nodes.title(text="Introduction"))
    book += first_page
    for caption, part in zip(captions, parts, strict=True):
        first_page.remove(part)
        book += [latex(f"\n\\bookpart{{{print_cards.tex(caption)}}}\n"), part]


class PrintEdition(SphinxPostTransform):
    default_priority = 3  # before MyST-NB keeps just one form of each output
    formats = ("latex",)

    def run(self, **kwargs: Any) -> None:
        for step in (print_outputs, unfold_cells, title_boxes, fit_tables, keep_tags):
            step(self.document)
        contents = self.env.tocs[self.config.root_doc].findall(addnodes.toctree)
        divide_into_parts(self.document, [part["caption"] for part in contents])


def setup(app: Sphinx) -> None:
    app.config.latex_additional_files = [str(STYLE)]
    app.add_latex_package(STYLE.stem, after_hyperref=True)
    app.add_post_transform(PrintEdition)
