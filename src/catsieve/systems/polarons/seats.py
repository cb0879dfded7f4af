"""Where an added atom starts: as near to its ligands as its size allows, and clear of all other atoms."""

import numpy as np
from ase.data import covalent_radii

from catsieve.elements import NON_METAL_NUMBERS
from catsieve.geometry.atoms import unit
from catsieve.geometry.crystals import Crystal

# A metal's bond to a non-metal is shorter than their covalent radii: Pt–O is 1.96 Å, and Pt–CO 1.87 Å.
SHORTER_A, SHORTER_TO_CARBON_A = 0.06, 0.25
METAL_CONTACT = 0.85  # of the covalent radii: Pt comes to 2.9 Å of Ce, and to 2.5 Å of Ti
LEAST_HEIGHT_A = 0.3  # above the ligands, so that an atom in their plane can leave it either way
SLACK_A, MOST_PULL_A = 0.15, 0.4
REACH_A = 0.8  # an atom binds to those that are at most this much beyond a bond's length


def bond_A(number: int, others: np.ndarray) -> np.ndarray:
    """How near an atom starts to atoms of these atomic numbers."""
    radii_A = covalent_radii[number] + covalent_radii[others]
    non_metals = np.isin(others, NON_METAL_NUMBERS).astype(int) + (number in NON_METAL_NUMBERS)
    shorter_A = np.where((others == 6) | (number == 6), SHORTER_TO_CARBON_A, SHORTER_A)
    return np.choose(non_metals, [METAL_CONTACT * radii_A, radii_A - shorter_A, radii_A])


def lowered(crystal: Crystal, points: np.ndarray, numbers: np.ndarray, spot_A: np.ndarray, number: int) -> np.ndarray:
    """Where an atom stops that comes down on a spot of a slab, whose `points` hold atoms of these `numbers`."""
    offsets_A = crystal.offsets_A(spot_A, crystal.positions_A[points])
    room_A2 = bond_A(number, numbers) ** 2 - (offsets_A[:, :2] ** 2).sum(1)
    heights_A = offsets_A[room_A2 > 0, 2] + np.sqrt(room_A2[room_A2 > 0])
    return spot_A + np.array([0, 0, heights_A.max(initial=LEAST_HEIGHT_A)])


def beside(crystal: Crystal, points: np.ndarray, numbers: np.ndarray, ligand: int, number: int) -> np.ndarray:
    """The place with the most room at a bond's length from one point inside the oxide."""
    others, length_A = points != ligand, bond_A(number, numbers[points == ligand])
    places_A = crystal.positions_A[ligand] + length_A * _DIRECTIONS
    apart_A = crystal.distances_A(places_A[:, None], crystal.positions_A[points[others]])
    return places_A[((bond_A(number, numbers[others]) / apart_A) ** 8).sum(1).round(9).argmin()]


def pulls_A(bonds_A: np.ndarray, numbers: np.ndarray, number: int) -> np.ndarray:
    """How ligands move towards an atom that a cation keeps from reaching them. `bonds_A` run from them to it."""
    too_long_A = np.linalg.norm(bonds_A, axis=1) - bond_A(number, numbers) - SLACK_A
    return unit(bonds_A) * too_long_A.clip(0, MOST_PULL_A)[:, None]


_GRID = np.indices((7, 7, 7)).reshape(3, -1).T - 3.0
_DIRECTIONS = unit(_GRID[_GRID.any(1)])
