"""A vaspout.h5. Of the POTCAR that it embeds, only the titles, valences and cutoffs are taken."""

import re
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from catsieve.errors import InputError
from catsieve.parse.reading import KBAR_A3_IN_EV, Reading
from catsieve.parse.result import KPoints
from catsieve.parse.stream import DECOMPRESSORS, PIECE_BYTES, pieces
from catsieve.parse.tags import normalised
from catsieve.progress import Progress

_DYNAMICS = "intermediate/ion_dynamics"
_MAX_DATASET_BYTES = 8 << 30
# The file holds only the tags that the user set.
_DEFAULTS = {"PREC": "normal", "LREAL": False, "ISPIN": 1, "ISMEAR": 1, "SIGMA": 0.2, "NELM": 60, "EDIFF": 1e-4}


def read_vaspout(path: Path, every_step: bool, progress: Progress) -> Reading:
    if path.suffix.lower() not in DECOMPRESSORS:
        return _read(path, every_step)
    with tempfile.NamedTemporaryFile(suffix=".h5") as plain:
        plain.writelines(pieces(path, PIECE_BYTES, progress))
        plain.flush()
        return _read(Path(plain.name), every_step)


def _read(path: Path, every_step: bool) -> Reading:
    try:
        # A lock would fail on a running job's file, and on many cluster file systems.
        with h5py.File(path, "r", locking=False) as file:
            reading = _header(file)
            _add_steps(file, reading, every_step)
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, ValueError, TypeError, IndexError) as error:
        raise InputError(f"is not a whole vaspout.h5, so it has no complete step ({error})") from error
    return reading


def _array(file: h5py.File, name: str, steps: slice | tuple[()] = ()) -> np.ndarray:
    dataset = file[name]
    if dataset.nbytes > _MAX_DATASET_BYTES:
        raise InputError(f"has a dataset above the limit of {_MAX_DATASET_BYTES >> 30} GiB: {name}")
    return np.asarray(dataset[steps])


def _value(file: h5py.File, name: str, default: Any = None) -> Any:
    """A small dataset as plain Python values."""
    if not isinstance(file.get(name), h5py.Dataset):
        return default
    value = _array(file, name)
    return (np.char.strip(np.char.decode(value.astype("S"), "latin-1")) if value.dtype.kind in "SO" else value).tolist()


def _header(file: h5py.File) -> Reading:
    reading = Reading()
    if "version" in file:
        reading.version = ".".join(str(_value(file, f"version/{part}")) for part in ("major", "minor", "patch"))
    reading.set_species(_value(file, "input/poscar/ion_types", []), _value(file, "input/poscar/number_ion_types", []))
    tags = {name.upper(): _value(file, f"input/incar/{name}", "") for name in file["input/incar"]}
    # Logicals are stored as integers, as are a few other tags whose names begin with L.
    integers = ("LDAU", "LMAX", "LORBIT", "LANGEVIN")
    tags |= {
        name: bool(value)
        for name, value in tags.items()
        if isinstance(value, int) and name.startswith("L") and not name.startswith(integers)
    }
    potcar = _value(file, "input/potcar/content", "")
    titles = [" ".join(title.split()) for title in re.findall(r"TITEL *=(.*)", potcar)]
    if len(titles) == len(reading.counts):
        reading.potentials = tuple(titles)
        reading.valences = tuple(map(float, re.findall(r"ZVAL *= *([\d.]+)", potcar)))
    if cutoffs := re.findall(r"ENMAX *= *([\d.]+)", potcar):
        tags.setdefault("ENCUT", max(map(float, cutoffs)))
    tags["NELECT"] = _value(file, "results/electron_eigenvalues/nelectrons", tags.get("NELECT", ""))
    reading.tags = normalised(_with_defaults(tags), reading.potentials, len(reading.counts))

    lattice = _array(file, "input/poscar/lattice_vectors")
    scale = _value(file, "input/poscar/scale", 1.0)
    # As in a POSCAR, a negative scale is the volume.
    scale = scale if scale > 0 else np.cbrt(-scale / abs(np.linalg.det(lattice)))
    reading.start_cell_A = lattice * scale
    positions = _array(file, "input/poscar/position_ions").reshape(reading.n_atoms, 3)
    direct = _value(file, "input/poscar/direct_coordinates", 1)
    reading.start_positions_A = positions @ reading.start_cell_A if direct else positions * scale
    reading.movable = np.ones((reading.n_atoms, 3), bool)
    if _value(file, "input/poscar/selective_dynamics"):
        reading.movable = _array(file, "input/poscar/selective_dynamics_ions").reshape(reading.n_atoms, 3) != 0
    reading.kpoints = _kpoints(file, reading.tags, reading.start_cell_A)
    reading.finished = "results/electron_eigenvalues/eigenvalues" in file
    return reading


