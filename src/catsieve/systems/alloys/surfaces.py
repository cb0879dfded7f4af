"""Alloy surfaces, and clusters on a support."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from ase.data import atomic_numbers, chemical_symbols

from catsieve.errors import InputError
from catsieve.features import Features
from catsieve.geometry.atoms import distances
from catsieve.geometry.hosts import Match
from catsieve.geometry.molecules import FINER_SITES, Mode
from catsieve.geometry.surfaces import METAL, Surface
from catsieve.method import Method
from catsieve.records import Candidate, Findings, Job, Outcome, Pick, Recipe, Structure
from catsieve.systems.alloys import construction, geometry, identify
from catsieve.systems.alloys.config import AlloyConfig, ClustersConfig, SurfacesConfig
from catsieve.systems.alloys.facets import FACETS, ideal_slab, supported_cluster, users_slab
from catsieve.systems.alloys.keys import BARE, Decoded
from catsieve.systems.alloys.lattices import Lattices, solid_moment_muB
from catsieve.systems.alloys.system import AlloySystem, ClusterSystem

VACUUM_A = 15.0
GAS_BOX_A = 15.0
HEADROOM_A = 3.0  # more vacuum above the slab than below, for the adsorbate


def clusters(config: ClustersConfig) -> AlloySystem:
    """The System of `kind: clusters`."""
    if config.shape.supported is None:
        return ClusterSystem(config)
    return SurfaceSystem(config, *supported_cluster(config, config.shape.supported))


def surfaces(config: SurfacesConfig) -> AlloySystem:
    """The System of `kind: surfaces`."""
    if config.slab:
        shape, vacuum_A = users_slab(config, config.slab)
        return SurfaceSystem(config, shape, config.vacuum_A or vacuum_A)
    metals, given = sorted({*config.metals, *config.host}), config.lattice_A
    constants = given if isinstance(given, dict) else dict.fromkeys(config.host or metals, given)
    lattices = Lattices(FACETS[config.facet or "fcc111"].crystal, metals, constants)
    return SurfaceSystem(config, ideal_slab(config), config.vacuum_A or VACUUM_A, lattices)


class SurfaceSystem(AlloySystem):
    """`lattices` scale the slab to each alloy. One from a file has none, and keeps its size."""

    PRESET = "slab"
    DEFAULT_MODES = ("bare",)
    shape: Surface

    def __init__(self, config: AlloyConfig, shape: Surface, vacuum_A: float, lattices: Lattices | None = None) -> None:
        self.vacuum_A, self.lattices = vacuum_A, lattices
        super().__init__(config, shape, config.host if isinstance(config, SurfacesConfig) else ())
        self.box_A = config.box_A or GAS_BOX_A
        period_A = np.linalg.norm(shape.slab.plane_A, axis=1).min()
        for mode in (self.modes[index] for index in self.searched if index != BARE):
            across_A = mode.molecule.positions_A[:, :2]
            if distances(across_A, across_A).max() + 1.5 > period_A:
                raise InputError(f"modes: in this cell {mode.name} would touch its own image. Choose a larger slab.")

    def sites_apart(self, modes: Sequence[Mode]) -> Sequence[Mode]:
        """On a slab, fcc and hcp hollows and long bridges have modes of their own."""
        finer = {} if self.shape.supported else FINER_SITES
        return [replace(mode, site=site) for mode in modes for site in (mode.site, *finer.get(mode.site, ()))]

    def candidate(self, key: str) -> Candidate | None:
        return Candidate(key, None) if self.lattices and key in self.lattices.metals else super().candidate(key)

    def recipe(self, job: Job, start: Structure | None = None) -> Recipe:
        if self.lattices and job.key in self.lattices.metals:
            return self.lattices.recipe(job.key, start)
        return super().recipe(job, start)

    def precondition(self, findings: Findings, method: Method) -> Sequence[Pick] | str | None:
        mixing = [self.metals[i] for i in np.flatnonzero(np.any(self.compositions, axis=0))]
        needed = self.codec.hosts if any(self.codec.hosts) else mixing
        return self.lattices.lacking(needed, findings) if self.lattices else None

    def start(self, job: Job, findings: Findings) -> Structure | None:
        one = self.codec.parse(job.key)
        return self.build(one, findings) if one and self.lattices else None

    def build(self, one: Decoded, findings: Findings | None = None) -> Structure:
        """The slab has its host's lattice constant or, with no host, its atoms' mean one (Vegard's law)."""
        shape, symbols, host = self.shape, self.codec.symbols(one), self.codec.hosts[one.hosts[0]]
        bonds_A = np.full(3, shape.bond_A)
        if self.lattices:
            metals = [host] if host else symbols
            of_metal_A = {metal: self.lattices.bonds_A(metal, findings or Findings()) for metal in set(metals)}
            bonds_A = np.mean([of_metal_A[metal] for metal in sorted(metals)], axis=0)
        numbers, positions_A, order = geometry.with_adsorbate(self.codec, one, shape.positions * bonds_A)
        cell_A = np.diag([0, 0, shape.positions[:, 2].max() * bonds_A[2] + self.vacuum_A])
        cell_A[:2, :2] = shape.slab.plane_A / shape.bond_A * bonds_A[0]
        fixed = np.concatenate([shape.fixed[order], np.zeros(len(numbers) - len(order), dtype=bool)])
        positions_A[:, 2] += (self.vacuum_A - HEADROOM_A) / 2
        return Structure(numbers, positions_A, cell_A, fixed)

    def roles(self, structure: Structure) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        kinds = self._kinds(structure)
        of_host, fixed, moments_muB = kinds == METAL, structure.fixed, np.zeros(len(kinds))
        if found := self._located(structure, kinds):
            atoms, every = found[0].atoms, np.arange(len(kinds))
            of_host, fixed = np.isin(every, atoms), np.isin(every, atoms[self.shape.fixed])
        moments_muB[of_host] = [solid_moment_muB(chemical_symbols[number]) for number in structure.numbers[of_host]]
        if self.shape.supported:
            moments_muB[of_host & ~fixed] = super().roles(structure)[2][of_host & ~fixed]
        return of_host, fixed, moments_muB

    def identify_alloy(self, structure: Structure, asked: str) -> Outcome | None:
        if self.lattices and (bulk := self.lattices.identify(structure, asked)):
            return bulk
        if self.lattices and asked in self.lattices.metals:
            return Outcome("reconstructed", detail=f"the bulk is no longer {self.lattices.crystal}")
        kinds = self._kinds(structure)
        surplus = self.shape.surplus(kinds)
        if surplus is None or (len(surplus) and not identify.modes_with(self, surplus, asked)):
            return None
        if found := self._located(structure, kinds):
            return identify.on_host(self, structure.numbers, *found, asked)
        exchanged = self.shape.matches(structure, kinds)
        if not asked and (exchanged or not self.shape.fits_cell(structure, kinds)):
            return None
        request = self.candidate(asked) if asked else None
        detail = "a metal has left the alloyed atoms" if exchanged else "atoms have left their places"
        return Outcome("reconstructed", None, request.group if request else None, detail)

    def construction(self, findings: Findings) -> str:
        return construction.of_surface(self, findings)

    def describe(self, keys: Sequence[str]) -> Features:
        from catsieve.systems.alloys.zones import describe

        return describe(self, keys)

    def _kinds(self, structure: Structure) -> np.ndarray:
        return self.shape.kinds_of(structure.numbers, [atomic_numbers[metal] for metal in self.metals])

    def _located(self, structure: Structure, kinds: np.ndarray) -> tuple[Match, int] | None:
        """The first match in which the spectators are the right elements, with the number of its host."""
        shape, metals = self.shape, [atomic_numbers[metal] for metal in self.metals]
        for match in shape.matches(structure, kinds):
            alloyed, spectators = np.split(structure.numbers[match.atoms], [shape.size])
            for index, host in enumerate(self.codec.hosts):
                wanted = np.where(shape.spectators, shape.spectators, atomic_numbers.get(host, 0))
                if np.isin(alloyed, metals).all() and (spectators == wanted).all():
                    return match, index
        return None
