"""The bulk references: each metal in its usual lattice, and an oxide."""

from dataclasses import dataclass
from math import cos, radians, sqrt

import numpy as np
from ase.data import atomic_numbers, chemical_symbols, reference_states
from ase.neighborlist import neighbor_list

from catsieve.records import Recipe, Stage, Structure

VOLUME_TOLERANCE = 0.2
# In cube roots of the volume an atom: past the first shell of fcc and hcp, and past the second of bcc.
SHELL = 1.36
FCC = (1 - np.eye(3)) / 2
_MOMENTS_MUB = {"Co": (2, 2), "Ni": (1,), "Fe": (3,), "Cr": (1, -1)}


@dataclass(frozen=True, eq=False)
class BulkOxide:
    key: str
    structure: Structure
    moments_muB: np.ndarray
    preset: str = "bulk-oxide"
    kpoints: tuple[int, int, int] | None = None

    @property
    def recipe(self) -> Recipe:
        return _recipe(self.preset, self.structure, self.moments_muB, self.kpoints)

    def fits(self, structure: Structure) -> bool:
        """Whether a structure has its formula and about its density. Slabs and clusters have far more volume."""
        usual = self.structure
        ours, theirs = (np.bincount(one.numbers, minlength=120) / len(one.numbers) for one in (usual, structure))
        return bool(np.allclose(ours, theirs) and abs(atom_A3(structure) / atom_A3(usual) - 1) < VOLUME_TOLERANCE)


def bulk_key(formula: str) -> str:
    return f"bulk_{formula}"


def bulk_metal(symbol: str) -> Structure | None:
    """From ASE's reference states. None for Mn, whose 58-atom cell needs non-collinear spins."""
    state = reference_states[atomic_numbers[symbol]] or {"symmetry": ""}
    fractions: list[tuple[float, ...]] = [(0, 0, 0)]
    match state["symmetry"]:
        case "fcc":
            cell = FCC
        case "bcc" if symbol == "Cr":  # antiferromagnetic
            cell, fractions = np.eye(3), [(0, 0, 0), (0.5, 0.5, 0.5)]
        case "bcc":
            cell = 0.5 - np.eye(3)
        case "hcp":
            cell = np.array([(1, 0, 0), (-0.5, sqrt(3) / 2, 0), (0, 0, state["c/a"])])
            fractions = [(1 / 3, 2 / 3, 0.25), (2 / 3, 1 / 3, 0.75)]
        case "rhombohedral" if symbol == "Hg":
            cell = np.linalg.cholesky(np.where(np.eye(3), 1, cos(radians(state["alpha"]))))
        case _:
            return None
    return built([atomic_numbers[symbol]] * len(fractions), fractions, cell * state["a"])


def bulk_metal_recipe(symbol: str) -> Recipe | None:
    if (structure := bulk_metal(symbol)) is None:
        return None
    hexagonal = reference_states[atomic_numbers[symbol]]["symmetry"] == "hcp"
    moments = np.array(_MOMENTS_MUB.get(symbol, [0] * len(structure.numbers)), dtype=float)
    return _recipe("bulk-metal", structure, moments, (15, 15, 9 if hexagonal else 15))


def is_bulk_metal(structure: Structure) -> bool:
    """Whether it is one metal with its usual density and neighbours: no vacancy, and not bcc for fcc."""
    number = structure.numbers[0]
    usual = bulk_metal(chemical_symbols[number])
    if usual is None and chemical_symbols[number] != "Mn":
        return False
    usual_A3 = atom_A3(usual) if usual else reference_states[number]["a"] ** 3 / 58  # α-Mn
    if (structure.numbers != number).any() or abs(atom_A3(structure) / usual_A3 - 1) >= VOLUME_TOLERANCE:
        return False
    return usual is None or _coordinations(structure) == _coordinations(usual)


def atom_A3(crystal: Structure) -> float:
    return float(abs(np.linalg.det(crystal.cell_A))) / len(crystal.numbers)


def _coordinations(crystal: Structure) -> set[int]:
    return set(np.bincount(neighbor_list("i", crystal.to_atoms(), SHELL * atom_A3(crystal) ** (1 / 3))).tolist())


def built(numbers: list[int], fractions: list[tuple[float, ...]], cell_A: np.ndarray) -> Structure:
    return Structure(np.array(numbers), np.array(fractions) @ cell_A, cell_A, np.zeros(len(numbers), dtype=bool))


def _recipe(preset: str, structure: Structure, moments_muB: np.ndarray, kpoints: tuple[int, int, int] | None) -> Recipe:
    """The plane waves belong to the starting cell, so it is relaxed twice and the energy taken afresh."""
    stages = (
        Stage("cell", "cell", moments_muB=moments_muB, kpoints=kpoints, counts=False),
        Stage("cell-again", "cell", moments_muB=moments_muB, kpoints=kpoints, counts=False),
        Stage("static", "static", moments_muB=moments_muB, kpoints=kpoints),
    )
    return Recipe(preset, structure, stages)
