"""Which site of a file's defects a calculated structure has."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from ase.data import atomic_numbers, covalent_radii

from catsieve.elements import NON_METALS
from catsieve.geometry.atoms import BOND
from catsieve.geometry.crystals import Overlay
from catsieve.geometry.molecules import Molecule
from catsieve.records import Structure
from catsieve.systems.polarons.matching import (
    DESORBED_A,
    OFF_LATTICE,
    SITE_CHANGED,
    SiteMatch,
    lattice_points,
)
from catsieve.systems.polarons.oxide import O, Site

# Oxygen moves by more than 1 Å to give a dopant such as Pt its own coordination.
POINT_TOLERANCE_A = 1.7
OFF_SITE_A = 1.5  # a new atom this far from its start has left its site


def match_among(sites: Sequence[tuple[str, Site]], structure: Structure, overlay: Overlay) -> SiteMatch:
    """The nearest of some sites with their metals, which all have the structure's composition."""
    oxide, points = sites[0][1].oxide, lattice_points(overlay, POINT_TOLERANCE_A)
    empty = np.setdiff1d(np.arange(len(oxide.crystal.numbers)), points)
    unplaced = SiteMatch(oxide, structure, overlay, points)
    counts = {len(site.removed) + len(site.replaced) for _, site in sites}
    if len(empty) not in counts:
        return replace(unplaced, fault=OFF_LATTICE)
    emptied = np.sort(oxide.crystal.symmetry.images[:, empty])
    fits = []
    for metal, site in sites:
        gone = sorted((*site.removed, *site.replaced))
        if len(gone) == len(empty) and len(operations := np.flatnonzero((emptied == gone).all(1))):
            fits.append(_fit(unplaced, metal, site, operations))
    if not fits:
        return replace(unplaced, fault=(SITE_CHANGED, "the vacancy or dopant is at a place that is not searched"))
    away_A, found = min(fits, key=lambda fit: round(fit[0], 6))
    if found.extra_atoms and (fault := _loose(found)):
        return replace(found, fault=fault)
    if away_A > OFF_SITE_A:
        return replace(found, fault=(SITE_CHANGED, f"a new atom lies {away_A:.1f} Å from the nearest site searched"))
    return found


def _fit(unplaced: SiteMatch, metal: str, site: Site, operations: np.ndarray) -> tuple[float, SiteMatch]:
    """The operation that brings the new atoms nearest to their places, and how far the worst one then is."""
    crystal, numbers, points = site.oxide.crystal, unplaced.structure.numbers, unplaced.points.copy()
    wanted = [(symbol, crystal.positions_A[point]) for point, symbol in site.replaced.items()]
    if site.place_A is not None:
        wanted.append((site.added or metal, site.place_A))
    loose = np.flatnonzero(points < 0)
    moved_A = np.array([crystal.symmetry.move(place_A, operations) for place_A in unplaced.overlay.positions_A[loose]])
    apart_A = np.zeros((len(wanted), len(loose), len(operations)))
    for row, (symbol, place_A) in zip(apart_A, wanted, strict=True):
        row[:] = np.where(numbers[loose, None] == atomic_numbers[symbol], crystal.distances_A(moved_A, place_A), np.inf)
    if site.added in NON_METALS and len(site.ligands) == 1 and site.dopant is None:
        # H may turn about its oxygen, so that its direction only decides between operations that fit that.
        apart_A[-1] = crystal.distances_A(moved_A, crystal.positions_A[site.ligands[0]]) + 0.01 * apart_A[-1]
    nearest_A = apart_A.min(1, initial=np.inf)
    best = int(nearest_A.sum(0).round(6).argmin())
    atoms = [int(loose[row[:, best].argmin()]) for row in apart_A]
    if len(set(atoms)) < len(atoms):
        return np.inf, replace(unplaced, site=site, metal=metal)
    dopants, added = atoms[: len(site.replaced)], atoms[len(site.replaced) :]
    points[dopants] = np.argsort(crystal.symmetry.images[operations[best]])[list(site.replaced)]
    holder = dopants[list(site.replaced).index(site.dopant)] if site.dopant is not None else added[0] if metal else None
    found = replace(unplaced, points=points, site=site, operation=int(operations[best]), metal=metal, metal_atom=holder)
    extra_atoms = (*added, *_adsorbate_atoms(found, np.setdiff1d(loose, atoms)))
    return float(nearest_A[:, best].max(initial=0)), replace(found, extra_atoms=extra_atoms)


def _adsorbate_atoms(found: SiteMatch, atoms: np.ndarray) -> list[int]:
    """In the order of the site's adsorbate: within an element, by the distance from the metal."""
    if not (found.site and (mode := found.site.adsorbate)) or found.metal_atom is None:
        return []
    positions_A, molecule = found.overlay.positions_A, mode.molecule
    apart_A = found.oxide.crystal.distances_A(positions_A[found.metal_atom], positions_A[atoms])
    theirs = np.lexsort((np.linalg.norm(molecule.positions_A + (0, 0, 2), axis=1), molecule.numbers))  # noqa: RUF005
    return atoms[np.lexsort((apart_A, found.structure.numbers[atoms]))][np.argsort(theirs)].tolist()


def _loose(found: SiteMatch) -> tuple[str, str] | None:
    """The verdict and its reason where the added atom or the adsorbate has left, broken up or reacted."""
    assert found.site is not None
    site, crystal, numbers = found.site, found.oxide.crystal, found.structure.numbers
    positions_A, extra, lattice = found.overlay.positions_A, list(found.extra_atoms), found.points >= 0
    bonds_A = crystal.offsets_A(positions_A[extra, None], positions_A) * found.overlay.scale
    apart_A = np.linalg.norm(bonds_A, axis=2)
    if site.place_A is not None and (nearest_A := apart_A[0, lattice].min()) > DESORBED_A + 0.5:
        return "desorbed", f"the added atom is {nearest_A:.1f} Å from the oxide"
    if not (mode := site.adsorbate):
        return None
    first = int(site.place_A is not None)
    atoms, ratios = extra[first:], (apart_A / (covalent_radii[numbers[extra], None] + covalent_radii[numbers]))[first:]
    if not Molecule(numbers[atoms], bonds_A[first, atoms]).same_as(mode.molecule):
        return "dissociated", f"the bonds of {mode.adsorbate} changed"
    if ratios[mode.binds[0], found.metal_atom] > BOND:
        return "desorbed", f"{mode.adsorbate} has left the metal"
    if ratios[:, lattice & (numbers == O)].min() < BOND:
        return "reacted", f"{mode.adsorbate} binds to an oxygen of the oxide"
    return None
