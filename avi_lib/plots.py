"""The figures that chapters share, in one style. The colours are Okabe and Ito's."""

import re
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from io import BytesIO
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import Image

from avi_lib.arrays import Floats
from avi_lib.geometry.convex import ConvexSet
from avi_lib.geometry.maps import IntervalMap
from avi_lib.geometry.points import directions
from avi_lib.verdict import Verdict

BLUE, RED, GREEN, ORANGE, SKY, PURPLE = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#e69f00",
    "#56b4e9",
    "#cc79a7",
)

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={[BLUE, RED, GREEN, ORANGE, SKY, PURPLE]})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "figure.dpi": 140,
    "figure.figsize": (7.2, 3.0),
    "font.size": 10,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "mathtext.fontset": "cm",
}


def use_style() -> None:
    """Make the book's style Matplotlib's default."""
    plt.style.use(STYLE)


def envelope(ax: Axes, verdict: Verdict, radius: float) -> None:
    """The farthest path of a checked run, the highest envelope, and the radius they approach."""
    t, distance, bound = (verdict.series[name] for name in ("time", "distance", "envelope"))
    ax.plot(t, distance, color=BLUE, label="farthest path")
    ax.plot(t, bound, color=RED, linewidth=1, label="envelope")
    ax.axhline(radius, color="black", linestyle="--", linewidth=1, label=r"$\epsilon/(1-\alpha)$")
    ax.set(xlabel="ODE time $t_n$", ylabel=r"$\Vert J_n - J^*\Vert$", ylim=(0, 2.5 * radius))


def equilibrium_corners(G: ArrayLike, epsilon: float) -> Floats:
    """The corners of ``max |GJ - J| <= epsilon`` in the plane, as two rows: x and y."""
    square = epsilon * np.array([[1, 1, -1, -1], [1, -1, -1, 1]], dtype=float)
    return np.asarray(np.linalg.solve(np.asarray(G, dtype=float) - np.eye(2), square), dtype=float)


def equilibria(ax: Axes, G: ArrayLike, epsilon: float) -> None:
    """The plane of a two-state model with TJ = GJ, and its set of equilibria."""
    ax.fill(*equilibrium_corners(G, epsilon), color=SKY, label=r"residual $\leq\epsilon$")
    ax.plot(0, 0, "k*", zorder=5, label="$J^*$")
    ax.set(xlabel="$J(1)$", ylabel="$J(2)$", aspect="equal")


def convex(ax: Axes, S: ConvexSet, **style: Any) -> None:
    """A convex set in the plane. The `style` goes to Matplotlib's ``fill``."""
    ax.fill(*S.extreme(directions(2, 120)).T, **style)


def graph(ax: Axes, H: IntervalMap, low: float, high: float) -> None:
    """The graph of a set-valued map on the line, with the axis on which its equilibria lie."""
    x = np.linspace(low, high, 801)
    bottom, top = (end(x[:, None]) for end in H.ends)
    ax.fill_between(x, bottom, top, where=(bottom <= top).tolist(), color=BLUE, linewidth=1.5)
    ax.axhline(0, color="0.5", linewidth=0.5)
    ax.set(xlabel="$x$", ylabel="$H(x)$")


# The handlers find their pictures by position, so that copies on one page cannot interfere.
_SHOW = """
const frames = [...this.closest('.slider').querySelectorAll('img')];
frames.forEach((frame, k) => frame.hidden = k != this.value);
this.setAttribute('aria-valuetext', frames[this.value].dataset.value);
if (event.isTrusted && this.previousSibling.timer) this.previousSibling.click();
"""
_PLAY = """
const range = this.nextSibling;
const move = k => { range.value = k; range.dispatchEvent(new Event('input')); };
const step = () => range.value == range.max ? this.click() : move(range.valueAsNumber + 1);
if (!this.timer && range.value == range.max) move(0);
const pause = Math.min(700, 6000 / range.max);
this.timer = this.timer ? clearInterval(this.timer) : setInterval(step, pause);
this.textContent = this.timer ? 'Pause' : 'Play';
"""
# JupyterLab would cancel these keys.
_KEEP_ARROWS = "if (event.key.startsWith('Arrow')) event.stopPropagation()"


