"""What a ceria campaign has found: adsorption energies, and how the metal's oxidation states compete."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np
from ase.units import kB

from catsieve.campaign.ledger import Entry, Ledger, open_ledger
from catsieve.chemistry.energies import MOST_RIVALS, exact, lowest, spread
from catsieve.commands.adsorption import forecast_of
from catsieve.display import Tabular
from catsieve.errors import InputError
from catsieve.records import Findings, Job
from catsieve.search.answers import State, answers
from catsieve.search.surrogate import escaped
from catsieve.systems.polarons.bulks import bulk_key, bulk_metal
from catsieve.systems.polarons.ceria.keys import bare_key, clean_key, known_state
from catsieve.systems.polarons.ceria.lattice_constant import needs_own_lattice, relaxed_lattice_A, strain
from catsieve.systems.polarons.ceria.system import Ceria
from catsieve.systems.polarons.descriptors import descriptors
from catsieve.systems.polarons.follow_ups import DENSE
from catsieve.tables import write_table

TEMPERATURE_K = 600.0


@dataclass(frozen=True)
class CalculatedState:
    key: str
    oxidation_state: int
    polarons: tuple[int, ...]
    spin: int
    degeneracy: int
    energy_eV: float
    above_best_eV: float
    adsorption_eV: float | None
    """From the bare, unreconstructed slab and the bulk metal; None while either is missing."""
    population: float
    result: str


@dataclass(frozen=True)
class Window:
    """The calculated states of one oxidation state. Energies are above the group's best."""

    oxidation_state: int
    states: int
    lowest_eV: float
    highest_eV: float
    population: float


@dataclass(frozen=True)
class Overlap:
    oxidation_states: tuple[int, int]
    width_eV: float

    def __str__(self) -> str:
        return "{} with {}".format(*self.oxidation_states)


@dataclass(frozen=True)
class Group:
    group: str
    metal: str
    site: str
    searched: bool
    """False for a site that a relaxation or an import brought, and where no lower state is looked for."""
    states: Sequence[CalculatedState]
    """The lowest first."""
    windows: Sequence[Window]
    overlaps: Sequence[Overlap]
    gap_eV: float | None
    """From the best state to the lowest of another oxidation state."""
    dense_adsorption_eV: float | None
    """The best state's adsorption energy at 3×3×1 k-points, in its relaxed geometry."""
    missing: Sequence[str]
    """The references without which there is no adsorption energy."""
    references: Mapping[str, str]
    """The id of the result that serves as each of the others."""
    state: State | None
    """Of its search; None where there is none."""
    probability: float | None
    """That the lowest state is the group's minimum."""
    search_sigma_eV: float | None
    """While the search is unfinished, how far below the lowest state the minimum is expected to lie (RMS)."""


@dataclass(frozen=True)
class Reference:
    key: str
    energy_eV: float
    """Of a bulk metal, for one atom."""
    result: str
    source: str
    imported: bool

    def __str__(self) -> str:
        return f"{self.key}: {self.energy_eV:.4f} eV, {'imported from' if self.imported else 'from'} {self.source}"


@dataclass(frozen=True)
class OxidationStates(Tabular):
    method: str
    caveat: str
    temperature_K: float
    groups: Sequence[Group]
    reconstructions_eV: Mapping[str, float | None]
    """What each site's oxygen pattern costs without the metal."""
    lattice_A: float | None
    """Of bulk CeO₂, where it was calculated."""
    warnings: Sequence[str]
    references: Sequence[Reference]

    @property
    def notes(self) -> Sequence[str]:
        return self.warnings

    def rows(self) -> list[dict[str, object]]:
        return [
            {"group": group.group, "search": group.state, **vars(state)}
            for group in self.groups
            for state in group.states
        ]


def states(
    source: Ledger | Path | str, temperature_K: float = TEMPERATURE_K, method: str | None = None
) -> OxidationStates:
    """Analyse a ceria campaign. Windows and populations span the states calculated, not all that exist.

    Args:
        source: The campaign's folder.
        temperature_K: Of the Boltzmann populations.
        method: Another Method than the campaign's own.
    """
    if not 0 < temperature_K < np.inf:
        raise InputError(f"A temperature of {temperature_K:g} K gives no populations. Give one above 0.")
    ledger = source if isinstance(source, Ledger) else open_ledger(source)
    return _Analysis(ledger, ledger.method_name(method)).states(temperature_K)


