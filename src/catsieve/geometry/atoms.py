"""Facts about atoms that shapes and molecules share: sizes, the shipped data, and users' structure files."""

import hashlib
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from ase.data import chemical_symbols, covalent_radii

from catsieve.errors import InputError
from catsieve.files import DATA
from catsieve.geometry.files import frames_in
from catsieve.records import Structure

MAX_FILE_BYTES = 5_000_000
BOND = 1.3  # times the sum of covalent radii
OVERLAP = 0.6  # of the sum of covalent radii; the shortest real bonds, such as N≡N and Cr–Cr, are above it


@cache
def shipped() -> dict[str, Any]:
    return tomllib.loads((DATA / "clusters.toml").read_text("utf-8"))


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between each point of `first`, which may have leading axes, and each of `second`."""
    squares = (first**2).sum(-1)[..., None] + (second**2).sum(-1) - 2 * first @ second.T
    return np.sqrt(np.maximum(squares, 0))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors of length one; a zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def connected(bonded: np.ndarray) -> np.ndarray:
    """Which atoms a chain of bonds joins to the first."""
    reached = np.arange(len(bonded)) == 0
    while (further := reached | bonded[reached].any(0)).sum() > reached.sum():
        reached = further
    return reached


def unwrapped(structure: Structure, axis: int | None = None, among: np.ndarray | None = None) -> np.ndarray:
    """Positions in one piece: the cell is cut in the middle of the widest gap that the atoms `among` leave.

    A slab is cut along one `axis`, and a cluster along all three.
    """
    if abs(np.linalg.det(structure.cell_A)) < 1e-6:
        return structure.positions_A
    axes = [0, 1, 2] if axis is None else [axis]
    fractions = structure.positions_A @ np.linalg.inv(structure.cell_A)[:, axes]
    levels = np.sort((fractions if among is None else fractions[among]) % 1, axis=0)
    gaps = np.diff(levels, axis=0, prepend=levels[-1:] - 1)
    cuts = (levels - gaps / 2)[gaps.argmax(0), range(len(axes))]
    return structure.positions_A - np.floor(fractions - cuts) @ structure.cell_A[axes]


def across_the_vacuum(structure: Structure, among: np.ndarray | None = None) -> tuple[int, np.ndarray, float]:
    """The axis along which the atoms `among` leave the widest gap, each atom's height along it, and the gap in Å."""
    views = []
    for axis, across in enumerate(np.linalg.inv(structure.cell_A).T):
        period_A = 1 / np.linalg.norm(across)
        heights_A = unwrapped(structure, axis, among) @ across * period_A
        views.append((axis, heights_A, float(period_A - np.ptp(heights_A if among is None else heights_A[among]))))
    return max(views, key=lambda view: view[2])


def image_distances(positions: np.ndarray, cell_A: np.ndarray) -> np.ndarray:
    """From each atom's nearest periodic image to each atom; infinite without a cell."""
    shifts = (np.indices((3, 3, 3)).reshape(3, -1).T[:13] - 1) @ cell_A
    return distances(positions + shifts[shifts.any(1), None], positions).min(0, initial=np.inf)


def digest(*arrays: np.ndarray) -> str:
    """Six characters that change with any number, down to a thousandth."""
    # The odd offset keeps typed decimals away from a rounding edge, where the last bit would decide.
    thousandths = [np.floor(np.ravel(array) * 1000 + 0.5137).astype(int).tolist() for array in arrays]
    return hashlib.sha256(repr(thousandths).encode()).hexdigest()[:6]


def read_atoms(path: Path, max_atoms: int) -> Atoms:
    """The structure in a user's file, in any format that ASE reads. Of a trajectory, it is the last."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the path of a structure, such as an XYZ file or a POSCAR.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES // 10**6} MB. Save the one structure by itself.")
    try:
        *_, atoms = frames_in(path, MAX_FILE_BYTES)
    except InputError:
        raise
    except Exception as error:  # each of ASE's readers fails in its own way
        raise InputError(
            f"{path} cannot be read as a structure ({type(error).__name__}: {str(error)[:200]}). Its name says its "
            "format: POSCAR or CONTCAR in it, or an ending such as .vasp, .cif or .xyz. Plain XYZ is the number of "
            "atoms, a comment line, then 'element x y z' in Å."
        ) from None
    if not 0 < len(atoms) <= max_atoms:
        raise InputError(f"{path} holds {len(atoms)} atoms. Give a structure of 1 to {max_atoms}.")
    if not (np.abs(atoms.positions) < 1e4).all() or not atoms.numbers.all():
        raise InputError(f"{path} holds a dummy atom or a position that is no usable number. Correct it.")
    return atoms


def with_fixed_atoms(atoms: Atoms, where: str) -> Structure:
    """A user's structure with the atoms that its file fixes, however the format spells that."""
    structure = Structure.from_atoms(atoms)
    for constraint in atoms.constraints:
        name = type(constraint).__name__
        # An extended XYZ file gives an empty constraint for each atom that is free.
        if name in ("FixCartesian", "FixScaled") and len(set(constraint.mask.tolist())) == 1:
            structure.fixed[constraint.index] |= constraint.mask.all()
        elif name != "FixAtoms":
            raise InputError(
                f"{where} has the constraint {name}. Only whole atoms can be fixed: use FixAtoms, or F F F in a POSCAR."
            )
    return structure


def read_structure(path: Path, max_atoms: int) -> tuple[np.ndarray, np.ndarray]:
    """The atomic numbers and positions of a molecule or a cluster in a user's file."""
    atoms = read_atoms(path, max_atoms)
    structure, positions = Structure.from_atoms(atoms), atoms.positions
    radii = covalent_radii[atoms.numbers][:, None] + covalent_radii[atoms.numbers]
    # The cell of a file that is in one piece may be a mere placeholder, and one that is needed may lack its pbc flags.
    if not connected(distances(positions, positions) < BOND * radii).all():
        positions = unwrapped(structure)
    if atoms.pbc.any() and OVERLAP < (image_distances(positions, structure.cell_A) / radii).min() < BOND:
        raise InputError(f"{path} is bonded to its periodic images, as a solid or a slab is. Save it without a cell.")
    refuse_overlaps(path, atoms.numbers, distances(positions, positions))
    return atoms.numbers, positions


def refuse_overlaps(path: Path, numbers: np.ndarray, apart_A: np.ndarray) -> None:
    radii_A = covalent_radii[numbers][:, None] + covalent_radii[numbers]
    if pairs := np.argwhere(np.triu(apart_A < OVERLAP * radii_A, 1)).tolist():
        first, second = (f"{atom} ({chemical_symbols[numbers[atom]]})" for atom in pairs[0])
        raise InputError(
            f"{path}: atoms {first} and {second}, counted from 0, overlap: they are {apart_A[*pairs[0]]:.2f} Å apart. "
            "Move or remove one, and give positions in Å."
        )
