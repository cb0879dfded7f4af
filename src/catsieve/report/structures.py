"""A structure as the page's viewer draws it: its active site at the origin, and the way out of the surface along z."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from ase.data import chemical_symbols, covalent_radii
from ase.data.colors import jmol_colors
from matplotlib.colors import to_hex

from catsieve.elements import NON_METAL_NUMBERS, NON_METALS
from catsieve.geometry.adsorbed import Adsorbed, adsorbed_atoms
from catsieve.geometry.atoms import unwrapped
from catsieve.geometry.neighbours import around, nearest_images, vacuum_A
from catsieve.records import Structure
from catsieve.report import style

HOST_COLOUR, OXYGEN_COLOUR, VACANCY_COLOUR = "#d8d3bd", "#d7301f", style.YELLOW
# The usual colours make Ag and Pt the same grey, and Cu and Ni the same to a colour-blind reader.
_METAL_COLOURS = (HOST_COLOUR, style.GREEN, style.ORANGE, style.SKY, style.PURPLE, "#6b4c2a", "#44475a", "#7a2fd0")
_BOND_IN_RADII = 1.15
# Covalent radii make the cations of an oxide look bonded to each other; an atom's nearest neighbour tells.
_BOND_IN_NEAREST = 1.45
_CAGE = 4  # a cation with so many anions around it has no bond to another metal atom
_VACUUM_A = 4.0
_METALLIC_SHARE = 0.3  # of non-metals, below which a solid is drawn as a metal
_BOX_A = 1000.0


@dataclass(frozen=True, eq=False)
class Highlights:
    """What a picture of a structure is about. A System's `figures.highlights(system, key, structure)` may say."""

    site_A: np.ndarray | None = None
    """The place to centre on; by default where the adsorbate binds, or else an atom of the rarest element."""
    marked_name: str = ""
    """What the marked atoms are, such as Ce³⁺."""
    marked_as_built: Sequence[int] = ()
    """Those atoms in the structure as the System builds it, for an energy that came without a geometry."""
    vacancies_A: Sequence[np.ndarray] = ()


def model(
    name: str, title: str, structure: Structure, marked: Sequence[int] = (), highlights: Highlights | None = None
) -> dict[str, Any]:
    """One cell around the site, with its bonds and each atom's kind. Marked atoms are a kind of their own."""
    highlights = highlights or Highlights()
    if abs(np.linalg.det(structure.cell_A)) < 1e-6:
        structure = replace(structure, cell_A=_BOX_A * np.eye(3))
    repeats, adsorbed = vacuum_A(structure) < _VACUUM_A, adsorbed_atoms(structure)
    site_A = _site_A(structure, adsorbed) if highlights.site_A is None else highlights.site_A
    structure = _centred(structure, site_A, repeats, marked)
    turn = _upright(structure, repeats, adsorbed)
    pairs, shifts = _bonds(structure)
    crossing = shifts.any(axis=1)
    of_atom = [(number, atom in marked) for atom, number in enumerate(structure.numbers.tolist())]
    kinds = sorted(set(of_atom), reverse=True)
    dense = bool(repeats.any() and np.isin(structure.numbers, NON_METAL_NUMBERS).mean() < _METALLIC_SHARE)
    vacancies_A = nearest_images(np.reshape(highlights.vacancies_A, (-1, 3)) - site_A, structure.cell_A) @ turn
    positions_A = structure.positions_A @ turn
    return {
        "name": name,
        "title": title,
        "positions_A": positions_A.round(2),
        "vacancies_A": vacancies_A.round(2),
        "vacancy_colour": VACANCY_COLOUR,
        "near_A": _near_A(np.vstack([positions_A[list(marked)], vacancies_A]), repeats, dense),
        "cell_A": (structure.cell_A @ turn).round(3),
        "repeats": repeats,
        "bonds": pairs[~crossing],
        "bonds_to_repeats": np.hstack([pairs, shifts])[crossing],
        "kind_of": [kinds.index(kind) for kind in of_atom],
        "kinds": [
            {
                "symbol": chemical_symbols[number],
                "name": (is_marked and highlights.marked_name) or chemical_symbols[number],
                "marked": is_marked,
                "radius_A": round(_radius_A(number, dense), 2),
            }
            for number, is_marked in kinds
        ],
    }


def coloured(models: Sequence[dict[str, Any]]) -> Sequence[dict[str, Any]]:
    """Give each kind its colour. An element keeps one colour, which no other in the same structure has."""
    atoms = Counter(one["kinds"][kind]["symbol"] for one in models for kind in one["kind_of"])
    together = {frozenset(kind["symbol"] for kind in one["kinds"]) for one in models}
    colours = {symbol: to_hex(jmol_colors[chemical_symbols.index(symbol)]) for symbol in atoms}
    colours |= {"O": OXYGEN_COLOUR, "C": "#555555"}
    of_metal: dict[str, str] = {}
    for metal in (symbol for symbol, _ in atoms.most_common() if symbol not in NON_METALS):
        beside = {other for symbols in together if metal in symbols for other in symbols}
        free = [colour for colour in _METAL_COLOURS if colour not in map(of_metal.get, beside)]
        unused = [colour for colour in free if colour not in of_metal.values()]
        of_metal[metal] = (*unused, *free, colours[metal])[0]
    for kind in (kind for one in models for kind in one["kinds"]):
        kind["colour"] = style.REDUCED if kind["marked"] else (colours | of_metal)[kind["symbol"]]
    return models


