"""The user's licensed potentials. They are copied into a job's folder while it runs, and nowhere else."""

import hashlib
import os
import re
from pathlib import Path

from catsieve.engines.vasp.config import VaspConfig
from catsieve.errors import InputError
from catsieve.files import write_whole

# PBE sets as pymatgen and VASP name them, version 5.4 first. All potentials come from the first that exists.
_SETS = (
    *("POT_GGA_PAW_PBE_54", "POTPAW_PBE_54", "potpaw_PBE.54", "POT_PAW_PBE_64", "potpaw_PBE.64"),
    *("POT_GGA_PAW_PBE_52", "POTPAW_PBE_52", "potpaw_PBE.52", "POT_GGA_PAW_PBE", "potpaw_PBE", ""),
)
NO_LIBRARY = "Set engine.potcar_library, or PMG_VASP_PSP_DIR, to the folder that holds your PBE potentials."


def find_library(config: VaspConfig) -> Path | None:
    """The folder of PBE potentials on this machine, if it has one."""
    from pymatgen.core import SETTINGS

    root = config.potcar_library or os.environ.get("PMG_VASP_PSP_DIR") or SETTINGS.get("PMG_VASP_PSP_DIR")
    folders = (Path(root, name).expanduser() for name in _SETS) if root else ()
    return next((folder for folder in folders if folder.is_dir()), None)


def read_potential(library: Path, name: str) -> bytes:
    """One potential, such as `Ce_3`. Raises InputError if the library lacks it or holds something else."""
    from monty.io import zopen
    from monty.os.path import zpath

    paths = (Path(zpath(library / place)) for place in (f"POTCAR.{name}", f"{name}/POTCAR"))
    path = next((path for path in paths if path.is_file()), None)
    if path is None:
        raise InputError(f"{library} has neither POTCAR.{name} nor {name}/POTCAR. {NO_LIBRARY}")
    with zopen(path, mode="rb") as file:
        content = file.read()
    if _names(content) != (name,) or not re.search(rb"LEXCH\s*=\s*PE", content):
        raise InputError(f"{path} is not the whole PBE potential {name}. {NO_LIBRARY}")
    return content


def names_in(folder: Path) -> tuple[str, ...]:
    """The potentials in the folder's POTCAR; none if it has no such file."""
    potcar = folder / "POTCAR"
    return _names(potcar.read_bytes()) if potcar.is_file() else ()


def write_potcar(folder: Path, names: tuple[str, ...], config: VaspConfig) -> None:
    """Give the folder its POTCAR or, without a library, the POTCAR.spec that lists it."""
    if names_in(folder) == names:
        return
    if library := find_library(config):
        write_whole(folder / "POTCAR", b"".join(read_potential(library, name) for name in names))
        (folder / "POTCAR.spec").unlink(missing_ok=True)
    else:
        _leave_spec(folder, names)


def remove_potcar(folder: Path) -> None:
    """Leave its list in its place, so that a finished folder may be shared."""
    if names := names_in(folder):
        _leave_spec(folder, names)


def _leave_spec(folder: Path, names: tuple[str, ...]) -> None:
    (folder / "POTCAR.spec").write_text("".join(f"{name}\n" for name in names))
    (folder / "POTCAR").unlink(missing_ok=True)


def potcar_hashes(folder: Path) -> dict[str, str]:
    """The SHA-256 of each potential in the folder's POTCAR, by title."""
    potcar = folder / "POTCAR"
    potentials = _split(potcar.read_bytes()) if potcar.is_file() else []
    return {title: hashlib.sha256(content).hexdigest() for title, content in potentials}


def _split(content: bytes) -> list[tuple[str, bytes]]:
    """The title and the text of each complete potential."""
    parts = re.split(rb"(End of Dataset.*\n?)", content)
    whole = (body + end for body, end in zip(parts[::2], parts[1::2], strict=False))
    titled = ((re.search(rb"TITEL\s*=\s*(\S+ +\S.*)", one), one) for one in whole)
    return [(" ".join(title[1].decode("latin-1").split()), one) for title, one in titled if title]


def _names(content: bytes) -> tuple[str, ...]:
    return tuple(title.split()[1] for title, _ in _split(content))
