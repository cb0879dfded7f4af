"""What a polaron campaign has found: adsorption and formation energies, and how oxidation states compete."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from pathlib import Path

import numpy as np
from ase.units import kB

from catsieve.campaign.ledger import Entry, Ledger, open_ledger
from catsieve.chemistry.adsorption import Adsorptions
from catsieve.chemistry.energies import MOST_RIVALS, exact, lowest, spread
from catsieve.commands.adsorption import forecast_of
from catsieve.display import Tabular
from catsieve.errors import InputError
from catsieve.records import Findings, Job
from catsieve.search.answers import State, answers
from catsieve.search.surrogate import escaped
from catsieve.systems.polarons.analysis.windows import Competition, Overlap, Window, competitions
from catsieve.systems.polarons.bulks import bulk_key, bulk_metal
from catsieve.systems.polarons.ceria.lattice_constant import needs_own_lattice, relaxed_lattice_A, strain
from catsieve.systems.polarons.ceria.system import Ceria
from catsieve.systems.polarons.descriptors import descriptors, placement_descriptors
from catsieve.systems.polarons.follow_ups import dense_mesh
from catsieve.systems.polarons.seeding import Mesh, dense_variant
from catsieve.systems.polarons.system import Polarons
from catsieve.tables import write_table

TEMPERATURE_K = 600.0
SWAP_EV = 0.001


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
    """Or the formation energy, as its group's `quantity` says. None while a reference is missing."""
    population: float
    """Among the calculated states."""
    result: str
    dense_above_best_eV: float | None
    """At the denser k-points, where both it and the best were checked."""


