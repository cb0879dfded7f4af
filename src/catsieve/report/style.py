"""How every figure looks, so that it goes into a paper as it is.

A figure is one column or one page wide, and is drawn at the size at which it prints. Axis labels read
"Adsorption energy (eV)". Series differ in marker as well as in colour, and `legend` keeps their names off the data.
"""

import re
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

from ase.data import atomic_numbers
from cycler import cycler
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# One column and two of an ACS journal, 85 and 178 mm.
COLUMN_IN, PAGE_IN = 3.33, 7.0
SMALL_PT = 7
# Okabe and Ito's colours, which colour-blind readers can tell apart. They are also "C0", "C1" and so on.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
YELLOW, GREY = "#f0e442", "#999999"
REDUCED = BLUE
"""A cation that holds an electron, such as Ce³⁺, in every figure and in the 3D view."""
_MARKERS = "osD^vPh"

SETTINGS: dict[Any, Any] = {
    "font.family": ["sans-serif", "DejaVu Sans"],  # the second has the subscripts that some versions of Arial lack
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.labelsize": 8,
    "axes.prop_cycle": cycler(color=[BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, "black"]),
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.columnspacing": 1.1,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
    "legend.borderaxespad": 0.1,
    # Text stays text, which a drawing program can edit.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a dollar sign in a user's name must not start mathematics
    "svg.hashsalt": "catsieve",  # makes a figure's bytes repeatable
}
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def formula(text: str) -> str:
    """With the counts of each chemical formula lowered: Cu10Ni3 becomes Cu₁₀Ni₃, while slab2 and Pt-4O stay."""

    def lowered(word: re.Match[str]) -> str:
        chemical = all(symbol in atomic_numbers for symbol in re.findall("[A-Z][a-z]?", word[0]))
        return word[0].translate(_SUBSCRIPTS) if chemical else word[0]

    return re.sub(r"(?<![A-Za-z_])(?:[A-Z][a-z]?\d*)+(?![\w.]\w|\w)", lowered, text)


def series(index: int) -> dict[str, Any]:
    """The colour and marker of a figure's first, second or later series, as keywords for `plot` or `scatter`."""
    return {"color": f"C{index}", "marker": _MARKERS[(index + index // len(_MARKERS)) % len(_MARKERS)]}


def legend(figure: Figure, handles: Sequence[Artist] | None = None, title: str | None = None) -> None:
    """Name `handles`, or all that has a label, above the panels and in as many columns as fit."""
    if handles is None:
        labelled = (pair for axes in figure.axes for pair in zip(*axes.get_legend_handles_labels(), strict=True))
        handles = list({label: handle for handle, label in labelled}.values())
    for columns in range(len(handles), 0, -1):
        placed = figure.legend(handles=handles, title=title, loc="outside upper center", ncols=columns)
        if columns == 1 or placed.get_window_extent().width < 0.98 * figure.bbox.width:
            return
        placed.remove()


def letter(panels: Sequence[Axes]) -> None:
    """Head the panels (a), (b) and so on."""
    for axes, name in zip(panels, ascii_lowercase, strict=False):
        axes.set_title(f"({name})", loc="left", fontweight="bold")
