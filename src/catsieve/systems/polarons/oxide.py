"""An oxide, and its sites: the arrangements of atoms among whose cations electrons are placed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from ase.data import atomic_numbers

from catsieve.geometry.colourings import Colourings
from catsieve.geometry.crystals import Crystal
from catsieve.geometry.molecules import Mode
from catsieve.geometry.neighbours import around
from catsieve.geometry.surfaces import layers_of
from catsieve.records import Structure
from catsieve.systems.polarons.cations import Cation
from catsieve.systems.polarons.metals import METALS
from catsieve.systems.polarons.seats import bond_A, pulls_A

O = 8  # noqa: E741
FIRST_SHELL = 1.2  # times the typical shortest bond of a cation
Placement = tuple[int, ...]
"""The points of the reduced cations, in rising order."""


class Oxide:
    """The perfect host. Arrays run over its crystal's points, which are the atoms of a user's file in their order.

    Args:
        name: As keys spell it.
        title: As a chemist writes it.
        crystal: Its points and their symmetry.
        cation: The ion that electrons reduce.
    """

    def __init__(self, name: str, title: str, crystal: Crystal, cation: Cation) -> None:
        self.name, self.title, self.crystal, self.cation = name, title, crystal, cation
        self.moments_muB = crystal.moments_muB

    @cached_property
    def distances_A(self) -> np.ndarray:
        positions_A = self.crystal.positions_A
        return np.array([self.crystal.distances_A(one, positions_A) for one in positions_A])

    @cached_property
    def kinds(self) -> np.ndarray:
        """The lowest of the points that symmetry makes of each."""
        return self.crystal.symmetry.images.min(0).astype(int)

    @cached_property
    def depths_A(self) -> np.ndarray:
        """Below the highest atom, and equal for points of one kind; 0 in a bulk."""
        heights_A = self.crystal.positions_A[:, 2] * self.crystal.is_slab
        sums_A = np.bincount(self.kinds, heights_A.max() - heights_A)
        return sums_A[self.kinds] / np.bincount(self.kinds)[self.kinds]

    @cached_property
    def layers(self) -> np.ndarray:
        """Each point's plane among those of its own element, from 0 at the top."""
        layers = np.zeros(len(self.depths_A), dtype=int)
        for number in np.unique(self.crystal.numbers):
            own = self.crystal.numbers == number
            layers[own] = layers_of(-self.depths_A[own])
        return layers

    @cached_property
    def bond_reach_A(self) -> float:
        """Oxygen within this distance is bound to a cation."""
        numbers = self.crystal.numbers
        shortest_A = self.distances_A[np.ix_(numbers == self.cation.number, numbers == O)].min(1)
        return max(FIRST_SHELL * float(np.median(shortest_A)), 2.3)


