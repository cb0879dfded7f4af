"""The jobs that derived numbers need beside the search: gases, bare hosts, a path's complexes, and vibrations."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set

import numpy as np

from catsieve.chemistry.free_energies import complete
from catsieve.chemistry.known import MOST_SITES, Known, vibration_job
from catsieve.chemistry.reactions import species_of
from catsieve.chemistry.species import LIQUID_WATER, WATER, Catalysts
from catsieve.records import Findings, Job, Pick

Score = Callable[[Sequence[str]], np.ndarray]
"""The surrogate's optimistic energy of each key: within a group, lower is more promising."""

SITE_TOLERANCE_EV = 0.05  # a path's complex is sought until the surrogate sees no site this much lower


def follow_ups(system: Catalysts, findings: Findings, closed: Set[str], score: Score | None) -> list[Pick]:
    """What is due, once the search of the `closed` groups has ended. A goal picks its own hosts and complexes."""
    known = Known(system, findings)
    config = known.chemistry.config
    picks = [*_gases(known, species_of(known.chemistry.reactions), "the reaction paths")]
    for key in known.chosen_hosts.values():
        if key not in known.results:
            picks.append(Pick(known.job(key), "it is named under path_arrangements"))
    if config.goal:
        return picks
    if known.chemistry.paths and score:
        picks += _path_complexes(known, closed, score)
    if config.reference_jobs != "none":
        picks += _adsorption_references(known, closed, early=config.reference_jobs == "early")
    return list({pick.job: pick for pick in reversed(picks)}.values())[::-1]


def vibrations(known: Known, name: str, key: str) -> list[Pick]:
    """The vibration job of a calculated species, unless the table makes it needless."""
    chemistry, structure = known.chemistry, known.results[key].result.structure
    if not (chemistry.config.corrections.vibrations and structure) or complete(chemistry.corrections.get(name, {})):
        return []
    return [Pick(vibration_job(key), f"the free energy of {name} needs its vibrations", structure)]


def _gases(known: Known, species: Iterable[str], purpose: str) -> Iterator[Pick]:
    chemistry, species = known.chemistry, list(species)
    for name in chemistry.calculated_gases(species):
        key = chemistry.gases[name].key
        if key not in known.findings.references:
            yield Pick(Job(key, "reference"), f"{purpose} need {name}")
        elif key in known.results:
            listed_as_liquid = name == WATER and name not in species and LIQUID_WATER in chemistry.corrections
            yield from vibrations(known, LIQUID_WATER if listed_as_liquid else name, key)


def _adsorption_references(known: Known, closed: Set[str], early: bool) -> Iterator[Pick]:
    """The gases, and the bare host of each winner. If `early`, an open group gets one if its composition has none."""
    hosted = {composition for composition, adsorbate in known.of_composition if not adsorbate}
    served = set[str]()
    for group, keys in known.findings.ranked().items():
        makeup = known.makeups.get(keys[0]) if early or group in closed else None
        if not (makeup and makeup.host and (reaction := known.chemistry.adsorption(makeup.adsorbate))):
            continue
        if makeup.adsorbate not in served:
            served.add(makeup.adsorbate)
            yield from _gases(known, species_of([reaction]), "adsorption energies")
        searched_anyway = known.chemistry.needs_bare and known.group(makeup.host)
        first = makeup.composition not in hosted and not searched_anyway
        lacking = makeup.host not in known.results or known.mismatch(keys[0], makeup.host)
        if lacking and (group in closed or first):
            hosted.add(makeup.composition)
            yield Pick(known.job(makeup.host), f"the adsorption energy of {group} needs its bare host")
        if group in closed:
            yield from vibrations(known, f"{makeup.adsorbate}*", keys[0])


def _path_complexes(known: Known, closed: Set[str], score: Score) -> Iterator[Pick]:
    """For each adsorbate, the most promising site on the path's host; once none is left, the vibrations."""
    open_sites: dict[tuple[str, str, str], list[str]] = {}
    for composition in known.chemistry.compositions:
        host = known.path_host(composition)
        if host is None or ((group := known.group(host)) and group not in closed):
            continue
        for adsorbate in known.chemistry.needed_adsorbates:
            untried, paid = known.sites_left(host, adsorbate)
            if (key := known.best_on(host, adsorbate) or next(iter(untried), None)) and known.group(key) in closed:
                open_sites[composition, host, adsorbate] = untried if paid < MOST_SITES else []

    every = [key for keys in open_sites.values() for key in keys]
    hope_eV = dict(zip(every, score(every), strict=True)) if every else {}
    for (composition, host, adsorbate), keys in open_sites.items():
        key, best = min(keys, key=hope_eV.__getitem__, default=None), known.best_on(host, adsorbate)
        if key and (best is None or hope_eV[key] < known.results[best].energy_eV - SITE_TOLERANCE_EV):
            yield Pick(Job(key), f"the paths of {composition} need the best site of {adsorbate} on {host}")
        elif best:
            yield from vibrations(known, f"{adsorbate}*", best)
