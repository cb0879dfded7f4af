"""INCAR tags as users type them: known names, values of the right kind, and none that catsieve must own."""

import json
import math
from collections.abc import Callable, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from catsieve.errors import nearest

# What pymatgen's list lacks: VASP 6, VASPsol, the VTST optimisers and occupation-matrix control.
_FURTHER = {
    "bool": "ML_LMLFF LH5 LWAVEH5 LCHARGH5 LSYNCH5 LSPIN_VDW LVACPOTAV LTAU LLINEOPT LAUTOSCALE",
    "int": "IOPT OCCEXT IVDW_NL ML_ISTART ML_MB ML_MCONF NHC_NCHAINS NHC_PERIOD CSVR_PERIOD NCSHMEM ILBFGSMEM",
    "float": "EB_K TAU LAMBDA_D_K NC_K SIGMA_K MAXMOVE TIMESTEP ALDAX BPARAM CPARAM GAMMA_VDW VDW_SR8 AMGGAX AMGGAC "
    "LANGEVIN_GAMMA",
    "str": "EFERMI LIBXC1 LIBXC2",
}
_PER_ATOM = "catsieve regroups atoms, so it writes all lists by atom or species"
_HUBBARD = "Give U by element, such as 'hubbard_eV: {Ce: 4.5}'."
_BY_STAGE = "each stage sets it, so that wavefunctions are kept exactly where they are needed"
OWNED = {
    "MAGMOM": f"{_PER_ATOM}. The system gives the starting moments; remove it.",
    **dict.fromkeys(("LDAU", "LDAUL", "LDAUU", "LDAUJ"), f"{_PER_ATOM}. {_HUBBARD}"),
    **dict.fromkeys(
        ("RWIGS", "POMASS", "ZVAL", "ROPT", "VDW_C6", "VDW_R0", "VDW_ALPHA", "CMBJ", "QUAD_EFG", "CLNT"),
        f"{_PER_ATOM}. Remove it.",
    ),
    "NELECT": "it follows from each structure's atoms, and cells stay neutral. Remove it.",
    **dict.fromkeys(("KSPACING", "KGAMMA"), "a KPOINTS file overrules it. Give a mesh, such as 'kpoints: [3, 3, 1]'."),
    **dict.fromkeys(("ISTART", "ICHARG"), f"{_BY_STAGE}. Remove it."),
    "LWAVE": f"{_BY_STAGE}. To have those of the best structures, write 'keep: [WAVECAR]'.",
    **dict.fromkeys(("LNONCOLLINEAR", "LSORBIT", "M_CONSTR"), "it starts and reads collinear moments only. Remove it."),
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
# Values with which VASP would run, and not calculate what the job is for.
_IDLE: dict[str, tuple[Callable[[Any], bool], str]] = {
    "MDALGO": (lambda kind: kind not in range(6), "needs a list by atom or an ICONST file. Choose one from 0 to 5"),
    "I_CONSTRAINED_M": (bool, "needs M_CONSTR and non-collinear moments. Remove it"),
    "ICORELEVEL": (lambda kind: kind == 2, "needs a species of its own for the excited atom. Remove it"),
    "LPARD": (bool, "gives no energy. Run it yourself, on a WAVECAR from 'keep: [WAVECAR]'"),
    "ALGO": (lambda name: name.lower() in ("none", "nothing", "eigenval"), "does not relax the electrons. Remove it"),
}
# By default each of these is zero, which turns its thermostat off.
_COUPLING_OF_MDALGO = {1: "ANDERSEN_PROB", 3: "LANGEVIN_GAMMA", 4: "NHC_NCHAINS", 5: "CSVR_PERIOD"}
IONIC = frozenset({"IBRION", "ISIF", "EDIFFG", "NFREE", "IOPT", "NSW", "POTIM"})
NEED_ORBITALS = frozenset({"LHFCALC", "METAGGA", "ENCUT", "PREC", "ENAUG", "NGX", "NGY", "NGZ", "NGXF", "NGYF", "NGZF"})
"""With these a CHGCAR is no start: the functional depends on the orbitals, or the grid is another."""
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


def checked_tag(name: str, given: Any) -> tuple[str, Any]:
    """The tag in capitals, and its value as its type, from YAML's spelling or an INCAR's. None is VASP's default.

    Raises ValueError for a tag that is unknown or not the user's to set, and for a value that no job could use.
    """
    tag = name.strip().upper()
    if tag in OWNED:
        raise ValueError(f"{tag} cannot be set here: {OWNED[tag]}")
    if tag not in kinds():
        raise ValueError(f"'{name}' is not a VASP tag. {nearest(tag, kinds())}")
    value = None if given is None else _typed(tag, given)
    if tag in _LIMITS and (value is None or not _LIMITS[tag][0](value)):
        raise ValueError(f"{tag} must be {_LIMITS[tag][1]}.")
    if tag in _IDLE and value is not None and _IDLE[tag][0](value):
        raise ValueError(f"{tag} = {given} {_IDLE[tag][1]}.")
    return tag, value


def stage_tag(name: str, given: Any) -> tuple[str, Any]:
    """`checked_tag` for a single stage."""
    tag, value = checked_tag(name, given)
    if tag == "NUPDOWN":
        raise ValueError("NUPDOWN cannot be set here: each stage fixes the moment that its structure needs. Remove it.")
    return tag, value


def follow_up_tag(name: str, given: Any) -> tuple[str, Any]:
    """`checked_tag` for a follow-up, which may keep the density fixed and may not move the atoms."""
    tag = name.strip().upper()
    if tag == "ICHARG" and str(given).strip() == "11":
        return tag, 11
    if tag in IONIC:
        raise ValueError(f"{tag} cannot be set here: a follow-up is a single point. Remove it.")
    return checked_tag(name, given)


def unmet_need(tags: Mapping[str, Any]) -> str:
    """Why these tags together would not do what they seem to; empty if they would."""
    if (coupling := _COUPLING_OF_MDALGO.get(tags.get("MDALGO", 0))) and tags.get(coupling) is None:
        return f"MDALGO = {tags['MDALGO']} has no thermostat without {coupling}. Add that tag, with one number."
    if tags.get("ICHARG") == 11 and (others := sorted(tag for tag in NEED_ORBITALS if tags.get(tag))):
        return f"ICHARG = 11 keeps a density that does not suit {', '.join(others)}. Remove ICHARG."
    return ""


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
