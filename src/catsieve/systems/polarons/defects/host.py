"""The perfect oxide of a user's file."""

from collections import Counter
from dataclasses import replace
from math import ceil, gcd
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.data import chemical_symbols

from catsieve.elements import figures
from catsieve.errors import InputError
from catsieve.geometry.atoms import (
    across_the_vacuum,
    digest,
    read_atoms,
    refuse_overlaps,
    unwrapped,
    with_fixed_atoms,
)
from catsieve.geometry.crystals import Crystal
from catsieve.geometry.surfaces import upright
from catsieve.records import Structure
from catsieve.systems.polarons.cations import Cation, cation_of
from catsieve.systems.polarons.config import PolaronsConfig
from catsieve.systems.polarons.metals import METALS
from catsieve.systems.polarons.oxide import O, Oxide

MAX_ATOMS = 1000
VACUUM_A = 5.0  # a thinner gap lies between the sheets of a layered oxide
# The elements whose charge in an oxide is open to doubt, besides the later transition metals.
_VARIABLE = frozenset(("C", "N", "S", "Se", "Te", "As", "Sb", "Sn", "Tl", "Pb", "Ce", "Pr", "Eu", "Tb", "U"))


class FileOxide(Oxide):
    """A slab whose normal is not z, or whose fixed side is up, is turned. All else stays as the file has it."""

    def __init__(self, config: PolaronsConfig) -> None:
        self.path = path = config.slab
        atoms, self._given = read_oxide(path, config.cation)
        is_slab = across_the_vacuum(self._given)[2] >= VACUUM_A
        structure = _facing_up(self._given, path) if is_slab else self._given
        cation, self.excess_electrons = _charges(structure.numbers, config.cation)
        """How many electrons the file itself has to spare; None where its formula does not tell."""
        moments_muB = magnetic_order(atoms, path, cation, config.spin_down)
        crystal = Crystal(structure, is_slab, moments_muB, config.symmetry_A)
        formula = formula_of(structure.numbers)
        parts = structure.numbers, structure.positions_A, structure.cell_A, structure.fixed, moments_muB
        name = f"{formula}-{digest(*parts, np.array(config.symmetry_A))}"
        super().__init__(name, f"{formula} {'slab' if is_slab else 'cell'}", crystal, cation)
        refuse_overlaps(path, structure.numbers, self.distances_A)

    def within(self, depth_A: float | None) -> np.ndarray:
        """Which points are free to move, and no deeper than this."""
        crystal = self.crystal
        if depth_A is None:
            depth_A = np.inf if crystal.fixed.any() else self.depths_A.max() / 2
        return ~crystal.fixed & (self.depths_A <= depth_A + 1e-3)

    def position_A(self, in_the_file_A: tuple[float, float, float]) -> np.ndarray:
        """A position of the file's frame, in the crystal's."""
        if not self.crystal.is_slab:
            return np.array(in_the_file_A)
        given, atoms = self._given, np.arange(len(self._given.numbers) + 1) < len(self._given.numbers)
        with_it = replace(given, positions_A=np.vstack([given.positions_A, in_the_file_A]))
        before_A = np.column_stack([unwrapped(with_it, across_the_vacuum(given)[0], atoms), np.ones(len(atoms))])
        return before_A[-1] @ np.linalg.lstsq(before_A[:-1], self.crystal.positions_A)[0]


def read_oxide(path: Path, cation: str) -> tuple[Atoms, Structure]:
    """A periodic structure that holds this cation and oxygen."""
    atoms = read_atoms(path, MAX_ATOMS)
    structure = with_fixed_atoms(atoms, str(path))
    if not 1 < abs(np.linalg.det(structure.cell_A)) < 1e9:
        raise InputError(
            f"{path} has no cell of three edges. Save it with its cell, as a POSCAR, a CIF or extended XYZ."
        )
    if lacking := {cation, "O"}.difference(atoms.symbols):
        raise InputError(
            f"{path} holds no {min(lacking)}, but {atoms.get_chemical_formula()}. Give an oxide of {cation}, "
            "or change `cation`."
        )
    return atoms, structure