@dataclass(frozen=True, eq=False, kw_only=True)
class Site:
    """The oxide with its defect, and no electrons yet. Equal sites are one object.

    Its structure holds the atoms on `points`, then the added atom, then the adsorbate. The *metal* is the one new
    atom whose oxidation state and spin the search varies.
    """

    oxide: Oxide
    name: str
    points: np.ndarray
    removed: tuple[int, ...] = ()
    replaced: Mapping[int, str] = field(default_factory=dict)
    """The new element on each of these points."""
    place_A: np.ndarray | None = None
    """Of the added atom."""
    added: str = ""
    """Its element, unless it is the metal."""
    dopant: int | None = None
    """The point of the metal, where that is not the added atom."""
    ligands: tuple[int, ...] = ()
    """The points bound to the added atom or the metal."""
    adsorbate: Mode | None = None
    """On the metal."""
    spare_electrons: int = 0
    """How many polarons there are by formal charges, while the metal is neutral."""
    electrons: tuple[int, ...] = ()
    """The numbers of polarons that are searched."""
    multiplicity: int = 1
    """How many equivalent sites it stands for."""

    @cached_property
    def numbers(self) -> np.ndarray:
        """The atomic number on each point of the oxide; 0 where it is empty."""
        numbers = np.zeros_like(self.oxide.crystal.numbers)
        numbers[self.points] = self.oxide.crystal.numbers[self.points]
        numbers[list(self.replaced)] = [atomic_numbers[symbol] for symbol in self.replaced.values()]
        return numbers

    @cached_property
    def atom_of(self) -> np.ndarray:
        """Each point's atom in the structure; -1 where it is empty."""
        atoms = np.full(len(self.numbers), -1)
        atoms[self.points] = range(len(self.points))
        return atoms

    @cached_property
    def cations(self) -> np.ndarray:
        """The points that may hold a polaron. A fixed one cannot make room for it."""
        return np.flatnonzero((self.numbers == self.oxide.cation.number) & ~self.oxide.crystal.fixed)

    @cached_property
    def reducible(self) -> frozenset[int]:
        return frozenset(self.cations.tolist())

    @cached_property
    def operations(self) -> np.ndarray:
        """Those of the oxide that leave the site as it is."""
        crystal, symmetry = self.oxide.crystal, self.oxide.crystal.symmetry
        changed = np.flatnonzero(self.numbers != crystal.numbers)
        kept = np.flatnonzero((self.numbers[symmetry.images[:, changed]] == self.numbers[changed]).all(1))
        if self.place_A is None:
            return kept
        return kept[crystal.distances_A(symmetry.move(self.place_A, kept), self.place_A) < 2 * crystal.tolerance_A]

    @cached_property
    def permutations(self) -> np.ndarray:
        """Where each of its operations takes the points."""
        return self.oxide.crystal.symmetry.images[self.operations]

    @cached_property
    def changed_A(self) -> np.ndarray:
        """The places of the added atom, the vacancies and the dopants."""
        places_A = self.oxide.crystal.positions_A[[*self.removed, *self.replaced]]
        return places_A if self.place_A is None else np.vstack([self.place_A, places_A])

    @cached_property
    def distances_A(self) -> np.ndarray:
        """From each point to the nearest change; infinite without one."""
        crystal = self.oxide.crystal
        return crystal.distances_A(self.changed_A[:, None], crystal.positions_A).min(0, initial=np.inf)

    @cached_property
    def coordination(self) -> np.ndarray:
        """How many oxygen atoms are bound to each point that has a cation."""
        crystal, oxygen = self.oxide.crystal, self.numbers == O
        anions = Structure(self.numbers[oxygen], crystal.positions_A[oxygen], crystal.cell_A, crystal.fixed[oxygen])
        cations = np.flatnonzero(crystal.numbers != O)
        bound = around(anions, crystal.positions_A[cations], self.oxide.bond_reach_A)[0]
        return np.bincount(cations[bound], minlength=len(oxygen))

    @property
    def is_adsorption(self) -> bool:
        """Whether atoms are only added, on a surface. Else the energy of making it is called a formation energy."""
        return self.oxide.crystal.is_slab and not (self.removed or self.replaced)

    def oxidation_state(self, polarons: int) -> int:
        """Of the metal, where there are so many polarons."""
        return polarons - self.spare_electrons

    def possible_spins(self, metal: str, polarons: int) -> range:
        """The unpaired electrons that the metal can have; none where there cannot be so many polarons."""
        if not metal:
            return range(polarons in self.electrons)
        state = self.oxidation_state(polarons)
        return METALS[metal].possible_spins(state) if -1 <= state <= METALS[metal].highest_state else range(0)

    def orbit(self, polarons: Iterable[int]) -> set[Placement]:
        """The placements equivalent to this one."""
        return set(map(tuple, np.sort(self.permutations[:, list(polarons)]).tolist()))

    def lowest(self, polarons: Placement) -> tuple[Placement, int]:
        """The smallest of a placement's equivalents, which stands for them all, and their number."""
        if polarons not in self._lowest:
            orbit = self.orbit(polarons)
            self._lowest[polarons] = min(orbit), len(orbit)
        return self._lowest[polarons]

    def placements(self, polarons: int, among: np.ndarray) -> Iterator[Placement]:
        """Each distinct placement on some points, which are in rising order and closed under the symmetry."""
        if polarons <= len(among):
            colourings = self._colourings(among)
            rows = colourings.distinct((polarons, len(among) - polarons))
            chosen = among[np.nonzero(rows == 0)[1]].reshape(len(rows), polarons)
            sizes = len(colourings.permutations) // colourings.lowest(rows)[1].sum(1)
            for placement, size in zip(map(tuple, chosen.tolist()), sizes.tolist(), strict=True):
                self._lowest[placement] = placement, size
                yield placement

    def count(self, polarons: int, among: np.ndarray) -> int:
        """How many distinct placements there are."""
        return self._colourings(among).count([(polarons, len(among) - polarons)]) if polarons <= len(among) else 0

    def bare_key(self) -> str:
        """The key of its oxide with no metal and no polaron."""
        return f"bare_{self.name}_{self.oxide.name}"

    def start_A(self, number: int) -> np.ndarray:
        """Where the added atom starts, given its atomic number."""
        assert self.place_A is not None
        return self.place_A

    def structure(self, metal: int | None = None) -> Structure:
        """The unrelaxed atoms. `metal` is the atomic number of the metal, where that is the added atom."""
        crystal = self.oxide.crystal
        numbers, positions_A = self.numbers[self.points], crystal.positions_A[self.points]
        if self.place_A is not None and (number := atomic_numbers[self.added] if self.added else metal):
            place_A = self.start_A(number)
            pulled = [self.atom_of[point] for point in self.ligands if self.dopant is None and not crystal.fixed[point]]
            positions_A[pulled] += pulls_A(crystal.offsets_A(positions_A[pulled], place_A), numbers[pulled], number)
            numbers, positions_A = np.append(numbers, number), np.vstack([positions_A, place_A])
        if mode := self.adsorbate:
            holder, molecule = -1 if self.dopant is None else self.atom_of[self.dopant], mode.molecule
            height_A = bond_A(numbers[holder], molecule.numbers)[mode.binds[0]]
            above_A = positions_A[holder] + (0, 0, height_A) + molecule.positions_A
            numbers, positions_A = np.append(numbers, molecule.numbers), np.vstack([positions_A, above_A])
        fixed = np.pad(crystal.fixed[self.points], (0, len(numbers) - len(self.points)))
        return Structure(numbers, positions_A, crystal.cell_A, fixed)

    def _colourings(self, among: np.ndarray) -> Colourings:
        if (name := among.tobytes()) not in self._known_colourings:
            self._known_colourings[name] = Colourings(np.searchsorted(among, self.permutations[:, among]), 2)
        return self._known_colourings[name]

    @cached_property
    def _known_colourings(self) -> dict[bytes, Colourings]:
        return {}

    @cached_property
    def _lowest(self) -> dict[Placement, tuple[Placement, int]]:
        return {}
