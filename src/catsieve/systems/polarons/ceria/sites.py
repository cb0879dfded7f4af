"""The sites of a single atom on the ceria slabs, with the patterns of surface oxygen that make them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from catsieve.errors import InputError
from catsieve.systems.polarons.ceria.slabs import GRID, VACUUM_A, Slab
from catsieve.systems.polarons.config import Pattern
from catsieve.systems.polarons.metals import METALS
from catsieve.systems.polarons.oxide import Site
from catsieve.systems.polarons.seats import lowered

CE_O_BOND_A = 2.9

# The fewest moves that give the metal three and four ligands; among those, the lowest in point-charge energy.
PATTERNS = {
    "2O": Pattern(),
    "3O": Pattern(remove=((1.5, 0),), add=((1, 0.5),)),
    "4O": Pattern(remove=((1.5, 0), (-0.5, 1)), add=((1, 0.5), (0, 0.5))),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class CeriaSite(Site):
    """A slab with its top oxygen on the points `oxygen`, and a spot for any metal."""

    slab: Slab
    spot: str
    oxygen: tuple[int, ...]

    @cached_property
    def cations(self) -> np.ndarray:
        return np.arange(self.slab.upper_ce)

    @cached_property
    def oxygen_counts(self) -> np.ndarray:
        """For each upper Ce, how many of the top oxygen are bound to it."""
        return (self.slab.distances_A[: self.slab.upper_ce, list(self.oxygen)] < CE_O_BOND_A).sum(1)

    @property
    def metal_distances_A(self) -> np.ndarray:
        return self.distances_A[: self.slab.upper_ce]

    def possible_spins(self, metal: str, polarons: int) -> range:
        possible = metal and polarons <= METALS[metal].most_polarons
        return super().possible_spins(metal, polarons) if possible else range(0)

    def bare_key(self) -> str:
        return f"bare_{bare_site(self).name if self.slab.layout.vacant else 'clean'}_{self.slab.name}"

    def start_A(self, number: int) -> np.ndarray:
        spot_A = spot_place_A(self.slab, self.spot) - (0, 0, self.slab.layout.metal[self.spot][1])
        return lowered(self.slab.crystal, self.points, self.numbers[self.points], spot_A, number)


def spot_place_A(slab: Slab, spot: str) -> np.ndarray:
    twelfths, height_A = slab.layout.metal[spot]
    return np.array(
        [*np.divide(slab.on_grid(twelfths), GRID) @ slab.plane_A, VACUUM_A / 2 + slab.thickness_A + height_A]
    )


def sideways_A(slab: Slab, place_A: np.ndarray, spot: str) -> np.ndarray:
    """How far beside the spot each symmetry operation puts a place."""
    offsets_A = slab.crystal.offsets_A(slab.crystal.symmetry.move(place_A), spot_place_A(slab, spot))
    return np.linalg.norm(offsets_A[:, :2], axis=1)


def operations_onto(slab: Slab, place_A: np.ndarray, spot: str) -> np.ndarray:
    """The operations that bring the copy of the spot nearest to a place onto the spot itself."""
    symmetry, best = slab.crystal.symmetry, sideways_A(slab, place_A, spot).argmin()
    copy_A = (spot_place_A(slab, spot) - symmetry.shifts_A[best]) @ symmetry.turns[best].T
    return np.flatnonzero(sideways_A(slab, copy_A, spot) < 0.01)


@cache
def standard_sites(slab: Slab) -> dict[str, CeriaSite]:
    """The facet's three sites. The first has the unreconstructed surface."""
    if slab.layout.vacant:
        return {name: _site(slab, name, "hollow", _moved(slab, pattern)) for name, pattern in PATTERNS.items()}
    return {spot: _site(slab, spot, spot, slab.clean) for spot in slab.layout.metal}


def site_with(
    slab: Slab, spot: str | None, oxygen: Sequence[int], operations: np.ndarray
) -> tuple[CeriaSite, np.ndarray]:
    """The site that one of the operations makes of this top oxygen, and all that do so. A bare slab has no spot."""
    images = np.sort(slab.crystal.symmetry.images[operations][:, list(oxygen)])
    standard = [site for site in standard_sites(slab).values() if spot in (None, site.spot)]
    for site in standard:
        if (same := (images == sorted(site.oxygen)).all(1)).any():
            return site, operations[same]
    smallest = min(map(tuple, images.tolist()))
    return _other_site(slab, smallest), operations[(images == smallest).all(1)]


