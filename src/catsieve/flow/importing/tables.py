"""Energy tables as results."""

from collections.abc import Sequence
from pathlib import Path

from catsieve.campaign.folder import Campaign
from catsieve.errors import InputError
from catsieve.flow.importing.tally import Tally, with_content_id
from catsieve.flow.ledger import OWN_METHOD
from catsieve.records import Result, Settings
from catsieve.systems.clusters.system import ClusterSystem
from catsieve.systems.clusters.table import read_energy_table

TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")


def import_tables(campaign: Campaign, paths: Sequence[Path], method: str, tally: Tally) -> None:
    """Every table is read before any is taken in, so that a fault in one leaves the store as it was."""
    if not isinstance(campaign.system, ClusterSystem):
        raise InputError(f"{paths[0]}: energy tables hold clusters. Import this campaign's results as VASP folders.")
    settings = _settings(campaign, method)
    for read in [read_energy_table(path, campaign.system) for path in paths]:
        for row, (key, energy_eV) in enumerate(zip(read.keys, read.energies_eV.tolist(), strict=True)):
            result = Result("", "done", settings, key=key, energy_eV=energy_eV, source=read.table.place(row))
            tally.offer(with_content_id(result))


def _settings(campaign: Campaign, method: str) -> Settings:
    if method.casefold() in (OWN_METHOD, campaign.method.name.casefold()):
        return campaign.settings
    caveat = "These energies come from a table, which does not record how they were calculated."
    return {"engine": "table", "tags": {"name": method}, "caveat": caveat}
