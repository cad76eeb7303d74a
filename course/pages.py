"""Feedback for a student, and the page on which an instructor reads the proofs."""

from html import escape

from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

from course.assemble import find_loose_text
from course.gradebook import Entry
from course.kernel import MOST_CHARACTERS, error_in
from course.masters import RUBRIC, Cell, Master, is_proof, is_test, label

MATHJAX = "https://cdn.jsdelivr.net/npm/mathjax@3.2.2/es5/tex-svg-full.js"
# Students' text is escaped. The policy is a second guard: no other script, and no outside image.
POLICY = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src {MATHJAX}"
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 50em; margin: 2em auto; padding: 0 1em }
pre { background: #f4f4f4; padding: .6em; white-space: pre-wrap; overflow-wrap: anywhere }
pre.output { background: none; margin-top: -.8em } img { max-width: 100% }
table { border-collapse: collapse } td, th { border-bottom: 1px solid #ccc; padding: .2em 1em }
section { border-left: 4px solid #999; padding: .1em 1em; margin: 1em 0 }
mjx-container[display] { overflow: auto hidden }
.full { border-color: #1a7f37 } .short { border-color: #c62828 }
"""


class _Renderer(IPythonRenderer):  # type: ignore[misc]
    def inline_math(self, body: str) -> str:
        return rf"\({escape(body)}\)"


def _markdown(text: str, attachments: object = None) -> str:
    renderer = _Renderer(escape=True, attachments=attachments, exclude_anchor_links=True)
    try:
        return str(MarkdownWithMath(renderer=renderer).render(text))
    except Exception:  # a missing image, or anything else that a student's text provokes
        return f"<pre>{escape(text)}</pre>"


def _page(title: str, parts: list[str]) -> bytes:
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f'<title>{escape(title)}</title><style>{STYLE}</style><script defer src="{MATHJAX}">'
        f"</script><h1>{escape(title)}</h1>"
    )
    return "\n".join([head, *parts, "</html>"]).encode(errors="replace")


def _cell(cell: Cell) -> str:
    """A cell with its text and figures. Only a student's own code is shown."""
    if cell.cell_type != "code":
        return _markdown(cell.source, cell.get("attachments"))
    parts = [] if label(cell) else [f"<pre>{escape(cell.source)}</pre>"]
    for output in cell.outputs:
        data = output.get("data", {})
        if "image/png" in data:
            image = escape(str(data["image/png"]))
            parts.append(f'<img alt="A figure" src="data:image/png;base64,{image}">')
        elif text := output.get("text") or data.get("text/plain"):
            parts.append(f'<pre class="output">{escape(str(text)[:MOST_CHARACTERS])}</pre>')
    if error := error_in(cell):
        parts.append(f'<pre class="output">{escape(error)}</pre>')
    return "".join(parts)


def _out_of(mark: float | None, points: float) -> str:
    return "not marked" if mark is None else f"{mark:g} out of {points:g}"


def _item(entry: Entry, item: str) -> str:
    mark, points = entry.mark(item), entry.master.points[item]
    kind = "" if mark is None else "full" if mark == points else "short"
    message = entry.result.messages.get(item)
    why = f"<pre>{escape(message)}</pre>" if message else ""
    return f'<section class="{kind}"><p><b>{item}: {_out_of(mark, points)}</b></p>{why}</section>'


def feedback(entry: Entry) -> bytes:
    """The marks, the comments and the graded notebook, without the code of any test."""
    points, result = entry.master.points, entry.result
    rows = {item: _out_of(entry.mark(item), points[item]) for item in points}
    if "adjustment" in entry.entered:
        rows["adjustment"] = f"{entry.mark('adjustment') or 0:+g}"
    rows["total"] = _out_of(entry.total, sum(points.values()))
    comments = {item: escape(mark.comment) for item, mark in entry.entered.items()}
    parts = [f'<section class="short"><p>{escape(fault)}</p></section>' for fault in result.faults]
    parts.append("<table><tr><th>Part<th>Marks<th>Comment")
    parts += [f"<tr><td>{k}<td>{mark}<td>{comments.get(k, '')}" for k, mark in rows.items()]
    parts.append("</table>")
    for cell in result.cells:
        if not is_test(cell):
            parts.append(_cell(cell))
        elif label(cell) in points:
            parts.append(_item(entry, label(cell)))
    return _page(f"{entry.master.name}: {entry.student.name} ({entry.student.id})", parts)


def proofs(master: Master, entries: list[Entry]) -> bytes:
    """Each question with its model proof and rubric, and then every student's attempt."""
    parts, cells = [], master.notebook.cells
    for above, proof in ((cells[k - 1], cell) for k, cell in enumerate(cells) if is_proof(cell)):
        item = label(proof)
        parts += [f"<hr><h2>{item}</h2>", "" if label(above) else _markdown(above.source)]
        model = _markdown(RUBRIC.sub(r"**Rubric**\n\1", proof.source))
        parts.append(f'<section class="full"><h3>Model proof</h3>{model}</section>')
        for entry in entries:
            own = "".join(_cell(c) for c in entry.result.cells if c.metadata.get("part") == item)
            own = own or f"<p>No answer ({entry.status}).</p>"
            if loose := find_loose_text(entry.result.cells, item):
                own += f"<h4>Text elsewhere in the notebook</h4>{''.join(map(_cell, loose))}"
            mark = _out_of(entry.mark(item), master.points[item])
            if item in entry.stale:
                mark += f" (changed since you gave it {entry.stale[item]:g})"
            parts.append(f"<section><h3>{escape(entry.student.id)}: {mark}</h3>{own}</section>")
    return _page(f"{master.name}: proofs to mark. Not for students", parts)
