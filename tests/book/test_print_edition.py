"""The LaTeX that a small book gives. None of this needs TeX."""

import re
import shutil
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest
from claims_index import reading_order
from IPython.core.formatters import DisplayFormatter
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from print_cards import as_latex

import avi_lib as avi
from avi_lib import plots

ROOT = Path(__file__).parents[2]
TEXT = r"""# A chapter

:::{admonition} Proof of $x$
:class: note dropdown
$$
x = 1 \tag{7}
$$
:::

| A | B |
|---|---|
| short | a cell that holds a great deal more than the other |

```{claims-index}
```
"""


def verdict(label):
    claim = avi.Claim(label, "‖Jₙ − J*‖ < 5% & {x_1}")
    return avi.check_at_most(claim, "gap", 2, 1).expect("refuted", "a case")


def cell(source, shown=None, **metadata):
    data = DisplayFormatter().format(shown)[0]
    if "image/png" in data:
        data["image/png"] = b64encode(data["image/png"]).decode()
    outputs = [] if shown is None else [new_output("display_data", data)]
    return new_code_cell(source, outputs=outputs, metadata=metadata)


@pytest.fixture(scope="module")
def tex(tmp_path_factory):
    """The book's own configuration and extensions, on a chapter with stored outputs."""
    folder = tmp_path_factory.mktemp("book")
    for name in ("book/_extensions", "book/_static"):
        shutil.copytree(ROOT / name, folder / name)
    config = (ROOT / "_config.yml").read_text(encoding="utf-8").replace(": force", ': "off"')
    (folder / "_config.yml").write_text(config, encoding="utf-8")
    parts = "parts: [{caption: A part, chapters: [{file: chapter}]}]"
    (folder / "_toc.yml").write_text(f"format: jb-book\nroot: index\n{parts}")
    (folder / "index.md").write_text("# The book\n\nSee [the chapter](chapter.ipynb).")
    slider = plots.slider(plt.figure(figsize=(1, 1)), str, 2, "Nothing moves.")
    cells = [
        new_markdown_cell(TEXT),
        cell("first", verdict("(15)")),
        cell("second", verdict("(9)")),
        cell("plotting", slider, tags=["hide-input"]),
        cell("solving", tags=["hide-cell"], mystnb={"code_prompt_show": "Show the solution"}),
    ]
    metadata = {"language_info": {"name": "python"}}
    nbformat.write(new_notebook(cells=cells, metadata=metadata), folder / "chapter.ipynb")
    command = Path(sys.executable).with_name("jupyter-book"), "build", "-W", "--builder", "latex"
    subprocess.run([*command, folder], check=True)
    return (folder / "_build/latex/book.tex").read_text(encoding="utf-8")


def test_first_page_and_each_chapter_are_chapters(tex):
    found = re.findall(r"\\(?:chapter|bookpart)\{(.*?)\}", tex)
    assert found == ["Introduction", "A part", "A chapter"]


def test_proof_has_its_title_and_the_papers_number(tex):
    assert r"\begin{bookbox}{note}{Proof of \(x\)}" in tex
    assert "\\begin{equation*}\nx = 1 \\tag{7}\n\\end{equation*}" in tex


def test_solutions_code_is_printed_and_plotting_code_is_not(tex):
    assert tex.index(r"\booklead{The solution}") < tex.index("solving")
    assert "plotting" not in tex


def test_slider_gives_a_still_with_a_caption(tex):
    assert re.search(r"includegraphics.*\.png\}\s*\\caption\{Nothing moves\..*one frame", tex)


def test_fuller_column_is_wider(tex):
    narrow, wide = map(int, re.findall(r"\\X\{(\d+)\}", tex))
    assert narrow < wide


def test_claims_are_in_reading_order_and_every_link_has_its_target(tex):
    assert re.findall(r"\\begin\{bookclaim\}\{(.*?)\}", tex) == ["(9)", "(15)"]
    targets = re.findall(r"\\bookcheck\{.*?\}\}\{(.*?)\}", tex)
    assert targets == ["chapter:verdict-2", "chapter:verdict-1"]
    assert all(rf"\label{{{target}}}" in tex for target in targets)


def test_reading_order_ignores_case_and_reads_numbers():
    labels = ["(9)", "(15)", "(A2)", "a bound", "Lemma 2", "Lemma 10", "Lemma 10, corrected"]
    assert (
        sorted(labels[3:] + labels[:3][::-1], key=lambda label: reading_order((label, "")))
        == labels
    )


def test_card_keeps_its_colour_and_escapes_its_text():
    box = as_latex(verdict("Lemma")._repr_html_(), "page")
    assert r"\begin{bookcard}{B84A00}" in box
    assert r"‖Jₙ − J*‖ < 5\% \& \{x\_1\}" in box
    assert as_latex("<p>not a card</p>", "page") is None


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_missing_tex_is_reported_before_any_chapter_runs(tmp_path):
    command = shutil.which("make"), "--no-print-directory", "-C", ROOT, "pdf"
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode
    assert "needs xelatex" in done.stderr
    assert "texlive-xetex" in done.stderr
    assert not done.stdout