def magnetic_order(atoms: Atoms, path: Path, cation: Cation, spin_down: tuple[int, ...] | None = None) -> np.ndarray:
    """The moment of each atom in the perfect oxide. Those of other elements than the cation's are the file's."""
    given_muB, own = atoms.get_initial_magnetic_moments(), atoms.numbers == cation.number
    if given_muB.ndim > 1 or not np.isfinite(given_muB).all():
        raise InputError(f"{path}: starting moments must be one number for each atom. Correct or remove them.")
    if spin_down is None:
        if cation.unpaired and not given_muB[own].all():
            raise InputError(
                f"{cation.ion} is magnetic, and {path} does not say how its spins are ordered. List the "
                f"{cation.symbol} that point down under `spin_down` ([] for none), or give a file with moments."
            )
        signs = np.sign(given_muB)
    else:
        if not cation.unpaired:
            raise InputError(f"spin_down: {cation.ion} has no spin. Remove the key.")
        if strangers := set(spin_down).difference(np.flatnonzero(own).tolist()):
            raise InputError(f"spin_down: atom {min(strangers)} of {path}, counted from 0, is no {cation.symbol}.")
        signs = np.where(np.isin(np.arange(len(atoms)), spin_down), -1, 1)
    # A mere seed, such as the 0.6 μB that pymatgen gives every atom, is no unpaired electron.
    others_muB = np.where((np.abs(given_muB) > 0.9) & (atoms.numbers != O), given_muB.round(), 0)
    return np.where(own, signs * cation.unpaired, others_muB) + 0.0


def formal_charge(symbol: str) -> int:
    """Of an element's usual ion in an oxide."""
    charge = cation_of(symbol).charge if symbol == "Ce" else figures(symbol)["oxidation_state"]
    if np.isnan(charge):
        raise InputError(f"{symbol} has no known charge in an oxide. Choose another element.")
    return int(charge)


def has_one_charge(symbol: str) -> bool:
    """Whether an oxide leaves no doubt of its ion, which then has no spin either."""
    if symbol in METALS:
        return METALS[symbol].group in (formal_charge(symbol), 12)
    return symbol not in _VARIABLE and not np.isnan(figures(symbol)["oxidation_state"])


def formula_of(numbers: np.ndarray) -> str:
    """In lowest terms, with oxygen and hydrogen last."""
    counts = Counter(numbers.tolist())
    common = gcd(*counts.values())
    ordered = sorted(counts, key=lambda number: (number == 1, number == O))
    return "".join(chemical_symbols[z] + (str(counts[z] // common) if counts[z] > common else "") for z in ordered)


def _charges(numbers: np.ndarray, symbol: str) -> tuple[Cation, int | None]:
    """The ion that makes the cell neutral, and the electrons that are left over then."""
    others = Counter(chemical_symbols[number] for number in numbers)
    cations = others.pop(symbol)
    if not all(map(has_one_charge, others)):
        return cation_of(symbol), None
    needed = -sum(count * formal_charge(other) for other, count in others.items())
    # A slab that ends in oxygen on both sides has a little more of it than its cations account for.
    cation = cation_of(symbol, ceil(needed / cations - 0.25))
    return cation, cations * cation.charge - needed


def _facing_up(slab: Structure, path: Path) -> Structure:
    """In one piece, with the vacuum along a third edge that is z, as dipole corrections need."""
    plane_A, positions_A, vacuum_A = upright(slab, str(path))
    as_given_A = unwrapped(slab, 2)
    square = np.allclose([*slab.cell_A[:2, 2], *slab.cell_A[2, :2]], 0, atol=1e-4)
    if square and np.allclose(as_given_A[:, 2], positions_A[:, 2], atol=1e-3):
        # The vacuum is cut in its middle, which may have moved the whole slab by one cell.
        return replace(
            slab, positions_A=as_given_A - np.floor(as_given_A[:, 2].mean() / slab.cell_A[2, 2]) * slab.cell_A[2]
        )
    cell_A = np.diag([0, 0, np.ptp(positions_A[:, 2]) + vacuum_A])
    cell_A[:2, :2] = plane_A
    return replace(
        slab, positions_A=positions_A + np.array([0, 0, vacuum_A / 2 - positions_A[:, 2].min()]), cell_A=cell_A
    )
