"""What `parse_run` returns. None always means that the files do not tell, or that it does not apply."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class KPoints:
    """The sampling. `gamma_centred` says that Γ is one of the points, as it also is in an odd Monkhorst-Pack mesh."""

    mesh: tuple[int, ...] | None = None
    gamma_centred: bool | None = None
    n_irreducible: int | None = None


@dataclass(frozen=True, eq=False)
class Steps:
    """Every complete ionic step along the first axis, with NaN where the files have no value.

    Moments are in Bohr magnetons, and gain a last axis of x, y and z in a non-collinear run.
    """

    energy_sigma0_eV: np.ndarray
    free_energy_eV: np.ndarray
    positions_A: np.ndarray
    cells_A: np.ndarray
    forces_eV_per_A: np.ndarray
    site_moments: np.ndarray
    site_f_moments: np.ndarray
    total_moment: np.ndarray
    is_dft: np.ndarray


@dataclass(frozen=True, eq=False)
class VaspRun:
    """One run. Energies, moments, forces, geometry and `electronic_converged` belong to its last complete step."""

    vasp_version: str | None
    formula: str | None
    n_atoms: int | None
    n_ionic_steps: int
    n_dft_steps: int
    energy_sigma0_eV: float | None
    free_energy_eV: float | None
    total_moment: float | list[float] | None
    site_moments: np.ndarray | None
    site_f_moments: np.ndarray | None
    max_force_free_atoms: float | None
    electronic_converged: bool | None
    ionic_converged: bool | None
    """None unless the run is a relaxation."""
    finished: bool
    """VASP wrote its closing lines, which it also does after a stop or without converging."""
    stopped: bool
    """An OUTCAR reports that a STOPCAR ended the run."""
    encut: float | None
    ldau_U_by_element: dict[str, float]
    core_hours: float | None
    cores: int | None
    elapsed_s: float | None
    symbols: tuple[str, ...]
    """Empty if there is only an OSZICAR."""
    positions_A: np.ndarray | None
    cell_A: np.ndarray | None
    forces_eV_per_A: np.ndarray | None
    fixed: np.ndarray | None
    """For each atom, whether selective dynamics holds it in all three directions."""
    start_positions_A: np.ndarray | None
    start_cell_A: np.ndarray | None
    tags: dict[str, Any]
    potentials: tuple[str, ...]
    """The title of each block of atoms, such as "PAW_PBE Ce 23Dec2003"; empty if unknown."""
    atoms_per_block: tuple[int, ...]
    valences: tuple[float, ...]
    """ZVAL of each block; empty if unknown."""
    hubbard_by_element: dict[str, tuple[int, float, float]]
    """(L, U, J) of the elements on which a U acts."""
    net_charge: float | None
    kpoints: KPoints
    vibrations_eV: np.ndarray | None
    """The modes in the OUTCAR of a finished frequency run, negative where imaginary."""
    files: tuple[Path, ...]
    """The files that the values come from."""
    suffix: str
    """What follows the names of those files, such as "relax2"."""
    notes: tuple[str, ...]
    """What was left out, and why."""
    steps: Steps | None
