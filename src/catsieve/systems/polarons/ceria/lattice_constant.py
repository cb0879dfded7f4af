"""Whether the slabs' lattice constant belongs to the campaign's functional and U."""

import numpy as np

from catsieve.method import Method
from catsieve.records import Findings, Job, Pick, Structure
from catsieve.systems.polarons.bulks import FCC, BulkOxide, atom_A3, built
from catsieve.systems.polarons.ceria.keys import BULK_CERIA
from catsieve.systems.polarons.ceria.slabs import CE
from catsieve.systems.polarons.config import CeriaConfig
from catsieve.systems.polarons.oxide import O

U_EV = 4.5  # with PBE, what the default lattice constant belongs to
TOLERANCE_A = 0.01
BULK_PICK = Pick(Job(BULK_CERIA, "reference"), "the lattice constant under this functional and U")


def bulk_ceria(lattice_A: float) -> BulkOxide:
    fluorite = built([CE, O, O], [(0, 0, 0), (0.25, 0.25, 0.25), (0.75, 0.75, 0.75)], FCC * lattice_A)
    return BulkOxide(BULK_CERIA, fluorite, np.zeros(3), "bulk-ceria", (9, 9, 9))


def lattice_constant_A(ceria: Structure) -> float:
    """The edge of the cube that holds 12 atoms."""
    return float((12 * atom_A3(ceria)) ** (1 / 3))


def needs_own_lattice(method: Method) -> bool:
    """Whether this is DFT with another code, functional or U than the default lattice constant has."""
    if method.traits["engine"] != "vasp":  # other codes' potentials and projectors give other lattices
        return not method.caveat or "xc" in method.traits
    _, u_eV, j_eV, kind = method.hubbard.get("Ce", (0, 0, 0, 0))
    beyond_gga = any(method.traits[trait] for trait in ("meta-GGA", "hybrid", "dispersion"))
    return beyond_gga or (method.traits["functional"], round(u_eV - j_eV, 3), kind) != ("PE", U_EV, 2)


def relaxed_lattice_A(findings: Findings) -> float | None:
    """Of bulk CeO₂. An imported run that kept its cell only repeats the constant that it was given."""
    if not (seen := findings.references.get(BULK_CERIA)) or seen.result.structure is None:
        return None
    relaxed = seen.result.campaign_settings or seen.result.settings.get("task") == "cell"
    return lattice_constant_A(seen.result.structure) if relaxed else None


def strain(used_A: float, relaxed_A: float) -> str:
    """What to set, or nothing where the two agree."""
    if abs(relaxed_A - used_A) <= TOLERANCE_A:
        return ""
    return (
        f"Slabs with a = {used_A:g} Å are strained: bulk CeO₂ has {relaxed_A:.3f} Å with these settings. "
        f"Set `lattice_A: {relaxed_A:.3f}` in the system section."
    )


def unconfirmed_lattice(config: CeriaConfig, findings: Findings, method: Method) -> Pick | str | None:
    """No slab is built on a lattice constant that neither the user nor a calculation has confirmed."""
    if "lattice_A" in config.model_fields_set or not needs_own_lattice(method):
        return None
    if relaxed_A := relaxed_lattice_A(findings):
        return strain(config.lattice_A, relaxed_A) or None
    if not (tried := findings.tried.get(BULK_PICK.job)):
        return BULK_PICK
    result = tried.result
    fate, remedy = (
        "did not end as fluorite under the campaign's settings",
        "import your own relaxed bulk and name it under `references`",
    )
    if result.status != "done":
        fate, remedy = f"is {result.status}", "mend the cause and use `catsieve run --retry-failed`"
    return (
        f"This functional and U need their own lattice constant, but bulk CeO₂ in {result.source} {fate}. "
        f"Set `lattice_A` in the system section, or {remedy}."
    )
