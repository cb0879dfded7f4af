"""Keeping a job's folder small: earlier runs packed into subfolders, and large files gone once nothing needs them."""

import shutil
from collections.abc import Collection
from pathlib import Path

from isal import igzip

from catsieve.engines.vasp.potcars import remove_potcar

# A short run's outputs stay readable as they are.
PACK_ABOVE_BYTES = 1_000_000
_INPUTS = ("INCAR", "POSCAR", "KPOINTS")
_OUTPUTS = (
    *("OUTCAR", "vasprun.xml", "OSZICAR", "CONTCAR", "XDATCAR", "REPORT", "IBZKPT", "PCDAT", "EIGENVAL", "DOSCAR"),
    *("PROCAR", "LOCPOT", "ELFCAR", "AECCAR0", "AECCAR1", "AECCAR2", "vasp.out", "std_err.txt", "custodian.json"),
)
RESTART_FILES = ("WAVECAR", "CHGCAR")
# vaspout.h5 repeats the other outputs, and holds the whole licensed POTCAR.
_USELESS = ("CHG", "vaspout.h5", "vaspwave.h5", "STOPCAR")


def has_outputs(folder: Path) -> bool:
    return any((folder / name).exists() for name in _outputs())


def set_aside(folder: Path, subfolder: str) -> None:
    """Move the run at the top out of the next one's way."""
    target = folder / subfolder
    target.mkdir(parents=True, exist_ok=True)
    for name in (*_INPUTS, *_outputs()):
        if (folder / name).exists():
            _pack((folder / name).replace(target / name))


def drop(folder: Path, keep: Collection[str] = ()) -> None:
    for name in {*RESTART_FILES, *_USELESS} - {*keep}:
        (folder / name).unlink(missing_ok=True)


def tidy(folder: Path, keep: Collection[str], wants_density: bool, packs: bool) -> None:
    """At an attempt's end. `keep` names the files that another run may read, which stay as they are."""
    if wants_density and "CHGCAR" not in keep:
        _pack(folder / "CHGCAR")
    drop(folder, {*keep, "CHGCAR"} if wants_density else keep)
    remove_potcar(folder)
    for name in _OUTPUTS if packs else ():
        _pack(folder / name)


def _outputs() -> list[str]:
    return [name + ending for name in _OUTPUTS for ending in ("", ".gz")]


def _pack(path: Path) -> None:
    if path.suffix != ".gz" and path.is_file() and path.stat().st_size > PACK_ABOVE_BYTES:
        partial = path.with_name(f".{path.name}.partial")
        with path.open("rb") as plain, igzip.open(partial, "wb") as packed:
            shutil.copyfileobj(plain, packed)
        partial.replace(path.with_name(f"{path.name}.gz"))
        path.unlink()
