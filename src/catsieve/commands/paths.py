"""`catsieve paths`: reaction paths by the computational hydrogen electrode."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from catsieve.campaign.ledger import Ledger, open_ledger
from catsieve.chemistry.config import PathConfig
from catsieve.chemistry.corrections import Corrections
from catsieve.chemistry.known import Known
from catsieve.chemistry.profiles import SURMOUNTABLE_EV, Profile, profile_of, with_preferred
from catsieve.chemistry.reactions import ReactionPath, adsorbates_of, read_paths, shipped, species_of
from catsieve.chemistry.scaling import Volcano, volcano_of
from catsieve.chemistry.species import OXYGEN
from catsieve.chemistry.states import States
from catsieve.commands.adsorption import forecast_of, objections
from catsieve.display import Tabular
from catsieve.errors import InputError

MAX_POTENTIAL_V = 10.0
USUAL_PATHS = ("formate", "carboxyl", "carbon-monoxide")
NOTABLE_ERROR_EV = 0.1  # of a path's total, against experiment


@dataclass(frozen=True)
class CompositionPaths:
    composition: str
    atoms: Mapping[str, int]
    arrangement: str | None
    """The bare host that every state is on; None for the envelope, and while no bare host is known."""
    profiles: Sequence[Profile]
    preferred: str | None
    """The one path that is marked as preferred, if exactly one is; or the campaign's only path."""


@dataclass(frozen=True)
class Paths(Tabular):
    quantity: str
    """ΔG with whole corrections, ΔE without any, and otherwise `ΔE + corrections`."""
    potential_V: float
    envelope: bool
    method: str
    caveat: str
    compositions: Sequence[CompositionPaths]
    missing: Sequence[str]
    notes: Sequence[str]
    volcanoes: Sequence[Volcano]
    gases: Mapping[str, str]
    """The id of each gas's result, by its key."""

    def totals(self) -> list[tuple[str, str, float | None, float | None]]:
        """Each path that leaves its host as it found it, with its reaction, its total and the experimental ΔG."""
        profiles = self.compositions[0].profiles if self.compositions else ()
        cycles = [profile for profile in profiles if profile.reaction and "*" not in profile.reaction]
        return [(profile.path, profile.reaction, profile.total_eV, profile.experiment_eV) for profile in cycles]

    def rows(self) -> list[dict[str, Any]]:
        """One for each composition and path."""
        return [
            {
                "composition": one.composition,
                "path": profile.path,
                "limiting_potential_V": profile.limiting_potential_V,
                "sigma_V": profile.limiting_sigma_V,
                "limiting_step": profile.limiting_step,
                "chemical_step_eV": profile.chemical_step.change_eV if profile.chemical_step else None,
                "predicted": profile.predicted and profile.limiting_sigma_V is not None,
                "blocked": profile.blocked,
                "preferred": profile.preferred,
                "arrangement": one.arrangement,
                "result": " ".join(profile.references.values()),
            }
            for one in self.compositions
            for profile in one.profiles
        ]


def paths(
    folder: Path | str,
    potential_V: float = 0.0,
    method: str | None = None,
    envelope: bool = False,
    electronic: bool = False,
) -> Paths:
    """The campaign's reaction paths on each composition that has a result, and their volcanoes.

    Args:
        folder: The campaign's folder.
        potential_V: The potential of the steps and levels, against RHE.
        method: A Method that `status` lists, in place of the campaign's own.
        envelope: Take each state from whichever arrangement has it lowest.
        electronic: Leave the corrections out.
    """
    return paths_of(open_ledger(folder), potential_V, method, envelope, electronic)