@dataclass(frozen=True)
class Group:
    group: str
    metal: str
    """Empty for a defect without one, such as a vacancy."""
    site: str
    searched: bool
    """False for a site that a relaxation or an import brought, and where no lower state is looked for."""
    states: Sequence[CalculatedState]
    """The lowest first."""
    windows: Sequence[Window]
    overlaps: Sequence[Overlap]
    """Those more likely than not."""
    overlap_probability: float
    """That any two windows overlap."""
    overlap: str
    """The same in words, which are never empty."""
    gap_eV: float | None
    """From the best state to the lowest of another oxidation state."""
    gap_sigma_eV: float | None
    """None where that state is calculated."""
    quantity: str
    """`adsorption` or `formation`."""
    dense_adsorption_eV: float | None
    """The best state's adsorption energy at the denser k-points, in its relaxed geometry."""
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
    dense_kpoints: str
    """The mesh of the check, such as 3×3×1; empty where there is none."""

    @property
    def energy_name(self) -> str:
        """The symbol for `adsorption_eV`. One defect that is not adsorbed makes them all formation energies."""
        return "E_ads" if all(group.quantity == "adsorption" for group in self.groups) else "E_form"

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
    """Analyse a polaron campaign. What is not calculated of a window comes from the surrogate, with its error.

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
    system = _system(ledger)
    rows = [
        {
            "key": state.key,
            "metal": group.metal,
            "site": group.site,
            "oxidation_state": state.oxidation_state,
            **(
                descriptors(state.key, system.config.diatomics)
                if isinstance(system, Ceria)
                else placement_descriptors(system.space.known(state.key))
            ),
            f"{found.energy_name}_eV": state.adsorption_eV,
            **({"caveat": found.caveat} if found.caveat else {}),
        }
        for group in found.groups
        for state in group.states
    ]
    if not rows:
        raise InputError(f"{ledger.campaign.folder} has no state to write yet. Run the campaign, or import results.")
    write_table(path, list(rows[0]), [list(row.values()) for row in rows])
    return len(rows)


def _system(ledger: Ledger) -> Polarons:
    if not isinstance(system := ledger.campaign.system, Polarons):
        raise InputError(f"{ledger.campaign.folder} searches no polarons. See its results with: catsieve status")
    return system


class _Analysis:
    def __init__(self, ledger: Ledger, name: str) -> None:
        self.ledger, self.name, self.method = ledger, name, ledger.methods[name]
        self.system = _system(ledger)
        self.space = self.system.space
        self.findings: Findings = ledger.findings(name)
        self.clean = self.space.clean_key
        self.answers = answers(ledger, name)
        self.forecast = forecast_of(ledger, name)
        self.adsorptions = Adsorptions(self.system, self.findings, self.forecast)
        self.warnings: dict[str, None] = {}
        self.used: dict[str, Reference] = {}

    def states(self, temperature_K: float) -> OxidationStates:
        lattice_A, ranked = self._lattice_A(), self.findings.ranked()
        order = dict.fromkeys([*self.system.groups(), *sorted(ranked)])
        rivals = competitions(self.system, self.findings, temperature_K, self.forecast.rng)
        groups = [self._group(name, ranked[name], rivals[name], temperature_K) for name in order if name in ranked]
        for objection in self.ledger.objections(self.name):
            self._warn(objection.fault)
        for group in groups:
            self._warn_of_loose_ligands(group)
        costs = self._reconstructions_eV() if groups else {}
        warnings, used = list(self.warnings), list(self.used.values())
        dense = self._dense_kpoints if groups and self.system.config.check_kpoints else ""
        caveat = self.method.caveat
        return OxidationStates(self.name, caveat, temperature_K, groups, costs, lattice_A, warnings, used, dense)

    def _group(self, name: str, keys: Sequence[str], rivals: Competition, temperature_K: float) -> Group:
        found = [self.space.known(key) for key in keys]
        best, energies_eV = found[0], np.array([self.findings.energy_eV(key) for key in keys])
        above_eV = energies_eV - energies_eV[0]
        weights = np.array([state.degeneracy for state in found]) * np.exp(-above_eV / (kB * temperature_K))
        references, missing = self._references(keys[0], best.metal)
        dense_above_eV = self._dense_order(name, keys)
        calculated = [
            CalculatedState(
                state.key,
                state.oxidation_state,
                state.polarons,
                state.spin,
                state.degeneracy,
                float(energy_eV),
                float(above),
                None if missing else self._adsorption_eV(state.key),
                float(share),
                self.findings.labels[state.key].result.id,
                dense_above_eV.get(state.key),
            )
            for state, energy_eV, above, share in zip(
                found, energies_eV, above_eV, weights / weights.sum(), strict=True
            )
        ]
        gaps = [
            (window.lowest_eV, window.lowest_sigma_eV)
            for window in rivals.windows
            if window.lowest_eV is not None and window.oxidation_state != best.oxidation_state
        ]
        gap_eV, gap_sigma_eV = min(gaps, key=itemgetter(0), default=(None, None))
        answer = self.answers.get(name)
        return Group(
            group=name,
            metal=best.metal,
            site=self.space.site_name(best.site),
            searched=self.space.holds(best),
            states=calculated,
            **vars(rivals),
            gap_eV=gap_eV,
            gap_sigma_eV=gap_sigma_eV,
            quantity=self.system.quantity(keys[0]),
            dense_adsorption_eV=self._dense_adsorption_eV(calculated[0]),
            missing=missing,
            references=references,
            state=answer.state if answer else None,
            probability=answer.probability if answer else None,
            search_sigma_eV=self._search_sigma_eV(name, float(energies_eV[0])),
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
        pool = self.system.pool(self.findings, self.forecast.optimistic_eV, self.forecast.rng)
        by_group: dict[str, list[str]] = {}
        for key, group in zip(pool.keys, pool.groups, strict=True):
            if key not in known:
                by_group.setdefault(group, []).append(key)
        return by_group

    def _references(self, key: str, metal: str) -> tuple[dict[str, str], list[str]]:
        """The result that serves as each reference of a key, and the references that are missing."""
        amounts = self.system.adsorption_references(key, self.findings)
        if isinstance(amounts, str):
            return {}, [amounts]
        missing = [one for one in amounts if self._reference_eV(one, metal if one == bulk_key(metal) else "") is None]
        return {one: self.used[one].result for one in amounts if one not in missing}, missing

    def _adsorption_eV(self, key: str) -> float | None:
        adsorption = self.adsorptions.of(key)
        if adsorption and adsorption.missing and key not in self.findings.unconfirmed:
            self._warn(f"The energy of {key} lacks {' and '.join(adsorption.missing)}.")
        return adsorption.energy_eV if adsorption else None

    def _reference_eV(self, key: str, metal: str = "") -> float | None:
        """Of a reference's cell, or of one atom of a bulk `metal`."""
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

    def _reconstructions_eV(self) -> dict[str, float | None]:
        costs: dict[str, float | None] = {}
        for site in self.space.sites if isinstance(self.system, Ceria) and self.system.config.reconstructions else ():
            if site.bare_key() != self.clean:
                moved_eV, clean_eV = self._reference_eV(site.bare_key()), self._reference_eV(self.clean)
                costs[self.space.site_name(site)] = (
                    None if moved_eV is None or clean_eV is None else moved_eV - clean_eV
                )
        return costs

    @cached_property
    def _mesh(self) -> Mesh:
        return dense_mesh(self.space, self.findings)

    @property
    def _dense_kpoints(self) -> str:
        return "×".join(map(str, self._mesh))

    def _dense(self, key: str) -> Entry | None:
        """The check of a key at the denser k-points, if that kept its state."""
        entry = self.findings.tried.get(Job(key, "refine", dense_variant(self._mesh)))
        if not isinstance(entry, Entry) or key in self.findings.unconfirmed:
            return None
        if entry.found != key:
            self._warn(f"{key} has no energy at {self._dense_kpoints} k-points: its job {entry.fate}.")
            return None
        return entry

    def _dense_difference_eV(self, key: str, other: str) -> float | None:
        one, base = self._dense(key), self._dense(other)
        if not (one and base):
            return None
        if one.method != base.method:
            change = self.ledger.methods[base.method].describe(self.ledger.methods[one.method])
            self._warn(f"The {self._dense_kpoints} check of {key} cannot be compared with that of {other}: {change}.")
            return None
        return one.energy_eV - base.energy_eV

    def _dense_order(self, group: str, keys: Sequence[str]) -> dict[str, float]:
        """How far above the group's best each state lies that was checked. A swap gets a warning."""
        above_eV = {key: one for key in keys if (one := self._dense_difference_eV(key, keys[0])) is not None}
        if above_eV and above_eV[first := min(above_eV, key=above_eV.__getitem__)] <= -SWAP_EV:
            self._warn(
                f"At {self._dense_kpoints} k-points the order in {group} changes: {first} lies "
                f"{-above_eV[first]:.3f} eV below {keys[0]}."
            )
        return above_eV

    def _dense_adsorption_eV(self, best: CalculatedState) -> float | None:
        """Only the oxide's two energies change with the mesh."""
        dense_eV = self._dense_difference_eV(best.key, self.clean)
        if dense_eV is None or best.adsorption_eV is None:
            return None
        return best.adsorption_eV + dense_eV - (best.energy_eV - self.findings.references[self.clean].energy_eV)

    def _lattice_A(self) -> float | None:
        if not isinstance(self.system, Ceria):
            return None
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
