"""The bulk metals that give a slab its lattice constant."""

from collections.abc import Mapping, Sequence
from math import sqrt

import numpy as np
from ase.data import atomic_numbers, chemical_symbols, reference_states

from catsieve.elements import metal_radius_A, starting_moment_muB
from catsieve.errors import InputError
from catsieve.geometry.slabs import space_group
from catsieve.records import Findings, Job, Outcome, Pick, Recipe, Stage, Structure

MAGNETIC = ("Cr", "Mn", "Fe", "Co", "Ni")
IDEAL_C_OVER_A = sqrt(8 / 3)
MAX_STRAIN = 0.15  # from the tabulated bond; functionals differ by 5%, and a bond length given for `a` by 29%
MAX_BULK_ATOMS = 64
_BOND_PER_A = {"fcc": sqrt(0.5), "bcc": sqrt(0.75), "hcp": 1.0}
_SPACE_GROUPS = {"fcc": 225, "bcc": 229, "hcp": 194}
_ATOMS_IN_CELL = {"fcc": 4, "bcc": 2, "hcp": 2}
# The force on a cell is its stress times an atom's volume, so this leaves about 0.001 Å in the lattice constant.
_CELL_FMAX_EV_PER_A = 0.005


def solid_moment_muB(symbol: str) -> float:
    """Unlike their small clusters, the other metals are not magnetic as slabs or in bulk."""
    return starting_moment_muB(symbol) if symbol in MAGNETIC else 0.0