def bare_site(site: CeriaSite) -> CeriaSite:
    """The site that names this one's surface once the metal is gone."""
    return site_with(site.slab, None, site.oxygen, np.arange(len(site.slab.crystal.symmetry.images)))[0]


def site_of_pattern(slab: Slab, pattern: Pattern) -> CeriaSite:
    site = _hollow_site(slab, _moved(slab, pattern))
    if not site.ligands:
        raise InputError("it leaves no oxygen next to the metal at (0.5, 0.5). Keep one at (0.5, 0) or (0.5, 1).")
    return site


@cache
def site_named(slab: Slab, name: str) -> CeriaSite | None:
    """The site of a name as keys have it."""
    if name in standard_sites(slab):
        return standard_sites(slab)[name]
    if not (slab.layout.vacant and (match := re.fullmatch(r"\dO\.([0-9a-f]{1,8})", name))):
        return None
    oxygen = tuple(int(point) for bit, point in enumerate(slab.top) if int(match[1], 16) >> bit & 1)
    if len(oxygen) != len(slab.clean):
        return None
    site = _hollow_site(slab, oxygen)
    return next((one for one in (site, bare_site(site)) if one.name == name), None)


def _hollow_site(slab: Slab, oxygen: Sequence[int]) -> CeriaSite:
    return site_with(slab, "hollow", oxygen, operations_onto(slab, spot_place_A(slab, "hollow"), "hollow"))[0]


@cache
def _other_site(slab: Slab, oxygen: tuple[int, ...]) -> CeriaSite:
    """Its name spells the pattern out, one bit a place, so that a key never depends on what a user called it."""
    bits = sum(1 << bit for bit, point in enumerate(slab.top) if point in oxygen)
    return _site(slab, f"{len(_ligands(slab, 'hollow', oxygen))}O.{bits:x}", "hollow", oxygen)


def _site(slab: Slab, name: str, spot: str, oxygen: tuple[int, ...]) -> CeriaSite:
    points = np.arange(slab.atoms)
    points[list(slab.clean)] = oxygen
    place_A, ligands = spot_place_A(slab, spot), _ligands(slab, spot, oxygen)
    return CeriaSite(
        oxide=slab, name=name, points=points, place_A=place_A, ligands=ligands, slab=slab, spot=spot, oxygen=oxygen
    )


def _ligands(slab: Slab, spot: str, oxygen: tuple[int, ...]) -> tuple[int, ...]:
    distances = slab.crystal.distances_A(spot_place_A(slab, spot), slab.crystal.positions_A[slab.top])
    return tuple(int(point) for point in slab.top[distances < distances.min() + 0.1] if point in oxygen)


def _moved(slab: Slab, pattern: Pattern) -> tuple[int, ...]:
    if len(pattern.remove) != len(pattern.add):
        raise InputError(
            f"it removes {len(pattern.remove)} oxygen and adds {len(pattern.add)}, which changes the stoichiometry. "
            "Add as many as you remove."
        )
    removed, added = ([_top_point(slab, *place) for place in places] for places in (pattern.remove, pattern.add))
    for place, point in zip(pattern.remove, removed, strict=True):
        if point not in slab.clean or removed.count(point) > 1:
            raise InputError(f"there is no oxygen left to remove at {place}. It starts at (i + 0.5, j), once a cell.")
    for place, point in zip(pattern.add, added, strict=True):
        if point in slab.clean or added.count(point) > 1:
            raise InputError(f"the place {place} is taken. The free ones are (i, j + 0.5), once a cell.")
    moves = dict(zip(removed, added, strict=True))
    return tuple(moves.get(point, point) for point in slab.clean)


def _top_point(slab: Slab, x: float, y: float) -> int:
    if not all(-1 <= value < repeat for value, repeat in zip((x, y), slab.repeats, strict=True)):
        raise InputError(
            f"({x}, {y}) lies outside the {slab.name[4:]} cell, which is too small for it. Enlarge `cell`."
        )
    if (x % 1, y % 1) not in ((0.5, 0), (0, 0.5)):
        raise InputError(f"({x}, {y}) is no place for oxygen. Those are (i + 0.5, j) and (i, j + 0.5).")
    return int(slab.top[(slab.grid[slab.top] == slab.on_grid((round(12 * x), round(12 * y)))).all(1)][0])
