"""The lattice model as an ASE calculator, with the distortion that holds a polaron."""

from __future__ import annotations

from typing import Any, ClassVar
from zlib import crc32

import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator, all_changes

from catsieve.elements import NON_METALS, figures
from catsieve.errors import CalculationError
from catsieve.records import Stage
from catsieve.systems.polarons.model.energies import Landscape, Model, Sites
from catsieve.systems.polarons.model.lattices import CERIA_A, ceria_100, on_host

SEED_MUB = 0.5
POLARON_MUB = 0.97
# A cation traps an electron once its bonds are longer by TRAP_A on average. A polaron then stretches them further.
TRAP_A = 0.02
STRETCH_A = 0.04
TRAPPING_EV = 0.2
# Invented totals, so that a reference left out or counted twice shows.
OXIDE_ATOM_EV = -8.0
NON_METAL_EV = -5.5
MOVED_OXYGEN_EV = 0.30
CERIA_STIFFNESS_EV = 50.0
# Atoms feel no spring within this distance of their places, which keeps relaxations short and MD in one piece.
SLACK_A = 0.3
SPRING_EV_PER_A2 = 40.0
FREE_ATOM_A3 = 200.0


class LatticeModel(Calculator):
    """An electron starts on each cation that has a starting moment or that the stage holds.

    Unless held, it stays only where the bonds are already stretched, and otherwise spreads over all cations. Where
    `atoms.info["stage"]` is MD, each call is one step.

    Args:
        slab: The file of an oxide without defects. By default the model knows ceria (100).
        cation: The element that takes the electrons.
        model: Other coefficients.
    """

    implemented_properties: ClassVar[list[str]] = ["energy", "free_energy", "forces", "stress", "magmoms", "magmom"]
    honours_stages = True

    def __init__(self, slab: str | None = None, cation: str = "Ce", model: Model | None = None) -> None:
        super().__init__()
        self._cation, self._model = cation, model or Model()
        self._host: Any = None
        self._electrons: _Electrons | None = None
        if slab:
            from ase.io import read

            self._host = read(slab)

    def calculate(self, atoms: Atoms | None = None, properties: Any = None, system_changes: Any = all_changes) -> None:
        super().calculate(atoms, properties, system_changes)
        atoms, count = self.atoms, len(self.atoms)
        forces, stress, moments = np.zeros((count, 3)), np.zeros(6), np.zeros(count)
        oxide = (self._cation, "O") if {self._cation, "O"} <= set(atoms.symbols) else ()
        energy = sum(OXIDE_ATOM_EV if symbol in oxide else element_eV(symbol) for symbol in atoms.symbols)
        if count == 1 and not 0 < atoms.cell.volume < FREE_ATOM_A3:
            energy = 0.0
        elif oxide and self._host is None and abs(strain := np.log(12 * atoms.cell.volume / count / CERIA_A**3)) < 0.25:
            energy += count / 3 * CERIA_STIFFNESS_EV * strain**2 / 2
            stress[:3] = count / 3 * CERIA_STIFFNESS_EV * strain / atoms.cell.volume
        elif oxide and (self._host is None or 2 * count > len(self._host)):
            if self._electrons is None or not self._electrons.belong_to(atoms):
                lattice = ceria_100(atoms) if self._host is None else on_host(atoms, self._host, self._cation)
                self._electrons = _Electrons(Landscape(self._model, lattice), atoms)
            above_eV, forces, moments = self._electrons.step(atoms.positions)
            energy += above_eV
        self.results = {
            "energy": float(energy),
            "free_energy": float(energy),
            "forces": forces,
            "stress": stress,
            "magmoms": moments,
            "magmom": moments.sum(),
        }


def element_eV(symbol: str) -> float:
    """An atom of the bulk metal, or of a molecule."""
    sublimation_eV = figures(symbol)["sublimation_eV"]
    return NON_METAL_EV if symbol in NON_METALS or np.isnan(sublimation_eV) else -sublimation_eV