def _with_defaults(given: dict[str, Any]) -> dict[str, Any]:
    tags: dict[str, Any] = _DEFAULTS | {"NSW": 0, "POTIM": 0.5} | given
    tags.setdefault("IBRION", 0 if tags["NSW"] > 0 else -1)
    tags.setdefault("ISIF", 0 if tags["IBRION"] == 0 or tags.get("LHFCALC") else 2)
    tags.setdefault("EDIFFG", 10 * tags["EDIFF"])
    tags.setdefault("AEXX", 0.25)
    return tags


def _kpoints(file: h5py.File, tags: dict[str, Any], cell_A: np.ndarray) -> KPoints:
    count = _value(file, "results/electron_eigenvalues/kpoints")
    mesh = [_value(file, f"input/kpoints/nkp{axis}") for axis in "xyz"]
    centred = _value(file, "input/kpoints/mode", "").lower() == "g"
    if None in mesh and "KSPACING" in tags and "input/kpoints/number_kpoints" not in file:
        lengths = 2 * np.pi * np.linalg.norm(np.linalg.inv(cell_A), axis=0)
        mesh = np.ceil(lengths / tags["KSPACING"]).astype(int).tolist()
        centred = bool(tags.get("KGAMMA", True))
    if None in mesh or min(mesh) < 1:
        return KPoints(None, None, count)
    shifted = any(_value(file, "input/kpoints/shift", []))
    return KPoints(tuple(mesh), None if shifted else centred or all(n % 2 for n in mesh), count)


def _add_steps(file: h5py.File, reading: Reading, every_step: bool) -> None:
    reading.series = {"free_energy_eV": np.empty(0)}
    if f"{_DYNAMICS}/energies" not in file:
        return
    energies = _array(file, f"{_DYNAMICS}/energies")
    # Room for a step can be made before its values are written.
    n_steps = min(len(np.trim_zeros(energies[:, 0], "b")), len(file[f"{_DYNAMICS}/position_ions"]))
    if not n_steps:
        return
    wanted = slice(0 if every_step else n_steps - 1, n_steps)
    cells = _array(file, f"{_DYNAMICS}/lattice_vectors", slice(n_steps)) * _value(file, f"{_DYNAMICS}/scale", 1.0)
    for label, values in zip(_value(file, f"{_DYNAMICS}/energies_tags", []), energies[:n_steps].T, strict=True):
        if "sigma->0" in label:
            reading.series["energy_sigma0_eV"] = values
        elif label.startswith("free energy"):
            reading.series["free_energy_eV"] = values
        elif label.startswith("ion-electron"):
            # Molecular dynamics records the enthalpy.
            work = reading.tags.get("PSTRESS", 0.0) * np.abs(np.linalg.det(cells)) * KBAR_A3_IN_EV
            reading.series["free_energy_eV"] = values - work
    if reading.n_steps != n_steps:
        raise InputError("labels its energies in a way that is not known")
    tables = {"cells_A": cells[wanted], "forces_eV_per_A": _array(file, f"{_DYNAMICS}/forces", wanted)}
    tables["positions_A"] = _array(file, f"{_DYNAMICS}/position_ions", wanted) @ cells[wanted]
    for name in (f"{_DYNAMICS}/magnetism/moments", f"{_DYNAMICS}/magnetism/spin_moments/values"):
        if name in file and len(file[name]) >= n_steps and file[name].shape[1] > 1:
            # The axes are step, component (the charge comes first), atom and orbital.
            moments = np.moveaxis(_array(file, name, wanted)[:, 1:], 1, 2)
            moments = moments if moments.shape[2] == 3 else moments[:, :, 0]
            tables["site_moments"] = moments.sum(axis=-1)
            if moments.shape[-1] == 4:
                tables["site_f_moments"] = moments[..., 3]
    reading.tables = {name: table for name, table in tables.items() if len(table) == len(tables["positions_A"])}
    if len(file.get(f"{_DYNAMICS}/stress", ())) >= n_steps:
        reading.last_stress_kbar = _array(file, f"{_DYNAMICS}/stress", wanted)[-1]
