"""Which of VASP's settings change its energies.

Its settings hold `tags`, the effective ones, and `user_tags`, those that campaign.yaml gave. The latter are absent
where they are not known, as for an import.
"""

import re
from collections.abc import Mapping
from typing import Any

from catsieve.method import FURTHER_TAGS, Method, shared_method
from catsieve.records import Settings

_HYBRID = {"AEXX": 0.25, "HFSCREEN": 0.0}
_SOLVENT = {"TAU": 0.000525, "SIGMA_K": 0.6, "NC_K": 0.0025}
_NON_LOCAL = {"ZAB_VDW": -0.8491, "PARAM1": 0.1234, "PARAM2": 1.0, "BPARAM": 6.3}
_SAME_IVDW: dict[Any, int] = {10: 1, 20: 2}
# Any other tag of the user's is taken to change energies.
_ACCOUNTED_FOR = {
    "by a trait": "GGA METAGGA LHFCALC AEXX HFSCREEN LUSE_VDW IVDW LSOL EB_K ENCUT PREC LREAL ISPIN NUPDOWN LASPH "
    "LDIPOL IDIPOL EFIELD PSTRESS ISMEAR SIGMA LDAUTYPE",
    "parallel": "NCORE NPAR KPAR NSIM NBLK NCSHMEM MAXMEM LPLANE LASYNC LSCALAPACK LSCALU LSCAAWARE",
    "electrons": "ALGO IALGO ISEARCH TIME EDIFF EBREAK NELM NELMIN NELMDL NBANDS ISYM SYMPREC DIPOL EFERMI AMIX BMIX "
    "AMIN AMIX_MAG BMIX_MAG IMIX INIMIX MIXPRE MAXMIX LMAXMIX LMIXTAU WC WEIMIN DEPER LDIAG LSUBROT INIWAV IWAVPR",
    "ions": "IBRION ISIF NSW POTIM EDIFFG NFREE IOPT MAXMOVE TIMESTEP ILBFGSMEM LLINEOPT LAUTOSCALE SMASS MDALGO TEBEG "
    "TEEND ANDERSEN_PROB LANGEVIN_GAMMA NHC_NCHAINS NHC_PERIOD CSVR_PERIOD RANDOM_SEED",
    "output": "SYSTEM NWRITE LORBIT LCHARG LAECHG LELF LVTOT LVHAR LVACPOTAV LTAU LDAUPRINT NEDOS EMIN EMAX NBLOCK "
    "KBLOCK NPACO APACO LH5 LWAVEH5 LCHARGH5 LSYNCH5",
}
_NOT_FURTHER = frozenset(" ".join(_ACCOUNTED_FOR.values()).split())


def method_of(settings: Settings) -> Method:
    tags = settings.get("tags", {})
    traits = _from_tags(tags)
    user_tags = sorted(settings.get("user_tags", {}).items())
    if further := [f"{tag} = {value}" for tag, value in user_tags if tag not in _NOT_FURTHER and value is not None]:
        traits[FURTHER_TAGS] = ", ".join(further)
    return shared_method(settings, traits, hubbard_kind=tags.get("LDAUTYPE", 2))


def force_criterion_eV_per_A(settings: Settings) -> float | None:
    criterion = settings.get("tags", {}).get("EDIFFG", 0)
    return -criterion if criterion < 0 else None