def _near_A(wanted_A: np.ndarray, repeats: np.ndarray, dense: bool) -> float | None:
    """The radius in a solid, or the depth in an open slab, beyond which atoms only hide the `wanted` ones."""
    if repeats.all():
        return round(max(5, np.linalg.norm(wanted_A, axis=1).max(initial=0) + 1), 1)
    return round(max(3.5, 1.6 - wanted_A[:, 2].min(initial=0)), 1) if repeats.any() and not dense else None


def _radius_A(number: int, dense: bool) -> float:
    """A metal's surface reads best as touching spheres; an oxide or a cluster must be seen into."""
    radius_A = covalent_radii[number]
    return 0.9 * radius_A if dense and number not in NON_METAL_NUMBERS else 0.22 + 0.36 * radius_A


def _site_A(structure: Structure, adsorbed: np.ndarray) -> np.ndarray:
    positions_A, is_cluster = unwrapped(structure), (vacuum_A(structure) > _VACUUM_A).all()
    if 0 < len(adsorbed) < len(structure.numbers):
        bound = Adsorbed.of(structure, adsorbed)
        if is_cluster:  # on the atoms beneath, or the cluster would fill only half of the picture
            return positions_A[np.concatenate([bound.site(row) for row in bound.anchors()])].mean(axis=0)
        anchors_A = positions_A[adsorbed[bound.anchors()]]
        return anchors_A[0] + nearest_images(anchors_A - anchors_A[0], structure.cell_A).mean(axis=0)
    if is_cluster:
        return positions_A.mean(axis=0)
    counts = np.bincount(structure.numbers)[structure.numbers]
    rarest_A = positions_A[counts == counts.min()]
    return rarest_A[np.argmax(rarest_A[:, 2])]


def _centred(structure: Structure, site_A: np.ndarray, repeats: np.ndarray, marked: Sequence[int]) -> Structure:
    """Along an axis that repeats, the cell around the site; along any other, all in one piece."""
    fractions = (unwrapped(structure) - site_A) @ np.linalg.inv(structure.cell_A)
    fractions -= np.rint(np.where(repeats, fractions, (fractions.min(axis=0) + fractions.max(axis=0)) / 2))
    # In a slanted cell the image nearest to the site may lie outside.
    steps = np.array(list(product(*((0, -1, 1) if along else (0,) for along in repeats))))
    for atom in marked:
        fractions[atom] += steps[np.linalg.norm((fractions[atom] + steps) @ structure.cell_A, axis=1).round(2).argmin()]
    return replace(structure, positions_A=fractions @ structure.cell_A)


def _upright(structure: Structure, repeats: np.ndarray, adsorbed: np.ndarray) -> np.ndarray:
    """The rotation that puts the site on top, and along x a slab's first vector or a cluster's adsorbate."""
    centre_A = np.delete(structure.positions_A, adsorbed, axis=0).mean(axis=0)
    if repeats.sum() >= 2:
        along, second = structure.cell_A[repeats][:2]
        up = np.cross(along, second)
        # A slab's top lies away from its fixed atoms, or else on the side of the site.
        below_A = structure.positions_A[structure.fixed] if structure.fixed.any() else structure.positions_A
        up *= np.sign(-up @ below_A.mean(axis=0)) or 1
    elif len(adsorbed) and np.linalg.norm(centre_A) > 0.3:
        up = -centre_A
        plane = np.linalg.svd(up[None])[2][1:]
        along = np.linalg.svd(structure.positions_A[adsorbed] @ plane.T)[2][0] @ plane
    else:
        return np.eye(3)
    x, z = along / np.linalg.norm(along), up / np.linalg.norm(up)
    return np.column_stack([x, np.cross(z, x), z])


def _bonds(structure: Structure) -> tuple[np.ndarray, np.ndarray]:
    """Each bond's two atoms, and the cell vectors by which the second is shifted."""
    positions_A, radii_A = structure.positions_A, covalent_radii[structure.numbers]
    first, second, vectors_A = around(structure, positions_A, 2 * _BOND_IN_RADII * radii_A.max())
    lengths_A = np.linalg.norm(vectors_A, axis=1)
    lengths_A[lengths_A < 1e-6] = np.inf
    nearest_A = np.full(len(positions_A), np.inf)
    np.minimum.at(nearest_A, first, lengths_A)
    longest_A = np.minimum(
        _BOND_IN_RADII * (radii_A[first] + radii_A[second]),
        _BOND_IN_NEAREST * np.maximum(nearest_A[first], nearest_A[second]),
    )
    bonded = lengths_A < longest_A
    anion = np.isin(structure.numbers, NON_METAL_NUMBERS)
    caged = np.bincount(first[bonded & anion[second]], minlength=len(anion)) >= _CAGE
    bonded &= (first <= second) & (anion[first] | anion[second] | ~(caged[first] | caged[second]))
    shifts = np.rint((positions_A[first] + vectors_A - positions_A[second]) @ np.linalg.inv(structure.cell_A))
    return np.column_stack([first, second])[bonded], shifts[bonded].astype(int)
