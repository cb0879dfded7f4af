"""Selective-dynamics flags from a POSCAR or CONTCAR, for a run whose OUTCAR does not list them."""

import io
from pathlib import Path

import numpy as np

from catsieve.errors import InputError
from catsieve.parse.reading import Reading
from catsieve.parse.stream import PIECE_BYTES, pieces

_TOLERANCE = 1e-3  # in fractions of the cell


def read_movable(path: Path, run: Reading) -> np.ndarray | None:
    """The flags, with shape (atoms, 3), if the file has them and holds its fixed atoms where `run` has them."""
    # ASE's readers take most of a second to import, and few folders need them.
    from ase.constraints import FixAtoms
    from ase.io import ParseError
    from ase.io.vasp import read_vasp

    try:
        lines = b"".join(pieces(path, PIECE_BYTES)).decode("latin-1").splitlines()
        if lines[5].split()[0].isdigit():
            lines.insert(5, " ".join(run.elements))
        atoms = read_vasp(io.StringIO("\n".join(lines)))
    except (InputError, ParseError, OSError, ValueError, IndexError, KeyError, RuntimeError, AssertionError):
        return None
    if len(atoms) != run.n_atoms or not atoms.constraints or atoms.cell.rank < 3:
        return None
    movable = np.ones((len(atoms), 3), bool)
    for constraint in atoms.constraints:
        movable[constraint.index] = False if isinstance(constraint, FixAtoms) else ~constraint.mask
    if run.start_positions_A is None or run.start_cell_A is None:
        return None
    shift = atoms.get_scaled_positions() - run.start_positions_A @ np.linalg.pinv(np.nan_to_num(run.start_cell_A))
    return movable if (np.abs(shift - shift.round())[~movable] < _TOLERANCE).all() else None
