"""A candidate, and its key. The parts of a key are the metal, the site, the oxide, the reduced cations and the spin.

Pt_4O_100-3x3_Ce0.2_m0             Pt on the 4O site of CeO₂(100) 3×3; Ce 0 and 2 reduced; no unpaired electron on Pt
Au_top_111-3x3_none_m1             no Ce³⁺
vac-O23_TiO2-5d41a0_Ti3.7          a file without its atom 23, with its atoms 3 and 7 reduced; no metal
Nb_for-Ti12_TiO2-5d41a0_Ti3_m0     Nb in the place of atom 12
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from ase.data import atomic_numbers

from catsieve.records import Structure
from catsieve.systems.polarons.oxide import Placement, Site

_KEY = re.compile(
    r"((?P<metal>[A-Z][a-z]?)_)?(?P<site>[^_]+)_(?P<oxide>[^_]+)"
    r"_(none|[A-Z][a-z]?(?P<points>\d{1,4}(\.\d{1,4})*))(_m(?P<spin>\d))?",
    re.ASCII,
)


@dataclass(frozen=True, slots=True)
class PolaronState:
    """Electrons on a site. `metal` is empty where it has none, and `spin` counts the metal's unpaired electrons."""

    metal: str
    site: Site
    polarons: Placement
    spin: int

    @property
    def key(self) -> str:
        """Equal for placements that symmetry relates."""
        site, polarons = self.site, self.polarons
        if self.is_bare:
            return site.bare_key()
        reduced = site.oxide.cation.symbol + ".".join(map(str, site.lowest(polarons)[0])) if polarons else "none"
        middle = f"{site.name}_{site.oxide.name}_{reduced}"
        return f"{self.metal}_{middle}_m{self.spin}" if self.metal else middle

    @property
    def degeneracy(self) -> int:
        return self.site.multiplicity * self.site.lowest(self.polarons)[1]

    @property
    def is_bare(self) -> bool:
        """Whether it is the oxide alone, which is a reference and no candidate."""
        return not (self.metal or self.site.electrons)

    @property
    def oxidation_state(self) -> int:
        """Of the metal; 0 without one."""
        return self.site.oxidation_state(len(self.polarons)) if self.metal else 0

    @property
    def targets(self) -> tuple[int, ...]:
        """The reduced cations, as atoms of its structure."""
        return tuple(self.site.atom_of[list(self.polarons)].tolist())

    @property
    def metal_atom(self) -> int | None:
        site = self.site
        if not self.metal:
            return None
        return len(site.points) if site.dopant is None else int(site.atom_of[site.dopant])

    @property
    def ligand_atoms(self) -> tuple[int, ...]:
        """The oxide's atoms that are bound to the metal or the added atom."""
        return () if self.is_bare else tuple(self.site.atom_of[list(self.site.ligands)].tolist())

    @property
    def moments_muB(self) -> np.ndarray:
        """Of each atom of its structure. A polaron or a dopant points as the cation of the perfect oxide does."""
        site, oxide = self.site, self.site.oxide
        signs = np.where(oxide.moments_muB < 0, -1.0, 1.0)
        moments_muB = np.where(site.numbers == oxide.crystal.numbers, oxide.moments_muB, 0.0)
        moments_muB[list(self.polarons)] = signs[list(self.polarons)] * oxide.cation.reduced_unpaired
        moments_muB = np.pad(moments_muB[site.points], (0, len(self.structure().numbers) - len(site.points)))
        if self.metal:
            moments_muB[self.metal_atom] = self.spin * (1 if site.dopant is None else signs[site.dopant])
        return moments_muB

    def structure(self) -> Structure:
        """Unrelaxed, in the frame of its oxide."""
        return self.site.structure(atomic_numbers[self.metal] if self.metal else None)


def parse(key: str, site_of: Callable[[str, str, str], Site | None]) -> PolaronState | None:
    """The state that a key spells. `site_of` finds the site from the key's metal, site and oxide, if there is one."""
    match = _KEY.fullmatch(key)
    if not (match and (site := site_of(match["metal"] or "", match["site"], match["oxide"]))):
        return None
    polarons = tuple(sorted(set(map(int, match["points"].split("."))))) if match["points"] else ()
    state = PolaronState(match["metal"] or "", site, polarons, int(match["spin"] or 0))
    possible = state.spin in site.possible_spins(state.metal, len(polarons)) and site.reducible.issuperset(polarons)
    return state if possible and state.key == key else None