class Lattices:
    """Each of `metals` in one crystal structure, with the constants that the user has `given`.

    A lattice is the bond length in Å along x, y and z. The three differ only where c/a is not the ideal one.
    """

    def __init__(self, crystal: str, metals: Sequence[str], given: Mapping[str, float | tuple[float, float]]) -> None:
        self.crystal, self.metals = crystal, {f"bulk_{metal}-{crystal}": metal for metal in metals}
        self._given = {metal: self._checked(metal, constants) for metal, constants in given.items()}

    def key(self, metal: str) -> str:
        return f"bulk_{metal}-{self.crystal}"

    def bonds_A(self, metal: str, findings: Findings) -> np.ndarray:
        """As given, else as calculated, else a tabulated stand-in on which no slab is run."""
        known_A = self._known_A(metal, findings)
        return self._tabulated_A(metal) if known_A is None else known_A

    def in_words(self, findings: Findings) -> list[str]:
        """Each lattice constant that is known, and where it came from."""
        known = []
        for metal in self.metals.values():
            if (bonds_A := self._known_A(metal, findings)) is not None:
                c = f" and c = {bonds_A[2] * IDEAL_C_OVER_A:.3f} Å" if self.crystal == "hcp" else ""
                source = "given" if metal in self._given else "from the relaxed bulk"
                known.append(f"a = {bonds_A[0] / _BOND_PER_A[self.crystal]:.3f} Å{c} for {metal} ({source})")
        return known

    def lacking(self, metals: Sequence[str], findings: Findings) -> list[Pick] | str | None:
        """The bulks still to calculate, or why one of them cannot give its lattice constant."""
        unconfirmed = [
            self.key(one) for one in metals if one not in self._given and self.key(one) in findings.unconfirmed
        ]
        picks = [Pick(Job(key, "reference"), "its lattice constant must be confirmed") for key in unconfirmed]
        for metal in (one for one in metals if self._known_A(one, findings) is None):
            job = Job(self.key(metal), "reference")
            if tried := findings.tried.get(job):
                result = tried.result
                fate = f"did not end as {self.crystal} {metal}" if result.status == "done" else f"is {result.status}"
                usual_A = self._tabulated_A(metal)[0] / _BOND_PER_A[self.crystal]
                return (
                    f"The slabs need the lattice constant of {metal}, but its bulk in {result.source} {fate}. Mend the "
                    f"cause and use `catsieve run --retry-failed`, or give your own, as in `lattice_A: {{{metal}: "
                    f"{usual_A:.2f}}}` in the system section."
                )
            picks.append(Pick(job, f"the lattice constant of {self.crystal} {metal} under these settings"))
        return picks or None

    def recipe(self, key: str, start: Structure | None) -> Recipe:
        """The plane waves belong to the starting cell, so it is relaxed twice and the energy taken afresh."""
        metal = self.metals[key]
        structure = start or self._crystal(metal)
        moments_muB = np.full(len(structure.numbers), solid_moment_muB(metal))
        relaxations = (
            Stage(name, "cell", moments_muB=moments_muB, fmax_eV_per_A=_CELL_FMAX_EV_PER_A, counts=False)
            for name in ("cell", "cell-again")
        )
        return Recipe("slab-bulk", structure, (*relaxations, Stage("static", "static", moments_muB=moments_muB)))

    def identify(self, structure: Structure, asked: str) -> Outcome | None:
        """None unless the structure is one of the metals in this crystal structure."""
        key = self.key(chemical_symbols[structure.numbers[0]])
        if key not in self.metals or self._measured_A(structure) is None:
            return None
        return Outcome("as asked" if key == asked else "identified", key)

    def _known_A(self, metal: str, findings: Findings) -> np.ndarray | None:
        if metal in self._given:
            return self._given[metal]
        if not (seen := findings.references.get(self.key(metal))) or seen.result.structure is None:
            return None
        # An imported run that kept its cell only repeats the constant that it was given.
        relaxed = seen.result.campaign_settings or seen.result.settings.get("task") == "cell"
        return self._measured_A(seen.result.structure) if relaxed else None

    def _measured_A(self, structure: Structure) -> np.ndarray | None:
        numbers = structure.numbers
        if len(numbers) > MAX_BULK_ATOMS or (numbers != numbers[0]).any():
            return None
        number, edges_A, atoms = space_group(structure)
        if (number, atoms) != (_SPACE_GROUPS[self.crystal], _ATOMS_IN_CELL[self.crystal]):
            return None
        bonds_A = self._as_bonds_A(edges_A[0], edges_A[2]).round(4)
        strain = bonds_A / self._tabulated_A(chemical_symbols[numbers[0]]) - 1
        return bonds_A if np.abs(strain).max() < MAX_STRAIN else None

    def _as_bonds_A(self, a_A: float, c_A: float) -> np.ndarray:
        return np.array([a_A, a_A, c_A / IDEAL_C_OVER_A if self.crystal == "hcp" else a_A]) * _BOND_PER_A[self.crystal]

    def _tabulated_A(self, metal: str) -> np.ndarray:
        bond_A, state = 2 * metal_radius_A(metal), reference_states[atomic_numbers[metal]] or {}
        stretch = state.get("c/a", 0) / IDEAL_C_OVER_A if self.crystal == state.get("symmetry") == "hcp" else 1
        return bond_A * np.array([1, 1, stretch])

    def _checked(self, metal: str, constants: float | tuple[float, float]) -> np.ndarray:
        usual_A = self._tabulated_A(metal)
        if isinstance(constants, tuple) and self.crystal != "hcp":
            raise InputError(f"lattice_A: {self.crystal} {metal} has one lattice constant. Give a number, not a list.")
        if not isinstance(constants, tuple):
            constants = constants, constants * IDEAL_C_OVER_A * usual_A[2] / usual_A[0]
        bonds_A = self._as_bonds_A(*constants)
        if np.abs(bonds_A / usual_A - 1).max() >= MAX_STRAIN:
            raise InputError(
                f"lattice_A: that of {self.crystal} {metal} is about {usual_A[0] / _BOND_PER_A[self.crystal]:.2f} Å. "
                "Give the edge of the conventional cell in Å, and for hcp [a, c]."
            )
        return bonds_A

    def _crystal(self, metal: str) -> Structure:
        bonds_A, fractions = self._tabulated_A(metal), np.zeros((1, 3))
        cell = (1 - np.eye(3)) / 2 if self.crystal == "fcc" else 0.5 - np.eye(3)
        if self.crystal == "hcp":
            cell = np.array([(1, 0, 0), (-0.5, sqrt(3) / 2, 0), (0, 0, IDEAL_C_OVER_A)])
            fractions = np.array([(1 / 3, 2 / 3, 0.25), (2 / 3, 1 / 3, 0.75)])
        cell_A = cell * bonds_A / _BOND_PER_A[self.crystal]
        numbers = np.full(len(fractions), atomic_numbers[metal])
        return Structure(numbers, fractions @ cell_A, cell_A, np.zeros(len(numbers), dtype=bool))
