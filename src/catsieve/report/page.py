"""One self-contained HTML page from sections."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from catsieve.files import TEMPLATES, write_whole
from catsieve.report.blocks import Plot, Section

# Dollar signs in users' names must not start mathematics; the salt makes a figure's bytes repeatable.
_STYLE = {
    "text.parse_math": False,
    "svg.hashsalt": "catsieve",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 9,
}


def render(plot: Plot, ending: str = "svg") -> bytes:
    """The figure as the bytes of an SVG or PDF file."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=plot.size_in, layout="constrained")
        plot.draw(figure)
        file = io.BytesIO()
        figure.savefig(file, format=ending, dpi=150)
    return file.getvalue()


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    """Write a page that needs no network and no other file."""
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES / "report"), autoescape=True)
    pages.filters["svg"] = lambda plot: base64.b64encode(render(plot)).decode()
    pages.filters["kind"] = lambda block: type(block).__name__
    write_whole(path, pages.get_template("page.html").render(title=title, sections=sections))
