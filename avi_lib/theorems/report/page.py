"""A page of headings, sentences and tables: as plain text, and as HTML for light and dark pages."""

from html import escape
from textwrap import fill
from typing import NamedTuple

from avi_lib.card import COLOURS

WIDTH = 88


class Item(NamedTuple):
    """A hypothesis, with its outcome."""

    label: str
    outcome: str
    text: str


Table = list[tuple[str, ...]]  # the first row and the first column are headings
Block = str | Item | Table


class Page(NamedTuple):
    title: str
    summary: str
    tone: str  # the outcome whose colour the page takes
    sections: dict[str, list[Block]]


def _text(block: Block) -> str:
    if isinstance(block, str):
        return fill(block, WIDTH, initial_indent="  ", subsequent_indent="  ")
    if isinstance(block, Item):
        line = f"{block.label} {block.outcome} {block.text}"
        return fill(line, WIDTH, initial_indent="  ", subsequent_indent=" " * 8)
    widths = [max(map(len, column)) for column in zip(*block, strict=True)]
    return "\n".join(
        "    " + "   ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in block
    )


def as_text(page: Page) -> str:
    sections = ("\n".join([name, *map(_text, blocks)]) for name, blocks in page.sections.items())
    return "\n\n".join([f"{page.title}\n{_text(page.summary)}", *sections])


def _cell(text: str, heading: bool) -> str:
    # Not a <table>: notebooks and themes paint those in colours of their own.
    return f'<div role="{"columnheader" if heading else "cell"}">{escape(text)}</div>'


def _html(block: Block) -> str:
    if isinstance(block, str):
        return f"<div>{escape(block)}</div>"
    if isinstance(block, Item):
        head = (
            f'<b>{escape(block.label)}</b> <span style="background:{COLOURS[block.outcome]};'
            f'color:#fff;border-radius:3px;padding:0 .4em;white-space:nowrap">'
            f"{block.outcome}</span>"
        )
        return f'<div style="margin:.2em 0">{head} {escape(block.text)}</div>'
    rows = "".join(
        '<div role="row" style="display:grid;grid-template-columns:4fr 2fr 3fr;gap:1em;'
        f'border-bottom:1px solid #8886">{"".join(_cell(text, i == 0) for text in row)}</div>'
        for i, row in enumerate(block)
    )
    return f'<div role="table" style="max-width:34em;margin:.4em 0">{rows}</div>'


def as_html(page: Page) -> str:
    """The text takes the page's own colour, and the background is a faint tint."""
    colour = COLOURS[page.tone]
    body = "".join(
        f'<div style="margin-top:.8em"><b>{escape(name)}</b></div>{"".join(map(_html, blocks))}'
        for name, blocks in page.sections.items()
    )
    return (
        f'<div class="report tex2jax_ignore mathjax_ignore" style="border-left:5px solid {colour};'
        f"background:{colour}14;padding:.6em .9em;margin:.4em 0;font-size:.92em;line-height:1.55;"
        f'overflow-wrap:anywhere"><div><b>{escape(page.title)}</b></div>'
        f"<div><i>{escape(page.summary)}</i></div>{body}</div>"
    )
