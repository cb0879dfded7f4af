"""A plot as files: the figure in a vector format, and its numbers."""

import io
import textwrap

import matplotlib
from matplotlib.collections import Collection
from matplotlib.figure import Figure

from catsieve.files import plain
from catsieve.report.blocks import Plot
from catsieve.report.style import SETTINGS, SMALL_PT
from catsieve.tables import csv_bytes

# A browser draws more vector marks than this slowly, so such a cloud becomes pixels; axes and text stay vectors.
_MOST_MARKS = 3000
_DPI = 300
_LETTERS_PER_IN = 16.5
_SHORTEST_LINE = 30


def drawn(plot: Plot, caveat: str = "") -> Figure:
    """The figure, within `style.SETTINGS`. It travels without its page, so a `caveat` gets a strip beneath it."""
    width_in, height_in = plot.size_in
    lines = textwrap.wrap(caveat, int(_LETTERS_PER_IN * width_in))
    strip_in = 1.3 * len(lines) * SMALL_PT / 72
    figure = Figure(figsize=(width_in, height_in + strip_in))
    share = strip_in / (height_in + strip_in)
    figure.set_layout_engine("constrained", rect=(0, share, 1, 1 - share))
    plot.draw(figure)
    if lines:
        figure.text(0.99, share, "\n".join(lines), ha="right", va="top", fontsize=SMALL_PT, color="0.35")
    _wrap_labels(figure)
    for marks in figure.findobj(Collection):
        if max(len(marks.get_offsets()), len(marks.get_paths())) > _MOST_MARKS:  # type: ignore[arg-type]
            marks.set_rasterized(True)
    return figure


def _wrap_labels(figure: Figure) -> None:
    """Users' names may be long, and Matplotlib's own wrapping would read them as mathematics."""
    labels = [(axes, along, axis.label) for axes in figure.axes for along, axis in enumerate((axes.xaxis, axes.yaxis))]
    if long := [one for one in labels if len(one[2].get_text()) > _SHORTEST_LINE]:
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    for axes, along, label in long:
        letters = max(int(_LETTERS_PER_IN * axes.bbox.size[along] / figure.dpi), _SHORTEST_LINE)
        label.set_text("\n".join(textwrap.fill(line, letters) for line in label.get_text().splitlines()))


def render(plot: Plot, ending: str = "svg", caveat: str = "") -> bytes:
    """The figure as the bytes of a file with that ending, such as svg or pdf."""
    file = io.BytesIO()
    with matplotlib.rc_context(SETTINGS):
        drawn(plot, caveat).savefig(file, format=ending, dpi=_DPI)
    return file.getvalue()


def numbers(plot: Plot, caveat: str = "") -> bytes:
    """The numbers as a CSV file, with the `caveat` in each row."""
    columns, note = plain(dict(plot.data)), {"caveat": caveat} if caveat else {}
    rows = [(*row, *note.values()) for row in zip(*columns.values(), strict=True)]
    return csv_bytes([*columns, *note], rows)
