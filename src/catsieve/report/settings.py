"""An engine's settings in the words of a paper."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from catsieve.campaign.ledger import Entry
from catsieve.display import listed
from catsieve.method import Method
from catsieve.records import Settings

_FUNCTIONALS = {"PE": "PBE", "RP": "RPBE", "PS": "PBEsol", "RE": "revPBE", "91": "PW91", "CA": "LDA"}
_PRECISIONS = {name[0].lower(): name for name in ("Accurate", "Normal", "High", "Medium", "Low", "Single")}
_SAID_ELSEWHERE = {
    *("engine", "functional", "cutoff", "density cutoff", "mode", "basis", "grid", "k-points", "smearing", "spin"),
    *("task", "cell", "fixed atoms", "open boundaries"),
}
_TASKS = {"static": "a single point as the last stage", "relax": "relaxed atoms", "cell": "a relaxed cell"}
_CODES = {"vasp": "VASP", "gpaw": "GPAW", "espresso": "Quantum ESPRESSO"}


def engine_in_words(method: Method, labels: Sequence[Entry]) -> list[str]:
    """Sentences on the code and all that its energies depend on, apart from the geometry."""
    return _dft(method, labels) if method.traits["engine"] in _CODES else _other(method)


def reference_in_words(own: Method, reference: Method) -> str:
    """The settings in which a reference differs from the ranked structures."""
    parts = []
    for trait, (_, value) in own.differences(reference).items():
        match trait:
            case "cell" if value:
                parts.append(f"a cell of {cell_in_words(value)}")
            case "k-points":
                parts.append(f"{_mesh(value)} k-points")
            case "smearing":
                parts.append(_smearing(value))
            case "spin":
                parts.append("no spin" if value == "none" else "spin")
            case "task":
                parts.append(_TASKS.get(value, value))
            case "fixed atoms":
                parts.append(f"{value or 'no'} fixed atoms")
            case _:
                parts.append(_in_tags(own.traits["engine"], trait, value) if value else f"no {trait}")
    return listed(parts)


def cell_in_words(cell: Sequence[float]) -> str:
    """From its three lengths and three angles."""
    angles = [f"{name} = {angle:.4g}°" for name, angle in zip("αβγ", cell[3:], strict=True) if abs(angle - 90) > 0.05]
    return " × ".join(f"{length_A:.5g}" for length_A in cell[:3]) + " Å" + (f" ({', '.join(angles)})" if angles else "")


def _dft(method: Method, labels: Sequence[Entry]) -> list[str]:
    traits = method.traits
    code = traits["engine"]
    used = dict.fromkeys(element for entry in labels for element in entry.result.settings.get("potentials", {}))
    spin = {"polarised": "Spin-polarised", "none": "Spin-restricted"}.get(traits["spin"], "Non-collinear")
    functional = _FUNCTIONALS.get(str(traits["functional"]), traits["functional"])
    meshes = dict.fromkeys(entry.result.settings.get("kpoints") or traits["k-points"] for entry in labels)
    hubbard = [
        f"U = {u:g} eV and J = {j:g} eV on {element}" + (f" ({kind} projectors)" if isinstance(kind, str) else "")
        for element, (_, u, j, kind) in method.hubbard.items()
    ]
    further = [_in_tags(code, name, value) for name, value in traits.items() if value and name not in _SAID_ELSEWHERE]
    return [
        f"{spin} calculations used {_CODES[code]} with the {functional} functional, {_basis(traits)}, "
        f"{' or '.join(map(_mesh, meshes))} k-points and {_smearing(traits['smearing'])}.",
        f"The potentials were {listed([title for element, title in method.potentials.items() if element in used])}.",
        f"DFT+U was applied with {listed(hubbard)}." if hubbard else "",
        f"Further settings: {'; '.join(further)}." if further else "",
        f"The electrons were converged to {_electrons(labels[-1].result.settings)}.",
        "Energies are extrapolated to zero smearing.",
    ]


def _basis(traits: Mapping[str, Any]) -> str:
    grid = traits.get("grid")
    grid = f"a grid of {'×'.join(map(str, grid))} points" if isinstance(grid, list) else f"a grid spacing of {grid} Å"
    if traits.get("mode") == "lcao":
        basis = traits["basis"] if isinstance(traits["basis"], dict) else {"default": traits["basis"]}
        special = [f"{name} for {element}" for element, name in basis.items() if element != "default"]
        usual = [basis["default"]] if "default" in basis else []
        return f"atomic orbitals ({', '.join([*usual, *special])}) on {grid}"
    if traits.get("mode") == "fd":
        return f"finite differences on {grid}"
    if not traits["cutoff"]:
        return "the potentials' default cutoff"
    density = f" ({traits['density cutoff']:g} eV for the density)" if "density cutoff" in traits else ""
    return f"a plane-wave cutoff of {traits['cutoff']:g} eV{density}"


def _smearing(smearing: Sequence[Any] | None) -> str:
    """VASP names its kind by a number, and the other codes by a word."""
    if not smearing:
        return "no smearing"
    kind, width_eV = smearing
    if not width_eV:
        return "the tetrahedron method"
    if isinstance(kind, str):
        return f"{kind.title().replace('-', '–')} smearing of {width_eV:g} eV"
    name = {0: "Gaussian", -1: "Fermi"}.get(kind, f"Methfessel–Paxton (order {kind})")
    return f"{name} smearing of {width_eV:g} eV"


def _in_tags(code: str, trait: str, value: Any) -> str:
    """A trait as a reader of the paper knows it."""
    match trait:
        case "precision":
            return f"PREC = {_PRECISIONS.get(value, value)}"
        case "projection":
            return f"projectors in {value} space"
        case "dispersion" if isinstance(value, int):
            return f"dispersion with IVDW = {value}"
        case "vacuum":
            return f"empty space cut down to at least {value:g} Å on either side of the atoms"
        case "dipole correction" if code != "vasp":
            return "a dipole correction across the vacuum"
        case "dipole correction":
            return ", ".join(f"{tag} = {one}" for tag, one in zip(("IDIPOL", "LDIPOL", "EFIELD"), value, strict=False))
        case "hybrid":
            return f"exact exchange with AEXX = {value[0]:g} and HFSCREEN = {value[1]:g}"
    return f"{trait} = {value}"


def _other(method: Method) -> list[str]:
    shown = {**method.traits, **{name: f"a file of SHA-256 {digest[:12]}" for name, digest in method.files.items()}}
    said = ("engine", "task", "cell", "fixed atoms", "fmax_eV_per_A")
    given = [f"{name} = {value}" for name, value in shown.items() if value and name not in said]
    parameters = f" ({', '.join(given)})" if given else ""
    return [f"Energies came from the ASE calculator {method.traits['engine']}{parameters}."]


def _mesh(mesh: str | None) -> str:
    return f"Γ-centred {mesh.replace('x', '×')}" if mesh and re.fullmatch(r"\d+x\d+x\d+", mesh) else str(mesh)


def _electrons(settings: Settings) -> str:
    """The criterion of the electronic loop, which is no part of a Method."""
    tags = settings.get("tags", {})
    if settings["engine"] == "gpaw":
        given = [f"{name} = {value}" for name, value in (tags.get("convergence") or {}).items()]
        return "GPAW's default criteria" + (f", except {listed(given)}" if given else "")
    return next((f"{name} = {tags[name]:g}" for name in ("EDIFF", "conv_thr") if name in tags), "the code's default")
