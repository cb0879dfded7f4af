"""Figures of where the electrons sit: each ground state from above, and energy against distance from the defect."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
from ase.data import chemical_symbols
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from catsieve.report.blocks import Plot, columns_of
from catsieve.report.structures import HOST_COLOUR, OXYGEN_COLOUR, VACANCY_COLOUR
from catsieve.report.style import COLUMN_IN, PAGE_IN, REDUCED, SMALL_PT, formula, legend, series
from catsieve.systems.polarons.cations import ion_name
from catsieve.systems.polarons.oxide import O
from catsieve.systems.polarons.state import PolaronState

_CATION_A = 2.5  # the width of its mark
_IN_PER_A = 0.075  # at which that mark holds a number of three digits
_PLANE_A = 0.7  # how far from the drawn plane an atom may lie
_HIGHEST_IN = 8.0
# From a little beside the defect, no row of atoms lies on the edge of the picture.
_OFF_CENTRE_A = np.array([0.31, 0.23, 0])


def top_views(best: Mapping[str, PolaronState], results: Mapping[str, str]) -> list[Plot]:
    """The `best` state of each group, on as many figures as it takes. `results` has each group's result."""
    oxide = next(iter(best.values())).site.oxide
    cells_A = np.vstack([_from_defect_A(state, oxide.crystal.positions_A) for state in best.values()])
    limits_A = np.column_stack([cells_A.min(axis=0) - 0.6 * _CATION_A, cells_A.max(axis=0) + 0.6 * _CATION_A])
    width_A, height_A, _ = np.ptp(limits_A, axis=1)
    narrow = len(best) * width_A * _IN_PER_A < COLUMN_IN or len(best) == 1
    width_in = COLUMN_IN if narrow else PAGE_IN
    columns = int(np.clip(width_in / (width_A * _IN_PER_A), 1, min(len(best), 6)))
    in_per_A = min((width_in / columns - 0.1) / width_A, 2 * _IN_PER_A)
    row_in = height_A * in_per_A + 0.27
    most = columns * max(int(_HIGHEST_IN / row_in), 1)
    caption = f"One cell of {formula(oxide.title)} from above, on the ideal lattice: "
    caption += "its top layer" if oxide.crystal.is_slab else "the plane of the defect"
    caption += f", and every {oxide.cation.reduced_ion} with its number in the key."

    def plot(groups: Sequence[str]) -> Plot:
        rows = ceil(len(groups) / columns)

        def draw(figure: Figure) -> None:
            keys: dict[str, Line2D] = {}
            for index, group in enumerate(groups):
                axes, state = figure.add_subplot(rows, columns, index + 1), best[group]
                keys |= _top_view(axes, state, 72 * in_per_A)
                ion = f": {ion_name(state.metal, state.oxidation_state)}" if state.metal else ""
                axes.set_title(formula(group) + ion, pad=2)
                axes.set(xlim=limits_A[0], ylim=limits_A[1], aspect="equal", xticks=[], yticks=[])
                axes.spines[:].set(visible=True, color="0.8")
            legend(figure, list(keys.values()))

        data = {
            "group": groups,
            "key": [best[group].key for group in groups],
            "result": [results[group] for group in groups],
            "reduced": [" ".join(map(str, best[group].polarons)) for group in groups],
        }
        return Plot("ground-states", caption, data, draw, (width_in, 0.3 + rows * row_in))

    return [plot(list(best)[first : first + most]) for first in range(0, len(best), most)]


def _from_defect_A(state: PolaronState, places_A: np.ndarray) -> np.ndarray:
    """To the nearest image of each place, from the defect or else from a polaron."""
    site, crystal = state.site, state.site.oxide.crystal
    centres_A = np.vstack([site.changed_A, crystal.positions_A[[*state.polarons, 0]]])
    return crystal.offsets_A(centres_A[0] + _OFF_CENTRE_A, places_A)


