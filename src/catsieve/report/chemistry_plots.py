"""Adsorption energies, energy diagrams, limiting potentials, volcanoes, scaling relations and convex hulls."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from catsieve.chemistry.mixing import MixingPoint
from catsieve.chemistry.scaling import Volcano
from catsieve.commands.paths import CompositionPaths, Paths
from catsieve.report.blocks import Plot, columns_of
from catsieve.report.point_names import error_bars, name_points
from catsieve.report.style import COLUMN_IN, GREY, PAGE_IN, SMALL_PT, formula, legend, series

MOST_LABELS = 30
UNSURE = "Open marks and dashed levels rest on a prediction; bars show how far a value may still move (RMS)."
_LEAST_SPAN_EV = 0.3  # of an axis, so that a few meV do not look like a trend
_MOST_ROWS = 48  # of names that fit beside a figure as high as a page


def adsorption(points: Sequence[Mapping[str, Any]]) -> Plot:
    """Each group's best, with a row for each host and a mark for each adsorbate."""
    free = all(point["free_energy_eV"] is not None for point in points)
    hosts = [point["group"].removesuffix(point["adsorbate"]).strip() or point["group"] for point in points]
    rows, adsorbates = list(dict.fromkeys(hosts)), list(dict.fromkeys(point["adsorbate"] for point in points))

    def draw(figure: Figure) -> None:
        axes, step = figure.subplots(), min(0.2, 0.7 / len(adsorbates))
        for host, point in zip(hosts, points, strict=True):
            index = adsorbates.index(point["adsorbate"])
            height = rows.index(host) + step * (index - (len(adsorbates) - 1) / 2)
            energy_eV = point["free_energy_eV" if free else "adsorption_eV"]
            sigma_eV = max(point["host_sigma_eV"] or 0, point["search_sigma_eV"] or 0) or None
            face = None if point["final"] else "white"
            axes.errorbar(energy_eV, height, xerr=sigma_eV, elinewidth=0.7, mfc=face, **series(index))
        every = -(-len(rows) // _MOST_ROWS)
        axes.set_yticks(range(0, len(rows), every), [formula(row) for row in rows[::every]])
        for stripe in range(0, len(rows), 2):
            axes.axhspan(stripe - 0.5, stripe + 0.5, color="0.95", linewidth=0, zorder=0)
        axes.tick_params(axis="y", length=0)
        axes.locator_params("x", nbins=6)
        low_eV, high_eV = axes.get_xlim()
        wider_eV = max(0, _LEAST_SPAN_EV - (high_eV - low_eV)) / 2
        axes.set_xlim(low_eV - wider_eV, high_eV + wider_eV)
        axes.set(xlabel=f"Adsorption {'free energy ΔG' if free else 'energy ΔE'} (eV)", ylim=(len(rows) - 0.5, -0.5))
        keys = [Line2D([], [], linestyle="", label=formula(name), **series(i)) for i, name in enumerate(adsorbates)]
        legend(figure, keys)

    reactions = "; ".join(dict.fromkeys(formula(point["reaction"]).replace("->", "→") for point in points))
    caption = f"The best structure of each group, for {reactions}."
    if not all(point["final"] for point in points):
        caption += " Open marks are not settled or rest on a predicted host; bars show how far they may move (RMS)."
    height_in = 0.9 + min(0.3 * len(rows), 1.5 + 0.13 * min(len(rows), _MOST_ROWS))
    return Plot("adsorption", caption, columns_of(points), draw, (COLUMN_IN, height_in))


def diagram(found: Paths, one: CompositionPaths) -> Plot:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for index, profile in enumerate(one.profiles):
            colour, heights = f"C{index}", np.array([level.energy_eV for level in profile.levels], dtype=float)
            ends = np.arange(len(heights))[:, None] + [-0.3, 0.3]
            axes.plot(ends.ravel(), np.repeat(heights, 2), color=colour, linewidth=0.5, zorder=1)
            axes.plot([], [], color=colour, linewidth=2, label=_named(profile.path))
            for at, level in enumerate(profile.levels):
                if level.energy_eV is None:
                    continue
                # Paths that share a level each colour a part of it.
                here = [(other.path, it.energy_eV) for other in one.profiles for it in other.levels[at : at + 1]]
                sharing = [path for path, energy_eV in here if energy_eV == level.energy_eV]
                part = np.linspace(ends[at][0], ends[at][1], len(sharing) + 1)[sharing.index(profile.path) :][:2]
                style = (0, (1, 0.7)) if level.predicted else "-"
                axes.plot(part, heights[[at, at]], color=colour, linewidth=2, linestyle=style, solid_capstyle="butt")
                if level.sigma_eV:
                    axes.errorbar(part.mean(), level.energy_eV, level.sigma_eV, color=colour, linewidth=0.7)
        _name_states(axes, one)
        axes.set(ylabel=f"{found.quantity} at {found.potential_V:g} V (eV)")
        legend(figure, title=formula(one.composition) + (", envelope over arrangements" if found.envelope else ""))

    rows = [
        {"path": profile.path, "potential_V": found.potential_V, "quantity": found.quantity, **vars(level)}
        for profile in one.profiles
        for level in profile.levels
    ]
    caption = "Each state on its own lowest arrangement." if found.envelope else f"Every state is on {one.arrangement}."
    wide = max(len(profile.levels) for profile in one.profiles) > 6
    return _plot(f"path-{one.composition}", caption, rows, draw, (PAGE_IN if wide else COLUMN_IN, 2.8))


def _name_states(axes: Axes, one: CompositionPaths) -> None:
    """Under the axis, from the highest level down, each in its path's colour; black where paths share it."""
    axes.set_xticks([])
    for at in range(max(len(profile.levels) for profile in one.profiles)):
        here = [(profile.levels[at], index) for index, profile in enumerate(one.profiles) if at < len(profile.levels)]
        paths: dict[str, list[int]] = {}
        for level, index in sorted(here, key=lambda pair: -(pair[0].energy_eV or 0.0)):
            paths.setdefault(level.state, []).append(index)
        for row, (state, indices) in enumerate(paths.items()):
            colour = f"C{indices[0]}" if len(indices) == 1 and len(here) > 1 else "black"
            place = {
                "xycoords": axes.get_xaxis_transform(),
                "xytext": (0, -4 - 9 * row),
                "textcoords": "offset points",
            }
            axes.annotate(formula(state), (at, 0), **place, ha="center", va="top", color=colour, fontsize=SMALL_PT)  # type: ignore[arg-type]


def limiting_potentials(found: Paths) -> Plot:
    rows, names = found.rows(), [one.composition for one in found.compositions]
    metals = list(found.compositions[0].atoms)
    counts = [one.atoms[metals[-1]] for one in found.compositions] if len(metals) == 2 else []
    binary = len(set(counts)) == len(names)

    def draw(figure: Figure) -> None:
        axes, count = figure.subplots(), len(found.compositions[0].profiles)
        places = np.array(counts if binary else range(len(names)))
        for index in range(count):
            own, x = rows[index::count], places + 0.08 * (index - (count - 1) / 2)
            y = np.array([row["limiting_potential_V"] for row in own], dtype=float)
            axes.plot(x, y, color=f"C{index}", linewidth=0.8 if binary else 0)
            axes.plot([], [], linewidth=0.8 if binary else 0, label=_named(own[0]["path"]), **series(index))
            _marks(axes, x, own, series(index))
            preferred = [row["preferred"] for row in own]
            axes.plot(x[preferred], y[preferred], "o", color="0.2", mfc="none", markersize=9, mew=0.6)
        if binary:
            _count_axis(axes, metals[-1])
        else:
            every = -(-len(names) // MOST_LABELS)
            axes.set_xticks(places[::every], [formula(name) for name in names[::every]], rotation=45, ha="right")
        axes.set(ylabel=f"Limiting potential from {found.quantity}\n(V vs RHE)")
        axes.set_title("Envelope over arrangements" if found.envelope else "")
        legend(figure)

    caption = "Limiting potentials. A ring marks the path preferred to its rivals, and a cross a blocked one."
    return _plot("limiting-potentials", caption, rows, draw, (PAGE_IN if len(names) > 14 else COLUMN_IN, 3.0))


def volcano(found: Paths, fit: Volcano) -> Plot:
    profiles = {row["composition"]: row for row in found.rows() if row["path"] == fit.path}
    x = np.array([point.descriptor_eV for point in fit.points])
    rows: list[dict[str, Any]] = [
        profiles[point.composition]
        | {"descriptor_eV": point.descriptor_eV, "descriptor_sigma_eV": point.descriptor_sigma_eV, "fitted_V": fitted_V}
        for point, fitted_V in zip(fit.points, fit.limit_V(x).tolist(), strict=True)
    ]

    def draw(figure: Figure) -> None:
        axes, margin_eV = figure.subplots(), 0.15 * np.ptp(x) + 0.05
        # A top far from every point would squeeze the points into a corner, and is mere extrapolation.
        span_eV = x.tolist()
        if fit.peak_eV is not None and abs(fit.peak_eV - x.mean()) < 1.5 * np.ptp(x):
            span_eV.append(fit.peak_eV)
        grid_eV = np.linspace(min(span_eV) - margin_eV, max(span_eV) + margin_eV, 400)
        limit_V = fit.limit_V(grid_eV)
        for index, line in enumerate(fit.steps):
            own_V = line.slope * grid_eV + line.intercept_eV
            if (limiting := np.isclose(own_V, limit_V)).any():
                axes.plot(grid_eV[limiting], own_V[limiting], color=f"C{index}", label=formula(line.name))
        _marks(axes, x, rows, {"color": "0.15", "marker": "o"}, [point.descriptor_sigma_eV for point in fit.points])
        if not fit.reduction:
            axes.invert_yaxis()  # so that the best is at the top
        axes.margins(y=0.12)
        axes.set(xlabel=_axis(found, fit.descriptor), ylabel="Limiting potential (V vs RHE)")
        legend(figure, title=f"Limiting step of {_named(fit.path)}")
        y, sigmas_V = ([row[column] for row in rows] for column in ("limiting_potential_V", "sigma_V"))
        points = [(row["descriptor_eV"], row["limiting_potential_V"], formula(row["composition"])) for row in rows]
        bars = error_bars(x.tolist(), y, [point.descriptor_sigma_eV for point in fit.points], sigmas_V)
        name_points(axes, points, [np.column_stack([grid_eV, limit_V]), *bars])

    caption = f"{fit.sentence()} Each line is a step's least-squares fit, drawn where that step limits."
    caption += " The figure's numbers name every point."
    return _plot(f"volcano-{fit.path}", caption, rows, draw, (COLUMN_IN, 3.0))


def scaling(found: Paths, fit: Volcano) -> Plot:
    rows: list[dict[str, Any]] = [
        {
            "composition": point.composition,
            "adsorbate": line.name,
            "reaction": fit.reactions[line.name],
            "descriptor_eV": point.descriptor_eV,
            "adsorption_eV": point.adsorption_eV[line.name],
            "sigma_eV": point.adsorption_sigma_eV[line.name],
            "predicted": point.predicted,
            "slope": line.slope,
            "intercept_eV": line.intercept_eV,
        }
        for line in fit.scaling
        for point in fit.points
    ]

    def draw(figure: Figure) -> None:
        axes, x = figure.subplots(), np.array([point.descriptor_eV for point in fit.points])
        ends_eV = np.array([x.min(), x.max()]) + 0.08 * np.ptp(x) * np.array([-1, 1])
        for index, line in enumerate(fit.scaling):
            fitted = (
                f"{line.slope:.2f} x {line.intercept_eV:+.2f} eV".replace("+", "+ ")
                .replace(" -", " − ")
                .replace("-", "−")
            )
            label = f"{formula(line.name)}*: {fitted} (RMSE {line.rmse_eV:.2f} eV)"
            axes.plot(ends_eV, line.slope * ends_eV + line.intercept_eV, color=f"C{index}", linewidth=1, label=label)
            own = [row for row in rows if row["adsorbate"] == line.name]
            x_sigmas = [point.descriptor_sigma_eV for point in fit.points]
            _marks(axes, x, own, series(index), x_sigmas, ("adsorption_eV", "sigma_eV"))
        axes.set(xlabel=_axis(found, fit.descriptor), ylabel=f"{found.quantity} of adsorption (eV)")
        legend(figure)

    caption = f"Scaling relations of {fit.path}. The energies are those of {'; '.join(fit.reactions.values())}."
    return _plot(f"scaling-{fit.path}", caption, rows, draw, (COLUMN_IN, 3.0))


def elements_of(point: MixingPoint) -> tuple[str, ...]:
    return tuple(element for element, count in point.atoms.items() if count)


def hulls(points: Sequence[MixingPoint]) -> list[Plot]:
    """One for each adsorbate and each two or three elements that are mixed, unless a triangle shows the two."""
    mixed = dict.fromkeys((point.family, point.adsorbate, elements_of(point)) for point in points)
    drawn = [one for one in mixed if len(one[2]) in (2, 3)]
    drawn = [one for one in drawn if not any(other[:2] == one[:2] and set(one[2]) < set(other[2]) for other in drawn)]
    several = len({(family, metals) for family, _, metals in drawn}) > 1
    plots = []
    for family, adsorbate, metals in drawn:
        own = [one for one in points if (one.family, one.adsorbate) == (family, adsorbate)]
        name = "-".join(filter(None, ["mixing", adsorbate or "bare", *(["".join(metals), family] if several else [])]))
        plots.append(_hull(name, metals, [one for one in own if set(elements_of(one)) <= set(metals)]))
    return plots


def _hull(name: str, metals: Sequence[str], points: Sequence[MixingPoint]) -> Plot:
    counts = np.array([[point.atoms.get(metal, 0) for metal in metals] for point in points])
    mixing_eV, stable = np.array([point.mixing_eV_per_atom for point in points]), [point.on_hull for point in points]
    label, adsorbate, family = "Mixing energy (eV/atom)", points[0].adsorbate, points[0].family

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        title = "–".join(metals) + (f" on {family}" if family else "")
        axes.set_title(f"{title}, with {formula(adsorbate)}" if adsorbate else f"{title}, bare")
        if len(metals) == 2:
            sigmas_eV = np.array([point.sigma_eV_per_atom for point in points], dtype=float)
            axes.errorbar(counts[:, 1], mixing_eV, sigmas_eV, fmt="o", color=GREY, elinewidth=0.8)
            axes.plot(
                counts[stable, 1], mixing_eV[stable], "o-", color="C0", markeredgecolor="black", mew=0.6, ms=5, zorder=3
            )
            axes.set(ylabel=label)
            _count_axis(axes, metals[1])
            return
        corners = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
        axes.fill(*corners.T, fill=False, edgecolor="0.6")
        x, y = (counts / counts.sum(1, keepdims=True) @ corners).T
        marks = axes.scatter(x, y, c=mixing_eV, s=28, linewidths=0, zorder=2)
        axes.plot(x[stable], y[stable], "o", color="black", mfc="none", markersize=8, mew=0.6)
        for metal, corner in zip(metals, corners + np.array([[0, -0.1], [0, -0.1], [0.1, 0]]), strict=True):
            axes.text(corner[0], corner[1], metal, ha="center")
        axes.set(aspect="equal")
        axes.set_axis_off()
        figure.colorbar(marks, label=label, shrink=0.8)

    rows = [vars(point) | {"references": " ".join(point.references.values())} for point in points]
    rows = [{column: value for column, value in row.items() if column != "atoms"} for row in rows]
    caption = "The lowest known structure of each composition. Those with a black edge are on the convex hull."
    return _plot(name, caption, rows, draw, (COLUMN_IN, 2.6))


def _plot(name: str, caption: str, rows: Sequence[Mapping[str, Any]], draw: Any, size_in: tuple[float, float]) -> Plot:
    columns = columns_of(rows)
    if any(any(values) for column, values in columns.items() if "sigma" in column):
        caption += f" {UNSURE}"
    return Plot(name, caption, columns, draw, size_in)


def _marks(
    axes: Axes,
    x: np.ndarray,
    rows: Sequence[Mapping[str, Any]],
    mark: Mapping[str, str],
    x_sigmas: Sequence[float | None] | None = None,
    columns: tuple[str, str] = ("limiting_potential_V", "sigma_V"),
) -> None:
    """Points with their error bars: open where predicted, and a cross where blocked."""
    y, sigmas = (np.array([row[column] for row in rows], dtype=float) for column in columns)
    across = None if x_sigmas is None else np.array(x_sigmas, dtype=float)
    axes.errorbar(x, y, sigmas, across, fmt="none", ecolor=mark["color"], elinewidth=0.7, alpha=0.6)
    for at, height, row in zip(x, y, rows, strict=True):
        face = "white" if row["predicted"] else None
        axes.plot(at, height, marker="X" if row.get("blocked") else mark["marker"], color=mark["color"], mfc=face)


def _axis(found: Paths, descriptor: str) -> str:
    quantity = f"({found.quantity})" if " " in found.quantity else found.quantity
    return " − ".join(f"{quantity}({formula(name)})" for name in descriptor.split(" − ")) + " (eV)"


def _named(path: str) -> str:
    return path.upper() if path in ("orr", "oer", "her") else path


def _count_axis(axes: Axes, metal: str) -> None:
    axes.set(xlabel=f"{metal} atoms")
    axes.locator_params("x", integer=True)
