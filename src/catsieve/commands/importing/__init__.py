"""`catsieve import`: runs, tables, structure files and exports into a campaign. Sources are only ever read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from catsieve.campaign.folder import open_campaign
from catsieve.campaign.ledger import Ledger
from catsieve.campaign.requests import drop_losers_files
from catsieve.commands.importing.structures import is_structure_file
from catsieve.commands.importing.tables import IMPORTED_ENDINGS, import_files
from catsieve.commands.importing.tally import Rejection, Tally
from catsieve.commands.importing.trees import import_trees
from catsieve.commands.importing.walk import program_of
from catsieve.errors import InputError
from catsieve.progress import Progress, silent
from catsieve.store.index import NOTE


@dataclass(frozen=True)
class Imported:
    imported: int
    skipped: int
    """In the store already, or waiting."""
    rejected: int
    """Folders that gave no result."""
    withdrawn: int
    """Rows that a table had when it was last imported, and no longer has."""
    rejections: Sequence[Rejection]
    waiting: Sequence[Rejection]
    """Job folders that have not ended, and exports with results that no longer count."""
    unused: dict[str, int]
    """Of those imported, how many are kept but are no labels, by reason."""
    dry_run: bool
    notices: Sequence[Rejection] = ()
    """What is odd about runs that were imported all the same, such as outputs that were passed over."""


def import_paths(
    folder: Path | str,
    paths: Sequence[Path | str],
    method: str | None = None,
    dry_run: bool = False,
    progress: Progress = silent,
) -> Imported:
    """Import runs of VASP, GPAW and Espresso, energy tables, structure files and catsieve's own exports.

    Args:
        folder: The campaign's folder.
        paths: Folders, trees of them, or single files. A table or a structure file must be given by its own name.
        method: For files that do not say how they were calculated: any name, or "campaign" to declare them
            calculated as the campaign's own results are.
        dry_run: Say what would happen, and store nothing.
        progress: Called with the task, the amount done and the total.
    """
    campaign = open_campaign(folder)
    sources = [Path(path).absolute() for path in paths]
    for source in sources:
        if not source.exists():
            raise InputError(f"{source} does not exist. Give a run's folder, a tree of them, or a file of energies.")
    files = [source for source in sources if _is_file_of_energies(source)]
    if method and not files:
        raise InputError("--method is for tables and structure files. The Method of a run is read from its outputs.")

    tally = Tally(campaign.store, dry_run)
    # Outside the `try`, because half a table would pass for one from which the user has removed rows.
    import_files(campaign, files, (method or "").strip(), tally)
    try:
        import_trees(campaign, [source for source in sources if source not in files], tally, progress)
    finally:
        tally.save()
    unused: dict[str, int] = {}
    if tally.new:
        rows = {**tally.new, **tally.unsaved} if dry_run else {}
        preview = [row for id_, row in rows.items() if not id_.startswith(NOTE)]
        ledger = Ledger(campaign, preview=preview, progress=progress)
        for entry in ledger.entries:
            if entry.result.id in tally.new and (cause := ledger.cause(entry)):
                unused[cause] = unused.get(cause, 0) + 1
        if not dry_run:
            drop_losers_files(ledger)
    return Imported(
        len(tally.new),
        tally.skipped,
        len(tally.rejections),
        len(tally.withdrawn),
        tally.rejections,
        tally.waiting,
        unused,
        dry_run,
        tally.notices,
    )


def _is_file_of_energies(path: Path) -> bool:
    is_table = path.suffix.lower() in IMPORTED_ENDINGS
    return path.is_file() and (is_structure_file(path) or (is_table and not program_of(str(path))))