def _top_view(axes: Axes, state: PolaronState, pt_per_A: float) -> dict[str, Line2D]:
    """Draws the atoms, and gives a legend's entry for each kind."""
    site, oxide = state.site, state.site.oxide
    crystal, cation = oxide.crystal, oxide.cation
    places_A, oxygen = _from_defect_A(state, crystal.positions_A), site.numbers == O
    cations, heights_A = (site.numbers > 0) & ~oxygen, crystal.positions_A[:, 2] if crystal.is_slab else places_A[:, 2]
    if crystal.is_slab:
        near = heights_A > heights_A[cations].max() - _PLANE_A
    else:
        plane_A = min(heights_A[cations], key=abs)
        near = oxygen & (np.abs(heights_A) < np.abs(heights_A[oxygen]).min() + _PLANE_A)
        near |= cations & (np.abs(heights_A - plane_A) < _PLANE_A)
    reduced = np.isin(np.arange(len(near)), state.polarons)
    foreign = cations & (site.numbers != cation.number) & (site.numbers == crystal.numbers)
    other_plane = "deeper" if crystal.is_slab else "in another plane"
    added_A = _from_defect_A(state, site.changed_A[: site.place_A is not None])
    kinds = [
        (cation.ion, places_A[near & (site.numbers == cation.number) & ~reduced], 1, "o", HOST_COLOUR),
        *(
            (chemical_symbols[number], places_A[near & foreign & (site.numbers == number)], 0.8, "h", "0.75")
            for number in np.unique(site.numbers[foreign])
        ),
        (cation.reduced_ion, places_A[near & reduced], 1, "o", REDUCED),
        ("O", places_A[near & oxygen], 0.4, "o", OXYGEN_COLOUR),
        (f"{cation.reduced_ion}, {other_plane}", places_A[~near & reduced], 0.9, "s", REDUCED),
        ("vacancy", places_A[list(site.removed)], 0.55, "o", VACANCY_COLOUR),
        ("dopant", places_A[list(site.replaced)], 0.7, "D", "black"),
        (site.added or "adatom", added_A, 0.45 if site.added else 0.9, "^" if site.added else "*", "black"),
    ]
    keys = {}
    for name, own_A, size, marker, colour in kinds:
        if len(own_A):
            look: dict[str, Any] = {"marker": marker, "linestyle": "", "mfc": colour, "mec": "black"}
            look["mew"] = 0.8 * (colour == VACANCY_COLOUR)
            axes.plot(*own_A.T[:2], markersize=size * _CATION_A * pt_per_A, clip_on=False, **look)
            keys[name] = Line2D([], [], label=name, markersize=3 + 4 * size, **look)
    stacked: dict[tuple[float, ...], list[int]] = {}
    for point in state.polarons:
        stacked.setdefault(tuple(places_A[point, :2].round(1)), []).append(point)
    for (x_A, y_A), points in stacked.items():
        number = "\n".join(map(str, points))
        axes.text(
            x_A, y_A, number, color="white", fontsize=SMALL_PT, ha="center", va="center_baseline", linespacing=0.9
        )
    return keys


def against_distance(group: str, states: Sequence[PolaronState], rows: Sequence[Mapping[str, Any]], label: str) -> Plot:
    """Each calculated state of a group. Its row holds `energy_eV`, which `label` names, and its result."""
    site, oxide = states[0].site, states[0].site.oxide
    ion, around_defect = oxide.cation.reduced_ion, bool(len(site.changed_A))
    points = []
    for state, row in zip(states, rows, strict=True):
        own = list(state.polarons)
        between_A = oxide.distances_A[np.ix_(own, own)][np.triu_indices(len(own), 1)]
        distances_A = state.site.distances_A[own] if around_defect else between_A
        layers = sorted((oxide.layers[own] + 1).tolist()) if oxide.crystal.is_slab else []
        distance_A = float(distances_A.mean()) if len(distances_A) else 0.0
        points.append({"key": state.key, "distance_A": distance_A, "deepest_layer": max(layers, default=None), **row})

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for layer in sorted({point["deepest_layer"] or 0 for point in points}):
            own = columns_of([point for point in points if (point["deepest_layer"] or 0) == layer])
            name = f"layer {layer}" if layer else None
            axes.plot(own["distance_A"], own["energy_eV"], linestyle="", label=name, **series(max(layer - 1, 0)))
        measure = f"of {ion} from the defect" if around_defect else f"between {ion}"
        axes.set(xlabel=f"Mean distance {measure} (Å)", ylabel=label)
        if any(point["deepest_layer"] for point in points):
            legend(figure, title=f"{formula(group)}, by the deepest {ion}")
        else:
            axes.set_title(formula(group))

    caption = f"The {len(points)} calculated states of {formula(group)}. The search calculates few that lie high."
    return Plot(f"placements-{group}", caption, columns_of(points), draw)