def paths_of(
    ledger: Ledger,
    potential_V: float = 0.0,
    method: str | None = None,
    envelope: bool = False,
    electronic: bool = False,
) -> Paths:
    if not abs(potential_V) <= MAX_POTENTIAL_V:
        raise InputError(
            f"The potential is {potential_V:g}. Give it in volts against RHE, within ±{MAX_POTENTIAL_V:g}."
        )
    name = ledger.method_name(method)
    known = Known(ledger.campaign.system, ledger.findings(name))
    chemistry, corrections = known.chemistry, Corrections(known, electronic)
    reactions = chemistry.reactions or _usual_paths(known)
    species = species_of(reactions)
    measures = [one for adsorbate in adsorbates_of(reactions) if (one := chemistry.adsorption(adsorbate))]
    states = States(known, corrections, forecast_of(ledger, name), species_of([*reactions, *measures]))
    started = {composition for composition, _ in known.of_composition}
    solve = states.envelope if envelope else states.on_path_host
    energies = {composition: solve(composition) for composition in chemistry.compositions if composition in started}

    compositions = []
    for composition, own in energies.items():
        profiles = with_preferred(reactions, [profile_of(path, own, corrections, potential_V) for path in reactions])
        preferred = [profile.path for profile in profiles if profile.preferred]
        if len(profiles) == 1 and profiles[0].limiting_step and not profiles[0].blocked:
            preferred = [profiles[0].path]
        host = None if envelope else known.path_host(composition)
        only = preferred[0] if len(preferred) == 1 else None
        compositions.append(CompositionPaths(composition, chemistry.atoms(composition), host, profiles, only))
    volcanoes = [volcano for path in reactions if (volcano := volcano_of(chemistry, path, energies))]

    every = [states.gases, *energies.values()]
    missing = list(dict.fromkeys(text for own in every for one in species if one in own for text in own[one].missing))
    incomplete = corrections.incomplete(species)
    quantity = "ΔE" if not corrections.applied else "ΔE + corrections" if incomplete else "ΔG"
    notes = [*objections(ledger, name), *_notes(known, corrections, species, compositions, quantity)]
    if envelope:
        notes.insert(0, "Envelope: each state is on its own lowest arrangement, so a step may include swapping atoms.")
    if missing and not chemistry.reactions:
        names = ", ".join(path.name for path in reactions)
        notes.append(f"`catsieve run` calculates what is missing once system has paths: [{names}].")
    caveat = ledger.methods[name].caveat
    gases = {key: result for gas in states.gases.values() for key, result in gas.results.items()}
    return Paths(quantity, potential_V, envelope, name, caveat, compositions, missing, notes, volcanoes, gases)


def _usual_paths(known: Known) -> Sequence[ReactionPath]:
    """For a campaign that names none: CO2's three, or else the shipped ones whose adsorbates all have a result."""
    seen, possible = {adsorbate for _, adsorbate in known.of_composition}, list[ReactionPath]()
    for name in shipped()["paths"]:
        try:
            possible += read_paths([PathConfig(name=name)], known.chemistry.species)
        except InputError:
            continue  # the System cannot build one of its adsorbates
    usual = [path for path in possible if path.name in USUAL_PATHS]
    served = [path for path in possible if seen.issuperset(adsorbates_of([path]))]
    if found := (usual if seen.intersection(adsorbates_of(usual)) else served) or usual:
        return found
    raise InputError("This campaign has no reaction path. Name one in its system section, as in paths: [her].")


def _notes(
    known: Known, corrections: Corrections, species: Sequence[str], found: Sequence[CompositionPaths], quantity: str
) -> Iterator[str]:
    if not corrections.applied:
        yield "ΔE: electronic energies, with no zero-point, entropy or gas-phase correction."
    if incomplete := corrections.incomplete(species):
        yield (
            f"These are no free energies: the corrections lack zpe_eV or ts_eV for {', '.join(incomplete)}. "
            "Add both, give their sum as g_eV, or set vibrations: true."
        )
    yield from corrections.notes
    if OXYGEN in species and known.chemistry.oxygen_from_water:
        yield "O2 is not calculated: it is set so that splitting liquid water takes its experimental 4.92 eV."
    profiles = [(one.composition, profile) for one in found for profile in one.profiles]
    totals = {profile.reaction: (profile.total_eV, profile.experiment_eV) for _, profile in profiles}
    for reaction, (total_eV, experiment_eV) in totals.items():
        if total_eV is not None and experiment_eV is not None and abs(total_eV - experiment_eV) > NOTABLE_ERROR_EV:
            remedy = "correct a gas with extra_eV" if quantity == "ΔG" else "give corrections, which make it a ΔG"
            if OXYGEN in reaction.split():
                remedy = "take O2 from water with corrections: {oxygen: water}"
            yield (
                f"{reaction}: the steps sum to {quantity} = {total_eV:+.2f} eV, but the experimental ΔG is "
                f"{experiment_eV:+.2f} eV. To bring them closer, {remedy}."
            )
    if unsure := dict.fromkeys(name for name, profile in profiles if any(step.sigma_eV for step in profile.steps)):
        yield (
            f"The search is not finished for {len(unsure)} of {len(found)} compositions. A ± is how far a value is "
            "expected to move once the lowest host and sites are calculated."
        )
    if any(profile.blocked for _, profile in profiles):
        yield (
            f"Blocked: a step without an electron lies over {SURMOUNTABLE_EV} eV uphill, which no potential helps. "
            "Such a path is never preferred."
        )