class _Electrons:
    """Where the electrons are through one stage. Like a wavefunction, it is set once by the start."""

    def __init__(self, landscape: Landscape, atoms: Atoms) -> None:
        self.landscape, self.lattice = landscape, landscape.lattice
        self.given_stage = atoms.info.get("stage")
        self.stage = stage = self.given_stage or Stage("relax")
        self.rng = np.random.default_rng(crc32(atoms.positions.tobytes()))
        cations, given_muB = self.lattice.cations, atoms.get_initial_magnetic_moments()
        of_its_element = atoms.numbers == atoms.numbers[cations[0]]
        # A magnetic cation keeps its direction. In a shell that is half full, one more electron lowers the moment.
        unpaired = round(np.median(np.abs(given_muB[of_its_element])))
        directions = np.where(given_muB < 0, -1, 1)
        self.background_muB = np.where(of_its_element, unpaired * directions, np.rint(given_muB))
        self.polaron_muB = POLARON_MUB * directions[cations] * (-1 if unpaired >= 5 else 1)
        seeds_muB = np.abs(given_muB - self.background_muB) * of_its_element
        held = [*stage.holds_electron, *stage.potentials]
        seeds_muB[held] = 1
        if (np.delete(seeds_muB, cations) >= SEED_MUB).any():
            raise CalculationError("the lattice model takes no electron below the two upper layers of Ce")
        seeded = seeds_muB[cations] >= SEED_MUB
        at_rest = not held and stage.task != "md"
        trapped = seeded & (self._stretches_A(self._away_A(atoms.positions)) > TRAP_A) if at_rest else seeded
        self.sites: Sites = tuple(np.flatnonzero(trapped).tolist())
        electrons = round(seeds_muB.sum()) if stage.reuse_wavefunction else int(seeded.sum())
        self.spread = max(electrons, self.lattice.electrons, len(self.sites)) - len(self.sites)
        seed = None if self.lattice.metal is None else round(abs(given_muB[self.lattice.metal]))
        self.spin = landscape.spin(len(self.sites) + self.spread, seed) if at_rest or seed is None else seed
        if at_rest and not self.spread:
            self.sites, self.spin = landscape.relax(self.sites, seed)

    def belong_to(self, atoms: Atoms) -> bool:
        homes = self.lattice.homes
        return atoms.info.get("stage") is self.given_stage and np.array_equal(atoms.numbers, homes.numbers)

    def step(self, positions_A: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The energy above that of the atoms' references, the forces and the moments."""
        lattice, away_A = self.lattice, self._away_A(positions_A)
        beyond_A = away_A * (1 - SLACK_A / np.maximum(np.linalg.norm(away_A, axis=1, keepdims=True), SLACK_A))
        energy_eV = MOVED_OXYGEN_EV * lattice.moved_oxygen + SPRING_EV_PER_A2 * (beyond_A**2).sum() / 2
        forces = -SPRING_EV_PER_A2 * beyond_A
        if self.stage.task == "md":
            self.sites = self.landscape.jump(self.sites, self.stage.temperature_K or 600.0, self.rng)
            self.spin = self.landscape.spin(len(self.sites), self.spin)
        else:
            untrapped_eV, pushes = self._distortion(away_A)
            energy_eV, forces = energy_eV + untrapped_eV, forces + pushes
        filled = np.full(len(lattice.cations), self.spread / len(lattice.cations))
        filled[list(self.sites)] = 1
        moments_muB = self.background_muB.copy()
        moments_muB[lattice.cations] += self.polaron_muB * filled
        if lattice.metal is not None:
            moments_muB[lattice.metal] = self.spin
        return float(energy_eV + self._electrons_eV()), forces, moments_muB

    def _electrons_eV(self) -> float:
        """A spread electron has the mean energy of all places, and gains nothing from a trap."""
        if not self.spread:
            return self.landscape.energy_eV(self.sites, self.spin)
        rng, free = np.random.default_rng(0), np.delete(np.arange(len(self.lattice.cations)), self.sites)
        placements = np.array([[*self.sites, *rng.choice(free, self.spread, replace=False)] for _ in range(50)])
        return float(self.landscape.energies_eV(placements).mean()) + TRAPPING_EV * self.spread

    def _distortion(self, away_A: np.ndarray) -> tuple[float, np.ndarray]:
        """A polaron whose bonds are stretched by q < STRETCH_A costs TRAPPING_EV (1 - q / STRETCH_A)²."""
        owners, partners, outwards = self.lattice.bonds
        lacking = np.maximum(1 - self._stretches_A(away_A) / STRETCH_A, 0)
        lacking[np.delete(np.arange(len(lacking)), self.sites)] = 0
        pushes = (2 * TRAPPING_EV / STRETCH_A * lacking[owners] / np.bincount(owners)[owners])[:, None] * outwards
        forces = np.zeros_like(away_A)
        np.add.at(forces, partners, pushes)
        np.subtract.at(forces, self.lattice.cations[owners], pushes)
        return TRAPPING_EV * (lacking**2).sum(), forces

    def _stretches_A(self, away_A: np.ndarray) -> np.ndarray:
        """How much longer each cation's bonds are on average, to first order."""
        owners, partners, outwards = self.lattice.bonds
        longer_A = ((away_A[partners] - away_A[self.lattice.cations[owners]]) * outwards).sum(axis=1)
        count = len(self.lattice.cations)
        return np.bincount(owners, longer_A, count) / np.maximum(np.bincount(owners, minlength=count), 1)

    def _away_A(self, positions_A: np.ndarray) -> np.ndarray:
        cell = self.lattice.homes.cell
        fractions = cell.scaled_positions(positions_A - self.lattice.homes.positions)
        return cell.cartesian_positions(fractions - np.rint(fractions))