@dataclass(frozen=True, repr=False)
class Slider:
    """A figure with its frames inside, so that it moves with no kernel and no network."""

    html: str
    still: bytes  # the middle frame as a PNG, for print
    description: str

    def __repr__(self) -> str:
        return self.description

    def _repr_html_(self) -> str:
        return self.html

    def _repr_png_(self) -> bytes:
        return self.still


def _encode(picture: Image.Image, kind: str, **options: Any) -> bytes:
    picture.save(file := BytesIO(), kind, **options)
    return file.getvalue()


def _compress(picture: Image.Image) -> str:
    """A plot has few colours, so a palette makes it several times smaller."""
    reduced = picture.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    data = _encode(reduced, "webp", lossless=True, method=1, quality=25)
    return f"data:image/webp;base64,{b64encode(data).decode()}"


def _titles(figure: Figure) -> list[str]:
    """The figure's titles, without the marks of TeX, which a screen reader would spell out."""
    titles = [ax.get_title(side) for ax in figure.axes for side in ("left", "center", "right")]
    plain = (re.sub(r"\\[,;!]|[\\${}]", " ", title) for title in (figure.get_suptitle(), *titles))
    return [" ".join(title.split()) for title in plain]


def _slider_html(sources: list[str], values: list[str], description: str) -> str:
    label = escape(description)
    pictures = "".join(
        f'<img src="{source}" alt="{label}" data-value="{escape(value)}"{" hidden" if k else ""}>'
        for k, (source, value) in enumerate(zip(sources, values, strict=True))
    )
    return (
        '<div class="slider tex2jax_ignore mathjax_ignore" style="width:fit-content">'
        f'{pictures}<div style="display:flex;gap:1em;align-items:center;margin:.4em 0">'
        f'<button type="button" onclick="{escape(_PLAY)}" style="min-width:5em;height:2.4em;'
        'color:inherit;background:none;border:1px solid;border-radius:4px">Play</button>'
        f'<input type="range" min="0" max="{len(sources) - 1}" value="0" autocomplete="off" '
        f'aria-label="{label}" aria-valuetext="{escape(values[0])}" oninput="{escape(_SHOW)}" '
        f'onkeydown="{_KEEP_ARROWS}" '
        f'style="flex:1;min-width:0;height:2.4em;accent-color:{BLUE}"></div></div>'
    )


def slider(figure: Figure, draw: Callable[[int], Any], frames: int, description: str) -> Slider:
    """Call ``draw(k)`` for k = 0, 1, ..., ``frames - 1``, and put a slider under the figure.

    The first frame fixes the layout, and the middle one is the still in the PDF. A screen reader
    announces the `description`, and whichever titles change from frame to frame.
    """
    if frames < 2:
        raise ValueError(f"a slider needs at least 2 frames, not {frames}")
    canvas, sources, titles = FigureCanvasAgg(figure), [], []
    for k in range(frames):
        draw(k)
        canvas.draw()  # type: ignore[no-untyped-call]
        figure.set_layout_engine("none")  # or the axes would shift from frame to frame
        pixels = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
        picture = Image.fromarray(pixels).convert("RGB")
        sources.append(_compress(picture))
        titles.append(_titles(figure))
        if k == frames // 2:
            still = _encode(picture, "png", dpi=(figure.dpi, figure.dpi))
    plt.close(figure)  # or a notebook would also show it as a plain figure
    constant = set(titles[0]).intersection(*titles)
    values = [
        "; ".join(title for title in shown if title not in constant) or f"{k} of {frames}"
        for k, shown in enumerate(titles, 1)
    ]
    return Slider(_slider_html(sources, values, description), still, description)
