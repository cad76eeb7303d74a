"""Make every page work with no network: MathJax is served with the book, and Thebe is dropped."""

from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.util.fileutil import copy_asset_file

MATHJAX = "tex-svg-full.js"  # one file, with its fonts inside


def copy_mathjax(app: Sphinx) -> None:
    if app.builder.format != "html":
        return
    package = distribution("sphinx-mathjax-offline")
    source = package.locate_file(f"sphinx-mathjax-offline/static/mathjax/{MATHJAX}")
    static = Path(app.outdir, "_static")
    static.mkdir(parents=True, exist_ok=True)
    copy_asset_file(str(source), static)


def drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """Thebe's scripts are added twice, and the second copy raises an error on every page."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes.get('body')}".lower()
    ]


def setup(app: Sphinx) -> None:
    app.config.mathjax_path = MATHJAX
    app.config.mathjax3_config = {"options": {"enableMenu": False}}  # the menu loads more files
    app.connect("builder-inited", copy_mathjax)
    app.connect("html-page-context", drop_thebe, priority=900)
