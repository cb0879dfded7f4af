"""What a report says of the starts that did not stay as they were."""

from collections import defaultdict

import numpy as np

from catsieve.campaign.ledger import Ledger
from catsieve.records import Findings, Structure
from catsieve.report.blocks import Block, Grid, PageSection
from catsieve.report.structures import Highlights
from catsieve.systems.structures.system import StructureSystem

SAME_ENERGY_EV = 0.05


def sections(ledger: Ledger) -> list[PageSection]:
    system, findings = ledger.campaign.system, ledger.findings()
    assert isinstance(system, StructureSystem)
    twins = ended_as_one(system, findings)
    rows = [
        (
            seen.outcome.group,
            system.description(job.key),
            seen.outcome.verdict,
            seen.outcome.detail,
            ", ".join(map(str, twins.get(job.key, ()))),
            seen.result.energy_eV,
            seen.result.source,
        )
        for job, seen in sorted(findings.tried.items(), key=lambda item: item[0].key)
        if job.role == "search" and seen.outcome and seen.outcome.verdict != "as asked"
    ]
    columns = "Group", "Start", "Outcome", "How it ended", "Same end as frames", "Energy, eV", "Source"
    caption = "An adsorbate that moved still counts. One that left, fell apart or rebuilt its host is not ranked."
    blocks: list[Block] = [Grid(columns, rows, caption)] if rows else []
    return [PageSection("Starts that changed", blocks)]


def highlights(system: StructureSystem, key: str, structure: Structure) -> Highlights:
    """The start says which atoms are adsorbed, even where the host holds their element."""
    start = system.starts.get(key)
    if start and len(start.adsorbed_atoms) and np.array_equal(start.structure.numbers, structure.numbers):
        return Highlights(structure.positions_A[start.adsorbed_atoms[start.adsorbed.anchors()[0]]])
    return Highlights()


def ended_as_one(system: StructureSystem, findings: Findings) -> dict[str, list[int | None]]:
    """For each start, the other frames that ended on the same atoms of the same host with the same energy."""
    ends = defaultdict(list)
    for job, seen in findings.tried.items():
        start = system.starts.get(job.key)
        if start and start.adsorbate and not job.variant and seen.outcome and seen.outcome.key:
            ends[start.host, start.adsorbate, seen.outcome.detail].append((start, seen.energy_eV))
    return {
        start.key: [
            other.frame
            for other, other_eV in together
            if other is not start and abs(other_eV - energy_eV) < SAME_ENERGY_EV
        ]
        for together in ends.values()
        for start, energy_eV in together
    }
