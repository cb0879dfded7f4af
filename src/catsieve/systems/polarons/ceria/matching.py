"""Which site of a ceria slab a calculated structure has. On (100) it may be a pattern that nobody asked for."""

from dataclasses import replace

import numpy as np
from ase.data import chemical_symbols

from catsieve.geometry.crystals import Overlay
from catsieve.records import Structure
from catsieve.systems.polarons.ceria.sites import CeriaSite, operations_onto, sideways_A, site_with
from catsieve.systems.polarons.ceria.slabs import Slab
from catsieve.systems.polarons.matching import (
    DESORBED_A,
    LIGAND_A,
    OFF_LATTICE,
    SITE_CHANGED,
    SiteMatch,
    lattice_points,
)

POINT_TOLERANCE_A = 1.35  # half of the distance between two oxygen places
SIDEWAYS_A = 1.0


def match_on(slab: Slab, structure: Structure, overlay: Overlay) -> SiteMatch:
    """Of a structure with the slab's atoms and at most one more."""
    points, added = lattice_points(overlay, POINT_TOLERANCE_A), np.flatnonzero(np.isinf(overlay.away_A)).tolist()
    found, taken = SiteMatch(slab, structure, overlay, points), np.isin(np.arange(len(slab.numbers)), points)
    if taken.sum() < slab.atoms or not np.delete(taken, slab.top).all():
        return replace(found, fault=OFF_LATTICE)
    oxygen = slab.top[taken[slab.top]].tolist()
    if not added:
        site, operations = site_with(slab, None, oxygen, np.arange(len(slab.crystal.symmetry.images)))
        return replace(found, site=site, operation=int(operations[0]))
    (atom,) = added
    place_A, metal = overlay.positions_A[atom], chemical_symbols[structure.numbers[atom]]
    spot = min(slab.layout.metal, key=lambda spot: sideways_A(slab, place_A, spot).min())
    site, operations = site_with(slab, spot, oxygen, operations_onto(slab, place_A, spot))
    found = replace(found, site=site, operation=int(operations[0]), metal=metal, metal_atom=atom, extra_atoms=(atom,))
    remark, bound = "", len(found.ligands)
    # Ag⁺ and Au⁺ let go of ligands to be linear.
    if slab.layout.vacant and bound < len(site.ligands):
        remark = f"the metal binds only {bound} of the site's {len(site.ligands)} oxygen within {LIGAND_A} Å"
    return replace(found, fault=_off_site(found, site, place_A), remark=remark)


def _off_site(found: SiteMatch, site: CeriaSite, place_A: np.ndarray) -> tuple[str, str] | None:
    """The verdict and its reason where the metal is on no site."""
    slab, crystal = site.slab, site.slab.crystal
    if (nearest_A := found.bonds_A.min()) > DESORBED_A:
        return "desorbed", f"the nearest oxygen is {nearest_A:.1f} Å from the metal"
    if place_A[2] < crystal.positions_A[0, 2] - SIDEWAYS_A:
        return SITE_CHANGED, "the metal has sunk below the surface Ce"
    # Only the sites of (100) are named by their ligands.
    if slab.layout.vacant:
        bound = set(crystal.symmetry.images[found.operation, found.points[found.ligands]].tolist())
        if foreign := bound - set(site.ligands):
            return SITE_CHANGED, f"the metal binds {len(foreign)} oxygen that are not of the site {site.name}"
        if not bound or len(bound) < min(len(site.ligands), 2):
            return SITE_CHANGED, f"the metal binds {len(bound)} oxygen within {LIGAND_A} Å on the pattern {site.name}"
        if len(bound) == len(site.ligands) > 1:
            return None
    if (beside_A := sideways_A(slab, place_A, site.spot).min()) > SIDEWAYS_A:
        return SITE_CHANGED, f"the metal lies {beside_A:.1f} Å beside the nearest site, {site.name}"
    to_ce_A = crystal.offsets_A(place_A, crystal.positions_A[: slab.surface_ce])
    if np.linalg.norm(to_ce_A[:, :2], axis=1).min() < beside_A:
        return SITE_CHANGED, "the metal lies over a Ce"
    return None
