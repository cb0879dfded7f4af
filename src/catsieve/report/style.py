"""How every figure looks, so that it goes into a paper as it is.

A figure is one column or one page wide, and is drawn at the size at which it prints. Axis labels read
"Adsorption energy (eV)". Series differ in marker as well as in colour, and `legend` keeps their names off the data.
"""

import re
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

from ase.data import atomic_numbers
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator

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
        parts = re.fullmatch(r"(\d*)((?:[A-Z][a-z]?\d*)+)", word[0])
        if parts and all(symbol in atomic_numbers for symbol in re.findall("[A-Z][a-z]?", parts[2])):
            return parts[1] + parts[2].translate(_SUBSCRIPTS)
        return word[0]

    # A word takes in a charge, as in Ce3+, or a fraction, as in Ce0.5, and is then no plain formula.
    return re.sub(r"\w+(?:\+|\.\d+)?", lowered, text)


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


def bars_size_in(names: Sequence[str], measure: str) -> tuple[float, float]:
    """The size of a figure of level bars, with those names beside them and `measure` beneath."""
    letters = max(map(len, names), default=0) + max(len(measure), 20)
    return COLUMN_IN if letters <= 50 else PAGE_IN, 0.9 + 0.16 * len(names)


def plain_log(axis: Axis) -> None:
    """Number a logarithmic axis as 1, 2, 5, 10: powers of ten would need the mathematics that is switched off."""
    low, high = axis.get_view_interval()
    steps = (1,) if high > 500 * low else (1, 2, 5) if high > 4 * low else range(1, 10)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def letter(panels: Sequence[Axes]) -> None:
    """Head the panels (a), (b) and so on."""
    for axes, name in zip(panels, ascii_lowercase, strict=False):
        axes.set_title(f"({name})", loc="left", fontweight="bold")
