"""INCAR tags as users type them: known names, values of the right kind, and none that catsieve must own."""

import json
import math
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from catsieve.errors import nearest

# What pymatgen's list lacks: VASP 6, VASPsol, the VTST optimisers and occupation-matrix control.
_FURTHER = {
    "bool": "ML_LMLFF LH5 LWAVEH5 LCHARGH5 LSYNCH5 LSPIN_VDW LVACPOTAV LTAU LLINEOPT LAUTOSCALE",
    "int": "IOPT OCCEXT IVDW_NL ML_ISTART ML_MB ML_MCONF NHC_NCHAINS NHC_PERIOD CSVR_PERIOD NCSHMEM ILBFGSMEM",
    "float": "EB_K TAU LAMBDA_D_K NC_K SIGMA_K MAXMOVE TIMESTEP ALDAX BPARAM CPARAM GAMMA_VDW VDW_SR8 AMGGAX AMGGAC",
    "str": "EFERMI LIBXC1 LIBXC2",
}
_PER_ATOM = "catsieve regroups atoms, so it writes all lists by atom or species"
_HUBBARD = "Give U by element, such as 'hubbard_eV: {Ce: 4.5}'."
_BY_STAGE = "each stage sets it, so that wavefunctions are kept exactly where they are needed. Remove it."
OWNED = {
    "MAGMOM": f"{_PER_ATOM}. The system gives the starting moments; remove it.",
    **dict.fromkeys(("LDAU", "LDAUL", "LDAUU", "LDAUJ"), f"{_PER_ATOM}. {_HUBBARD}"),
    **dict.fromkeys(
        ("RWIGS", "POMASS", "ZVAL", "ROPT", "M_CONSTR", "LANGEVIN_GAMMA", "VDW_C6", "VDW_R0", "CMBJ", "QUAD_EFG"),
        f"{_PER_ATOM}. Remove it.",
    ),
    "NELECT": "it follows from each structure's atoms, and cells stay neutral. Remove it.",
    **dict.fromkeys(("KSPACING", "KGAMMA"), "a KPOINTS file overrules it. Give a mesh, such as 'kpoints: [3, 3, 1]'."),
    **dict.fromkeys(("ISTART", "ICHARG", "LWAVE"), _BY_STAGE),
    **dict.fromkeys(("LNONCOLLINEAR", "LSORBIT"), "it starts and reads collinear moments only. Remove it."),
    "IMAGES": "a job is one structure. Remove it.",
}
_BY_SYSTEM = "the system chooses between static runs, relaxations and MD"
_LIMITS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "ENCUT": (lambda eV: eV > 0, "a cutoff in eV: VASP's default differs between a structure and its references"),
    "NSW": (lambda steps: steps > 0, f"at least 1: {_BY_SYSTEM}"),
    "IBRION": (lambda optimiser: optimiser in (1, 2, 3), f"1, 2 or 3: {_BY_SYSTEM}"),
    "ISIF": (lambda freedom: freedom in (0, 1, 2), "0, 1 or 2: energies are compared in one cell"),
    "LORBIT": (lambda kind: kind >= 10, "10 or more: the site moments tell which state a run reached"),
}
_TRUTH = {"t": True, "true": True, "yes": True, "f": False, "false": False, "no": False}


@cache
def kinds() -> dict[str, str]:
    """Each known tag with the type of its value. pymatgen's list is read as data: importing it takes a second."""
    spec = find_spec("pymatgen")
    assert spec and spec.submodule_search_locations
    paths = (Path(root, "io/vasp/incar_parameters.json") for root in spec.submodule_search_locations)
    listed = json.loads(next(path for path in paths if path.is_file()).read_bytes())
    further = {tag: kind for kind, tags in _FURTHER.items() for tag in tags.split()}
    return {tag: entry.get("type", "str") for tag, entry in listed.items()} | further


def checked_name(given: str) -> str:
    """The tag in capitals. Raises ValueError for one that is unknown or is not the user's to set."""
    tag = given.strip().upper()
    if tag in OWNED:
        raise ValueError(f"{tag} cannot be set here: {OWNED[tag]}")
    if tag not in kinds():
        raise ValueError(f"'{given}' is not a VASP tag. {nearest(tag, kinds())}")
    return tag


def checked_value(tag: str, given: Any) -> Any:
    """The value as its tag's type, from YAML's spelling or an INCAR's. None stands for VASP's default."""
    value = None if given is None else _typed(tag, given)
    if tag in _LIMITS and (value is None or not _LIMITS[tag][0](value)):
        raise ValueError(f"{tag} must be {_LIMITS[tag][1]}.")
    return value


def _typed(tag: str, given: Any) -> Any:
    kind = kinds()[tag]
    text = " ".join(map(str, given)) if isinstance(given, list) and kind == "list" else str(given).strip()
    # Each of these would end the value in an INCAR, and what follows could be read as another tag.
    if isinstance(given, dict) or not text or set(text) & set('\n\r;=#![\\"'):
        raise ValueError(f"{tag} takes one plain value, not {given!r}. Give each tag a line of its own.")
    if "bool" in kind and text.strip(".").lower() in _TRUTH:
        return _TRUTH[text.strip(".").lower()]
    if kind == "bool":
        raise ValueError(f"{tag} takes true or false, not {given!r}.")
    if "str" in kind:
        return text
    numbers = (
        [_number(tag, word) for word in text.replace(",", " ").split()] if kind == "list" else [_number(tag, text)]
    )
    if kind == "int" and not isinstance(numbers[0], int):
        raise ValueError(f"{tag} takes a whole number, not {given!r}.")
    return numbers if kind == "list" else numbers[0]


def _number(tag: str, word: str) -> int | float:
    try:
        number = float(word.lower().replace("d", "e"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{tag} takes a number with a decimal point and no unit, not '{word}'.")
    return int(number) if number.is_integer() else number
