"""Reading a file of many structures."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from catsieve.errors import InputError
from catsieve.geometry.atoms import with_fixed_atoms
from catsieve.geometry.files import frames_in, rows_in
from catsieve.records import Structure
from catsieve.tables import fold

if TYPE_CHECKING:
    from ase import Atoms

MAX_BYTES = 400_000_000
MAX_FRAMES = 50_000
MAX_ATOMS = 1_000
MAX_ALL_ATOMS = 5_000_000
MAX_LENGTH_A = 1_000.0
MIN_WIDTH_A = 1.0


@dataclass(frozen=True, eq=False)
class Frame:
    """One structure as the file has it."""

    structure: Structure
    periodic: np.ndarray
    moments_muB: np.ndarray | None
    info: Mapping[str, str]
    """Its own keys, without their letter case, and their values as text."""
    marked: np.ndarray | None = None
    """The adsorbed atoms, where the file marks them."""


def place(path: Path, frame: int) -> str:
    return f"{path}, frame {frame} (counted from 0)"


def read_frames(path: Path) -> list[Frame]:
    """Every structure of a file in any format that ASE reads, its databases included."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a file of structures, such as extended XYZ or an ASE database.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 10**6} MB. Split it.")
    frames, all_atoms = list[Frame](), 0
    for atoms in _atoms_in(path):
        all_atoms += len(atoms)
        if len(frames) == MAX_FRAMES or all_atoms > MAX_ALL_ATOMS:
            raise InputError(
                f"{path} is past the limit of {MAX_FRAMES:,} structures or {MAX_ALL_ATOMS:,} atoms. Split it."
            )
        frames.append(_frame(atoms, place(path, len(frames))))
    if not frames:
        raise InputError(f"{path} holds no structure. Write the starting structures into it.")
    return frames


def _atoms_in(path: Path) -> Iterator[Atoms]:
    from ase.io.formats import filetype

    try:
        if filetype(str(path.absolute())) in ("db", "json"):
            for row in rows_in(path):
                atoms = row.toatoms()
                atoms.info = {**row.data, "id": row.id, **row.key_value_pairs}
                yield atoms
        else:
            yield from frames_in(path, MAX_BYTES)
    except InputError:
        raise
    except Exception as error:  # each of ASE's readers fails in its own way
        raise InputError(
            f"{path} cannot be read as structures ({type(error).__name__}: {str(error)[:200]}). "
            "Write it again with ase.io.write, under a name that ends in .extxyz, .traj or .db."
        ) from None


def _frame(atoms: Atoms, where: str) -> Frame:
    if not 0 < len(atoms) <= MAX_ATOMS:
        raise InputError(f"{where} holds {len(atoms):,} atoms. Give structures of 1 to {MAX_ATOMS:,}.")
    lengths_A = np.vstack([atoms.positions, atoms.cell.array])
    if not (np.abs(lengths_A) < MAX_LENGTH_A).all() or not atoms.numbers.all():
        raise InputError(f"{where} holds a dummy atom, or a position or cell that is no usable number. Correct it.")
    structure = with_fixed_atoms(atoms, where)
    periodic = atoms.pbc & atoms.cell.array.any(axis=1)
    if periodic.any() and (np.linalg.svd(atoms.cell.array[periodic], compute_uv=False) < MIN_WIDTH_A / 10).any():
        raise InputError(f"{where} has a flat cell. Give its vectors in Å.")
    moments_muB = atoms.arrays.get("initial_magmoms")
    if moments_muB is not None and (moments_muB.ndim > 1 or not np.isfinite(moments_muB).all()):
        raise InputError(f"{where}: starting moments must be one number for each atom. Correct or remove them.")
    roles = atoms.arrays.get("surface_properties")  # as pymatgen writes them
    marked = None if roles is None else np.flatnonzero(roles == "adsorbate")
    info = {fold(str(key)): _as_text(value) for key, value in atoms.info.items()}
    return Frame(structure, periodic, moments_muB, info, marked)


def _as_text(value: Any) -> str:
    if isinstance(value, np.ndarray | list | tuple):
        return "-".join(map(_as_text, value)) if np.ndim(value) else str(value)
    return " ".join(str(value).split())
