"""A calculated structure on its site: which of its atoms are which, whatever their order, origin and axes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from catsieve.geometry.crystals import Overlay
from catsieve.records import Structure
from catsieve.systems.polarons.oxide import O, Oxide, Site
from catsieve.systems.polarons.state import PolaronState

LIGAND_A = 2.4
DESORBED_A = 3.0
SITE_CHANGED = "site changed"
OFF_LATTICE = ("reconstructed", "an atom of the oxide has left its lattice")


@dataclass(frozen=True, eq=False)
class SiteMatch:
    """What the geometry of a structure says. Atoms are numbered as in that structure."""

    oxide: Oxide
    structure: Structure
    overlay: Overlay
    points: np.ndarray
    """The point of each atom; -1 for those that are added."""
    site: Site | None = None
    operation: int = 0
    """It takes the overlay onto the site."""
    metal: str = ""
    metal_atom: int | None = None
    extra_atoms: tuple[int, ...] = ()
    """The added atom and the adsorbate, in the order of the site's structure."""
    fault: tuple[str, str] | None = None
    """The verdict and its reason, where the geometry is that of no candidate."""
    remark: str = ""
    """How it departs from its site while it keeps its key."""
    vacuum_A: float | None = None
    """What `in_order` gives a slab; by default the oxide's own."""

    @property
    def is_bare(self) -> bool:
        return self.site is not None and PolaronState(self.metal, self.site, (), 0).is_bare

    @cached_property
    def cations(self) -> np.ndarray:
        """The atoms of the reducible element that belong to the lattice."""
        return np.flatnonzero((self.structure.numbers == self.oxide.cation.number) & (self.points >= 0))

    @cached_property
    def reducible(self) -> np.ndarray:
        """Those of them that a key can name."""
        if self.site is None or self.is_bare:
            return self.cations[:0]
        return self.cations[np.isin(self._site_points[self.cations], self.site.cations)]

    @cached_property
    def background_muB(self) -> np.ndarray:
        """Each atom's moment in the perfect oxide, up to one sign for all."""
        own = (self.points >= 0) & (self.oxide.crystal.numbers[self.points] == self.structure.numbers)
        return np.where(own, self.oxide.moments_muB[self.points], 0.0)

    @cached_property
    def bonds_A(self) -> np.ndarray:
        """From the metal to each atom; infinite for all but oxygen, and without a metal."""
        positions_A = self.overlay.positions_A
        if self.metal_atom is None:
            return np.full(len(positions_A), np.inf)
        bonds_A = self.oxide.crystal.distances_A(positions_A[self.metal_atom], positions_A) * self.overlay.scale
        return np.where(self.structure.numbers == O, bonds_A, np.inf)

    @cached_property
    def ligands(self) -> np.ndarray:
        """The oxygen atoms bound to the metal."""
        in_lattice = self.metal_atom is not None and self.points[self.metal_atom] >= 0
        return np.flatnonzero(self.bonds_A < max(LIGAND_A, in_lattice * self.oxide.bond_reach_A))

    @property
    def vacancies_A(self) -> np.ndarray:
        """The places of the removed atoms, in the structure's own frame."""
        crystal, atom = self.oxide.crystal, self.cations[0]
        empty = np.argsort(crystal.symmetry.images[self.operation])[list(self.site.removed if self.site else ())]
        offsets_A = crystal.offsets_A(self.overlay.positions_A[atom], crystal.positions_A[empty])
        places_A = self.structure.positions_A[atom] + offsets_A @ self.overlay.axes
        return places_A @ np.linalg.inv(self.structure.cell_A) % 1 @ self.structure.cell_A

    def keeps_the_order(self, moments_muB: np.ndarray | None) -> bool:
        """Whether collinear moments point as the oxide's magnetic order has them, or all the other way."""
        if moments_muB is None or moments_muB.shape != self.background_muB.shape:
            return True
        products = moments_muB * self.background_muB
        return not ((products > 0).any() and (products < 0).any())

    def state(self, polaron_atoms: np.ndarray | tuple[int, ...], spin: int = 0) -> PolaronState:
        """The candidate with these of the `reducible` atoms reduced, numbered as its key is."""
        assert self.site is not None
        polarons = tuple(sorted(self._site_points[list(polaron_atoms)].tolist()))
        return PolaronState(self.metal, self.site, self.site.lowest(polarons)[0], spin)

    def in_order(self, polaron_atoms: np.ndarray | tuple[int, ...]) -> Structure:
        """The structure, turned and renumbered so that its atoms are those of its key's recipe."""
        state, crystal = self.state(polaron_atoms), self.oxide.crystal
        site, symmetry = state.site, crystal.symmetry
        images = np.sort(site.permutations[:, self._site_points[list(polaron_atoms)]])
        onto_key = int(site.operations[(images == state.polarons).all(1).argmax()])
        lattice = np.flatnonzero(self.points >= 0)
        ranks = site.atom_of[symmetry.images[onto_key, self._site_points[lattice]]]
        order = [*lattice[np.argsort(ranks)], *self.extra_atoms]
        moved_A = symmetry.move(symmetry.move(self.overlay.positions_A[order], self.operation), onto_key)
        ideal = state.structure()
        positions_A = ideal.positions_A + crystal.offsets_A(ideal.positions_A, moved_A)
        return crystal.resized(replace(ideal, positions_A=positions_A), self.overlay.scale, self.vacuum_A)

    @cached_property
    def _site_points(self) -> np.ndarray:
        return np.where(self.points < 0, -1, self.oxide.crystal.symmetry.images[self.operation, self.points])


def lattice_points(overlay: Overlay, tolerance_A: float) -> np.ndarray:
    """Each atom's point, or -1 where it is far from all of its element or another atom is nearer to that point."""
    near = np.flatnonzero(overlay.away_A < tolerance_A)
    near = near[np.argsort(overlay.away_A[near], kind="stable")]
    taken, first = np.unique(overlay.points[near], return_index=True)
    points = np.full(len(overlay.points), -1)
    points[near[first]] = taken
    return points