def write_states(path: Path | str, ledger: Ledger, found: OxidationStates) -> int:
    """Write each state's descriptors and adsorption energy as a table, and say how many rows it has."""
    diatomics = _system(ledger).config.diatomics
    rows = [
        {
            "key": state.key,
            "metal": group.metal,
            "site": group.site,
            "oxidation_state": state.oxidation_state,
            **descriptors(state.key, diatomics),
            "E_ads_eV": state.adsorption_eV,
            **({"caveat": found.caveat} if found.caveat else {}),
        }
        for group in found.groups
        for state in group.states
    ]
    if not rows:
        raise InputError(f"{ledger.campaign.folder} has no state to write yet. Run the campaign, or import results.")
    write_table(path, list(rows[0]), [list(row.values()) for row in rows])
    return len(rows)


def _system(ledger: Ledger) -> Ceria:
    if not isinstance(system := ledger.campaign.system, Ceria):
        raise InputError(f"{ledger.campaign.folder} is not a ceria campaign. See its results with: catsieve status")
    return system


class _Analysis:
    def __init__(self, ledger: Ledger, name: str) -> None:
        self.ledger, self.name, self.method = ledger, name, ledger.methods[name]
        self.system = _system(ledger)
        self.space = self.system.space
        self.findings: Findings = ledger.findings(name)
        self.clean = clean_key(self.space.slab)
        self.answers = answers(ledger, name)
        self.forecast = forecast_of(ledger, self.findings, name)
        self.warnings: dict[str, None] = {}
        self.used: dict[str, Reference] = {}

    def states(self, temperature_K: float) -> OxidationStates:
        lattice_A, ranked = self._lattice_A(), self.findings.ranked()
        order = dict.fromkeys([*self.system.groups(), *sorted(ranked)])
        groups = [self._group(name, ranked[name], temperature_K) for name in order if name in ranked]
        for objection in self.ledger.objections(self.name):
            self._warn(objection.fault)
        for group in groups:
            self._warn_of_loose_ligands(group)
        costs = {
            self.space.site_name(site): self._reconstruction_eV(bare_key(site))
            for site in self.space.sites
            if groups and self.system.config.reconstructions and bare_key(site) != self.clean
        }
        warnings, used = list(self.warnings), list(self.used.values())
        return OxidationStates(self.name, self.method.caveat, temperature_K, groups, costs, lattice_A, warnings, used)

    def _group(self, name: str, keys: Sequence[str], temperature_K: float) -> Group:
        found = [known_state(key) for key in keys]
        metal = found[0].metal
        energies_eV = np.array([self.findings.energy_eV(key) for key in keys])
        above_eV = energies_eV - energies_eV[0]
        weights = np.array([state.degeneracy for state in found]) * np.exp(-above_eV / (kB * temperature_K))
        shares = weights / weights.sum()
        references = {
            self.clean: self._reference_eV(self.clean),
            bulk_key(metal): self._reference_eV(bulk_key(metal), metal),
        }
        known = [energy_eV for energy_eV in references.values() if energy_eV is not None]
        calculated = [
            CalculatedState(
                state.key,
                len(state.polarons),
                state.polarons,
                state.spin,
                state.degeneracy,
                float(energy_eV),
                float(above),
                float(energy_eV - sum(known))
                if len(known) == len(references) and state.key not in self.findings.unconfirmed
                else None,
                float(share),
                self.findings.labels[state.key].result.id,
            )
            for state, energy_eV, above, share in zip(found, energies_eV, above_eV, shares, strict=True)
        ]
        charges = np.array([state.oxidation_state for state in calculated])
        windows = [
            Window(int(n), int(own.sum()), *map(float, (above_eV[own].min(), above_eV[own].max(), shares[own].sum())))
            for n in np.unique(charges)
            for own in [charges == n]
        ]
        overlaps = [
            Overlap((one.oxidation_state, other.oxidation_state), width_eV)
            for one, other in combinations(windows, 2)
            if (width_eV := min(one.highest_eV, other.highest_eV) - max(one.lowest_eV, other.lowest_eV)) >= 0
        ]
        answer = self.answers.get(name)
        return Group(
            name,
            metal,
            self.space.site_name(found[0].site),
            self.space.holds(found[0]),
            calculated,
            windows,
            overlaps,
            min(above_eV[charges != charges[0]].tolist(), default=None),
            self._dense_adsorption_eV(keys[0], references[bulk_key(metal)]),
            [key for key, energy_eV in references.items() if energy_eV is None],
            {key: self.used[key].result for key in references if key in self.used},
            answer.state if answer else None,
            answer.probability if answer else None,
            self._search_sigma_eV(name, float(energies_eV[0])),
        )

    def _search_sigma_eV(self, group: str, best_eV: float) -> float | None:
        answer = self.answers.get(group)
        if answer is None or answer.settled or answer.state is State.UNCONFIRMED:
            return None
        (rivals,) = self.forecast.most_promising([self._uncalculated.get(group, [])], MOST_RIVALS)
        draws_eV = lowest(exact(best_eV), self.forecast.sample(rivals), self.forecast.tolerance_eV)[0]
        return spread(draws_eV, best_eV)

    @cached_property
    def _uncalculated(self) -> dict[str, list[str]]:
        """The starts of each group that have given no energy, those that failed included."""
        known = {*self.findings.labels, *escaped(self.findings)}
        pool = self.system.pool(self.findings, None, self.forecast.rng)
        by_group: dict[str, list[str]] = {}
        for key, group in zip(pool.keys, pool.groups, strict=True):
            if key not in known:
                by_group.setdefault(group, []).append(key)
        return by_group

    def _reference_eV(self, key: str, metal: str = "") -> float | None:
        """Of a bare slab, or of one atom of a bulk `metal`."""
        seen = self.findings.references.get(key)
        if key in self.findings.unconfirmed:
            return None
        if seen is None or (metal and seen.result.structure is None):
            self._warn_of_missing(key, metal)
            return None
        result = seen.result
        atoms = len(result.structure.numbers) if metal and result.structure else 1
        self.used[key] = Reference(key, seen.energy_eV / atoms, result.id, result.source, not result.campaign_settings)
        return self.used[key].energy_eV

    def _reconstruction_eV(self, key: str) -> float | None:
        moved_eV, clean_eV = self._reference_eV(key), self._reference_eV(self.clean)
        return None if moved_eV is None or clean_eV is None else moved_eV - clean_eV

    def _dense_adsorption_eV(self, key: str, bulk_eV: float | None) -> float | None:
        checks = [self.ledger.tries(self.name).get(Job(one, "refine", DENSE)) for one in (key, self.clean)]
        if not (checks[0] and checks[1]) or bulk_eV is None or key in self.findings.unconfirmed:
            return None
        with_metal, bare = checks[0][-1], checks[1][-1]
        for entry in (with_metal, bare):
            if entry.found != entry.result.key:
                self._warn(f"{entry.result.key} has no energy at 3×3×1 k-points: its job {entry.fate}.")
                return None
        if with_metal.method != bare.method:
            change = self.ledger.methods[bare.method].describe(self.ledger.methods[with_metal.method])
            self._warn(f"The 3×3×1 check of {key} cannot be compared with the bare slab's: {change}.")
            return None
        return with_metal.energy_eV - bare.energy_eV - bulk_eV

    def _lattice_A(self) -> float | None:
        relaxed_A, used_A = relaxed_lattice_A(self.findings), self.system.config.lattice_A
        if relaxed_A and (sentence := strain(used_A, relaxed_A)):
            self._warn(sentence)
        elif not relaxed_A and needs_own_lattice(self.method):
            self._warn(f"No bulk CeO₂ has yet confirmed the slabs' a = {used_A:g} Å under this functional and U.")
        return relaxed_A

    def _warn_of_missing(self, key: str, metal: str) -> None:
        others = [entry for entry in self.ledger.entries if entry.found == key and entry.result.role != "refine"]
        tried = self.findings.tried.get(Job(key, "reference"))
        if others and (differences := self.ledger.references.misfit(others[-1], self.name)):
            why = f"the one at hand has {differences}"
        elif others and (unfit := self.ledger.references.why_not(others[-1], self.name)):
            why = f"{others[-1].result.source} is {unfit}"
        elif isinstance(tried, Entry):
            why = f"its job {tried.fate}"
        elif metal and not bulk_metal(metal):
            why = "it has no built-in cell, so import yours and name it under `references`"
        else:
            why = "it has not been calculated yet"
        self._warn(f"The reference {key} is missing: {why}.")

    def _warn_of_loose_ligands(self, group: Group) -> None:
        structure = self.findings.labels[group.states[0].key].result.structure
        found = structure and self.space.match(structure)
        if found and (loose := found.remark):
            self._warn(f"In the best state of {group.group}, {loose}.")

    def _warn(self, sentence: str) -> None:
        self.warnings[sentence] = None
