"""The pseudopotentials on this machine."""

import hashlib
import os
import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ase.data import atomic_numbers

from catsieve.engines.espresso.config import EspressoConfig
from catsieve.engines.programs import find_program
from catsieve.errors import InputError

NO_LIBRARY = "Set engine.pseudo_dir or ESPRESSO_PSEUDO to a folder of UPF files, such as conda-forge's sssp."
_LANTHANIDES = range(57, 72)
_LANTHANIDE_SHELLS = (5, 5, 5, 4)
"""The lowest valence shell for each angular momentum: 5s, 5p, 5d and 4f."""
_UNNAMED_ORBITAL = re.compile(r'(<PP_CHI\.\d+(?![^>]*label=)[^>]*\sl="\s*([0-3])"[^>]*)>')


@dataclass(frozen=True)
class Pseudopotential:
    path: Path
    md5: str
    """Of the library's file. Naming its orbitals for a U leaves it the same potential."""
    valence: float
    is_pbe: bool
    least_cutoffs_Ry: tuple[float, float]
    """For the wavefunction and the density, as its maker suggests; 0 where it says nothing."""


def title_of(element: str, md5: str = "") -> str:
    """A potential is known by its content, whatever its file is called."""
    return f"UPF {element} {md5}".strip()


@lru_cache(maxsize=16)
def text_for_u(element: str, potential: Pseudopotential) -> str:
    """The file with its atomic orbitals named, as pw.x needs them for a U. SSSP's lanthanides come without names."""
    seen = Counter[int]()

    def named(orbital: re.Match[str]) -> str:
        momentum = int(orbital[2])
        shell = _LANTHANIDE_SHELLS[momentum] + seen[momentum]
        seen[momentum] += 1
        return f'{orbital[1]} label="{shell}{"SPDF"[momentum]}">'

    text = potential.path.read_bytes().decode("latin-1")
    return _UNNAMED_ORBITAL.sub(named, text) if atomic_numbers[element] in _LANTHANIDES else text


def orbitals_for_u(element: str, potential: Pseudopotential) -> set[str]:
    """Such as 4f, from either version of the format."""
    found = re.findall(
        r'<PP_CHI\.\d+\s[^>]*label="\s*(\w+)|^ *(\w+) +\d +\S+ +Wavefunction', text_for_u(element, potential), re.M
    )
    return {(second or first).lower() for second, first in found}


def find_library(config: EspressoConfig) -> Path | None:
    if named := config.pseudo_dir or os.environ.get("ESPRESSO_PSEUDO"):
        return Path(named).expanduser().absolute() if Path(named).expanduser().is_dir() else None
    program = find_program("pw.x")
    sssp = Path(program).resolve().parents[1] / "share/sssp/efficiency" if program else None
    return sssp if sssp and sssp.is_dir() else None


def find_potential(config: EspressoConfig, element: str) -> Pseudopotential:
    """Raises InputError unless the library has exactly one for the element, or the one that the user names."""
    library = find_library(config)
    if library is None:
        raise InputError(f"There is no folder of pseudopotentials on this machine. {NO_LIBRARY}")
    if element in config.potentials:
        paths = [path for path in [library / config.potentials[element]] if path.is_file()]
    else:
        pattern = re.compile(rf"{element}([._-].*)?\.upf", re.IGNORECASE)
        paths = sorted(path for path in library.iterdir() if pattern.fullmatch(path.name))
    if not paths:
        raise InputError(f"{library} has no {config.potentials.get(element, f'potential of {element}')}. {NO_LIBRARY}")
    if len(paths) > 1:
        raise InputError(
            f"{library} has {len(paths)} potentials of {element}. Choose one, such as "
            f"'potentials: {{{element}: {paths[0].name}}}'."
        )
    return _read(paths[0], paths[0].stat().st_mtime_ns)


@lru_cache(maxsize=128)
def _read(path: Path, changed_ns: int) -> Pseudopotential:
    """Both versions of the format: attributes in the second, and values before their names in the first."""
    content = path.read_bytes()
    text = content.decode("latin-1")
    valence = re.search(r'z_valence="\s*([^"\s]+)|(\S+) +Z valence', text)
    functional = re.search(r'functional="([^"]*)"|^(.*)Exchange-Correlation functional', text, re.MULTILINE)
    if not valence or not functional:
        raise InputError(f"{path} is not a whole UPF file. {NO_LIBRARY}")
    words = (functional[1] or functional[2] or "").upper().replace("-", " ").split()
    cutoffs = [re.search(rf'{name}_cutoff="\s*([^"\s]+)', text) for name in ("wfc", "rho")]
    wavefunction_Ry, density_Ry = (float(found[1]) if found else 0.0 for found in cutoffs)
    return Pseudopotential(
        path,
        hashlib.md5(content, usedforsecurity=False).hexdigest(),
        float(valence[1] or valence[2]),
        words == ["PBE"] or words[:4] in (["SLA", "PW", "PBX", "PBC"], ["SLA", "PW", "PBE", "PBE"]),
        (wavefunction_Ry, density_Ry),
    )
