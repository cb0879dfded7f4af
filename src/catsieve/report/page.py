"""One self-contained HTML page from sections, and its figures as files."""

import base64
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2

from catsieve.errors import InputError
from catsieve.files import PAGE_ENDINGS, TEMPLATES, plain, write_whole
from catsieve.report.blocks import PageSection, Plot, Viewer
from catsieve.report.figure_files import numbers
from catsieve.report.figure_files import render as render

_PAGE_ROWS = 50
# Up to this many rows are shown at once, so that the answer of a usual campaign prints whole.
_WHOLE_ROWS = 100
_MOST_NAME_LENGTH = 120


def write_page(
    path: Path,
    title: str,
    sections: Sequence[PageSection],
    subtitle: str = "",
    figures: Path | None = None,
    ending: str = "svg",
    caveat: str = "",
) -> None:
    """Write a page that needs no network and no other file, and from which each figure and its numbers can be saved.

    The folder `figures` also gets each figure as a file with that ending, and its numbers as CSV.
    A `caveat` stands at the top of the page, and on each figure and its numbers.
    """
    if path.suffix.lower() not in PAGE_ENDINGS:  # so that no slip replaces a table or campaign.yaml
        raise InputError(f"{path}: this output is a web page. Give a name that ends in .html.")
    used: Counter[str] = Counter()

    def files_of(plot: Plot) -> dict[str, str]:
        # A name may hold a user's own words, and two of those may differ only in what a file's name cannot.
        name = re.sub(r"[^\w.+-]", "_", plot.name)[:_MOST_NAME_LENGTH]
        used[name] += 1
        name += f"-{used[name]}" if used[name] > 1 else ""
        files = {kind: render(plot, kind, caveat) for kind in dict.fromkeys(("svg", ending))}
        files["csv"] = numbers(plot, caveat)
        if figures:
            figures.mkdir(parents=True, exist_ok=True)
            for kind in (ending, "csv"):
                write_whole(figures / f"{name}.{kind}", files[kind])
        return {"name": name} | {kind: base64.b64encode(content).decode() for kind, content in files.items()}

    loader = jinja2.FileSystemLoader(TEMPLATES / "report")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters.update(files=files_of, plain=plain, kind=lambda block: type(block).__name__)
    pages.filters.update(page_rows=lambda rows: _WHOLE_ROWS if len(rows) <= _WHOLE_ROWS else _PAGE_ROWS)
    pages.filters.update(verbatim=lambda name: loader.get_source(pages, name)[0])
    shown = sorted((section for section in sections if section.blocks), key=lambda section: not section.leads)
    has_viewer = any(isinstance(block, Viewer) for section in shown for block in section.blocks)
    texts = {"title": title, "subtitle": subtitle, "caveat": caveat}
    write_whole(path, pages.get_template("page.html").render(sections=shown, has_viewer=has_viewer, **texts))
