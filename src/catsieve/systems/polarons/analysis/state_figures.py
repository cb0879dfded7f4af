"""Figures of a metal's oxidation states: the energy of each calculated state, and the windows that they span."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from catsieve.report.blocks import Plot, columns_of
from catsieve.report.style import COLUMN_IN, GREY, PAGE_IN, formula, legend, series
from catsieve.systems.polarons.analysis.states import Group

_MOST_PANELS = 5
_COLOURS = 7
Point = Mapping[str, Any]
Mark = Callable[[Axes, float, Point, dict[str, Any]], None]


def energies(groups: Sequence[Group], quantity: str) -> list[Plot]:
    """The adsorption or formation energy of each calculated state."""
    points = [
        {"group": group.group, "metal": group.metal, "site": group.site, "oxidation_state": state.oxidation_state}
        | {f"{quantity}_eV": state.adsorption_eV, "key": state.key, "result": state.result}
        for group in groups
        for state in group.states
        if state.adsorption_eV is not None and group.quantity == quantity
    ]

    def mark(axes: Axes, x: float, point: Point, look: dict[str, Any]) -> None:
        axes.plot(x, point[f"{quantity}_eV"], markersize=3.5, mew=0, **look)

    caption = "Each calculated state, against the bare oxide and the references listed further down."
    return _by_metal(quantity, caption, points, mark, f"{quantity.capitalize()} energy (eV)")


def windows(groups: Sequence[Group]) -> list[Plot]:
    """The span of each oxidation state, unless no group has more than one."""
    spans = [(group, [one for one in group.windows if one.lowest_eV is not None]) for group in groups]
    points = [
        {"group": group.group, "metal": group.metal, "site": group.site, **asdict(window)}
        for group, own in spans
        for window in own
    ]

    def mark(axes: Axes, x: float, point: Point, look: dict[str, Any]) -> None:
        edges_eV = [point["lowest_eV"], point["highest_eV"]]
        axes.plot([x, x], edges_eV, color=look["color"], linewidth=4, alpha=0.4, solid_capstyle="butt")
        for edge_eV, sigma_eV in zip(edges_eV, (point["lowest_sigma_eV"], point["highest_sigma_eV"]), strict=True):
            face = None if sigma_eV is None else "white"
            axes.errorbar(x, edge_eV, sigma_eV, markersize=3.5, mfc=face, mew=0.7, elinewidth=0.6, **look)

    caption = (
        "The window of each oxidation state. Where two overlap, the metal may change its charge. A filled edge is "
        "calculated; an open one rests on the surrogate, and has its standard deviation."
    )
    competing = any(len(own) > 1 for _, own in spans)
    return _by_metal("windows", caption, points, mark, "Energy above the best (eV)") if competing else []


def _by_metal(name: str, caption: str, points: Sequence[Point], mark: Mark, label: str) -> list[Plot]:
    """A panel for each site and a column for each metal; where no site has two metals, a column for each group."""
    shared = len({point["site"] for point in points}) < len({point["group"] for point in points})
    panel_of = [point["site"] if shared else "" for point in points]
    column_of = [point["metal" if shared else "group"] for point in points]
    columns, charges = list(dict.fromkeys(column_of)), sorted({point["oxidation_state"] for point in points})
    looks = {charge: series((charge - 1) % _COLOURS) for charge in charges}
    width_in = PAGE_IN if len(columns) > 4 else COLUMN_IN
    crowded = sum(map(len, columns)) > 9 * width_in

    def plot(titles: Sequence[str]) -> Plot:
        own = [at for at, title in enumerate(panel_of) if title in titles]

        def draw(figure: Figure) -> None:
            panels = figure.subplots(len(titles), sharex=True, sharey=True, squeeze=False)[:, 0]
            for at in own:
                charge = points[at]["oxidation_state"]
                x = columns.index(column_of[at]) + 0.75 * ((charges.index(charge) + 0.5) / len(charges) - 0.5)
                mark(panels[titles.index(panel_of[at])], x, points[at], looks[charge])
            for axes, title in zip(panels, titles, strict=True):
                axes.axhline(0, color=GREY, linewidth=0.6, zorder=0)
                axes.set_title(title, loc="left", fontweight="bold", pad=2)
                axes.set_xticks(range(len(columns)), [formula(column) for column in columns])
                axes.set_xticks(np.arange(len(columns) + 1) - 0.5, minor=True)
                axes.tick_params(axis="x", which="both", length=0, labelbottom=True, labelrotation=90 * crowded)
                axes.grid(axis="x", which="minor", color="0.9")
            figure.supylabel(label)
            names = [f"{charge:+d}".replace("-", "−") if charge else "0" for charge in charges]
            keys = [Line2D([], [], ls="", label=name, **looks[n]) for name, n in zip(names, charges, strict=True)]
            legend(figure, keys, "Oxidation state")

        return Plot(name, caption, columns_of([points[at] for at in own]), draw, (width_in, 1.1 + 1.4 * len(titles)))

    titles = list(dict.fromkeys(panel_of))
    return [plot(titles[first : first + _MOST_PANELS]) for first in range(0, len(titles), _MOST_PANELS)]
