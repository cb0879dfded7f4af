"""`catsieve train --protocol paper`: the published analysis that belongs to a source's System."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from catsieve.campaign.ledger import Ledger
from catsieve.errors import InputError
from catsieve.progress import Progress, silent
from catsieve.records import Job
from catsieve.search.budget import core_hours_each
from catsieve.search.sources import open_source
from catsieve.search.table_rows import findings_in
from catsieve.studies.ceria import protocol as ceria
from catsieve.studies.clusters import protocol as clusters
from catsieve.studies.clusters.descriptors import applies_to
from catsieve.systems.alloys.system import ClusterSystem
from catsieve.systems.energy_tables import read_energy_table
from catsieve.systems.polarons.analysis.states import states
from catsieve.systems.polarons.ceria.system import Ceria


@dataclass(frozen=True, eq=False)
class Replication:
    study: clusters.ClusterStudy | ceria.CeriaStudy
    caveat: str
    results: Sequence[str] = ()
    """The result behind each key of a ceria study. A cluster study's comparisons have their own."""


def paper_protocol(
    source: Path | str,
    validation: Path | str | None = None,
    references: Path | str | None = None,
    method: str | None = None,
    seconds: float = 30.0,
    seed: int = 0,
    workers: int = -1,
    progress: Progress = silent,
) -> Replication:
    """Run the cluster paper's protocol on an energy table or a cluster campaign, or the ceria paper's on a ceria one.

    Args:
        source: A campaign's folder or an energy table.
        validation: For clusters, a second energy table to test on.
        references: For clusters, an energy table of the pure clusters and H₂.
        method: Another Method than the campaign's own.
        seconds: For ceria, the time of the formula search.
        seed: Of the splits and the models.
        workers: How many processes; −1 takes every core.
        progress: Called with the task, the amount done and the total.
    """
    given = open_source(source, method)
    system, findings = given.system, given.findings
    if isinstance(system, Ceria) and given.ledger:
        if validation or references:
            raise InputError(f"{source} is a ceria campaign. Leave out --validate and --references.")
        return _ceria(given.ledger, system, given.method, seconds, seed, workers, progress)
    if not isinstance(system, ClusterSystem) or not applies_to(system):
        raise InputError(
            f"{source}: the papers' protocols are for 13-atom icosahedra of exactly two metals, and for metals on "
            "ceria. Leave --protocol out to test catsieve's own surrogate."
        )
    known = dict(findings.references)
    if references:
        known |= findings_in(read_energy_table(references, system)).references
    known_eV = {key: seen.energy_eV for key, seen in known.items()}
    second = findings_in(read_energy_table(validation, system)) if validation else None
    try:
        study = clusters.paper_protocol(system, findings, known_eV, second, seed, workers, progress)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return Replication(study, given.caveat)


def _ceria(
    ledger: Ledger, system: Ceria, method: str, seconds: float, seed: int, workers: int, progress: Progress
) -> Replication:
    found = states(ledger, method=method)
    usable = [state for group in found.groups for state in group.states if state.adsorption_eV is not None]
    notes = [
        f"{group.group} is left out: its adsorption energies lack {' and '.join(group.missing)}."
        for group in found.groups
        if group.missing
    ]
    more = _cost_of_more_states(ledger, len(usable)) if ledger.method_name(method) == ledger.own else []
    keys, adsorption_eV = [state.key for state in usable], [state.adsorption_eV or 0.0 for state in usable]
    try:
        study = ceria.paper_protocol(keys, adsorption_eV, system.config.diatomics, seconds, seed, workers, progress)
    except InputError as error:
        raise InputError(" ".join([f"{ledger.campaign.folder}: {error}", *(notes + more)[:1]])) from None
    return Replication(
        replace(study, notes=more + notes + study.notes), found.caveat, [state.result for state in usable]
    )


def _cost_of_more_states(ledger: Ledger, states_used: int) -> list[str]:
    """A search runs the few lowest states of a group, and a formula is to explain the high ones too."""
    findings = ledger.findings()
    starts = [candidate.key for candidate in ledger.campaign.system.candidates()]
    if not (left := sum(key not in findings.labels and Job(key) not in findings.tried for key in starts)):
        return []
    each = core_hours_each(ledger)
    cost = (
        f", about {left * each:,.0f} core-hours at this campaign's {each:.3g} each" if each and left * each >= 1 else ""
    )
    return [
        f"These {states_used} states are mostly the lowest of their groups, and the study fitted 701. To run the "
        f"other {left:,} of this campaign's {len(starts):,} starts, set `stop: false` under `search` and allow for "
        f"{left:,} more jobs in the budget{cost}."
    ]
