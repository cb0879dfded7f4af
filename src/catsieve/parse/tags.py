"""INCAR settings in one spelling, whichever output they were read from."""

import re
from collections.abc import Sequence
from typing import Any

from catsieve.parse import fortran

DISPERSION_OF_UNKNOWN_KIND = "unknown"

# VASP mentions these only when they are switched on.
_OFF: dict[str, Any] = {
    "METAGGA": "NONE",
    "LHFCALC": False,
    "AEXX": 0.0,
    "HFSCREEN": 0.0,
    "IVDW": 0,
    "LUSE_VDW": False,
    "LSOL": False,
    "LNONCOLLINEAR": False,
    "LSORBIT": False,
    "NUPDOWN": -1.0,
    "LASPH": False,
    "LDIPOL": False,
    "IDIPOL": 0,
    "EFIELD": 0.0,
    "PSTRESS": 0.0,
    "LDAU": False,
    "ML_LMLFF": False,
}
_SWITCHES = [name for name, value in _OFF.items() if value is False]
_REALS = ["ENCUT", "SIGMA", "POTIM", "EDIFF", "EDIFFG", "NELECT", "EB_K"]
_REALS += [name for name, value in _OFF.items() if isinstance(value, float)]
_COUNTS = ("ISPIN", "IDIPOL", "ISMEAR", "IBRION", "ISIF", "NSW", "NELM", "LDAUTYPE", "IVDW", "IMAGES", "ICHAIN")
_HUBBARD = {"LDAUL": int, "LDAUU": float, "LDAUJ": float}
_PRECISIONS = {name[0]: name for name in ("low", "medium", "high", "normal", "single", "accurate")}
_FUNCTIONAL_OF_POTENTIAL = {"PAW_PBE": "PE", "PAW_GGA": "91", "PAW_RPBE": "RP", "PAW": "CA"}
_LOGICALS = {b"T": True, b"TRUE": True, b"F": False, b"FALSE": False}
_REPEATED = re.compile(rb"(\d{1,5})\*([-+.\dEe]+)")


def typed(word: bytes) -> Any:
    """A logical, an integer, a real or else text."""
    if word.lstrip(b"-").isdigit() and len(word) < 20:
        return int(word)
    if word.lstrip(b"-+.")[:1] in b"0123456789*" and word != b"--":
        return fortran.number(word)
    return _LOGICALS.get(word.strip(b".").upper(), word.decode("latin-1"))


def uncommented(value: bytes) -> bytes:
    return re.split(rb"[!#(;]", value)[0]


def typed_line(value: bytes) -> Any:
    """A value as users type it: one word or a list of numbers, then perhaps a comment."""
    values: list[Any] = []
    for word in uncommented(value).replace(b",", b" ").split():
        repeated = _REPEATED.fullmatch(word)
        item = typed(repeated[2] if repeated else word)
        if values and (isinstance(item, str) or isinstance(values[0], str)):
            break
        values += [item] * (int(repeated[1]) if repeated else 1)
    return values[0] if len(values) == 1 else values or ""


def normalised(told: dict[str, Any], potentials: Sequence[str], n_blocks: int) -> dict[str, Any]:
    """`told` with one type and spelling for each setting that decides whether energies may be compared."""
    tags = _OFF | {name: value for name, value in told.items() if value == value and value not in ("", [])}
    for name in _SWITCHES:
        value = _as_list(tags[name])[0]
        tags[name] = value.lstrip(".").upper().startswith("T") if isinstance(value, str) else bool(value)
    for names, kind in ((_REALS, float), (_COUNTS, int)):
        for name in tags.keys() & names:
            value = _as_list(tags.pop(name))[0]
            if isinstance(value, int | float) and value == value:
                tags[name] = kind(value)
    if "ENCUT" in tags:
        tags["ENCUT"] = round(tags["ENCUT"], 1)  # all that an OUTCAR prints
    if "PREC" in tags:
        tags["PREC"] = _PRECISIONS.get(str(tags["PREC"])[0].lower(), "normal")
    if "LREAL" in tags:
        tags["LREAL"] = str(tags["LREAL"]).lstrip(".")[:1] not in "Ff0"
    if tags.get("LVDW") is True and not tags.get("IVDW"):
        tags["IVDW"] = 1
    tags["LNONCOLLINEAR"] |= tags["LSORBIT"]
    if tags["LNONCOLLINEAR"]:
        tags["ISPIN"] = 1
    if not tags["LHFCALC"]:
        tags["AEXX"] = tags["HFSCREEN"] = 0.0
    _name_functional(tags, potentials)
    _tidy_hubbard(tags, n_blocks)
    return tags


def _name_functional(tags: dict[str, Any], potentials: Sequence[str]) -> None:
    meta = _first_word(tags["METAGGA"])
    tags["METAGGA"] = "NONE" if meta in ("--", "F", "FALSE", "") else meta
    gga = _first_word(tags.pop("GGA", "--"))
    if gga in ("--", ""):
        gga = _FUNCTIONAL_OF_POTENTIAL.get(_first_word(potentials[0]), "") if potentials else ""
    if gga:
        # VASP reads two letters, except in the names that came with version 6.
        tags["GGA"] = gga if "_" in gga or gga == "LIBXC" else gga[:2]


def _tidy_hubbard(tags: dict[str, Any], n_blocks: int) -> None:
    lists = {name: _as_list(tags.pop(name, [])) for name in _HUBBARD}
    if not tags["LDAU"]:
        tags.pop("LDAUTYPE", None)
        return
    tags.setdefault("LDAUTYPE", 2)
    for name, kind in _HUBBARD.items():
        values = lists[name][:n_blocks] or [2 if name == "LDAUL" else 0] * n_blocks
        if len(values) == n_blocks and all(isinstance(value, int | float) and value == value for value in values):
            tags[name] = [kind(value) for value in values]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _first_word(value: Any) -> str:
    return re.split(r"[\s!#(;]", str(value).strip().upper())[0]