def _from_tags(tags: Mapping[str, Any]) -> dict[str, Any]:
    """Absent tags take VASP's defaults; tags that a switch has turned off are ignored."""
    gga = str(tags.get("GGA", "--")).upper()
    meta = str(tags.get("METAGGA") or "--").upper()
    hybrid = tags.get("LHFCALC") and [round(float(tags.get(tag, usual)), 3) for tag, usual in _HYBRID.items()]
    smearing = int(tags.get("ISMEAR", 1))
    fixed_moment = float(tags.get("NUPDOWN", -1))
    spin = "non-collinear" if tags.get("LNONCOLLINEAR") else "polarised" if tags.get("ISPIN", 1) == 2 else "none"
    # A field acts through the dipole correction, and like it has no place in a bulk reference.
    dipole = [tags.get("IDIPOL"), bool(tags.get("LDIPOL")), *([float(tags["EFIELD"])] if tags.get("EFIELD") else [])]
    constraints = [tag for tag in ("I_CONSTRAINED_M", "OCCEXT", "ICORELEVEL", "LSPIRAL") if tags.get(tag)]
    constraints += ["ICHARG"] if tags.get("ICHARG", 0) >= 10 else []
    parts = [str(tags[tag]).upper() for tag in ("LIBXC1", "LIBXC2") if "LIBXC" in (gga, meta) and tag in tags]
    weights = [f"{float(word):g}" for word in re.findall(r"-?\d*\.?\d+", str(tags.get("XC_C", "")))]
    parts += weights if set(weights) - {"1"} else []
    # An image of a band or a transition state is no minimum, though its run ends as a relaxation does.
    saddle = "band" if tags.get("IMAGES") else "one-ended" if tags.get("ICHAIN") or tags.get("IBRION") == 44 else None
    rare = {"saddle search": saddle, "parameters": _unusual_parameters(tags)}
    return {
        # A parsed run always names its functional; a planned one without GGA has PBE potentials.
        "functional": " ".join([*str(tags.get("XC") or ("PE" if gga == "--" else gga)).upper().split(), *parts]),
        "meta-GGA": None if meta in ("--", "NONE", "F") else meta,
        "hybrid": hybrid or None,
        "dispersion": "non-local" if tags.get("LUSE_VDW") else _SAME_IVDW.get(ivdw := tags.get("IVDW"), ivdw) or None,
        "solvation": float(tags.get("EB_K", 78.4)) if tags.get("LSOL") else None,
        "cutoff": round(float(tags["ENCUT"]), 1) if "ENCUT" in tags else None,
        "precision": str(tags.get("PREC", "normal"))[:1].lower(),
        "projection": "reciprocal" if str(tags.get("LREAL", False)).strip(".")[:1] in "Ff" else "real",
        "spin": spin,
        "spin-orbit coupling": bool(tags.get("LSORBIT")),
        "fixed moment": fixed_moment if fixed_moment >= 0 and spin != "none" else None,
        "LASPH": bool(tags.get("LASPH")),
        "dipole correction": dipole if tags.get("IDIPOL") else None,
        "pressure": float(tags.get("PSTRESS", 0)),
        "smearing": [smearing, None if smearing < -1 else round(float(tags.get("SIGMA", 0.2)), 3)],
        "constrained electrons": constraints or None,
        "force field": bool(tags.get("ML_LMLFF")),
        **{name: value for name, value in rare.items() if value},
    }


def _unusual_parameters(tags: Mapping[str, Any]) -> str:
    """The further parameters of a hybrid, a non-local functional or a solvent that are not at their defaults."""
    usual: dict[str, float] = {}
    if tags.get("LHFCALC"):
        local = 1 - float(tags.get("AEXX", _HYBRID["AEXX"]))
        usual |= {"ALDAX": local, "AGGAX": local, "ALDAC": 1, "AGGAC": 1, "LTHOMAS": 0, "LMODELHF": 0, "LRHFCALC": 0}
    if tags.get("LUSE_VDW"):
        usual |= _NON_LOCAL | {"IVDW": 0}
    if tags.get("LSOL"):
        usual |= _SOLVENT
    # An OUTCAR prints six decimals for the solvent and four for the rest.
    digits = {tag: 6 if tag in _SOLVENT else 4 for tag in usual if isinstance(tags.get(tag), int | float)}
    values = {tag: round(float(tags[tag]), n) + 0.0 for tag, n in digits.items()}
    return ", ".join(f"{tag} = {value:g}" for tag, value in values.items() if value != round(usual[tag], digits[tag]))
