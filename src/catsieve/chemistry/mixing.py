"""Mixing energies, and their convex hull."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from catsieve.chemistry.energies import Forecast, add
from catsieve.chemistry.known import Known
from catsieve.chemistry.states import group_minimum
from catsieve.method import method_of

ON_HULL_EV = 1e-7


@dataclass(frozen=True)
class MixingPoint:
    """The lowest known structure of one composition, against the pure ones with the same adsorbate."""

    composition: str
    atoms: Mapping[str, int]
    adsorbate: str
    """Empty for bare hosts."""
    key: str
    result: str
    mixing_eV_per_atom: float
    above_hull_eV_per_atom: float
    on_hull: bool
    sigma_eV_per_atom: float | None
    """None once its own search and those of its pure ends are settled."""
    references: Mapping[str, str]
    """The id of each pure end's result, by its key."""
    family: str
    """Such as the support, where a campaign has several."""


def mixing_points(known: Known, forecast: Forecast, only_bare: bool = False) -> tuple[list[MixingPoint], list[str]]:
    """(E − Σ xᵢEᵢ)/N of each group's best, where Eᵢ is the best of pure element i; and the missing pure ends."""
    series: dict[tuple[str, str], dict[str, Mapping[str, int]]] = {}
    for composition, adsorbate in known.of_composition:
        if (atoms := known.chemistry.atoms(composition)) and not (only_bare and adsorbate):
            series.setdefault((composition.partition("/")[2], adsorbate), {})[composition] = atoms
    points, missing = list[MixingPoint](), list[str]()
    for (family, adsorbate), compositions in sorted(series.items()):
        found, lacking = _series(known, forecast, compositions, adsorbate, family)
        points += found
        missing += [f"{adsorbate}* on {name}" if adsorbate else f"bare {name}" for name in lacking]
    return points, missing


def _series(
    known: Known, forecast: Forecast, compositions: Mapping[str, Mapping[str, int]], adsorbate: str, family: str
) -> tuple[list[MixingPoint], list[str]]:
    elements = sorted({element for atoms in compositions.values() for element, count in atoms.items() if count})
    counts = np.array([[atoms.get(element, 0) for element in elements] for atoms in compositions.values()])
    names, sizes = list(compositions), counts.sum(1)
    ends = {(column, sizes[row]): names[row] for row, column in np.argwhere(counts == sizes[:, None])}
    needed = [[(column, size) for column in np.flatnonzero(row)] for row, size in zip(counts, sizes, strict=True)]
    on = f"/{family}" if family else ""
    lacking = sorted({f"{elements[end[0]]}{end[1]}{on}" for some in needed for end in some if end not in ends})
    rows = [row for row in np.lexsort(-counts.T[::-1]) if ends.keys() >= set(needed[row])]
    minima = {names[row]: group_minimum(known, forecast, names[row], adsorbate) for row in rows}
    # A mesh that follows the cell may jump between compositions, by an energy as large as that of mixing.
    meshes = {name: _mesh(known, energy.key or "") for name, energy in minima.items()}
    unlike = [row for row in rows if any(meshes[ends[end]] != meshes[names[row]] for end in needed[row])]
    lacking += [f"{names[row]} with the k-points of its pure ends (set engine.kpoints)" for row in unlike]
    rows = [row for row in rows if row not in unlike]
    pure = [add(*((counts[row, end[0]] / sizes[row], minima[ends[end]]) for end in needed[row])) for row in rows]
    mixing = [
        add((1 / sizes[row], minima[names[row]]), (-1 / sizes[row], end)) for row, end in zip(rows, pure, strict=True)
    ]
    mixing_eV = np.array([energy.value_eV for energy in mixing], dtype=float)
    above_eV = above_hull(counts[rows] / sizes[rows, None], mixing_eV)
    points = [
        MixingPoint(
            composition=names[row],
            atoms=compositions[names[row]],
            adsorbate=adsorbate,
            key=minima[names[row]].key or "",
            result=minima[names[row]].result or "",
            mixing_eV_per_atom=float(mixing_eV[index]),
            above_hull_eV_per_atom=float(above_eV[index]),
            on_hull=bool(above_eV[index] == 0),
            sigma_eV_per_atom=mixing[index].sigma_eV,
            references=pure[index].results,
            family=family,
        )
        for index, row in enumerate(rows)
    ]
    return points, lacking


def _mesh(known: Known, key: str) -> object:
    return method_of(known.results[key].result.settings).traits.get("k-points")


def above_hull(shares: np.ndarray, energies_eV: np.ndarray) -> np.ndarray:
    """The height of each point over the lower convex hull. The pure ends must be among the points."""
    heights_eV, present = np.zeros(len(shares)), shares > 0
    # A point can only split into phases of its own elements, which keeps each hull small.
    for elements in np.unique(present[present.sum(1) > 1], axis=0):
        within = ~present[:, ~elements].any(1)
        heights_eV[within] = _heights_eV(shares[np.ix_(within, elements)], energies_eV[within])
    return heights_eV


def _heights_eV(shares: np.ndarray, energies_eV: np.ndarray) -> np.ndarray:
    from scipy.spatial import ConvexHull

    points = np.column_stack([shares[:, 1:], energies_eV])
    # A point high above the middle gives the hull a volume even if all energies lie in one plane.
    facets = ConvexHull(np.vstack([points, [*points[:, :-1].mean(0), energies_eV.max() + 1]])).equations
    lower = facets[facets[:, -2] < -1e-6]
    heights_eV = ((points @ lower[:, :-1].T + lower[:, -1]) / lower[:, -2]).min(1)
    return np.where(heights_eV < ON_HULL_EV, 0.0, heights_eV)
