"""The model's energy for n electrons on cations, with distances in Å between ideal places:

    E = A + 0.06 IP(n) - n V + Σ w + 0.96 (Σ 1/d(cation, cation) - n Σ 1/d(defect, cation))

The first three terms belong to an adsorbed metal. On ceria (100), A and V were tuned to invented energies that obey
the signs, orders and charges of Geiger et al., npj Comput. Mater. 8, 171 (2022). Finding those again validates nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
from ase.units import kB

from catsieve.elements import figures
from catsieve.errors import CalculationError
from catsieve.systems.polarons.model.lattices import Lattice

# (A, V) in eV with two, three and four ligands.
_BINDING = {
    "Co": ((-0.06, 0.66), (0.24, 0.66), (1.91, 1.75)),
    "Rh": ((0.56, 0.26), (1.48, 0.62), (1.26, 1.13)),
    "Ir": ((0.73, 0.27), (2.41, 0.91), (3.92, 1.83)),
    "Ni": ((-0.50, 0.26), (0.60, 0.74), (-0.19, 0.82)),
    "Pd": ((0.50, 0.00), (1.07, 0.32), (0.38, 0.79)),
    "Pt": ((0.60, 0.14), (1.61, 0.57), (-0.25, 0.64)),
    "Cu": ((-0.83, 0.33), (-0.28, 0.33), (0.39, 0.65)),
    "Ag": ((0.00, 0.36), (0.56, 0.36), (1.01, 0.36)),
    "Au": ((-0.03, 0.37), (0.72, 0.37), (2.57, 1.19)),
}
_BINDING_ELSEWHERE = (0.5, 0.3)
# The unpaired electrons of a metal with 0, 1, 2 … valence electrons left.
_SPINS_3D = (0, 1, 2, 3, 4, 3, 2, 3, 2, 1, 0, 1, 0)
_SPINS_4D_5D = (0, 1, 2, 3, 2, 1, 2, 1, 0, 1, 0, 1, 0)
_IONISATIONS = ("ionization_energy_eV", "ie2_eV", "ie3_eV", "ie4_eV")
HOP_A = 4.2

Sites = tuple[int, ...]
"""The places in `Lattice.cations` that hold an electron, in rising order."""


@dataclass(frozen=True)
class Model:
    """The coefficients."""

    binding_eV: Mapping[str, Any] = field(default_factory=lambda: _BINDING)
    screening: float = 0.06
    strain_eV: float = 0.15
    subsurface_eV: float = 0.40
    coulomb_eV_A: float = 0.96
    beside_vacancy_eV: float = 0.75
    barrier_eV: float = 0.30
    other_spins_eV: Mapping[tuple[str, int, int, int], float] = field(default_factory=dict)
    """By metal, ligands, oxidation state and spin: how far it lies above the usual spin. No other spin holds."""

    def scaled(self, rng: np.random.Generator, low: float = 0.7, high: float = 1.3) -> Model:
        """Another model, with each coefficient multiplied by a random factor of its own."""
        binding = {metal: np.multiply(row, rng.uniform(low, high, (3, 2))) for metal, row in self.binding_eV.items()}
        shared = ("screening", "strain_eV", "subsurface_eV", "coulomb_eV_A", "beside_vacancy_eV", "barrier_eV")
        scaled: dict[str, Any] = {name: getattr(self, name) * rng.uniform(low, high) for name in shared}
        return replace(self, binding_eV=binding, **scaled)


class Landscape:
    """The energies and relaxations of the electrons on one lattice. With a metal, these are adsorption energies."""

    def __init__(self, model: Model, lattice: Lattice) -> None:
        self.model, self.lattice = model, lattice
        self.own_eV = (
            model.strain_eV * lattice.extra_oxygen
            + model.subsurface_eV * lattice.buried
            + model.beside_vacancy_eV * lattice.lost_oxygen
        )
        self.attraction = (1 / lattice.to_defects_A).sum(axis=1) / max(len(lattice.defects_A), 1)
        self.metal = "" if lattice.metal is None else lattice.homes[lattice.metal].symbol
        self.charging_eV = self._charging_eV() if self.metal else np.zeros(len(lattice.cations) + 1)

    def energies_eV(self, placements: np.ndarray) -> np.ndarray:
        """The energy of each row of sites, with the metal's usual spin."""
        n = placements.shape[1]
        if n >= len(self.charging_eV):
            raise CalculationError(
                f"in the lattice model {self.metal} gives up to {len(self.charging_eV) - 1} electrons"
            )
        pairs = sum(1 / self.lattice.apart_A[one, other] for one, other in combinations(placements.T, 2))
        coulomb = pairs - n * self.attraction[placements].sum(axis=1)
        return self.charging_eV[n] + self.own_eV[placements].sum(axis=1) + self.model.coulomb_eV_A * coulomb

    def energy_eV(self, sites: Iterable[int], spin: int | None = None) -> float:
        placement = np.array([list(sites)], dtype=int)
        return float(self.energies_eV(placement)[0]) + (self._other_spin_eV(placement.size, spin) or 0.0)

    def spin(self, n: int, seed: int | None = None) -> int:
        """The metal's unpaired electrons after it gave `n`: the `seed` if that holds, or else the usual ones."""
        if seed is not None and self._other_spin_eV(n, seed) is not None:
            return seed
        if not self.metal:
            return 0
        left = int(figures(self.metal)["group"]) - max(n - self.lattice.electrons, 0)
        if figures(self.metal)["period"] > 4:
            return _SPINS_4D_5D[left]
        return 0 if (left, self.lattice.ligands) == (8, 4) else _SPINS_3D[left]

    def relax(self, sites: Sites, seed: int | None = None) -> tuple[Sites, int]:
        """Take the best single change for as long as it gains more than the barrier. Gives the sites and the spin."""
        while True:
            spin = self.spin(len(sites), seed)
            options = [(self.energy_eV(sites, spin) - self.model.barrier_eV, sites)]
            for rows in filter(None, self._changes(sites)):
                energies_eV = self.energies_eV(np.array(rows, dtype=int))
                if len(rows[0]) == len(sites):
                    energies_eV += self._other_spin_eV(len(sites), spin) or 0.0
                options.append(min(zip(energies_eV.round(9).tolist(), rows, strict=True)))
            if (best := min(options)[1]) == sites:
                return sites, spin
            sites, seed = best, spin if len(best) == len(sites) else None

    def jump(self, sites: Sites, temperature_K: float, rng: np.random.Generator) -> Sites:
        """One femtosecond: half of the time, a Metropolis trial at taking an electron from the metal or giving one."""
        trial = tuple(sorted({*sites} ^ {int(rng.integers(len(self.lattice.cations)))}))
        if rng.random() < 0.5 or not self.metal or len(trial) >= len(self.charging_eV):
            return sites
        cost_eV = self.energy_eV(trial) - self.energy_eV(sites)
        return trial if cost_eV < kB * temperature_K * rng.exponential() else sites

    def _changes(self, sites: Sites) -> list[list[Sites]]:
        """With one electron on a neighbouring cation and, beside a metal, with one more and with one less."""
        free = [site for site in range(len(self.lattice.cations)) if site not in sites]
        near = self.lattice.apart_A < HOP_A
        hops = [tuple(sorted({*sites, site} - {gone})) for gone in sites for site in free if near[gone, site]]
        more = [tuple(sorted((*sites, site))) for site in free if len(sites) + 1 < len(self.charging_eV)]
        fewer = [tuple(site for site in sites if site != gone) for gone in sites]
        return [hops, more, fewer] if self.metal else [hops]

    def _other_spin_eV(self, n: int, spin: int | None) -> float | None:
        if not self.metal or spin is None:
            return None
        return self.model.other_spins_eV.get((self.metal, self.lattice.ligands, n, spin))

    def _charging_eV(self) -> np.ndarray:
        """What the metal adds for each number of electrons that it can give."""
        binding_eV, trapping_eV = _BINDING_ELSEWHERE
        if self.lattice.studied:
            if self.metal not in self.model.binding_eV or not 2 <= self.lattice.ligands <= 4:
                raise CalculationError(
                    f"on ceria the lattice model knows {', '.join(self.model.binding_eV)} with 2 to 4 ligands, "
                    f"not {self.metal} with {self.lattice.ligands}"
                )
            binding_eV, trapping_eV = self.model.binding_eV[self.metal][self.lattice.ligands - 2]
        known = figures(self.metal)
        ionisations_eV = np.cumsum([0] * (1 + self.lattice.electrons) + [known[name] for name in _IONISATIONS])
        given = np.maximum(np.arange(len(ionisations_eV)) - self.lattice.electrons, 0)
        charging_eV = binding_eV + self.model.screening * ionisations_eV - given * trapping_eV
        # The electrons of a vacancy do not go onto the metal.
        charging_eV[: self.lattice.electrons] = np.inf
        return charging_eV[~np.isnan(charging_eV) & (given <= known["group"])]
