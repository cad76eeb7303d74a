"""A verdict's card, or a report, as a coloured box in the PDF. Its HTML is the only source."""

import re
from xml.etree.ElementTree import Element, fromstring

CARD = re.compile(r'<div class="(?:verdict|report) .*?border-left:5px solid #(\w{6})')
ESCAPES = str.maketrans(
    {mark: "\\" + mark for mark in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
)


def tex(text: str | None) -> str:
    """Escape TeX's own characters. The rest is left to the font."""
    return (text or "").translate(ESCAPES)


def badge(text: str, colour: str) -> str:
    return rf"\bookbadge{{{colour.lstrip('#').upper()}}}{{{tex(text)}}}"


def _latex(element: Element) -> str:
    if element.tag == "details":  # the summary names the hypotheses that are met
        return _latex(element[0])
    if element.get("role") == "row":
        return r"\bookrow" + "".join(f"{{{tex(cell.text)}}}" for cell in element) + "\n"
    if colour := re.match(r"background:(#\w{6})", element.get("style", "")):
        return badge(element.text or "", colour[1])
    inside = tex(element.text) + "".join(_latex(child) + tex(child.tail) for child in element)
    if command := {"b": "textbf", "i": "textit"}.get(element.tag):
        return rf"\{command}{{{inside}}}"
    gap = r"\smallskip{}" if "margin-top" in element.get("style", "") else ""
    return f"{gap}{inside}\\par\n"


def as_latex(html: str, page: str) -> str | None:
    """The box, labelled for the claims index, or None if this HTML is not a card."""
    if not (found := CARD.search(html)):
        return None
    card = fromstring(html)
    anchor = card.get("id")
    label = rf"\phantomsection\label{{{page}:{anchor}}}" if anchor else ""
    return f"\n\\begin{{bookcard}}{{{found[1].upper()}}}{label}{_latex(card)}\\end{{bookcard}}\n"
