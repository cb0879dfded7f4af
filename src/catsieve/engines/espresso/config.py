"""The `engine` section of campaign.yaml for Quantum ESPRESSO."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator

from catsieve.config import Element, UserPath
from catsieve.engines.config import FreeCodeSection, key_error
from catsieve.errors import nearest

_NAMELISTS = ("control", "system", "electrons")
_LOGICALS = dict.fromkeys(("true", "t", "yes", "on"), True) | dict.fromkeys(("false", "f", "no", "off"), False)
_OWNED = {
    "calculation restart_mode tprnfor tstress outdir wfcdir prefix disk_io startingwfc startingpot max_seconds nstep "
    "forc_conv_thr etot_conv_thr": "catsieve runs each force call, and moves the atoms itself. Remove it.",
    "ibrav celldm a b c cosab cosac cosbc nat ntyp space_group": "The system gives the structure. Remove it.",
    "starting_magnetization tot_magnetization": "The system's stages give the moments. Remove it.",
    "tot_charge": "Cells stay neutral. Remove it.",
    "noncolin lspinorb": "catsieve starts and reads collinear moments only. Remove it.",
    "lda_plus_u hubbard_u lda_plus_u_kind": "Give U by element one level up, such as 'hubbard_eV: {Ce: 4.5}'.",
    "kpts koffset kspacing": "Give a mesh one level up, such as 'kpoints: [3, 3, 1]'.",
    "pseudo_dir": "Give it one level up, as engine.pseudo_dir.",
    "pseudopotentials": "Give the files one level up, as engine.potentials.",
}
_REMEDY_OF_OWNED = {name: remedy for names, remedy in _OWNED.items() for name in names.split()}


class EspressoConfig(FreeCodeSection):
    ENGINE = "catsieve.engines.espresso.engine:EspressoEngine"

    kind: Literal["espresso"]
    pseudo_dir: UserPath | None = None
    """By default ESPRESSO_PSEUDO, or the SSSP library installed with pw.x, on the machine that runs the job."""
    potentials: dict[Element, str] = Field(default_factory=dict)
    """The file of an element that has several in that folder."""

    @field_validator("parameters")
    @classmethod
    def _known_keywords(cls, given: dict[str, Any]) -> dict[str, Any]:
        """The keywords may stand under their namelists' names, or all side by side."""
        keywords: dict[str, Any] = {}
        for key, value in given.items():
            nested = isinstance(value, dict) and key.strip("& ").lower() in _NAMELISTS
            for typed, one in value.items() if nested else [(key, value)]:
                name = typed.strip().lower()
                try:
                    if name in keywords:
                        raise ValueError(f"{name} is given twice. Keep one.")
                    if one is not None:
                        keywords[_checked_name(name)] = _checked_value(name, one)
                except ValueError as error:
                    raise key_error(key, str(error)) from None
        return keywords

    @field_validator("potentials")
    @classmethod
    def _file_names(cls, given: dict[str, str]) -> dict[str, str]:
        for element, name in given.items():
            if not re.fullmatch(r"[\w.+-]+", name):
                raise key_error(element, f"'{name}' is not the name of a file. Give its folder as pseudo_dir.")
        return given


def _checked_name(name: str) -> str:
    from ase.io.espresso_namelist.keys import pw_keys

    stem = name.partition("(")[0]
    if stem in _REMEDY_OF_OWNED:
        raise ValueError(f"{stem} cannot be set here. {_REMEDY_OF_OWNED[stem]}")
    known = [key.lower() for namelist in _NAMELISTS for key in pw_keys[namelist]]
    if stem not in known or not re.fullmatch(r"\w+(\([\d,]+\))?", name):
        raise ValueError(f"'{name}' is not a keyword of pw.x's {', '.join(_NAMELISTS)}. {nearest(stem, known)}")
    return name


def _checked_value(name: str, value: Any) -> Any:
    """YAML's spelling or Fortran's."""
    if isinstance(value, bool | int | float):
        return value
    if not isinstance(value, str) or not re.fullmatch(r"[\w .+/-]+", value):
        raise ValueError(f"{name} takes one plain value, not {value!r}.")
    text = value.strip().lower()
    if text.strip(".") in _LOGICALS:
        return _LOGICALS[text.strip(".")]
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([de][+-]?\d+)?", text):
        return int(text) if text.lstrip("+-").isdigit() else float(text.replace("d", "e"))
    if name in ("ecutwfc", "ecutrho", "degauss", "conv_thr", "nspin") or re.match(r"[+-]?[\d.]+ ", text):
        raise ValueError(f"{name} takes a plain number in pw.x's own unit, not {value!r}.")
    return value.strip()
