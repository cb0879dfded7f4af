"""Unrelaxed oxides for tests, from textbook lattice constants."""

import numpy as np
from ase import Atoms
from ase.build import bulk, make_supercell
from ase.constraints import FixAtoms
from ase.io import write
from ase.spacegroup import crystal
from scipy.spatial.transform import Rotation

from catsieve.records import Structure
from catsieve.systems.polarons.ceria.sites import standard_sites
from catsieve.systems.polarons.ceria.slabs import slab_of
from catsieve.systems.polarons.config import PolaronsConfig
from catsieve.systems.registry import build_system


def rutile():
    return crystal("TiO", [(0, 0, 0), (0.305, 0.305, 0)], spacegroup=136, cellpar=[4.594, 4.594, 2.959, 90, 90, 90])


def rutile_110(repeats=(3, 1), trilayers=3, fixed_trilayers=1):
    """x runs along the rows of bridging oxygen."""
    cell = make_supercell(rutile(), [[0, 0, 1], [1, -1, 0], [1, 1, 0]]).repeat((*repeats, trilayers))
    fractions = cell.get_scaled_positions()
    lengths = cell.cell.lengths()
    spacing_A = lengths[2] / trilayers / 2
    positions = fractions * lengths
    positions[:, 2] = (positions[:, 2] + spacing_A / 2) % lengths[2]
    slab = Atoms(cell.numbers, positions, cell=lengths, pbc=True)[positions[:, 2] < trilayers * spacing_A]
    slab = slab[np.lexsort((*slab.positions.round(3).T[:2], -slab.positions[:, 2].round(3), -slab.numbers))]
    if fixed_trilayers:
        slab.set_constraint(FixAtoms(mask=slab.positions[:, 2] < fixed_trilayers * spacing_A))
    slab.center(vacuum=6, axis=2)
    return slab


def fluorite(repeats=2):
    return bulk("CeO2", "fluorite", 5.491).repeat(repeats)


def hematite():
    """The hexagonal cell, with each bilayer of Fe pointing against the next."""
    cell = crystal(
        "FeO", [(0, 0, 0.3553), (0.3059, 0, 0.25)], spacegroup=167, cellpar=[5.035, 5.035, 13.747, 90, 90, 120]
    )
    bilayer = np.rint(6 * cell.get_scaled_positions()[:, 2])
    cell.set_initial_magnetic_moments(np.where(cell.numbers == 26, 4.2 * (-1) ** bilayer, 0))
    return cell


def ceria_111(cell="3x3"):
    return standard_sites(slab_of("111", tuple(map(int, cell.split("x")))))["top"].structure().to_atoms()


def system_of(folder, atoms, cation, defects, name="slab.extxyz", **keys):
    write(folder / name, atoms)
    return build_system(PolaronsConfig(slab=folder / name, cation=cation, defects=defects, **keys))


def disguised(structure, moments, rng):
    """The same crystal with other atom order, origin, edges and orientation, mirrored half of the time."""
    order = rng.permutation(len(moments))
    edges = (np.array([[1, 0, 0], [rng.integers(-1, 2), 1, 0], [0, 0, 1]]) * rng.choice([-1, 1], (3, 1)))[
        rng.permutation(3)
    ]
    cell = edges @ structure.cell_A
    fractions = ((structure.positions_A + rng.uniform(-30, 30, 3)) @ np.linalg.inv(cell)) % 1
    cell = cell @ Rotation.random(random_state=rng).as_matrix() * rng.choice([-1, 1])
    fractions += rng.integers(-1, 2, fractions.shape)
    return (
        Structure(structure.numbers[order], fractions[order] @ cell, cell, structure.fixed[order]),
        moments[order],
        order,
    )
