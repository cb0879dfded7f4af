"""How a polaron is put in its place and kept there, for any cation, host and engine.

A moment only seeds the first density. What holds the electron is the distortion, which a push begins and a stage with
the electrons held completes.
"""

import re
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from catsieve.geometry.neighbours import around
from catsieve.records import Job, Stage, Structure
from catsieve.systems.polarons.config import Dynamics

PUSH_A = 0.10  # Pham and Deskins, J. Chem. Theory Comput. 16, 5264 (2020)
STRONGER_PUSH_A = 0.15
RATTLE_A = 0.01
STRONGER = "stronger-push"
"""The variant of a job that is tried again."""
# Both spins of a start without any moment stay alike, whether or not that is stable. These vanish where it is.
TRIAL_CATION_MUB, TRIAL_METAL_MUB = 0.1, 0.4
_OXYGEN = 8
_LONGEST_BOND_A = 4.0
_BOND_SHARE = 1.2
"""Of a cation's typical bond: oxygen within this is bound to it."""

Mesh = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Seed:
    """The electronic state that a job is to start in. Atoms are numbered as in its structure."""

    targets: tuple[int, ...]
    """The cations to reduce."""
    moments_muB: np.ndarray
    """Of every atom in that state, with the host's own magnetic order."""
    spared: tuple[int, ...] = ()
    """Oxygen that is not pushed, such as a metal's ligands."""
    metal: int | None = None
    """An adsorbed atom or a dopant."""


def relaxation(job: Job, structure: Structure, seed: Seed) -> tuple[Stage, ...]:
    """Distort; relax with the electrons held, to the engine's own criterion; then with the moment fixed; let go."""
    if not seed.moments_muB.any():
        return (replace(_free("release", structure, seed), displacement_A=_rattle_A(job, structure)),)
    hold = replace(_fixed(seed), max_steps=20, must_converge=False)
    stages = [hold, Stage("release", total_moment_muB="free", reuse_wavefunction=True)]
    if seed.targets:
        stages.insert(0, replace(hold, name="core", holds_electron=seed.targets, max_steps=None))
    moved_A = _pushes(structure, seed) * (STRONGER_PUSH_A if job.variant == STRONGER else PUSH_A)
    return replace(stages[0], displacement_A=moved_A + _rattle_A(job, structure)), *stages[1:]


def bare_relaxation(job: Job, structure: Structure, moments_muB: np.ndarray | None = None) -> tuple[Stage, ...]:
    """A relaxation that seeds nothing. `moments_muB` is the order of a magnetic host."""
    seed = Seed((), np.zeros(len(structure.numbers)) if moments_muB is None else moments_muB)
    return (replace(_free("relax", structure, seed), displacement_A=_rattle_A(job, structure)),)


def dense_check(seed: Seed | None, structure: Structure, mesh: Mesh) -> tuple[Stage, ...]:
    """The energy of a relaxed structure on a finer mesh. A host without moments needs no seed."""
    seed = seed or Seed((), np.zeros(len(structure.numbers)))
    if not seed.moments_muB.any():
        return (replace(_free("release", structure, seed), task="static", kpoints=mesh),)
    hold = replace(_fixed(seed), task="static", kpoints=mesh)
    return hold, Stage("release", "static", total_moment_muB="free", kpoints=mesh, reuse_wavefunction=True)


def dynamics(seed: Seed, structure: Structure, md: Dynamics) -> tuple[Stage, ...]:
    """The total moment is free, so that the metal's charge can change."""
    stage = replace(
        _free("md", structure, seed),
        task="md",
        max_steps=round(1000 * md.time_ps / md.step_fs),
        step_fs=md.step_fs,
        temperature_K=md.temperature_K,
        must_converge=False,
    )
    return (stage,)


def dense_variant(mesh: Mesh) -> str:
    """The variant of a job that checks its energy on this mesh."""
    return "kpoints-" + "x".join(map(str, mesh))


def mesh_of(variant: str) -> Mesh | None:
    """The inverse of `dense_variant`; None for any other variant."""
    found = re.fullmatch(r"kpoints-(\d+)x(\d+)x(\d+)", variant)
    return (int(found[1]), int(found[2]), int(found[3])) if found else None


def _free(name: str, structure: Structure, seed: Seed) -> Stage:
    moments_muB = seed.moments_muB
    if not moments_muB.any():
        moments_muB = np.where(structure.numbers > _OXYGEN, TRIAL_CATION_MUB, 0.0)
        if seed.metal is not None:
            moments_muB[seed.metal] = TRIAL_METAL_MUB
    return Stage(name, moments_muB=moments_muB, total_moment_muB="free")


def _fixed(seed: Seed) -> Stage:
    """Reversing every spin changes no energy, and not every code can fix a negative moment."""
    total_muB = round(float(seed.moments_muB.sum()))
    moments_muB = seed.moments_muB if total_muB >= 0 else 0.0 - seed.moments_muB
    return Stage("hold", moments_muB=moments_muB, total_moment_muB=abs(total_muB), counts=False)


def _pushes(structure: Structure, seed: Seed) -> np.ndarray:
    """For each atom, the sum of unit vectors away from the targets that it is bound to."""
    pushes = np.zeros((len(structure.numbers), 3))
    for target in seed.targets:
        _, atoms, bonds_A = around(structure, structure.positions_A[[target]], _LONGEST_BOND_A)
        oxygen = structure.numbers[atoms] == _OXYGEN
        atoms, bonds_A = atoms[oxygen], bonds_A[oxygen]
        lengths_A = np.linalg.norm(bonds_A, axis=1)
        if len(atoms):
            bound = lengths_A < _BOND_SHARE * np.median(np.sort(lengths_A)[:3])
            np.add.at(pushes, atoms[bound], bonds_A[bound] / lengths_A[bound, None])
    pushes[structure.fixed] = pushes[list(seed.spared)] = 0
    return pushes


def _rattle_A(job: Job, structure: Structure) -> np.ndarray:
    """Breaks the symmetry, in the same way each time that a job is written."""
    rng = np.random.default_rng(crc32(f"{job.key} {job.variant}".encode()))
    return rng.normal(0, RATTLE_A, structure.positions_A.shape) * ~structure.fixed[:, None]
