"""Small jobs of each kind, with their elements mixed so that writing them must regroup the atoms."""

import numpy as np
from ase import Atoms
from ase.constraints import FixAtoms

from catsieve.records import Recipe, Stage, Structure


def cluster(task="relax", **stage):
    # The first atom lies just outside the cell, where VASP wraps it to the far side.
    positions = [[-0.013, 1.011, 1.009], [2.411, 1.013, 1.007], [1.213, 3.091, 1.011], [1.207, 1.689, 2.971]]
    atoms = Atoms("NiCuNiO", positions, cell=[12, 12, 12], pbc=True)
    moments = np.array([1.0, 0.1, 0.9, 0.0])
    return Recipe("cluster", Structure.from_atoms(atoms), (Stage(task, task, moments_muB=moments, **stage),))


def slab():
    positions = [
        [0, 0, 8],
        [1.9, 0, 9.4],
        [0.01, 0.01, 10.81],
        [3.89, 0.01, 10.81],
        [1.93, 0.01, 12.21],
        [1.93, 1.97, 12.5],
    ]
    atoms = Atoms("CeOCeCeOPt", positions, cell=[7.765, 7.765, 24], pbc=True, constraint=FixAtoms([0, 1]))
    return Structure.from_atoms(atoms)


def polaron():
    """Atom 2 is to be Ce³⁺."""
    push = np.zeros((6, 3))
    push[4, 0] = 0.12
    seeding = {"potentials": {2: "Ce_3"}, "tags": {"EDIFFG": -0.05, "NUPDOWN": 1}, "counts": False}
    holding = {"tags": {"NSW": 2, "NUPDOWN": 2, "EDIFFG": -1e-6}, "must_converge": False, "counts": False}
    stages = (
        Stage("seed", displacement_A=push, moments_muB=np.array([0, 0, 0, 0, 0, 1.0]), **seeding),
        Stage("hold", moments_muB=np.array([0, 0, 1.0, 0, 0, 1.0]), **holding),
        Stage("release", tags={"NUPDOWN": None, "EDIFFG": -1e-4}, carry=("WAVECAR",)),
    )
    return Recipe("ceria", slab(), stages)


def dynamics(steps, **tags):
    stage = Stage("md", "md", moments_muB=np.array([0, 0, 1.0, 0, 0, 1.0]), tags={"NSW": steps, **tags})
    return Recipe("ceria-md", slab(), (stage,))


def bulk(preset="bulk-metal"):
    from ase.build import bulk

    atoms = bulk("Pt", a=3.97) if preset == "bulk-metal" else bulk("CeO2", "fluorite", a=5.491)
    stages = (Stage("cell", "cell", counts=False), Stage("cell", "cell", counts=False), Stage("static", "static"))
    return Recipe(preset, Structure.from_atoms(atoms), stages)
